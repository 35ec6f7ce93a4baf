"""Count how much of the text an augmentation really changed."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class Changes:
    sentences: int = 0
    changed_sentences: int = 0
    words: int = 0
    changed_words: int = 0

    def add(self, original: Sequence[str], view: Sequence[str]) -> None:
        """Count two lists of words. A word is changed if it is outside their longest common subsequence."""
        words = max(len(original), len(view))
        changed = words - _common(original, view)
        self.sentences += 1
        self.changed_sentences += changed > 0
        self.words += words
        self.changed_words += changed

    def shares(self) -> dict[str, float]:
        return {
            "sentences": self.changed_sentences / max(1, self.sentences),
            "words": self.changed_words / max(1, self.words),
        }


def _common(a: Sequence[str], b: Sequence[str]) -> int:
    """The length of the longest common subsequence, with a row of the usual table held as the bits of an integer."""
    places: dict[str, int] = {}
    for i, word in enumerate(a):
        places[word] = places.get(word, 0) | 1 << i
    row = full = (1 << len(a)) - 1
    for word in b:
        matched = row & places.get(word, 0)
        row = ((row + matched) | (row - matched)) & full
    return len(a) - row.bit_count()
