"""Count how much of the text an augmentation really changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import LCSseq


@dataclass
class Changes:
    sentences: int = 0
    changed_sentences: int = 0
    words: int = 0
    changed_words: int = 0

    def add(self, original: Sequence[str], view: Sequence[str]) -> None:
        """Count one sentence, given as words. A word is changed if it is outside their longest common subsequence."""
        words = max(len(original), len(view))
        changed = words - LCSseq.similarity(original, view)
        self.sentences += 1
        if changed:
            self.changed_sentences += 1
        self.words += words
        self.changed_words += changed

    def shares(self) -> dict[str, float]:
        return {
            "sentences": self.changed_sentences / max(1, self.sentences),
            "words": self.changed_words / max(1, self.words),
        }
