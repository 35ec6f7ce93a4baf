"""The keys of `hydra/sweeper=optuna`. They are those of Hydra's own Optuna plugin, which needs Optuna 2.

They are not YAML files, since Hydra refuses a file that has the name of an installed plugin's settings.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from hydra.core.config_store import ConfigNode, ConfigStore
from omegaconf import OmegaConf

SWEEPER = {
    "defaults": ["_self_", {"sampler": "tpe"}],
    "n_trials": 20,
    "n_jobs": 2,  # trials at once under Slurm; elsewhere it is the number of workers, unless the command sets it
    "storage": None,  # a database for Optuna's own record, such as sqlite:///search.db
    "study_name": None,
    "params": None,  # ranges by key, written as on the command line
    "search_space": None,  # the older form of `params`: a type, and low and high or choices
    "custom_search_space": None,  # the dotted name of a function (config, trial) that suggests more values
    "direction": "maximize",  # the only choice, since a trial's value is its score on dev
    "max_failure_rate": 1.0,  # the search stops if a larger share of one batch of trials fails or collapses
}

_OF_TPE = "n_startup_trials consider_prior prior_weight consider_magic_clip consider_endpoints"
_OF_CMAES = "x0 sigma0 independent_sampler consider_pruned_trials restart_strategy inc_popsize use_separable_cma"
SAMPLERS = {  # Optuna's class, and its keys besides `seed`. Each starts as null, which is Optuna's own default.
    "tpe": ("TPESampler", f"{_OF_TPE} n_ei_candidates multivariate warn_independent_sampling"),
    "motpe": ("TPESampler", f"{_OF_TPE} n_ehvi_candidates"),  # Optuna has merged the two
    "random": ("RandomSampler", ""),
    "grid": ("GridSampler", ""),
    "cmaes": ("CmaEsSampler", f"{_OF_CMAES} source_trials warn_independent_sampling"),
    "nsgaii": ("NSGAIISampler", "population_size mutation_prob crossover_prob swapping_prob constraints_func"),
}


@contextmanager
def registered() -> Iterator[None]:
    """Within it, Hydra knows our settings by these names, and not those of its plugin."""
    store = ConfigStore.instance()
    before = store.repo["hydra"]["sweeper"]
    store.repo["hydra"]["sweeper"] = before | _our_entries()
    try:
        yield
    finally:
        store.repo["hydra"]["sweeper"] = before


@cache
def _our_entries() -> dict[str, Any]:
    """In the form that Hydra's store has. They are made once, since every config that is composed needs them."""
    samplers: dict[str, ConfigNode] = {}
    for name, (kind, keys) in SAMPLERS.items():
        settings = {"_target_": f"optuna.samplers.{kind}", "seed": 0, **dict.fromkeys(keys.split())}
        samplers |= _entry("hydra/sweeper/sampler", name, settings)
    return _entry("hydra/sweeper", "optuna", SWEEPER) | {"sampler": samplers}


def _entry(group: str, name: str, settings: dict[str, Any]) -> dict[str, ConfigNode]:
    return {f"{name}.yaml": ConfigNode(f"{name}.yaml", OmegaConf.create(settings), group, package=None, provider=None)}
