"""Warn of texts that a model cannot read, since their words are not among its tokens."""

from collections.abc import Callable
from typing import Any

from simcse_core.data.corpus import Corpus
from simcse_core.evaluation import Task

SAMPLED = 500  # texts, evenly spaced
SAMPLED_TOKENS = 128  # of each
MANY_UNKNOWN = 0.2  # of their tokens


class Vocabulary:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self.warn = warn
        self._checked: set[tuple[str, str]] = set()

    def check(self, model: str, tokenizer: Any, data: Corpus | Task) -> None:
        if (model, data.digest) in self._checked:
            return
        self._checked.add((model, data.digest))
        encoded = tokenizer(_sample_of(data), add_special_tokens=False, truncation=True, max_length=SAMPLED_TOKENS)
        ids = [token for sentence in encoded["input_ids"] for token in sentence]
        if (share := ids.count(tokenizer.unk_token_id) / max(1, len(ids))) > MANY_UNKNOWN:
            self.warn(
                f"{share:.0%} of the tokens of {data.name} are unknown to {model}, which reads them all alike. "
                "Set model.name to a model for that language, or check data.encoding"
            )


def _sample_of(data: Corpus | Task) -> list[str]:
    if isinstance(data, Corpus):
        return data.take(range(0, len(data), max(1, len(data) // SAMPLED)))[0]
    return data.sentences[:: max(1, len(data.sentences) // SAMPLED)]
