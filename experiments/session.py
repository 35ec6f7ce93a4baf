"""One `simcse train` command, from planned studies to their tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from experiments import display, distributed, estimate, jobs, studies, terminal, tracking
from experiments.cli import Invocation
from experiments.compose import Composed, Composer
from experiments.inputs import Inputs
from experiments.launch import Launcher, prepare_process
from experiments.plan import Study
from experiments.results import ArmResults, gather
from experiments.store import Record, Store
from simcse_core.errors import first_line

if TYPE_CHECKING:
    from experiments.report.build import Written


@contextmanager
def open_session(invocation: Invocation, composer: Composer, base: Composed) -> Iterator["Session | None"]:
    """Gives None in the processes that only follow, under torchrun."""
    prepare_process(base.config.threads)
    inputs = Inputs(invocation.folders)
    if distributed.start(base.config.device):
        jobs.follow(inputs)
        yield None
    else:
        yield Session(invocation.command, Launcher(composer, base, inputs))
        distributed.dismiss()


class Session:
    def __init__(self, command: str, launcher: Launcher) -> None:
        self.command, self.launcher, self.config = command, launcher, launcher.base.config
        self.store = Store(self.config.output_dir)
        self.wandb = self.config.wandb.but(mode=tracking.resolve_mode(self.config.wandb))
        self.records: dict[Path, Record] = {}
        self.failures: dict[str, str] = {}  # causes, by cell
        self.closing: list[str] = []

    def run(self, planned: Sequence[Study], quiet: bool = False) -> list[Path]:
        """Returns the study files."""
        inputs = self.launcher.inputs
        with terminal.console.status("Checking the data and the model"):
            prepared = [studies.prepare(study, inputs, self.command, self.wandb.mode) for study in planned]
        for study in [] if quiet else prepared:
            display.show_plan(study.record, sum(job.is_complete for job in study.jobs))
        todo = jobs.merge([job for study in prepared for job in study.jobs if job.cell.id not in self.failures])
        if self.config.dry_run:
            estimate.show(todo, inputs, self.launcher.workers)
            return []
        written = {studies.write(study, self.store, inputs): study.record for study in prepared}
        self.records |= written
        outcomes = self.launcher.run(todo)
        for job in todo:
            if (outcome := outcomes[job.cell.id]).state == "failed":
                self.failures[job.cell.id] = f"{job.label}: {outcome.cause}"
        return list(written)

    def results(self, path: Path) -> list[ArmResults]:
        return gather(self.store, self.records[path])

    def forget(self, path: Path) -> None:
        """Drop a study file that a later one includes."""
        del self.records[path]
        path.unlink(missing_ok=True)

    def _report(self) -> tuple[Path | None, dict[Path, "Written"]]:
        if not self.config.report or all(study["kind"] == "run" for study in self.records.values()):
            return None, {}
        try:
            with terminal.console.status("Writing the report"):
                from experiments.report.build import build

                page, written = build(self.store)
        except Exception as error:  # the table must still be shown
            terminal.warn(f"The report was not written ({first_line(error)}). Try `simcse report` again")
            return None, {}
        return page, {study.content.view.path: study for study in written}

    def conclude(self) -> int:
        """Show and log the tables. Returns the exit code."""
        page, reports = self._report()
        for path, study in self.records.items():
            display.show_table(study, self.results(path))
            display.show_verdicts(reports[path].content.claims if path in reports else [])
            if study["kind"] == "run":
                cell = study["arms"][0]["cells"][0]
                folder = self.store.folder(cell["id"], cell["name"])
                terminal.say(f"Run folder: {folder.path}" + f"\nModel: {folder.model}" * folder.model.exists())
            elif page and path in reports:
                display.show_files(page.parent, reports[path].content)
            tracking.log_study(self.store, path, study, self.wandb, reports.get(path))
        for line in self.closing:
            terminal.say(line, "bold")
        if self.records and (hint := tracking.sync_hint(self.store, self.wandb.mode)):
            terminal.note(hint)
        if self.failures:
            terminal.say(f"Failed cells: {len(self.failures)}. The same command tries them again.", "red")
            for cause in self.failures.values():
                terminal.say(f"  {cause}", "red")
        if page:
            terminal.say(f"Report: {page}")
        return int(bool(self.failures))
