"""A study as plain rows of named values, for DataFrames, CSV files and W&B's tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from experiments.analysis.arms import ArmResults, scores_of
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import Judged
from experiments.records.run import Result
from experiments.records.store import RunFolder

Row = dict[str, Any]  # by column

NAMING_COLUMNS = ["arm", "label", "seed", "cell"]
SCORE_COLUMNS = ["dev", "alignment", "uniformity"]
CLAIM_COLUMNS = ["claim", "claim verdict", "on", "higher", "lower", "difference", "low", "high"]
CLAIM_COLUMNS += ["seeds", "p (Holm)", "verdict", "remark", "paper difference", "size", "margin", "sentence"]


@dataclass(frozen=True)
class FinishedRun:
    """A finished cell, in its place in a study."""

    study: StudyResults
    arm: ArmResults
    result: Result

    @property
    def folder(self) -> RunFolder:
        return self.study.archive.folder_of(self.result)

    def names(self) -> Row:
        return {"arm": self.arm.name, "label": self.arm.label, "seed": self.result.config.seed, "cell": self.result.id}

    def outcome(self) -> Row:
        """The selected checkpoint's numbers, and those to read them against."""
        result, dev_set = self.result, self.study.record.dev_set
        row: Row = {"dev": result.best.dev, "alignment": result.best.alignment, "uniformity": result.best.uniformity}
        row |= {dev_set if task == result.dev_set else task: score for task, score in scores_of(result).items()}
        row |= {"dev_set": dev_set, "step": result.best.step, "last": result.last.dev, "untrained": result.start.dev}
        if result.from_a_repeat:
            row["from_a_repeat"] = ", ".join(result.from_a_repeat)
        return row | {"collapsed": result.best.collapsed, "seconds": result.seconds}

    def settings(self) -> Row:
        """Those that bear on results, as this study has them. Another study may have trained the cell first."""
        record, recipe = self.study.record, self.study.record.recipe_of(self.arm.record)
        scale = record.scale if "," not in record.scale else self.result.config.scale
        row: Row = {"scale": scale, "recipe": recipe.recipe, "recipe_modified": recipe.recipe_modified}
        train = self.arm.record.data.train
        return row | self.arm.record.settings | {"train_set": train.name, "train_rows": train.rows}

    def other_settings(self) -> Row:
        """Paths, logging and the like, of the command that trained it."""
        known = {"seed", "seeds", "arms", *self.settings()}
        return {key: value for key, value in self.result.config.flat().items() if key not in known}


def finished_runs(study: StudyResults) -> Iterator[FinishedRun]:
    """With every point of a tuning grid."""
    return (FinishedRun(study, arm, result) for arm in study.variants for result in arm.results)


def arm_rows(study: StudyResults) -> list[Row]:
    """The study's table, one row an arm."""
    dev, rows = study.record.dev_set, []
    for arm in study.arms:
        row: Row = {"arm": arm.label, "seeds": len(arm.results), "gaps": arm.gaps}
        row["collapsed"] = arm.dev.values.count(None)
        for task in (dev, *study.tasks):
            spread = arm.score(task)
            row |= {f"{task} mean": spread.mean, f"{task} sd": spread.sd}
            if task != dev:
                row[f"{task} seeds"] = len(spread.values)
            if any(task in other.record.paper for other in study.arms):
                row[f"{task} paper"] = arm.record.paper.get(task)
        row |= {f"{dev} last": arm.at("last", "dev").mean, f"{dev} untrained": arm.at("start", "dev").mean}
        row |= {"alignment": arm.at("best", "alignment").mean, "uniformity": arm.at("best", "uniformity").mean}
        rows.append(row)
    return rows


def claim_rows(claims: Sequence[Judged]) -> list[Row]:
    """One row a comparison."""
    rows = []
    for claim in claims:
        for c in claim.comparisons:
            low, high = c.difference.interval if c.difference else (None, None)
            seeds = c.difference.seeds if c.difference else None
            values: list[object] = [claim.text, claim.verdict, claim.basis, c.higher, c.lower, c.mean, low, high]
            values += [seeds, c.adjusted_p, c.verdict, c.remark, c.paper_difference, c.size, c.margin, c.sentence]
            rows.append(dict(zip(CLAIM_COLUMNS, values, strict=True)))
    return rows
