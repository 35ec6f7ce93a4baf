"""Find a swept key that has no effect. Its rows would be equal, and would read as a finding that it does not matter."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from experiments.config.overrides import key_of
from experiments.identity import TRAINING_KEYS
from experiments.planning.cells import Cell
from experiments.planning.plan import Arm
from experiments.records.hashing import digest
from simcse_core.errors import InputError

# The method decides what these mean, so only running it tells whether they have an effect.
GIVEN_TO_THE_METHOD = ("loss.temperature", "loss.similarity", "loss.hard_negative_weight")
Behaviour = Callable[[Cell], str]  # a hash of what a cell's method computes in a few steps

# Why a key has no effect, by its beginning. The first that fits is given.
REASONS = {
    "train.epochs": "train.max_steps sets the length. Sweep that, or set train.max_steps=null",
    "train.warmup_share": "train.warmup_steps takes its place, or the shares round to one number of steps",
    "train.head_lr_scale": "the model has no head",
    "loss.mask_false_negatives": "no text is in two rows of the data, so there is nothing to mask",
    "loss.mlm_rate": "loss.mlm_weight is 0, so there is no masked-language-model loss",
    "model.masked_lm": "only pairs=mlm reads it",
    "model.scored_encoder": "there is one encoder. Set model.encoders=2",
    "pairs.views": "no augmenter changes the text",
    "pairs.hard_negatives": "the data has no hard negatives",
    "post.flow_steps": "post.kind is not flow",
    "post.sentences": "post.kind is none, or there are fewer sentences than that",
    "post.": "post.kind is none",
    "eval.every": "the run ends before the first of those evaluations",
    "dropout.shared_mask": "dropout.p is 0, so there is no mask to share",
    "data.rows": "the data has no more rows than that",
    "eval.tasks": "it only adds scores to the same runs. List all the tasks at once",
    "data.test": "it only adds scores to the same runs. Make each file a task, and list them in eval.tasks",
    "data.": "these runs do not read it, or it gives them the same rows",
}


def signatures(cells: Sequence[Cell], behaviour: Behaviour) -> list[str]:
    """Return a hash for each cell. Two cells share one only if they would give the same result."""
    effective = list(map(_effective_settings, cells))
    apart_from_loss = [digest(settings | dict.fromkeys(GIVEN_TO_THE_METHOD)) for settings in effective]
    variants: dict[str, set[str]] = defaultdict(set)
    for rest, settings in zip(apart_from_loss, effective, strict=True):
        variants[rest].add(digest(settings))
    found = []
    for cell, rest, settings in zip(cells, apart_from_loss, effective, strict=True):
        needs_a_trial = len(variants[rest]) > 1 and cell.config.method.name_of_target != "simcse_core.Method"
        found.append(digest([rest, behaviour(cell)] if needs_a_trial else settings))
    return found


def _effective_settings(cell: Cell) -> dict[str, object]:
    """Return the cell's identity, less two differences that make another cell but the same result."""
    settings, config = dict(cell.identity), cell.config
    if config.is_trained:
        settings["eval.every"] = min(config.eval.every, cell.steps)
        settings["dropout.shared_mask"] = config.dropout.shared_mask and config.dropout.p > 0
    return settings


def merge_equal_arms(arms: Sequence[tuple[Arm, Cell]], behaviour: Behaviour) -> dict[str, Arm]:
    """Return the arms to keep, by their former names. `arms` pairs each arm with its first cell.

    Arms that differ only in a key with no effect on them become one arm. A key with no effect on any arm is refused.
    """
    cell_of = {arm.name: cell for arm, cell in arms}
    signature = dict(zip(cell_of, signatures(list(cell_of.values()), behaviour), strict=True))
    kept = {arm.name: arm for arm, _ in arms}
    for key in dict.fromkeys(key_of(override) for arm, _ in arms for override in arm.overrides):
        groups = _differing_only_in(key, kept)
        idle = [names for names in groups if len({signature[name] for name in names}) == 1]
        if idle and idle == groups:
            raise no_effect(key, cell_of[idle[0][0]])
        for first, *others in idle:
            rest = [override for override in kept[first].overrides if key_of(override) != key]
            kept[first] = replace(kept[first], name=" ".join(rest), label=" ".join(rest), overrides=rest)
            for name in others:
                del kept[name]
    for name in _past_the_end_of_their_data(kept, signature):
        del kept[name]
    first_with: dict[str, Arm] = {}
    for name, arm in kept.items():
        if (twin := first_with.setdefault(signature[name], arm)) is not arm:
            raise InputError(
                f"{twin.name} and {arm.name} mean the same here, so their rows would be equal. Leave one out"
            )
    return kept


def _past_the_end_of_their_data(arms: dict[str, Arm], signature: dict[str, str]) -> list[str]:
    """Of several curves over data.rows, one may run out of rows first. Name its points that repeat its whole data."""
    curves, repeats = _differing_only_in("data.rows", arms), []
    for names in curves if len(curves) > 1 else []:
        in_order = sorted(names, key=lambda name: arms[name].config.data.rows or 0)  # null, which says "all", is kept
        repeats += [name for i, name in enumerate(in_order) if signature[name] in map(signature.get, in_order[:i])]
    return repeats


def _differing_only_in(key: str, arms: dict[str, Arm]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, arm in arms.items():
        if key in map(key_of, arm.overrides):
            groups[tuple(override for override in arm.overrides if key_of(override) != key)].append(name)
    return [names for names in groups.values() if len(names) > 1]


def no_effect(key: str, cell: Cell) -> InputError:
    return InputError(f"{key} has no effect here, so its rows would be equal: {_reason(key, cell)}")


def _reason(key: str, cell: Cell) -> str:
    config = cell.config
    if not config.is_trained and key.startswith(TRAINING_KEYS):
        return "with loss.objective=none, nothing is trained"
    if key == "loss.hard_negative_weight" and not config.pairs.hard_negatives:
        return "the data has no hard negatives. Use pairs=supervised, with triplets"
    if key in GIVEN_TO_THE_METHOD:
        return f"{config.method.name_of_target} gives the same loss and gradient at each value"
    reasons = (reason for beginning, reason in REASONS.items() if key.startswith(beginning))
    return next(reasons, "every value gives the same cell")
