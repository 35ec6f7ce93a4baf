"""What SentEval's probe is asked to fit, and how. Unlike `probe`, this imports no torch."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

SEED = 1111  # SentEval's


@dataclass(frozen=True)
class Mode:
    folds: int
    optimizer: Literal["adam", "rmsprop"]
    batch_size: int
    epochs_a_round: int
    tenacity: int  # SentEval's name for patience: the total number of rounds without a gain that a fit survives


MODES = {"test": Mode(10, "adam", 64, 4, 5), "dev": Mode(5, "rmsprop", 128, 2, 3)}


@dataclass(frozen=True)
class Fits:
    """F classifiers over N rows. Each should learn from about as many rows as the others."""

    learns: np.ndarray  # [F, N]: true on the rows that a fit learns from
    validates: np.ndarray  # [F, N]: true on its validation rows, for early stopping
    penalties: np.ndarray  # [F]: weight decay, which applies to the bias too
