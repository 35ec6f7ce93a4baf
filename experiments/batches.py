"""Turn rows of a corpus into the trainer's batches: order them, augment them, tokenise them, and count the changes."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import augment
from experiments.config import Config
from simcse_core.data.corpus import Corpus
from simcse_core.objective import PairBatch
from simcse_core.seeding import batch_order, stream_seed
from simcse_core.settings import NLI_LABELS


class Batches:
    def __init__(self, config: Config, corpus: Corpus, augmenter: augment.Augmenter | None, tokenizer: Any) -> None:
        self.config, self.corpus, self.augmenter, self.tokenizer = config, corpus, augmenter, tokenizer
        self.changes = augment.Changes()

    def texts(self, done: int = 0) -> Iterator[tuple[list[list[str]], dict[int, list[str]]]]:
        """For each step after `done`: anchors, positives and any hard negatives; and the augmented ones, by column."""
        config = self.config
        for step, rows in enumerate(batch_order(len(self.corpus), config.train.batch_size, config.seed, done), done):
            columns = self.corpus.take(rows, Random(stream_seed(config.seed, "neighbour", step)))
            if len(columns) == 1:
                columns *= 2
            augmented = {}
            if self.augmenter:
                rng = Random(stream_seed(config.seed, "augment", step))
                for i in (1, 0) if config.pairs.views == "both" else (1,):
                    augmented[i] = augment.apply(self.augmenter, columns[i], rng)
            yield columns, augmented

    def after(self, done: int) -> Iterator[PairBatch]:
        return (self.encode(columns, augmented) for columns, augmented in self.texts(done))

    def encode(self, columns: list[list[str]], augmented: dict[int, list[str]]) -> PairBatch:
        if self.config.same_text:
            limit = self.config.train.max_length
            return PairBatch(self.tokenizer(columns[0], truncation=True, max_length=limit)["input_ids"])
        labels = None
        if self.config.loss.objective == "sbert":
            columns, labels = columns[:2], [NLI_LABELS.index(label) for label in columns[2]]
        read = self._read(list({text for texts in (*columns, *augmented.values()) for text in texts}))
        for i, views in augmented.items():
            for text, view in zip(columns[i], views, strict=True):
                (ids, words), (view_ids, view_words) = read[text], read[view]
                self.changes.add(words, words if view_ids == ids else view_words)
        encoded = [[read[text][0] for text in augmented.get(i, texts)] for i, texts in enumerate(columns)]
        return PairBatch(encoded[0], encoded[1], [ids for column in encoded[2:] for ids in column] or None, labels)

    def _read(self, texts: Sequence[str]) -> dict[str, tuple[list[int], list[str]]]:
        """Each text's token ids, and the words that fit within the token limit."""
        tokenizer, limit = self.tokenizer, self.config.train.max_length
        encoded = tokenizer(texts, truncation=True, max_length=limit, return_offsets_mapping=tokenizer.is_fast)
        if tokenizer.is_fast:
            spans = zip(texts, encoded["offset_mapping"], strict=True)
            seen = [text[: max(end for _, end in offsets)] for text, offsets in spans]
        else:
            seen = tokenizer.batch_decode(encoded["input_ids"], skip_special_tokens=True)
        return {text: (ids, part.split()) for text, ids, part in zip(texts, encoded["input_ids"], seen, strict=True)}
