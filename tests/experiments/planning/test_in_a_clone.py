"""A command run in a clone after `pip install .`, where each of our files has a second copy."""

import shutil
from pathlib import Path

import pytest
import runs

from experiments.config import CONF

AUGMENTER = "from augment import Crop\ndef half(text, rng):\n    return Crop(0.5)(text, rng)"
LOSS_WITH_COMPUTED_IMPORT = """
import importlib
importlib.import_module("js" + "on")
def loss(z1, z2, z3, temperature):
    return (z1 - z2).square().mean()
"""


def copy_here(*folders):
    for folder in folders:
        shutil.copytree(CONF.parent / folder, folder, ignore=shutil.ignore_patterns("__pycache__"))


def said(done):
    """Without white space, since a long path may be broken anywhere."""
    return "".join((done.out + done.err).split())


@pytest.mark.parametrize(
    "choice", ["pairs=crop", "method=mixcse", "pairs._target_=cutter.half", "method._target_=mine.loss"]
)
def test_it_makes_the_same_cell_as_elsewhere(simcse, quick, choice):
    Path("cutter.py").write_text(AUGMENTER)
    Path("mine.py").write_text(LOSS_WITH_COMPUTED_IMPORT)
    simcse("train", *quick, choice)
    copy_here("augment", "experiments", "simcse_core")
    done = simcse("train", *quick, choice)
    assert "1 already finished" in done.out and "pipinstall" not in said(done)


@pytest.mark.parametrize("file", ["augment/words.py", "simcse_core/training/trainer.py", "conf/pairs/crop.yaml"])
def test_an_edit_that_has_no_effect_gets_one_warning(simcse, quick, file):
    copy_here("augment", "experiments", "simcse_core", "conf")
    Path(file).write_text("not what is installed")
    assert said(simcse("train", *quick, "pairs=crop")).count(f"{file}differsfromtheinstalledcopy") == 1


def test_a_file_added_to_its_packages_is_the_users(simcse, quick):
    copy_here("augment", "experiments", "simcse_core")
    for result in ("text[::-1]", "text + text"):
        Path("augment/added.py").write_text(f"def change(text, rng):\n    return {result}")
        simcse("train", *quick, "pairs._target_=augment.added.change")
    assert len(runs.results("outputs")) == 2
