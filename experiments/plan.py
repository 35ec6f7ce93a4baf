"""Expand a command into studies, arms and seeds. A single run and a sweep are studies with no YAML file."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any

from experiments import differences
from experiments.compose import DERIVED, Composed, Composer, UnknownKeyError, key_of, parse
from experiments.config import Claim, Config, StudySpec
from experiments.identity import DECIDING
from simcse_core.data.tasks import TEST_TASKS
from simcse_core.errors import InputError, check_choice

MAX_CELLS = 10_000


@dataclass(frozen=True)
class Arm:
    name: str
    label: str
    overrides: list[str]
    config: Config  # but for its seed
    paper: dict[str, float] = field(default_factory=dict)
    not_run: str | None = None  # why, and how to run it
    equal_rows: bool = False  # its data is cut to the size of the smallest of `Study.equal_rows`
    variant_of: str | None = None  # its name in the study, without a point of the tuning grid
    differs: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # from the paper


@dataclass(frozen=True)
class Study:
    name: str
    kind: str  # study, sweep or run
    arms: list[Arm]
    seeds: list[int]
    title: str
    spec: StudySpec | None = None
    claims: list[Claim] = field(default_factory=list)
    equal_rows: list[Config] = field(default_factory=list)
    typed: list[str] = field(default_factory=list)  # overrides from the command line, for the caption

    def configs(self, arm: Arm) -> list[Config]:
        save_model = self.kind == "run" if arm.config.save_model is None else arm.config.save_model
        return [arm.config.but(seed=seed, seeds=self.seeds, save_model=save_model) for seed in self.seeds]


def is_sweep(override: str) -> bool:
    return parse(override).is_sweep_override()


def _values(override: str) -> list[str]:
    parsed = parse(override)
    if not parsed.is_sweep_override():
        return [override]
    if not parsed.is_discrete_sweep():
        raise InputError(f"{override} is a continuous range, which needs hydra/sweeper=optuna")
    values = islice(parsed.sweep_string_iterator(), MAX_CELLS + 1)
    return [f"{parsed.get_key_element()}={value}" for value in dict.fromkeys(values)]


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"This command has more than the limit of {MAX_CELLS:,} cells. Split it into several")


def expand(composer: Composer, overrides: Sequence[str]) -> list[Study]:
    """One study for each point of the sweep that names a study; otherwise one whose arms are the points."""
    axes = {key_of(override): _values(override) for override in overrides}  # of a repeated key, the last wins
    _check_size(math.prod(map(len, axes.values())))
    seeds = None
    if "seed" in axes:
        if "seeds" in axes:
            raise InputError("Give seed or seeds, not both")
        seeds = [_seed(override) for override in axes.pop("seed")]
    if len(axes.get("output_dir", [])) > 1:
        raise InputError("output_dir cannot be swept: all cells of a command share one")
    fixed = [values[0] for values in axes.values() if len(values) == 1]
    points = [list(point) for point in product(*(values for values in axes.values() if len(values) > 1))]
    if "study" not in axes or axes["study"] == ["study=null"]:
        return [sweep(composer, fixed, points, seeds)]
    studies: list[Study] = []
    for point in points:
        studies.append(_study(composer, fixed, point, seeds))
        _check_size(sum(len(study.arms) * len(study.seeds) for study in studies))
    return studies


def _seed(override: str) -> int:
    seed = parse(override).value()
    if type(seed) is not int or seed < 0:
        raise InputError(f"seed cannot be {seed!r}: it should be a whole number, 0 or more")
    return seed


class _Lenient:
    """Composes arms. A key such as `pairs.rate` passes over the arms that lack it, if at least one arm has it."""

    def __init__(self, composer: Composer) -> None:
        self.composer = composer
        self.used: set[str] = set()
        self.unknown: dict[str, UnknownKeyError] = {}

    def compose(self, own: Sequence[str], typed: Sequence[str]) -> tuple[Composed, list[str]]:
        typed = list(typed)
        while True:
            try:
                composed = self.composer.compose([*own, *typed])
            except UnknownKeyError as error:
                if not error.key.startswith("pairs.") or error.key not in map(key_of, typed):
                    raise
                self.unknown[error.key] = error
                typed = [override for override in typed if key_of(override) != error.key]
            else:
                self.used.update(map(key_of, typed))
                return composed, typed

    def check(self) -> None:
        for key, error in self.unknown.items():
            if key not in self.used:
                raise error


def sweep(composer: Composer, fixed: Sequence[str], points: Sequence[Sequence[str]], seeds: list[int] | None) -> Study:
    lenient, arms = _Lenient(composer), {}
    for point in points:
        composed, applied = lenient.compose([], [*fixed, *point])
        config, varied = composed.config, [override for override in point if override in applied]
        if config.arms is not None:
            raise InputError("arms picks among a study's arms: add study=NAME")
        seeds = seeds or (config.seeds if "seeds" in map(key_of, fixed) else [config.seed])
        _check_size(len(points) * len(seeds))
        name = " ".join(varied) or ("untrained" if config.loss.objective == "none" else config.pairs.name)
        arms[name] = Arm(name, name, varied, config)
    lenient.check()
    assert seeds is not None
    if len(points) == len(seeds) == 1 and not points[0]:
        return Study("run", "run", list(arms.values()), seeds, "One run", typed=_deciding(fixed))
    keys = list(map(key_of, points[0])) or ["seed"]
    return Study(
        "-".join(["sweep", *keys]),
        "sweep",
        list(arms.values()),
        seeds,
        f"Sweep over {', '.join(keys)}",
        typed=_deciding(fixed),
    )


def _study(composer: Composer, fixed: Sequence[str], point: Sequence[str], seeds: list[int] | None) -> Study:
    typed = [*fixed, *point]
    base = composer.compose([override for override in typed if not key_of(override).startswith("pairs.")])
    spec, name, chosen = base.study, base.study_name, base.config.arms
    assert spec is not None and name is not None
    for wanted in chosen or []:
        check_choice(f"An arm of {name}", wanted, spec.arms)
    _check_size(len(spec.arms) * math.prod(map(len, spec.grid.values())))
    tasks = spec.tasks or (TEST_TASKS if spec.grid else [])
    shared = [f"eval.tasks=[{','.join(tasks)}]"] if tasks and base.config.data.dev != "sample" else []
    lenient = _Lenient(composer)
    arms = [arm for key in spec.arms for arm in _variants(lenient, spec, key, [*shared, *spec.overrides], typed)]
    lenient.check()
    settings = [(arm, (arm.config.model_dump(exclude=DERIVED), arm.equal_rows)) for arm in arms]
    check_distinct(name, [(arm, found) for arm, found in settings if not arm.not_run], chosen)
    equal = [arm.config for arm in arms if arm.equal_rows]  # chosen or not, so that `arms` does not change a cell
    arms = [arm for arm in arms if chosen is None or arm.variant_of in chosen]
    if not arms:
        raise InputError(f"arms is empty. Choose from: {', '.join(spec.arms)}")
    if spec.source:
        arms = [
            replace(
                arm,
                differs=differences.in_settings(
                    composer, spec.overrides, arm.config, spec.arms[str(arm.variant_of)].overrides
                ),
            )
            for arm in arms
        ]
    varied = [override for override in point if key_of(override) != "study"]
    title = (spec.title or name) + (f" at {' '.join(varied)}" if varied else "")
    return Study(
        name, "study", arms, seeds or arms[0].config.seeds, title, spec, _claims(spec, arms), equal, _deciding(typed)
    )


def _variants(lenient: _Lenient, spec: StudySpec, key: str, shared: list[str], typed: list[str]) -> list[Arm]:
    """The arm itself, or one for each point of the tuning grid that applies to it."""
    arm, variants = spec.arms[key], {}
    for values in product(*spec.grid.values()):
        point = [f"{name}={json.dumps(value)}" for name, value in zip(spec.grid, values, strict=True)]
        composed, applied = lenient.compose([*shared, *arm.overrides], [*point, *typed])
        tuned, own = [override for override in point if override in applied], set(map(key_of, arm.overrides))
        # Where the command line changes what the arm's label stands for, the label says so.
        changed = [o for o in typed if o in applied and (key_of(o) in own or key_of(o).startswith("pairs."))]
        off_scale = arm.scales is not None and composed.config.scale not in arm.scales
        name = " ".join([key, *tuned])
        variants[name] = Arm(
            name,
            (arm.label or key) + (f" ({', '.join([*tuned, *changed])})" if tuned or changed else ""),
            [*arm.overrides, *tuned, *changed],
            composed.config,
            paper=arm.paper_scores,
            not_run=f"It runs at {' or '.join(f'scale={s}' for s in arm.scales or [])}" if off_scale else None,
            equal_rows=key in spec.equal_rows,
            variant_of=key,
        )
    return list(variants.values())


def _deciding(overrides: Sequence[str]) -> list[str]:
    """Those that bear on results, less the ones that a table states anyway."""
    sections = {*DECIDING, "preset"} - {"seed", "precision"}
    stated = {"model.name", "train.max_steps", "train.batch_size", "train.lr", "eval.every", "eval.tasks", "pairs"}
    return [o for o in overrides if key_of(o).partition(".")[0] in sections and key_of(o) not in stated]


def _claims(spec: StudySpec, arms: Sequence[Arm]) -> list[Claim]:
    names = {arm.variant_of for arm in arms}
    return [claim for claim in spec.claims if any(set(pair) <= names for pair in claim.comparisons)]


def check_distinct(study: str, arms: Sequence[tuple[Arm, Any]], chosen: Sequence[str] | None = None) -> None:
    """An arm that is not chosen still counts as a twin: the chosen one would carry the wrong label."""
    seen: dict[str, Arm] = {}
    for arm, settings in arms:
        twin = seen.setdefault(repr(settings), arm)
        if twin is not arm and (chosen is None or {twin.variant_of, arm.variant_of} & set(chosen)):
            keys = ", ".join(dict.fromkeys(map(key_of, [*twin.overrides, *arm.overrides])))
            raise InputError(
                f"The arms {twin.name} and {arm.name} of {study} would be equal. They should differ in {keys}: "
                "an override, or the data, takes that difference away"
            )
