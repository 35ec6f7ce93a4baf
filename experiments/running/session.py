"""One `train` call, from its planned studies to their finished cells."""

import logging
from collections.abc import Sequence
from pathlib import Path

from experiments.analysis.arms import ArmResults
from experiments.inputs import Inputs
from experiments.planning import tuning
from experiments.planning.jobs import Job, one_per_cell
from experiments.planning.plan import Study
from experiments.planning.prepare import Prepared, prepare, store_study
from experiments.planning.request import Request
from experiments.planning.stored import StoredRuns
from experiments.records.archive import Archive
from experiments.records.run import Result
from experiments.records.store import RunFolder, Store
from experiments.report import cautions
from experiments.report.table import Table
from experiments.running.cell import model_card, shared_embeddings
from experiments.running.cell.rehearsal import Rehearsals
from experiments.running.estimate import estimate
from experiments.running.launch.launcher import Launcher
from experiments.running.progress import Progress
from experiments.tracking import mode

log = logging.getLogger(__name__)


class Session:
    def __init__(self, request: Request, inputs: Inputs, progress: Progress) -> None:
        self.request, self.inputs, self.progress = request, inputs, progress
        self.launcher = Launcher(request, inputs, progress)
        self.rehearsals = Rehearsals(inputs)
        self.store = Store(request.config.output_dir)
        self.stored = StoredRuns(self.store, inputs, self.rehearsals.recording)
        self.wandb = mode.resolve(request.config.wandb)
        if (request.config.wandb.mode, self.wandb.mode) == ("auto", "online") and not request.config.dry_run:
            log.warning(f"Runs go to W&B: {mode.destination(self.wandb)}. To keep them here, set wandb.mode=offline")
        self.study_files: list[Path] = []  # that it has written, other than of the searches that tune a study
        self.failures: dict[str, str] = {}  # the label and the cause, by cell id

    def train(self, studies: Sequence[Study]) -> None:
        """A study that is tuned has its search run first."""
        if searches := [tuning.first_stage(study) for study in studies if study.tuning]:
            self._check_what_follows_the_searches(studies)
            self._run(self.prepare(searches))
        tuned = [tuning.second_stage(study, self._findings(study)) if study.tuning else study for study in studies]
        if self.failures:  # they are the cause of a study that has nothing left to run, and will be reported
            tuned = [study for study in tuned if not all(arm.not_run for arm in study.arms)]
        self.run(self.prepare(tuned))

    def _check_what_follows_the_searches(self, studies: Sequence[Study]) -> None:
        """So that a missing test set, say, is reported before any time is spent."""
        self.prepare([tuning.second_stage(study) if study.tuning else study for study in studies], announce=False)

    def prepare_dry_run(self, studies: Sequence[Study]) -> list[Prepared]:
        """Until a search is finished, each arm's first point stands in for the one that will be chosen."""
        stages = []
        for study in studies:
            if study.tuning:
                search, findings = tuning.first_stage(study), self._findings(study)
                stages += [search, tuning.second_stage(study, findings if findings.cover(search) else None)]
            else:
                stages.append(study)
        return self.prepare(stages)

    def _findings(self, study: Study) -> tuning.Findings:
        [search] = self.prepare([tuning.first_stage(study)], announce=False)
        archive, findings = Archive([self.store.root]), tuning.Findings({}, {})
        for record in search.record.arms:
            point = ArmResults.read(archive, record)
            if record.not_run:
                findings.not_run[record.name] = record.not_run
            elif point.is_finished_or_diverged:
                findings.dev[record.name] = None if point.gaps else point.dev.mean
        return findings

    def prepare(self, studies: Sequence[Study], announce: bool = True) -> list[Prepared]:
        """Check every input of every cell. Nothing is written yet."""
        with self.progress.waiting("Checking the data and the model"):
            command, settle, behaviour = self.request.command, self.stored.settle, self.rehearsals.behaviour
            prepared = [prepare(study, self.inputs, command, self.wandb.mode, settle, behaviour) for study in studies]
            self.rehearsals.check(self._jobs(prepared))
        if announce:
            for study in prepared:
                self._announce(study)
        return prepared

    def _announce(self, study: Prepared) -> None:
        self.progress.planned(study.record, finished=sum(job.is_complete for job in study.jobs))
        for line in cautions.cut_in_training(study.record):
            log.info(f"{line}.")
        for warning in cautions.before_training(study.record):
            log.warning(warning)

    def estimate(self, studies: Sequence[Prepared]) -> Table:
        with self.progress.waiting("Timing a few steps"):
            jobs = self._jobs(studies)
            return estimate(jobs, self.inputs, self.launcher.concurrency_for(jobs).workers)

    def run(self, studies: Sequence[Prepared]) -> None:
        self.study_files += self._run(studies)

    def _run(self, studies: Sequence[Prepared]) -> list[Path]:
        """Returns the studies' files."""
        for path, record in self.stored.write_upgrades().items():
            if isinstance(record, Result):
                model_card.replace_plug_ins(RunFolder(path.parent).model, record)
        files = [store_study(study, self.store, self.inputs) for study in studies]
        jobs = shared_embeddings.with_shared_poolers(self._jobs(studies))
        outcomes = self.launcher.run(jobs)
        if any(job.cell.shared_poolers for job in jobs):
            shared_embeddings.discard(self.store)
        for job in jobs:
            if (outcome := outcomes[job.cell.id]).state == "failed":
                self.failures[job.cell.id] = f"{job.label}: {outcome.cause}"
        return files

    def _jobs(self, studies: Sequence[Prepared]) -> list[Job]:
        """A search runs its study again after each batch of trials, and a cell that failed gets no second try."""
        return one_per_cell(job for study in studies for job in study.jobs if job.cell.id not in self.failures)
