"""Judge a study's claims, or its arms against a baseline."""

from collections.abc import Sequence

import numpy as np

from experiments.analysis import stats
from experiments.analysis.arms import ArmResults
from experiments.analysis.measure import GEOMETRY, Measure
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import Comparison, Judged, seeds_to_settle_text
from experiments.config.overrides import setting_of
from experiments.config.specs import Claim
from experiments.records.run import Moment, Result
from simcse_core.data.tasks import AVERAGED, AVERAGES, title_of
from simcse_core.errors import DamagedError

MOMENT_IN_WORDS = {"best": "selected checkpoint", "last": "last step"}


def judge_study(study: StudyResults, baseline: str | None = None) -> list[Judged]:
    """Its own claims, and then every other arm against the arm named `baseline`.

    Holm's correction runs over the two apart, so naming a baseline leaves the study's own verdicts as they are.
    """
    judged = judge(study, study.record.claims)
    return judged + _against(study, baseline) if baseline else judged


def stored_baseline(study: StudyResults, baselines: dict[str, str]) -> str | None:
    """`baselines` has an arm for some study files. The newest file's counts."""
    stored = next((baselines[path.stem] for path in reversed(study.files) if path.stem in baselines), None)
    return find_baseline(study, stored) if stored else None


def find_baseline(study: StudyResults, baseline: str) -> str | None:
    """The one arm that a user means: by its name, or by overrides that only it has, such as "dropout.p=0.1"."""
    if len(study.arms) < 2:
        return None
    wanted = set(map(setting_of, baseline.split()))
    by_name = [arm for arm in study.arms if arm.name == baseline]
    found = by_name or [arm for arm in study.arms if wanted <= set(map(setting_of, arm.record.overrides))]
    return found[0].name if len(found) == 1 else None


def _against(study: StudyResults, baseline: str) -> list[Judged]:
    """On dev, and then, as a family of their own, on the user's own test sets."""
    labels = {arm.name: arm.label for arm in study.arms}
    claims = [
        Claim(text=f"{label}, against the baseline {labels.get(baseline, baseline)}", higher=[name], lower=[baseline])
        for name, label in labels.items()
        if name != baseline
    ]
    own = [name for name, facts in study.record.tests.items() if facts.is_own]
    if study.record.is_tuned and len(study.record.tasks) == 1:  # that one judges in place of dev already
        own = []
    judged = judge(study, claims) + judge(study, [claim.replace(metric=task) for task in own for claim in claims])
    for comparison in (claim.comparisons[0] for claim in judged):
        comparison.verdict = {"holds": "better", "reverses": "worse"}.get(comparison.verdict, comparison.verdict)
    return judged


def judge(study: StudyResults, claims: Sequence[Claim]) -> list[Judged]:
    """The claims are one family for Holm's correction. A comparison that two of them share counts once."""
    measure, judged = Measure(study), []
    distinct: dict[tuple[str, str, str, Moment], Comparison] = {}
    for claim in claims:
        metric, at = _judged_on(study, claim)
        judged.append(Judged(claim.text, _basis(study, metric, at), digits=3 if metric in GEOMETRY else 2))
        for higher, lower in claim.comparisons:
            if (key := (higher, lower, metric, at)) not in distinct:
                distinct[key] = _compare(study, measure, *key)
            judged[-1].comparisons.append(distinct[key])
    tested = [(comparison, comparison.difference) for comparison in distinct.values() if comparison.difference]
    adjusted = stats.holm([difference.p_value() for _, difference in tested])
    for (comparison, difference), p in zip(tested, adjusted, strict=True):
        comparison.adjusted_p, comparison.verdict = p, stats.verdict(difference, p)
        if comparison.verdict == "inconclusive":
            comparison.seeds_needed = difference.seeds_to_settle(stats.ALPHA / len(tested))
            comparison.remark = seeds_to_settle_text(comparison.seeds_needed, "it")
    return judged


def _judged_on(study: StudyResults, claim: Claim) -> tuple[str, Moment]:
    record = study.record
    if claim.metric not in ("dev", record.dev_set):
        return claim.metric, claim.checkpoint
    if record.is_tuned and record.tasks:  # dev chose the settings, so it cannot judge them
        return next((name for name, tasks in AVERAGES.items() if set(tasks) == set(record.tasks)), "tests"), "best"
    return "dev", claim.checkpoint


def _basis(study: StudyResults, metric: str, at: Moment) -> str:
    dev, tasks = title_of(study.record.dev_set), ", ".join(map(title_of, study.record.tasks))
    in_words = {
        "dev": dev,
        "alignment": f"alignment on {dev}",
        "uniformity": f"uniformity on {dev}",
        **{name: f"the mean of {tasks}" for name, tasks in AVERAGED.items()},
        "tests": f"the mean of {tasks}" if len(study.record.tasks) > 1 else tasks,
    }
    return f"{in_words.get(metric) or title_of(metric)}, {MOMENT_IN_WORDS[at]}"


def _matched(higher: ArmResults, lower: ArmResults) -> list[tuple[Result, Result]]:
    """Runs of the same seed. An arm in which nothing is random matches every seed."""
    any_seed = higher.record.deterministic or lower.record.deterministic
    return [(a, b) for a in higher.results for b in lower.results if any_seed or a.config.seed == b.config.seed]


def _compare(
    study: StudyResults, measure: Measure, higher_name: str, lower_name: str, metric: str, at: Moment
) -> Comparison:
    arms = {arm.name: arm for arm in study.arms}
    higher, lower = arms.get(higher_name), arms.get(lower_name)
    comparison = Comparison(higher.label if higher else higher_name, lower.label if lower else lower_name)
    if not (higher and lower and (pairs := _matched(higher, lower))):
        comparison.remark = "not run, or no seed is finished in both arms"
        return comparison
    runs = [result for pair in pairs for result in pair]
    if higher.provisional or lower.provisional:
        comparison.remark = "the tuning grid is not finished"
        return comparison
    if not all(measure.is_scored(result, metric) for result in runs):
        comparison.remark = "the test sets were not scored"
        return comparison
    values = np.array([[measure.value(result, metric, at) for result in pair] for pair in pairs], float)  # [seeds, 2]
    if np.isnan(values).any():
        comparison.remark = "the embeddings collapsed, so there is no score"
        return comparison
    by_seed = values[:, 0] - values[:, 1]
    comparison.mean = float(by_seed.mean())
    if any(cell.failure for cell in (*higher.cells, *lower.cells)):
        comparison.remark = "a seed failed, and the others alone could flatter its arm"
    elif len(pairs) == 1 and not (higher.record.deterministic and lower.record.deterministic):
        comparison.remark = "one seed, so seed noise is unknown"
    elif not all(measure.can_resample(result, metric, at) for result in runs):
        comparison.remark = f"a run has no stored predictions of the {MOMENT_IN_WORDS[at]}"
    else:
        try:
            resampled = [measure.resampled(a, metric, at) - measure.resampled(b, metric, at) for a, b in pairs]
            comparison.difference = stats.difference(by_seed, np.array(resampled))
        except DamagedError:
            comparison.remark = "the stored gold scores are damaged or missing"
    return comparison
