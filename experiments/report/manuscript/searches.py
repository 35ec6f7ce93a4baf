"""Say how a study's settings were searched: the space, the method, the budget, and the best values."""

import shlex
from typing import Any

from experiments.analysis.costs import steps_taken
from experiments.analysis.sentences import in_prose, span
from experiments.analysis.studies import StudyResults
from experiments.config.overrides import key_of, last_of_each_key, setting_of, with_short_numbers
from experiments.report.study_tables import value_label
from simcse_core.data.task_catalog import title_of

MOST_VALUES = 12  # of more, only the range is given


def how_it_was_searched(study: StudyResults) -> list[str]:
    record, dev = study.record, title_of(study.record.dev_set)
    if tuning := record.tuning:
        space = "; ".join(f"{key} in {_listed(values)}" for key, values in tuning.search.items())
        how = "the whole grid" if tuning.trials is None else f"a Latin hypercube of {tuning.trials} points"
        tries = [tuning.tries[arm.name] for arm in study.finished if arm.name in tuning.tries] or [0]
        sentences = [
            f"Each trained arm was tuned on {how}: {space}. That is {span(tries)} points an arm, each with the seeds "
            f"{_listed(tuning.seeds)}. The point with the best mean on {dev} was trained again with fresh seeds, "
            "and the table gives its values."
        ]
    elif record.grid:
        space = "; ".join(f"{key} in {_listed(values)}" for key, values in record.grid.items())
        sentences = [f"Each arm was trained on a grid: {space}. It is shown at its best mean on {dev}."]
        sentences += _budget_of(study)
    elif record.confirms:
        sentences = [f"The winner had the best mean on {dev} among {record.confirms.points} points, on other seeds."]
        sentences += _space_of(study.search) if study.search else []
    elif record.swept_keys:
        sentences = [*_space_of(study), *_budget_of(study), *_best_of(study)]
    elif record.tunes_another:
        sentences = ["Its arms are the points of a search.", *_budget_of(study)]
    else:
        sentences = ["This study did not tune its arms' settings."]
    if study.search:
        sentences += _budget_of(study.search)
    if record.max_seeds:
        sentences.append(f"Seeds were added to the arms of open comparisons, up to {record.max_seeds}.")
    return sentences


def _listed(values: list[Any] | str) -> str:
    return values if isinstance(values, str) else f"{{{', '.join(map(str, values))}}}"


def _space_of(sweep: StudyResults) -> list[str]:
    """Give the values that a sweep tried. Optuna's ranges and sampler are known only if its command names them."""
    record, tried = sweep.record, []
    for key in record.swept_keys:
        values = list(dict.fromkeys(arm.swept_value(key) for arm in sweep.variants if key in arm.own_keys))
        numbers = sorted(value for value in values if isinstance(value, float))
        if len(values) == len(numbers) > MOST_VALUES:
            tried.append(f"{len(numbers)} values of {key} from {value_label(numbers[0])} to {value_label(numbers[-1])}")
        else:
            in_order: list[float | str] = [*numbers, *(value for value in values if isinstance(value, str))]
            tried.append(f"{key} in {_listed(list(map(value_label, in_order)))}")
    points = f"{len(sweep.variants)} points, each with the seeds {_listed(record.seeds)}"
    if not record.is_search:
        return [f"The sweep has {points}: {'; '.join(tried)}."]
    typed = last_of_each_key(shlex.split(record.commands[-1]))
    ranges = [typed.get(key, f"{key}, whose range was not on the command line") for key in record.swept_keys]
    sampler = "its configured sampler (TPE by default)"
    if chosen := typed.get("hydra/sweeper/sampler"):
        sampler = f"the sampler {setting_of(chosen)[1]}"
    trials = sum(1 + arm.record.repeats for arm in sweep.variants)
    return [
        f"Optuna searched {in_prose(ranges)} with {sampler}.",
        f"Its {trials} trials gave {points}: {'; '.join(tried)}.",
    ]


def _budget_of(search: StudyResults) -> list[str]:
    points = [point for point in search.variants if point.cells]
    steps = sum(map(steps_taken, points))
    sentences = [f"The search took {steps:,} steps in all."]
    if stops := [point.stopped_at for point in points if point.stopped_at]:
        sentences.append(
            f"Of its {len(points)} points, {len(stops)} were pruned by successive halving, which stopped the worse "
            f"half on dev at these steps: {in_prose(sorted(stops))}."
        )
    if failed := sum(point.has_failed_seeds for point in points):
        sentences.append(f"Points with a failed run, whose steps are not counted: {failed}.")
    return sentences


def _best_of(sweep: StudyResults) -> list[str]:
    means = {arm.name: mean for arm in sweep.arms if (mean := arm.final_dev) is not None}
    if not means:
        return []
    best = next(arm for arm in sweep.arms if means.get(arm.name) == max(means.values()))
    swept = [override for override in best.record.overrides if key_of(override) in sweep.record.swept_keys]
    return [f"The best mean on {title_of(sweep.record.dev_set)} is at {with_short_numbers(', '.join(swept))}."]
