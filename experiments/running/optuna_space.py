"""Translate Hydra's ways to write a range into Optuna's distributions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, RangeSweep, Transformer
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from experiments.config.overrides import is_sweep, last_of_each_key, length_of_range, parse
from simcse_core.errors import InputError

MAX_POINTS = 1_000_000  # of a grid or a shuffled range, which Optuna lists in memory
Space = dict[str, BaseDistribution]  # by key, with its leading + if it has one


def space_of(overrides: Sequence[str], declared: Mapping[str, Any], is_grid: bool) -> tuple[list[str], Space]:
    """The overrides that hold for every trial, and the ranges. `declared` is `hydra.sweeper.search_space`."""
    last = last_of_each_key(overrides)
    try:
        space = {key: _declared(spec) for key, spec in declared.items() if key not in last}
        for override in filter(is_sweep, last.values()):
            space[parse(override).get_key_element()] = _distribution(override, is_grid)
    except ValueError as error:
        raise InputError(f"Optuna cannot search this range: {error}") from error
    return [override for override in last.values() if not is_sweep(override)], space


def _distribution(override: str, is_grid: bool) -> BaseDistribution:
    parsed = parse(override)
    sweep = parsed.value()
    if isinstance(sweep, IntervalSweep):  # interval(0,1), int(interval(1,9)) or tag(log,interval(1e-5,1e-3))
        if isinstance(sweep.start, int) and isinstance(sweep.end, int):
            return IntDistribution(sweep.start, sweep.end, log="log" in sweep.tags)
        return FloatDistribution(sweep.start, sweep.end, log="log" in sweep.tags)
    # As in Hydra's own plugin, a range includes its end, except that a grid takes the values of a plain sweep.
    if isinstance(sweep, RangeSweep) and not sweep.shuffle and not is_grid:
        if isinstance(sweep.start, int) and isinstance(sweep.stop, int) and isinstance(sweep.step, int):
            return IntDistribution(sweep.start, sweep.stop, step=sweep.step)
        return FloatDistribution(sweep.start, sweep.stop, step=sweep.step)
    _check_can_list(length_of_range(parsed))
    choices = zip(parsed.sweep_iterator(Transformer.encode), parsed.sweep_string_iterator(), strict=True)
    return CategoricalDistribution([value if isinstance(value, int | float) else text for value, text in choices])


def _declared(spec: Mapping[str, Any]) -> BaseDistribution:
    if spec["type"] == "categorical":
        return CategoricalDistribution(list(spec["choices"]))
    if spec["type"] == "int":
        return IntDistribution(int(spec["low"]), int(spec["high"]), spec.get("log", False), int(spec.get("step") or 1))
    return FloatDistribution(spec["low"], spec["high"], spec.get("log", False), spec.get("step"))


def some_values(distribution: BaseDistribution) -> list[Any]:
    """A few that are far apart. The ends of an interval are left out, since a setting may not allow them."""
    if isinstance(distribution, CategoricalDistribution):
        return list(dict.fromkeys([*distribution.choices[:4], distribution.choices[-1]]))
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    low, high = distribution.low, distribution.high
    if isinstance(distribution, IntDistribution):
        return list(dict.fromkeys([low, high]))
    return list(dict.fromkeys([low + (high - low) / 100, high - (high - low) / 100]))


def grid_values(space: Space) -> dict[str, list[Any]]:
    """For the grid sampler."""
    values = {}
    for key, distribution in space.items():
        if isinstance(distribution, CategoricalDistribution):
            values[key] = list(distribution.choices)
        elif isinstance(distribution, IntDistribution | FloatDistribution) and distribution.step:
            count = round((distribution.high - distribution.low) / distribution.step)
            _check_can_list(count)
            values[key] = [distribution.low + i * distribution.step for i in range(count + 1)]
        else:
            raise InputError(f"A grid cannot cover the interval of {key}: give its values, or choose another sampler")
    _check_can_list(math.prod(map(len, values.values())))
    return values


def _check_can_list(points: float) -> None:
    if points > MAX_POINTS:
        raise InputError(
            f"This search has more than the limit of {MAX_POINTS:,} points. Use interval(LOW,HIGH) and no grid"
        )
