"""A user's task, from its YAML file to its column, its claim and its W&B run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import runs
import toys
from sklearn.metrics import average_precision_score, roc_auc_score

import experiments
from experiments.analysis import bootstrap
from experiments.analysis.bootstrap import Resamples
from experiments.records.data import Gold
from simcse_core import Encoder, Trainer
from simcse_core.model import pooling

EXAMPLE = Path(__file__).resolve().parents[2] / "docs/example/conf"


@pytest.fixture
def train(simcse, quick):
    shutil.copytree(EXAMPLE, "conf")
    toys.save_own_tasks()
    return lambda *words, code=0: simcse("train", "--config-dir", "conf", *quick, *words, code=code)


def test_the_stored_scores_are_scikit_learns_on_the_saved_model(train):
    train("eval.tasks=[duplicates]")
    [run], rows = experiments.load().ranked(), runs.rows_of("duplicates.csv")
    cosines = [run.model().similarity(row["question1"], row["question2"]) for row in rows]
    labels = [int(row["is_duplicate"]) for row in rows]
    assert run["duplicates"] == pytest.approx(100 * average_precision_score(labels, cosines), abs=0.01)
    assert run["duplicates/AUC"] == pytest.approx(100 * roc_auc_score(labels, cosines), abs=0.01)


@pytest.mark.parametrize(
    ("dev", "metric"), [("duplicates", "Average precision"), ("faq", "nDCG@10"), ("tickets", "Accuracy")]
)
def test_any_kind_selects_and_gets_a_report_that_names_its_metric(train, simcse, no_images, dev, metric):
    train("-m", f"data.dev={dev}", "dropout.p=0,0.1", "seed=0,1", "data.test=null", "train.lr=1e-2")
    for folder in runs.folders("outputs"):
        evaluated = [row["dev"] for row in folder.history() if "dev" in row and row["step"]]
        assert folder.result()["scores"] == {dev: max(evaluated)}
    simcse("report", "baseline=dropout.p=0")
    [report] = [path.read_text() for path in Path("outputs/reports").glob("*.md")]
    assert f"{metric} x 100" in report and "Spearman" not in report and "STS" not in report
    [claim] = experiments.load().verdicts(baseline="dropout.p=0").rows
    assert "[" in " ".join(claim)


def test_a_study_judges_claims_on_own_tasks_and_says_what_overlaps_and_was_cut(train, no_images):
    with Path("faq_test.csv").open("a") as file:
        file.write(f'"{toys.SENTENCES[0]}",{"water " * 200}\n{Path("faq_dev.csv").read_text().splitlines()[1]}\n')
    train("study=support", "seeds=[0,1]", "report=true")
    results = experiments.load()
    means = results.runs.groupby("arm")[["faq_test.csv", "duplicates"]].mean()
    gaps = [means.iloc[0, 0] - means.iloc[1, 0], means.iloc[1, 1] - means.iloc[2, 1]]  # crop, dropout, untrained
    assert list(results.claims["difference"]) == pytest.approx(gaps, abs=0.01)
    assert all(results.claims["low"] <= results.claims["high"])
    report = Path("outputs/reports/support.md").read_text()
    assert "Texts of faq_test.csv cut at the model's length limit: 1 at 130 tokens" in report.replace("\\", "")
    facts = runs.results("outputs")[0]["data"]["tests"]["faq_test.csv"]
    assert (facts["rows"], facts["sentences_in_train"], facts["items_in_dev"]) == (42, 1, 1)


def test_a_test_changes_neither_the_cell_nor_what_is_selected(train):
    train()
    train("data.test=held_out.csv", "output_dir=other")
    [[alone], [tested]] = runs.results("outputs"), runs.results("other")
    assert (alone["id"], alone["best"]) == (tested["id"], tested["best"]) and "held_out.csv" in tested["scores"]


def test_a_later_task_is_scored_from_the_saved_model(train, monkeypatch):
    tasks = "eval.tasks=[duplicates,scifact,tickets]"
    train(tasks, "output_dir=at_once")
    train()
    monkeypatch.setattr(Trainer, "step", lambda *_: pytest.fail("it trained again"))
    train(tasks)
    assert runs.numbers("outputs") == runs.numbers("at_once")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["data.dev=faq", "data.test=faq_dev.csv"], "A test must not select"),
        (["data.dev=faq", "eval.tasks=[faq]"], "A test must not select"),
        (["data.dev=duplicates", "eval.tasks=[as_queries]"], "A test must not select"),
        (["data.dev=scifact"], "would select checkpoints on qrels/test.tsv"),
        (["data.dev=trec"], "would select checkpoints on a test set"),
        (["eval.tasks=[duplicate]"], "as_queries, duplicates, faq, flickr_dev, scifact, tickets"),
        (["eval.tasks=[held_out.csv]"], "set data.test=held_out.csv"),
        (["data.test=gone.csv"], "is not a file"),
        (["data.test=tickets.csv"], "tickets.csv"),
    ],
)
def test_a_mistake_is_refused_before_training(train, words, message):
    Path("conf/task/as_queries.yaml").write_text("{kind: retrieval, path: duplicates.csv, columns: [0, 1]}")
    assert message in train(*words, code=2).err and not Path("outputs").exists()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("mine", "kind: ranking\npath: faq_dev.csv", "kind"),
        ("mine", "kind: pairs\npath: gone.csv", "gone.csv is neither"),
        ("mine", "kind: pairs\npath: duplicates.csv\ncolums: [a]", "colums"),
        ("mine", "kind: pairs\npath: duplicates.csv\nthreshold: 1", "`threshold` is for a task of `kind: similarity`"),
        ("mine", "kind: [", "is not YAML"),
        ("avg", "kind: pairs\npath: duplicates.csv", "already means something else"),
    ],
)
def test_a_wrong_task_file_is_named(train, name, text, message):
    Path(f"conf/task/{name}.yaml").write_text(text)
    error = train(f"eval.tasks=[{name}]", code=2).err
    assert message in error and f"{name}.yaml" in error


def test_an_edited_test_does_not_get_the_old_ones_score(train):
    train("data.test=held_out.csv")
    with Path("held_out.csv").open("a") as file:
        file.write("one,two,3\n")
    assert "Give this one a new name" in train("data.test=held_out.csv", code=2).err


def test_two_folders_with_different_tests_of_one_name_each_keep_their_score(train):
    train("data.test=held_out.csv", "output_dir=mine")
    with Path("held_out.csv").open("a") as file:
        file.write("one,two,3\n")
    train("data.test=held_out.csv", "output_dir=theirs")
    stored = [runs.results(folder)[0]["scores"]["held_out.csv"] for folder in ("mine", "theirs")]
    both = experiments.load("mine", "theirs").ranked()
    assert sorted(run["held_out.csv"] for run in both) == sorted(stored) and stored[0] != stored[1]
    assert {run["held_out.csv"]: run.folder.parts[-3] for run in both} == {stored[0]: "mine", stored[1]: "theirs"}
    shutil.rmtree("theirs/runs")
    scores = experiments.load("mine", "theirs").runs["held_out.csv"]
    assert list(scores.dropna()) == stored[:1] and len(scores) == 2


def test_a_stored_score_of_the_probe_that_stops_early_is_made_again(train):
    train("eval.tasks=[tickets]")
    [folder] = runs.folders("outputs")
    result = folder.result()
    right, result["scores"]["tickets"] = result["scores"]["tickets"], 100.0
    result["data"]["tests"]["tickets"] |= {"probe_converges": False, "hash": "of the earlier probe"}
    folder.write_result(result | {"checksum": None})
    train("eval.tasks=[tickets]")
    assert folder.result()["scores"]["tickets"] == right


def test_the_probe_learns_from_no_scored_row_and_a_standard_test_that_selects_is_named(train, toy_data):
    rows = Path("tickets.csv").read_text().splitlines()
    Path("learn.csv").write_text("\n".join(rows[:41]))
    Path("score.csv").write_text("\n".join([rows[0], *rows[36:]]))
    Path("conf/task/mine.yaml").write_text(
        "{kind: classification, path: score.csv, train: learn.csv, columns: [subject, team]}"
    )
    dev = [
        f"data.dev={toy_data}/senteval/STS/STSBenchmark/sts-test.csv",
        "data.dev_scale=[0,5]",
        "data.dev_threshold=4",
    ]
    said = train("eval.tasks=[mine,stsb_test]", f"data.dir={toy_data}", *dev).out
    said = " ".join(said.split())
    assert "5 rows of learn.csv repeat a text that is scored" in said
    assert "1,379 of the 1,379 pairs of STS-B test are also in sts-test.csv, which selects" in said


def test_eval_writes_each_main_score(train, simcse, models):
    tasks = "eval.tasks=[duplicates,scifact,tickets]"
    simcse("eval", "--config-dir", "conf", f"model.name={models['bert']}", tasks, "out=scores.json")
    train("loss.objective=none", tasks)
    stored = runs.results("outputs")[0]["scores"]
    del stored["sample_pairs"]
    assert json.loads(Path("scores.json").read_text())["scores"] == pytest.approx(stored)


def test_wandb_gets_the_dev_tasks_own_metric(train, monkeypatch):
    import wandb

    monkeypatch.setenv("WANDB_MODE", "offline")
    train("data.dev=faq", "eval.tasks=[duplicates]")
    wandb.teardown()
    [logged], [result] = [run for run in runs.read_wandb("outputs") if "cell" in run["config"]], runs.results("outputs")
    assert logged["history"][-1]["faq/ndcg_at_10"] == result["last"]["dev"]
    assert logged["summary"]["best/duplicates"] == result["scores"]["duplicates"]


def test_untrained_cells_embed_each_text_once_between_them_and_score_as_they_do_alone(train, monkeypatch):
    sweep = ["loss.objective=none", "post.flow_steps=2", "eval.tasks=[duplicates]"]
    train(*sweep, "model.pooler=mean", "post.kind=whitening", "output_dir=alone")
    passes, pool_each = [], pooling.pool_each
    monkeypatch.setattr(Encoder, "pool", lambda *_: pytest.fail("a cell embedded by itself"))
    monkeypatch.setattr(pooling, "pool_each", lambda *args: passes.append(len(z := pool_each(*args))) or z)
    train("-m", *sweep, "model.pooler=mean,cls", "post.kind=none,whitening,flow")
    [alone], shared = runs.results("alone"), {result["id"]: result for result in runs.results("outputs")}
    assert len(shared) == 6 and shared[alone["id"]]["scores"] == pytest.approx(alone["scores"], abs=0.01)
    data = alone["data"]
    assert sum(passes) <= 2 * data["dev"]["rows"] + 2 * data["tests"]["duplicates"]["rows"] + data["post"]["rows"]
    assert not Path("outputs/embeddings").exists()


def test_the_mlm_study_has_its_transfer_column_only_where_the_data_is(simcse, quick, toy_data, tmp_path):
    study = ["train", "study=mlm_loss", *quick, "data.dev=stsb_dev", "arms=[w0]", "seeds=[0]"]
    shutil.copytree(toy_data / "senteval/STS", "sts_alone/senteval/STS")
    assert "is not scored on mr_dev" in simcse(*study, "data.dir=sts_alone").out
    simcse(*study, f"data.dir={toy_data}")
    [run] = experiments.load().ranked()
    each = [run[f"{name}_dev"] for name in ("mr", "cr", "subj", "mpqa", "sst2", "trec", "mrpc")]
    assert run["transfer_dev_avg"] == pytest.approx(np.mean(each)) and "avg" not in experiments.load().runs


@pytest.mark.parametrize("kind", ["pairs", "retrieval"])
def test_a_resample_scores_as_its_items_would_if_they_were_written_out(kind, monkeypatch):
    monkeypatch.setattr(bootstrap, "COUNTS_AT_ONCE", 40 * 300)  # two blocks
    rng = np.random.default_rng(0)
    gold, predictions = rng.integers(0, 2, 40), rng.integers(0, 9, 40) / 8
    stored = Gold(name="toy", credit="", threshold=0.5, gold=gold.tolist())
    found = Resamples(stored, kind, np.random.default_rng(1)).score(predictions)
    counts = bootstrap.resample_counts(40, np.random.default_rng(1), bootstrap.RESAMPLES).astype(int)
    for i in (0, 299, 300, 499):
        drawn = gold.repeat(counts[i]), predictions.repeat(counts[i])
        assert found[i] == pytest.approx(
            100 * (average_precision_score(*drawn) if kind == "pairs" else drawn[1].mean())
        )
