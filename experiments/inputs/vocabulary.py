"""How much of the texts a model cannot read, since their words are not among its tokens, or they are too long."""

from collections.abc import Callable
from random import Random
from typing import Any

from experiments.inputs.memo import Memo
from simcse_core.data.corpus import Corpus
from simcse_core.evaluation import Task

SAMPLED = 500  # texts, evenly spaced
SAMPLED_TOKENS = 128  # of each
SAMPLED_FOR_LENGTH = 2000  # rows, drawn at random
MANY_UNKNOWN = 0.2  # of their tokens


class Vocabulary:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self.warn = warn
        self._checked: set[tuple[str, str]] = set()
        self._shares_cut = Memo[float]()

    def share_cut(self, model: str, tokenizer: Any, corpus: Corpus, columns: int, max_length: int) -> float:
        """Of the texts in the corpus's first `columns`."""

        def estimate() -> float:
            rows = Random(0).sample(range(len(corpus)), min(len(corpus), SAMPLED_FOR_LENGTH))
            texts = [text for column in corpus.take(rows)[:columns] for text in column]
            encoded = tokenizer(texts, truncation=True, max_length=max_length + 1)["input_ids"]
            return sum(len(ids) > max_length for ids in encoded) / len(texts)

        return self._shares_cut.get([model, corpus.digest, columns, max_length], estimate)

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
