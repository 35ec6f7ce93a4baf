"""One plain sentence for a comparison, with all that a reader needs to quote it."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from experiments.analysis.decisions import AS_IN_THE_PAPER, CANNOT_TELL
from experiments.analysis.verdicts import NO_DIFFERENCE, Comparison, quoted
from experiments.records.study import ArmRecord, StudyRecord

USUAL_NAMES = {
    "bert_uncased_L-2_H-128_A-2": "BERT-tiny",
    "bert-base-uncased": "BERT-base",
    "bert-large-uncased": "BERT-large",
    "roberta-base": "RoBERTa-base",
    "roberta-large": "RoBERTa-large",
}
OURS_AGAINST_THEIRS = {
    "smaller": ", and ours is smaller",
    "larger": ", and ours is larger",
    AS_IN_THE_PAPER: ", and ours does not differ significantly from it",
    CANNOT_TELL: ", and these runs cannot tell whether ours agrees",
}


def in_prose(values: Iterable[object]) -> str:
    """List the distinct values, as in "a, b and c"."""
    *others, last = dict.fromkeys(map(str, values))
    return f"{', '.join(others)} and {last}" if others else last


def span(numbers: Sequence[int]) -> str:
    """Give the range of the numbers, such as "300" or "50 to 150"."""
    low, high = min(numbers), max(numbers)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def models_of(arms: Sequence[ArmRecord]) -> str:
    names = (PurePath(arm.settings["model.name"]).name for arm in arms)
    return in_prose(USUAL_NAMES.get(name, name) for name in names)


def training_of(study: StudyRecord, arms: Sequence[ArmRecord]) -> str:
    """Say how the arms were trained, such as "BERT-base trained for 100 steps of recipe=fast"."""
    models, trained = models_of(arms), [arm for arm in arms if arm.steps]
    if not trained:
        return f"untrained {models}"
    used = {study.recipe_of(arm).label for arm in trained}
    recipes = "various optimiser settings" if len(used) > 1 else f"recipe={used.pop()}"
    steps = f"{span([arm.steps for arm in trained])} steps"
    for key, usual, chosen in (
        ("pairs", "dropout", {arm.settings["pairs.name"] for arm in trained}),
        ("method", "simcse", {arm.method for arm in trained}),
    ):
        if len(chosen) == 1 and usual not in chosen:  # where they differ, the arms' labels say how
            models += f" ({key}={chosen.pop()})"
    return f"{models} trained for {steps}" + ("" if recipes == "recipe=paper" else f" of {recipes}")


def sentence_of(
    study: StudyRecord, arms: Sequence[ArmRecord], comparison: Comparison, seeds: int, measured: str, digits: int
) -> str:
    """State the gap as a positive number, with "higher" or "lower". `measured` is a phrase such as "on STS-B dev"."""
    if comparison.mean is None:
        return ""
    sign, way = (-1, "lower") if comparison.mean < 0 else (1, "higher")
    setting = f"With {training_of(study, arms)}"
    if study.is_demonstration:
        setting += ", in a demonstration on model-labelled data"
    if not all(arm.deterministic for arm in arms):
        setting += ", on one seed" if seeds == 1 else f", over {seeds} seeds"
    gap = f"{quoted(comparison.higher)} is {abs(comparison.mean):.{digits}f} {way} than {quoted(comparison.lower)}"
    certainty = "not tested"
    if comparison.difference:
        certainty = f"95% interval {_interval_in_words(*comparison.difference.interval, digits)}"
    return (
        f"{setting}, {gap} {measured} ({certainty}){_meaning(comparison)}{_against_the_paper(study, comparison, sign)}."
    )


def _interval_in_words(low: float, high: float, digits: int) -> str:
    if low < 0 < high:
        return f"from {-low:.{digits}f} lower to {high:.{digits}f} higher"
    near, far = sorted((abs(low), abs(high)))
    return f"{near:.{digits}f} to {far:.{digits}f}"


def _meaning(comparison: Comparison) -> str:
    if comparison.verdict == NO_DIFFERENCE:
        return f", so these two differ by less than {comparison.margin:g}"
    if comparison.verdict != "inconclusive" or comparison.difference is None:
        return ""
    low, high = comparison.difference.interval
    return ", which is not significant" + ("" if low <= 0 <= high else " after correction for the study's other tests")


def _against_the_paper(study: StudyRecord, comparison: Comparison, sign: int) -> str:
    if (papers := comparison.paper_difference) is None:
        return ""
    whose = "SimCSE paper's" if study.cites_simcse else "published"
    theirs = f". The {whose} gap is {abs(papers)}"
    if papers * sign >= 0:
        return theirs + (" in the same direction" if papers < 0 else "") + OURS_AGAINST_THEIRS.get(comparison.size, "")
    ours = OURS_AGAINST_THEIRS[CANNOT_TELL] if comparison.size == CANNOT_TELL else ""
    return f"{theirs} in the opposite direction{ours}"
