"""What all augmenters share: how they are called, and how a rate becomes a number of words."""

import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from random import Random, getstate, seed, setstate

import numpy as np

Augmenter = Callable[[str, Random], str]
ROUNDINGS = ("nearest", "down", "up", "random")


class AugmentError(ValueError):
    """An augmenter has a wrong setting, lacks its data, or returned something that is not text."""


def apply(augmenter: Augmenter, texts: Sequence[str], rng: Random) -> list[str]:
    """Make one view of each text. The result depends on `rng` alone, even if the augmenter uses global generators."""
    with seeded_globals(rng):
        batch = getattr(augmenter, "batch", None)
        views = list(batch(texts, rng)) if batch else [augmenter(text, rng) for text in texts]
    if len(views) != len(texts):
        raise AugmentError(f"The augmenter returned {len(views)} texts for {len(texts)}")
    for text, view in zip(texts, views, strict=True):
        if not isinstance(view, str) or not view.strip():
            raise AugmentError(f"The augmenter must return text that is not empty, and gave {view!r} for {text[:60]!r}")
    return views


@contextmanager
def seeded_globals(rng: Random) -> Iterator[None]:
    """Seed the global generators of `random`, NumPy and torch for a while. nlpaug and much user code draw from them."""
    value, torch = rng.getrandbits(32), sys.modules.get("torch")
    with ExitStack() as restore:
        restore.callback(setstate, getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        seed(value)
        np.random.seed(value)
        if torch:
            restore.enter_context(torch.random.fork_rng(devices=[]))
            torch.manual_seed(value)
        yield


@dataclass(frozen=True)
class WordRate:
    """A share of a sentence's words. `nearest` rounds halves up; `random` rounds up with the fraction's probability."""

    rate: float
    rounding: str = "nearest"

    def __post_init__(self) -> None:
        if type(self.rate) not in (int, float) or not 0 <= self.rate < 1:
            raise AugmentError(f"rate must be at least 0 and below 1 (0.1 is 10%), not {self.rate!r}")
        if self.rounding not in ROUNDINGS:
            raise AugmentError(f"rounding cannot be {self.rounding!r}. Choose from: {', '.join(ROUNDINGS)}")

    def count(self, words: int, rng: Random) -> int:
        share = Fraction(str(self.rate)) * words  # exact: in floats, 0.1 * 30 would round up to 4
        if self.rounding == "up":
            return math.ceil(share)
        if self.rounding == "random":
            return math.floor(share + Fraction(rng.random()))
        if self.rounding == "nearest":
            return math.floor(share + Fraction(1, 2))
        return math.floor(share)


def split_punctuation(word: str) -> tuple[str, str, str]:
    """Split '("cat",' into '("', 'cat' and '",'. A word of punctuation alone has an empty middle."""
    core = re.search(r"\w(.*\w)?", word)
    return (word[: core.start()], core[0], word[core.end() :]) if core else (word, "", "")
