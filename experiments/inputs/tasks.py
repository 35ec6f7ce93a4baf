"""The tasks that a config names: the one that selects the checkpoint, and those that are scored on it."""

from collections.abc import Callable
from pathlib import Path

from experiments.config.schema import Config, TaskSpec
from experiments.inputs import training_data
from experiments.inputs.memo import Memo
from simcse_core.data import classification_tasks, pair_tasks, retrieval_tasks
from simcse_core.data.classification_tasks import load_transfer
from simcse_core.data.rows import shards
from simcse_core.data.rows.splits import split_named
from simcse_core.data.rows.text import ReadOptions
from simcse_core.data.task_catalog import STANDARD_TESTS, TASKS, TRANSFER_DEV_TASKS
from simcse_core.errors import InputError
from simcse_core.evaluation import Task
from simcse_core.evaluation.classification import Classification

ENOUGH_ROWS = 1000  # to learn from: with fewer, the probe often stops before it has learnt


class Tasks:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self.warn = warn
        self.dev_selects = True  # false where a model is only scored
        self._loaded = Memo[Task]()
        self._shared = Memo[int]()

    def named(self, name: str, config: Config) -> Task:
        """A standard task, or one of the user's own."""
        if spec := config.eval.spec_of(name):
            reading = self._reading(config, spec)
            return self._loaded.get([spec.model_dump(), repr(reading)], lambda: self._advised(_load_own(spec, reading)))
        load = pair_tasks.load_sts if name in TASKS else load_transfer
        return self._loaded.get([name, config.data.dir], lambda: load(name, training_data.data_dir(config.data)))

    def _reading(self, config: Config, spec: TaskSpec | None) -> ReadOptions:
        """For a task of the user's own, or else for the file in `data.dev`."""
        split = "dev" if spec is None or spec.name == config.data.dev else "test"
        if spec and spec.split and not spec.beir_split:
            if not (named := split_named(spec.split)):
                raise InputError(f"The `split` of {spec.name} cannot be {spec.split!r}. Choose from: train, dev, test")
            split = named
        encoding = spec.encoding if spec and spec.encoding else config.data.encoding
        where = spec.where if spec and spec.where else {}
        return ReadOptions(encoding, split, not self.dev_selects, self.warn, where, is_task=True)

    def _advised(self, task: Task) -> Task:
        if task.kind == "similarity" and set(task.gold) == {0, 1}:
            self.warn(f"{task.name} has only 0 and 1. For average precision, make it a task of `kind: pairs`")
        if isinstance(task, Classification) and (rows := task.splits.count("train")) < ENOUGH_ROWS:
            self.warn(f"{task.name} has only {rows} rows to learn from, so the probe may stop before it has learnt")
        return task

    def dev(self, config: Config) -> Task:
        """The task that selects the checkpoint."""
        data, spec = config.data, config.eval.spec_of(config.data.dev)
        if data.dev in STANDARD_TESTS:
            raise InputError(f"data.dev={data.dev} would select checkpoints on a test set. Score it with eval.tasks")
        if spec and self.dev_selects and split_named(spec.beir_split or spec.split or "") == "test":
            rows = f"qrels/{spec.beir_split}.tsv" if spec.beir_split else "its test split"
            raise InputError(
                f"data.dev={data.dev} would select checkpoints on {rows}. Make a second task with `split: dev`"
            )
        if not spec and data.dev not in ("stsb_dev", "sample", *TRANSFER_DEV_TASKS):
            return self._dev_file(config)
        describe_test_file = data.test and not spec
        if data.dev_threshold is not None or ((data.dev_scale or data.dev_columns) and not describe_test_file):
            raise InputError("data.dev_scale, dev_threshold and dev_columns describe your own file: set data.dev")
        if data.dev == "sample":
            return self._loaded.get("sample", pair_tasks.load_sample_pairs)
        return self.named(data.dev, config)

    def _dev_file(self, config: Config) -> Task:
        data = config.data
        if not shards.exists(Path(data.dev).expanduser()):
            raise InputError(
                f"data.dev cannot be {data.dev!r}. Choose from: stsb_dev, sample, {', '.join(TRANSFER_DEV_TASKS)}, "
                "a task of your own with --config-dir, or a file that exists"
            )
        path, reading = Path(data.dev).expanduser(), self._reading(config, None)
        if data.dev_threshold is None and data.dev_scale != (0, 1):  # any other scale may be that of data.test
            either = (pair_tasks.name_of(path), path, data.dev_columns, None, reading)
            if (
                task := self._loaded.get(repr(either), lambda: pair_tasks.load_labelled_or_graded(*either))
            ).kind == "pairs":
                return task
        if data.dev_scale is None or data.dev_threshold is None:
            raise InputError(
                f"State the scale of {data.dev} and the score above which a pair counts for alignment, "
                "as in 'data.dev_scale=[0,5]' data.dev_threshold=4"
            )
        arguments = (data.dev, data.dev_scale, data.dev_threshold, data.dev_columns, reading)
        return self._loaded.get(repr(arguments), lambda: self._advised(pair_tasks.load_scored_pairs(*arguments)))

    def items_in_dev(self, test: Task, dev: Task) -> int:
        """How many of the test's items also select the checkpoint. An own test that mostly does is refused."""
        if test.name in TASKS and dev.name == "stsb_dev":  # which is known to have been drawn from the STS sets
            return 0

        def count() -> int:
            selecting = set(dev.items)
            if all(len(item) == 1 for item in test.items):  # a query, say, that is one half of a pair in dev
                selecting = {frozenset([text]) for item in selecting for text in item}
            return sum(item in selecting for item in test.items)

        shared, items = self._shared.get([test.digest, dev.digest], count), len(test.gold)
        if shared > items / 2 and test.name not in TASKS:
            raise InputError(
                f"{shared:,} of the {items:,} items of {test.name} are also in data.dev, which selects the checkpoint. "
                "A test must not select: give data.dev other items, or leave this test out"
            )
        return shared


def _load_own(spec: TaskSpec, reading: ReadOptions) -> Task:
    name, path = spec.name, Path(spec.path)
    if split := spec.beir_split:
        if spec.columns:
            raise InputError(f"{name} is a BEIR folder, whose columns are fixed. Leave `columns` out")
        return retrieval_tasks.load_beir(name, path, split, reading)
    if spec.kind == "retrieval":
        return retrieval_tasks.load_query_pairs(name, path, spec.columns, reading)
    if spec.kind == "auto":
        return pair_tasks.load_labelled_or_graded(name, path, spec.columns, spec.scale, reading)
    if spec.kind == "pairs":
        return pair_tasks.load_labelled_pairs(name, path, spec.columns, reading)
    if spec.kind == "classification":
        return classification_tasks.load_classification(
            name, path, spec.columns, Path(spec.train) if spec.train else None, reading
        )
    return pair_tasks.load_similarity(name, path, spec.columns, spec.scale, spec.threshold, reading)
