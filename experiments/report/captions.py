"""Say in words what a study ran on, and how that differs from the paper."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from experiments.analysis.sentences import models_of
from experiments.config.keys import as_hashed, depends_on_a_choice
from experiments.config.overrides import key_of, with_short_numbers
from experiments.config.schema import Pairs
from experiments.records.study import ArmRecord, StudyRecord
from simcse_core.data.task_catalog import title_of

MOST_LISTED = 4  # values of one setting
MASKED = "Loss: within a batch, a repeat of an anchor, or another positive of it, is no negative"
SAMPLED = "Gradient: estimated from a quarter of the views (train.backward=sampled)"


def listed(values: Iterable[object]) -> str:
    """List the distinct values that a study's arms have, such as "cls / mean"."""
    distinct = list(dict.fromkeys(with_short_numbers(str(value)) for value in values))
    return " / ".join(distinct) if len(distinct) <= MOST_LISTED else "various"


def recipe(study: StudyRecord) -> str:
    return listed(study.recipe_of(arm).label for arm in study.arms)


def heading(study: StudyRecord) -> str:
    if study.adapts:  # the model and the data set its size, and the scale says little
        trained = [arm for arm in study.runnable_arms if arm.steps] or study.runnable_arms
        return f"{study.title}, {models_of(trained)} on {listed(arm.data.train.origin for arm in trained)}"
    source = f" (the paper's {study.source})" if study.source and not study.is_demonstration else ""
    return f"{study.title}{source}, scale={study.scale}, recipe={recipe(study)}"


def one_line(study: StudyRecord) -> str:
    """Say in one line what was run, for a figure, which may be seen without its table."""
    models = models_of(study.runnable_arms)
    data = "model-labelled demonstration" if study.is_demonstration else f"selected on {title_of(study.dev_set)}"
    return f"{models}, {data}" if study.adapts else f"{models}, scale={study.scale}, recipe={recipe(study)}, {data}"


def set_for_all(study: StudyRecord, arms: Sequence[ArmRecord]) -> str:
    """List the command's overrides that apply to all these arms, with paths cut to their last part.

    An override such as `pairs.rate` applies only to the arms that have that key.
    """

    def applies_to_all(key: str) -> bool:
        return not depends_on_a_choice(key) or all(key in arm.settings for arm in arms)

    shared = (override for override in study.typed if applies_to_all(key_of(override)))
    return ", ".join(re.sub("=[^=,]*/(?=[^/])", "=", override) for override in shared)


def setting_lines(study: StudyRecord) -> list[str]:
    arms = study.runnable_arms

    def setting(key: str) -> str:
        return listed(arm.settings[key] for arm in arms)

    model = f"Model: {setting('model.name')}, {setting('model.pooler')} pooling, {setting('precision')}"
    if {"keep", "train"} <= {arm.settings["model.head"] for arm in arms}:
        model += "; some arms keep their head at test time, and others use it in training only"
    for key, name in (("model.template", "template"), ("model.lora.rank", "LoRA of rank")):
        if any(arm.settings.get(key) for arm in arms):
            model += f"; {name} {listed(_quoted_or_none(arm.settings.get(key)) for arm in arms)}"
    typed = f"; also set: {', '.join(study.typed)}" if study.typed else ""
    if not (arms := [arm for arm in arms if arm.steps]):  # the other lines are about training
        return [model, f"Training: none{typed}"]
    data = listed(f"{arm.data.train.name} ({arm.data.train.rows:,} rows)" for arm in arms)
    dev_items = f"{listed(arm.data.dev.rows for arm in arms)} {study.dev.scored_by.items}"
    return [
        model,
        f"Pairs: {setting('pairs.name')}{typed}",
        *method_lines(arms),
        f"Training: {data}, {setting('train.max_steps')} steps of batch {setting('train.batch_size')}, "
        f"lr {setting('train.lr')}, recipe={recipe(study)}",
        f"Selection: {title_of(study.dev_set)} ({dev_items}), every {setting('eval.every')} steps",
        *_augmentation_lines(study),
        *_where_it_applies(MASKED, arms, lambda arm: arm.masks_false_negatives),
        *_where_it_applies(SAMPLED, arms, lambda arm: arm.settings.get("train.backward") == "sampled"),
    ]


def _where_it_applies(line: str, arms: Sequence[ArmRecord], applies: Callable[[ArmRecord], bool]) -> list[str]:
    some = list(filter(applies, arms))
    where = "" if len(some) == len(arms) else f", in: {listed(arm.label for arm in some)}"
    return [line + where] if some else []


