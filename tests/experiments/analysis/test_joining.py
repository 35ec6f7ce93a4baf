"""More seeds or arms extend a table. Nothing else does."""

import random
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


def test_pieces_in_any_order_give_the_tables_of_one_whole_command(simcse, train):
    train("study=dropout arms=[p0,p0.1,fixed] seeds=[0,1,2] output_dir=whole")
    pieces = [f"arms={arms} seeds={seeds}" for arms in ("[p0]", "[fixed,p0.1]") for seeds in ("[0,2]", "[1]")]
    random.Random(0).shuffle(pieces)
    for piece in pieces:
        train(f"study=dropout {piece}")
    for folder in ("whole", "outputs"):
        simcse("report", folder)
    for name in ("dropout.csv", "dropout.claims.csv", "dropout.tex"):
        assert Path("outputs/reports", name).read_text() == Path("whole/reports", name).read_text()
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
        ("study=dropout arms=[p0] seed=0", "study=dropout arms=[p0] seed=1"),
        ("study=dropout arms=[p0] seed=0", "study=dropout arms=[p0.1] seed=0"),
        ("dropout.p=0,0.1", "dropout.p=0.2,0.3"),
    ],
)
@pytest.mark.parametrize("change", ["train.lr=0.5", "precision=bf16", "data.rows=50", "corpus", "model", "code"])
def test_a_command_that_differs_in_anything_else_has_its_own_table(train, pieces, change):
    def write_inputs(version):
        Path("c.txt").write_text("\n".join(toys.SENTENCES[version.get("corpus", 0) :][:60]))
        Path("mine.py").write_text(f"def f(text, rng):\n    return text + ' the' * {1 + version.get('code', 0)}\n")
        toys.save_model(Path("model"), seed=version.get("model", 0))

    own = "data.corpus=c.txt model.name=model"
    if change == "code":
        own += " pairs._target_=mine.f"
        pieces = [piece.replace("study=dropout", "-cd conf study=two") for piece in pieces]
        Path("conf/study").mkdir(parents=True)
        Path("conf/study/two.yaml").write_text("arms: {p0: {overrides: [dropout.p=0]}, p0.1: {}}")
    write_inputs({})
    train(f"{pieces[0]} {own}")
    write_inputs({change: 1})
    train(f"{pieces[1]} {own} {change if '=' in change else ''}")
    assert len(shapes()) == 2


def test_a_colleagues_folder_joins_ones_own_and_is_only_read(simcse, train):
    train("study=dropout arms=[p0,p0.1] seeds=[0,1]")
    train("study=dropout arms=[p0,p0.1] seeds=[1,2] output_dir=theirs")
    train("pairs=dropout,crop output_dir=theirs")
    before = snapshot("theirs")
    simcse("report", "outputs", "theirs")
    assert [row["seeds"] for row in runs.rows_of("outputs/reports/dropout.csv")] == ["3", "3"]
    assert Path("outputs/reports/sweep-pairs.md").exists() and snapshot("theirs") == before
    assert "holds no studies" in simcse("report", "outputs", "thiers", code=2).err
