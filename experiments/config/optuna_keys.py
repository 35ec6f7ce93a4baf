"""The keys of `hydra/sweeper=optuna`. They are named as in Hydra's own Optuna plugin, which needs Optuna 2.

They are not YAML files, since Hydra refuses a file that has the name of an installed plugin's settings.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from hydra.core.config_store import ConfigNode, ConfigStore
from omegaconf import DictConfig, OmegaConf

from simcse_core.errors import InputError, check_range

SWEEPER = {
    "n_trials": 20,
    "n_jobs": 2,  # trials at once on a cluster; elsewhere that is the number of workers, unless the command sets this
    "storage": None,  # a database for Optuna's own record, such as sqlite:///search.db
    "study_name": None,
    "params": None,  # ranges by key, written as on the command line
    "custom_search_space": None,  # the dotted name of a function (config, trial) that suggests more values
    "max_failure_rate": 1.0,  # the search stops if a larger share of one batch of trials fails or collapses
}

# Optuna's class, and its keys besides `seed`. Each starts as null, which leaves Optuna's own default.
# Any other argument of the class can be added, as in +hydra.sweeper.sampler.constant_liar=false.
SAMPLERS = {
    "tpe": ("TPESampler", "n_startup_trials n_ei_candidates multivariate"),
    "random": ("RandomSampler", ""),
    "grid": ("GridSampler", ""),
    "cmaes": (
        "CmaEsSampler",
        "independent_sampler warn_independent_sampling consider_pruned_trials use_separable_cma source_trials",
    ),
    "nsgaii": ("NSGAIISampler", "population_size mutation_prob crossover_prob swapping_prob"),
}


def check_keys(keys: Iterable[str]) -> None:
    for key in keys:
        if key not in (*SWEEPER, "sampler"):
            raise InputError(
                f"There is no key hydra.sweeper.{key}. A search maximises the score on dev, and takes: "
                f"{', '.join(SWEEPER)}"
            )


def check(settings: DictConfig) -> None:
    """Check `hydra.sweeper`. Hydra lets a YAML file or a leading + add any key, which would be silently ignored."""
    check_keys(map(str, settings))
    for key in ("n_trials", "n_jobs"):
        if type(settings[key]) is not int or settings[key] < 1:
            raise InputError(f"hydra.sweeper.{key} cannot be {settings[key]!r}: it should be a whole number, 1 or more")
    check_range("hydra.sweeper.max_failure_rate", settings.max_failure_rate, 0, 1)


@contextmanager
def registered() -> Iterator[None]:
    """Within the block, `hydra/sweeper=optuna` and its samplers mean our settings, even if the plugin is installed."""
    store = ConfigStore.instance()
    before = store.repo["hydra"]["sweeper"]
    store.repo["hydra"]["sweeper"] = before | _our_entries()
    try:
        yield
    finally:
        store.repo["hydra"]["sweeper"] = before


@cache
def _our_entries() -> dict[str, Any]:
    """Return our entries for Hydra's config store. They are cached, since every composed config needs them."""
    samplers: dict[str, ConfigNode] = {}
    for name, (kind, keys) in SAMPLERS.items():
        settings = {"_target_": f"optuna.samplers.{kind}", "seed": 0, **dict.fromkeys(keys.split())}
        samplers |= _entry("hydra/sweeper/sampler", name, settings)
    sweeper = {"defaults": ["_self_", {"sampler": "tpe"}], **SWEEPER}
    return _entry("hydra/sweeper", "optuna", sweeper) | {"sampler": samplers}


def _entry(group: str, name: str, settings: dict[str, Any]) -> dict[str, ConfigNode]:
    return {f"{name}.yaml": ConfigNode(f"{name}.yaml", OmegaConf.create(settings), group, package=None, provider=None)}
