"""The top of the page: how far each unfinished study has come, with its running and failed cells."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from experiments.analysis.progress import CellProgress, StudyProgress, duration
from experiments.analysis.rows import Row
from experiments.analysis.scores import score_text
from experiments.records.private import PublicPaths
from experiments.records.store import RunFolder
from experiments.report.charts.styles import style_at, styles_of
from experiments.report.page.links import lasting_names
from experiments.report.page.overview import setting_of
from experiments.report.page.packed import curves_of
from experiments.report.table import Table
from simcse_core.data.task_catalog import title_of

MOST_ROWS = 40  # in the table of cells
MOST_FOLLOWED, MOST_BESIDE = 12, 24  # lines in a chart
MOST_POINTS = 100  # on a line
Curves = dict[str, list[list[Any]]]  # the steps and the values, by metric


@dataclass(frozen=True)
class Panel:
    """One study's part of the top of the page. Its texts have no private path."""

    progress: StudyProgress
    name: str  # it stays the same through the rounds of a search
    title: str
    table: Table | None
    curves: Row | None  # for watching.js


def panel_of(progress: StudyProgress, followed: Collection[str] = ()) -> Panel:
    """`followed` has the ids of the cells to chart."""
    paths = PublicPaths(progress.study.record.public_paths)
    ours = [one for one in progress.cells if one.id in followed]
    others = [one for one in progress.cells if one.id not in followed and one.state in ("running", "failed")]
    others += [one for one in progress.cells if one.id not in followed and one.state == "interrupted"]
    table = _table(progress, [*ours, *others], paths) if ours or others else None
    curves = _lines(progress, ours[:MOST_FOLLOWED], paths) if ours else None
    title = f"{progress.study.record.title} ({setting_of(progress.study)})"
    return Panel(progress, lasting_names(progress.study)[0], paths.text(title), table, curves)


def _table(progress: StudyProgress, cells: Sequence[CellProgress], paths: PublicPaths) -> Table:
    def state(one: CellProgress) -> str:
        if one.cell.failure:
            return f"failed: {one.cell.failure.made_public(paths).cause}"
        if one.seconds_stalled:
            return f"running, with no new step for {duration(one.seconds_stalled)}"
        return one.state

    def row(one: CellProgress) -> list[str]:
        _, scores = _curves(one.cell.folder).get("dev", ([], []))
        latest = score_text(scores[-1]) if scores else "-"
        left = "-" if one.seconds_left is None else duration(max(1, one.seconds_left))
        step = f"{one.step:,} of {one.arm.record.steps:,}"
        return [f"{paths.text(one.arm.label)}, seed {one.seed}", state(one), step, _pace_text(one), left, latest]

    latest = f"Latest {paths.text(title_of(progress.study.record.dev_set))}"
    notes = [f"{len(cells) - MOST_ROWS} more are not shown. `simcse status` lists all."] if cells[MOST_ROWS:] else []
    header = ["Cell", "State", "Step", "Pace", "Time left", latest]
    return Table(header, list(map(row, cells[:MOST_ROWS])), text_columns=2, notes=notes)


def _pace_text(one: CellProgress) -> str:
    if not (seconds := one.seconds_per_step):
        return "-"
    return f"{seconds:.1f} s a step" if seconds >= 1 else f"{1 / seconds:.1f} steps/s"


def _lines(progress: StudyProgress, followed: Sequence[CellProgress], paths: PublicPaths) -> Row:
    """Return the curves of these cells and of their arms' other seeds, and an empty chart for each metric."""
    from experiments.report.charts import progress as charts

    study, ids, arms = progress.study, {one.id for one in followed}, {one.arm.name for one in followed}
    beside = [one for one in progress.cells if one.arm.name in arms and one.id not in ids and one.step]
    beside = sorted((one for one in beside if one.state in ("done", "paused")), key=lambda one: one.seed)
    lines: list[Row] = [
        {
            "fields": {"Arm": paths.text(one.arm.label), "Seed": one.seed, "State": one.state, "Thick": one.id in ids},
            "curves": _curves(one.cell.folder),
        }
        for one in (*beside[:MOST_BESIDE], *followed)
    ]
    # The points of a tuning grid have no style of their own.
    known = styles_of(study)
    styles = {paths.text(one.arm.label): known.get(one.arm.label, style_at(i)) for i, one in enumerate(followed)}
    steps = max(one.arm.record.steps for one in followed)
    return {"lines": lines, "specs": charts.growing(study, styles, steps)}


def _curves(folder: RunFolder | None) -> Curves:
    with suppress(OSError):
        if folder:
            status = folder.history_file.stat()
            return _read_curves(folder.path, status.st_mtime_ns, status.st_size)
    return {}


@lru_cache(256)
def _read_curves(folder: Path, modified: int, size: int) -> Curves:
    return curves_of(RunFolder(folder).history_so_far(), MOST_POINTS)
