"""An arm's results over its seeds. Under a tuning grid, an arm is shown by its best variant."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from experiments.analysis.scores import Spread, scores_of
from experiments.config.overrides import key_of, setting_of
from experiments.records.archive import Archive, StoredCell
from experiments.records.run import Moment, Result
from experiments.records.study import ArmRecord


@dataclass(frozen=True)
class ArmResults:
    name: str
    label: str
    record: ArmRecord
    cells: list[StoredCell]  # in the order of `record.cells`
    provisional: bool = False  # it is the best variant so far, and another may yet beat it
    is_step_zero: bool = False  # it stands for its runs' step 0, and not for their checkpoints

    @classmethod
    def read(cls, archive: Archive, record: ArmRecord) -> Self:
        cells = [archive.cell(cell.id, record.data.tests) for cell in record.cells]
        if record.pruning and record.pruning.stopped_at and not all(cell.result for cell in cells):
            # Another study may have finished some of its seeds, but a part of a stopped point is no score of it.
            cells = [
                cell if cell.failure else StoredCell("stopped", cell.folder, last_step=record.pruning.stopped_at)
                for cell in cells
            ]
        return cls(record.name, record.label, record, cells)

    @property
    def results(self) -> list[Result]:
        """The results of the seeds that are finished."""
        return [cell.result for cell in self.cells if cell.result]

    def moment_for(self, at: Moment) -> Moment:
        """Return the checkpoint that stands for this arm, in a comparison at `at`."""
        return "start" if self.is_step_zero else at

    @property
    def stopped_at(self) -> int | None:
        """The step at which prune=true stopped this point, if it did."""
        is_stopped = any(cell.state == "stopped" for cell in self.cells)
        return self.record.pruning.stopped_at if is_stopped and self.record.pruning else None

    @property
    def score_when_stopped(self) -> float | None:
        return self.record.pruning.score if self.stopped_at and self.record.pruning else None

    @property
    def unfinished(self) -> str:
        """The cells that are not finished, in words such as "1 failed, 2 missing". Empty if all are finished."""
        if self.record.not_run:
            return "not run"
        if self.stopped_at and not self.has_failed_seeds:
            return f"stopped at step {self.stopped_at}"
        counts = Counter(cell.state for cell in self.cells if cell.state != "done")
        return ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))

    @property
    def has_ended(self) -> bool:
        """Whether a search can judge the arm. A diverged or stopped cell has lost, but any other might yet win."""
        return all(cell.state in ("done", "stopped") or (cell.failure and cell.failure.diverged) for cell in self.cells)

    @property
    def has_failed_seeds(self) -> bool:
        return any(cell.failure for cell in self.cells)

    @property
    def own_keys(self) -> set[str]:
        """The keys that the arm's own overrides set."""
        return set(map(key_of, self.record.overrides))

    def swept_value(self, key: str) -> float | str:
        """Return the value that the arm's own overrides give the key, or "-" if they do not set it."""
        return dict(map(setting_of, self.record.overrides)).get(key, "-")

    def score(self, metric: str) -> Spread:
        """Return a metric of `scores_of`, over the seeds that have it."""
        by_seed = (scores_of(result, self.record.data.dev.name) for result in self.results)
        return Spread([scores[metric] for scores in by_seed if metric in scores])

    @property
    def dev(self) -> Spread:
        """The selected checkpoint's score on the dev set, which selected it."""
        return self.score("dev")

    @property
    def final_dev(self) -> float | None:
        """The mean on dev by which a search ranks the arm. It is None unless every seed has finished with a score."""
        return None if self.unfinished else self.dev.mean


def best_variants(variants: Sequence[ArmResults]) -> list[ArmResults]:
    """Return, for each arm, its point of the tuning grid with the best mean on dev."""
    by_arm = defaultdict(list)
    for variant in variants:
        by_arm[str(variant.record.variant_of)].append(variant)
    return [_best_variant(name, own) for name, own in by_arm.items()]


def _best_variant(name: str, variants: list[ArmResults]) -> ArmResults:
    def merit(arm: ArmResults) -> tuple[bool, float]:
        """Rank a variant whose seeds are all finished above any other."""
        if arm.dev.mean is None:
            return False, -math.inf
        return not arm.unfinished, arm.dev.mean

    best = max(variants, key=merit)
    waiting = not all(variant.has_ended for variant in variants)
    return replace(best, name=name, label=f"{best.label}, so far" if waiting else best.label, provisional=waiting)
