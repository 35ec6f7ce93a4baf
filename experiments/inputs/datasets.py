"""The text that a config names: the rows to train on, and the sentences to fit whitening or a flow on."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from experiments.config.schema import Config
from experiments.inputs import training_data
from experiments.inputs.memo import Memo
from simcse_core.data.corpus import Corpus
from simcse_core.data.rows.text import ReadOptions
from simcse_core.evaluation import Task
from simcse_core.seeding import batch_order, steps_per_epoch

ROWS_AT_ONCE = 1000


class Datasets:
    def __init__(self, needs_labels: Callable[[Config], bool], warn: Callable[[str], None]) -> None:
        self.warn = warn
        self.needs_labels = needs_labels  # of the config's method
        self._corpora = Memo[Corpus]()
        self._fitting = Memo[list[str]]()
        self._overlaps = Memo[int]()

    def corpus(self, config: Config) -> Corpus:
        pairs = config.pairs.model_dump(include={"source", "window", "hard_negatives", "label"})
        labelled = self.needs_labels(config)
        key = [pairs, config.data.model_dump(), labelled]
        return self._corpora.get(key, lambda: training_data.load(config, labelled, self._reading(config)))

    def overlap(self, corpus: Corpus, task: Task) -> int:
        """How many of the task's texts are also in the corpus."""
        return self._overlaps.get([corpus.digest, task.digest], lambda: corpus.overlap(task.sentences))

    def fitting_sentences(self, config: Config) -> list[str]:
        """For whitening or a flow: distinct sentences, from rows in a random order that no seed changes."""
        key = [config.post.fit_on, config.post.sentences, config.pairs.source, config.data.model_dump()]
        return self._fitting.get(key, lambda: _choose_fitting_sentences(config, self._reading(config)))

    def _reading(self, config: Config) -> ReadOptions:
        return ReadOptions(config.data.encoding, warn=self.warn)


def _choose_fitting_sentences(config: Config, reading: ReadOptions) -> list[str]:
    post = config.post
    columns = config.data.columns if config.pairs.source == post.fit_on else None
    if post.fit_on == config.data_key:
        reading = replace(reading, where=training_data.where_of(config))
    corpus = training_data.load_default(post.fit_on, config.data, columns, reading)
    one_epoch = islice(batch_order(len(corpus), ROWS_AT_ONCE, seed=0), steps_per_epoch(len(corpus), ROWS_AT_ONCE))
    found: dict[str, None] = {}  # a set that keeps its order
    for rows in one_epoch:
        found |= dict.fromkeys(text for row in zip(*corpus.take(rows), strict=True) for text in row)
        if post.sentences and len(found) >= post.sentences:
            break
    return list(found)[: post.sentences]
