"""More seeds or arms extend a table. Nothing else does."""

import random
import re
import shlex
from pathlib import Path

import pytest
import runs
import toys

import experiments


@pytest.fixture
def train(simcse, quick, no_images):
    return lambda words: simcse("train", "-m", *quick, "train.max_steps=1", *words.split()).out


def shapes(*folders):
    """For each table, the seeds of each of its arms."""
    results = experiments.load(*folders)
    return [results[name].runs.groupby("arm", sort=False)["seed"].agg(list).to_dict() for name in results]


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.slow
def test_pieces_in_any_order_give_the_tables_of_one_whole_command(simcse, train):
    train("study=dropout arms=[p0,p0.1,fixed] seeds=[0,1,2] output_dir=whole")
    pieces = [f"arms={arms} seeds={seeds}" for arms in ("[p0]", "[fixed,p0.1]") for seeds in ("[0,2]", "[1]")]
    random.Random(0).shuffle(pieces)
    for piece in pieces:
        train(f"study=dropout {piece}")
    for folder in ("whole", "outputs"):
        simcse("report", folder)
    assert Path("outputs/reports/dropout.csv").read_text() == Path("whole/reports/dropout.csv").read_text()
    grown, whole = (experiments.load(folder).claims.dropna(subset="low") for folder in ("outputs", "whole"))
    assert list(grown["difference"]) == list(whole["difference"]) and len(whole) > 2
    assert (grown["low"] <= whole["low"]).all()  # a piece of two seeds was a look
    assert [path.name for path in Path("outputs/reports").glob("*.md")] == ["dropout.md"]

    commands = Path("outputs/reports/dropout.md").read_text().partition("## To regenerate")[2]
    for command in commands.strip().splitlines():
        simcse(*shlex.split(command)[1:], "output_dir=again")
    assert runs.numbers("again") == runs.numbers("whole")


