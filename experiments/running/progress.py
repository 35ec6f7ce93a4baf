"""The progress display of a `train` call. Its events are also logged, under the logger `experiments`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from time import monotonic
from typing import Any

from experiments.analysis.progress import Pace, duration
from experiments.records.study import StudyRecord


class Tally:
    """Counts the steps done in each of the cells that a round has to train."""

    def __init__(self, steps: dict[str, int], pace: Pace) -> None:
        self.steps = steps  # the total, by cell id
        self.pace = pace
        self.done = dict.fromkeys(steps, 0)
        self.finished: set[str] = set()
        self.label, self.cell_id = "", ""  # of the cell that advanced last

    def set_done(self, cell_id: str, label: str, steps: int) -> bool:
        """Record a cell's number of steps, and return whether it has changed."""
        if cell_id not in self.done or self.done[cell_id] == steps:
            return False
        self.done[cell_id], self.cell_id, self.label = steps, cell_id, label
        self.pace.record_step(cell_id, steps, monotonic())
        return True

    def set_finished(self, cell_id: str, label: str) -> None:
        self.finished.add(cell_id)
        self.pace.record_end(cell_id)
        self.done[cell_id], self.cell_id, self.label = self.steps[cell_id], cell_id, label

    @property
    def seconds_left(self) -> float | None:
        left = {cell_id: steps - self.done[cell_id] for cell_id, steps in self.steps.items()}
        return self.pace.seconds_left(left)

    @property
    def total_steps(self) -> int:
        return sum(self.steps.values())

    @property
    def done_steps(self) -> int:
        return sum(self.done.values())

    @property
    def step_text(self) -> str:
        return f"step {self.done[self.cell_id]}/{self.steps[self.cell_id]}"

    @property
    def cells_text(self) -> str:
        return f"{len(self.finished)}/{len(self.steps)} cells"


class Progress:
    """A display that shows nothing. Those for the terminal and for a notebook override its methods."""

    def planned(self, study: StudyRecord, finished: int) -> None:
        """Show a study that is about to run, of whose cells `finished` are done already."""

    @contextmanager
    def waiting(self, text: str) -> Iterator[None]:
        """Show the text while a task of unknown length runs."""
        yield

    @contextmanager
    def training(self, tally: Tally) -> Iterator[None]:
        """Show the progress while a round's cells are trained."""
        yield

    def advanced(self, tally: Tally) -> None:
        """Update the display of `training`, after a cell has taken a step or has ended."""


class NotebookProgress(Progress):
    """A bar that is redrawn in place. It is plain HTML, so it needs no widget extension."""

    SECONDS_BETWEEN_DRAWS = 0.5

    def __init__(self) -> None:
        self._output: Any = None
        self._started = self._drawn = 0.0

    @contextmanager
    def training(self, tally: Tally) -> Iterator[None]:
        self._started = monotonic()
        self._draw(tally, tally.cells_text)
        try:
            yield
        finally:
            self._draw(tally, f"{tally.cells_text} in {duration(monotonic() - self._started)}")

    def advanced(self, tally: Tally) -> None:
        if monotonic() - self._drawn > self.SECONDS_BETWEEN_DRAWS:
            self._draw(tally, f"{tally.cells_text} | {tally.label}, {tally.step_text}")

    def _draw(self, tally: Tally, text: str) -> None:
        from IPython.display import HTML, display

        bar = f'<progress value="{tally.done_steps}" max="{max(1, tally.total_steps)}"></progress>'
        html = HTML(f'<div class="tex2jax_ignore mathjax_ignore">{bar} {escape(text)}</div>')
        if self._output is None:
            self._output = display(html, display_id=True)
        else:
            self._output.update(html)
        self._drawn = monotonic()


def default_progress() -> Progress:
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return NotebookProgress() if in_notebook else Progress()
