"""What one cell leaves in its run folder."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import Field

from experiments.config.schema import Config
from experiments.records import upgrade
from experiments.records.base import Part, Record, is_empty, is_none
from experiments.records.data import DataFacts, TaskFacts
from experiments.records.hashing import digest
from experiments.records.manifest import Manifest
from experiments.records.private import PublicPaths, without_names

Moment = Literal["start", "best", "last"]  # step 0, the checkpoint selected on dev, and the last step

Identity = dict[str, Any]  # the job that a cell is, by key; its hash is the cell's id


def apart_from_seed(identity: Identity) -> Identity:
    """Return the part of an identity that all the cells of one arm share."""
    return identity | {"seed": None}


def hash_of_job(identity: Identity) -> str:
    """Hash what an arm's cells share, whichever version of the user's files they read."""
    return digest(apart_from_seed(identity) | {"reads": None})


def runs_a_model(augmenter: dict[str, Any] | None) -> bool:
    """Whether the augmenter with this identity runs a model, which can cost far more than the steps that it feeds."""
    return _has_setting(augmenter, "model")


def is_users_own(plug_in: dict[str, Any] | None) -> bool:
    """Whether the augmenter or method with this identity has code that is not ours."""
    return _has_setting(plug_in, "_source_")


def has_users_code(identity: Identity) -> bool:
    """Whether the cell runs a plug-in that is not ours, or a file of ours that was edited."""
    return "edits" in identity or is_users_own(identity.get("augmenter")) or is_users_own(identity.get("method"))


def _has_setting(plug_in: dict[str, Any] | None, name: str) -> bool:
    if plug_in is None:
        return False
    chained = plug_in["steps"] if plug_in.get("_target_") == "augment.Chain" else []
    return name in plug_in or any(_has_setting(step, name) for step in chained)


class Evaluation(Part):
    """The model on the dev set, at one step."""

    step: int
    dev: float | None  # its main score, such as Spearman, x 100; None if the embeddings collapsed
    beside: dict[str, float] = Field(default_factory=dict, exclude_if=is_empty)  # its further scores, such as AUC
    alignment: float
    uniformity: float
    collapsed: bool
    dev_set: str


class Cut(Part):
    """The distinct texts of a task that were too long for the model."""

    texts: int
    at_tokens: int


class TaskScores(Part):
    """One checkpoint's scores, by task. `beside` and `cut` list only the tasks that have something to tell."""

    scores: dict[str, float | None]
    beside: dict[str, dict[str, float]] = Field(default_factory=dict, exclude_if=is_empty)
    cut: dict[str, Cut] = Field(default_factory=dict, exclude_if=is_empty)

    @staticmethod
    def of(task: str, score: float | None, beside: dict[str, float], cut: Cut) -> "TaskScores":
        return TaskScores(
            scores={task: score}, beside={task: beside} if beside else {}, cut={task: cut} if cut.texts else {}
        )

    def only(self, tasks: list[str]) -> "TaskScores":
        fields = {name: getattr(self, name) for name in TaskScores.model_fields}
        return TaskScores(**{name: {t: own[t] for t in tasks if t in own} for name, own in fields.items()})

    def plus(self, other: "TaskScores") -> Self:
        fields = {name: getattr(self, name) | getattr(other, name) for name in TaskScores.model_fields}
        return self.model_copy(update=fields)


class Changed(Part):
    """The shares of the training text that the augmenter changed."""

    sentences: float
    words: float


class Hardware(Part):
    device: str
    cpu: str
    threads: int | None = None
    system: str | None = None
    matmul: str | None = Field(default=None, exclude_if=is_none)  # the library, where it is not torch's own choice

    @property
    def processor(self) -> str:
        return self.cpu if self.device == "cpu" else self.device


class Parameters(Part):
    """The size of a run's model."""

    encoder: int  # with its head and any adapter
    trained: int  # that the optimiser updated, with those of a second encoder or of the method


