"""What an arm costs to train and to tune, and what some studies took in all.

An arm's cost is its steps times its pace: the median time of a step, in its fastest run, since other work on a machine
can only slow a run. A run's whole time would mislead: it includes scoring, which cells share, and loading, which a
resumed cell repeats. Times from different machines are never compared.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Self

from experiments.analysis.arms import ArmResults
from experiments.analysis.studies import StudyResults
from experiments.config.keys import OPTIMISER, role_of
from experiments.records.run import Result


@dataclass(frozen=True)
class Machine:
    """All that is recorded of what sets a run's speed, apart from its settings."""

    processor: str
    threads: int | None  # None on a GPU
    processes: int

    @classmethod
    def of(cls, result: Result) -> Self:
        hardware = result.hardware
        threads = hardware.threads if hardware.device == "cpu" else None
        return cls(hardware.processor, threads, result.identity.get("processes", 1))

    def __str__(self) -> str:
        threads = f" with {self.threads} {'thread' if self.threads == 1 else 'threads'}" if self.threads else ""
        return f"{self.processor}{threads}" + (f" in each of {self.processes} processes" if self.processes > 1 else "")


class Costs:
    """The costs of a study's arms in seconds, on the one machine that trained the most of them."""

    def __init__(self, study: StudyResults) -> None:
        self.study = study
        by_arm = [[Machine.of(run) for run in arm.results] for arm in study.finished if arm.record.steps]
        runs = Counter(machine for machines in by_arm for machine in machines)
        self.machine = max(runs, key=lambda one: (sum(one in own for own in by_arm), runs[one]), default=None)
        self.runs_elsewhere = sum(count for machine, count in runs.items() if machine != self.machine)

    def of_one_run(self, arm: ArmResults) -> float | None:
        """Return the time to train one seed, or None if this machine finished none."""
        pace = self._pace(arm) if arm.record.steps else 0.0
        return None if pace is None else arm.record.steps * pace

    def of_tuning(self, arm: ArmResults) -> float | None:
        """Return the time of all the runs that chose the arm's settings, or None if that is not known.

        A point has the arm's pace if it differs only in the optimiser's settings, or if this machine never finished it.
        """
        if not arm.record.steps:
            return 0.0
        if (points := points_tried(self.study, arm)) is None or (pace := self._pace(arm)) is None:
            return None
        if all(OPTIMISER in role_of(key) for key in self.study.record.tuned_keys):
            return pace * sum(map(steps_taken, points))
        return sum(steps_taken(point) * (self._pace(point) or pace) for point in points)

    def _pace(self, arm: ArmResults) -> float | None:
        return min(_paces(result for result in arm.results if Machine.of(result) == self.machine), default=None)


def _paces(results: Iterable[Result]) -> list[float]:
    return [result.seconds_per_step for result in results if result.seconds_per_step]


def points_tried(study: StudyResults, arm: ArmResults) -> list[ArmResults] | None:
    """Return the points that were trained to choose the arm's settings, or None if their search is not stored."""
    record, name = study.record, arm.record.variant_of
    if record.grid:  # the winner's runs are the table's own
        return [point for point in study.variants if point.record.variant_of == name and point.record != arm.record]
    if not record.is_tuned or (record.confirms and not arm.record.overrides):  # a search's baseline is not tuned
        return []
    if study.search is None:
        return None
    return [point for point in study.search.variants if record.confirms or point.record.variant_of == name]


def steps_taken(point: ArmResults) -> int:
    """Count the steps of its finished and its stopped seeds. How far a failed one came is not recorded."""
    stopped = sum(cell.state == "stopped" for cell in point.cells)
    return len(point.results) * point.record.steps + stopped * (point.stopped_at or 0)


@dataclass(frozen=True)
class Spent:
    """All the work of some studies and their searches. A run that several of them share counts once."""

    finished: dict[Machine, list[Result]]
    stopped: int  # runs
    seconds_of_stopped: float  # estimated at the mean pace of their search's finished runs
    failed: int  # runs


def spent_on(studies: Sequence[StudyResults]) -> Spent:
    finished: dict[str, Result] = {}
    stopped: dict[str, float] = {}
    failed: set[str] = set()
    for study in [*studies, *(study.search for study in studies if study.search)]:
        pace = mean(_paces(study.results) or [0.0])
        for arm in study.variants:
            for ref, cell in zip(arm.record.cells, arm.cells, strict=True):
                if cell.result:
                    finished[ref.id] = cell.result
                elif cell.failure:
                    failed.add(ref.id)
                elif arm.stopped_at:
                    stopped[ref.id] = max(stopped.get(ref.id, 0.0), arm.stopped_at * pace)
            if (start := arm.record.untrained) and (scored := study.archive.cell(start.id).result):
                finished[start.id] = scored
    by_machine = defaultdict(list)
    for result in finished.values():
        by_machine[Machine.of(result)].append(result)
    never_finished = [seconds for cell, seconds in stopped.items() if cell not in finished]
    return Spent(dict(by_machine), len(never_finished), sum(never_finished), len(failed))
