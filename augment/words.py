"""Crop and deletion, over white-space separated words. At least one word always stays."""

from random import Random

from augment.base import WordRate


class Crop(WordRate):
    """Keep one random contiguous span, which leaves out `rate` of the words."""

    def __call__(self, text: str, rng: Random) -> str:
        words = text.split()
        keep = max(1, len(words) - self.count(len(words), rng))
        start = rng.randint(0, max(0, len(words) - keep))
        return " ".join(words[start : start + keep])


class Delete(WordRate):
    """Drop `rate` of the words, at random positions."""

    def __call__(self, text: str, rng: Random) -> str:
        words = text.split()
        return _drop(words, self.count(len(words), rng), rng)


class DeleteOne:
    """Drop exactly one word."""

    def __call__(self, text: str, rng: Random) -> str:
        return _drop(text.split(), 1, rng)


def _drop(words: list[str], count: int, rng: Random) -> str:
    dropped = set(rng.sample(range(len(words)), max(0, min(count, len(words) - 1))))
    return " ".join(word for i, word in enumerate(words) if i not in dropped)
