"""Exact search by cosine over unit-length embeddings."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from simcse_core.device.matmul import fastest_in_scoring
from simcse_core.errors import InputError, first_line
from simcse_core.files import atomic_write

FORMAT_VERSION = 1
SCORES_AT_ONCE = 2**24
SIGNATURE_TOLERANCE = 5e-3  # another device rounds the same model's embedding a little differently

Hits = list[tuple[str, float]]


class Index:
    def __init__(self, sentences: Sequence[str], embeddings: np.ndarray, use_faiss: bool = False) -> None:
        self.sentences: list[str] = []
        self.embeddings = embeddings[:0]
        self._faiss: Any = None
        if use_faiss:
            try:
                import faiss
            except ImportError as error:
                raise InputError('use_faiss needs an optional extra: pip install ".[faiss]"') from error
            self._faiss = faiss.IndexFlatIP(embeddings.shape[1])
        self.add(sentences, embeddings)

    def add(self, sentences: Sequence[str], embeddings: np.ndarray) -> None:
        self.sentences += sentences
        self.embeddings = np.concatenate([self.embeddings, embeddings], dtype=np.float32)
        if self._faiss is not None:
            self._faiss.add(embeddings)

    def search(self, queries: np.ndarray, threshold: float, top_k: int) -> list[Hits]:
        """For each query, return up to `top_k` sentences whose cosine is at least `threshold`, best first."""
        top_k, found = min(top_k, len(self.sentences)), []
        if top_k <= 0:
            return [[] for _ in queries]
        size = max(1, SCORES_AT_ONCE // len(self.sentences))
        for start in range(0, len(queries), size):
            for scores, rows in zip(*self._best(queries[start : start + size], top_k), strict=True):
                hits = [(self.sentences[rows[i]], float(scores[i])) for i in np.lexsort((rows, -scores))]
                found.append([hit for hit in hits if hit[1] >= threshold])
        return found

    def _best(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self._faiss is not None:
            return self._faiss.search(queries, k)
        # Not NumPy, whose threads would compete with those that have just embedded the queries.
        with torch.no_grad(), fastest_in_scoring(torch.device("cpu"), width=len(self.embeddings)):
            scores = torch.nn.functional.linear(torch.from_numpy(queries), torch.from_numpy(self.embeddings), None)
        best = scores.nan_to_num_(-torch.inf).topk(k)  # NaN would rank first
        return best.values.numpy(), best.indices.numpy()

    def save(self, path: Path, signature: np.ndarray) -> None:
        """`signature` is the model's embedding of a fixed text, which shows what model built the index."""
        header = json.dumps({"format_version": FORMAT_VERSION, "sentences": self.sentences}).encode()
        with atomic_write(path) as file:
            np.savez(file, header=np.frombuffer(header, np.uint8), embeddings=self.embeddings, signature=signature)

    @classmethod
    def load(cls, path: Path, use_faiss: bool = False) -> tuple[Self, np.ndarray]:
        """Return the index, and the signature that it was saved with."""
        try:
            with np.load(path) as stored:
                header = json.loads(stored["header"].tobytes())
                if header["format_version"] > FORMAT_VERSION:
                    raise InputError(f"{path} was saved by a newer release: upgrade to load it")
                sentences, embeddings, signature = header["sentences"], stored["embeddings"], stored["signature"]
        except InputError:
            raise
        except Exception as error:  # its type depends on where the file is damaged
            raise InputError(f"{path} is not a whole saved index ({first_line(error)})") from error
        return cls(sentences, embeddings, use_faiss), signature


def is_same_signature(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and bool(np.linalg.norm(one - other) <= SIGNATURE_TOLERANCE)
