"""The data that a config names: the rows to train on, and the scored pairs to evaluate on."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from experiments.config.schema import Config, Data
from experiments.planning.inputs import training_data
from experiments.planning.inputs.memo import Memo
from simcse_core.data.corpus import Corpus
from simcse_core.data.sts import load_sample_pairs, load_scored_pairs, load_sts
from simcse_core.data.tasks import TASKS
from simcse_core.errors import InputError
from simcse_core.evaluation import ScoredPairs
from simcse_core.seeding import batch_order, steps_per_epoch

ROWS_AT_ONCE = 1000


class Datasets:
    def __init__(self, needs_labels: Callable[[Config], bool]) -> None:
        self.needs_labels = needs_labels  # of the config's method
        self._corpora = Memo[Corpus]()
        self._scored = Memo[ScoredPairs]()
        self._fitting = Memo[list[str]]()
        self._overlaps = Memo[int]()

    def corpus(self, config: Config) -> Corpus:
        pairs = config.pairs.model_dump(include={"source", "window", "hard_negatives", "label"})
        labelled = self.needs_labels(config)
        key = [pairs, config.data.model_dump(), labelled]
        return self._corpora.get(key, lambda: training_data.load(config, labelled))

    def task(self, name: str, data: Data) -> ScoredPairs:
        """One of the standard STS sets."""
        return self._scored.get([name, data.dir], lambda: load_sts(name, training_data.data_dir(data)))

    def dev(self, data: Data) -> ScoredPairs:
        """The pairs that select the checkpoint."""
        scale, threshold = data.dev_scale, data.dev_threshold
        if data.dev in ("stsb_dev", "sample"):
            if scale or threshold is not None or data.dev_columns:
                raise InputError("data.dev_scale, dev_threshold and dev_columns describe your own file: set data.dev")
            return self._scored.get("sample", load_sample_pairs) if data.dev == "sample" else self.task(data.dev, data)
        if data.dev in TASKS:
            raise InputError(f"data.dev={data.dev} would select checkpoints on a test set. Score it with eval.tasks")
        if not Path(data.dev).expanduser().is_file():
            raise InputError(f"data.dev cannot be {data.dev!r}. Choose from: stsb_dev, sample, or a file that exists")
        if scale is None or threshold is None:
            raise InputError(
                f"State the scale of {data.dev} and the score above which a pair counts for alignment, "
                "as in 'data.dev_scale=[0,5]' data.dev_threshold=4"
            )
        arguments = (data.dev, scale, threshold, data.dev_columns)
        return self._scored.get(arguments, lambda: load_scored_pairs(*arguments))

    def overlap(self, corpus: Corpus, pairs: ScoredPairs) -> int:
        """How many of the pairs' sentences are also in the corpus."""
        return self._overlaps.get([corpus.digest, pairs.digest], lambda: corpus.overlap(pairs.sentences))

    def fitting_sentences(self, config: Config) -> list[str]:
        """For whitening or a flow: distinct sentences, from rows in a random order that no seed changes."""
        key = [config.post.fit_on, config.post.sentences, config.data.model_dump()]
        return self._fitting.get(key, lambda: _choose_fitting_sentences(config))


def _choose_fitting_sentences(config: Config) -> list[str]:
    post = config.post
    columns = config.data.columns if config.pairs.source == post.fit_on else None
    corpus = training_data.load_default(post.fit_on, config.data, columns)
    one_epoch = islice(batch_order(len(corpus), ROWS_AT_ONCE, seed=0), steps_per_epoch(len(corpus), ROWS_AT_ONCE))
    found: dict[str, None] = {}  # a set that keeps its order
    for rows in one_epoch:
        found |= dict.fromkeys(text for row in zip(*corpus.take(rows), strict=True) for text in row)
        if post.sentences and len(found) >= post.sentences:
            break
    return list(found)[: post.sentences]
