"""Load each cell's inputs. What several cells share is loaded once."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from experiments.config.schema import Config
from experiments.inputs import eval_tasks, models, training_data, vocabulary
from experiments.inputs.inspection import Inspection, Warn, cache_key
from experiments.inputs.memo import Memo
from experiments.inputs.models import ModelFacts, Templates
from experiments.inputs.plug_ins import augmenters, methods
from experiments.inputs.plug_ins.augmenters import CheckedAugmenter
from experiments.inputs.plug_ins.methods import CheckedMethod
from experiments.inputs.plug_ins.recording import Recording
from experiments.inputs.plug_ins.targets import Identities
from experiments.inputs.plug_ins.user_code import UserCode
from experiments.records.data import CorpusFacts, DataFacts, SetFacts, TaskFacts
from experiments.records.hashing import digest
from experiments.records.run import Identity, runs_a_model
from simcse_core import shipped
from simcse_core.data import hub
from simcse_core.data.corpus import Corpus
from simcse_core.data.false_negatives import FalseNegatives
from simcse_core.errors import InputError
from simcse_core.evaluation import Task
from simcse_core.evaluation.classification import Classification

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    """All that one cell reads, loaded and checked."""

    corpus: Corpus  # the rows to train on
    dev: Task  # selects the checkpoint
    tests: dict[str, Task]  # scored on that checkpoint
    fitting_sentences: list[str]  # for whitening or a flow, and otherwise empty
    data_facts: DataFacts  # what a run records of the corpus, the tasks and those sentences
    share_cut: float | None  # of the training texts, by train.max_length; None if nothing is trained
    masks_false_negatives: bool  # `loss.mask_false_negatives`, and false wherever it would change nothing
    model: ModelFacts
    augmenter: CheckedAugmenter | None  # None if the text is not augmented
    method: CheckedMethod | None  # None if nothing is trained
    plug_in_identities: dict[str, Identity]  # under "augmenter" and "method"
    user_code: UserCode  # from which a cell builds its own augmenter and method

    @property
    def has_labels(self) -> bool:
        """Whether the corpus's third column has labels, and not hard negatives."""
        return self.method is not None and self.method.needs_labels

    @property
    def recordings(self) -> dict[str, Recording]:
        """What each plug-in read as it was first built. A library may keep a file in memory, and open it only then."""
        if self.method is None:
            return {}
        of_augmenter = {"augmenter": self.augmenter.recording} if self.augmenter else {}
        return of_augmenter | {"method": self.method.recording}


