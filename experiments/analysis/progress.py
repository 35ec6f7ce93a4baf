"""How far a study has come, and about how long the rest will take."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import get_args

from experiments.analysis.arms import ArmResults
from experiments.analysis.studies import StudyResults
from experiments.analysis.untrained import untrained_of
from experiments.records.archive import Archive, State, StoredCell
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


class Stopwatch:
    """The recent pace of one running cell, evaluations included, from the times at which its history grew."""

    ROWS_KEPT = 50
    LEAST_STALL, ROWS_A_STALL = 120, 5  # a cell has stalled after this many seconds, and this many rows' time

    def __init__(self, earlier_pace: float | None = None) -> None:
        self._earlier_pace = earlier_pace  # from before the cell was paused or interrupted
        self._found: tuple[int, float] | None = None
        self._rows: deque[tuple[int, float]] = deque(maxlen=self.ROWS_KEPT)  # a step, and when it was written
        self._last_change = time.monotonic()

    def see(self, step: int, written: float) -> None:
        """The history that is found first may be an earlier attempt's, so it does not start the clock."""
        self._found = self._found or (step, written)
        if (step, written) == (self._rows[-1] if self._rows else self._found):
            return
        if self._rows and step < self._rows[-1][0]:  # it went back to its checkpoint
            self._rows.clear()
        self._rows.append((step, written))
        self._last_change = time.monotonic()

    @property
    def seconds_per_step(self) -> float | None:
        if not self._rows:
            return self._earlier_pace
        (first_step, start), (last_step, end) = self._rows[0], self._rows[-1]
        is_timed = last_step > first_step and end > start
        return (end - start) / (last_step - first_step) if is_timed else self._earlier_pace

    @property
    def seconds_stalled(self) -> float | None:
        """The time since the last row, or since the cell was first seen, if that is far longer than usual."""
        usual = (self._rows[-1][1] - self._rows[0][1]) / (len(self._rows) - 1) if len(self._rows) > 1 else 0
        quiet = time.monotonic() - self._last_change
        return quiet if quiet > max(self.LEAST_STALL, self.ROWS_A_STALL * usual) else None


@dataclass(frozen=True)
class CellProgress:
    id: str
    arm: ArmResults
    seed: int
    cell: StoredCell
    step: int  # the last in its history
    seconds_per_step: float | None = None  # if it runs: its own pace, or else that of its arm's finished seeds
    seconds_stalled: float | None = None

    @property
    def state(self) -> str:
        """The cell's state. One that is missing but has begun is "paused", by prune=true, or else "interrupted"."""
        if self.cell.state != "missing" or not self.step:
            return self.cell.state
        return "paused" if self.step == self.cell.paused_at else "interrupted"

    @property
    def share_left(self) -> float:
        if self.cell.state not in ("running", "missing"):
            return 0
        kept = self.step if self.cell.state == "running" else self.cell.paused_at
        return 1 - min(1, kept / self.arm.record.steps) if kept else 1

    @property
    def steps_left(self) -> int:
        return round(self.share_left * self.arm.record.steps)

    @property
    def seconds_left(self) -> float | None:
        return self.steps_left * self.seconds_per_step if self.seconds_per_step else None


@dataclass(frozen=True)
class StudyProgress:
    study: StudyResults
    cells: list[CellProgress]

    @cached_property
    def counts(self) -> Counter[State]:
        return Counter(one.cell.state for one in self.cells)

    @property
    def share(self) -> float:
        """How much is done, from 0 to 1."""
        return 1 - sum(one.share_left for one in self.cells) / len(self.cells)

    @property
    def is_complete(self) -> bool:
        return self.counts["done"] + self.counts["stopped"] == self.counts.total()

    @property
    def counts_text(self) -> str:
        states = [state for state in get_args(State) if self.counts[state] or state in ("done", "running", "failed")]
        return ", ".join(f"{self.counts[state]} {STATE_IN_WORDS.get(state, state)}" for state in states)

    @cached_property
    def seconds_left(self) -> float | None:
        """None unless a cell is running and has not stalled, and some cell's pace is known."""
        if all(one.seconds_stalled for one in self.cells if one.cell.state == "running"):
            return None
        augmenters = {one.arm.name: (one.arm.record.identity or {}).get("augmenter") for one in self.cells}
        pace = Pace(
            {one.id: one.arm.name for one in self.cells},
            {name: None if runs_a_model(augmenter) else 0.0 for name, augmenter in augmenters.items()},
        )
        for one in self.cells:
            if one.cell.result:
                pace.record_time(one.id, one.arm.record.steps, one.cell.result.seconds)
            elif one.seconds_per_step:
                pace.record_time(one.id, one.step, one.step * one.seconds_per_step)
        seconds = pace.seconds_left({one.id: one.steps_left for one in self.cells}, at_once=self.counts["running"])
        return None if seconds is None else max(seconds, *(one.seconds_left or 0 for one in self.cells))

    @property
    def time_left_text(self) -> str:
        if self.seconds_left is None:
            return ""
        record = self.study.record
        text = f"about {duration(max(1, self.seconds_left))} left"
        text += " in this round" if record.max_seeds or record.is_search else ""
        return f"{text}, or less as points are stopped" if record.is_pruned else text


def progress_of(study: StudyResults, stopwatches: Mapping[str, Stopwatch] | None = None) -> StudyProgress:
    """Read a study's progress from its run folders. `stopwatches` are by the id of a running cell."""
    cells = []
    for arm in (*study.variants, *_unscored_baselines(study)):
        for named, cell in zip(arm.record.cells, arm.cells, strict=True):
            cell = as_it_is_now(study.archive, named.id, cell)
            step = arm.record.steps if cell.result else cell.last_step
            pace = stalled = None
            if cell.state == "running":
                step = cell.folder.last_step() if cell.folder else 0
                watch = (stopwatches or {}).get(named.id) or Stopwatch()
                stalled = watch.seconds_stalled
                pace = None if stalled else watch.seconds_per_step or _pace_of_finished(arm)
            cells.append(CellProgress(named.id, arm, named.seed, cell, step, pace, stalled))
    return StudyProgress(study, cells)


def as_it_is_now(archive: Archive, cell_id: str, cell: StoredCell) -> StoredCell:
    """A finished cell counts as running while it is trained again, for its model or for another test set."""
    is_repeated = cell.result and cell.folder and cell.folder.repeat.path.is_dir()
    if is_repeated and cell.folder and any(store.is_running(cell_id) for store in archive.stores):
        return StoredCell("running", cell.folder.repeat)
    return cell


def _unscored_baselines(study: StudyResults) -> Iterator[ArmResults]:
    """Yield, as an arm of no steps, each model that baseline=untrained has still to score."""
    own = {cell.id for arm in study.record.arms for cell in arm.cells}
    starts = {arm.record.untrained.id: arm for arm in study.variants if arm.record.untrained}
    for cell_id, arm in starts.items():
        if cell_id not in own and not study.archive.cell(cell_id).result:
            yield untrained_of(study, arm)


def _pace_of_finished(arm: ArmResults) -> float | None:
    steps = arm.record.steps * len(arm.results)
    return sum(result.seconds for result in arm.results) / steps if steps else None
