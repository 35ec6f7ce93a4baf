"""How a caller follows a session. What happens along the way is also logged, under the logger `experiments`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from time import monotonic
from typing import Any

from experiments.analysis.progress import Pace, duration
from experiments.records.study import StudyRecord


class Tally:
    """The steps done, of all the cells that a launcher has to train."""

    def __init__(self, steps: dict[str, int], pace: Pace | None = None) -> None:
        self.steps = steps  # by cell id
        self.pace = pace
        self.done = dict.fromkeys(steps, 0)
        self.finished: set[str] = set()
        self.label, self.cell_id = "", ""  # of the cell that moved last

    def set_done(self, cell_id: str, label: str, steps: int) -> bool:
        """Returns whether that is news."""
        if cell_id not in self.done or self.done[cell_id] == steps:
            return False
        self.done[cell_id], self.cell_id, self.label = steps, cell_id, label
        if self.pace:
            self.pace.record_step(cell_id, steps, monotonic())
        return True

    def set_finished(self, cell_id: str, label: str) -> None:
        self.finished.add(cell_id)
        if self.pace:
            self.pace.record_end(cell_id)
        self.done[cell_id], self.cell_id, self.label = self.steps[cell_id], cell_id, label

    @property
    def seconds_left(self) -> float | None:
        left = {cell_id: steps - self.done[cell_id] for cell_id, steps in self.steps.items()}
        return self.pace.seconds_left(left) if self.pace else None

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
    """This one shows nothing. The terminal's and the notebook's override what they show."""

    def planned(self, study: StudyRecord, finished: int) -> None:
        """A study's inputs are checked, and this many of its cells are finished already."""

    @contextmanager
    def waiting(self, text: str) -> Iterator[None]:
        """Around a task of unknown length."""
        yield

    @contextmanager
    def training(self, tally: Tally) -> Iterator[None]:
        """Around the cells that are left to train."""
        yield

    def advanced(self, tally: Tally) -> None:
        """Within `training`, after a cell has taken a step or has ended."""


class NotebookProgress(Progress):
    """A bar that is drawn again in place. It is plain HTML, so it needs no widget extension."""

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
