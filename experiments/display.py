"""A study in the terminal: its plan, its progress and its table."""

import time
from collections.abc import Sequence
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from experiments import describe, terminal
from experiments.results import ArmResults, tasks_of
from experiments.store import Record
from simcse_core.data.tasks import title_of

LOG_EVERY_SECONDS = 120  # where there is no terminal to draw a bar on


def heading(study: Record) -> str:
    with_paper = study["source"] and any(arm["paper"] for arm in study["arms"])
    source = f" (the paper's {study['source']})" if with_paper else ""
    return f"{study['title']}{source}, scale={study['scale']}"


def show_plan(study: Record, reused: int) -> None:
    cells = sum(len(arm["cells"]) for arm in study["arms"])
    terminal.say(heading(study), "bold")
    for line in describe.setting_lines(study):
        terminal.say(f"  {line}")
    terminal.say(f"  Cells: {cells} (arms: {len(study['arms'])}, seeds: {study['seeds']}), {reused} already finished")
    for line in describe.data_notes(study):
        terminal.note(f"  {line}")


def show_table(study: Record, arms: Sequence[ArmResults]) -> None:
    dev = study["dev_set"]

    def paper(task: str) -> dict[str, list[str]]:
        values = [arm.spec["paper"].get(task) for arm in arms]
        return {"Paper": ["-" if value is None else f"{value:.1f}" for value in values]} if any(values) else {}

    labels = {"Arm": [arm.spec["label"] for arm in arms]}
    columns = labels | {
        "Seeds": [f"{len(arm.results)}" + (f" ({arm.gaps})" if arm.gaps else "") for arm in arms],
        title_of(dev): [arm.spread("best", "dev").text() for arm in arms],
        **paper(dev),
        "Last": [arm.spread("last", "dev").text(with_sd=False) for arm in arms],
        "Align": [arm.spread("best", "alignment").text(3, with_sd=False) for arm in arms],
        "Uniform": [arm.spread("best", "uniformity").text(2, with_sd=False) for arm in arms],
    }
    if len({arm.spec["data"]["train"]["hash"] for arm in arms if arm.states}) > 1:
        columns["Rows"], columns["Epochs"] = map(
            list, zip(*(describe.rows_and_epochs(a.spec) for a in arms), strict=True)
        )
    shares = [[arm.spread("changed", key).mean for key in ("sentences", "words")] for arm in arms]
    if any(sentences for sentences, _ in shares):
        columns["Changed"] = [f"{s:.0%}/{w:.0%}" if s else "-" for s, w in shares]
    terminal.say()
    terminal.say(heading(study), "bold")
    terminal.table(list(columns), zip(*columns.values(), strict=True))
    if tasks := tasks_of(study):
        terminal.say()
        terminal.table(["Test sets", *map(title_of, tasks)], _test_rows(arms, tasks))
    untrained = dict.fromkeys(arm.spread("start", "dev").text(with_sd=False) for arm in arms if arm.results)
    terminal.note("Spearman x 100, mean ± sd over seeds, at the selected checkpoint. Last: at the last step.")
    if "Changed" in columns:
        terminal.note("Changed: the share of sentences / of words, within the token limit.")
    for line in describe.not_run_lines(study):
        terminal.note(line)
    if len(untrained) == 1:
        terminal.note(f"Untrained: {next(iter(untrained))}.")
    if caveat := describe.caveat(study):
        terminal.note(caveat)


def _test_rows(arms: Sequence[ArmResults], tasks: Sequence[str]) -> list[list[str]]:
    rows = []
    for arm in arms:
        spreads = [arm.score(task) for task in tasks]
        counts = [f" (n={len(s.values)})" * (0 < len(s.values) < len(arm.results)) for s in spreads]
        rows.append([arm.spec["label"], *(spread.text() + n for spread, n in zip(spreads, counts, strict=True))])
        if any(task in arm.spec["paper"] for task in tasks):
            values = map(arm.spec["paper"].get, tasks)
            rows.append(["  paper", *("-" if value is None else f"{value:.1f}" for value in values)])
    return rows


class Bar:
    """One bar over the steps of all the cells that are left."""

    def __init__(self, steps: dict[str, int]) -> None:
        self.steps, self.done = steps, dict.fromkeys(steps, 0)
        self.progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=terminal.console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=86_400,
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
        self.progress.update(self.task, completed=sum(self.done.values()), description=label)
        if self.progress.disable and time.monotonic() - self.logged > LOG_EVERY_SECONDS:
            self.logged, left = time.monotonic(), self.progress.tasks[0].time_remaining
            terminal.note(
                f"{label}: step {done} of {self.steps[cell_id]}"
                + (f", {terminal.duration(left)} left in all" if left else "")
            )