def _quoted_or_none(value: object) -> str:
    return "none" if value is None else repr(value)


def method_lines(arms: Sequence[ArmRecord]) -> list[str]:
    """Describe the arms' methods. Return no line if none has settings, since `pairs` then says it all."""
    trained, by_name = [arm for arm in arms if arm.steps], defaultdict(list)
    if not any(map(_method_settings, trained)):
        return []
    for arm in trained:
        by_name[arm.method].append(arm)
    described = []
    for own in by_name.values():
        # A method's file may set these too, so they are given where they are not the first method's.
        keys = ("model.pooler", "dropout.p", "loss.temperature")
        first = by_name[trained[0].method]
        differing = [key for key in keys if {arm.settings[key] for arm in own} != {arm.settings[key] for arm in first}]
        described.append(method(own, differing))
    return [f"Method: {'; '.join(described)}"]


def method(arms: Sequence[ArmRecord], more_keys: Sequence[str] = ()) -> str:
    """Describe the method that these arms share, with its settings, and with its `_target_` if it is not ours."""
    keys = dict.fromkeys([*(key for arm in arms for key in _method_settings(arm)), *more_keys])
    values = {key.removeprefix("method."): [arm.settings.get(key) for arm in arms] for key in keys}
    targets = [str(target) for target in values.pop("_target_", [])]
    details = [f"{name}={listed(found)}" for name, found in values.items()]
    if not all(target.startswith("simcse_core.") for target in targets):
        details.insert(0, listed(targets))
    return f"{arms[0].method} ({', '.join(details)})" if details else arms[0].method


def _method_settings(arm: ArmRecord) -> dict[str, Any]:
    settings = as_hashed(arm.settings)
    return {
        key: value for key, value in settings.items() if key.startswith(("method.", "views.")) and key != "method.name"
    }


def cells_line(study: StudyRecord) -> str:
    """Say how many cells the study has, and from how many arms and seeds."""
    cells = sum(len(arm.cells) for arm in study.arms)
    arms = len({arm.variant_of or arm.name for arm in study.arms})
    tried = f", tried at {len(study.arms)} points of the grid in all" if study.grid else ""
    more = f" at first, and up to {study.max_seeds} seeds" if study.max_seeds else ""
    return f"Cells: {cells} (arms: {arms}{tried}, seeds: {study.seeds}{more})"


def _augmentation_lines(study: StudyRecord) -> list[str]:
    by_target = defaultdict(list)
    for arm in study.arms:
        if arm.is_augmented:
            by_target[arm.settings["pairs._target_"]].append(arm)
    augmented = [arm for arms in by_target.values() for arm in arms]
    if not augmented:
        return []
    views = listed({"one": "one view", "both": "both views"}[arm.settings["pairs.views"]] for arm in augmented)
    rates = listed(arm.settings["dropout.p"] for arm in augmented)
    line = f"Augmentation changes {views}, on top of dropout at p = {rates}"
    if study.source:  # the manual defines the paper's augmenters
        return [line]
    return [f"{line}: {'; '.join(map(augmenter, by_target.values()))}"]


def augmenter(arms: Sequence[ArmRecord]) -> str:
    """Describe the augmenter that these arms share, by its `_target_` and its settings."""
    values = defaultdict(list)
    for key, value in (item for arm in arms if arm.is_augmented for item in arm.settings.items()):
        section, _, name = key.partition(".")
        if section == "pairs" and name not in Pairs.model_fields:
            values[name].append(value)
    target = listed(values.pop("_target_", []))
    settings = ", ".join(f"{name}={listed(found)}" for name, found in values.items())
    return f"{target} ({settings})" if settings else target


def differences(study: StudyRecord) -> str | None:
    by_key = defaultdict(list)
    for arm in study.arms:
        for key, values in arm.differs.items():
            by_key[key].append(values)
    found = [
        f"{key} is {listed(ours for ours, _ in pairs)}, not {listed(paper for _, paper in pairs)}"
        for key, pairs in by_key.items()
    ]
    if found:
        return f"Unlike the paper: {'; '.join(found)}"
    if study.source:
        return "The settings and data are the paper's"
    if recipe(study) == "paper":
        return "recipe=paper means only SimCSE's optimiser, not its model, data, learning rate or steps"
    return None
