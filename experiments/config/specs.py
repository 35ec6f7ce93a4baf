"""The types of a study's file, a task's file and a recipe's cautions."""

import re
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from experiments.config.latex_labels import checked_latex
from experiments.config.section import Count, Encoding, Names, Natural, Positive, Section, one_or_many
from simcse_core.data.task_catalog import AVERAGES, STANDARD_TASKS, STANDARD_TESTS
from simcse_core.errors import check_choice

DEFAULT_MARGIN = 1.0
UNTRAINED = "untrained"  # as a baseline, the model that each arm started from


class Block(Section):
    """A part of a `Layout`: a list of `arms` with one column for each metric, or a grid of `rows` and `columns`."""

    title: str = ""
    arms: Names = Field(default_factory=list)
    columns: Names = Field(default_factory=list)  # the grid's column headings
    rows: dict[str, Annotated[list[str | None], one_or_many]] = Field(default_factory=dict)  # by label, each cell's arm

    @model_validator(mode="after")
    def _is_a_list_or_a_grid(self) -> Self:
        if bool(self.arms) == bool(self.rows or self.columns):
            raise ValueError("A block of the layout has either `arms`, or `columns` and `rows`")
        for label, arms in self.rows.items():
            if len(arms) != len(self.columns):
                raise ValueError(f"The layout's row {label!r} needs an arm, or null, for each of its `columns`")
        return self


class Layout(Section):
    """Where each arm stands in the table that is typeset for a paper."""

    title: str = ""  # the heading of the column of arms' labels
    metrics: Names = Field(default_factory=list)  # the columns of a list of arms; a grid shows the first
    best_in: Literal["table", "block", "column"] = "table"  # which scores of one metric compete to be bold
    blocks: list[Block] = Field(default_factory=list)  # an arm that is in no block is listed last

    @property
    def arms(self) -> list[str]:
        in_grids = [arm for block in self.blocks for arms in block.rows.values() for arm in arms if arm]
        return [arm for block in self.blocks for arm in block.arms] + in_grids


class IndependentRun(Section):
    """Someone else's run of an arm, under the paper's recipe."""

    by: str  # its credit
    scores: dict[Count, float]  # on STS-B dev, by step


class ArmSpec(Section):
    """One row of a study's table."""

    label: str | None = None
    latex: Annotated[str, AfterValidator(checked_latex)] | None = None  # stands for the label in LaTeX tables
    overrides: Names = Field(default_factory=list)
    paper: float | dict[str, float] = Field(default_factory=dict)  # the published score on STS-B dev, or by task
    independent: list[IndependentRun] = Field(default_factory=list)
    scales: Names | None = None  # the only scales at which the arm runs

    @property
    def paper_scores(self) -> dict[str, float]:
        return self.paper if isinstance(self.paper, dict) else {"stsb_dev": self.paper}


class Claim(Section):
    """Every arm in `higher` is above every arm in `lower` on the metric; or each arm in `order` is above the next."""

    text: str
    higher: Names = Field(default_factory=list)
    lower: Names = Field(default_factory=list)
    order: Names = Field(default_factory=list)
    metric: str = "dev"  # or alignment, uniformity, a task, an average such as avg, or test for `data.test`
    checkpoint: Literal["best", "last"] = "best"
    margin: Positive | None = Field(default=None, exclude_if=lambda margin: margin is None)  # overrides the study's

    @property
    def comparisons(self) -> list[tuple[str, str]]:
        return [(high, low) for high in self.higher for low in self.lower] + list(pairwise(self.order))

    @property
    def is_on_own_task(self) -> bool:
        return self.metric not in ("dev", "alignment", "uniformity", *AVERAGES, *STANDARD_TASKS)

    def can_be_tested(self, arms: Collection[str | None]) -> bool:
        """Return whether these arms include both sides of at least one comparison."""
        return any(higher in arms and lower in arms for higher, lower in self.comparisons)


Seeds = Annotated[list[Natural], Field(min_length=1)]
Search = dict[str, Annotated[list[Any], Field(min_length=1)] | str]  # each key's values, or a Hydra range


class TuningSpec(Section):
    """The hyperparameter search that every arm gets, on seeds that the table does not use."""

    search: Annotated[Search, Field(min_length=1)]
    by_scale: dict[str, Search] = Field(default_factory=dict)  # values that replace those of `search`, by scale
    trials: Count | None = None  # how many points to try; None tries every combination
    seeds: Seeds = Field(default_factory=lambda: [100])

    def search_at(self, scale: str) -> Search:
        return self.search | self.by_scale.get(scale, {})

    @model_validator(mode="after")
    def _can_be_searched(self) -> Self:
        for key, values in (item for search in (self.search, *self.by_scale.values()) for item in search.items()):
            if isinstance(values, str) and self.trials is None:
                raise ValueError(f"tuning needs a list of values for {key}, or `trials` to draw from {values!r}")
            if key in ("seed", "seeds") or key.startswith(("data.dev", "data.test", "eval.tasks")):
                raise ValueError(f"tuning cannot search {key}: every point must be scored alike")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("tuning.seeds repeats a seed, which would count one run twice")
        return self


