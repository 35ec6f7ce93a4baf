"""The accuracy of a threshold on cosines, where the threshold is chosen on other pairs than it is scored on."""

import numpy as np

FOLDS = 10


def held_out_accuracy(cosines: np.ndarray, labels: np.ndarray) -> float:
    """x 100. Each fold of the pairs is labelled by the threshold that is best on the other folds."""
    folds, is_match, correct = folds_of(cosines), labels > 0.5, 0
    for fold in np.unique(folds):
        held_out = folds == fold
        threshold = best_threshold(cosines[~held_out], is_match[~held_out])
        correct += int(((cosines[held_out] > threshold) == is_match[held_out]).sum())
    return 100 * correct / len(cosines)


def folds_of(cosines: np.ndarray) -> np.ndarray:
    """Pairs are dealt out in turn. Equal cosines share a fold, so a repeated pair never chooses its own threshold."""
    _, first, level = np.unique(cosines, return_index=True, return_inverse=True)
    return (first.argsort().argsort() % FOLDS)[level]


def best_threshold(cosines: np.ndarray, is_match: np.ndarray) -> float:
    """Midway between two cosines, or beyond them all. Of equally good ones, the lowest."""
    levels, level = np.unique(cosines.astype(float), return_inverse=True)
    gain_of_rejecting = np.bincount(level, weights=np.where(is_match, -1, 1), minlength=len(levels))
    candidates = np.concatenate([[-np.inf], (levels[:-1] + levels[1:]) / 2, [np.inf]])
    return float(candidates[np.append(0, gain_of_rejecting.cumsum()).argmax()])
