"""Pairs that match (1) or do not (0), scored by the average precision of their cosines."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from simcse_core.evaluation.similarity import ScoredPairs
from simcse_core.evaluation.task import Scored, digest_of


@dataclass(frozen=True)
class LabelledPairs(ScoredPairs):
    threshold: float = 0.5
    kind: ClassVar[str] = "pairs"

    @cached_property
    def digest(self) -> str:
        return digest_of(self.kind, self.first, self.second, self.gold)

    def _score_cosines(self, cosines: np.ndarray) -> Scored:
        """Lower a threshold through the cosines, and count what lies above it. Equal cosines pass together."""
        _, level = np.unique(-cosines, return_inverse=True)
        matches = np.bincount(level, weights=self.gold)  # at each level, highest first
        true = matches.cumsum()
        false = np.bincount(level).cumsum() - true
        positives, negatives = true[-1], false[-1]

        average_precision = matches @ (true / (true + false)) / positives
        auc = np.trapezoid(np.append(0, true), np.append(0, false)) / (positives * negatives)
        correct = (true + negatives - false)[:-1]  # for each threshold between two levels
        beside = {"AUC": 100 * float(auc), "accuracy": 100 * float(correct.max()) / len(cosines)}
        return Scored(100 * float(average_precision), cosines, beside)
