"""Expand a command's overrides into studies: one for each `study=` that it names, or else one sweep or run."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, islice, product

from experiments.config.compose import Composed, Composer
from experiments.config.keys import DERIVED, depends_on_a_choice, role_of
from experiments.config.mistakes import UnknownKeyError
from experiments.config.overrides import (
    is_sweep,
    key_of,
    last_of_each_key,
    length_of_range,
    parse,
    setting_of,
    value_text,
)
from experiments.config.schema import Config
from experiments.config.specs import UNTRAINED, StudySpec
from experiments.planning import budget_keys, differences, study_tasks, tuning
from experiments.planning.plan import Arm, Study, check_distinct, check_size, definition_of, for_caption
from experiments.records.hashing import digest
from experiments.records.study import FIRST_AUTO_SEEDS, WHOLE_SWEEP
from simcse_core.data.task_catalog import expand_groups
from simcse_core.errors import InputError, check_choice

Point = Sequence[str]  # one override for each key that is swept


def expand(composer: Composer, overrides: Sequence[str]) -> list[Study]:
    budget_keys.check_overrides(overrides)
    last = last_of_each_key(overrides)
    axes = {key: _values(override) for key, override in last.items()}
    check_size(math.prod(map(len, axes.values())))
    seeds = None
    if "seed" in axes:
        if "seeds" in axes:
            raise InputError("Give seed or seeds, not both")
        seeds = [_seed(override) for override in axes.pop("seed")]
    if len(axes.get("output_dir", [])) > 1:
        raise InputError("output_dir cannot be swept: all cells of a command share one")
    swept = [key for key in axes if is_sweep(last[key])]  # choice(0.3) is a sweep over one value
    fixed = [values[0] for key, values in axes.items() if key not in swept]
    points = list(product(*(axes[key] for key in swept)))
    if not points:
        raise InputError(f"{next(last[key] for key in swept if not axes[key])} has no values")
    if "study" not in axes or axes["study"] == ["study=null"]:
        return [plan_sweep(composer, fixed, points, seeds)]
    studies: list[Study] = []
    for point in points:
        studies.append(_plan_study(composer, fixed, point, seeds))
        check_size(sum(len(study.arms) * len(study.seeds) for study in studies))
    return studies


def _values(override: str) -> list[str]:
    """Split a sweep into one override for each value: `a=1,2` gives `a=1` and `a=2`."""
    parsed = parse(override)
    if not parsed.is_sweep_override():
        return [override]
    if not parsed.is_discrete_sweep():
        raise InputError(f"{override} is a continuous range, which needs hydra/sweeper=optuna")
    check_size(length_of_range(parsed))
    values = parsed.sweep_string_iterator()
    return [f"{parsed.get_key_element()}={value}" for value in dict.fromkeys(values)]


def _seed(override: str) -> int:
    seed = parse(override).value()
    if type(seed) is not int or seed < 0:
        raise InputError(f"seed cannot be {seed!r}: it should be a whole number, 0 or more. For several, set seeds")
    return seed


class ArmComposer:
    """Composes the arms of one study. An override such as `pairs.rate=0.2` skips the arms that lack its key."""

    def __init__(self, composer: Composer) -> None:
        self.composer = composer
        self.used_keys: set[str] = set()
        self.passed_over: dict[str, UnknownKeyError] = {}

    def compose(self, own: Sequence[str], typed: Sequence[str]) -> tuple[Composed, list[str]]:
        """Return the arm, and those of the `typed` overrides that applied to it."""
        applied = list(typed)
        while True:
            try:
                composed = self.composer.compose([*own, *applied])
            except UnknownKeyError as error:
                if not depends_on_a_choice(error.key) or error.key not in map(key_of, applied):
                    raise
                self.passed_over[error.key] = error
                applied = [override for override in applied if key_of(override) != error.key]
            else:
                self.used_keys.update(map(key_of, applied))
                return composed, applied

    def check_every_key_was_used(self) -> None:
        for key, error in self.passed_over.items():
            if key not in self.used_keys:
                raise error


def plan_sweep(
    composer: Composer,
    fixed: Sequence[str],
    points: Sequence[Point],
    seeds: list[int] | None,
    called: str = "sweep",
    is_whole: bool = True,
) -> Study:
    """Plan a study whose arms are the points. One point that sets nothing, at one seed, is a single run.

    Unless the points are the whole sweep, a key that none of them has may be one that a later point will have.
    """
    keys = [key_of(override) for override in points[0]]
    if "seeds" in keys:
        raise InputError("seeds is one list, and cannot be swept. Write seeds=[0,1] or seed=0,1")
    arm_composer, arms, has_listed_seeds = ArmComposer(composer), {}, seeds is not None
    for point in points:
        composed, applied = arm_composer.compose([], [*fixed, *point])
        config, varied = composed.config, [override for override in point if override in applied]
        if config.arms is not None:
            raise InputError("arms picks among a study's arms: add study=NAME")
        seeds = seeds or (config.seeds if "seeds" in map(key_of, fixed) else [config.seed])
        check_size(len(points) * len(seeds))
        name = " ".join(varied) or _name_of_only_arm(config)
        arms[name] = Arm(name, name, varied, config, composed.cautions)
    if is_whole:
        arm_composer.check_every_key_was_used()
    assert seeds is not None
    if not keys and len(seeds) == 1 and (has_listed_seeds or not config.auto_seeds):
        run = Study("run", "run", "One run", list(arms.values()), seeds, for_caption(fixed), definitions={})
        return _with_budget(run, fixed, has_listed_seeds)
    # Another sweep over the same keys continues this one if all that is not swept is the same.
    of_plug_ins = [override for override in fixed if depends_on_a_choice(key_of(override))]
    unswept = composer.compose([override for override in fixed if override not in of_plug_ins]).config
    keys = keys or ["seed"]
    sweep = Study(
        name="-".join([called, *keys]),
        kind="sweep",
        title=f"{called.capitalize()} over {', '.join(keys)}",
        arms=list(arms.values()),
        seeds=seeds,
        typed=for_caption(fixed),
        definitions={WHOLE_SWEEP: digest([definition_of(unswept), sorted(map(setting_of, of_plug_ins), key=repr)])},
        fixed=list(fixed),
    )
    return _with_budget(sweep, fixed, has_listed_seeds)


def _with_budget(study: Study, typed: Sequence[str], has_listed_seeds: bool) -> Study:
    """Apply seeds=auto, prune, confirm and baseline. Seeds that are listed with `seed` override seeds=auto."""
    config = study.arms[0].config
    study = replace(study, prune=config.prune, confirm=config.confirm, baseline=study.baseline or config.baseline)
    if config.auto_seeds and not has_listed_seeds:
        check_size(len(study.arms) * config.max_seeds)
        unused = (seed for seed in count() if not (study.tuning and seed in study.tuning.seeds))
        arms = [replace(arm, seeds=FIRST_AUTO_SEEDS) for arm in study.arms]
        study = replace(study, arms=arms, seeds=list(islice(unused, config.max_seeds)), max_seeds=config.max_seeds)
    budget_keys.check(study, typed)
    return study


def _name_of_only_arm(config: Config) -> str:
    if not config.is_trained:
        return UNTRAINED
    if config.has_default_method:
        return config.pairs.name
    return config.method.name if config.same_text else f"{config.method.name}, {config.pairs.name}"


def _plan_study(composer: Composer, fixed: Sequence[str], point: Point, seeds: list[int] | None) -> Study:
    typed = [*fixed, *point]
    base = composer.compose([override for override in typed if not depends_on_a_choice(key_of(override))])
    spec, name, chosen = base.study, base.study_name, base.config.arms
    assert spec is not None and name is not None
    for wanted in chosen or []:
        check_choice(f"An arm of {name}", wanted, spec.arms)
    if chosen and spec.adapts:  # the answer may be the untrained model
        chosen = [*chosen, UNTRAINED]
    points = _points_to_try(composer, spec, base.config.scale)

    arm_composer, shared = ArmComposer(composer), list(spec.overrides)
    common = composer.compose([o for o in (*shared, *typed) if key_of(o) in ("scale", "data.dev", "data.test")]).config
    for named in spec.seeds:
        check_choice("A scale in seeds", named, composer.options("scale"))
    if common.scale in spec.seeds:
        shared.append(f"seeds={value_text(spec.seeds[common.scale])}")
    spec = study_tasks.with_checked_claims(spec, common, composer.own_tasks.files)
    if tasks := study_tasks.to_score(spec, common, composer.own_tasks.files):
        shared.insert(0, f"eval.tasks={value_text(tasks)}")
    every_arm = [arm for key in spec.arms for arm in _variants(arm_composer, spec, key, points, shared, typed)]
    arm_composer.check_every_key_was_used()
    check_distinct(name, [(arm, _all_settings(arm)) for arm in every_arm if not arm.not_run], chosen)

    arms = [arm for arm in every_arm if chosen is None or arm.variant_of in chosen]
    if not arms:
        raise InputError(f"arms is empty. Choose from: {', '.join(spec.arms)}")
    if spec.source:
        arms = [replace(arm, differs=differences.in_settings(composer, spec, arm)) for arm in arms]
    title = spec.title or name
    if varied := [override for override in point if key_of(override) != "study"]:
        title += f" at {' '.join(varied)}"
    has_listed_seeds = seeds is not None
    seeds = seeds or ([] if arms[0].config.auto_seeds else arms[0].config.seeds)
    budget = None
    if spec.tuning and any(arm.config.is_trained and not arm.not_run for arm in arms):
        budget = tuning.budget_of(spec.tuning, base.config.scale, seeds, every_arm)
    study = Study(
        name=name,
        kind="study",
        title=title,
        arms=arms,
        seeds=seeds,
        typed=for_caption(typed),
        definitions={arm.name: definition_of(arm.config) for arm in every_arm},
        spec=spec,
        equal_rows=[arm.config for arm in every_arm if arm.equal_rows],  # chosen or not, so `arms` changes no cell
        also_compared=[arm.config for arm in every_arm if chosen and arm.variant_of not in chosen and not arm.not_run],
        optional_tasks=[] if "eval.tasks" in map(key_of, typed) else expand_groups(spec.optional_tasks),
        tuning=budget,
        fixed=typed,
        baseline=UNTRAINED if spec.adapts else None,
    )
    return _with_budget(study, typed, has_listed_seeds)


def _points_to_try(composer: Composer, spec: StudySpec, scale: str) -> list[tuning.Values]:
    """A study with neither `tuning` nor `grid` has one point, which sets nothing."""
    if spec.tuning is None:
        points = tuning.points_of(dict(spec.grid), trials=None)
        check_size(len(spec.arms) * len(points))
        return points
    for named in spec.tuning.by_scale:
        check_choice("A scale in tuning.by_scale", named, composer.options("scale"))
    points = tuning.points_of(spec.tuning.search_at(scale), spec.tuning.trials)
    check_size(len(spec.arms) * len(points) * len(spec.tuning.seeds))
    return points


def _all_settings(arm: Arm) -> str:
    settings = {key: value for key, value in arm.config.flat().items() if DERIVED not in role_of(key)}
    return repr((settings, arm.equal_rows))


def _variants(
    composer: ArmComposer, spec: StudySpec, key: str, points: list[tuning.Values], shared: list[str], typed: list[str]
) -> list[Arm]:
    """Return the arm itself, or a variant of it for each point of a grid or a search that applies to it."""
    arm, variants = spec.arms[key], {}
    own_keys = set(map(key_of, arm.overrides))
    for values in points:
        point = [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in values.items()]
        composed, applied = composer.compose([*shared, *arm.overrides], [*point, *typed])
        if spec.tuning and not composed.config.is_trained:  # there is nothing to tune
            composed, applied = composer.compose([*shared, *arm.overrides], typed)
        tuned = [override for override in point if override in applied]
        # Where the command line changes what the arm's label stands for, the label says so.
        changed = [o for o in typed if o in applied and (key_of(o) in own_keys or key_of(o).startswith("pairs."))]
        not_run = None
        if arm.scales is not None and composed.config.scale not in arm.scales:
            not_run = "It runs at " + " or ".join(f"scale={scale}" for scale in arm.scales)
        name = " ".join([key, *tuned])
        variants[name] = Arm(
            name=name,
            label=_label(arm.label or key, [*tuned, *changed]),
            overrides=[*arm.overrides, *tuned, *changed],
            config=composed.config,
            cautions=composed.cautions,
            paper=arm.paper_scores,
            independent=arm.independent,
            not_run=not_run,
            equal_rows=key in spec.equal_rows,
            variant_of=key,
            untuned_label=_label(arm.label or key, changed),
        )
    return list(variants.values())


def _label(text: str, overrides: Sequence[str]) -> str:
    return f"{text} ({', '.join(overrides)})" if overrides else text