class Loader:
    """There is one for each command, and one in each worker. Use it in a `with` block."""

    def __init__(self, user_folders: Sequence[Path], uses_cached_facts: bool = False) -> None:
        """With `uses_cached_facts`, a model that an earlier command inspected is not loaded until `load_models`."""
        _warn_of_edited_copies(user_folders)
        self._uses_cached_facts = uses_cached_facts
        self._inspections = Memo()
        self.user_code = UserCode(user_folders)
        self._identities = Identities(self.user_code)
        self._memo = Memo()
        self.warn = cache(log.warning)  # so that each warning is given once
        self._fetched_models: set[object] = set()
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def load(self, config: Config) -> Inputs:
        """The files of the model and the plug-ins are hashed at each call, so that a change to them is noticed."""
        dev, corpus = self.dev(config), self.corpus(config)
        tests = {task.name: task for task in (self.task(name, config) for name in _test_names(config, dev))}
        sentences = self.fitting_sentences(config)
        data_facts = self._data_facts(config, corpus, dev, tests, sentences)
        augmenter, model, method = self.augmenter(config), self.model(config), self.method(config)

        tokenised: list[Corpus | Task] = [corpus] if config.is_trained else []
        inspection = self._inspection(config)
        for texts in (*tokenised, dev, *tests.values()):
            vocabulary.warn_if_many_unknown(inspection.share_unknown(texts), config.model.name, texts, self.warn)
        share_cut = None
        if method:
            counts = self.token_counts(config)
            share_cut = sum(count > config.train.max_length for count in counts) / len(counts)

        identities = {}
        if augmenter:
            identities["augmenter"] = augmenters.identity_of(config.pairs.augmenter, self._identities)
        if method:
            identities["method"] = methods.identity_of(config.method.spec, self._identities)
        masks = self.has_false_negatives_to_mask(config) and self._method_takes_the_mask(config)
        plug_ins = augmenter, method, identities, self.user_code
        return Inputs(corpus, dev, tests, sentences, data_facts, share_cut, masks, model, *plug_ins)

    def has_false_negatives_to_mask(self, config: Config) -> bool:
        """Whether the settings ask for a mask, and the data could fill it. A classifier of pairs has no negatives."""
        method, asked = self.method(config), config.loss.mask_false_negatives
        if method is None or method.needs_labels or not asked:
            return False
        if asked == "auto":
            if not config.has_own_corpus:
                return False
            whole = self.corpus(config.replace(data=config.data.replace(rows=None)))
            if hub.is_a_file_of_the_paper(whole.name, whole.table.num_rows):
                return False
        corpus = self.corpus(config)
        key = ["false negatives", corpus.digest, corpus.window]
        return self._memo.call(key, lambda: FalseNegatives(corpus).can_occur)

    def _method_takes_the_mask(self, config: Config) -> bool:
        if (method := self.method(config)) and method.masks_false_negatives:
            return True
        if config.loss.mask_false_negatives is True:
            raise InputError(f"loss.mask_false_negatives=true needs a loss that uses the mask. {how_to_mask(config)}")
        return False

    def corpus(self, config: Config) -> Corpus:
        method = self.method(config)
        with_labels = method is not None and method.needs_labels
        pairs = config.pairs.model_dump(include={"source", "window", "hard_negatives", "label"})
        key = ["corpus", pairs, config.data.model_dump(), with_labels, bool(config.data.where) and config.is_trained]
        return self._memo.call(key, training_data.load_corpus, config, with_labels, self.warn)

    def token_counts(self, config: Config) -> list[int]:
        """Return the lengths of a sample of the training texts."""
        corpus, method = self.corpus(config), self.method(config)
        columns = 2 if method and method.needs_labels else corpus.width
        return self._inspection(config).token_counts(corpus, columns)

    def fitting_sentences(self, config: Config) -> list[str]:
        if config.post.kind == "none":
            return []
        post = config.post.model_dump(include={"fit_on", "sentences"})
        key = ["fitting", post, config.pairs.source, config.data.model_dump(), config.is_trained]
        return self._memo.call(key, training_data.load_fitting_sentences, config, self.warn)

    def dev(self, config: Config) -> Task:
        return self._memo.call(_task_key(None, config), eval_tasks.load_dev, config, self.warn)

    def task(self, name: str, config: Config) -> Task:
        return self._memo.call(_task_key(name, config), eval_tasks.load_task, name, config, self.warn)

    def model(self, config: Config) -> ModelFacts:
        models.warn_of_device(config, self.warn)
        facts, warnings = self._inspection(config).facts_and_warnings()
        for warning in warnings:
            self.warn(warning)
        return facts

    def templates(self, config: Config) -> Templates:
        return self._inspection(config).load()

    def load_models(self) -> None:
        """Load and check each model that has been asked about. Call this before any is trained."""
        for inspection in self._inspections.results():
            inspection.load()

    def _inspection(self, config: Config) -> Inspection:
        files = (models.pinned(config), config.model.trust_remote_code)
        uses = [bool(config.loss.mlm_weight), config.is_trained, config.train.layer_decay != 1]
        key = ["model", files, config.model.model_dump(), config.post.kind, config.post.pooler, uses]

        def inspect(warn: Warn) -> tuple[ModelFacts, Templates]:
            found = models.inspect(config, warn, is_fetched=files in self._fetched_models)
            self._fetched_models.add(files)
            return found

        def key_in_cache() -> str | None:
            return cache_key(config, key) if self._uses_cached_facts else None

        return self._inspections.call(key, Inspection, inspect, key_in_cache)

    def method(self, config: Config) -> CheckedMethod | None:
        if not config.is_trained:
            return None
        return self._memo.call(["method", config.method.spec], methods.check, config, self._identities)

    def augmenter(self, config: Config) -> CheckedAugmenter | None:
        if not config.pairs.augmenter:
            return None

        def check() -> CheckedAugmenter:
            self._undo.enter_context(augmenters.nltk_data_on_path(config.data.dir))
            return augmenters.check(config, self.corpus(config), self._identities)

        return self._memo.call(["augmenter", config.pairs.augmenter], check)

    def augmenter_seconds(self, config: Config) -> float:
        """Time what the augmenter adds to a step. Only one that runs a model adds much, so any other counts as 0."""
        spec = config.pairs.augmenter
        if not (spec and config.is_trained and runs_a_model(augmenters.identity_of(spec, self._identities))):
            return 0.0
        arguments = config, self.augmenter(config), self.corpus(config), self.user_code
        texts = config.train.batch_size * (2 if config.pairs.views == "both" else 1)
        return texts * self._memo.call(["seconds", spec], augmenters.seconds_a_text, *arguments)

    def _data_facts(
        self, config: Config, corpus: Corpus, dev: Task, tests: dict[str, Task], fitting_sentences: list[str]
    ) -> DataFacts:
        def facts_of(task: Task, items_in_dev: int) -> TaskFacts:
            has_own_probe = isinstance(task, Classification) and task.converges
            # The rows that such a probe only learns from are in a file of their own, and are not scored.
            texts = [text for item in task.item_texts for text in item] if has_own_probe else task.sentences
            in_train = self._memo.call(["overlap", corpus.digest, task.digest], corpus.overlap, texts)
            return TaskFacts(
                name=task.name,
                rows=len(task.gold),
                hash=task.digest,
                sentences_in_train=in_train,
                kind=task.kind,
                own_texts=len(set(texts)) if config.eval.spec_of(task.name) else None,
                probe_converges=has_own_probe,
                items_in_dev=items_in_dev,
            )

        def items_in_dev(test: Task) -> int:
            key = ["items in dev", test.name, test.digest, dev.name, dev.digest]
            return self._memo.call(key, eval_tasks.count_items_in_dev, test, dev)

        train = CorpusFacts(
            name=corpus.name,
            rows=len(corpus),
            hash=corpus.digest,
            columns=corpus.width,
            duplicates=corpus.duplicates,
            skipped=corpus.skipped,
        )
        post = None
        if config.post.kind != "none":
            post = SetFacts(name=config.post.fit_on, rows=len(fitting_sentences), hash=digest(fitting_sentences))
        of_tests = {name: facts_of(test, items_in_dev(test)) for name, test in tests.items()}
        return DataFacts(train=train, dev=facts_of(dev, 0), tests=of_tests, post=post)


def how_to_mask(config: Config) -> str:
    return (
        f"For method={config.method.name}, add the parameter false_negatives=None to its function, or set "
        "masks_false_negatives = True in a class that reads step.false_negatives"
    )


def _test_names(config: Config, dev: Task) -> list[str]:
    """List the test tasks. Skip a standard dev set, but keep a user's, so that the check of overlap refuses it."""
    return [name for name in config.eval.tasks or [] if name != dev.name or config.eval.spec_of(name)]


def _task_key(name: str | None, config: Config) -> list[object]:
    """List the settings that decide how a task is read. The name None stands for `data.dev`."""
    spec = config.eval.spec_of(name or config.data.dev)
    used = {"dir", "dev", "encoding"} | (set() if name else {"test", "dev_scale", "dev_threshold", "dev_columns"})
    return ["task", name, spec and spec.model_dump(), config.data.model_dump(include=used)]


def _warn_of_edited_copies(folders: Sequence[Path]) -> None:
    if edited := [path for folder in folders for path in shipped.edited_copies_in(folder)]:
        in_all = f" ({len(edited)} files differ)" if len(edited) > 1 else ""
        log.warning(
            f"{edited[0]} differs from the installed copy, which is used{in_all}. To use yours: pip install -e ."
        )
