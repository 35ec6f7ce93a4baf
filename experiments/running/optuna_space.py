"""Translate Hydra's ways to write a range into Optuna's distributions."""

import math
from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, RangeSweep, Transformer
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from experiments.config.overrides import is_sweep, last_of_each_key, length_of_range, parse
from simcse_core.errors import InputError

MAX_POINTS = 1_000_000  # of a grid or a shuffled range, which Optuna lists in memory
Space = dict[str, BaseDistribution]  # by key, with its leading + if it has one


def space_of(overrides: Sequence[str], is_grid: bool) -> tuple[list[str], Space]:
    """Split the overrides into those that hold for every trial, and the ranges to search."""
    last = last_of_each_key(overrides).values()
    try:
        space = {parse(swept).get_key_element(): _distribution(swept, is_grid) for swept in filter(is_sweep, last)}
    except ValueError as error:
        raise InputError(f"Optuna cannot search this range: {error}") from error
    if not space or "seed" in space:
        raise InputError("Give Optuna a range such as 'dropout.p=interval(0,0.3)'. Average over seeds with seeds=[0,1]")
    return [override for override in last if not is_sweep(override)], space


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


def probe_values(distribution: BaseDistribution) -> list[Any]:
    """Return a few values that lie far apart. A float interval's ends are avoided, as a setting may refuse them."""
    if isinstance(distribution, CategoricalDistribution):
        return list(dict.fromkeys([*distribution.choices[:4], distribution.choices[-1]]))
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    low, high = distribution.low, distribution.high
    if isinstance(distribution, IntDistribution):
        return list(dict.fromkeys([low, high]))
    return list(dict.fromkeys([low + (high - low) / 100, high - (high - low) / 100]))


def grid_values(space: Space) -> dict[str, list[Any]]:
    """Return every value of each key, for Optuna's grid sampler."""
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
