"""prune=true, by successive halving: train every point a little, and go on with the better half, again and again.

Optuna's pruners judge each trial as it arrives, so what they keep depends on the order and on the number of workers.
Here a whole round is judged at once, and so a repeated command makes the same choices.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from filelock import Timeout

from experiments.analysis.scores import Spread
from experiments.inputs.plug_ins import manifests
from experiments.planning.jobs import Job
from experiments.planning.prepare import Prepared
from experiments.records.study import ArmRecord, Pruning
from experiments.running.session import Session
from simcse_core.errors import InputError

log = logging.getLogger(__name__)

RUNGS = (1 / 8, 1 / 4, 1 / 2)  # the shares of a run's steps at which the points are compared
FULL_RACE = 2 ** len(RUNGS)  # the number of points of which one is left at the end


@dataclass
class Point:
    """One arm of the search."""

    jobs: list[Job]  # one for each seed
    until: int | None = None  # the step to which it is being trained; None is the end
    pruning: Pruning | None = None

    def step_at(self, share: float) -> int:
        """Return the first evaluation at or after this share of the steps, since another would change the run."""
        cell = self.jobs[0].cell
        return math.ceil(share * cell.steps / cell.config.eval.every) * cell.config.eval.every


class Halving:
    """It remembers its decisions, so an Optuna search can give it the same sweep again with more points."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._points: dict[tuple[str, str], Point] = {}  # by the names of the study and the arm

    def rounds(self, studies: Sequence[Prepared]) -> Iterator[list[Prepared]]:
        """Yield the studies for each rung, and then for the survivors' last steps. Run each before taking the next."""
        is_first_call, races = not self._points, self._new_races(studies)
        shares = [_rungs_of(race) for race in races]
        if is_first_call and not any(shares) and (race := next((race for race in races if len(race) > 1), None)):
            cell = min((point.jobs[0].cell for point in race), key=lambda cell: cell.steps)
            raise InputError(
                f"prune=true compares the points at their evaluations, and a run of {cell.steps} steps has none before "
                f"its end. Set eval.every={max(1, cell.steps // FULL_RACE)}"
            )
        for rung in range(len(RUNGS) + 1):
            racing = [race for race, own in zip(races, shares, strict=True) if rung < len(own) and len(race) > 1]
            for race, own in zip(races, shares, strict=True):
                for point in race:
                    point.until = point.step_at(own[rung]) if rung < len(own) and len(race) > 1 else None
            yield list(map(self._with_stops, studies))
            if not racing:
                return
            for race in racing:
                self._stop_the_worse_half(race)

    def stop_of(self, study: str, arm: str) -> Pruning | None:
        """Say where and with what score the point was stopped, or return None if it was not."""
        point = self._points.get((study, arm))
        return point.pruning if point and point.pruning and point.pruning.stopped_at else None

    def _new_races(self, studies: Sequence[Prepared]) -> list[list[Point]]:
        """Group the points that are new. Each arm of a tuned study has a race of its own, and so an equal budget."""
        races = defaultdict(list)
        for study in studies:
            jobs = defaultdict(list)
            for job in study.jobs:
                jobs[job.arm].append(job)
            for arm in study.record.arms:
                if arm.steps and (key := (study.record.name, arm.name)) not in self._points:
                    self._points[key] = point = Point(jobs[arm.name])
                    races[study.record.name, arm.variant_of].append(point)
                    for job in point.jobs if not self.session.assumes else ():
                        self._forget_if_stale(job)
        return list(races.values())

    def _forget_if_stale(self, job: Job) -> None:
        """A pause does not stand once a file that the user's code had read has changed."""
        if (pause := job.folder.pause()) and manifests.changes(self.session.loader.user_code, pause.manifest):
            job.folder.remove([job.folder.pause_file])

    def _stop_the_worse_half(self, race: list[Point]) -> None:
        """Remove them from `race`. Of points with equal scores, the first goes on."""
        scores = {}
        for point in race:
            assert point.until
            by_seed = {job.cell.config.seed: job.best_dev_until(point.until) for job in point.jobs}
            point.pruning = point.pruning or Pruning(first_step=point.until, first_scores=by_seed)
            scores[id(point)] = Spread(list(by_seed.values())).mean

        def merit(point: Point) -> float:
            score = scores[id(point)]
            if self.session.assumes and None in scores.values():
                return self.session.assumed_merit(point.jobs[0].cell)
            return -math.inf if score is None else score

        ranked, kept = sorted(race, key=merit, reverse=True), math.ceil(len(race) / 2)
        for point in ranked[kept:]:
            assert point.pruning
            point.pruning = point.pruning.model_copy(update={"stopped_at": point.until, "score": scores[id(point)]})
            if not self.session.assumes:
                for job in point.jobs:
                    _drop_checkpoint(job, point.until or 0)
        if not self.session.assumes:
            log.info(f"At step {ranked[0].until}, {kept} of {len(race)} points go on.")
        race[:] = [point for point in race if not (point.pruning and point.pruning.stopped_at)]

    def _with_stops(self, study: Prepared) -> Prepared:
        """Stopped points keep their jobs, which have nothing left to do, so that every round uses the same threads."""

        def point_of(arm: str) -> Point | None:
            return self._points.get((study.record.name, arm))

        def recorded(arm: ArmRecord) -> ArmRecord:
            return arm.model_copy(update={"pruning": point.pruning}) if (point := point_of(arm.name)) else arm

        jobs = [replace(job, until=point.until) if (point := point_of(job.arm)) else job for job in study.jobs]
        record = study.record.model_copy(update={"arms": list(map(recorded, study.record.arms))})
        return replace(study, record=record, jobs=jobs)


def _rungs_of(race: Sequence[Point]) -> list[float]:
    """Keep the shares at which some point has moved on since the last, and no point has reached its end."""
    shares, last = [], None
    for share in RUNGS:
        steps = [point.step_at(share) for point in race]
        if steps != last and all(step < point.jobs[0].cell.steps for step, point in zip(steps, race, strict=True)):
            shares.append(share)
        last = steps
    return shares


def _drop_checkpoint(job: Job, stopped_at: int) -> None:
    """It is four times the model's size. One that another command is using, or has taken further, stays."""
    with suppress(Timeout), job.store.lock(job.cell.id).acquire(blocking=False):
        if job.folder.last_step() <= stopped_at:
            job.folder.remove([job.folder.checkpoint])
