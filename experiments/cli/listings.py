"""`simcse runs` and `simcse status`: lists of what a folder holds."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from experiments import api
from experiments.analysis.filters import parse_filters
from experiments.analysis.rows import Row
from experiments.analysis.scores import score_text
from experiments.cli import terminal
from experiments.cli.arguments import Arguments, output_file
from experiments.records.archive import State, StoredCell
from experiments.records.private import made_public, without_names
from experiments.report.cautions import DEMONSTRATION
from experiments.report.content import commands_of
from experiments.report.metrics import metrics_of
from experiments.report.results import RUN_COLUMNS
from experiments.report.run import Run
from experiments.report.table import Table
from experiments.report.writers import csv_text
from simcse_core.data.task_catalog import title_of
from simcse_core.errors import InputError, check_choice
from simcse_core.files import atomic_write

FORMATS = ("csv", "json")
SHOWN_ANYWAY = {*RUN_COLUMNS, "step", "dev_set"}


def runs_command(arguments: Arguments) -> int:
    given = arguments.of_folders("top", "format", "out", with_filters=True)
    top, out = _top(given.options.get("top")), output_file(given.options.get("out"))
    form = given.options.get("format", out.suffix.removeprefix(".") if out else None)
    if form is not None:
        check_choice("format" if "format" in given.options else "The suffix of out", form.lower(), FORMATS)
    with terminal.on_stderr():
        results = api.load(*given.folders)
        runs = results.ranked(*given.filters)[:top]
    rows = [*(run.row for run in runs), *results.failed_rows(*given.filters)][:top]
    if form is None:
        _show(runs, given.filters)
    elif out is None:
        print(_text(rows, form.lower()), end="")
    else:
        with atomic_write(out) as file:
            file.write(_text(rows, form.lower()).encode())
        terminal.say(f"Runs written to {out}: {len(rows)}")
    return 0


def _top(text: str | None) -> int | None:
    if text is not None and not (text.isdecimal() and int(text) > 0):
        raise InputError(f"top cannot be {text!r}: it should be a whole number, 1 or more")
    return int(text) if text else None


def _text(rows: list[Row], form: str) -> str:
    rows = [{column: value for column, value in row.items() if column != "wandb.entity"} for row in made_public(rows)]
    rows = [row | {"failure": without_names(row["failure"])} if row["failed"] else row for row in rows]
    if form == "json":
        return json.dumps(rows, indent=1) + "\n"
    return csv_text(rows) if rows else csv_text([], RUN_COLUMNS)


def _show(runs: Sequence[Run], filters: Sequence[str]) -> None:
    if not runs:
        terminal.say("No finished run passes those filters." if filters else "No run is finished yet.")
        return
    filtered_columns = [wanted.column for wanted in parse_filters(filters)]
    by_dev_set: dict[tuple[str, str], list[Run]] = {}
    for one in runs:
        by_dev_set.setdefault((one.dev_set, one.result.data.dev.hash), []).append(one)
    for same_set in by_dev_set.values():
        print(_table(same_set, filtered_columns), end="\n\n")
    metrics = metrics_of(same_set[0].result.data.dev for same_set in by_dev_set.values())
    terminal.note(f"{metrics} of one seed, at the step selected on the same set. A run in two studies has two rows.")
    if any(one.result.data.is_demonstration for one in runs):
        terminal.note(DEMONSTRATION)


def _table(runs: Sequence[Run], filtered_columns: Sequence[str]) -> Table:
    """Of runs that were scored on one set. It also shows the columns that the filters are about."""
    extra = [column for column in dict.fromkeys(filtered_columns) if column not in SHOWN_ANYWAY]
    header = ["Study", "Arm", "Cell", "Seed", title_of(runs[0].dev_set), "Step", "Align", "Uniform", *extra]
    rows = []
    for one in runs:
        score = score_text(one.dev)
        numbers = [str(one.seed), score, str(one["step"]), f"{one.alignment:.3f}", f"{one.uniformity:.2f}"]
        rows.append([one.study, one.label, one.cell, *numbers, *(_value(one.row.get(column)) for column in extra)])
    return Table(header, rows, text_columns=3)


def _value(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def status_command(arguments: Arguments) -> int:
    for study in api.load(*arguments.of_folders().folders).studies.values():
        counts = Counter(cell.state for arm in study.variants for cell in arm.cells)
        states = [state for state in get_args(State) if state not in ("damaged", "outdated") or counts[state]]
        summary = ", ".join(f"{counts[state]} {state}" for state in states)
        terminal.say(f"{study.id} (scale={study.record.scale}): {summary}", "bold")
        for command in commands_of(study):
            terminal.note(f"  {command}")
        for arm in study.variants:
            for reference, cell in zip(arm.record.cells, arm.cells, strict=True):
                label, remark = f"{arm.label}, seed {reference.seed}", _remark(cell, arm.record.steps)
                if remark:
                    terminal.say(f"  {cell.state:<8} {label}: {remark}")
                elif cell.state != "done":
                    terminal.say(f"  {cell.state:<8} {label}")
    return 0


def _remark(cell: StoredCell, steps: int) -> str | None:
    if cell.result:
        return "collapsed" if cell.result.best.collapsed else None
    if cell.damage:
        return str(cell.damage.path)
    if cell.failure:
        return cell.failure.cause
    if cell.state == "outdated":
        return "a file that it read has changed since. The same command trains it again"
    if cell.state == "running":
        return f"step {cell.folder.last_step() if cell.folder else 0} of {steps}"
    return "stopped, and will resume from its checkpoint" if cell.folder and cell.folder.checkpoint.exists() else None
