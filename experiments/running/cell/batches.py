"""Turn rows of a corpus into the trainer's batches: order them, augment them, tokenise them, and count the changes."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from random import Random
from typing import NamedTuple

import augment
from experiments.config.schema import Config
from simcse_core.data.corpus import Corpus
from simcse_core.data.false_negatives import FalseNegatives
from simcse_core.device.matmul import fastest_in_scoring
from simcse_core.model.templates import Template
from simcse_core.seeding import batch_order, stream_seed
from simcse_core.settings import NLI_LABELS, TextRole
from simcse_core.training.objective import PairBatch

ANCHORS, POSITIVES = 0, 1  # columns
RECENT_SENTENCES = 40_000  # whose token ids are kept: about 40 MB

RecentIds = dict[tuple[object, ...], list[list[int]]]  # the token ids of recent batches, shared between cells


@dataclass(frozen=True)
class Texts:
    """One step's sentences, as columns: anchors, positives, and then any hard negatives or labels."""

    original: list[list[str]]
    augmented: dict[int, list[str]]  # by column

    @property
    def columns(self) -> list[list[str]]:
        """The columns as the model sees them, with any augmentation."""
        return [self.augmented.get(i, column) for i, column in enumerate(self.original)]


class Tokenised(NamedTuple):
    ids: list[int]
    words: list[str]  # those that fit within the token limit


class Batches:
    def __init__(
        self,
        config: Config,
        corpus: Corpus,
        has_labels: bool,
        augmenter: augment.Augmenter | None,
        templates: dict[TextRole, Template],
        recent: RecentIds | None = None,
    ) -> None:
        self.config, self.corpus, self.has_labels, self.augmenter = config, corpus, has_labels, augmenter
        self.template = templates["query" if config.is_supervised else None]  # of the anchors
        self.template_of_others = templates["document" if config.is_supervised else None]
        self.recent = recent
        self.false_negatives = FalseNegatives(corpus) if config.loss.mask_false_negatives is True else None
        self.changes = augment.Changes()

    def after(self, done: int) -> Iterator[PairBatch]:
        """Yield a batch for each step after the first `done`."""
        return map(self.encode, self.texts(done))

    def texts(self, done: int = 0) -> Iterator[Texts]:
        config = self.config
        for step, rows in enumerate(batch_order(len(self.corpus), config.train.batch_size, config.seed, done), done):
            columns = self.corpus.take(rows, Random(stream_seed(config.seed, "neighbour", step)))
            if len(columns) == 1:  # each sentence is its own positive
                columns = [columns[ANCHORS], columns[ANCHORS]]
            augmented = {}
            if self.augmenter:
                rng = Random(stream_seed(config.seed, "augment", step))
                with self._fastest_for_augmenter():
                    for i in (POSITIVES, ANCHORS) if config.pairs.views == "both" else (POSITIVES,):
                        augmented[i] = augment.apply(self.augmenter, columns[i], rng)
            yield Texts(columns, augmented)

    def _fastest_for_augmenter(self) -> AbstractContextManager[object]:
        """Our masked language model can cost more than the step, so it gets the library that scoring uses."""
        if isinstance(self.augmenter, augment.MaskedReplace):
            return fastest_in_scoring(self.augmenter.device, self.augmenter.width)
        return nullcontext()

    def encode(self, texts: Texts) -> PairBatch:
        batch = self._batch_of(texts)
        if self.false_negatives is None:
            return batch
        anchors, *candidates = texts.original
        return replace(batch, false_negatives=self.false_negatives.of(anchors, list(chain(*candidates))))

    def _batch_of(self, texts: Texts) -> PairBatch:
        limit = self.config.train.max_length
        if self.config.same_text:
            sentences = texts.original[ANCHORS]
            return PairBatch(self._ids_of_originals(sentences), texts=sentences, max_length=limit)
        labels = None
        if self.has_labels:
            premises, hypotheses, label_names = texts.original
            texts = Texts([premises, hypotheses], texts.augmented)
            labels = [NLI_LABELS.index(name) for name in label_names]
        counted = self._count_changes(texts)

        def ids_of(column: list[str], template: Template) -> list[list[int]]:
            if template.text is None and counted.keys() >= set(column):  # no need to tokenise them again
                return [counted[text].ids for text in column]
            return template.tokenize(column, limit)

        anchors = ids_of(texts.columns[ANCHORS], self.template)
        positives, *negative_columns = (ids_of(column, self.template_of_others) for column in texts.columns[POSITIVES:])
        negatives = [ids for column in negative_columns for ids in column]
        sentences = [text for column in texts.columns for text in column]
        return PairBatch(anchors, positives, negatives or None, labels, sentences, limit, self.config.is_supervised)

    def _ids_of_originals(self, sentences: list[str]) -> list[list[int]]:
        """The arms of one seed read the same batches, so in a short run only the first arm tokenises them."""
        limit = self.config.train.max_length
        if self.recent is None:
            return self.template.tokenize(sentences, limit)
        key = (self.config.model.trust_remote_code, self.template.text, limit, *sentences)
        if key not in self.recent:
            self.recent[key] = self.template.tokenize(sentences, limit)
            if len(self.recent) * len(sentences) > RECENT_SENTENCES:
                del self.recent[next(iter(self.recent))]  # the oldest
        return self.recent[key]

    def _count_changes(self, texts: Texts) -> dict[str, Tokenised]:
        """Add this step to `changes`. Return the texts that had to be tokenised for that, with no template."""
        tokenised: dict[str, Tokenised] = {}
        for i, views in texts.augmented.items():
            tokenised |= self._tokenise(list({*texts.original[i], *views}))
            for text, view in zip(texts.original[i], views, strict=True):
                before, after = tokenised[text], tokenised[view]
                # A change that the tokenizer does not see, such as one of letter case, is no change.
                self.changes.add(before.words, before.words if after.ids == before.ids else after.words)
        return tokenised

    def _tokenise(self, texts: Sequence[str]) -> dict[str, Tokenised]:
        tokenizer, limit = self.template.tokenizer, self.config.train.max_length
        encoded = tokenizer(texts, truncation=True, max_length=limit, return_offsets_mapping=tokenizer.is_fast)
        if tokenizer.is_fast:
            ends = [max(end for _, end in offsets) for offsets in encoded["offset_mapping"]]
            within_limit = [text[:end] for text, end in zip(texts, ends, strict=True)]
        else:
            within_limit = tokenizer.batch_decode(encoded["input_ids"], skip_special_tokens=True)
        rows = zip(texts, encoded["input_ids"], within_limit, strict=True)
        return {text: Tokenised(ids, part.split()) for text, ids, part in rows}
