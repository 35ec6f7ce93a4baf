"""What is recorded of the data that a cell read: names, sizes and hashes, and never a sentence."""

from pydantic import Field

from experiments.records.base import Part, Record, is_none
from simcse_core.data.tasks import SAMPLE_DEV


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
        """The name of what was read, without what we derived: "SNLI" of "SNLI, entailment, cut to 100"."""
        return self.name.partition(",")[0]


class ScoredPairsFacts(SetFacts):
    sentences_in_train: int


class DataFacts(Part):
    train: CorpusFacts
    dev: ScoredPairsFacts  # the set that selects the checkpoint
    tests: dict[str, ScoredPairsFacts]
    post: SetFacts | None = Field(default=None, exclude_if=is_none)  # what whitening or a flow was fitted on

    @property
    def is_demonstration(self) -> bool:
        return self.dev.name == SAMPLE_DEV or self.train.origin == "sample"

    def with_tests(self, tests: dict[str, ScoredPairsFacts]) -> "DataFacts":
        return self.model_copy(update={"tests": self.tests | tests})


class Gold(Record):
    """gold/<hash>.json: a set's gold scores, which a report needs beside the stored predictions."""

    name: str
    credit: str
    threshold: float
    gold: list[float]
