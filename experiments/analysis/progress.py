"""How far a study has come, and about how long the rest will take."""

from collections import Counter
from dataclasses import dataclass
from statistics import mean
from typing import get_args

from experiments.analysis.studies import StudyResults
from experiments.records.archive import State, StoredCell
from experiments.records.run import runs_a_model

IN_WORDS = {"missing": "waiting or missing"}


@dataclass(frozen=True)
class StudyProgress:
    counts: Counter[State]
    share: float  # of its steps, from 0 to 1
    seconds_left: float | None  # None unless a cell is running, and another has finished

    @property
    def is_complete(self) -> bool:
        return self.counts["done"] == self.counts.total()

    @property
    def counts_text(self) -> str:
        states = [state for state in get_args(State) if self.counts[state] or state in ("done", "running", "failed")]
        return ", ".join(f"{self.counts[state]} {IN_WORDS.get(state, state)}" for state in states)


def progress_of(study: StudyResults) -> StudyProgress:
    """A cell is expected to take as long as the finished ones of its arm, or else as long as the study's."""
    cells = [cell for arm in study.variants for cell in arm.cells]
    counts, finished = Counter(cell.state for cell in cells), [cell.result.seconds for cell in cells if cell.result]
    usual, cells_left, seconds = mean(finished or [0]), 0.0, 0.0
    can_tell = bool(counts["running"] and finished)
    for arm in study.variants:
        left = sum(_share_left(cell, arm.record.steps) for cell in arm.cells)
        cells_left += left
        seconds += left * mean([result.seconds for result in arm.results] or [usual])
        if left and not arm.results and runs_a_model((arm.record.identity or {}).get("augmenter")):
            can_tell = False  # the other arms say nothing of its pace
    return StudyProgress(counts, 1 - cells_left / len(cells), seconds / counts["running"] if can_tell else None)


def _share_left(cell: StoredCell, steps: int) -> float:
    if cell.state == "running" and cell.folder and steps:
        return 1 - min(1, cell.folder.last_step() / steps)
    return 1 if cell.state in ("running", "missing") else 0
