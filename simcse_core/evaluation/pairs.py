"""Pairs that match (1) or do not (0), scored by the average precision of their cosines."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from simcse_core.evaluation.similarity import ScoredPairs
from simcse_core.evaluation.task import Scored, digest_of
from simcse_core.evaluation.thresholds import held_out_accuracy


@dataclass(frozen=True)
class LabelledPairs(ScoredPairs):
    threshold: float = 0.5
    kind: ClassVar[str] = "pairs"

    @cached_property
    def digest(self) -> str:
        return digest_of(self.kind, self.first, self.second, self.gold)

    @property
    def chance(self) -> dict[str, float]:
        matches = 100 * float(np.mean(self.gold))
        return {"Average precision": matches, "AUC": 50.0, "accuracy": max(matches, 100 - matches)}

    def _score_cosines(self, cosines: np.ndarray) -> Scored:
        """Lower a threshold through the cosines, and count what lies above it. Equal cosines pass together."""
        _, level = np.unique(-cosines, return_inverse=True)
        matches = np.bincount(level, weights=self.gold)  # at each level, highest first
        true = matches.cumsum()
        false = np.bincount(level).cumsum() - true
        positives, negatives = true[-1], false[-1]

        average_precision = matches @ (true / (true + false)) / positives
        auc = np.trapezoid(np.append(0, true), np.append(0, false)) / (positives * negatives)
        beside = {"AUC": 100 * float(auc), "accuracy": held_out_accuracy(cosines, np.array(self.gold))}
        return Scored(100 * float(average_precision), cosines, beside)
