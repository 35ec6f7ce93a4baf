"""Pairs that match (1) or do not (0), scored by the average precision of their cosines."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from simcse_core.evaluation.base import Scored, digest_of
from simcse_core.evaluation.similarity import ScoredPairs

FOLDS = 10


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
        # scikit-learn sums in another order, which moves the last digits of half of all scores. A repeated run is
        # compared exactly with the stored one, so that library is only the tests' reference.
        _, level = np.unique(-cosines, return_inverse=True)
        matches = np.bincount(level, weights=self.gold)  # at each level, highest first
        true_positives = matches.cumsum()
        false_positives = np.bincount(level).cumsum() - true_positives
        positives, negatives = true_positives[-1], false_positives[-1]

        average_precision = matches @ (true_positives / (true_positives + false_positives)) / positives
        auc = np.trapezoid(np.append(0, true_positives), np.append(0, false_positives)) / (positives * negatives)
        beside = {"AUC": 100 * float(auc), "accuracy": held_out_accuracy(cosines, np.array(self.gold))}
        return Scored(100 * float(average_precision), cosines, beside)


def held_out_accuracy(cosines: np.ndarray, labels: np.ndarray) -> float:
    """Return the accuracy x 100, where each fold is classified by the threshold that is best on the other folds."""
    folds, is_match, correct = _folds_of(cosines), labels > 0.5, 0
    for fold in np.unique(folds):
        held_out = folds == fold
        threshold = _best_threshold(cosines[~held_out], is_match[~held_out])
        correct += int(((cosines[held_out] > threshold) == is_match[held_out]).sum())
    return 100 * correct / len(cosines)


def _folds_of(cosines: np.ndarray) -> np.ndarray:
    """Assign folds in rotation. Equal cosines share a fold, so a repeated pair never chooses its own threshold."""
    _, first, level = np.unique(cosines, return_index=True, return_inverse=True)
    return (first.argsort().argsort() % FOLDS)[level]


def _best_threshold(cosines: np.ndarray, is_match: np.ndarray) -> float:
    """The threshold lies midway between two cosines, or beyond them all. A tie goes to the lowest."""
    levels, level = np.unique(cosines.astype(float), return_inverse=True)
    gain_of_rejecting = np.bincount(level, weights=np.where(is_match, -1, 1), minlength=len(levels))
    candidates = np.concatenate([[-np.inf], (levels[:-1] + levels[1:]) / 2, [np.inf]])
    return float(candidates[np.append(0, gain_of_rejecting.cumsum()).argmax()])
