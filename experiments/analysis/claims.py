"""Judge a study's claims, or its arms against a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from experiments.analysis import decisions
from experiments.analysis.arms import ArmResults
from experiments.analysis.comparing import MOMENT_IN_WORDS, NOT_RUN, Comparer, Gap
from experiments.analysis.scores import GEOMETRY
from experiments.analysis.sentences import sentence_of
from experiments.analysis.stats import ALPHA
from experiments.analysis.studies import StudyResults
from experiments.analysis.untrained import untrained_of
from experiments.analysis.verdicts import NO_DIFFERENCE, Comparison, JudgedClaim, seeds_to_settle_text
from experiments.config.overrides import setting_of
from experiments.config.specs import UNTRAINED, Claim
from experiments.records.private import PublicPaths
from experiments.records.run import Moment
from experiments.records.study import StudyRecord
from simcse_core.data.task_catalog import AVERAGES, AVERAGES_IN_WORDS, averages_of, title_of

OF_A_CLAIM = ("holds", "reverses")  # the verdicts on a significant difference: above zero, and below it
AGAINST_A_BASELINE = ("better", "worse")


def judge_study(comparer: Comparer, baseline: str | None = None) -> list[JudgedClaim]:
    """Judge the study's own claims, and then every other arm against the arm named `baseline`.

    Holm's correction treats the two groups separately, so naming a baseline never changes the study's own verdicts.
    """
    judged = judge(comparer, comparer.study.record.claims, OF_A_CLAIM)
    return judged + judge_against(comparer, baseline) if baseline else judged


def stored_baseline(study: StudyResults, baselines: dict[str, str]) -> str | None:
    """Return the study's stored baseline. `baselines` is by study file, and the newest file's counts."""
    stored = next((baselines[path.stem] for path in reversed(study.files) if path.stem in baselines), None)
    return find_baseline(study, stored) if stored else None


def find_baseline(study: StudyResults, baseline: str) -> str | None:
    """Find the one arm that a user means: by its name, or by overrides that only it has, such as "dropout.p=0.1"."""
    if baseline == UNTRAINED and any(arm.record.steps for arm in study.arms):
        return UNTRAINED
    if len(study.arms) < 2:
        return None
    public = PublicPaths(study.record.public_paths).text  # a path may be given as it was typed, or as it is shown
    wanted = set(map(setting_of, public(baseline).split()))
    by_name = [arm for arm in study.arms if public(arm.name) == public(baseline)]
    found = by_name or [arm for arm in study.arms if wanted <= {setting_of(public(o)) for o in arm.record.overrides}]
    return found[0].name if len(found) == 1 else None


def arms_against(study: StudyResults, baseline: str) -> list[ArmResults]:
    """List the arms that are set against a baseline."""
    if any(arm.name == baseline for arm in study.arms):
        return [arm for arm in study.arms if arm.name != baseline]
    # It is the untrained model, which an arm that only scores it cannot be set against.
    return [arm for arm in study.arms if arm.record.steps or (arm.cells and arm.record.data.post)]


def judge_against(comparer: Comparer, baseline: str) -> list[JudgedClaim]:
    """Judge each arm against the baseline on dev, and then, with a separate correction, on test sets."""
    study, labels = comparer.study, {arm.name: arm.label for arm in comparer.study.arms}
    arms = arms_against(study, baseline)

    def against(arm: ArmResults) -> str:
        return untrained_of(study, arm).label if baseline == UNTRAINED else labels.get(baseline, baseline)

    claims = [
        Claim(text=f"{arm.label}, against the baseline {against(arm)}", higher=[arm.name], lower=[baseline])
        for arm in arms
    ]
    on_tests = [claim.replace(metric=task) for task in _tests_against(study.record, baseline) for claim in claims]
    return judge(comparer, claims, AGAINST_A_BASELINE) + judge(comparer, on_tests, AGAINST_A_BASELINE)


def _tests_against(record: StudyRecord, baseline: str) -> list[str]:
    """List the user's test sets. Against the untrained model, which dev does not favour, list all the test sets."""
    tests = [name for name, facts in record.tests.items() if facts.is_own]
    if baseline == UNTRAINED:
        averages = list(averages_of(record.tasks))
        tests = [*averages, *(task for task in record.tasks if not any(task in AVERAGES[name] for name in averages))]
    in_place_of_dev = record.tasks[0] if len(record.tasks) == 1 else judged_on(record, "dev", "best")[0]
    return [task for task in tests if not (record.is_tuned and task == in_place_of_dev)]


@dataclass(frozen=True)
class Question:
    """One comparison of a claim. An arm is None if no command has asked for it."""

    first: ArmResults | None
    second: ArmResults | None
    metric: str
    at: Moment
    gap: Gap


