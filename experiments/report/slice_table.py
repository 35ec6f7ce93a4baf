"""The table of where two arms differ. It holds no sentence of the data, so the page may show it."""

from collections.abc import Iterator

from experiments.analysis.comparing import MOMENT_IN_WORDS
from experiments.analysis.slice_comparing import Estimate, Finding, Sliced, Slicer
from experiments.analysis.stats import FEWEST_ITEMS
from experiments.report.cautions import DEMONSTRATION
from experiments.report.content import why_outdated
from experiments.report.metrics import metrics_of
from experiments.report.table import Table
from experiments.report.table_content import TableCell
from simcse_core.data.task_catalog import title_of

HEADER = ["Slice", "Items", "A", "B", "A - B", "Low", "High", "A is", "Against the rest"]
TOO_FEW = {"similarity": "pairs beside those of the commonest gold score", "pairs": "pairs of one label"}
# By the sign of an estimate.
OF_A_SLICE = {1: "better", -1: "worse", 0: ""}
HIGHER_OR_LOWER = {1: "higher", -1: "lower", 0: ""}
NO_WORD = dict.fromkeys(OF_A_SLICE, "")


def slice_table(slicer: Slicer, sliced: Sliced, first: str, second: str) -> Table:
    """`first` and `second` are the labels of A and B."""
    rows = [_row(sliced.whole.title, sliced.whole, NO_WORD)]
    rows += [_row(found.title, found, OF_A_SLICE) for found in sliced.slices]
    rows += [_row(f"Lean to {found.title}", found, HIGHER_OR_LOWER) for found in sliced.leans]
    title = f"{first} (A) against {second} (B), on {title_of(slicer.predictions.facts.name)}"
    notes = [*_findings(sliced), *_method(slicer, sliced), *_cautions(slicer, sliced)]
    return Table(HEADER, rows, title=title, notes=notes, latex_label="tab:slices")


def _row(title: str, found: Finding, words: dict[int, str]) -> list[str | TableCell]:
    means = [TableCell(f"{mean:.1f}", mean) for mean in found.means]
    gap = [_signed(number) for number in (found.gap.mean, *(found.gap.interval or (None, None)))]
    against_rest = HIGHER_OR_LOWER[found.beyond_rest.sign] if found.beyond_rest else ""
    return [title, TableCell(f"{found.items:,}", found.items), *means, *gap, words[found.gap.sign], against_rest]


def _signed(number: float | None) -> TableCell:
    return TableCell("-" if number is None else f"{number:+.1f}", number)


def _findings(sliced: Sliced) -> Iterator[str]:
    if sliced.why_untested:
        yield f"There are no intervals: {sliced.why_untested}."
        return
    for found in sliced.leans:
        if sign := found.gap.sign:
            size = f"{HIGHER_OR_LOWER[sign]} than B does, by a lean of {_with_interval(found.gap)}"
            yield f"At equal gold score, A ranks pairs with {found.title} {size}."
    apart = [
        (found.title, found.beyond_rest) for found in sliced.slices if found.beyond_rest and found.beyond_rest.sign
    ]
    if apart:
        listed = "; ".join(f"{title}, by {_with_interval(gap)}" for title, gap in apart)
        yield f"A - B differs from the rest in {listed}."
    elif sliced.slices:
        yield "No slice is shown to differ from the rest."


def _with_interval(gap: Estimate) -> str:
    assert gap.interval
    return f"{gap.mean:+.1f} [{gap.interval[0]:+.1f}, {gap.interval[1]:+.1f}]"


def _method(slicer: Slicer, sliced: Sliced) -> Iterator[str]:
    facts, seeds = slicer.predictions.facts, len(sliced.pairs)
    over_seeds = f", as the mean of {seeds} seeds" if seeds > 1 else ""
    yield f"{metrics_of([facts])} within each slice, at the {MOMENT_IN_WORDS[slicer.at]}{over_seeds}."
    if sliced.leans:
        yield "A lean is the partial Spearman x 100 of the cosine with that feature of a pair, given its gold score."
    if sliced.why_untested:
        return
    covered = (
        f"the seeds and the sample of {facts.scored_by.items}"
        if seeds > 1
        else f"the sample of {facts.scored_by.items}"
    )
    yield f"Low and High bound a 95% interval for A - B, which covers {covered}."
    if sliced.tests:
        yield (
            f"Below the first row, all {sliced.tests} tests are corrected together by Bonferroni's method. "
            "The last column tests A - B against its mean in the other slices of the same kind."
        )


def _cautions(slicer: Slicer, sliced: Sliced) -> Iterator[str]:
    study = slicer.predictions.study
    sides = [runs for runs, at in zip(zip(*sliced.pairs, strict=True), sliced.moments, strict=True) if at != "start"]
    if sliced.unpaired_seeds:
        seeds = ", ".join(map(str, sliced.unpaired_seeds))
        yield f"Seeds that only one side has are left out ({seeds}), so A and B may differ from the study's table."
    if any(len({run.id for run in runs}) == 1 and not runs[0].config.deterministic for runs in sides):
        yield "A single run stands for its own model, and not for its settings: another seed may differ."
    if slicer.predictions.on == "dev" and slicer.at == "best" and any(runs[0].best.step for runs in sides):
        yield "The dev set also chose the checkpoints, so the scores of trained models are optimistic."
    if sliced.is_limited_by_seeds:
        yield "Most of the noise comes from the seeds, so more of them would narrow the intervals."
    if sliced.left_out:
        titles = "; ".join(piece.title for piece in sliced.left_out)
        counted = TOO_FEW.get(slicer.predictions.facts.kind, "distinct items")
        yield f"Left out, for having under {FEWEST_ITEMS} {counted}: {titles}."
    if not slicer.stored.features:
        yield "This set was stored without lengths and overlaps. To add them, repeat the command that trained it."
    if study.record.is_demonstration:
        yield DEMONSTRATION
    yield from (f"Outdated: {reason}." for reason in why_outdated(study))
