"""Find the best of some arms and those that tie with it, and say where the best value of a swept number lies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from experiments.analysis import decisions
from experiments.analysis.arms import ArmResults
from experiments.analysis.comparing import Comparer
from experiments.analysis.scores import GEOMETRY, Spread
from experiments.analysis.sentences import in_prose
from experiments.analysis.verdicts import quoted
from experiments.config.overrides import key_of, number_text
from experiments.records.run import Moment
from simcse_core.data.task_catalog import title_of

Standing = Literal["best", "tied", "worse", "untested"]  # tied: not significantly worse than the best

MOST_LISTED = 8  # values; of more, only the range is given


def standings(
    comparer: Comparer, arms: Sequence[ArmResults], metric: str, at: Moment, among: int | None = None
) -> list[Standing]:
    """Return each arm's standing against the best. At least one arm must have a mean.

    The tests are corrected for the number of these arms, or for `among` if they were picked from more.
    """
    sign, measure = -1 if metric in GEOMETRY else 1, comparer.measure
    means = {}
    for i, arm in enumerate(arms):
        values = [measure.value(result, metric, at) for result in arm.results if measure.is_scored(result, metric)]
        if (mean := Spread(values).mean) is not None:
            means[i] = sign * mean
    top = max(means, key=lambda i: (not arms[i].has_failed_seeds, means[i]))  # a failed seed may leave a mean too high

    def standing(i: int) -> Standing:
        if i == top:
            return "best"
        if (lead := comparer.gap(arms[top], arms[i], metric, at).difference) is None:
            return "untested"
        is_ahead = sign * lead.mean > 0  # the best may be behind on the seeds that both arms have
        return "worse" if is_ahead and decisions.is_significantly_below_best(lead, among or len(means)) else "tied"

    return list(map(standing, range(len(arms))))


@dataclass(frozen=True)
class Point:
    value: float | str  # a word such as "null" may stand among the numbers
    standing: Standing


def best_values(comparer: Comparer) -> list[str]:
    """Say, for each number that the study varied, where its best value lies."""
    study, record = comparer.study, comparer.study.record
    keys, arms = [record.axis] if record.axis else record.swept_keys, [arm for arm in study.arms if arm.cells]
    if any(arm.stopped_at for arm in arms):  # the survivors say nothing of where the peak is
        return []
    if record.axis:  # an arm that sets more, as the fixed mask does, is no point of the curve
        on_curve = {record.axis, *record.tuned_keys, *map(key_of, record.typed)}
        arms = [arm for arm in arms if arm.swept_value(record.axis) != "-" and arm.own_keys <= on_curve]
    scored = [arm for arm in arms if arm.dev.mean is not None]
    numeric = [key for key in keys if len(_numbers(arm.swept_value(key) for arm in scored)) > 1]
    if not numeric:
        return []
    places = standings(comparer, arms, "dev", "best", among=sum(arm.dev.mean is not None for arm in study.arms))
    best, lines = arms[places.index("best")], []
    so_far = " so far" if any(cell.state in ("running", "missing") for arm in arms for cell in arm.cells) else ""
    for key in numeric:
        points = [Point(arm.swept_value(key), place) for arm, place in zip(arms, places, strict=True)]
        if (value := best.swept_value(key)) == "-":  # the best arm has no such setting
            continue
        where = "" if len(keys) == 1 else f", in the arm {quoted(best.label)}"
        score = f"{best.dev.text()} on {title_of(record.dev_set)}"
        found = f"The best {key}{so_far} is {_listed({value})}{where}, with {score}."
        bounds = _bounds(points) if len(keys) == 1 else []
        lines.append(" ".join([found, *_rivals(points, value), *bounds, *_at_an_end(key, points, value)]))
    return lines


def _numbers(values: Iterable[float | str]) -> list[float]:
    return sorted({value for value in values if isinstance(value, float)})


def _listed(values: set[float | str]) -> str:
    numbers, words = _numbers(values), sorted(value for value in values if isinstance(value, str))
    if len(numbers) > MOST_LISTED:
        return in_prose([f"{len(numbers)} values from {number_text(numbers[0])} to {number_text(numbers[-1])}", *words])
    return in_prose([*(number_text(number) for number in numbers), *words])


def _rivals(points: Sequence[Point], best: float | str) -> list[str]:
    """Say which other values are not ruled out. A value that is in several arms is ruled out only if they all are."""
    tied = {point.value for point in points if point.standing == "tied"} - {best, "-"}
    untested = {point.value for point in points if point.standing == "untested"} - {best, "-"} - tied
    lines = [f"It is not significantly better than {_listed(tied)}."] if tied else []
    if untested:
        lines.append(
            f"It was not tested against {_listed(untested)}: a test needs at least two seeds, and no failed one."
        )
    return lines or ["Every other value scored significantly lower."]


def _bounds(points: Sequence[Point]) -> list[str]:
    """Bound the peak by the nearest values that are ruled out, on either side of those that are not."""
    not_ruled_out = [point.value for point in points if point.standing != "worse"]
    if any(isinstance(value, str) for value in not_ruled_out):
        return []
    tried, lowest, highest = (
        _numbers(point.value for point in points),
        min(_numbers(not_ruled_out)),
        max(_numbers(not_ruled_out)),
    )
    sides = [f"above {number_text(value)}" for value in tried if value < lowest][-1:]
    sides += [f"below {number_text(value)}" for value in tried if value > highest][:1]
    return [f"If the score has one peak, it lies {' and '.join(sides)}."] if sides else []


def _at_an_end(key: str, points: Sequence[Point], best: float | str) -> list[str]:
    tried = _numbers(point.value for point in points)
    if any(point.value == "null" for point in points):  # which may stand for no limit, as in data.rows=null
        return []
    if best == tried[-1]:
        return [f"No higher {key} was tried."]
    return [f"No lower {key} was tried."] if best == tried[0] and best != 0 else []
