"""An Optuna search as a source of rounds: ask for trials, run them as arms of one sweep, and tell Optuna the scores."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import islice, product
from pkgutil import resolve_name

import optuna
from hydra.utils import instantiate
from omegaconf import DictConfig
from optuna.trial import TrialState

from experiments.analysis.scores import Spread
from experiments.config import optuna_keys
from experiments.config.overrides import key_of
from experiments.planning import budget_keys, idle_keys, tuning
from experiments.planning.cells import Cell, make_cell
from experiments.planning.expand import Point, plan_sweep
from experiments.planning.plan import Arm, Study, check_size
from experiments.planning.prepare import Prepared
from experiments.records.study import Pruning
from experiments.running.confirming import check_confirmation, confirmation_round
from experiments.running.optuna_space import Space, grid_values, probe_values, space_of
from experiments.running.pruning import FULL_RACE, Halving
from experiments.running.rounds import Round, Rounds
from experiments.running.session import Session
from simcse_core.errors import InputError, first_line

log = logging.getLogger(__name__)

MAX_POINTS_PROBED = 64


def optuna_rounds(session: Session) -> Rounds:
    """Yield a round for each batch of trials. It has all the trials so far, as the arms of one study."""
    raw = session.request.raw
    settings = raw.hydra.sweeper
    optuna_keys.check(settings)
    budget_keys.check_overrides(session.request.overrides)
    check_size(settings.n_trials)
    is_grid = resolve_name(settings.sampler._target_) is optuna.samplers.GridSampler
    fixed, space = space_of(session.request.overrides, is_grid)
    n_trials = (
        min(settings.n_trials, math.prod(map(len, grid_values(space).values()))) if is_grid else settings.n_trials
    )
    _check_keys_have_an_effect(session, fixed, space)

    arms: dict[str, Arm] = {}
    halving = Halving(session)
    at_once = max(_trials_at_once(session), FULL_RACE if session.request.config.prune else 1)
    with _optuna_silenced():
        optimiser = _create_optuna_study(settings, space, is_grid, is_stored=not session.assumes)
        for done in range(0, n_trials, at_once):
            trials = [optimiser.ask(space) for _ in range(min(at_once, n_trials - done))]
            if settings.custom_search_space:
                for trial in trials:
                    resolve_name(settings.custom_search_space)(raw, trial)
            points = [[f"{key}={value}" for key, value in trial.params.items()] for trial in trials]
            batch = [_sweep(session, fixed, [point]) for point in points]
            new_arms = [study.arms[0] for study in batch]
            for arm in new_arms:
                arms[arm.name] = replace(arm, repeats=arms[arm.name].repeats + 1) if arm.name in arms else arm
            search = replace(batch[0], arms=list(arms.values()))
            prepared = session.prepare([tuning.scored_only_on_dev(search) if search.confirm else search])
            if not done:
                check_confirmation(session, search)

            for i, [sweep] in enumerate(halving.rounds(prepared) if search.prune else [prepared]):
                yield Round([sweep], replaces_previous=bool(done or i))

            if session.assumes and not all(job.is_complete for job in sweep.jobs):
                continue  # a dry run lacks these scores, and without them Optuna draws its trials at random
            states = [
                _tell(optimiser, trial, _mean_dev_score(sweep, arm), halving.stop_of(search.name, arm.name), is_grid)
                for trial, arm in zip(trials, new_arms, strict=True)
            ]
            if (failed := states.count(TrialState.FAIL)) / len(states) > settings.max_failure_rate:
                log.error(
                    f"The search stops: {failed} of its last {len(states)} trials have no score, which is "
                    f"above hydra.sweeper.max_failure_rate={settings.max_failure_rate}"
                )
                return
    yield from confirmation_round(session, search, sweep)


def _tell(
    optimiser: optuna.Study, trial: optuna.Trial, score: float | None, stop: Pruning | None, is_grid: bool
) -> TrialState:
    """Give Optuna a trial's outcome, and return the state in which it has ended."""
    state = TrialState.FAIL if score is None else TrialState.COMPLETE
    if stop and stop.score is not None:  # the sampler ranks such trials by how far they came, and then by this score
        trial.report(stop.score, stop.stopped_at)
        score, state = None, TrialState.PRUNED
    # After its last point, the grid sampler tries to stop Optuna's own loop, which we do not use.
    with suppress(RuntimeError) if is_grid else nullcontext():
        optimiser.tell(trial, score, state)
    return state


def _sweep(session: Session, fixed: Sequence[str], points: Sequence[Point]) -> Study:
    return plan_sweep(session.request.composer, fixed, points, None, "search", is_whole=False)


def _mean_dev_score(sweep: Prepared, arm: Arm) -> float | None:
    """Return the arm's mean over its seeds, or None if one of them failed or collapsed."""
    results = [job.result() for job in sweep.jobs if job.arm == arm.name]
    return Spread([result.best.dev if result else None for result in results]).mean


def _check_keys_have_an_effect(session: Session, fixed: Sequence[str], space: Space) -> None:
    """Refuse a key that changes nothing. It may matter only at some values of the other keys, so several are tried."""
    axes = {key: [f"{key}={value}" for value in probe_values(values)] for key, values in space.items()}

    # A key must exist under at least one choice of pairs and method.
    choices = (axis if key in ("pairs", "method") else axis[:1] for key, axis in axes.items())
    plan_sweep(session.request.composer, fixed, list(product(*choices)), None, "search")

    def cells_along(axis: list[str], others: Sequence[str]) -> list[Cell]:
        study = _sweep(session, fixed, [[*others, one] for one in axis])
        configs = [study.configs(arm)[0] for arm in study.arms]
        return [make_cell(config, session.loader.load(config)) for config in configs]

    for key, axis in axes.items():
        cells = []
        for others in islice(product(*(axes[other] for other in axes if other != key)), MAX_POINTS_PROBED):
            with suppress(InputError):  # a trial at such a point will say what is wrong with it
                cells = cells_along(axis, others)
                if len(set(idle_keys.signatures(cells, session.rehearsals.behaviour))) > 1:
                    break
        else:
            if len(cells) > 1:
                raise idle_keys.no_effect(key.lstrip("+"), cells[0])


def _trials_at_once(session: Session) -> int:
    hydra, launcher = session.request.raw.hydra, session.launcher
    if "hydra.sweeper.n_jobs" in map(key_of, hydra.overrides.hydra) or not launcher.is_local:
        return hydra.sweeper.n_jobs
    return launcher.concurrency([]).workers


def _create_optuna_study(settings: DictConfig, space: Space, is_grid: bool, is_stored: bool) -> optuna.Study:
    given = instantiate(settings.sampler, _partial_=True).keywords
    arguments = {key: value for key, value in given.items() if value is not None}
    arguments.setdefault("seed", 0)  # the same command then proposes the same trials, and so resumes
    if is_grid:
        arguments["search_space"] = grid_values(space)
    try:
        storage = settings.storage if is_stored else None
        return optuna.create_study(
            sampler=resolve_name(settings.sampler._target_)(**arguments),
            direction="maximize",
            study_name=settings.study_name,
            storage=instantiate(storage) if hasattr(storage, "_target_") else storage,
            load_if_exists=True,
        )
    except Exception as error:  # the errors of Optuna and of its database share no base class
        raise InputError(f"Optuna cannot start with these hydra.sweeper settings ({first_line(error)})") from error


@contextmanager
def _optuna_silenced() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
