"""A study in the terminal: its plan, its progress and its table."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from experiments import describe, terminal
from experiments.identity import slug
from experiments.results import ArmResults, below_untrained
from experiments.store import Record
from experiments.tables import main_table, test_table

if TYPE_CHECKING:
    from experiments.report.claims import Judged
    from experiments.report.content import Content

LOG_EVERY_SECONDS = 120  # where there is no terminal to draw a bar on


def show_plan(study: Record, reused: int) -> None:
    cells = sum(len(arm["cells"]) for arm in study["arms"])
    terminal.say(describe.heading(study), "bold")
    for line in describe.setting_lines(study):
        terminal.say(f"  {line}")
    terminal.say(f"  Cells: {cells} (arms: {len(study['arms'])}, seeds: {study['seeds']}), {reused} already finished")
    for line in describe.data_notes(study):
        terminal.note(f"  {line}")
    for warning in filter(None, [describe.sparse_scoring(study), describe.mostly_repeats(study)]):
        terminal.warn(warning)


def show_table(study: Record, arms: Sequence[ArmResults]) -> None:
    terminal.say()
    terminal.say(describe.heading(study), "bold")
    main = main_table(study, arms)
    terminal.table(main.header, main.rows, main.text_columns)
    if tests := test_table(study, arms):
        terminal.say()
        terminal.table(tests.header, tests.rows)
    untrained = list(dict.fromkeys(arm.spread("start", "dev").text(with_sd=False) for arm in arms if arm.results))
    notes = [
        "Spearman x 100, mean ± sd over seeds, at the selected checkpoint. Last: at the last step.",
        *describe.column_notes(main.header),
        f"Untrained: {untrained[0]}." if len(untrained) == 1 else None,
        below_untrained(list(arms)),
        *describe.cautions(study),
        describe.caveat(study),
    ]
    for note in filter(None, notes):
        terminal.note(note)


def show_verdicts(claims: Sequence["Judged"]) -> None:
    for claim in claims:
        style = {"holds": "blue", "better": "blue", "reverses": "red", "worse": "red"}.get(claim.verdict, "")
        terminal.say(f"  {claim.verdict:<13} {claim.text}", style)
        terminal.indented(f"{claim.basis}: {claim.summary}", 16)


def show_files(folder: Path, content: "Content") -> None:
    name, usual = content.view.name, slug(content.view.study["name"])
    terminal.note(f"Tables: {folder / name}.{{md,tex,csv}}" + f" and {name}.claims.{{tex,csv}}" * bool(content.claims))
    if name != usual:
        terminal.warn(f"reports/{usual}.* shows another command's table, and not this one")


class Bar:
    """One bar over the steps of all the cells that are left."""

    def __init__(self, steps: dict[str, int]) -> None:
        self.steps, self.done = steps, dict.fromkeys(steps, 0)
        self.progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(None),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=terminal.console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=300,  # long enough to take in evaluations, short enough to follow a slower arm
            disable=not terminal.console.is_terminal or not steps,
        )
        self.task = self.progress.add_task("Starting", total=sum(steps.values()))
        self.logged = time.monotonic()

    def __enter__(self) -> Self:
        self.progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.progress.disable:
            self.progress.stop()

    def update(self, cell_id: str, label: str, done: int) -> None:
        if cell_id not in self.steps:
            return
        self.done[cell_id] = done
        finished = sum(self.done[key] == steps for key, steps in self.steps.items())
        description = f"{label[:26]}, step {done}/{self.steps[cell_id]} | {finished}/{len(self.steps)} cells"
        self.progress.update(self.task, completed=sum(self.done.values()), description=description)
        if self.progress.disable and time.monotonic() - self.logged > LOG_EVERY_SECONDS:
            self.logged, left = time.monotonic(), self.progress.tasks[0].time_remaining
            terminal.note(
                f"{label}: step {done} of {self.steps[cell_id]}"
                + (f", {terminal.duration(left)} left in all" if left else "")
            )
