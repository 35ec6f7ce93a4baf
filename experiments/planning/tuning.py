"""Equal tuning: every arm tries the same points on the search's seeds, and its best point then gets fresh seeds."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from random import Random
from typing import Any

from hydra.core.override_parser.types import IntervalSweep

from experiments.config.overrides import parse
from experiments.config.specs import Search, TuningSpec
from experiments.planning.plan import Arm, Study, check_size
from experiments.records.hashing import digest
from experiments.records.study import OF_TUNING, Tuning
from simcse_core.errors import InputError

Values = dict[str, Any]  # one point: a value for each key that is searched
SIGNIFICANT_DIGITS = 3  # of a value that is drawn from a range


def points_of(search: Search, trials: int | None) -> list[Values]:
    """Return the whole grid, or with `trials` a Latin hypercube, which covers each key's range evenly."""
    if trials is None:
        check_size(math.prod(map(len, search.values())))
        return [dict(zip(search, values, strict=True)) for values in product(*search.values())]
    check_size(trials)
    # scipy's qmc.LatinHypercube(scramble=False) has the same midpoints, but shuffles them with NumPy's generator. It
    # would pair the keys' values differently, and so change the cells of every stored search.
    columns = {}
    for key, values in search.items():
        shares = [(i + 0.5) / trials for i in range(trials)]
        Random(key).shuffle(shares)  # so the points depend on nothing but the study's file
        columns[key] = [_value_at(share, key, values) for share in shares]
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _value_at(share: float, key: str, values: list[Any] | str) -> Any:
    """Return the value that lies this share of the way through a list or a range."""
    if isinstance(values, list):
        return values[int(share * len(values))]
    interval = parse(f"{key}={values}").value()
    if not isinstance(interval, IntervalSweep):
        raise InputError(f"tuning cannot search {key} over {values!r}. Give a list, or a range such as interval(0,0.3)")
    low, high = interval.start, interval.end
    assert low is not None and high is not None
    if "log" in interval.tags and min(low, high) <= 0:
        raise InputError(f"tuning cannot search {key} over {values!r}: a log range must lie above zero")
    value = low * (high / low) ** share if "log" in interval.tags else low + share * (high - low)
    return round(value) if isinstance(low, int) and isinstance(high, int) else float(f"{value:.{SIGNIFICANT_DIGITS}g}")


def budget_of(spec: TuningSpec, scale: str, seeds: Sequence[int], arms: Sequence[Arm]) -> Tuning:
    if shared := sorted(set(seeds) & set(spec.seeds)):
        raise InputError(
            f"Seed {shared[0]} chooses the settings (tuning.seeds), so the table cannot use it. Set other seeds"
        )
    tries = Counter(str(arm.variant_of) for arm in arms if arm.config.is_trained)
    return Tuning(seeds=spec.seeds, search=spec.search_at(scale), trials=spec.trials, tries=tries)


def scored_only_on_dev(study: Study) -> Study:
    """Leave the test sets out of a search, since they are to judge its winner."""
    configs = (arm.config.replace(eval=arm.config.eval.replace(tasks=None)) for arm in study.arms)
    return replace(study, arms=[replace(arm, config=config) for arm, config in zip(study.arms, configs, strict=True)])


def search_of(study: Study) -> Study:
    """Return a study of every point of every arm. It keeps no model, and is never scored on a test set."""
    assert study.tuning and study.spec
    trained = [arm for arm in scored_only_on_dev(study).arms if arm.config.is_trained]
    arms = [replace(arm, config=arm.config.replace(save_model=False), paper={}, seeds=None) for arm in trained]
    return replace(
        study,
        name=study.name + OF_TUNING,
        title=f"{study.title}: the search",
        arms=arms,
        seeds=study.tuning.seeds,
        spec=study.spec.replace(claims=[], source=None, axis=None, paper_note=None, layout=None),
        tuning=None,
        max_seeds=None,
        baseline=None,
    )


@dataclass(frozen=True)
class SearchScores:
    """The results of a search, by the names of its points. A point that is in neither dict is not finished."""

    dev: dict[str, float | None]  # the mean over the seeds; None if one diverged or collapsed, or it was stopped
    not_run: dict[str, str]  # why the point cannot be run


def at_best_points(study: Study, scores: SearchScores) -> Study:
    """Return the study with each arm at its best point. Of points with equal scores, the first wins."""
    return _with_one_point_per_arm(study, lambda points: _best(points, scores))


def at_first_points(study: Study) -> Study:
    """Return the study with each arm at its first point, which stands in for the winner until the search has run."""
    return _with_one_point_per_arm(study, lambda points: points[0])


def _with_one_point_per_arm(study: Study, choose: Callable[[list[Arm]], Arm]) -> Study:
    by_arm: dict[str, list[Arm]] = {}
    for arm in study.arms:
        by_arm.setdefault(str(arm.variant_of), []).append(arm)
    arms = [replace(choose(points), name=name) for name, points in by_arm.items()]
    return replace(study, arms=arms, definitions=_definitions_by_arm(study))


def _definitions_by_arm(study: Study) -> dict[str, str]:
    """An arm is defined by all its points, whichever wins, so that commands with different `arms` share a table."""
    assert study.spec
    return {
        arm: digest([found for name, found in study.definitions.items() if name == arm or name.startswith(f"{arm} ")])
        for arm in study.spec.arms
    }


def _best(points: list[Arm], scores: SearchScores) -> Arm:
    first = points[0]
    if not first.config.is_trained:
        return first
    untuned = replace(first, label=first.untuned_label or first.label)
    if first.name in scores.not_run:
        return replace(untuned, not_run=scores.not_run[first.name])
    if any(point.name not in scores.dev for point in points):
        return replace(untuned, not_run="Its search is not finished: run the same command again")
    valid = {point.name: score for point in points if (score := scores.dev[point.name]) is not None}
    if not valid:
        return replace(untuned, not_run="Every point of its search diverged or collapsed")
    return max((point for point in points if point.name in valid), key=lambda point: valid[point.name])
