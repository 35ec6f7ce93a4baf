"""A key that has no effect is never shown as a finding."""

from pathlib import Path

import pytest

import experiments

SOURCE = """from simcse_core import Method, contrastive_loss

def deaf(z1, z2, z3, temperature, unused=0):
    return contrastive_loss(z1, z2)

class Deaf(Method):
    def loss(self, step):
        return contrastive_loss(step.z1, step.z2)

class Late(Method):
    def loss(self, step):
        return contrastive_loss(step.z1, step.z2, settings=step.settings if step.number > 2 else None)
"""


@pytest.fixture(autouse=True)
def project():
    Path("mine.py").write_text(SOURCE)


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("train.epochs=2,5", "train.max_steps sets the length"),
        ("loss.mlm_rate=0.1,0.3", "loss.mlm_weight is 0"),
        ("dropout.p=0.1,0.2 loss.hard_negative_weight=0.5,2", "no hard negatives"),
        ("method._target_=mine.Deaf loss.temperature=0.05,0.1", "mine.Deaf gives the same loss"),
        ("method._target_=mine.deaf loss.temperature=0.05,0.1", "mine.deaf gives the same loss"),
        ("pairs=sbert train.batch_size=8 loss.temperature=0.05,0.1", "SBERT gives the same loss"),
        ("loss.objective=none train.lr=0.1,0.2", "nothing is trained"),
        ("eval.every=10,20", "ends before"),
        ("dropout.p=0 dropout.shared_mask=true,false", "no mask"),
        ("data.rows=5000,6000", "no more rows"),
        ("log_every=1,2", "same cell"),
        ("hydra/sweeper=optuna dropout.p=interval(0,1) loss.mlm_rate=interval(0.1,0.3)", "loss.mlm_weight is 0"),
    ],
)
def test_a_sweep_over_it_is_refused_with_the_reason(simcse, quick, overrides, reason):
    said = simcse("train", "-m", *quick, *overrides.split(), code=2).err
    key = overrides.split()[-1].partition("=")[0]
    assert f"{key} has no effect" in said and reason in said and not Path("outputs").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model.pooler=auto,cls,mean", "model.pooler=auto and model.pooler=cls mean the same"),
        ("study=temperature method._target_=mine.Deaf", "would be equal"),
        ("hydra/sweeper=optuna +hydra.sweeper.direction=minimize dropout.p=0.1,0.2", "hydra.sweeper.direction"),
    ],
)
def test_so_are_its_kin(simcse, quick, overrides, message):
    assert message in simcse("train", "-m", *quick, *overrides.split(), code=2).err and not Path("outputs").exists()


def test_a_key_that_has_an_effect_only_late_or_in_some_arms_is_swept_there(quick):
    late = experiments.train(*quick, "method._target_=mine.Late", "loss.temperature=0.05,0.1")
    assert late.runs["uniformity"].nunique() == 2
    grid = experiments.train(*quick, "loss.mlm_weight=0,0.1", "loss.mlm_rate=0.1,0.3")
    with_rates = [f"loss.mlm_weight=0.1 loss.mlm_rate={rate}" for rate in (0.1, 0.3)]
    assert list(grid.runs["arm"]) == ["loss.mlm_weight=0", *with_rates]


@pytest.mark.parametrize("swept", ["method._target_=mine.deaf +method.unused=1,2", "train.max_grad_norm=1e6,1e7"])
def test_where_only_training_shows_it_there_is_no_verdict(quick, swept):
    results = experiments.train(*quick, *swept.split(), "seeds=[0,1]")
    [row] = results.verdicts(baseline=results.runs["arm"][0]).rows
    assert "no verdict" in row and "had no effect" in str(results.table())


def test_a_search_stops_at_its_failure_rate(quick):
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "train.lr=interval(1e29,1e30)"]
    with pytest.raises(experiments.CellsFailedError) as raised:
        experiments.train(*quick, *search, "hydra.sweeper.max_failure_rate=0")
    assert len(raised.value.failures) == 1
