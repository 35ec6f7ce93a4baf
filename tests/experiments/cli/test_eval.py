import json
from pathlib import Path

import pytest

TINY, BASE = "google/bert_uncased_L-2_H-128_A-2", "google-bert/bert-base-uncased"
TASKS = ["sts12", "sts13", "sts14", "sts15", "sts16", "stsb_test", "sickr", "stsb_dev"]
# From stock transformers and scipy, in fp32: the tasks above, then alignment and uniformity.
PROMPTBERT = [60.96, 73.83, 62.18, 71.54, 68.68, 70.60, 67.16]
REFERENCE = {
    (BASE, "cls"): [21.54, 32.11, 21.28, 37.89, 44.24, 20.29, 42.42, 31.73, 0.1722, -1.0453],
    (BASE, "mean"): [30.87, 59.89, 47.73, 60.29, 63.73, 47.29, 58.22, 59.32, 0.1838, -1.6348],
    (BASE, "first_last"): [39.69, 59.37, 49.67, 66.03, 66.19, 53.88, 62.06, 63.71, 0.1625, -1.4718],
    (BASE, "layer1_last"): [45.09, 64.30, 54.56, 70.52, 67.87, 59.05, 63.75, 68.16, 0.1473, -1.4552],
    (TINY, "cls"): [56.00, 56.36, 49.47, 66.54, 59.69, 49.30, 59.20, 64.71, 0.1328, -1.4424],
    (TINY, "mean"): [53.43, 62.72, 55.53, 69.72, 60.75, 54.87, 60.62, 69.37, 0.1008, -1.1847],
    (TINY, "first_last"): [51.12, 58.34, 50.08, 67.03, 58.70, 53.74, 59.38, 66.56, 0.1132, -1.2707],
    (TINY, "layer1_last"): [53.91, 61.99, 54.26, 69.37, 60.43, 54.82, 60.63, 69.16, 0.0936, -1.1419],
}


@pytest.mark.parametrize(
    ("model", "pooler", "tasks"),
    [
        (TINY, "cls", TASKS),
        *(
            pytest.param(TINY, pooler, TASKS, marks=pytest.mark.slow)
            for pooler in ("mean", "first_last", "layer1_last")
        ),
        pytest.param(BASE, "first_last", ["stsb_dev"], marks=pytest.mark.slow),
    ],
)
def test_untrained_models_match_the_reference(simcse, real_data, model, pooler, tasks):
    arguments = [f"model.name={model}", f"model.pooler={pooler}", f"eval.tasks=[{','.join(tasks)}]"]
    simcse("eval", *arguments, f"data.dir={real_data}", "out=s.json")
    found, (*scores, alignment, uniformity) = json.loads(Path("s.json").read_text()), REFERENCE[model, pooler]
    assert found["scores"] == pytest.approx({task: scores[TASKS.index(task)] for task in tasks}, abs=0.05)
    assert (found["alignment"], found["uniformity"]) == pytest.approx((alignment, uniformity), abs=0.002)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "published"), list(zip(TASKS[:7], PROMPTBERT, strict=True)))
def test_untrained_bert_under_promptberts_template_scores_what_its_authors_report(simcse, real_data, task, published):
    """Each within 0.05, so the average is within that of their 67.85. The sets run apart, to share out the work."""
    prompt = ["model.pooler=mask", 'model.template=This sentence : "{text}" means [MASK].']
    sets = [f"data.dir={real_data}", "data.dev=sample", f"eval.tasks=[{task}]"]
    simcse("eval", f"model.name={BASE}", *prompt, *sets, "out=s.json")
    assert json.loads(Path("s.json").read_text())["scores"][task] == pytest.approx(published, abs=0.05)


def test_every_number_names_its_split_and_aggregation(simcse, models, toy_data, monkeypatch):
    monkeypatch.setenv("SIMCSE_DATA", str(toy_data))
    out = simcse("eval", f"model.name={models['bert']}", "out=new/s.json").out
    found = json.loads(Path("new/s.json").read_text())
    assert set(found["scores"]) == set(TASKS) and (found["dev_set"], found["aggregation"]) == ("stsb_dev", "all")
    assert all(text in out for text in ("STS-B dev", "STS-B test", "On STS-B dev: alignment", '"all"'))
    assert f"{sum(found['scores'][task] for task in TASKS[:7]) / 7:.2f}" in out


def test_a_random_head_is_not_scored(simcse, quick):
    assert "no trained head" in simcse("eval", *quick, "model.head=keep", code=2).err
