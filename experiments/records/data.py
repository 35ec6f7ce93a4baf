"""What is recorded of the data that a cell read: names, sizes and hashes, and never a sentence."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from experiments.records import upgrade
from experiments.records.base import Part, Record, is_empty, is_none
from experiments.records.features import Subsets, features_of
from simcse_core.data.task_catalog import KINDS, SAMPLE_DEV, Kind

if TYPE_CHECKING:
    from simcse_core.evaluation import Task


class SetFacts(Part):
    name: str
    rows: int
    hash: str


class CorpusFacts(SetFacts):
    columns: int
    duplicates: int
    skipped: int

    @property
    def origin(self) -> str:
        """The name of the source alone: "SNLI" for "SNLI, entailment, cut to 100"."""
        return self.name.partition(",")[0]


class TaskFacts(SetFacts):
    """`rows` counts the scored items. A field at its default is not stored, so studies keep their hashes."""

    sentences_in_train: int
    kind: str = Field(default="similarity", exclude_if=lambda kind: kind == "similarity")
    own_texts: int | None = Field(default=None, exclude_if=is_none)  # distinct ones, if it is the user's own task
    probe_converges: bool = Field(default=False, exclude_if=is_empty)
    items_in_dev: int = Field(default=0, exclude_if=is_empty)
    # The scored rows that release 0.1.0 also let the probe learn from.
    rows_also_in_train: int = Field(default=0, alias="items_learnt", exclude_if=is_empty)

    @property
    def is_own(self) -> bool:
        return self.own_texts is not None

    @property
    def has_an_unsteady_probe(self) -> bool:
        """Whether an earlier release scored this task of the user's with SentEval's probe, which stops early."""
        return self.is_own and self.kind == "classification" and not self.probe_converges

    @property
    def scored_by(self) -> Kind:
        return KINDS[self.kind]


class DataFacts(Part):
    train: CorpusFacts
    dev: TaskFacts  # the set that selects the checkpoint
    tests: dict[str, TaskFacts]
    post: SetFacts | None = Field(default=None, exclude_if=is_none)  # what whitening or a flow was fitted on

    @property
    def is_demonstration(self) -> bool:
        return self.dev.name == SAMPLE_DEV or self.train.origin == "sample"

    def with_tests(self, tests: dict[str, TaskFacts]) -> "DataFacts":
        return self.model_copy(update={"tests": self.tests | tests})


class Gold(Record):
    """gold/<hash>.json: a set's gold scores, which a report needs beside the stored predictions."""

    name: str
    credit: str
    threshold: float
    gold: list[float]
    # For each item that repeats an earlier one, the index of the first. Release 0.1.0 stored neither of these two.
    repeats: dict[int, int] = Field(default_factory=dict, exclude_if=is_empty)
    chance: dict[str, float] = Field(default_factory=dict, exclude_if=is_empty)  # see `Task.chance`
    # What `simcse compare` slices by: `features_of` each item, and its subsets by column. Earlier releases lack them.
    features: dict[str, list[int]] = Field(default_factory=dict, exclude_if=is_empty)
    subsets: dict[str, Subsets] = Field(default_factory=dict, exclude_if=is_empty)

    @classmethod
    def upgraded(cls, content: dict[str, Any]) -> dict[str, Any]:
        return upgrade.gold(content)

    @model_validator(mode="after")
    def _describes_every_item(self) -> Self:
        by_item = [*self.features.values(), *(subsets.of_items for subsets in self.subsets.values())]
        if any(len(values) != len(self.gold) for values in by_item):
            raise ValueError("a feature or a subset is not given for each item")
        return self

    @classmethod
    def of(cls, task: "Task") -> "Gold":
        first: dict[frozenset[str], int] = {}
        repeats = {i: first[item] for i, item in enumerate(task.items) if first.setdefault(item, i) != i}
        facts = {"name": task.name, "credit": task.credit, "threshold": task.threshold, "gold": task.gold}
        facts |= {"repeats": repeats, "chance": task.chance, "features": features_of(task.kind, task.item_texts)}
        return cls.model_validate(facts | {"subsets": {name: Subsets.of(of) for name, of in task.subsets.items()}})

    def with_slices_of(self, other: "Gold") -> "Gold":
        """Add the features and subsets of another record of the same items."""
        return self.model_copy(update={"features": other.features, "subsets": self.subsets | other.subsets})

    def says_the_same_as(self, other: "Gold") -> bool:
        """Whether two records agree on their items. One set may be known by several names."""
        return self.model_dump(exclude={"name", "credit"}) == other.model_dump(exclude={"name", "credit"})

    def first_copies(self) -> list[int]:
        """For each item, return the index of the first item that has the same texts."""
        return [self.repeats.get(i, i) for i in range(len(self.gold))]
