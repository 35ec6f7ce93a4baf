"""`simcse runs` and `simcse status`: lists of what a folder holds."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from experiments import api
from experiments.analysis.arms import ArmResults
from experiments.analysis.filters import parse_filters
from experiments.analysis.rows import Row
from experiments.analysis.scores import score_text
from experiments.cli import terminal
from experiments.cli.arguments import FolderArguments, output_file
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
ALWAYS_SHOWN = {*RUN_COLUMNS, "step", "dev_set"}


def runs_command(arguments: FolderArguments) -> int:
    top, out = _parse_top(arguments.options.get("top")), output_file(arguments.options.get("out"))
    file_format = _chosen_format(arguments.options.get("format"), out)
    with terminal.on_stderr():
        results = api.load(*arguments.folders)
        runs = results.ranked(*arguments.filters)[:top]
    rows = [*(run.row for run in runs), *results.failed_rows(*arguments.filters)][:top]
    if file_format is None:
        _show_runs(runs, arguments.filters)
    elif out is None:
        print(_export_text(rows, file_format), end="")
    else:
        with atomic_write(out) as file:
            file.write(_export_text(rows, file_format).encode())
        terminal.say(f"Runs written to {out}: {len(rows)}")
    return 0


def _chosen_format(named: str | None, out: Path | None) -> str | None:
    """Return the format that `format=` names, or else that of the file in `out=`. None asks for a table on screen."""
    if named is not None:
        check_choice("format", named.lower(), FORMATS)
        return named.lower()
    if out:
        check_choice("The suffix of out", suffix := out.suffix.removeprefix(".").lower(), FORMATS)
        return suffix
    return None


def _parse_top(text: str | None) -> int | None:
    if text is not None and not (text.isdecimal() and int(text) > 0):
        raise InputError(f"top cannot be {text!r}: it should be a whole number, 1 or more")
    return int(text) if text else None


def _export_text(rows: list[Row], file_format: str) -> str:
    """Return the rows as CSV or JSON, with no private path or name in them."""
    rows = [{column: value for column, value in row.items() if column != "wandb.entity"} for row in made_public(rows)]
    rows = [row | {"failure": without_names(row["failure"])} if row["failed"] else row for row in rows]
    if file_format == "json":
        return json.dumps(rows, indent=1) + "\n"
    return csv_text(rows) if rows else csv_text([], RUN_COLUMNS)


def _show_runs(runs: Sequence[Run], filters: Sequence[str]) -> None:
    if not runs:
        terminal.say("No finished run passes those filters." if filters else "No run is finished yet.")
        return
    filtered_columns = [wanted.column for wanted in parse_filters(filters)]
    by_dev_set: dict[tuple[str, str], list[Run]] = {}
    for one in runs:
        by_dev_set.setdefault((one.dev_set, one.result.data.dev.hash), []).append(one)
    for same_set in by_dev_set.values():
        print(_runs_table(same_set, filtered_columns), end="\n\n")
    metrics = metrics_of(same_set[0].result.data.dev for same_set in by_dev_set.values())
    terminal.note(
        f"{metrics} of one seed, at the checkpoint that this set selected. A run in two studies has two rows."
    )
    if any(one.result.data.is_demonstration for one in runs):
        terminal.note(DEMONSTRATION)


def _runs_table(runs: Sequence[Run], filtered_columns: Sequence[str]) -> Table:
    """Tabulate runs that share a dev set, adding a column for each key that the user filtered by."""
    extra = [column for column in dict.fromkeys(filtered_columns) if column not in ALWAYS_SHOWN]
    header = ["Study", "Arm", "Cell", "Seed", title_of(runs[0].dev_set), "Step", "Align", "Uniform", *extra]
    rows = []
    for one in runs:
        score = score_text(one.dev)
        numbers = [str(one.seed), score, str(one["step"]), f"{one.alignment:.3f}", f"{one.uniformity:.2f}"]
        rows.append([one.study, one.label, one.cell, *numbers, *(_cell_text(one.row.get(column)) for column in extra)])
    return Table(header, rows, text_columns=3)


def _cell_text(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def status_command(arguments: FolderArguments) -> int:
    for study in api.load(*arguments.folders).studies.values():
        counts = Counter(cell.state for arm in study.variants for cell in arm.cells)
        states = [
            state for state in get_args(State) if state not in ("stopped", "damaged", "outdated") or counts[state]
        ]
        summary = ", ".join(f"{counts[state]} {state}" for state in states)
        terminal.say(f"{study.id} (scale={study.record.scale}): {summary}", "bold")
        for command in commands_of(study):
            terminal.note(f"  {command}")
        for arm in study.variants:
            for reference, cell in zip(arm.record.cells, arm.cells, strict=True):
                label, remark = f"{arm.label}, seed {reference.seed}", _remark(cell, arm)
                if remark or cell.state != "done":
                    terminal.say(f"  {cell.state:<8} {label}" + (f": {remark}" if remark else ""))
    return 0


def _remark(cell: StoredCell, arm: ArmResults) -> str | None:
    """Return what there is to say about a cell beyond its state, such as why it failed."""
    if cell.result:
        return "collapsed" if cell.result.best.collapsed else None
    if cell.damage:
        return str(cell.damage.path)
    if cell.failure:
        return cell.failure.cause
    if cell.state == "stopped":
        return f"by prune=true, at step {arm.stopped_at}"
    if cell.state == "outdated":
        return "a file that the run read has since changed. Repeat the command to train it again"
    if cell.state == "running":
        return f"step {cell.folder.last_step() if cell.folder else 0} of {arm.record.steps}"
    return (
        "interrupted, and will resume from its checkpoint" if cell.folder and cell.folder.checkpoint.exists() else None
    )
