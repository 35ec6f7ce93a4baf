"""What the rounds of one `train` call share, and the steps that each goes through: prepare, announce, write, launch."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from experiments.inputs.loader import Loader
from experiments.planning.cells import Cell
from experiments.planning.jobs import Job, one_per_cell
from experiments.planning.plan import Study
from experiments.planning.prepare import Prepared, prepare, store_study
from experiments.planning.request import Request
from experiments.planning.stored import StoredRuns
from experiments.records.run import Result
from experiments.records.store import RunFolder, Store
from experiments.report import cautions
from experiments.report.table import Table
from experiments.running.cell import model_card, shared_embeddings
from experiments.running.cell.rehearsal import Rehearsals
from experiments.running.cell.runner import Runner
from experiments.running.estimate import estimate
from experiments.running.launch.choice import launcher_class
from experiments.running.launch.dispatch import dispatch
from experiments.running.progress import Progress
from experiments.tracking import mode

log = logging.getLogger(__name__)

Assumption = Literal["least", "most"]


class Session:
    def __init__(self, request: Request, loader: Loader, progress: Progress) -> None:
        self.request, self.loader, self.progress = request, loader, progress
        self.launcher = launcher_class(request)(request, Runner(loader), loader.model)
        self.launcher.check()
        self.rehearsals = Rehearsals(loader)
        self.store = Store(request.config.output_dir)
        self.stored = StoredRuns(self.store, loader, self.rehearsals.recording)
        self.wandb = mode.resolve(request.config.wandb)
        if (request.config.wandb.mode, self.wandb.mode) == ("auto", "online") and not request.config.dry_run:
            log.warning(f"Runs go to W&B: {mode.destination(self.wandb)}. To keep them here, set wandb.mode=offline")
        self.failures: dict[str, str] = {}  # the label and the cause, by cell id
        self.assumes: Assumption | None = None  # in a dry run: how much work the results that are unknown lead to

    def prepare(self, studies: Sequence[Study]) -> list[Prepared]:
        """Check every input of every cell, and make its job. This writes nothing."""
        with self.progress.waiting("Checking the data and the model"):
            command, settle, behaviour = self.request.command, self.stored.settle, self.rehearsals.behaviour
            prepared = [prepare(study, self.loader, command, self.wandb.mode, settle, behaviour) for study in studies]
            jobs = self._jobs(prepared)
            if not all(job.is_complete for job in jobs):
                self.loader.load_models()
            self.rehearsals.check(jobs)
        return prepared

    def announce(self, studies: Sequence[Prepared]) -> None:
        """Show what is about to be trained, with any cautions."""
        for study in studies:
            self.progress.planned(
                study.record, finished=sum(replace(job, until=None).is_complete for job in study.jobs)
            )
            for line in cautions.cut_in_training(study.record):
                log.info(f"{line}.")
            for warning in cautions.before_training(study.record):
                log.warning(warning)

    def write(self, studies: Sequence[Prepared], replaced: Sequence[Path]) -> list[Path]:
        """Write any older records that planning has upgraded, and then the studies' files. Return those files.

        `replaced` is empty, or has the file of each study's previous round.
        """
        for path, record in self.stored.write_upgrades().items():
            if isinstance(record, Result):
                model_card.replace_plug_ins(RunFolder(path.parent).model, record)
        return [store_study(study, self.store, self.loader, replaced[i : i + 1]) for i, study in enumerate(studies)]

    def launch(self, studies: Sequence[Prepared]) -> None:
        """Run the studies' cells under the command's launcher, and add any that fail to `failures`."""
        jobs = shared_embeddings.with_shared_poolers(self._jobs(studies))
        outcomes = dispatch(jobs, self.launcher, self.progress, self.loader.augmenter_seconds)
        if any(job.cell.shared_poolers for job in jobs):
            shared_embeddings.discard(self.store)
        for job in jobs:
            if (outcome := outcomes[job.cell.id]).state == "failed":
                self.failures[job.cell.id] = f"{job.label}: {outcome.cause}"

    def assumed_merit(self, cell: Cell) -> float:
        """Stand in for a score that a dry run does not know: the costliest cell wins, or the cheapest."""
        cost = cell.steps * cell.config.train.batch_size * self.loader.model(cell.config).weights
        return cost if self.assumes == "most" else -cost

    def estimate(self, least: Sequence[Prepared], most: Sequence[Prepared]) -> Table:
        """Say what `launch` would do with each cell, and how long the command would take at the least and the most."""
        with self.progress.waiting("Timing a few steps"):
            jobs = self._jobs(most)
            return estimate(self._jobs(least), jobs, self.loader, self.launcher.concurrency(jobs).workers)

    def _jobs(self, studies: Sequence[Prepared]) -> list[Job]:
        """Return one job for each cell. A cell that failed in an earlier round is not tried again."""
        jobs = (job for study in studies for job in (*study.baseline_jobs, *study.jobs))
        return one_per_cell(job for job in jobs if job.cell.id not in self.failures)
