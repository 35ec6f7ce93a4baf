"""A study as plain rows of named values, for DataFrames, CSV files and W&B's tables."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import mean
from typing import Any

from experiments.analysis.arms import ArmResults
from experiments.analysis.scores import scores_of
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import JudgedClaim
from experiments.identity import TRAINING_KEYS
from experiments.records.data import TaskFacts
from experiments.records.run import Result
from experiments.records.store import RunFolder
from experiments.records.study import ArmRecord
from simcse_core.data.task_catalog import AVERAGES, averages_of
from simcse_core.errors import DamagedError

Row = dict[str, Any]  # by column

NAMING_COLUMNS = ["arm", "label", "seed", "cell"]
SCORE_COLUMNS = ["dev", "alignment", "uniformity"]
ARM_COLUMNS = ["arm", "label", "seeds", "collapsed", "failed", "dev", "dev_sd"]
CLAIM_COLUMNS = ["claim", "claim verdict", "on", "higher", "lower", "difference", "low", "high"]
CLAIM_COLUMNS += ["seeds", "p (Holm)", "verdict", "remark", "paper difference", "size", "margin", "sentence"]
OF_TRAINING = (*TRAINING_KEYS, "recipe", "train_set", "train_rows")  # the beginnings of those columns' names
TRUE_IF_UNTRAINED = ("train.max_steps", "loss.objective", "eval.tasks")


@dataclass(frozen=True)
class FinishedRun:
    """A finished cell, in its place in a study."""

    study: StudyResults
    arm: ArmResults
    result: Result

    @property
    def folder(self) -> RunFolder:
        return self.study.archive.folder_of(self.result)

    def row(self) -> Row:
        """Return the run's columns. `Results.runs`, `simcse runs` and the page all list and filter this row."""
        return self.names() | self.outcome_to_average() | self.settings() | self._other_settings()

    def names(self) -> Row:
        return {"arm": self.arm.name, "label": self.arm.label, "seed": self.result.config.seed, "cell": self.result.id}

    def outcome(self) -> Row:
        """Return the run's scores, and what a reader needs to know about them."""
        result, dev_set = self.result, self.study.record.dev_set
        row: Row = {**scores_of(result, dev_set), "dev_set": dev_set}
        if result.from_a_repeat:
            row["from_a_repeat"] = ", ".join(result.from_a_repeat)
        return row | {"collapsed": result.best.collapsed}

    def outcome_to_average(self) -> Row:
        """Return `outcome`, with the score of chance where the embeddings collapsed.

        pandas would skip a blank, and so give the arm too high a mean.
        """
        row, result = self.outcome() | {"failed": False}, self.result
        if None not in row.values():
            return row
        chance = self._chance_of(self.study.record.dev_set, result.data.dev)
        chance |= dict.fromkeys(("dev", "last", "untrained"), chance[self.study.record.dev_set])
        for task, facts in result.data.tests.items():
            chance |= self._chance_of(task, facts)
        row |= {column: score for column, score in chance.items() if column in row and row[column] is None}
        return row | {name: mean(row[task] for task in AVERAGES[name]) for name in averages_of(result.scores)}

    def _chance_of(self, task: str, facts: TaskFacts) -> dict[str, float]:
        """Return the score of chance for each of a task's columns."""
        chance: dict[str, float] = {}
        with suppress(DamagedError):
            chance = self.study.archive.gold(facts).chance
        columns = {task: facts.scored_by.metric} | {f"{task}/{metric}": metric for metric in facts.scored_by.beside}
        return {column: chance.get(metric, 0.0) for column, metric in columns.items()}

    def settings(self) -> Row:
        """Return the settings that affect results, as this study has them. Another may have trained the cell first."""
        scale = self.study.record.scale
        return _settings_of(self.study, self.arm) | {"scale": self.result.config.scale if "," in scale else scale}

    def _other_settings(self) -> Row:
        """Return the remaining settings, such as paths and logging, from the command that trained the cell."""
        known = {"seed", "seeds", "arms", *self.settings()}
        others = {key: value for key, value in self.result.config.flat().items() if key not in known}
        return {key: value for key, value in others.items() if is_used(key, self.arm.record)}


def is_used(key: str, arm: ArmRecord) -> bool:
    """Whether a setting says anything of the arm. An untrained model has no learning rate, whatever its command set."""
    return bool(arm.steps) or key in TRUE_IF_UNTRAINED or not key.startswith(OF_TRAINING)


def _settings_of(study: StudyResults, arm: ArmResults) -> Row:
    recipe, train = study.record.recipe_of(arm.record), arm.record.data.train
    row: Row = {"scale": study.record.scale, "recipe": recipe.recipe, "recipe_modified": recipe.recipe_modified}
    row |= arm.record.settings | {"train_set": train.name, "train_rows": train.rows}
    return {key: value if is_used(key, arm.record) else None for key, value in row.items()}


def failed_rows(study: StudyResults) -> Iterator[Row]:
    """Yield a row for each cell that failed, with the cause in place of scores."""
    for arm in study.variants:
        for named, cell in zip(arm.record.cells, arm.cells, strict=True):
            if cell.failure:
                names = {"arm": arm.name, "label": arm.label, "seed": named.seed, "cell": named.id}
                outcome = {"dev_set": study.record.dev_set, "collapsed": False, "failed": True}
                yield names | outcome | {"failure": cell.failure.cause} | _settings_of(study, arm)


def summary_rows(study: StudyResults) -> Iterator[Row]:
    """Yield a row for each arm, with its means over seeds, under the names that a run's columns have."""
    for arm in study.arms:
        counts = {"seeds": len(arm.results), "collapsed": arm.dev.values.count(None)}
        counts["failed"] = sum(cell.failure is not None for cell in arm.cells)
        row: Row = {"arm": arm.name, "label": arm.label, **counts, "dev": arm.dev.mean, "dev_sd": arm.dev.sd}
        row |= {"stopped_at": arm.stopped_at} if any(other.stopped_at for other in study.arms) else {}
        row |= {metric: arm.score(metric).mean for metric in ("last", "untrained", "alignment", "uniformity")}
        for task in study.tasks:
            row |= {task: arm.score(task).mean, f"{task}_sd": arm.score(task).sd}
        yield row | {"dev_set": study.record.dev_set} | (_settings_of(study, arm) if arm.cells else {})


def finished_runs(study: StudyResults) -> Iterator[FinishedRun]:
    """Yield every finished run, including those at the points of a tuning grid that lost."""
    return (FinishedRun(study, arm, result) for arm in study.variants for result in arm.results)


def claim_rows(claims: Sequence[JudgedClaim]) -> list[Row]:
    """Return a row for each comparison."""
    rows = []
    for claim in claims:
        for c in claim.comparisons:
            low, high = c.difference.interval if c.difference else (None, None)
            seeds = c.difference.seeds if c.difference else None
            values: list[object] = [claim.text, claim.verdict, claim.basis, c.higher, c.lower, c.mean, low, high]
            values += [seeds, c.adjusted_p, c.verdict, c.remark, c.paper_difference, c.size, c.margin, c.sentence]
            rows.append(dict(zip(CLAIM_COLUMNS, values, strict=True)))
    return rows
