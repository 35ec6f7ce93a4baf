"""A researcher's own way to make pairs: one Python file and one YAML file."""

import re
import sys
from pathlib import Path

import pytest
import runs

SOURCE = """
from augment import Crop
from neighbour import MARK

def double(text, rng, times):
    return " ".join([Crop(0.5)(text, rng), *[MARK] * times])

class Reverse:
    def __call__(self, text, rng):
        return " ".join(text.split()[::-1])

def empty(text, rng):
    return ""

def faulty(text, rng):
    return 1 / 0
"""


@pytest.fixture
def project():
    for folder in ("conf/pairs", "conf/study", "experiments"):
        Path(folder).mkdir(parents=True)
    Path("augment.py").write_text(SOURCE)
    Path("neighbour.py").write_text("MARK = 'water'")
    Path("conf/config.yaml").write_text("another: application")
    Path("experiments/__init__.py").write_text("raise RuntimeError('hid our package')")
    Path("conf/pairs/double.yaml").write_text("_target_: augment.double\ntimes: 2")
    arms = "  '[red]mine': {overrides: [pairs=double]}\n  crop: {overrides: [pairs=crop]}\n"
    Path("conf/study/mine.yaml").write_text(f"arms:\n{arms}  back: {{overrides: [pairs._target_=augment.Reverse]}}")


def test_own_functions_and_classes_appear_in_the_table_beside_ours(simcse, quick, project):
    out = simcse("train", *quick, "--config-dir", "conf", "study=mine", "seed=0").out
    assert all(f"\n{label} " in out for label in ("[red]mine", "crop", "back"))
    assert [result["changed"]["sentences"] > 0.9 for result in runs.results("outputs")] == [True] * 3


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("augment.absent", "does not define absent"),
        ("nowhere.f", "there is no nowhere.py"),
        ("augment.double", "missing a required argument: 'times'"),
        ("augment.empty", "not empty"),
        ("augment.faulty", "at augment.py line 16: ZeroDivisionError"),
        ("broken.f", "Cannot import"),
    ],
)
def test_a_bad_target_is_named_before_training(simcse, quick, project, target, message):
    Path("broken.py").write_text("def f(:")
    assert message in simcse("train", *quick, f"pairs._target_={target}", code=2).err


@pytest.fixture
def cutting(simcse, quick, no_images):
    """Runs a study whose augmenter cuts as many words as a module beside it says."""
    for folder in ("conf/pairs", "conf/study"):
        Path(folder).mkdir(parents=True)
    source = "from amounts import CUT\ndef cut(text, rng, end):\n    return ' '.join(text.split()[CUT:]) + end or text"
    Path("cutter.py").write_text(source)
    Path("conf/pairs/cut.yaml").write_text("_target_: cutter.cut\nend: ''")
    arms = "{plain: {}, mine: {overrides: [pairs=cut]}, more: {overrides: [dropout.p=0.3]}}"
    Path("conf/study/cuts.yaml").write_text(f"arms: {arms}\nclaims: [{{text: Mine wins, higher: mine, lower: plain}}]")

    def run(words, *overrides):
        Path("amounts.py").write_text(f"CUT = {words}")
        done = simcse("train", *quick, "-cd", "conf", "study=cuts", "seed=0", "report=true", *overrides)
        return " ".join((done.out + done.err).split())

    yield run
    sys.modules.pop("amounts", None)


def tables_by_name():
    return {path.stem: path.read_text() for path in Path("outputs/reports").glob("*.md")}


def test_an_edit_to_an_imported_file_trains_again_and_outdates_the_old_table(cutting):
    assert "changed none" not in cutting(2)
    first = tables_by_name()["cuts"]
    assert "one view, on top of dropout at p = 0.1: cutter.cut (end=)" in first and "utdated" not in first

    said = cutting(0, "arms=[plain,mine]")
    assert "1 already finished" in said and "cutter.cut changed none of the first 256 sentences" in said
    tables = tables_by_name()
    second, [old] = tables.pop("cuts"), tables.values()
    assert "| 0%/0% |" in second and "utdated" not in second
    assert "(outdated)" in old.splitlines()[0] and "another version of cutter.cut" in old
    hashes = [re.search(r"source hash (\w+)", table)[1] for table in (first, old, second)]
    assert hashes[0] == hashes[1] != hashes[2]

    assert "3 already finished" in cutting(2)
    assert tables_by_name()["cuts"] == first


def test_a_command_says_when_the_studys_name_is_anothers(cutting):
    assert "another command's table" not in cutting(2)
    assert "reports/cuts.* shows another command's table" in cutting(2, "arms=[plain,mine]", "train.lr=0.01")


def test_unequal_tuning_is_stated(cutting):
    with Path("conf/study/cuts.yaml").open("a") as file:
        file.write("\ngrid: {pairs.end: [a, b]}")
    assert "unequal numbers of tries: plain 1, mine 2." in cutting(2, "arms=[plain,mine]")


def test_a_corpus_of_repeats_is_questioned(simcse, quick):
    Path("c.csv").write_text("text,source\n" + "".join(f"the dog {i},web\n" for i in range(20)))
    for column, warned in (("text", False), ("source", True)):
        done = simcse("train", *quick, "data.corpus=c.csv", f"data.columns=[{column}]")
        assert ("Is the right column" in done.out + done.err) == warned
