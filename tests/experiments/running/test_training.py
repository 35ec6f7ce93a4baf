import json
import shutil
from pathlib import Path
from statistics import mean, stdev

import numpy as np
import pytest
import runs
import toys
from scipy.stats import spearmanr

from experiments.running.cell.scoring import Scorer
from experiments.running.cell.training import Training
from simcse_core import Encoder, Trainer


@pytest.fixture
def steps(monkeypatch):
    """Every batch that any trainer steps on."""
    seen, real = [], Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda self, batch: (seen.append(batch), real(self, batch))[1])
    return seen


@pytest.fixture
def standard(quick, toy_data):
    return [*quick, f"data.dir={toy_data}", "data.corpus=null", "data.dev=stsb_dev"]


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_a_run_leaves_a_whole_record(simcse, standard, models, family):
    simcse("train", *standard, f"model.name={models[family]}", "eval.tasks=[sts16]", "train.lr=0.003")
    [folder], [study] = runs.folders("outputs"), runs.studies("outputs")
    result, arrays = folder.result(), folder.arrays()
    evaluated = [row for row in folder.history() if "dev" in row]
    assert [row["step"] for row in evaluated] == [0, 2, 4]
    assert result["best"]["dev"] == max(row["dev"] for row in evaluated[1:]) != result["start"]["dev"]
    assert (result["last"]["step"], result["best"]["dev_set"], result["format_version"]) == (4, "stsb_dev", 1)
    assert result["data"]["train"]["rows"] == 100 and result["seconds_per_step"] > 0 and "torch" in result["versions"]
    assert folder.path.name.endswith(study["arms"][0]["cells"][0]["id"]) and not folder.checkpoint.exists()
    assert {array.dtype for array in arrays.values()} == {np.dtype("float32")}

    def rescored(name, facts):
        gold = json.loads(Path(f"outputs/gold/{facts['hash']}.json").read_text())["gold"]
        return pytest.approx(100 * spearmanr(arrays[f"{name}.predictions"], gold).statistic)

    assert all(result[at]["dev"] == rescored(at, result["data"]["dev"]) for at in ("start", "best", "last"))
    assert result["scores"]["sts16"] == rescored("sts16", result["data"]["tests"]["sts16"])
    simcse(
        "eval",
        *standard,
        f"model.name={folder.model}",
        "eval.tasks=[stsb_dev,sts16]",
        "out=scores.json",
    )
    assert json.loads(Path("scores.json").read_text())["scores"] == result["scores"]


def test_test_sets_and_the_model_come_from_the_selected_checkpoint(simcse, standard, monkeypatch):
    real = Trainer._select
    monkeypatch.setattr(Trainer, "_select", lambda self, score: real(self, -self.done))  # the first wins
    more = ["eval.tasks=[sts16]", "train.lr=0.003", "train.decay_steps=9"]
    simcse("train", *standard, *more)
    simcse("train", *standard, *more, "train.max_steps=2", "output_dir=stopped")
    [longer], [stopped] = runs.results("outputs"), runs.results("stopped")
    assert longer["scores"] == stopped["scores"] and longer["last"]["dev"] != longer["best"]["dev"]


def test_a_seed_gives_the_same_result_twice_and_alone_as_in_a_sweep(simcse, quick):
    simcse("train", "-m", *quick, "pairs=dropout,delete", "dropout.p=0,0.3", "seed=0,1", "output_dir=sweep")
    for name in ("first", "second"):
        simcse("train", *quick, "pairs=delete", "dropout.p=0.3", "seed=1", f"output_dir={name}")
    sweep, [(key, alone)] = runs.numbers("sweep"), runs.numbers("first").items()
    assert runs.numbers("second")[key] == alone == sweep[key]
    assert len({result["last"]["alignment"] for result in runs.results("sweep")}) == 8


def test_arms_of_one_seed_see_the_same_sentences(simcse, quick, steps):
    simcse("train", "-m", *quick, "pairs=dropout,crop,mlm", "seed=0,1")
    anchors = [[batch.anchors for batch in steps[i : i + 4]] for i in range(0, 24, 4)]
    assert anchors[0] == anchors[1] == anchors[2] != anchors[3] == anchors[4] == anchors[5]