class StudySpec(Section):
    """A file in conf/study/."""

    title: str | None = None
    trial: bool = False  # whether it is one of our own trials, which are listed apart from the paper's tables
    source: str | None = None  # the paper's table or figure
    overrides: Names = Field(default_factory=list)  # applied to every arm
    seeds: dict[str, Seeds] = Field(default_factory=dict)  # by scale; they replace that scale's default seeds
    tasks: Names = Field(default_factory=list)  # sets eval.tasks; scale=sample scores only the user's own tasks
    optional_tasks: Names = Field(default_factory=list)  # further tasks, skipped with a warning if they cannot be read
    axis: str | None = None  # the key against which the score is plotted
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)  # tried for every arm
    tuning: TuningSpec | None = None
    adapts: bool = False  # fit the arms to the user's data, and keep the best model; see planning/adapting.py
    paper_note: str | None = None  # where the arms' `paper` numbers come from, if not from the SimCSE paper
    margin: Positive = DEFAULT_MARGIN  # the smallest difference between two scores that matters
    layout: Layout | None = None
    equal_rows: Names = Field(default_factory=list)  # arms whose data is cut to the size of the smallest
    arms: Annotated[dict[str, ArmSpec], Field(min_length=1)]
    claims: list[Claim] = Field(default_factory=list)

    @property
    def labels(self) -> dict[str, str]:
        return {name: arm.label or name for name, arm in self.arms.items()}

    @property
    def latex_labels(self) -> dict[str, str]:
        return {name: arm.latex for name, arm in self.arms.items() if arm.latex}

    @model_validator(mode="after")
    def _claims_name_arms(self) -> Self:
        if self.grid and self.tuning:
            raise ValueError("A study has `grid` or `tuning`, not both")
        if self.adapts and (UNTRAINED not in self.arms or not self.tuning):
            raise ValueError(f"A study with `adapts` needs an arm called {UNTRAINED}, and `tuning`")
        for arm in self.equal_rows:
            check_choice("An arm in equal_rows", arm, self.arms)
        for arm in self.layout.arms if self.layout else []:
            check_choice("An arm in layout", arm, self.arms)
        for claim in self.claims:
            if claim.checkpoint == "last" and claim.metric in (*AVERAGES, *STANDARD_TESTS):
                raise ValueError(f"The claim {claim.text!r} is about test sets, which only the best checkpoint sees")
            if not claim.comparisons:
                raise ValueError(f"The claim {claim.text!r} needs `higher` and `lower`, or an `order` of two arms")
            for arm in (*claim.higher, *claim.lower, *claim.order):
                check_choice(f"An arm of the claim {claim.text!r}", arm, self.arms)
        return self


def _values_by_column(where: Any) -> dict[str, list[str]]:
    """Return `where` as {column: [text, ...]}. It arrives as one text if Hydra's grammar cannot hold a name in it."""
    if isinstance(where, str):
        spaced = re.sub(r"""("[^"]*"|'[^']*')|:""", lambda found: found[1] or ": ", where)
        with suppress(yaml.YAMLError):
            where = yaml.load(spaced, yaml.BaseLoader)
    if isinstance(where, dict):
        lists = {str(column): own if isinstance(own, list) else [own] for column, own in where.items()}
        if all(own and not any(isinstance(value, list | dict) for value in own) for own in lists.values()):
            return {column: ["" if value is None else str(value) for value in own] for column, own in lists.items()}
    raise ValueError(f"`where` cannot be {where!r}. Write 'data.where={{label:1}}' or 'data.where={{lang:[en,de]}}'")


Where = Annotated[dict[str, list[str]], BeforeValidator(_values_by_column)]


class TaskSpec(Section):
    """A task of the user's own: a file in conf/task/, or the file in `data.test`."""

    name: str
    kind: Literal["similarity", "pairs", "retrieval", "classification", "auto"]  # auto picks similarity or pairs
    path: str  # the file or folder with the items to score
    columns: Names | None = None
    scale: tuple[float, float] | None = None  # the lowest and highest score allowed
    threshold: float | None = None  # alignment is measured on the pairs that are scored above this
    split: str | None = None  # which split to read, of a BEIR folder or of a file that has several
    encoding: Encoding | None = None  # overrides data.encoding
    train: str | None = None  # the file with the rows that the probe learns from
    where: Where | None = Field(default=None, exclude_if=lambda where: where is None)  # keeps only such rows
    subset: Names | None = Field(default=None, exclude_if=lambda names: names is None)  # columns to slice the items by

    @property
    def beir_split(self) -> str | None:
        """The split to read if `path` is a BEIR folder, and otherwise None."""
        if self.kind == "retrieval" and any(
            Path(self.path, name).exists() for name in ("corpus.jsonl", "corpus", "qrels")
        ):
            return self.split or "test"
        return None

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        kinds = {"scale": "similarity", "threshold": "similarity", "train": "classification"}
        for key, kind in kinds.items():
            if getattr(self, key) is not None and self.kind != kind and (self.kind, key) != ("auto", "scale"):
                raise ValueError(f"`{key}` is for a task of `kind: {kind}`, and this is one of `kind: {self.kind}`")
        return self


class Caution(Section):
    """A warning in a recipe's file, printed under every table that has an arm with that recipe."""

    text: str
    only_in_comparisons: bool = False  # leave it out of a table with one arm
    # Print it only if evaluations are more than this many steps apart, and then warn before training too.
    # `{steps}` in the text becomes the number of steps between them.
    eval_every_above: Count | None = None
