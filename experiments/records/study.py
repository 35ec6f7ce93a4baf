"""studies/<name>-<hash>.json: what one command asked for. It is written before any of its cells is trained."""

import re
from typing import Any, Literal, Self

from pydantic import Field

from experiments.config.keys import as_hashed
from experiments.config.overrides import key_of
from experiments.config.specs import DEFAULT_MARGIN, Caution, Claim, IndependentRun, Layout
from experiments.records import upgrade
from experiments.records.base import Part, Record, is_empty, is_none
from experiments.records.data import DataFacts, TaskFacts
from experiments.records.hashing import digest, slug
from experiments.records.private import PublicPaths
from experiments.records.run import Identity
from simcse_core.seeding import steps_per_epoch

Kind = Literal["study", "sweep", "run"]
FIRST_AUTO_SEEDS = 3  # with which seeds=auto starts
OF_TUNING = "-tuning"  # follows a tuned study's name in that of its search
TRAINING_DATA = "the training data"  # as a key of an arm's `differs`
WHOLE_SWEEP = ""  # the one key in a sweep's `definitions`

# The fields that a study's file is named by. Those added later are not among them, so stored files keep their names.
HASHED_OF_STUDY = {"name", "kind", "title", "source", "axis", "grid", "scale", "recipe", "dev_set", "tasks", "seeds"}
HASHED_OF_ARM = {"name", "label", "overrides", "not_run", "paper", "cells", "variant_of", "deterministic", "differs"}
HASHED_OF_CLAIM = {"text", "higher", "lower", "order", "metric", "checkpoint"}


def is_search(kind: Kind, name: str) -> bool:
    """Whether a study is a sweep whose points Optuna proposes."""
    return kind == "sweep" and name.startswith("search-")


class CellRef(Part):
    seed: int
    id: str
    name: str  # its run folder is <name>-<id>, unless another command named it first


class Pruning(Part):
    """What prune=true saw of one point. Its scores are the best on dev up to a step."""

    first_step: int  # of the first comparison, which every point reaches
    first_scores: dict[int, float | None]  # by seed; None if the run failed or collapsed
    stopped_at: int | None = None  # None if it has not been stopped
    score: float | None = None  # the mean over its seeds, where it was stopped


class ArmRecord(Part):
    """An arm that cannot run has the reason in `not_run`, and no cells, settings, data or identity."""

    name: str
    label: str
    overrides: list[str]
    not_run: str | None
    paper: dict[str, float]  # the paper's scores, by set
    cells: list[CellRef]
    variant_of: str | None  # its name in the study's YAML file, without a point of the tuning grid
    deterministic: bool
    differs: dict[str, tuple[Any, Any]]  # from the paper: ours, then the paper's
    settings: dict[str, Any] = Field(default_factory=dict)  # by dotted key
    data_if_run: DataFacts | None = Field(default=None, alias="data", exclude_if=is_none)
    identity: Identity | None = Field(default=None, exclude_if=is_none)  # of its first cell; None in older files
    share_cut: float | None = Field(default=None, exclude_if=is_none)  # of its training texts, by train.max_length
    has_own_corpus: bool = Field(default=False, exclude_if=is_empty)  # one that the user named
    repeats: int = Field(default=0, exclude_if=is_empty)  # how many further trials of Optuna drew this same point
    independent: list[IndependentRun] = Field(default_factory=list, exclude_if=is_empty)
    pruning: Pruning | None = Field(default=None, exclude_if=is_none)
    untrained: CellRef | None = Field(default=None, exclude_if=is_none)  # the model that it starts from, if scored

    @property
    def data(self) -> DataFacts:
        assert self.data_if_run is not None, f"{self.name} is not run"
        return self.data_if_run

    @property
    def cells_read(self) -> list[CellRef]:
        """The cells that a report of this arm reads: its own, and that of its untrained model."""
        return [*self.cells, self.untrained] if self.untrained else self.cells

    @property
    def steps(self) -> int:
        return self.settings.get("train.max_steps", 0)

    @property
    def epochs(self) -> float:
        return self.steps / steps_per_epoch(self.data.train.rows, self.settings["train.batch_size"])

    @property
    def method(self) -> str:
        return self.settings.get("method.name", "simcse")  # an arm that is not run has no settings

    @property
    def masks_false_negatives(self) -> bool:
        return self.settings.get("loss.mask_false_negatives", False)

    @property
    def is_augmented(self) -> bool:
        return bool(self.settings.get("pairs._target_"))


class RecipeChoice(Part):
    recipe: str
    recipe_modified: bool | None = None

    @property
    def label(self) -> str:
        """The recipe's name, marked if a part of its optimiser was overridden."""
        return f"{self.recipe} (modified)" if self.recipe_modified else self.recipe


class Tuning(Part):
    """The search that chose each arm's settings. Its runs are in the study "<name>-tuning"."""

    seeds: list[int]
    search: dict[str, list[Any] | str]
    trials: int | None  # None is the whole grid
    tries: dict[str, int]  # by arm; fewer where it lacks a key


class Confirmation(Part):
    """The search whose winner a study tests on fresh seeds."""

    keys: list[str]
    points: int
    seeds: list[int]
    scores: dict[str, float | None]  # the mean on dev in the search, by the study's arm; None if it had none there


