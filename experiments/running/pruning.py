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


@dataclass(eq=False)
class Racer:
    """One point of the search."""

    jobs: list[Job]  # one for each seed
    until: int | None = None  # the step to which it is being trained; None is the end
    pruning: Pruning | None = None
    score: float | None = None  # its mean at the latest comparison

    def step_at(self, share: float) -> int:
        """Return the first evaluation at or after this share of the steps, since another would change the run."""
        cell = self.jobs[0].cell
        return math.ceil(share * cell.steps / cell.config.eval.every) * cell.config.eval.every

    def read_score(self) -> None:
        assert self.until
        by_seed = {job.cell.config.seed: job.best_dev_until(self.until) for job in self.jobs}
        self.pruning = self.pruning or Pruning(first_step=self.until, first_scores=by_seed)
        self.score = Spread(list(by_seed.values())).mean

    def stop(self) -> None:
        assert self.pruning
        self.pruning = self.pruning.model_copy(update={"stopped_at": self.until, "score": self.score})


class Race:
    """Points that are compared with each other."""

    def __init__(self, racers: list[Racer]) -> None:
        self.racers = racers  # those that have not been stopped
        self.shares: list[float] = []  # of the rungs to come: some point moves on to each, and none ends there
        last = None
        for share in RUNGS:
            steps = [racer.step_at(share) for racer in racers]
            if steps != last and all(racer.step_at(share) < racer.jobs[0].cell.steps for racer in racers):
                self.shares.append(share)
            last = steps

    def set_next_stop(self) -> bool:
        """Send the racers to the next rung, or to the end. Return whether a comparison will follow."""
        share = self.shares.pop(0) if self.shares and len(self.racers) > 1 else None
        for racer in self.racers:
            racer.until = racer.step_at(share) if share else None
        return share is not None


class Halving:
    """It remembers its decisions, so an Optuna search can give it the same sweep again with more points."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._racers: dict[tuple[str, str], Racer] = {}  # by the names of the study and the arm

    def rounds(self, studies: Sequence[Prepared]) -> Iterator[list[Prepared]]:
        """Yield the studies for each rung, and then for the survivors' last steps. Run each before taking the next."""
        is_first_call, races = not self._racers, self._new_races(studies)
        if is_first_call:
            _check_has_a_rung([race for race in races if len(race.racers) > 1])
        while True:
            races = [race for race in races if race.set_next_stop()]
            yield list(map(self._with_stops, studies))
            if not races:
                return
            for race in races:
                self._stop_the_worse_half(race)

    def stop_of(self, study: str, arm: str) -> Pruning | None:
        """Say where and with what score the point was stopped, or return None if it was not."""
        racer = self._racers.get((study, arm))
        return racer.pruning if racer and racer.pruning and racer.pruning.stopped_at else None

    def _new_races(self, studies: Sequence[Prepared]) -> list[Race]:
        """Group the points that are new. Each arm of a tuned study has a race of its own, and so an equal budget."""
        groups = defaultdict(list)
        for study in (study for study in studies if study.record.is_pruned):
            jobs = defaultdict(list)
            for job in study.jobs:
                jobs[job.arm].append(job)
            for arm in study.record.arms:
                if arm.steps and (key := (study.record.name, arm.name)) not in self._racers:
                    self._racers[key] = Racer(jobs[arm.name])
                    groups[study.record.name, arm.variant_of].append(self._racers[key])
                    self._forget_stale_pauses(jobs[arm.name])
        return list(map(Race, groups.values()))

    def _forget_stale_pauses(self, jobs: Sequence[Job]) -> None:
        """A pause does not stand once a file that the user's code had read has changed."""
        for job in () if self.session.assumes else jobs:
            if (pause := job.folder.pause()) and manifests.changes(self.session.loader.user_code, pause.manifest):
                job.folder.remove([job.folder.pause_file])

    def _stop_the_worse_half(self, race: Race) -> None:
        """Of points with equal scores, the first goes on. One that failed or collapsed comes last."""
        for racer in race.racers:
            racer.read_score()
        is_assumed = self.session.assumes and any(racer.score is None for racer in race.racers)

        def merit(racer: Racer) -> float:
            if is_assumed:
                return self.session.assumed_merit(racer.jobs[0].cell)
            return -math.inf if racer.score is None else racer.score

        stopped = sorted(race.racers, key=merit, reverse=True)[math.ceil(len(race.racers) / 2) :]
        for racer in stopped:
            racer.stop()
        race.racers = [racer for racer in race.racers if racer not in stopped]
        if not self.session.assumes:
            log.info(f"At step {stopped[0].until}: {len(stopped)} stopped, and {len(race.racers)} going on.")
            for racer in stopped:
                _drop_checkpoints(racer)

    def _with_stops(self, study: Prepared) -> Prepared:
        """Stopped points keep their jobs, which have nothing left to do, so that every round uses the same threads."""

        def racer_of(arm: str) -> Racer | None:
            return self._racers.get((study.record.name, arm))

        def recorded(arm: ArmRecord) -> ArmRecord:
            return arm.model_copy(update={"pruning": racer.pruning}) if (racer := racer_of(arm.name)) else arm

        jobs = [replace(job, until=racer.until) if (racer := racer_of(job.arm)) else job for job in study.jobs]
        record = study.record.model_copy(update={"arms": list(map(recorded, study.record.arms))})
        return replace(study, record=record, jobs=jobs)


def _check_has_a_rung(races: Sequence[Race]) -> None:
    if races and not any(race.shares for race in races):
        steps = min(racer.jobs[0].cell.steps for racer in races[0].racers)
        raise InputError(
            f"prune=true compares the points at their evaluations, and a run of {steps} steps has none before its end. "
            f"Set eval.every={max(1, steps // FULL_RACE)}"
        )


def _drop_checkpoints(stopped: Racer) -> None:
    """Each is four times the model's size. One that another command is using, or has taken further, stays."""
    for job in stopped.jobs:
        with suppress(Timeout), job.store.lock_if_free(job.cell.id):
            if job.folder.last_step() <= (stopped.until or 0):
                job.folder.remove([job.folder.checkpoint])
