"""Load the tasks that a config names: the one that selects the checkpoint, and those that are scored on it."""

from collections.abc import Callable
from pathlib import Path

from experiments.config.schema import Config, TaskSpec
from experiments.inputs import training_data
from simcse_core.data import classification_tasks, pair_tasks, retrieval_tasks
from simcse_core.data.classification_tasks import load_transfer
from simcse_core.data.rows import shards
from simcse_core.data.rows.splits import split_named
from simcse_core.data.rows.text import ReadOptions
from simcse_core.data.task_catalog import STANDARD_TESTS, TASKS, TRANSFER_DEV_TASKS
from simcse_core.errors import InputError
from simcse_core.evaluation import Task

Warn = Callable[[str], None]


def load_task(name: str, config: Config, warn: Warn, selects_on_dev: bool = True) -> Task:
    """Load a standard task or one of the user's own. `selects_on_dev` is false where a model is only scored."""
    if spec := config.eval.spec_of(name):
        return _with_advice(_load_own(spec, _read_options(config, spec, warn, selects_on_dev)), warn)
    load = pair_tasks.load_sts if name in TASKS else load_transfer
    return load(name, training_data.data_dir(config.data))


def load_dev(config: Config, warn: Warn, selects_on_dev: bool = True) -> Task:
    """Load the task that selects the checkpoint."""
    data, spec = config.data, config.eval.spec_of(config.data.dev)
    if data.dev in STANDARD_TESTS:
        raise InputError(f"data.dev={data.dev} would select checkpoints on a test set. Score it with eval.tasks")
    if spec and selects_on_dev and split_named(spec.beir_split or spec.split or "") == "test":
        rows = f"qrels/{spec.beir_split}.tsv" if spec.beir_split else "its test split"
        raise InputError(
            f"data.dev={data.dev} would select checkpoints on {rows}. Make a second task with `split: dev`"
        )
    if not spec and data.dev not in ("stsb_dev", "sample", *TRANSFER_DEV_TASKS):
        return _load_dev_file(config, _read_options(config, None, warn, selects_on_dev))
    describe_test_file = data.test and not spec
    if data.dev_threshold is not None or ((data.dev_scale or data.dev_columns) and not describe_test_file):
        raise InputError("data.dev_scale, dev_threshold and dev_columns describe your own file: set data.dev")
    if data.dev == "sample":
        return pair_tasks.load_sample_pairs()
    return load_task(data.dev, config, warn, selects_on_dev)


def count_items_in_dev(test: Task, dev: Task) -> int:
    """Count the test's items that also select the checkpoint. Refuse a user's test if that is most of them."""
    if test.name in TASKS and dev.name == "stsb_dev":  # STS-B is known to have been drawn from the STS sets
        return 0
    selecting = set(dev.items)
    if all(len(item) == 1 for item in test.items):  # a query, say, may be one half of a pair in dev
        selecting = {frozenset([text]) for item in selecting for text in item}
    shared, items = sum(item in selecting for item in test.items), len(test.gold)
    if shared > items / 2 and test.name not in TASKS:
        raise InputError(
            f"{shared:,} of the {items:,} items of {test.name} are also in data.dev, which selects the checkpoint. "
            "A test must not select: give data.dev other items, or leave this test out"
        )
    return shared


def _read_options(config: Config, spec: TaskSpec | None, warn: Warn, selects_on_dev: bool) -> ReadOptions:
    """Say how to read a task of the user's own or, with no `spec`, the file in `data.dev`."""
    split = "dev" if spec is None or spec.name == config.data.dev else "test"
    if spec and spec.split and not spec.beir_split:
        if not (named := split_named(spec.split)):
            raise InputError(f"The `split` of {spec.name} cannot be {spec.split!r}. Choose from: train, dev, test")
        split = named
    encoding = spec.encoding if spec and spec.encoding else config.data.encoding
    where = spec.where if spec and spec.where else {}
    subsets = spec.subset if spec and spec.subset else []
    return ReadOptions(encoding, split, not selects_on_dev, warn, where, is_task=True, subsets=subsets)


def _with_advice(task: Task, warn: Warn) -> Task:
    if task.kind == "similarity" and set(task.gold) == {0, 1}:
        warn(f"{task.name} has only 0 and 1. For average precision, make it a task of `kind: pairs`")
    return task


def _load_dev_file(config: Config, options: ReadOptions) -> Task:
    data = config.data
    if not shards.exists(path := Path(data.dev).expanduser()):
        raise InputError(
            f"data.dev cannot be {data.dev!r}. Choose from: stsb_dev, sample, {', '.join(TRANSFER_DEV_TASKS)}, "
            "a task of your own with --config-dir, or a file that exists"
        )
    if data.dev_threshold is None and data.dev_scale != (0, 1):  # any other scale may be that of data.test
        task = pair_tasks.load_pairs(pair_tasks.name_of(path), path, "auto", data.dev_columns, options=options)
        if task.kind == "pairs":
            return task
    if data.dev_scale is None or data.dev_threshold is None:
        raise InputError(
            f"State the scale of {data.dev} and the score above which a pair counts for alignment, "
            "as in 'data.dev_scale=[0,5]' data.dev_threshold=4"
        )
    scored = pair_tasks.load_scored_pairs(data.dev, data.dev_scale, data.dev_threshold, data.dev_columns, options)
    return _with_advice(scored, options.warn)


def _load_own(spec: TaskSpec, options: ReadOptions) -> Task:
    name, path = spec.name, Path(spec.path)
    if split := spec.beir_split:
        if spec.columns:
            raise InputError(f"{name} is a BEIR folder, whose columns are fixed. Leave `columns` out")
        return retrieval_tasks.load_beir(name, path, split, options)
    if spec.kind == "retrieval":
        return retrieval_tasks.load_query_pairs(name, path, spec.columns, options)
    if spec.kind == "classification":
        return classification_tasks.load_classification(
            name, path, spec.columns, Path(spec.train) if spec.train else None, options
        )
    return pair_tasks.load_pairs(name, path, spec.kind, spec.columns, spec.scale, spec.threshold, options)
