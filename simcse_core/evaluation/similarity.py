"""Sentence pairs with gold similarities, scored by the Spearman correlation of their cosines."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from simcse_core.evaluation import metrics
from simcse_core.evaluation.base import Geometry, Scored, digest_of


@dataclass(frozen=True)
class ScoredPairs:
    name: str
    first: list[str]
    second: list[str]
    gold: list[float]
    threshold: float = 4.0  # alignment is measured on the pairs scored above it
    credit: str = ""
    subsets: dict[str, list[str]] = field(default_factory=dict, compare=False)
    kind: ClassVar[str] = "similarity"

    @property
    def sentences(self) -> list[str]:
        return self.first + self.second

    @property
    def items(self) -> list[frozenset[str]]:
        return list(map(frozenset, self.item_texts))

    @property
    def item_texts(self) -> list[tuple[str, str]]:
        return list(zip(self.first, self.second, strict=True))

    @cached_property
    def digest(self) -> str:
        return digest_of(self.first, self.second, self.gold, float(self.threshold))

    @property
    def chance(self) -> dict[str, float]:
        return {}

    def score(self, embeddings: np.ndarray, device: str = "cpu") -> Scored:
        """Score all the pairs together. A pair's prediction is its cosine."""
        cosines = metrics.cosines(*np.split(embeddings, 2))
        if metrics.is_collapsed(embeddings) or np.ptp(cosines) == 0:
            return Scored(None, cosines)
        return self._score_cosines(cosines)

    def _score_cosines(self, cosines: np.ndarray) -> Scored:
        return Scored(metrics.spearman(cosines, np.array(self.gold)), cosines)

    def geometry(self, embeddings: np.ndarray) -> Geometry:
        first, second = np.split(embeddings, 2)
        return Geometry.of(first, second, np.array(self.gold) > self.threshold, spread=embeddings)
