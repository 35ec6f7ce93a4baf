"""Optuna, through ask and tell."""

from pathlib import Path

import optuna
import pytest
import runs

import experiments


@pytest.fixture
def search(quick):
    return ["train", "-m", *quick, "train.max_steps=1", "hydra/sweeper=optuna"]


def tried(key, output_dir="outputs"):
    section, name = key.split(".")
    return sorted(result["config"][section][name] for result in runs.results(output_dir))


def test_it_names_its_best_trial_and_resumes(simcse, search):
    command = [
        *search,
        "hydra.sweeper.n_trials=4",
        "dropout.p=interval(0,0.5)",
        "train.lr=tag(log,interval(1e-4,1e-2))",
    ]
    out, before = simcse(*command).out, runs.results("outputs")
    best = max(before, key=lambda result: result["best"]["dev"])
    assert (
        f"Best trial: dropout.p={best['config']['dropout']['p']:.3g} " in out and f"({best['best']['dev']:.2f}" in out
    )
    simcse(*command)
    assert runs.results("outputs") == before and [len(study["arms"]) for study in runs.studies("outputs")] == [4]


def test_its_trials_are_those_of_optunas_own_loop_over_the_same_scores(simcse, search):
    """Past the random start, each proposal depends on the scores that were told, and on their being maximised."""
    settings = ["hydra.sweeper.n_trials=6", "hydra.sweeper.sampler.n_startup_trials=3", "seeds=[0,1]"]
    simcse(*search, *settings, "train.lr=tag(log,interval(1e-4,1e-1))")
    means = experiments.load().runs.groupby("train.lr")["dev"].mean()
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=3))
    study.optimize(lambda trial: means[trial.suggest_float("train.lr", 1e-4, 1e-1, log=True)], n_trials=6)
    assert sorted(trial.params["train.lr"] for trial in study.trials) == list(means.index)


def test_another_search_of_the_same_key_has_its_own_table_and_best_trial(simcse, search):
    for space in ("interval(0,0.1)", "interval(0.6,0.9)", "interval(0,0.1)"):
        out = simcse(*search, "hydra.sweeper.n_trials=2", f"dropout.p={space}").out
        assert (float(out.partition("Best trial: dropout.p=")[2].split()[0]) > 0.5) == ("0.6" in space)
    assert [len(study.arms) for study in experiments.load().studies.values()] == [2, 2]


def test_it_survives_trials_that_fail(simcse, search):
    command = [*search, "train.max_steps=4", "hydra.sweeper.n_trials=2", "train.lr=interval(1e30,1e31)"]
    assert "No trial gave a score" in simcse(*command, code=1).out


def test_a_grid_tries_each_word_and_whole_number_once(simcse, search):
    simcse(*search, "hydra/sweeper/sampler=grid", "pairs=dropout,crop", "train.batch_size=range(4,7,2)")
    found = [(r["config"]["pairs"]["name"], r["config"]["train"]["batch_size"]) for r in runs.results("outputs")]
    assert sorted(found) == [("crop", 4), ("crop", 6), ("dropout", 4), ("dropout", 6)]


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["random", "cmaes", "nsgaii"])
def test_the_other_samplers_of_hydras_own_sweeper(simcse, search, sampler):
    ranges = ["dropout.p=interval(0.2,0.3)", "train.batch_size=int(interval(4,8))"]
    simcse(*search, f"hydra/sweeper/sampler={sampler}", "hydra.sweeper.n_trials=2", *ranges)
    first, second = tried("dropout.p")
    assert 0.2 <= first < second <= 0.3 and set(tried("train.batch_size")) <= {4, 5, 6, 7, 8}


def test_ranges_may_come_from_yaml_and_trials_go_to_a_database(simcse, search):
    Path("mine/search").mkdir(parents=True)
    Path("mine/search/s.yaml").write_text(
        "# @package _global_\nhydra:\n  sweeper:\n    n_trials: 2\n    study_name: mine\n"
        "    storage: sqlite:///search.db\n    params:\n      dropout.p: interval(0.2,0.3)\n"
        "      train.lr: interval(0.01,0.02)\n"
    )
    simcse(*search, "--config-dir", "mine", "+search=s")
    trials = optuna.load_study(study_name="mine", storage="sqlite:///search.db").trials
    stored = {
        (r["config"]["dropout"]["p"], r["config"]["train"]["lr"], r["best"]["dev"]) for r in runs.results("outputs")
    }
    assert {(trial.params["dropout.p"], trial.params["train.lr"], trial.value) for trial in trials} == stored
    assert len(stored) == 2


def test_a_users_function_may_suggest_further_values(simcse, search, monkeypatch):
    Path("own_space.py").write_text("def suggest(config, trial):\n    trial.suggest_float('train.lr', 0.01, 0.02)\n")
    monkeypatch.syspath_prepend(Path.cwd())
    custom = "hydra.sweeper.custom_search_space=own_space.suggest"
    simcse(*search, "hydra.sweeper.n_trials=2", custom, "dropout.p=interval(0,0.5)")
    first, second = tried("train.lr")
    assert 0.01 <= first < second <= 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dropout.p=0.1", "Give Optuna a range"),
        ("seed=0,1", "Average over seeds"),
        ("dropout.p=interval(0.5,0.1)", "cannot search this range"),
        ("dropout.p=interval(0,0.5) hydra/sweeper/sampler=grid", "A grid cannot cover"),
        ("dropout.p=interval(0,0.5) hydra.sweeper.n_trials=0", "n_trials cannot be 0"),
        ("dropout.p=interval(0,0.5) +hydra.sweeper.search_space.seed.low=1", "hydra.sweeper.search_space"),
        ("dropout.p=interval(0,0.5) +hydra.sweeper.sampler.absent=1", "'absent'"),
        ("dropout.p=interval(0,0.5) study=dropout", "takes no study"),
    ],
)
def test_a_mistake_is_named_before_any_trial(simcse, search, arguments, message):
    assert message in simcse(*search, *arguments.split(), code=2).err and not Path("outputs").exists()
