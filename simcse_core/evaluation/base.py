"""The interface of every kind of task. A task's items, such as pairs or queries, are what an interval resamples."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np

from simcse_core.evaluation import metrics


@dataclass(frozen=True)
class Scored:
    score: float | None  # x 100; None if the embeddings have collapsed
    predictions: np.ndarray  # one number for each item, from which a report can resample the score
    beside: dict[str, float] = field(default_factory=dict)  # further metrics, x 100, by name


@dataclass(frozen=True)
class Geometry:
    alignment: float
    uniformity: float
    singular_values: np.ndarray
    closeness: np.ndarray  # each item's part in uniformity, which is the log of their mean
    cosines: np.ndarray  # between each item's two texts; alignment comes from these

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, close: np.ndarray, spread: np.ndarray) -> Self:
        """`first` and `second` have a row for each item. Alignment is measured between them where `close` is true.

        Uniformity is measured on `spread`, which is either `first`, or `first` followed by `second`.
        """
        closeness = metrics.closeness(spread).reshape(-1, len(first)).mean(0)
        return cls(
            alignment=metrics.alignment(first[close], second[close]),
            uniformity=float(np.log(closeness.mean())),
            singular_values=metrics.singular_values(spread),
            closeness=closeness.astype(np.float32),
            cosines=metrics.cosines(first, second),
        )


class Task(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str: ...

    @property
    def credit(self) -> str:
        """Who labelled the data."""

    @property
    def sentences(self) -> list[str]:
        """The texts to embed."""

    @property
    def items(self) -> Sequence[frozenset[str]]:
        """The one or two texts of each item that is scored."""

    @property
    def item_texts(self) -> Sequence[tuple[str, ...]]:
        """Each item's texts in order, as a person would read them. A query comes with its most relevant document."""

    @property
    def subsets(self) -> dict[str, list[str]]:
        """By the name of a column, such as "source", each item's value. They change no score, nor the digest."""

    @property
    def gold(self) -> list[float]:
        """A number for each item. The items above `threshold` count for alignment."""

    @property
    def threshold(self) -> float: ...

    @property
    def digest(self) -> str:
        """A hash of everything that decides the score."""

    @property
    def chance(self) -> dict[str, float]:
        """The score of random embeddings, by the metric's name. A metric that is left out has 0."""

    def score(self, embeddings: np.ndarray, device: str) -> Scored: ...

    def geometry(self, embeddings: np.ndarray) -> Geometry: ...


def digest_of(*content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
