"""The best of some arms, those that cannot be told from it, and what that says of a number that was swept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from experiments.analysis import decisions
from experiments.analysis.arms import ArmResults
from experiments.analysis.comparing import Comparer
from experiments.analysis.measure import GEOMETRY
from experiments.analysis.sentences import in_prose
from experiments.analysis.spread import Spread
from experiments.config.overrides import key_of
from experiments.records.run import Moment
from simcse_core.data.tasks import title_of

Standing = Literal["best", "tied", "worse", "untested"]  # tied: it cannot be told from the best

MOST_LISTED = 8  # values; past it, their range is given


def standings(comparer: Comparer, arms: Sequence[ArmResults], metric: str, at: Moment) -> list[Standing]:
    """For each arm. At least one must have a mean."""
    sign, measure = -1 if metric in GEOMETRY else 1, comparer.measure
    means = {}
    for i, arm in enumerate(arms):
        values = [measure.value(result, metric, at) for result in arm.results if measure.is_scored(result, metric)]
        if (mean := Spread(values).mean) is not None:
            means[i] = sign * mean
    top = max(means, key=lambda i: means[i])

    def standing(i: int) -> Standing:
        if i == top:
            return "best"
        if (lead := comparer.gap(arms[top], arms[i], metric, at).difference) is None:
            return "untested"
        # On the seeds that both have, the best arm may even be behind.
        return "worse" if sign * lead.mean > 0 and decisions.is_told_from_best(lead, len(means)) else "tied"

    return list(map(standing, range(len(arms))))


@dataclass(frozen=True)
class Point:
    value: float
    standing: Standing


def best_values(comparer: Comparer) -> list[str]:
    """For each number that the study varied, where its best value lies."""
    record, arms = comparer.study.record, [arm for arm in comparer.study.arms if arm.dev.mean is not None]
    keys = [record.axis] if record.axis else record.swept_keys
    if record.axis:  # an arm that sets more, as the fixed mask does, is no point of the curve
        on_curve = {record.axis, *record.tuned_keys, *map(key_of, record.typed)}
        arms = [arm for arm in arms if arm.swept_value(record.axis) != "-" and arm.own_keys <= on_curve]
    numbers = {key: [arm.swept_value(key) for arm in arms] for key in keys}
    numbers = {key: values for key, values in numbers.items() if len({v for v in values if isinstance(v, float)}) > 1}
    if not numbers:
        return []
    places, lines = standings(comparer, arms, "dev", "best"), []
    best = arms[places.index("best")]
    for key, values in numbers.items():
        points = [Point(v, place) for v, place in zip(values, places, strict=True) if isinstance(v, float)]
        if not isinstance(value := best.swept_value(key), float):
            continue
        where = "" if len(keys) == 1 else f", in the arm {best.label}"
        found = f"The best {key} is {value:g}{where}, with {best.dev.text()} on {title_of(record.dev_set)}."
        lines.append(" ".join([found, *_rivals(points, value), *_bounds(key, points, is_alone=len(keys) == 1)]))
    return lines


def _listed(values: set[float]) -> str:
    if len(values) > MOST_LISTED:
        return f"{len(values)} values from {min(values):g} to {max(values):g}"
    return in_prose(f"{value:g}" for value in sorted(values))


def _rivals(points: Sequence[Point], best: float) -> list[str]:
    """With several keys a value is in several arms, and is ruled out only if they all are."""
    tied = {point.value for point in points if point.standing == "tied"} - {best}
    untested = {point.value for point in points if point.standing == "untested"} - {best} - tied
    lines = [f"It cannot be told from {_listed(tied)}."] if tied else []
    if untested:
        lines.append(f"It is not tested against {_listed(untested)}, for want of finished seeds.")
    return lines or ["Every other value scored significantly less."]


def _bounds(key: str, points: Sequence[Point], is_alone: bool) -> list[str]:
    left = [point.value for point in points if point.standing != "worse"]
    below = max((point.value for point in points if point.value < min(left)), default=None)
    above = min((point.value for point in points if point.value > max(left)), default=None)
    lines = []
    if is_alone and (below is not None or above is not None):
        sides = [f"{side} {end:g}" for side, end in (("above", below), ("below", above)) if end is not None]
        lines.append(f"If the score has one peak, it lies {' and '.join(sides)}.")
    best = next(point.value for point in points if point.standing == "best")
    if best == max(point.value for point in points):
        lines.append(f"No higher {key} has a score.")
    elif best == min(point.value for point in points) and best != 0:
        lines.append(f"No lower {key} has a score.")
    return lines
