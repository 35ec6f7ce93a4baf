"""`simcse status`: which cells are done, running, failed, missing and damaged."""

from collections import Counter
from typing import get_args

from experiments import api
from experiments.cli import terminal
from experiments.cli.arguments import Arguments
from experiments.records.archive import State, StoredCell
from experiments.report.content import commands_of


def run(arguments: Arguments) -> int:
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
