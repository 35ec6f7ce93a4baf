"""We set plain values ourselves, for speed. The result must be what Hydra composes."""

import random
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from experiments.config.compose import Composer
from experiments.config.schema import flatten
from simcse_core import InputError

MINE = """# @package _global_
pairs: {_target_: augment.Crop, rate: "${dropout.p}", note: "lr ${train.lr}", last: "${.rate}", all: "${loss}"}
"""
OVERRIDES = [
    *("dropout.p=0.2", "dropout.p=0.3", "train.lr=1e-3", "train.lr=2e-3", "loss.temperature=1", "pairs.rate=0.4"),
    *("pairs={rate:0.25}", "++pairs.rate=0.15", "dropout={p:0.05}", "loss.mlm_rate=${pairs.rate}", "scale=laptop"),
    *("train.betas=[0.5,0.6]", "model.name=elsewhere", "train.max_steps=7", "train.max_steps=null", "recipe=fast"),
]


def test_random_overrides_give_what_hydra_gives():
    Path("mine/pairs").mkdir(parents=True)
    Path("mine/pairs/mine.yaml").write_text(MINE)
    composer, rng = Composer(Path("mine")), random.Random(0)
    for _ in range(25):
        overrides = ["pairs=mine", *rng.choices(OVERRIDES, k=5)]
        ours = composer.compose(overrides).config.flat()
        raw = composer.with_hydras_settings(overrides)
        sections = {
            name: OmegaConf.to_container(raw[name], resolve=True) for name in ("pairs", "loss", "train", "dropout")
        }
        assert flatten(sections).items() <= ours.items(), overrides


def test_a_key_that_an_earlier_override_removed_is_refused():
    with pytest.raises(InputError):
        Composer().compose(["model.lora=null", "model.lora.rank=2"])


def test_pairs_that_extend_sberts_keep_its_method():
    Path("mine/pairs").mkdir(parents=True)
    Path("mine/pairs/mine.yaml").write_text("# @package _global_\ndefaults: [sbert, _self_]\n")
    assert Composer(Path("mine")).compose(["pairs=mine"]).config.method.name == "sbert"


@pytest.mark.parametrize(
    "other", ["method=simcse", "method=mixcse", "loss.objective=contrastive", "method._target_=a.B"]
)
def test_sberts_pairs_are_never_silently_trained_by_another_method_than_was_asked_for(other):
    with pytest.raises(InputError, match="pairs=nli"):
        Composer().compose(["pairs=sbert", other])


def test_a_key_of_the_sweeper_that_is_gone_gets_no_advice_to_add_it():
    with pytest.raises(InputError, match="maximises"):
        Composer(always=["hydra/sweeper=optuna"]).compose(["hydra.sweeper.direction=maximize"])