def test_only_changes_within_the_token_limit_count(simcse, quick):
    Path("c.txt").write_text("the water is cold\n" * 4 + "the water is cold and the water is warm\n" * 4)
    Path("mine.py").write_text("def last(text, rng):\n    return text.rpartition(' ')[0] + ' the'\n")
    simcse("train", *quick, "data.corpus=c.txt", "pairs._target_=mine.last", "train.max_length=8")
    assert runs.results("outputs")[0]["changed"] == {"sentences": 0.5, "words": 1 / (4 + 6)}


def test_both_views_can_be_augmented(simcse, quick, steps):
    simcse("train", "-m", *quick, "pairs=delete_one", "pairs.views=one,both", "train.max_steps=1")
    one, both = steps
    assert one.positives == both.positives != both.anchors
    assert all(len(cut) < len(whole) for cut, whole in zip(both.anchors, one.anchors, strict=True))


def test_a_study_prints_mean_and_sd_beside_the_paper(simcse, standard):
    out = simcse("train", *standard, "study=dropout", "arms=[p0.1,p0.3]", "seeds=[0,1]", "train.lr=0.003").out
    for p, paper in ((0.1, "82.5"), (0.3, "-")):
        scores = [r["best"]["dev"] for r in runs.results("outputs") if r["config"]["dropout"]["p"] == p]
        row = next(line for line in out.splitlines() if line.startswith(f"p = {p} ")).split()
        assert row[3:8] == ["2", f"{mean(scores):.1f}", "±", f"{stdev(scores):.1f}", paper]
    assert "STS-B dev" in out and not any(folder.model.exists() for folder in runs.folders("outputs"))


def test_the_sample_is_never_called_sts_b_or_set_beside_the_paper(simcse, quick, fake_wordnet):
    out = simcse("train", "-m", *quick, "study=dropout,augmentation", "seeds=[0]", "train.max_steps=1").out
    stored = "".join(path.read_text() for path in Path("outputs").rglob("*.json*"))
    assert "model-labelled" in out and "Paper" not in out
    assert not any(text in out + stored for text in ("STS-B", "stsb"))
    assert not any(arm["paper"] for study in runs.studies("outputs") for arm in study["arms"])
    assert len(runs.results("outputs")) == 9 + 11 - 1  # the baseline is in both


def test_finished_cells_are_reused_across_studies_and_the_untrained_model_is_scored_once(
    simcse, quick, steps, monkeypatch
):
    measured, real = [], Scorer.on_dev

    def on_dev(scorer, step, *precision):
        measured.append(step)
        return real(scorer, step, *precision)

    monkeypatch.setattr(Scorer, "on_dev", on_dev)
    simcse("train", *quick, "study=dropout", "arms=[p0,p0.1]", "seeds=[0,1]")
    assert (len(steps), measured.count(0)) == (16, 1)
    assert "2 already finished" in simcse("train", *quick, "study=augmentation", "arms=[none]", "seeds=[0,1]").out
    assert len(steps) == 16


def test_asking_for_more_trains_again_and_checks_the_stored_score(simcse, standard, steps):
    simcse("train", *standard, "save_model=false")
    [before] = runs.results("outputs")
    assert "did not keep: sts16, model" in simcse("train", *standard, "eval.tasks=[sts16]").out
    simcse("train", *standard, "eval.tasks=[sts13]")  # from the model that is now kept
    assert len(steps) == 8
    simcse("train", *standard, "eval.tasks=[sts16,sts13]", "output_dir=direct")
    assert runs.numbers("outputs") == runs.numbers("direct")
    assert runs.results("outputs")[0]["finished"] == before["finished"]


def test_a_repeat_that_disagrees_loses_neither_result(simcse, quick):
    simcse("train", *quick, "save_model=false")
    [folder] = runs.folders("outputs")
    stored = folder.result()
    stored["best"]["dev"] += 1
    del stored["checksum"]
    folder.write_result(stored)
    assert "not the stored" in simcse("train", *quick, code=1).out
    assert folder.result() == stored and not folder.model.exists()
    assert Encoder.load(str(folder.path / "again/model")).pooler == "cls"


