"""The tables and captions of a search: what mattered, the best score to expect, and what was pruned or confirmed."""

from collections.abc import Sequence

from experiments.analysis.budget import round_rows
from experiments.analysis.commands import looks_at
from experiments.analysis.effects import FEWEST_POINTS, Effect, Sweep, effects_of, sweep_of
from experiments.analysis.rows import Row
from experiments.analysis.sentences import in_prose, span
from experiments.analysis.studies import StudyResults
from experiments.analysis.tuning_curve import CONFIDENCE, BestOf
from experiments.analysis.verdicts import JudgedClaim
from experiments.records.study import StudyRecord
from experiments.report.study_tables import value_label
from experiments.report.table import Table
from simcse_core.data.task_catalog import title_of

EFFECT_COLUMNS = ["key", "kind", "contrast", "effect", "low", "high", "p", "share", "seeds", "on"]
ABOUT_EFFECTS = (
    "A key's effect is the mean of its best value minus that of its worst. Share: of the variance among the points. "
    "Intervals are paired by seed. They hold for these items alone, so a verdict's interval can be much wider."
)
ABOUT_INTERACTIONS = "An interaction is the most by which one key's effect changes between two values of the other."
ABOUT_IMPORTANCE = (
    "Importance is a key's share of the variance that a random forest explains. It is rough with few points, and "
    "depends on the ranges that were searched."
)
ABOUT_THE_CURVE = (
    f"The median of the best score on dev among that many trials, with an {CONFIDENCE:.0%} band. "
    "A value is missing where these trials do not bound it. "
    "The band assumes independent trials, as from the random sampler."
)


def effect_rows(study: StudyResults) -> list[Row]:
    """Return a row for each key of a sweep and, in a whole grid, for each pair of keys."""
    if not (sweep := sweep_of(study)):
        return []
    rows = []
    for effect in effects_of(sweep):
        kind = "importance" if effect.size is None else "main effect" if len(effect.keys) == 1 else "interaction"
        values = [" x ".join(effect.keys), kind, _contrast(effect), effect.size, *(effect.interval or (None, None))]
        values += [effect.p, effect.share, len(sweep.seeds), scores_in_words(study, sweep)]
        rows.append(dict(zip(EFFECT_COLUMNS, values, strict=True)))
    return rows


def scores_in_words(study: StudyResults, sweep: Sweep) -> str:
    when = f"by step {span(sweep.early_steps)}, before any point was stopped" if sweep.early_steps else None
    return f"{title_of(study.record.dev_set)}, {when or 'selected checkpoint'}"


def _contrast(effect: Effect) -> str:
    differences = [f"{value_label(first)} minus {value_label(second)}" for first, second in effect.contrast]
    return " x ".join(f"({text})" for text in differences) if len(differences) > 1 else "".join(differences)


def effect_table(rows: Sequence[Row]) -> Table:
    measured = f"Measured on {rows[0]['on']}."
    if rows[0]["kind"] == "importance":
        cells = [[row["key"], f"{row['share']:.0%}"] for row in rows]
        return Table(["Key", "Importance"], cells, notes=[f"{measured} {ABOUT_IMPORTANCE}"])

    def estimate(row: Row) -> str:
        interval = "" if row["low"] is None else f" [{row['low']:+.2f}, {row['high']:+.2f}]"
        return f"{row['effect']:+.2f}{interval}"

    cells = [[row["key"], row["contrast"], estimate(row), f"{row['share']:.0%}"] for row in rows]
    no_interval = " An interval needs two seeds, and training that depends on them." if rows[0]["low"] is None else ""
    of_pairs = f" {ABOUT_INTERACTIONS}" if len(rows) > 1 else ""
    header = ["Key", "Values compared", "Effect [95%, seeds only]", "Share"]
    return Table(header, cells, text_columns=2, notes=[f"{measured}{no_interval} {ABOUT_EFFECTS}{of_pairs}"])


def curve_table(curve: Sequence[BestOf]) -> Table:
    """Show the curve at 1, 2, 4, ... trials, and at its end."""

    def text(score: float | None) -> str:
        return "-" if score is None else f"{score:.2f}"

    shown = [best for best in curve if best.trials.bit_count() == 1 or best is curve[-1]]
    rows = [[str(best.trials), text(best.median), text(best.low), text(best.high)] for best in shown]
    return Table(["Trials", "Best to expect", "Low", "High"], rows, notes=[ABOUT_THE_CURVE])


def rounds_table(study: StudyResults, claims: Sequence[JudgedClaim]) -> Table | None:
    if not (rounds := round_rows(study, claims)):
        return None
    rows = [
        [f"{row['seeds']} seeds", row["arms"], row["claims"] or "-", f"{row['finished']} of {row['cells']}"]
        for row in rounds
    ]
    note = "Each round adds seeds to the arms of the comparisons that are still open."
    return Table(["Up to", "Arms", "Claims last judged here", "New cells finished"], rows, text_columns=3, notes=[note])


def about_the_budget(study: StudyResults) -> list[str]:
    """Say how the seeds and steps were chosen, where the results had a part in that."""
    lines = [_about_growth(study), _about_pruning(study), _about_confirmation(study.record), _why_no_effects(study)]
    return list(filter(None, lines))


def _about_growth(study: StudyResults) -> str | None:
    if limit := study.record.max_seeds:
        how = f"Seeds were added to the arms of open comparisons, up to {limit}"
    elif any(looks_at(arm, arm, study.commands).earlier for arm in study.finished):
        how = "The seeds grew over several commands"
    else:
        return None
    return f"{how}. Intervals and verdicts count each earlier look at the results, which makes them stricter"


def _about_pruning(study: StudyResults) -> str | None:
    if not (stopped := [arm for arm in study.arms if arm.stopped_at]):
        return None
    taken = sum((arm.stopped_at or arm.record.steps) * len(arm.cells) for arm in study.arms)
    share = taken / sum(arm.record.steps * len(arm.cells) for arm in study.arms)
    return (
        f"prune=true stopped {len(stopped)} of {len(study.arms)} points, so the search ran {share:.0%} of the full "
        "steps. A point that starts slowly may have been stopped wrongly, and the scores of the others are partly luck"
    )


def _why_no_effects(study: StudyResults) -> str | None:
    sweep = sweep_of(study)
    if sweep and len(sweep.keys) > 1 and not sweep.is_grid and len(sweep.points) < FEWEST_POINTS:
        return f"A table of effects needs a score at every combination of values, or at {FEWEST_POINTS} points"
    return None


def _about_confirmation(record: StudyRecord) -> str | None:
    if not (search := record.confirms):
        return None
    chosen = f"A search over {in_prose(search.keys)} chose the winner among {search.points} points, on other seeds"
    if len(record.arms) == 1:
        return f"{chosen}. Its settings are the baseline's, so there is nothing to compare"
    if not record.tasks:
        return f"{chosen}. No test set was scored, and dev also chose the winner, so its lead may be too high"
    return f"{chosen}. The verdict rests on these fresh seeds and the test sets alone"
