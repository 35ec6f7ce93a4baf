"""One `train` call, from its planned studies to their finished cells."""

import logging
from collections.abc import Sequence
from pathlib import Path

from experiments.planning.inputs import Inputs
from experiments.planning.jobs import Job, one_per_cell
from experiments.planning.plan import Study
from experiments.planning.prepare import Prepared, prepare, store_study
from experiments.planning.request import Request
from experiments.records.store import Store
from experiments.report import cautions
from experiments.report.table import Table
from experiments.running.estimate import estimate
from experiments.running.launcher import Launcher
from experiments.running.progress import Progress
from experiments.tracking import mode

log = logging.getLogger(__name__)


class Session:
    def __init__(self, request: Request, inputs: Inputs, progress: Progress) -> None:
        self.request, self.inputs, self.progress = request, inputs, progress
        self.launcher = Launcher(request.base, inputs, progress)
        self.store = Store(request.config.output_dir)
        self.wandb = mode.resolve(request.config.wandb)
        self.study_files: list[Path] = []  # that it has written
        self.failures: dict[str, str] = {}  # the label and the cause, by cell id

    def prepare(self, studies: Sequence[Study], announce: bool = True) -> list[Prepared]:
        """Check every input of every cell. Nothing is written yet."""
        with self.progress.waiting("Checking the data and the model"):
            prepared = [prepare(study, self.inputs, self.request.command, self.wandb.mode) for study in studies]
        for study in prepared:
            if announce:
                self.progress.planned(study.record, finished=sum(job.is_complete for job in study.jobs))
                for warning in cautions.before_training(study.record):
                    log.warning(warning)
        return prepared

    def estimate(self, studies: Sequence[Prepared]) -> Table:
        with self.progress.waiting("Timing a few steps"):
            return estimate(self._jobs(studies), self.inputs, self.launcher.workers)

    def run(self, studies: Sequence[Prepared]) -> None:
        self.study_files += [store_study(study, self.store, self.inputs) for study in studies]
        jobs = self._jobs(studies)
        outcomes = self.launcher.run(jobs)
        for job in jobs:
            if (outcome := outcomes[job.cell.id]).state == "failed":
                self.failures[job.cell.id] = f"{job.label}: {outcome.cause}"

    def _jobs(self, studies: Sequence[Prepared]) -> list[Job]:
        """A search runs its study again after each batch of trials, and a cell that failed gets no second try."""
        return one_per_cell(job for study in studies for job in study.jobs if job.cell.id not in self.failures)
