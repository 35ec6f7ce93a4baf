"""How far a study has come, and about how long the rest will take."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median
from typing import get_args

from experiments.analysis.studies import StudyResults
from experiments.records.archive import State, StoredCell
from experiments.records.run import runs_a_model

STATE_IN_WORDS = {"missing": "waiting or missing"}


class Pace:
    """The estimate of the time left, for the progress bar and for the watched page.

    Each arm is expected to keep the speed that its cells have had so far. An arm that has not started is expected to be
    as fast as the median arm, apart from the cost of its augmenter.
    """

    def __init__(self, arms: Mapping[str, str], augmenter_seconds: Mapping[str, float | None]) -> None:
        self.arms = arms  # the arm of each cell, by cell id
        self.augmenter_seconds = augmenter_seconds  # a step, by arm; None if it may be large and was not measured
        self._seconds: dict[str, float] = defaultdict(float)  # observed so far, by arm
        self._steps: Counter[str] = Counter()  # taken in those seconds, by arm
        self._running: dict[str, tuple[int, float]] = {}  # each cell's latest step, and the time at which it was seen
        self._most_at_once = 1

    def record_time(self, cell_id: str, steps: int, seconds: float) -> None:
        """Record that a cell took this long for these steps."""
        self._seconds[self.arms[cell_id]] += seconds
        self._steps[self.arms[cell_id]] += steps

    def record_step(self, cell_id: str, step: int, now: float) -> None:
        """Follow a running cell. Its first step only starts its clock, since it may have resumed at any step."""
        if cell_id in self._running:
            earlier_step, then = self._running[cell_id]
            if step > earlier_step:
                self.record_time(cell_id, step - earlier_step, now - then)
                self._most_at_once = max(self._most_at_once, sum(seen > then for _, seen in self._running.values()) + 1)
        self._running[cell_id] = (step, now)

    def record_end(self, cell_id: str) -> None:
        self._running.pop(cell_id, None)

    def seconds_left(self, steps_left: Mapping[str, int], at_once: int | None = None) -> float | None:
        """Estimate the time for these steps, which are by cell id. Return None until enough has been observed.

        `at_once` is how many cells run at the same time. By default it is the most that `record_step` has seen.
        """
        observed = {arm: self._seconds[arm] / steps for arm, steps in self._steps.items() if steps}
        if not observed:
            return None
        usual = median(max(0, seconds - (self.augmenter_seconds[arm] or 0)) for arm, seconds in observed.items())
        expected = {arm: usual + cost for arm, cost in self.augmenter_seconds.items() if cost is not None} | observed
        unfinished = [(self.arms[cell_id], steps) for cell_id, steps in steps_left.items() if steps]
        if any(arm not in expected for arm, _ in unfinished):
            return None
        by_cell = [steps * expected[arm] for arm, steps in unfinished]
        return max([sum(by_cell) / (at_once or self._most_at_once), *by_cell])


def duration(seconds: float) -> str:
    """Write a time in its most readable unit, such as "40 s" or "3 h"."""
    for limit, size, unit in ((90, 1, "s"), (5400, 60, "min"), (172_800, 3600, "h")):
        if seconds < limit:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86_400:.1f} days"


@dataclass(frozen=True)
class StudyProgress:
    counts: Counter[State]  # of its cells
    share: float  # how much is done, from 0 to 1
    seconds_left: float | None  # None unless one cell is running and another has finished

    @property
    def is_complete(self) -> bool:
        return self.counts["done"] + self.counts["stopped"] == self.counts.total()

    @property
    def counts_text(self) -> str:
        states = [state for state in get_args(State) if self.counts[state] or state in ("done", "running", "failed")]
        return ", ".join(f"{self.counts[state]} {STATE_IN_WORDS.get(state, state)}" for state in states)


def progress_of(study: StudyResults) -> StudyProgress:
    """Read a study's progress from its run folders."""
    cells = [
        (ref.id, arm.record, cell)
        for arm in study.variants
        for ref, cell in zip(arm.record.cells, arm.cells, strict=True)
    ]
    pace = Pace(
        {cell_id: arm.name for cell_id, arm, _ in cells},
        {arm.name: None if runs_a_model((arm.identity or {}).get("augmenter")) else 0.0 for _, arm, _ in cells},
    )
    steps_left, cells_left = {}, 0.0
    for cell_id, arm, cell in cells:
        if cell.result:
            pace.record_time(cell_id, arm.steps, cell.result.seconds)
        share_left = _share_left(cell, arm.steps)
        steps_left[cell_id] = round(share_left * arm.steps)
        cells_left += share_left
    counts = Counter(cell.state for _, _, cell in cells)
    seconds = pace.seconds_left(steps_left, at_once=counts["running"]) if counts["running"] else None
    return StudyProgress(counts, 1 - cells_left / len(cells), seconds)


def _share_left(cell: StoredCell, steps: int) -> float:
    if cell.state == "running" and cell.folder and steps:
        return 1 - min(1, cell.folder.last_step() / steps)
    return 1 if cell.state in ("running", "missing") else 0