def judge(comparer: Comparer, claims: Sequence[Claim], words: tuple[str, str]) -> list[JudgedClaim]:
    """Judge claims as one family for Holm's correction. `words` is `OF_A_CLAIM` or `AGAINST_A_BASELINE`."""
    record, arms = comparer.study.record, {arm.name: arm for arm in comparer.study.arms}
    judged, asked = [], []
    for claim in claims:
        metric, at = judged_on(record, claim.metric, claim.checkpoint)
        basis = f"{metric_in_words(record, metric)}, {MOMENT_IN_WORDS[at]}"
        judged.append(JudgedClaim(claim.text, basis, digits=3 if metric in GEOMETRY else 2, measured=(metric, at)))
        for names in claim.comparisons:
            first, second = map(arms.get, names)
            if first and words == AGAINST_A_BASELINE and names[1] == UNTRAINED:
                second = untrained_of(comparer.study, first)
            gap = comparer.gap(first, second, metric, at) if first and second else Gap(why_untested=NOT_RUN)
            higher, lower = (
                arm.label if arm else record.labels.get(name, name)
                for arm, name in zip((first, second), names, strict=True)
            )
            comparison = Comparison(higher, lower, gap.mean, gap.difference, remark=gap.why_untested, arms=names)
            comparison.margin = claim.margin or (None if metric in GEOMETRY else record.margin)
            judged[-1].comparisons.append(comparison)
            asked.append((judged[-1], comparison, Question(first, second, metric, at, gap)))
    give_verdicts(judged, words)
    advise_on_seeds(judged)
    for claim_judged, comparison, question in asked:
        _describe(record, comparison, question, claim_judged.digits)
    return judged


def give_verdicts(judged: Sequence[JudgedClaim], words: tuple[str, str]) -> None:
    tested = [claim for claim in judged if any(comparison.difference for comparison in claim.comparisons)]
    differences = [[c.difference for c in claim.comparisons if c.difference] for claim in tested]
    for claim, own, p_values in zip(tested, differences, decisions.adjusted_p_values(differences), strict=True):
        comparisons, margin = [c for c in claim.comparisons if c.difference], claim.comparisons[0].margin
        for comparison, found, p in zip(comparisons, own, p_values, strict=True):
            comparison.adjusted_p = p
            if p <= ALPHA:
                comparison.verdict = words[0] if found.mean > 0 else words[1]
            elif found.is_within(margin):
                comparison.verdict, comparison.remark = NO_DIFFERENCE, f"the margin is {margin:g}"
            else:
                comparison.verdict = "inconclusive"


def advise_on_seeds(judged: Sequence[JudgedClaim]) -> None:
    """Say how many seeds would settle each comparison and claim that is inconclusive."""
    tested = [claim for claim in judged if any(comparison.difference for comparison in claim.comparisons)]
    for claim in tested:
        own, margin = [c.difference for c in claim.comparisons if c.difference], claim.comparisons[0].margin
        for comparison in claim.comparisons:
            if comparison.verdict == "inconclusive" and (found := comparison.difference):
                tests = len(tested) * (len(own) if found.mean < 0 else 1)
                comparison.remark = seeds_to_settle_text(decisions.seeds_to_settle([found], tests, margin))
        if claim.verdict == "inconclusive":
            claim.seeds_needed = decisions.seeds_to_settle(own, len(tested), margin)


def _describe(record: StudyRecord, comparison: Comparison, question: Question, digits: int) -> None:
    """Add the paper's difference, how ours compares with it, and the sentence."""
    if not (question.first and question.second):
        return
    arms, metric = [question.first.record, question.second.record], question.metric
    task = record.dev_set if metric == "dev" else metric
    if metric == "tests" and len(record.tasks) == 1:
        [task] = record.tasks
    if question.at == "best" and all(task in arm.paper for arm in arms):
        comparison.paper_difference = round(arms[0].paper[task] - arms[1].paper[task], 6)
        if comparison.difference:
            random_arms = sum(not arm.deterministic for arm in arms)
            comparison.size = decisions.size(comparison.difference, comparison.paper_difference, random_arms)
    measured = f"{'in' if metric in GEOMETRY else 'on'} {metric_in_words(record, metric)}"
    if question.at == "last":
        measured += " at the last step"
    elif metric == "dev" and question.second.name == UNTRAINED:
        measured += ", which also chose its checkpoint and so favours it"
    if metric in GEOMETRY:
        measured += ", where lower is better"
    comparison.sentence = sentence_of(record, arms, comparison, question.gap.seeds, measured, digits)


def judged_on(record: StudyRecord, metric: str, at: Moment) -> tuple[str, Moment]:
    """Return the metric and the checkpoint that a claim about these is judged on."""
    if metric not in ("dev", record.dev_set):
        return metric, at
    if record.is_tuned and record.tasks:  # dev chose the settings, so it cannot judge them
        return next((name for name, tasks in AVERAGES.items() if set(tasks) == set(record.tasks)), "tests"), "best"
    return "dev", at


def metric_in_words(record: StudyRecord, metric: str) -> str:
    dev, tasks = title_of(record.dev_set), ", ".join(map(title_of, record.tasks))
    in_words = {
        "dev": dev,
        "alignment": f"alignment on {dev}",
        "uniformity": f"uniformity on {dev}",
        **{name: f"the mean of {tasks}" for name, tasks in AVERAGES_IN_WORDS.items()},
        "tests": f"the mean of {tasks}" if len(record.tasks) > 1 else tasks,
    }
    return in_words.get(metric) or title_of(metric)
