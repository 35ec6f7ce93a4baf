"""Score embeddings on a task: one file for each kind. None of them reads a file or runs a model."""

import numpy as np

from simcse_core.errors import DivergedError
from simcse_core.evaluation.base import Geometry, Scored, Task
from simcse_core.evaluation.similarity import ScoredPairs as ScoredPairs
from simcse_core.settings import TextRole


def score(pairs: Task, embeddings: np.ndarray, device: str = "cpu") -> Scored:
    """Score a task of any kind, given as `pairs`. `embeddings` has one row for each of its `sentences`."""
    if not np.isfinite(embeddings).all():
        raise DivergedError(f"The embeddings of {pairs.name} are not finite")
    return pairs.score(embeddings, device)


def geometry(pairs: Task, embeddings: np.ndarray) -> Geometry:
    """Measure alignment and uniformity. The arguments are those of `score`."""
    return pairs.geometry(embeddings)


def texts_by_role(task: Task) -> dict[TextRole, list[str]]:
    """Group a task's `sentences` by role, in order. Only a retrieval task has queries and documents."""
    if task.kind == "retrieval":
        return {"query": task.sentences[: len(task.gold)], "document": task.sentences[len(task.gold) :]}
    return {None: task.sentences}
