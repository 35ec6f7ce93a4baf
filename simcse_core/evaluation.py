"""Score embeddings on sentence pairs that have gold similarities."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simcse_core import metrics
from simcse_core.errors import DivergedError


@dataclass(frozen=True)
class ScoredPairs:
    name: str
    first: list[str]
    second: list[str]
    gold: list[float]
    threshold: float = 4.0  # alignment is measured on the pairs scored above it
    credit: str = ""

    @property
    def sentences(self) -> list[str]:
        return self.first + self.second

    @cached_property
    def digest(self) -> str:
        content = [self.first, self.second, self.gold, float(self.threshold)]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Geometry:
    alignment: float
    uniformity: float
    singular_values: np.ndarray
    closeness: np.ndarray  # each pair's part in uniformity, which is the log of their mean


@dataclass(frozen=True)
class Scored:
    score: float | None  # Spearman x 100 over all the pairs at once; None if the embeddings have collapsed
    predictions: np.ndarray  # one cosine a pair


def score(pairs: ScoredPairs, embeddings: np.ndarray) -> Scored:
    """`embeddings` has one row for each of `pairs.sentences`."""
    if not np.isfinite(embeddings).all():
        raise DivergedError(f"The embeddings of {pairs.name} are not finite")
    predictions = metrics.cosines(*np.split(embeddings, 2))
    if metrics.is_collapsed(embeddings) or np.ptp(predictions) == 0:
        return Scored(None, predictions)
    return Scored(metrics.spearman(predictions, np.array(pairs.gold)), predictions)


def geometry(pairs: ScoredPairs, embeddings: np.ndarray) -> Geometry:
    first, second = np.split(embeddings, 2)
    close = np.array(pairs.gold) > pairs.threshold
    closeness = metrics.closeness(embeddings).reshape(2, -1).mean(0)
    return Geometry(
        metrics.alignment(first[close], second[close]),
        float(np.log(closeness.mean())),
        metrics.singular_values(embeddings),
        closeness.astype(np.float32),
    )
