"""A command's help lists the keys that it takes, and no others."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from experiments.cli import usage
from experiments.config import trial_studies
from experiments.config.descriptions import settings


def keys_in_help(name):
    listing = usage.parser(name).format_help().partition("\nkeys:\n")[2].partition("\n\n")[0]
    return set(re.findall(r"^  ([\w.]+)=", listing, re.MULTILINE))


@pytest.mark.parametrize("name", usage.COMMANDS)
def test_a_command_takes_the_keys_in_its_help_and_no_other(name):
    command = usage.COMMANDS[name]
    shown = keys_in_help(name) | (keys_in_help("train") if command.takes_keys_of_train else set())
    candidates = shown | {setting.key for setting in settings()}
    assert {key for key in candidates if command.takes(key)} == shown


def test_eval_lists_no_key_of_training():
    keys = keys_in_help("eval")
    assert {"model.name", "model.pooler", "eval.tasks", "scale", "out"} <= keys
    assert not any(key.startswith(("train", "loss", "pairs", "study", "wandb")) for key in keys)


def test_our_trials_are_listed_apart():
    main, _, trials = usage.parser("train").format_help().partition("our own trials")
    assert all(name in trials for name in trial_studies()) and "key_arms" not in main and "hard_negatives" in main


@pytest.mark.parametrize(
    ("words", "facts"),
    [
        ("eval pooler=mean", ["Did you mean model.pooler?"]),
        ("clean remvoe=models", ["Did you mean remove?"]),
        ("status top=1", ["top", "simcse status --help"]),
    ],
)
def test_an_unknown_key_is_refused(simcse, words, facts):
    error = simcse(*words.split(), code=2).err
    assert all(fact in error for fact in facts) and error.count("\n") == 1 and not list(Path().iterdir())


def test_a_key_of_another_command_is_named_as_unread(simcse, quick):
    assert "train.lr" in simcse("pairs", *quick, "train.lr=1").out


def test_the_help_imports_nothing_slow():
    script = (
        "import sys; from experiments.cli import main, usage\n"
        "for name in usage.COMMANDS:\n"
        "    try: main([name, '--help'])\n"
        "    except SystemExit: pass\n"
        "print({'hydra', 'numpy', 'pydantic', 'rich', 'torch'} & set(sys.modules))"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert out.count("usage: simcse") == len(usage.COMMANDS) and out.endswith("set()\n")
