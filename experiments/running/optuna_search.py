"""An Optuna search: ask for trials, run them as the arms of one sweep, and tell Optuna their scores on dev."""

import inspect
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import islice, product
from pkgutil import resolve_name
from typing import Any

import optuna
from hydra.utils import instantiate
from optuna.distributions import BaseDistribution
from optuna.trial import TrialState

from experiments.analysis.scores import Spread
from experiments.config.overrides import key_of
from experiments.planning import idle_keys
from experiments.planning.cells import Cell, make_cell
from experiments.planning.expand import Point, plan_sweep
from experiments.planning.plan import Arm, check_size
from experiments.planning.prepare import Prepared
from experiments.running.optuna_space import Space, grid_values, some_values, space_of
from experiments.running.session import Session
from simcse_core.errors import InputError, check_range, first_line

log = logging.getLogger(__name__)

MOST_POINTS_PROBED = 64


def search(session: Session) -> None:
    """Its settings are in config/optuna_keys.py."""
    request, settings = session.request, session.request.base.raw.hydra.sweeper
    is_grid = resolve_name(settings.sampler._target_) is optuna.samplers.GridSampler
    fixed, space = space_of(request.overrides, settings.search_space or {}, is_grid)
    if not space or "seed" in space:
        raise InputError("Give Optuna a range such as 'dropout.p=interval(0,0.3)'. Average over seeds with seeds=[0,1]")
    if str(settings.direction).lower() != "maximize":
        raise InputError(
            f"hydra.sweeper.direction cannot be {settings.direction}: a trial's value is its score on dev, and a "
            "higher one is always better. Leave the key out"
        )
    check_range("hydra.sweeper.max_failure_rate", settings.max_failure_rate, 0, 1)
    left, at_once = _count(settings, "n_trials"), _trials_at_once(session)
    check_size(left)
    if is_grid:
        left = min(left, math.prod(map(len, grid_values(space).values())))
    _check_keys_have_an_effect(session, fixed, space)
    sweep = GrowingSweep(session, fixed)
    with _optuna_quiet():
        optimiser = _create_optuna_study(settings, space, is_grid)
        while left:
            trials = [optimiser.ask(space) for _ in range(min(at_once, left))]
            left -= len(trials)
            if settings.custom_search_space:
                for trial in trials:
                    resolve_name(settings.custom_search_space)(request.base.raw, trial)
            points = [[f"{key}={value}" for key, value in trial.params.items()] for trial in trials]
            scores = sweep.score(points)
            for trial, score in zip(trials, scores, strict=True):
                # After its last point, a grid tries to stop a loop of Optuna's that we do not use.
                with suppress(RuntimeError) if is_grid else nullcontext():
                    optimiser.tell(trial, score, TrialState.FAIL if score is None else TrialState.COMPLETE)
            if scores.count(None) / len(scores) > settings.max_failure_rate:
                log.error("The search stops, since more of its last trials failed than hydra.sweeper.max_failure_rate")
                return


def _check_keys_have_an_effect(session: Session, fixed: Sequence[str], space: Space) -> None:
    """A key may have one only at some values of the others, so several of those are tried."""
    axes = {key: [f"{key}={value}" for value in some_values(values)] for key, values in space.items()}

    def cells_along(axis: list[str], others: Sequence[str]) -> list[Cell]:
        study = plan_sweep(session.request.composer, fixed, [[*others, one] for one in axis], None, "search")
        return [make_cell(study.configs(arm)[0], session.inputs) for arm in study.arms]

    for key, axis in axes.items():
        cells = []
        for others in islice(product(*(axes[other] for other in axes if other != key)), MOST_POINTS_PROBED):
            with suppress(InputError):  # a trial at such a point will say what is wrong with it
                cells = cells_along(axis, others)
                if len(set(idle_keys.signatures(cells, session.rehearsals.behaviour))) > 1:
                    break
        else:
            if len(cells) > 1:
                raise idle_keys.no_effect(key.lstrip("+"), cells[0])


class GrowingSweep:
    """The trials so far, as one stored study whose arms they are."""

    def __init__(self, session: Session, fixed: Sequence[str]) -> None:
        self.session, self.fixed = session, fixed
        self.arms: dict[str, Arm] = {}

    def score(self, points: Sequence[Point]) -> list[float | None]:
        """Each point's mean on dev. None if one of its seeds failed or collapsed."""
        session, is_first_batch = self.session, not self.arms
        batch = [plan_sweep(session.request.composer, self.fixed, [point], None, "search") for point in points]
        self.arms |= {study.arms[0].name: study.arms[0] for study in batch}
        [prepared] = session.prepare([replace(batch[0], arms=list(self.arms.values()))], announce=is_first_batch)
        session.run([prepared])
        *earlier_files, newest = session.study_files
        for path in set(earlier_files) - {newest}:  # the newest has all their arms
            path.unlink(missing_ok=True)
        session.study_files = [newest]
        return [_mean_on_dev(prepared, study.arms[0].name) for study in batch]


def _mean_on_dev(prepared: Prepared, arm: str) -> float | None:
    results = [job.result() for job in prepared.jobs if job.arm == arm]
    return Spread([result.best.dev if result else None for result in results]).mean


def _count(settings: Any, key: str) -> int:
    if type(settings[key]) is not int or settings[key] < 1:
        raise InputError(f"hydra.sweeper.{key} cannot be {settings[key]!r}: it should be a whole number, 1 or more")
    return settings[key]


def _trials_at_once(session: Session) -> int:
    hydra, launcher = session.request.base.raw.hydra, session.launcher
    if "hydra.sweeper.n_jobs" in map(key_of, hydra.overrides.hydra) or launcher.kind == "submitit_slurm":
        return _count(hydra.sweeper, "n_jobs")
    return launcher.concurrency_for([]).workers


def _create_optuna_study(settings: Any, space: dict[str, BaseDistribution], is_grid: bool) -> optuna.Study:
    sampler = resolve_name(settings.sampler._target_)
    given = instantiate(settings.sampler, _partial_=True).keywords
    arguments = {key: value for key, value in given.items() if value is not None}
    for key in arguments.keys() - inspect.signature(sampler).parameters.keys():
        log.warning(f"hydra.sweeper.sampler.{key} has no effect: Optuna {optuna.__version__} has no such setting")
        del arguments[key]
    arguments.setdefault("seed", 0)  # the same command then proposes the same trials, and so resumes
    if is_grid:
        arguments["search_space"] = grid_values(space)
    try:
        return optuna.create_study(
            sampler=sampler(**arguments),
            direction="maximize",
            study_name=settings.study_name,
            storage=instantiate(settings.storage) if hasattr(settings.storage, "_target_") else settings.storage,
            load_if_exists=True,
        )
    except Exception as error:  # those of Optuna and of its database share no base class
        raise InputError(f"Optuna cannot start its study ({first_line(error)})") from error


@contextmanager
def _optuna_quiet() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
