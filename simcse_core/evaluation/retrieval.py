"""Queries that search one set of documents by cosine, scored by nDCG@10."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from simcse_core.evaluation import metrics
from simcse_core.evaluation.base import Geometry, Scored, digest_of

DEPTH = 10
SCORES_AT_ONCE = 2**24  # 64 MB, however many queries and documents there are
DISCOUNTS = 1 / np.log2(np.arange(DEPTH) + 2)


@dataclass(frozen=True)
class Retrieval:
    name: str
    queries: list[str]
    documents: list[str]
    # For each query, the positive grades of one or more documents, by index. An index past the last document
    # is one that the corpus lacks: as in trec_eval, it belongs to the ideal ranking and is never found.
    relevant: list[dict[int, float]]
    itself: dict[int, int] = field(default_factory=dict)  # by query, the document that is its own text and is skipped
    credit: str = ""
    subsets: dict[str, list[str]] = field(default_factory=dict, compare=False)
    kind: ClassVar[str] = "retrieval"
    threshold: ClassVar[float] = 0.5

    @property
    def sentences(self) -> list[str]:
        return self.queries + self.documents

    @property
    def items(self) -> list[frozenset[str]]:
        return [frozenset([query]) for query in self.queries]

    @property
    def item_texts(self) -> list[tuple[str, str]]:
        """A query has "" for its document if the corpus lacks all that are relevant to it."""
        found = (self.documents[_most_relevant(grades)] if grades else "" for grades in self._findable)
        return list(zip(self.queries, found, strict=True))

    @property
    def gold(self) -> list[float]:
        return [1.0] * len(self.queries)

    @cached_property
    def digest(self) -> str:
        grades = [sorted(judged.items()) for judged in self.relevant]
        return digest_of(self.kind, self.queries, [digest_of(text) for text in self.documents], grades, self.itself)

    @property
    def _findable(self) -> list[dict[int, float]]:
        """For each query, the grades of its relevant documents that the corpus has."""
        return [
            {index: grade for index, grade in grades.items() if index < len(self.documents)} for grades in self.relevant
        ]

    @property
    def chance(self) -> dict[str, float]:
        """The mean scores over all orders of the documents."""
        count, by_query = len(self.documents), []
        ranks = np.arange(min(DEPTH, count))
        for grades, present in zip(self.relevant, self._findable, strict=True):
            ndcg = sum(present.values()) / count * DISCOUNTS[ranks].sum() / _ideal_gain(grades)
            hit = (len(present) / (count - ranks)).clip(max=1)  # at each rank, if there was none before it
            first_hit = hit * np.cumprod(np.append(1, 1 - hit[:-1]))
            by_query.append([ndcg, first_hit @ (1 / (ranks + 1)), len(ranks) / count * (len(present) / len(grades))])
        names = (f"nDCG@{DEPTH}", f"MRR@{DEPTH}", f"recall@{DEPTH}")
        return dict(zip(names, (100 * np.mean(by_query, 0)).tolist(), strict=True))

    def score(self, embeddings: np.ndarray, device: str = "cpu") -> Scored:
        """A query's prediction is its nDCG. A document gains its grade, as in trec_eval and BEIR."""
        ndcg, reciprocal_rank, recall = np.zeros((3, len(self.queries)))
        for i, (found, grades) in enumerate(zip(self._search(embeddings, device), self.relevant, strict=True)):
            gains = np.array([grades.get(document, 0.0) for document in found])
            ndcg[i] = (gains @ DISCOUNTS[: len(gains)]) / _ideal_gain(grades)
            if len(hits := np.flatnonzero(gains)):
                reciprocal_rank[i], recall[i] = 1 / (hits[0] + 1), len(hits) / len(grades)
        if metrics.is_collapsed(embeddings):
            return Scored(None, ndcg.astype(np.float32))
        beside = {f"MRR@{DEPTH}": 100 * float(reciprocal_rank.mean()), f"recall@{DEPTH}": 100 * float(recall.mean())}
        return Scored(100 * float(ndcg.mean()), ndcg.astype(np.float32), beside)

    def _search(self, embeddings: np.ndarray, device: str) -> list[list[int]]:
        """For each query, return the indexes of its nearest documents, best first."""
        import torch  # which reading a task does not need

        vectors = torch.nn.functional.normalize(torch.as_tensor(embeddings, dtype=torch.float32, device=device))
        queries, documents = vectors[: len(self.queries)], vectors[len(self.queries) :]
        nearest: list[list[int]] = []
        for block in queries.split(max(1, SCORES_AT_ONCE // len(documents))):
            nearest += (block @ documents.T).topk(min(DEPTH + 1, len(documents))).indices.tolist()
        return [[index for index in found if index != self.itself.get(i)][:DEPTH] for i, found in enumerate(nearest)]

    def geometry(self, embeddings: np.ndarray) -> Geometry:
        """Alignment is between each query and its most relevant document. Uniformity is over the queries."""
        queries, documents = np.split(embeddings, [len(self.queries)])
        findable = self._findable
        best = list(map(_most_relevant, findable))
        return Geometry.of(queries, documents[best], np.array(list(map(bool, findable))), spread=queries)


def _most_relevant(grades: dict[int, float]) -> int:
    return max(sorted(grades), key=grades.__getitem__, default=0)


def _ideal_gain(grades: dict[int, float]) -> float:
    ideal = np.array(sorted(grades.values(), reverse=True)[:DEPTH])
    return ideal @ DISCOUNTS[: len(ideal)]