class StudyRecord(Record):
    """A sweep and a single run are stored as studies too."""

    name: str
    kind: Kind
    title: str
    source: str | None  # the paper's table or figure
    axis: str | None
    grid: dict[str, list[Any]]
    command: str
    typed: list[str]  # the command's overrides that a caption has to list
    created: str  # when its command last ran
    scale: str
    recipe: str  # of all its arms, with commas between
    recipes: dict[str, RecipeChoice]  # by arm
    cautions: dict[str, list[Caution]]  # by recipe
    dev_set: str
    tasks: list[str]
    seeds: list[int]
    arms: list[ArmRecord]
    claims: list[Claim]  # those that its arms can test

    # The files of the first release lack the rest.
    first_created: str | None = None  # if the command has run more than once
    # `arms=` leaves arms and claims out. These two let a later command that runs them join the same table.
    all_claims: list[Claim] | None = None
    # A hash of each arm's settings, chosen or not. A sweep has one, of all that it does not vary.
    definitions: dict[str, str] = Field(default_factory=dict)
    tuning: Tuning | None = Field(default=None, exclude_if=is_none)
    max_seeds: int | None = Field(default=None, exclude_if=is_none)  # with seeds=auto
    is_pruned: bool = Field(default=False, exclude_if=is_empty)
    confirms: Confirmation | None = Field(default=None, exclude_if=is_none)
    baseline: str | None = Field(default=None, exclude_if=is_none)  # as its command gave it
    adapts: bool = Field(default=False, exclude_if=is_empty)  # true of such a study's search too
    paper_note: str | None = Field(default=None, exclude_if=is_none)
    labels: dict[str, str] = Field(default_factory=dict)  # of every arm in the study's YAML file, by its name there
    latex_labels: dict[str, str] = Field(default_factory=dict, exclude_if=is_empty)  # of those that have one
    margin: float = DEFAULT_MARGIN
    layout: Layout | None = Field(default=None, exclude_if=is_none)
    # How each path in it is shown to others, as the command's working folder had it. See private.py.
    public_paths: dict[str, str] = Field(default_factory=dict, exclude_if=is_empty)
    has_manifests: bool = Field(default=False, exclude_if=is_empty)  # whether its release gives each run one

    @classmethod
    def upgraded(cls, content: dict[str, Any]) -> dict[str, Any]:
        return upgrade.study(content)

    @property
    def first_run(self) -> str:
        return self.first_created or self.created

    @property
    def name_in_any_order(self) -> str:
        """A sweep's name lists its keys as they were typed. This is the same however they were."""
        return "-".join(sorted(self.name.split("-"))) if self.kind == "sweep" else self.name

    @property
    def is_tuned(self) -> bool:
        """Whether the dev set chose the arms' settings, and so cannot judge them."""
        return bool(self.grid or self.tuning or self.confirms)

    @property
    def tunes_another(self) -> bool:
        return self.name.endswith(OF_TUNING)

    @property
    def chooses_a_model(self) -> bool:
        """Whether it is the final table of a study that adapts a model."""
        return self.adapts and self.baseline is not None

    @property
    def cites_simcse(self) -> bool:
        """Whether its arms' `paper` scores are from the SimCSE paper."""
        return bool(self.source) and not self.paper_note

    @property
    def tuned_keys(self) -> list[str]:
        if self.confirms:
            return self.confirms.keys
        return list(self.tuning.search if self.tuning else self.grid)

    @property
    def commands(self) -> list[str]:
        """The commands that made this study. One may span lines, since a template can hold a line break."""
        return re.split(r"\n(?=simcse train)", self.command)

    @property
    def runnable_arms(self) -> list[ArmRecord]:
        return [arm for arm in self.arms if arm.cells]

    @property
    def dev(self) -> TaskFacts:
        return self.runnable_arms[0].data.dev

    @property
    def tests(self) -> dict[str, TaskFacts]:
        """The test sets of all its arms, by name."""
        return {name: facts for arm in self.runnable_arms for name, facts in arm.data.tests.items()}

    @property
    def is_demonstration(self) -> bool:
        return any(arm.data.is_demonstration for arm in self.runnable_arms)

    @property
    def is_search(self) -> bool:
        return is_search(self.kind, self.name)

    @property
    def swept_keys(self) -> list[str]:
        """The keys that a sweep or a search varied."""
        if self.kind != "sweep":
            return []
        return list(dict.fromkeys(key_of(override) for arm in self.arms for override in arm.overrides))

    def made_public(self, paths: PublicPaths) -> Self:
        command = "\n".join(map(paths.command, self.commands))
        not_paths = {text: text for text, form in self.public_paths.items() if form == text}
        return paths.record(self.model_copy(update={"command": command, "public_paths": not_paths}))

    def recipe_of(self, arm: ArmRecord) -> RecipeChoice:
        return self.recipes[arm.name]

    def cautions_of(self, recipe: str) -> list[Caution]:
        return self.cautions.get(recipe, [])

    def file_name(self) -> str:
        content = self.model_dump(include={*HASHED_OF_STUDY, "tuning", "max_seeds", "is_pruned", "baseline"})  # if set
        content["arms"] = [_hashed_part(arm) for arm in self.arms]
        content["claims"] = [claim.model_dump(include=HASHED_OF_CLAIM) for claim in self.claims]
        return f"{slug(self.name)}-{digest(content)}.json"


def _hashed_part(arm: ArmRecord) -> dict[str, Any]:
    content = arm.model_dump(include=HASHED_OF_ARM)
    if arm.cells:
        content |= {"settings": as_hashed(arm.settings), "data": arm.data.model_dump()}
    return content


class Baselines(Record):
    """baselines.json: the arm that the user chose to compare against, by the name of the study's file. "" is none."""

    arms: dict[str, str] = Field(default_factory=dict)
