"""Tell the time left, for arms whose steps differ in cost."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import median


class Pace:
    """An arm goes on at the pace that its cells have kept so far.

    One that has not started is taken to be like the others, apart from what its augmenter is known to cost.
    """

    def __init__(self, arms: Mapping[str, str], augmenting: Mapping[str, float]) -> None:
        self.arms = arms  # by cell id
        self.augmenting = augmenting  # seconds a step, by arm
        self._seconds: dict[str, float] = defaultdict(float)  # that have been watched, by arm
        self._steps: dict[str, int] = defaultdict(int)
        self._running: dict[str, tuple[int, float]] = {}  # each cell's last step, and when it was seen
        self._most_at_once = 1

    def note(self, cell_id: str, step: int, now: float) -> None:
        """The first sight of a cell only starts its clock, since it may have resumed at any step."""
        if cell_id in self._running:
            earlier_step, then = self._running[cell_id]
            if step > earlier_step:
                self._seconds[self.arms[cell_id]] += now - then
                self._steps[self.arms[cell_id]] += step - earlier_step
                self._most_at_once = max(self._most_at_once, sum(seen > then for _, seen in self._running.values()) + 1)
        self._running[cell_id] = (step, now)

    def note_the_end(self, cell_id: str) -> None:
        self._running.pop(cell_id, None)

    def seconds_for(self, steps_left: Mapping[str, int]) -> float | None:
        """`steps_left` is by cell id. None until a step has been watched."""
        if not self._steps:
            return None
        watched = {arm: self._seconds[arm] / steps for arm, steps in self._steps.items()}
        usual = median(max(0, seconds - self.augmenting[arm]) for arm, seconds in watched.items())
        of_cells = []
        for cell_id, steps in steps_left.items():
            arm = self.arms[cell_id]
            of_cells.append(steps * watched.get(arm, usual + self.augmenting[arm]))
        return max(sum(of_cells) / self._most_at_once, *of_cells)
