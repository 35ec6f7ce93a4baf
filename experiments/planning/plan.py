"""A planned study: its arms and seeds, before any data or model is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from experiments.config.keys import CAPTION, PATH, SETTING, as_hashed, role_of
from experiments.config.overrides import key_of
from experiments.config.schema import Config
from experiments.config.specs import Caution, IndependentRun, StudySpec
from experiments.records.hashing import digest
from experiments.records.study import Confirmation, Kind, Tuning, is_search
from simcse_core.errors import InputError

MAX_CELLS = 10_000

# These can differ between two machines that run the same study. What they resolve to is compared instead.
RESOLVED_ON_THE_MACHINE = ("precision", "model.revision", "data.dir", "loss.mask_false_negatives")


@dataclass(frozen=True)
class Arm:
    name: str
    label: str
    overrides: list[str]
    config: Config  # with any seed; see `Study.configs`
    cautions: list[Caution]  # of its recipe
    paper: dict[str, float] = field(default_factory=dict)
    independent: list[IndependentRun] = field(default_factory=list)
    not_run: str | None = None  # why, and how to run it
    equal_rows: bool = False  # its data is cut to the size of the smallest of `Study.equal_rows`
    variant_of: str | None = None  # its name in the study's file, without a point of the tuning grid
    untuned_label: str | None = None  # its label, without a point of the tuning grid
    differs: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # from the paper: ours, then the paper's
    seeds: int | None = None  # with seeds=auto: how many of the study's seeds it has so far
    repeats: int = 0  # how many further trials of Optuna drew this same point


@dataclass(frozen=True)
class Study:
    """The arms and seeds of one table. A sweep and a single run are studies too, with no YAML file."""

    name: str
    kind: Kind
    title: str
    arms: list[Arm]
    seeds: list[int]
    typed: list[str]  # the command's overrides that a caption has to list
    definitions: dict[str, str]  # see `definition_of`
    spec: StudySpec | None = None
    equal_rows: list[Config] = field(default_factory=list)
    also_compared: list[Config] = field(default_factory=list)  # the arms that `arms` left out, or those of its search
    optional_tasks: list[str] = field(default_factory=list)  # left out if they cannot be read
    tuning: Tuning | None = None  # with one, `arms` has every point of the search until tuning.py has chosen
    fixed: list[str] = field(default_factory=list)  # the command's overrides that hold for every arm
    max_seeds: int | None = None  # with seeds=auto; `seeds` then lists that many
    prune: bool = False
    baseline: str | None = None
    confirm: int | None = None  # how many fresh seeds its winner gets
    confirms: Confirmation | None = None  # the search whose winner it tests

    @property
    def is_search(self) -> bool:
        return is_search(self.kind, self.name)

    def configs(self, arm: Arm) -> list[Config]:
        """Return the arm's config at each seed."""
        save_model = self.kind == "run" if arm.config.save_model is None else arm.config.save_model
        seeds = self.seeds[: arm.seeds]
        return [arm.config.replace(seed=seed, seeds=seeds, save_model=save_model) for seed in seeds]


def definition_of(config: Config) -> str:
    """Hash an arm's settings, without loading data or a model.

    The hash tells whether a command that left an arm out would have made the same arm as another command that ran it.
    """
    settings = {}
    for key, value in as_hashed(config.flat()).items():
        counts = SETTING in role_of(key) or key == "recipe" or key.startswith("data.")
        if counts and key not in (*RESOLVED_ON_THE_MACHINE, "eval.tasks", "data.test"):
            settings[key] = PurePath(value).name if value and PATH in role_of(key) else value
    return digest(settings)


def for_caption(overrides: Sequence[str]) -> list[str]:
    return [override for override in overrides if CAPTION in role_of(key_of(override))]


def check_size(cells: float) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"This command has more than the limit of {MAX_CELLS:,} cells. Split it into several")


def check_distinct(study: str, arms: Sequence[tuple[Arm, str]], chosen: Sequence[str] | None = None) -> None:
    """Refuse two arms that are the same. Each comes with a text that stands for all its settings.

    One of the two being `chosen` is enough: with `arms=[p0] dropout.p=0.3`, the label "p = 0" would be false.
    """
    first_with: dict[str, Arm] = {}
    for arm, settings in arms:
        twin = first_with.setdefault(settings, arm)
        if twin is not arm and (chosen is None or twin.variant_of in chosen or arm.variant_of in chosen):
            keys = ", ".join(dict.fromkeys(map(key_of, [*twin.overrides, *arm.overrides])))
            raise InputError(
                f"The arms {twin.name} and {arm.name} of {study} would be equal. They should differ in {keys}: "
                "an override, the data or the method takes that difference away"
            )