def test_a_command_shows_the_table_that_it_extended(train):
    train("dropout.p=0,0.1 seed=0,1")
    out = train("dropout.p=0.1,0.2 seed=2")
    assert shapes() == [{"dropout.p=0": [0, 1], "dropout.p=0.1": [0, 1, 2], "dropout.p=0.2": [2]}]
    table = out.partition("───\n")[2].splitlines()[:3]
    assert [line.split()[:2] for line in table] == [["0", "2"], ["0.1", "3"], ["0.2", "1"]]
    assert "The arms have different seeds" in out


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param(("-cd conf study=s arms=[a] seed=0", "-cd conf study=s arms=[a] seed=1"), marks=pytest.mark.slow),
        ("-cd conf study=s arms=[a] seed=0", "-cd conf study=s arms=[b] seed=0"),
        pytest.param(("dropout.p=0,0.1", "dropout.p=0.2,0.3"), marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize(
    "change", ["train.lr=0.5", "precision=bf16", "data.rows=50", "corpus", "model", "code", "nothing"]
)
def test_a_command_that_differs_in_anything_else_has_its_own_table(train, pieces, change):
    def write_inputs(version):
        Path("c.txt").write_text("\n".join(toys.SENTENCES[version.get("corpus", 0) :][:60]))
        Path("mine.py").write_text(f"def f(text, rng):\n    return text + ' the' * {1 + version.get('code', 0)}\n")
        toys.save_model(Path("model"), seed=version.get("model", 0))

    own = "data.corpus=c.txt model.name=model"
    if change == "code":
        own += " pairs._target_=mine.f"
    own_study("a: {overrides: [dropout.p=0]}, b: {}")
    write_inputs({})
    train(f"{pieces[0]} {own}")
    write_inputs({change: 1})
    train(f"{pieces[1]} {own} {change if '=' in change else ''}")
    assert len(shapes()) == (1 if change == "nothing" else 2)


def test_a_colleagues_folder_joins_ones_own_and_is_only_read(simcse, train):
    train("study=dropout arms=[p0,p0.1] seeds=[0,1]")
    train("study=dropout arms=[p0,p0.1] seeds=[1,2] output_dir=theirs")
    train("pairs=dropout,crop output_dir=theirs")
    before = snapshot("theirs")
    simcse("report", "outputs", "theirs")
    assert [row["seeds"] for row in runs.rows_of("outputs/reports/dropout.csv")] == ["3", "3"]
    assert Path("outputs/reports/sweep-pairs.md").exists() and snapshot("theirs") == before
    assert "simcse report outputs theirs" in simcse("report").out
    assert "holds no studies" in simcse("report", "outputs", "thiers", code=2).err


def test_a_sweep_joins_however_its_keys_are_ordered_and_its_numbers_written(simcse, train):
    train("model.pooler=cls,mean loss.temperature=1,0.2 seed=0,1")
    simcse("report", "baseline=model.pooler=cls loss.temperature=1")
    out = train("loss.temperature=0.2,1.0 model.pooler=mean,cls seed=1,2 report=true")
    [table] = shapes()
    assert list(table.values()) == [[0, 1, 2]] * 4 and list(experiments.load()) == [
        "sweep-model.pooler-loss.temperature"
    ]
    assert list(experiments.load().claims["seeds"]) == [3] * 3 and "Untrained  " in out  # the poolers start apart


def test_another_seed_leaves_words_in_the_order_that_they_were_typed(train):
    for seed in (0, 1):
        train(f"model.pooler=mean,cls seed={seed}")
    assert list(shapes()[0]) == ["model.pooler=mean", "model.pooler=cls"]


def test_one_more_value_is_added_with_choice(train):
    train("dropout.p=0,0.2 loss.temperature=0.1,1")
    train("dropout.p=choice(0.1) loss.temperature=0.1,1")
    assert [len(table) for table in shapes()] == [6]
    assert "dropout.p=0,0.3 is not swept" in train("dropout.p=0,0.3 dropout.p=0")


def test_a_baseline_given_for_one_table_leaves_the_others_alone(train):
    for more in ("train.lr=0.1", "train.lr=0.2"):
        train(f"dropout.p=0,0.1 seed=0,1 {more}")
    first, second = results = experiments.load()
    unwritten = results[first].verdicts(baseline="dropout.p=0")
    results[first].write_report(baseline="dropout.p=0")
    assert set(experiments.load().claims["study"]) == {first} and len(results[second].verdicts()) == 0
    assert results[first].verdicts().rows == unwritten.rows != []
    results.write_report(baseline="null")
    assert experiments.load().claims.empty


def own_study(arms):
    Path("conf/study").mkdir(parents=True, exist_ok=True)
    Path("conf/study/s.yaml").write_text(f"arms: {{{arms}}}")


def test_an_arm_that_a_setting_does_not_touch_is_no_bridge_between_its_values(train):
    own_study("raw: {overrides: [loss.objective=none]}, a: {}, b: {overrides: [dropout.p=0]}")
    for words in ("arms=[raw,a]", "arms=[raw] loss.temperature=1", "arms=[b] loss.temperature=1"):
        train(f"-cd conf study=s seed=0 {words}")
    assert sorted(map(list, shapes())) == [["raw", "a"], ["raw", "b"]]


def test_an_arm_added_to_the_yaml_extends_the_table_and_one_taken_out_does_not_linger(train):
    own_study("a: {}")
    train("-cd conf study=s seed=0")
    own_study("b: {overrides: [dropout.p=0]}, a: {}")
    train("-cd conf study=s seed=0 arms=[b]")
    assert list(map(list, shapes())) == [["b", "a"]]
    own_study("bee: {overrides: [dropout.p=0]}, a: {}")
    train("-cd conf study=s seed=0")
    assert sorted(map(list, shapes())) == [["b", "a"], ["bee", "a"]]


@pytest.mark.parametrize(("second_list", "tables"), [("water", 1), ("bread", 2)])
def test_a_file_that_an_augmenter_reads_has_to_be_the_same(train, second_list, tables):
    Path("mine.py").write_text("def f(text, rng, words, n):\n    return text + f' {open(words).read()}' * n\n")
    for content, values in (("water", "1,2"), (second_list, "3,4")):
        Path("words.txt").write_text(content)
        train(f"pairs._target_=mine.f +pairs.words=words.txt +pairs.n={values}")
    assert len(shapes()) == tables


def test_running_a_piece_again_changes_neither_the_tables_id_nor_its_order(train):
    seen = set()
    for values in ("0.2,0.05", "0.1,0", "0.2,0.05"):
        train(f"dropout.p={values}")
        seen |= {study.id for study in experiments.load().studies.values()}
    assert len(seen) == 1 and list(shapes()[0]) == [f"dropout.p={p}" for p in (0, 0.05, 0.1, 0.2)]


def test_tables_whose_long_names_are_cut_to_the_same_are_both_kept(train):
    for last in "ab":
        Path("conf/study").mkdir(parents=True, exist_ok=True)
        Path(f"conf/study/{'x' * 80}{last}.yaml").write_text("arms: {a: {}}")
        train(f"-cd conf study={'x' * 80}{last} seed=0")
    assert len(shapes()) == 2


def test_other_settings_never_pool_and_a_part_gives_way_to_the_whole(simcse, quick, no_images):
    study = ["train", *quick, "study=dropout", "arms=[p0,p0.1]", "report=true"]
    assert simcse(*study, "seeds=[0]").out.endswith(f"Report: {Path('outputs/reports/index.html')}\n")
    Path("outputs/reports/mine.md").touch()
    warned = simcse(*study, "seeds=[1]", "loss.temperature=1").out
    assert "now shows" in warned and "differ in loss.temperature." in warned
    for kind in ("md", "tex", "csv"):
        assert "loss.temperature=1" in Path(f"outputs/reports/dropout.{kind}").read_text().replace(r"\allowbreak{}", "")
    simcse(*study, "seeds=[0,1]")
    tables = [runs.rows_of(path) for path in Path("outputs/reports").glob("*.csv") if len(path.suffixes) == 1]
    assert sorted([row["seeds"] for row in rows] for rows in tables) == [["1", "1"], ["2", "2"]]
    assert Path("outputs/reports/dropout.md").exists() and Path("outputs/reports/mine.md").exists()
    written = "".join(path.read_text() for path in Path("outputs/reports").glob("[!.]*.*"))
    written = re.sub('"text/plain".*', "", written)  # the page's base64 may spell anything
    assert "STS-B" not in written and "stsb" not in written and "Table 3" not in written and "model-labelled" in written


@pytest.mark.slow
def test_tables_of_an_edited_corpus_are_told_apart(simcse, quick, no_images):
    def tables_after(word, count=20):
        Path("mine.txt").write_text("".join(f"a {word} number {i}\n" for i in range(count)))
        simcse("train", *quick, "study=dropout", "arms=[p0]", "seed=0", "data.corpus=mine.txt", "report=true")
        found = {path.stem: re.findall(r"content hash (\w+)", path.read_text()) for path in Path().rglob("dropout*.md")}
        return found.pop("dropout"), sorted(found.values())

    assert tables_after("dog") == ([], [])
    [dog] = [result["data"]["train"]["hash"][:8] for result in runs.results("outputs")]
    [cat], earlier = tables_after("cat")
    assert earlier == [[dog]] and {dog, cat} == {r["data"]["train"]["hash"][:8] for r in runs.results("outputs")}
    assert tables_after("cat", 21) == ([], sorted([[dog], [cat]]))  # its rows tell it apart
