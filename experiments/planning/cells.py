"""Make a cell of a config: check all that it will read, resolve its settings, and hash them."""

from dataclasses import dataclass

from experiments.config.schema import Config
from experiments.inputs import Inputs
from experiments.inputs.pinning import pin_parts_elsewhere
from experiments.inputs.recording import Recording
from experiments.planning.edits import edits_that_count
from experiments.planning.identity import identity_of, readable_name
from experiments.planning.resolve import resolve
from experiments.records.data import CorpusFacts, DataFacts, SetFacts, TaskFacts
from experiments.records.hashing import digest
from experiments.records.run import Identity, has_code_of_a_user
from simcse_core.errors import InputError
from simcse_core.evaluation import Task
from simcse_core.settings import Pooler
from simcse_core.training import gradient


@dataclass(frozen=True)
class Cell:
    """One arm at one seed."""

    id: str  # the same as `key`, unless `StoredRuns.settle` finds otherwise
    key: str  # the hash of the job alone, which a worker can check without the store
    name: str
    config: Config  # with `auto` and null resolved
    identity: Identity
    data: DataFacts
    shared_poolers: tuple[Pooler, ...] = ()  # of the untrained cells with which it shares its embeddings, if any

    @property
    def steps(self) -> int:
        return self.config.train.max_steps or 0

    @property
    def tasks(self) -> list[str]:
        """The sets to score on the selected checkpoint, besides the one that selects it."""
        return list(self.data.tests)


def make_cell(config: Config, inputs: Inputs) -> Cell:
    data = _data_facts(config, inputs)
    augmenter = inputs.augmenters.identity(config)
    pinned, model = inputs.models.pinned(config), inputs.models.facts(config)
    if config.post.kind == "whitening" and data.post and data.post.rows <= model.width:
        raise InputError(f"Whitening {model.width} dimensions needs more than {data.post.rows} sentences")
    corpus, labelled = inputs.data.corpus(config), inputs.methods.needs_labels(config)
    _check_vocabulary(config, inputs, data)
    resolved = resolve(config, model, corpus, pinned.revision, labelled)
    fingerprints = {
        "model": pinned.fingerprint,
        "model.own_head": model.own_head,
        "augmenter": augmenter,
        "data.train": data.train.hash,
        "data.dev": data.dev.hash,
        "processes": gradient.world()[1],
    }
    if config.is_trained and not config.has_implied_method:
        method = inputs.methods.of(config)
        if method.needs_hard_negatives and not resolved.pairs.hard_negatives:
            raise InputError(f"method={config.method.name} needs hard negatives: use pairs=supervised, with triplets")
        fingerprints["method"] = inputs.methods.identity(config)
    if model.has_parts_elsewhere:
        fingerprints["model.parts"] = pin_parts_elsewhere(config.model.name, pinned.revision)
    if data.post:
        fingerprints["data.post"] = data.post.hash
    identity = identity_of(resolved, fingerprints)
    method_file = inputs.methods.file_of(config) if config.is_trained else None
    if edits := edits_that_count(bool(identity.get("augmenter")), method_file, has_code_of_a_user(identity)):
        identity["edits"] = edits
    return Cell(digest(identity), digest(identity), readable_name(resolved), resolved, identity, data)


def read_while_planning(config: Config, inputs: Inputs) -> dict[str, Recording]:
    """What each plug-in read as it was first built. A library may keep a file in memory, and open it only then."""
    if not config.is_trained:
        return {}
    tried = inputs.augmenters.tried(config)
    return ({"augmenter": tried.recording} if tried else {}) | {"method": inputs.methods.of(config).recording}


def _check_vocabulary(config: Config, inputs: Inputs, data: DataFacts) -> None:
    model, tokenizer = config.model.name, inputs.models.tokenizer(config)
    if config.is_trained:
        inputs.vocabulary.check(model, tokenizer, inputs.data.corpus(config))
    for task in (inputs.tasks.dev(config), *(inputs.tasks.named(name, config) for name in data.tests)):
        inputs.vocabulary.check(model, tokenizer, task)


def _data_facts(config: Config, inputs: Inputs) -> DataFacts:
    dev, corpus = inputs.tasks.dev(config), inputs.data.corpus(config)
    # A standard dev set may be listed among the tasks. One of the user's own is taken for a test there, and refused.
    names = [name for name in config.eval.tasks or [] if name != dev.name or config.eval.spec_of(name)]
    tests = [inputs.tasks.named(name, config) for name in names]

    def facts_of(task: Task, items_in_dev: int = 0) -> TaskFacts:
        is_own = config.eval.spec_of(task.name) is not None
        return TaskFacts(
            name=task.name,
            rows=len(task.gold),
            hash=task.digest,
            sentences_in_train=inputs.data.overlap(corpus, task),
            kind=task.kind,
            own_texts=len(set(task.sentences)) if is_own else None,
            items_in_dev=items_in_dev,
        )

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
        sentences = inputs.data.fitting_sentences(config)
        post = SetFacts(name=config.post.fit_on, rows=len(sentences), hash=digest(sentences))
    of_tests = {task.name: facts_of(task, inputs.tasks.items_in_dev(task, dev)) for task in tests}
    return DataFacts(train=train, dev=facts_of(dev), tests=of_tests, post=post)
