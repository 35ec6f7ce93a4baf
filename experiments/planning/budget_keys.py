"""Refuse seeds=auto, prune, confirm and baseline where they cannot apply, before anything is trained."""

from collections.abc import Sequence

from experiments.config.overrides import is_sweep, key_of
from experiments.planning.plan import Study
from simcse_core.errors import InputError

KEYS = ("max_seeds", "prune", "confirm")


def check_overrides(overrides: Sequence[str]) -> None:
    for override in overrides:
        if key_of(override) in KEYS and is_sweep(override):
            raise InputError(f"{key_of(override)} says how a sweep is run, and so cannot be swept. Give it one value")


def check(study: Study, overrides: Sequence[str]) -> None:
    is_sweep_of_arms = study.kind == "sweep" and any(arm.overrides for arm in study.arms)
    if "max_seeds" in map(key_of, overrides) and not study.max_seeds:
        raise InputError("max_seeds is the limit of seeds=auto. Add seeds=auto, or leave max_seeds out")
    if study.max_seeds:
        if study.is_search or study.confirm or (study.prune and not study.tuning):
            other = "an Optuna search" if study.is_search else "confirm" if study.confirm else "prune=true in a sweep"
            raise InputError(
                f"seeds=auto cannot go with {other}, since a search needs the same seeds at every point. "
                "Give the search fixed seeds, and use confirm=N for a verdict on its winner"
            )
        if len(study.arms) < 2 and not study.baseline:
            raise InputError("seeds=auto adds seeds until a comparison is settled, and so needs two arms or more")
    if study.prune:
        if not (is_sweep_of_arms or study.tuning):
            raise InputError(
                "prune=true stops the points of a search that lag, and never the arms of a study. "
                "Use it with -m, with Optuna, or with a study that has `tuning`"
            )
        if any(arm.config.is_trained and arm.config.post.kind != "none" for arm in study.arms):
            raise InputError("prune=true cannot go with post.kind, since whitening and flow are fitted only at the end")
    if study.baseline and study.kind == "run":
        raise InputError("A verdict against baseline=untrained needs several seeds. Add 'seeds=[0,1,2]'")
    if study.confirm and not is_sweep_of_arms:
        raise InputError("confirm tests the winner of a sweep or an Optuna search. In a study, `tuning` does the same")
