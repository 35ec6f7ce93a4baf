"""A researcher's own way to make pairs: one Python file and one YAML file."""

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
