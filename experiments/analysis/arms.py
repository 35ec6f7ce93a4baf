"""An arm's results over its seeds. Under a tuning grid, an arm is shown by its best variant."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from experiments.analysis.scores import Spread
from experiments.config.overrides import key_of, setting_of
from experiments.records.archive import Archive, StoredCell
from experiments.records.run import Moment, Result
from experiments.records.study import ArmRecord
from simcse_core.data.task_catalog import AVERAGES, averages_of

Quantity = Literal["dev", "alignment", "uniformity", "step"]


@dataclass(frozen=True)
class ArmResults:
    name: str
    label: str
    record: ArmRecord
    cells: list[StoredCell]  # one for each of the record's
    provisional: bool = False  # it is the best variant so far, and another may yet beat it

    @classmethod
    def read(cls, archive: Archive, record: ArmRecord) -> Self:
        cells = [archive.cell(cell.id, record.data.tests) for cell in record.cells]
        return cls(record.name, record.label, record, cells)

    @property
    def results(self) -> list[Result]:
        """Of the seeds that are finished."""
        return [cell.result for cell in self.cells if cell.result]

    @property
    def gaps(self) -> str:
        """What is not finished, such as "1 failed, 2 missing"."""
        if self.record.not_run:
            return "not run"
        counts = Counter(cell.state for cell in self.cells if cell.state != "done")
        return ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))

    @property
    def is_finished_or_diverged(self) -> bool:
        """A cell that diverged has lost. One that is missing, or failed for another reason, might have won."""
        return all(cell.result is not None or (cell.failure and cell.failure.diverged) for cell in self.cells)

    @property
    def has_failed_seeds(self) -> bool:
        return any(cell.failure for cell in self.cells)

    @property
    def own_keys(self) -> set[str]:
        return set(map(key_of, self.record.overrides))

    def swept_value(self, key: str) -> float | str:
        """What the arm's own overrides set the key to, or "-"."""
        return dict(map(setting_of, self.record.overrides)).get(key, "-")

    def at(self, moment: Moment, quantity: Quantity) -> Spread:
        return Spread([getattr(result.at(moment), quantity) for result in self.results])

    @property
    def dev(self) -> Spread:
        """The score of the selected checkpoint, on the set that selected it."""
        return self.at("best", "dev")

    def score(self, task: str) -> Spread:
        """Of the selected checkpoint, over the seeds that have that score."""
        if self.results and task == self.record.data.dev.name:
            return self.dev  # a run may know the same pairs by another file's name
        scores = [scores_of(result) for result in self.results]
        return Spread([by_task[task] for by_task in scores if task in by_task])


def scores_of(result: Result) -> dict[str, float | None]:
    """By task. With them are the average of each whole group, such as "avg", and further scores, as "NAME/AUC"."""
    scores = result.scores
    averages = {name: Spread([scores[task] for task in AVERAGES[name]]).mean for name in averages_of(scores)}
    tasks = {result.dev_set: result.data.dev} | result.data.tests
    beside = {
        f"{task}/{metric}": result.beside.get(task, {}).get(metric)  # none if the embeddings collapsed
        for task, facts in tasks.items()
        for metric in facts.scored_by.beside
    }
    return scores | averages | beside


def best_variants(variants: Sequence[ArmResults]) -> list[ArmResults]:
    """For each arm, its point of the tuning grid with the best mean on dev."""
    by_arm = defaultdict(list)
    for variant in variants:
        by_arm[str(variant.record.variant_of)].append(variant)
    return [_best_variant(name, own) for name, own in by_arm.items()]


def _best_variant(name: str, variants: list[ArmResults]) -> ArmResults:
    def merit(arm: ArmResults) -> tuple[bool, float]:
        """A variant with all its seeds comes before any without."""
        if arm.dev.mean is None:
            return False, -math.inf
        return not arm.gaps, arm.dev.mean

    best = max(variants, key=merit)
    waiting = not all(variant.is_finished_or_diverged for variant in variants)
    return replace(best, name=name, label=f"{best.label}, so far" if waiting else best.label, provisional=waiting)
