"""Augmenters made of others: a chain, and any of nlpaug's."""

import inspect
from collections.abc import Sequence
from random import Random
from typing import Any

from augment.base import Augmenter, AugmentError, apply, seeded_globals
from augment.synonym import require_wordnet


class Chain:
    """Apply the steps one after another."""

    def __init__(self, steps: Sequence[Augmenter]) -> None:
        if not steps or not all(map(callable, steps)):
            raise AugmentError("steps must be a list of augmenters, each with its own _target_")
        self.steps = steps

    def __call__(self, text: str, rng: Random) -> str:
        return self.batch([text], rng)[0]

    def batch(self, texts: Sequence[str], rng: Random) -> list[str]:
        for step in self.steps:
            texts = apply(step, texts, rng)
        return list(texts)


class Nlpaug:
    """One of nlpaug's text augmenters, given as its class and arguments.

    Unless the arguments say otherwise, words are split at white space, since nlpaug's tokenizer rewrites punctuation,
    and the number of edits has no cap. It sees one sentence at a time, and a sentence that it empties stays whole.
    """

    def __init__(self, kind: type, /, **arguments: Any) -> None:
        parameters = inspect.signature(kind).parameters
        for key, value in arguments.items():
            if key.startswith("aug_") and key.endswith("_p") and value == 0:
                raise AugmentError(f"nlpaug reads {key}=0 as 0.3. For no augmentation, use pairs=dropout")
        if kind.__name__ in ("SynonymAug", "AntonymAug") and arguments.get("aug_src", "wordnet") == "wordnet":
            require_wordnet()
        if kind.__name__ == "RandomWordAug" and arguments.get("action") == "crop":
            raise AugmentError("nlpaug's crop removes a span, and crashes on short sentences. Use pairs=crop")
        safer: dict[str, Any] = {
            "tokenizer": str.split,
            "reverse_tokenizer": " ".join,
            "aug_max": None,
            "aug_word_max": None,
        }
        if kind.__name__ == "ContextualWordEmbsAug":
            safer["use_custom_api"] = False  # nlpaug's custom API fails on transformers 5
        defaults = {key: value for key, value in safer.items() if key in parameters}
        self._aug = kind(**(defaults | arguments))

    def __call__(self, text: str, rng: Random) -> str:
        return self.batch([text], rng)[0]

    def batch(self, texts: Sequence[str], rng: Random) -> list[str]:
        with seeded_globals(rng):
            return [self._augment(text) for text in texts]

    def _augment(self, text: str) -> str:
        views = [view for view in self._aug.augment(text) if view.strip()]
        return views[0] if views else text