def test_all_data_is_checked_before_step_1(simcse, standard, toy_data, steps):
    shutil.copytree(toy_data, "data")
    Path("data/senteval/SICK/SICK_test_annotated.txt").unlink()
    assert "SICK_test" in simcse("train", *standard, "data.dir=data", "eval.tasks=[sickr]", code=2).err
    assert "rate" in simcse("train", "-m", *standard, "pairs=crop", "pairs.rate=0.1,10", code=2).err
    assert not steps


def test_own_pairs_select_under_their_own_name(simcse, quick):
    pairs = list(toys.scored_pairs(40, 0))
    Path("mine.csv").write_text("s1;s2;score\n" + "".join(f"{a};{b};{s / 5}\n" for a, b, s in pairs).replace(".", ","))
    Path("c.txt").write_text("\n".join([*toys.SENTENCES[:20], toys.SENTENCES[0], pairs[0][0].upper()]))
    own = [*quick, "study=dropout", "arms=[p0.1]", "seed=0", "data.dev=mine.csv", "data.corpus=c.txt"]
    assert "data.dev_scale" in simcse("train", *own, code=2).err
    out = simcse("train", *own, "data.dev_scale=[0,1]", "data.dev_threshold=0.8").out
    assert "1 duplicate kept" in out and "1 sentence also in mine.csv" in out
    assert "STS-B" not in out and "82.5" not in out
    assert runs.results("outputs")[0]["best"]["dev_set"] == "mine.csv"


def test_epochs_set_the_steps_and_the_last_batch_may_be_uneven(simcse, quick, steps):
    simcse("train", *quick, "pairs=supervised", "train.max_steps=null", "train.batch_size=33", "train.epochs=2")
    assert [len(batch.negatives) for batch in steps] == [33, 33, 33, 1] * 2


def test_sweeper_params_are_not_ignored(simcse, quick):
    Path("mine/grid").mkdir(parents=True)
    Path("mine/grid/p.yaml").write_text(
        "# @package _global_\nhydra:\n  sweeper:\n    params:\n      dropout.p: 0,0.2\n"
    )
    simcse("train", *quick, "--config-dir", "mine", "+grid=p")
    assert sorted(result["config"]["dropout"]["p"] for result in runs.results("outputs")) == [0, 0.2]


def test_a_score_on_another_copy_of_a_test_set_is_not_reused(simcse, standard, toy_data):
    simcse("train", *standard, "eval.tasks=[stsb_test]")
    path = Path(shutil.copytree(toy_data, "data")) / "senteval/STS/STSBenchmark/sts-test.csv"
    path.write_text(path.read_text().upper())
    assert (
        "another copy of stsb_test" in simcse("train", *standard, "eval.tasks=[stsb_test]", "data.dir=data", code=2).err
    )


def test_a_model_that_changes_in_mid_sweep_fails_the_later_cells(simcse, quick, monkeypatch):
    toys.save_model(Path("model"))
    real = Training.finish
    monkeypatch.setattr(Training, "finish", lambda run: (real(run), toys.save_model(Path("model"), seed=1))[0])
    assert (
        "changed after the command started" in simcse("train", "-m", *quick, "model.name=model", "seed=0,1", code=1).out
    )
    assert len(runs.results("outputs")) == 1


def test_embeddings_that_were_shared_before_an_edit_to_our_code_are_not_used_after_it(simcse, quick, monkeypatch):
    command = ["train", "-m", *quick, "loss.objective=none", "model.pooler=mean,cls"]
    monkeypatch.setattr("experiments.running.cell.shared_embeddings.discard", lambda _: None)  # as if it was killed
    simcse(*command)
    before = len(list(Path("outputs/embeddings").iterdir()))
    monkeypatch.setattr("simcse_core.shipped.edited", lambda: {"simcse_core/model/pooling.py": "0" * 16})
    simcse(*command)
    assert len(list(Path("outputs/embeddings").iterdir())) == 2 * before > 0
