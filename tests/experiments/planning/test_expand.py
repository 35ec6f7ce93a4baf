from dataclasses import replace
from pathlib import Path

import pytest

from experiments.config import CONF
from experiments.config.compose import Composer
from experiments.planning.expand import expand
from simcse_core import InputError, TrainSettings


def plan(arguments, folder=None):
    return expand(Composer(folder), arguments.split())


CHOICES = [f"{path.parent.name}={path.stem}" for path in sorted(CONF.glob("*/*.yaml"))]


@pytest.mark.parametrize("choice", [choice for choice in CHOICES if not choice.startswith("study=")])
def test_every_shipped_file_composes(choice):
    """Each study gets a whole dry run, in test_estimate."""
    [study] = plan(choice)
    assert study.kind == "run"


def test_the_defaults_are_the_papers_recipe():
    config = plan("precision=fp32")[0].arms[0].config
    assert replace(config.train_settings(), max_steps=1) == TrainSettings(max_steps=1)
    assert (config.train.batch_size, config.train.lr, config.train.max_length, config.dropout.p) == (64, 3e-5, 32, 0.1)


def test_the_dropout_study_is_table_3():
    [study] = plan("study=dropout")
    found = [(a.config.dropout.p, a.config.dropout.shared_mask, a.paper.get("stsb_dev")) for a in study.arms]
    rates, paper = [0, 0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5], [71.1, 72.6, 81.1, 82.5, 81.4, 80.5, None, 71.0]
    assert found == [*zip(rates, [False] * 8, paper, strict=True), (0.1, True, 43.6)]
    assert len(study.seeds) == 5


def test_the_augmentation_study_is_table_1():
    [study] = plan("study=augmentation")
    found = {
        (a.config.pairs.name, a.config.pairs.augmenter.get("rate"), a.config.dropout.p): a.paper["stsb_dev"]
        for a in study.arms
    }
    assert found == {
        ("dropout", None, 0.1): 82.5,
        **{("crop", rate, 0.1): score for rate, score in [(0.1, 77.8), (0.2, 71.4), (0.3, 63.6)]},
        **{("delete", rate, 0.1): score for rate, score in [(0.1, 75.9), (0.2, 72.2), (0.3, 68.2)]},
        ("delete_one", None, 0.1): 75.9,
        ("delete_one", None, 0): 74.2,
        ("synonym", None, 0.1): 77.4,
        ("mlm", 0.15, 0.1): 62.2,
    }


def test_the_command_overrides_the_arm_and_the_arm_the_scale():
    Path("mine/study").mkdir(parents=True)
    Path("mine/study/s.yaml").write_text("arms:\n  a: {overrides: [train.lr=0.5, eval.every=7]}\n  b: {}\n")
    a, b = (arm.config for arm in plan("study=s scale=laptop eval.every=3", Path("mine"))[0].arms)
    assert (a.train.lr, b.train.lr, a.eval.every, a.train.max_length) == (0.5, 1e-4, 3, 32)


def test_short_stops_early_in_the_papers_decay():
    settings = plan("scale=short precision=fp32")[0].arms[0].config.train_settings()
    assert settings.max_steps == 100 and settings.lr_at(100) == pytest.approx(3e-5 * (1 - 100 / 15_625))


def test_a_key_of_one_option_does_not_abort_a_sweep():
    [study] = plan("pairs=dropout,crop pairs.rate=0.1,0.2 seed=0,1")
    assert [arm.name for arm in study.arms] == [
        "pairs=dropout",
        "pairs=crop pairs.rate=0.1",
        "pairs=crop pairs.rate=0.2",
    ]
    assert study.seeds == [0, 1]


def test_several_studies_and_chosen_arms_and_seeds():
    assert [len(study.arms) for study in plan("study=dropout,augmentation")] == [9, 11]
    [study] = plan("study=dropout arms=[fixed,p0.1] seed=0")
    assert [arm.name for arm in study.arms] == ["p0.1", "fixed"] and study.seeds == [0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s", "arms: {a: {overides: []}}", "Did you mean study.arms.a.overrides"),
        ("s", "arms: {a: {}}\nclaims: [{text: x, higher: a, lower: b}]", "cannot be 'b'"),
        ("s", "arms: {a: {overrides: [pairs.rate=0.1]}}", "no key pairs.rate"),
        ("s", "arms: {a: [", "line 1"),
        ("dropout", "arms: {a: {}}", "Rename yours"),
    ],
)
def test_mistakes_in_a_users_study(name, content, message):
    Path("mine/study").mkdir(parents=True)
    Path(f"mine/study/{name}.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        plan(f"study={name}", Path("mine"))


def test_a_label_shows_what_the_command_line_or_the_grid_changed():
    Path("mine/study").mkdir(parents=True)
    arms = "arms: {none: {}, crop: {label: Crop 10%, overrides: [pairs=crop]}}"
    Path("mine/study/s.yaml").write_text(arms)
    Path("mine/study/g.yaml").write_text(f"{arms}\ngrid: {{pairs.rate: [0.1, 0.3]}}")
    typed, tuned = ([arm.label for arm in plan(a, Path("mine"))[0].arms] for a in ("study=s pairs.rate=0.5", "study=g"))
    assert typed == ["none", "Crop 10% (pairs.rate=0.5)"]
    assert tuned == ["none", "Crop 10% (pairs.rate=0.1)", "Crop 10% (pairs.rate=0.3)"]
