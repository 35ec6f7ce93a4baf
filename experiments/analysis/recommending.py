"""For a study that adapts a model: choose its best arm on dev, and say whether the test set bears that choice out."""

from experiments.analysis.arms import ArmResults
from experiments.analysis.claims import judge_against, metric_in_words
from experiments.analysis.comparing import Comparer
from experiments.analysis.scores import Spread
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import NO_DIFFERENCE, Comparison, quoted
from experiments.config.specs import UNTRAINED
from simcse_core.data.task_catalog import title_of

KEEP = "Keep the untrained model"


def chosen_arm(study: StudyResults) -> ArmResults | None:
    """Return the arm with the best mean on dev. It is None until every arm has ended, and in any other study."""
    if not study.record.chooses_a_model or not all(arm.has_ended for arm in study.arms):
        return None
    return _best_on_dev(study.arms)


def _best_on_dev(arms: list[ArmResults]) -> ArmResults | None:
    """The untrained model wins a tie."""
    scored = [(arm.final_dev, arm.name == UNTRAINED, arm) for arm in arms if arm.final_dev is not None]
    return max(scored, key=lambda entry: entry[:2])[2] if scored else None


def recommendation(comparer: Comparer) -> str:
    """Say in one sentence whether to use the adapted model. It is "" wherever `chosen_arm` is None."""
    study, record = comparer.study, comparer.study.record
    if (chosen := chosen_arm(study)) is None:
        return ""
    if (rival := _best_on_dev([arm for arm in study.arms if arm.name != UNTRAINED])) is None:
        return f"{KEEP}: no trained arm has a score at every seed."
    claim = next(claim for claim in judge_against(comparer, UNTRAINED) if claim.comparisons[0].arms[0] == rival.name)
    found, metric = claim.comparisons[0], claim.measured[0]

    def score_of(name: str) -> str:
        results = next(arm.results for arm in study.arms if arm.name == name)
        scored = [result for result in results if comparer.measure.is_scored(result, metric)]
        return Spread([comparer.measure.value(result, metric, "best") for result in scored]).text(with_sd=False)

    dev, measured = title_of(record.dev_set), metric_in_words(record, metric)
    gap = claim.estimate(found).replace(" [", ", 95% interval [")
    evidence = f"scores {score_of(rival.name)} on {measured}, against {score_of(UNTRAINED)} untrained ({gap})"
    if chosen.name == UNTRAINED:
        return f"{KEEP}: no arm beat it on {dev}, and the closest, {quoted(rival.label)}, {evidence}."
    if not record.tasks:
        return f"No verdict without data.test, since {dev} also chose the model: {quoted(rival.label)} {evidence}."
    return f"{_advice(found)}: {quoted(rival.label)} was best on {dev}, and {evidence}."


def _advice(found: Comparison) -> str:
    advice = {
        "better": "Use the adapted model",
        "worse": KEEP,
        NO_DIFFERENCE: f"Either model will do, since they differ by less than {found.margin or 0:g}",
        "inconclusive": "The adapted model is not significantly better",
    }
    return advice.get(found.verdict, f"No verdict ({found.remark})")
