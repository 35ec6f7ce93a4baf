"""Find the candidates in a batch that are no negatives of an anchor.

A candidate is a false negative if it repeats the anchor's text, or if any row of the corpus pairs the two, in either
order. The relation is not followed further: two questions with one answer need not share their other answers.
"""

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simcse_core.data.cache import cached
from simcse_core.data.corpus import Corpus


class FalseNegatives:
    def __init__(self, corpus: Corpus) -> None:
        folder = cached(f"false-negatives-1-{corpus.digest}-{corpus.window}", lambda draft: _write(corpus, draft))
        self._texts, self._partners = np.load(folder / "partners.npy", mmap_mode="r")  # sorted by the first row
        self.can_occur = bool(np.load(folder / "can_occur.npy"))  # in some batch of this corpus

    def of(self, anchors: Sequence[str], candidates: Sequence[str]) -> np.ndarray:
        """Return [len(anchors), len(candidates)] of bool. Candidate i is anchor i's positive, and is never marked."""
        columns_of = defaultdict(list)
        for column, text in enumerate(candidates):
            columns_of[_key_of(text)].append(column)
        keys = np.array([_key_of(text) for text in anchors], np.uint64)
        starts, ends = self._texts.searchsorted(keys), self._texts.searchsorted(keys, "right")
        found = np.zeros((len(anchors), len(candidates)), bool)
        for row, key in enumerate(keys.tolist()):
            for related in columns_of.keys() & {key, *self._partners[starts[row] : ends[row]].tolist()}:
                found[row, columns_of[related]] = True
        np.fill_diagonal(found, False)
        return found


def _key_of(text: str) -> int:
    """Return a 64-bit hash that ignores letter case and spacing. Punctuation counts, since "C#" is not "C"."""
    plain = " ".join(text.casefold().split())
    return int.from_bytes(hashlib.blake2b(plain.encode(), digest_size=8).digest())


def _write(corpus: Corpus, folder: Path) -> None:
    all_keys = array("Q", (_key_of(text) for row in corpus.rows() for text in row))
    keys = np.array(all_keys).reshape(-1, corpus.table.num_columns)
    pairs = corpus.positive_pairs(keys)
    np.save(folder / "partners.npy", np.ascontiguousarray(np.unique(np.concatenate([pairs, pairs[:, ::-1]]), axis=0).T))

    # The anchors and positives, less a positive that only repeats its own anchor.
    texts = np.concatenate([pairs[:, 0], pairs[pairs[:, 0] != pairs[:, 1], 1]]) if len(pairs) else keys[:, 0]
    has_repeats = len(np.unique(texts)) < len(texts)
    np.save(folder / "can_occur.npy", has_repeats or np.isin(keys[:, 2:], texts).any())
