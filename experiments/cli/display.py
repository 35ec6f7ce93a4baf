"""Print a study: its plan, its progress, its table and its verdicts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import rich.progress
from rich.progress import BarColumn, TaskProgressColumn, TextColumn

from experiments.analysis.progress import duration
from experiments.analysis.studies import StudyResults
from experiments.cli import terminal
from experiments.records.study import StudyRecord
from experiments.report import captions, cautions, metrics, search_tables
from experiments.report.content import Findings
from experiments.report.study_tables import dev_table, test_table
from experiments.running.progress import Progress, Tally
from simcse_core.data.task_catalog import title_of

LOG_EVERY_SECONDS = 120  # between lines of progress, where there is no terminal to draw a bar on
COLOUR_OF_VERDICT = {"holds": "blue", "better": "blue", "reverses": "red", "worse": "red"}


def show_table(study: StudyResults) -> None:
    record, arms = study.record, study.arms
    untrained = {arm.score("untrained").text(with_sd=False) for arm in study.finished}
    start_alike = len(untrained) == 1 and not record.is_pruned  # a note then says it once
    main = dev_table(study, with_untrained=bool(untrained) and not start_alike)
    terminal.say()
    terminal.say(captions.heading(record), "bold")
    terminal.table(main)
    if tests := test_table(study):
        terminal.say()
        terminal.table(tests)
    tasks = [record.dev, *record.tests.values()]
    notes = [
        *metrics.notes_on(tasks),
        *metrics.cut_texts(study),
        *captions.method_lines(record.runnable_arms),
        f"Untrained: {untrained.pop()} on {title_of(record.dev_set)}." if start_alike else None,
        cautions.below_untrained(arms),
        *(f"{line}." for line in search_tables.about_the_budget(study)),
        cautions.unequal_seeds(arms),
        cautions.trained_again(study),
        cautions.mixed_versions(study),
        cautions.identical_arms(study),
        *cautions.of_study(record),
        cautions.caveat(record),
    ]
    for note in filter(None, notes):
        terminal.note(note)


def show_findings(findings: Findings) -> None:
    for sentence in (*findings.of_prefixes, *findings.best_values):
        terminal.indented(sentence, 2)
    for table in findings.what_mattered:
        terminal.say()
        terminal.table(table)
    for claim in findings.claims:
        terminal.say(f"  {claim.verdict:<12}  {claim.text}", COLOUR_OF_VERDICT.get(claim.verdict, ""))
        terminal.indented(f"{claim.basis}: {claim.summary}", 16)
        if claim.sentence:
            terminal.indented(claim.sentence, 16)
    if findings.recommendation:
        terminal.say(f"\n{findings.recommendation}", "bold")


class TerminalProgress(Progress):
    """Draws one bar for the steps of all the remaining cells. Without a terminal, it prints an occasional line."""

    def planned(self, study: StudyRecord, finished: int) -> None:
        terminal.say(captions.heading(study), "bold")
        for line in captions.setting_lines(study):
            terminal.say(f"  {line}")
        terminal.say(f"  {captions.cells_line(study)}, {finished} already finished")
        for line in cautions.of_data(study):
            terminal.note(f"  {line}")

    @contextmanager
    def waiting(self, text: str) -> Iterator[None]:
        with terminal.waiting(text):
            yield

    @contextmanager
    def training(self, tally: Tally) -> Iterator[None]:
        self._bar = rich.progress.Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(None),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}"),
            console=terminal.console,
            transient=True,
            refresh_per_second=2,
            disable=not terminal.console.is_terminal,
        )
        self._bar_id = self._bar.add_task("Starting", total=tally.total_steps, left="")
        self._last_line = time.monotonic()
        with nullcontext() if self._bar.disable else self._bar:
            yield

    def advanced(self, tally: Tally) -> None:
        description = f"{tally.label[:26]}, {tally.step_text} | {tally.cells_text}"
        left = f"{duration(seconds)} left" if (seconds := tally.seconds_left) else ""
        self._bar.update(self._bar_id, completed=tally.done_steps, description=description, left=left)
        if self._bar.disable and time.monotonic() - self._last_line > LOG_EVERY_SECONDS:
            self._last_line = time.monotonic()
            line = f"{tally.label}: {tally.step_text}"
            terminal.note(f"{line}, {left} in all" if left else line)
