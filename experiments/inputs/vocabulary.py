"""Estimate how much of the text a model cannot read, because its words are unknown or it is too long."""

from collections.abc import Callable
from random import Random
from typing import Any

from simcse_core.data.corpus import Corpus
from simcse_core.evaluation import Task

TEXTS_FOR_UNKNOWN, TOKENS_OF_EACH = 500, 128  # the texts are evenly spaced
ROWS_FOR_LENGTH = 2000  # drawn at random
MANY_UNKNOWN = 0.2  # as a share of the tokens


def token_counts(tokenizer: Any, corpus: Corpus, columns: int, limit: int) -> list[int]:
    """Count the tokens of a sample of the texts in the corpus's first `columns`, up to one past `limit`."""
    rows = Random(0).sample(range(len(corpus)), min(len(corpus), ROWS_FOR_LENGTH))
    texts = [text for column in corpus.take(rows)[:columns] for text in column]
    return list(map(len, tokenizer(texts, truncation=True, max_length=limit + 1)["input_ids"]))


def share_unknown(tokenizer: Any, data: Corpus | Task) -> float:
    """Return the share of the tokens of a sample of the texts that are not in the vocabulary."""
    encoded = tokenizer(_sample_of(data), add_special_tokens=False, truncation=True, max_length=TOKENS_OF_EACH)
    ids = [token for sentence in encoded["input_ids"] for token in sentence]
    return ids.count(tokenizer.unk_token_id) / max(1, len(ids))


def warn_if_many_unknown(share: float, model: str, data: Corpus | Task, warn: Callable[[str], None]) -> None:
    if share > MANY_UNKNOWN:
        warn(
            f"{share:.0%} of the tokens of {data.name} are unknown to {model}, which reads them all alike. "
            "Set model.name to a model for that language, or check data.encoding"
        )


def _sample_of(data: Corpus | Task) -> list[str]:
    if isinstance(data, Corpus):
        return data.take(range(0, len(data), max(1, len(data) // TEXTS_FOR_UNKNOWN)))[0]
    return data.sentences[:: max(1, len(data.sentences) // TEXTS_FOR_UNKNOWN)]
