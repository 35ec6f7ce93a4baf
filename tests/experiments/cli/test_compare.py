"""`simcse compare` and `Results.compare`, on runs that were really trained."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import runs
import toys
from scipy import stats

import experiments
from experiments import InputError
from experiments.records.data import Gold
from simcse_core.data import classification_tasks, pair_tasks, retrieval_tasks
from simcse_core.data.rows.text import ReadOptions

ROOT = Path(__file__).resolve().parents[3]
A, B = "dropout.p=0.1", "dropout.p=0.4"
TOPICS = ["bills", "=login <b>"]
ESCAPE = "\x1b[2J\u202e"
GRADED = [
    (" ".join([ESCAPE, first, *toys.WORDS[: i % 7]]), second, score + i % 3 / 4, TOPICS[i % 2])
    for i, (first, second, score) in enumerate(toys.scored_pairs(200, 0))
]
TASKS = {
    "matches": ("pairs", ["text1", "text2", "label"], [(a, b, int(s > 2)) for a, b, s in toys.scored_pairs(200, 1)]),
    "faq": ("retrieval", ["query", "document"], [(a, b) for a, b, _ in toys.scored_pairs(100, 2)]),
    "tickets": ("classification", ["text", "label"], list(toys.labelled_texts(120, 3))),
}


@pytest.fixture(scope="module")
def trained(quick, tmp_path_factory):
    """A folder with a dev file, a test of each other kind, and a sweep of two arms and two seeds on them."""
    folder = tmp_path_factory.mktemp("compare")
    toys.write_table(folder / "dev.csv", ["sentence1", "sentence2", "score", "topic"], GRADED)
    (folder / "conf/task").mkdir(parents=True)
    for name, (kind, header, rows) in TASKS.items():
        toys.write_table(folder / f"{name}.csv", [*header, "topic"], [(*r, TOPICS[i % 2]) for i, r in enumerate(rows)])
        (folder / f"conf/task/{name}.yaml").write_text(f"kind: {kind}\npath: {name}.csv\nsubset: topic\n")
    data = ["data.dev=dev.csv", "data.dev_scale=[0,6]", "data.dev_threshold=4", f"eval.tasks=[{','.join(TASKS)}]"]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        experiments.train(*quick, *data, "dropout.p=0.1,0.4", "seed=0,1", "train.lr=1e-3", config_dir="conf")
    return folder


@pytest.fixture
def results(trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    return experiments.load()


def predictions(name, p):
    folders = [folder for folder in runs.folders("outputs") if folder.result()["config"]["dropout"]["p"] == p]
    return [
        folder.arrays()[f"{name}.predictions"] for folder in sorted(folders, key=lambda f: f.result()["config"]["seed"])
    ]


def test_a_users_column_is_scored_as_scipy_scores_it_and_the_first_row_is_the_verdicts(results):
    table = results.compare(A, B, subset="topic").frame()
    gold = np.array([score for _, _, score, _ in GRADED])
    for i, topic in enumerate(TOPICS):
        a, b = (
            np.mean([100 * stats.spearmanr(own[i::2], gold[i::2])[0] for own in predictions("best", p)])
            for p in (0.1, 0.4)
        )
        assert list(table.loc[f"Topic: {topic}", ["Items", "A", "B", "A - B"]]) == pytest.approx([100, a, b, a - b])
    results.write_report(baseline=B)
    for on, (_, verdict) in zip(["dev", *TASKS], results.claims.iterrows(), strict=True):
        whole = results.compare(A, B, on=on).frame().loc["All", ["A - B", "Low", "High"]]
        assert list(whole) == pytest.approx(list(verdict[["difference", "low", "high"]]))


def test_a_seed_that_one_arm_lacks_is_left_out_and_named(results):
    assert not [note for note in results.compare(A, B).notes if "only one side" in note]
    for folder in runs.folders("outputs"):
        if (config := folder.result()["config"])["dropout"]["p"] == 0.4 and config["seed"] == 1:
            shutil.rmtree(folder.path)
    table = experiments.load().compare(A, B)
    assert table.frame().loc["All", "A"] == pytest.approx(results.best(A, "seed=0").dev)
    assert [note for note in table.notes if "only one side" in note and "(1)" in note]


@pytest.mark.parametrize("task", TASKS)
def test_each_kind_has_its_subsets_in_a_slim_copy_and_its_text_only_with_the_data(simcse, results, task):
    whole = results.compare(A, B, on=task)
    texts = {cell for row in TASKS[task][2] for cell in row}
    assert {f"Topic: {topic}" for topic in TOPICS} <= set(whole.frame().index)
    assert set(whole.items(3).frame().index) <= texts
    simcse("clean", "slim=slim")
    Path(f"{task}.csv").unlink()
    assert experiments.load("slim").compare(A, B, on=task).csv() == whole.csv()
    assert "data=PATH" in simcse("compare", "slim", A, B, f"on={task}").out
    assert "data=PATH" in simcse("compare", "slim", A, B, f"on={task}", "items=items.csv", code=2).err
    stored = "".join(path.read_text() for path in Path("slim").rglob("*.json"))
    assert not [row for row in TASKS[task][2] if row[0] in stored]


def test_the_items_are_those_whose_rank_moved_most_towards_or_away_from_gold(simcse, results):
    def percentiles(values):
        return 100 * (stats.rankdata(values) - 0.5) / len(values)

    ideal = percentiles([score for _, _, score, _ in GRADED])
    a, b = (abs(np.mean(list(map(percentiles, predictions("best", p))), 0) - ideal) for p in (0.1, 0.4))
    simcse("compare", A, B, "top=2", "items=items.csv", "out=slices.md")
    gained, _, lost, _ = rows = runs.rows_of("items.csv")
    assert [float(row["Gain"]) for row in rows] == pytest.approx(np.sort(b - a)[[-1, -2, 0, 1]])
    assert float(gained["Gain"]) == pytest.approx((b - a)[[row[1] for row in GRADED].index(gained["Text 2"])])
    assert lost["Text 2"] not in Path("slices.md").read_text()


def test_text_cannot_command_the_terminal(simcse, results):
    out = simcse("compare", A, B).out
    assert out.count("\\x1b[2J\\u202e") == 10 and not set(ESCAPE[::4]) & set(out)


def test_data_is_found_where_it_has_moved_and_never_used_once_it_has_changed(results):
    expected = results.compare(A, B).items().csv()
    Path("elsewhere").mkdir()
    Path("dev.csv").rename("elsewhere/dev.csv")
    assert [results.compare(A, B, data=at).items().csv() for at in ("elsewhere", "elsewhere/dev.csv")] == [expected] * 2
    toys.write_table("dev.csv", ["sentence1", "sentence2", "score", "topic"], GRADED[::-1])
    with pytest.raises(InputError, match="csv are not those"):
        results.compare(A, B).items()
    with pytest.raises(InputError, match="csv are not those"):
        results.compare(A, B, subset="topic")


def test_a_set_stored_without_features_gets_them_from_its_unchanged_data_alone(results, caplog):
    expected = results.compare(A, B).csv()
    for path in Path("outputs/gold").iterdir():
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "features"}))
    assert experiments.load().compare(A, B).csv() == expected
    toys.write_table("dev.csv", ["sentence1", "sentence2", "score", "topic"], GRADED[::-1])
    assert {title.partition(":")[0] for title in experiments.load().compare(A, B).frame().index} == {
        "All",
        "Gold score",
    }
    assert "dev.csv" in caplog.text


def test_untrained_is_step_zero_on_either_side(results):
    table, turned = results.compare(A, "untrained").frame(), results.compare("untrained", A).frame()
    gold = np.array([score for _, _, score, _ in GRADED])
    start, low = predictions("start", 0.1)[0], table.index[1]
    chosen = gold <= float(low.split()[-1])
    assert table.loc[low, "B"] == pytest.approx(100 * stats.spearmanr(start[chosen], gold[chosen])[0])
    assert table.loc["All", "B"] == results.runs["untrained"][0]
    assert list(table["Low"]) == pytest.approx(list(-turned["High"]))
    with pytest.raises(InputError, match="baseline=untrained"):
        results.compare(A, "untrained", on="faq")


@pytest.mark.slow
def test_an_adapted_arm_is_compared_with_the_untrained_one_on_the_test_set(quick):
    for name, seed in (("dev.csv", 0), ("test.csv", 1)):
        toys.write_table(
            name, ["text1", "text2", "label"], [(a, b, int(s > 2)) for a, b, s in toys.scored_pairs(90, seed)]
        )
    Path("corpus.txt").write_text("\n".join(toys.SENTENCES[:80]))
    data = ["data.corpus=corpus.txt", "data.dev=dev.csv", "data.test=test.csv"]
    experiments.train("study=adapt", *quick, *data, "arms=[dropout]")
    results = experiments.load()
    table, arms = results.compare("dropout", "untrained"), results["adapt"].arms.set_index("arm")
    assert list(table.frame().loc["All", ["A", "B"]]) == pytest.approx(
        list(arms.loc[["dropout", "untrained"], "test.csv"])
    )
    assert len(table.items(1)) == 2


def test_a_run_is_named_by_its_seed_its_id_or_its_folder(simcse, results, monkeypatch):
    first, second = results.best(A, "seed=0"), results.best(A, "seed=1")
    table = results.compare(first, second)
    assert list(table.frame().loc["All", ["A", "B"]]) == [first.dev, second.dev]
    assert table.frame()["Low"].notna().all() and "not for its settings" in table.text()
    assert results.compare(f"{A} seed=0", second.cell).csv() == table.csv()
    Path("outputs").rename("other")
    simcse("compare", *(f"other/runs/{run.folder.name}/" for run in (first, second)), "out=table.csv")
    assert Path("table.csv").read_text() == table.csv()


def test_the_last_step_can_be_compared_unless_a_slim_copy_left_it_out(simcse, results):
    means = results.arms.set_index("arm")["last"]
    assert list(results.compare(A, B, at="last").frame().loc["All", ["A", "B"]]) == pytest.approx([means[A], means[B]])
    simcse("clean", "slim=slim")
    assert "slim copy" in simcse("compare", A, "untrained", "slim", code=2).err


def test_arms_of_two_studies_are_compared_and_a_name_in_both_needs_its_study(results, quick):
    data = ["data.dev=dev.csv", "data.dev_scale=[0,6]", "data.dev_threshold=4"]
    other = experiments.train(*quick, *data, "loss.temperature=0.1,1", "seed=0,1", "train.lr=1e-3")
    table = experiments.load().compare(B, "loss.temperature=1").frame()
    assert table.loc["All", "A - B"] == pytest.approx(results.arms["dev"][1] - other.arms["dev"][1])
    assert table["Low"].notna().all()
    experiments.train(*quick, *data, "dropout.p=0.1,0.4", "train.lr=1e-4")
    with pytest.raises(InputError, match="study=NAME"):
        experiments.load().compare(A, B)


def test_an_arm_with_a_failed_seed_gets_no_intervals(results):
    runs.Folder(results.best(A, "seed=1").folder).fail("diverged", diverged=True)
    table = experiments.load().compare(A, B)
    assert table.frame()["Low"].isna().all() and "a seed failed" in table.text()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([A], "Name A and B"),
        ([A, "nothing"], B),
        ([A, A], "same runs"),
        ([A, B, "on=avg"], "dev, dev.csv, matches"),
        ([A, B, "on=faq", "at=last"], "on=dev"),
        ([A, B, "at=first"], "best, last"),
        ([A, B, "subset=genre"], "score, topic"),
        ([A, B, "subset=sentence2"], "10 items"),
        ([A, B, "top=-1"], "whole number"),
        ([A, B, "subsets=topic"], "subset"),
        ([A, B, "out=a.csv", "items=a.csv"], "a.csv"),
    ],
)
def test_a_mistake_says_what_to_type(simcse, results, words, said):
    assert said in simcse("compare", *words, code=2).err


def test_a_subset_follows_its_item_and_changes_no_digest():
    options = ReadOptions(split="test", is_task=True, subsets=["topic"])
    rows = [(text, label, text.split()[1]) for text, label in toys.labelled_texts(60, 0)]
    rows = [(f"{text} {'so ' * (i % 4)}".strip(), label, topic) for i, (text, label, topic) in enumerate(rows)]
    path = toys.write_table("texts.csv", ["text", "label", "topic"], rows)
    task = classification_tasks.load_classification("t", path, None, None, options)
    assert task.subsets["topic"] == [text.split()[1] for (text,) in task.item_texts]
    assert set(task.subsets["label"]) == {"class 1", "class 2", "class 3"}  # a label is private until it is asked for
    asked = classification_tasks.load_classification("t", path, None, None, replace(options, subsets=["label"]))
    assert asked.subsets["label"] == task.label_names and "billing" in task.label_names
    assert task.digest == classification_tasks.load_classification("t", path, None, None).digest

    rows = [("a", "b", 1, "x", "train"), ("c", "d", 0, "", "test"), (), ("c", "d", 1, "y", "test")]
    path = toys.write_table("pairs.csv", ["text1", "text2", "label", "Topic", "split"], rows)
    assert pair_tasks.load_pairs("t", path, "auto", options=options).subsets == {"topic": ["(empty)", "y"]}

    rows = [("q", "d", "x"), ("r", "e", "x"), ("q", "e", "y")]
    path = toys.write_table("queries.csv", ["query", "document", "topic"], rows)
    assert retrieval_tasks.load_query_pairs("t", path, None, options).subsets == {"topic": ["(several)", "x"]}

    queries = toys.save_beir("beir") / "queries.jsonl"
    rows = [json.loads(line) for line in queries.read_text().splitlines()]
    queries.write_text("".join(json.dumps(row | {"topic": row["text"][:3]}) + "\n" for row in rows))
    task = retrieval_tasks.load_beir("t", Path("beir"), "test", options)
    assert task.subsets["topic"] == [query[:3].strip() for query in task.queries]


def test_the_sources_of_the_sts_sets_are_known_even_to_an_older_record(real_data):
    task = pair_tasks.load_sts("sts13", real_data)
    assert task.first[189].lower().startswith("drug lord") and task.subsets["source"][188:190] == ["FNWN", "headlines"]
    older = {"format_version": 1, "name": "sts13", "credit": "", "threshold": 4, "gold": task.gold}
    Path("older.json").write_text(json.dumps(older))
    assert Gold.read(Path("older.json")).subsets == Gold.of(task).subsets
    assert pair_tasks.load_sts("stsb_dev", real_data).subsets["source"].count("answers-forums") == 375


def test_it_imports_no_torch_even_to_read_the_text_of_every_kind(results):
    calls = f"[experiments.load().compare({A!r}, {B!r}, on=on).items() for on in {['dev', *TASKS]}]"
    code = f"import sys, experiments; {calls}; assert not {{'torch', 'transformers'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("release", ["format-1", "50fcfa0", "1bb670a"])
def test_the_runs_of_each_release_can_be_compared(release):
    shutil.copytree(ROOT / "tests/released" / release, ".", dirs_exist_ok=True)
    results = experiments.load()["dropout"]
    first, second = results.arms[:2].itertuples()
    table = results.compare(first.arm, second.arm, on="dev")
    assert table.frame().loc["All", "A - B"] == pytest.approx(first.dev - second.dev)
    assert table.items(1).grid()[1][0].text in Path("dev.csv").read_text()


def test_cropping_is_seen_to_teach_bert_base_word_overlap(real_data):
    results = experiments.load(ROOT / "outputs/published")["augmentation"]
    table = results.compare("crop30", "none", data=real_data).frame()
    lean, manual = table.loc["Lean to shared words"], (ROOT / "docs/comparing.md").read_text()
    assert lean["A is"] == "higher" and table.loc["All", "Low"] < 0
    assert "from {B:.1f} to {A:.1f}, by {A - B:.1f} [{Low:.1f}, {High:.1f}]".format_map(lean) in manual