class Result(TaskScores, Record):
    """result.json, with the scores of the selected checkpoint. A cell is finished once this file exists."""

    id: str
    result_version: int
    dev_set: str
    start: Evaluation
    best: Evaluation
    last: Evaluation
    changed: Changed
    seconds: float
    seconds_per_step: float | None
    finished: str
    config: Config  # with `auto` and null resolved
    identity: Identity
    manifest: Manifest | None = Field(default=None, exclude_if=is_none)  # None from release 0.1.0
    data: DataFacts
    versions: dict[str, str]
    source: str | None = Field(default=None, exclude_if=is_none)  # a hash of our code
    hardware: Hardware
    parameters: Parameters | None = Field(default=None, exclude_if=is_none)  # None in older files
    # A GPU does not repeat a run. For each task, or "model", that was added by training the cell again to another
    # result: the score on dev of that second training.
    from_a_repeat: dict[str, float | None] = Field(default_factory=dict, exclude_if=is_empty)
    # For a 0.1.0 run of a sentence-transformers model: why its numbers are wrong, or "" if they are right.
    misread: str | None = Field(default=None, exclude_if=is_none)
    checksum: str | None = Field(default=None, exclude_if=is_none)  # `digest_of_scores`, as the file was written

    @classmethod
    def upgraded(cls, content: dict[str, Any]) -> dict[str, Any]:
        return upgrade.result(content)

    def at(self, moment: Moment) -> Evaluation:
        return getattr(self, moment)

    @property
    def is_from_before_manifests(self) -> bool:
        return self.manifest is None or self.manifest.adopted

    @property
    def outcome(self) -> tuple[Evaluation, Evaluation]:
        """The evaluations in which two runs agree, to the last bit, only if they trained the same model."""
        return self.best, self.last

    def digest_of_scores(self) -> str:
        evaluations = [[one.step, one.dev, one.alignment, one.uniformity] for one in (self.start, self.best, self.last)]
        return digest([evaluations, self.scores, self.beside])

    def for_tests(self, tests: Mapping[str, TaskFacts]) -> Self:
        """Drop the scores on any set that has the name of one of these tests, but other content."""
        others = {name for name, facts in self.data.tests.items() if tests.get(name, facts).hash != facts.hash}
        if not others:
            return self
        kept = self.only([name for name in self.scores if name not in others])
        facts = {name: facts for name, facts in self.data.tests.items() if name not in others}
        return self.model_copy(update=dict(kept) | {"data": self.data.model_copy(update={"tests": facts})})

    def made_public(self, paths: PublicPaths) -> Self:
        config = self.config.replace(wandb=self.config.wandb.replace(entity=None))
        return paths.record(self.model_copy(update={"config": config}))

    def without_its_model(self) -> Self:
        """Forget where the saved model came from, since that model is gone."""
        kept = {name: dev for name, dev in self.from_a_repeat.items() if name != "model"}
        return self.model_copy(update={"from_a_repeat": kept})

    def includes(self, other: "Result") -> bool:
        """Whether both are one and the same run, and this has at least the other's scores."""
        is_same_run = (self.finished, self.best) == (other.finished, other.best)
        return is_same_run and other.scores.items() <= self.for_tests(other.data.tests).scores.items()


class HistoryRow(Part):
    """A line of history.jsonl. Step 0 has no loss, and only a step that was evaluated has scores."""

    step: int
    loss: float | None = None
    grad_norm: float | None = None
    lr: float | None = None
    dev: float | None = None
    alignment: float | None = None
    uniformity: float | None = None
    collapsed: bool | None = None

    @property
    def is_evaluated(self) -> bool:
        return self.collapsed is not None

    def logged(self) -> dict[str, Any]:
        """Return the fields that this step has."""
        return self.model_dump(exclude_unset=True)


def evaluations_in(history: Iterable[HistoryRow]) -> dict[int, float | None]:
    """Return the score on dev at each evaluation that could select a checkpoint, by step."""
    return {row.step: row.dev for row in history if row.is_evaluated and row.step}


class Pause(Record):
    """paused.json: how far prune=true has trained a cell that is not finished."""

    dev: dict[int, float | None]  # by step, at each evaluation after step 0; None if the embeddings collapsed
    manifest: Manifest

    @property
    def step(self) -> int:
        return max(self.dev, default=0)


class Failure(Record):
    """failure.json: why the last attempt ended."""

    cause: str
    diverged: bool = False
    traceback: str = ""

    def made_public(self, paths: PublicPaths) -> Self:
        return self.model_copy(update={"cause": without_names(paths.text(self.cause)), "traceback": ""})
