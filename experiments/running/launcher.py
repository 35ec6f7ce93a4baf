"""Decide where jobs run, in this process or in workers, and follow them to their outcomes."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import torch

from experiments.analysis.spread import score_text
from experiments.config.compose import Composed
from experiments.planning.inputs import Inputs
from experiments.planning.jobs import Job
from experiments.records.store import Store
from experiments.report.table import duration
from experiments.running import distributed, hydra_launch
from experiments.running.failures import CellsFailedError
from experiments.running.progress import Progress, Tally
from experiments.running.runner import Outcome, Runner
from experiments.running.workers import WorkOrder
from simcse_core.errors import InputError, first_line
from simcse_core.hardware import pick_device

log = logging.getLogger(__name__)

LOCAL_LAUNCHERS = ("joblib", "submitit_local")
WATCH_EVERY_SECONDS = 2


class Launcher:
    def __init__(self, base: Composed, inputs: Inputs, progress: Progress) -> None:
        self.base, self.inputs, self.progress = base, inputs, progress
        self.kind: str = base.raw.hydra.runtime.choices["hydra/launcher"]  # "basic" is this process
        self._check()
        self.workers, self.threads = self._share_out_the_machine()
        self.runner = Runner(inputs)
        self.logs = Store(base.config.output_dir).root.resolve() / "launcher"
        self.session_id = uuid4().hex
        self.tally = Tally({})

    def _check(self) -> None:
        config = self.base.config
        if config.workers and self.kind not in LOCAL_LAUNCHERS:
            raise InputError(f"workers needs one of: {', '.join(f'hydra/launcher={name}' for name in LOCAL_LAUNCHERS)}")
        if self.kind != "submitit_slurm":
            pick_device(config.device)
        elif config.precision == "auto":
            raise InputError("This machine cannot tell what the cluster's nodes support: set precision=bf16 or fp32")
        if self.kind != "basic" and distributed.is_active():
            raise InputError("Use torchrun or a launcher, not both")

    def _share_out_the_machine(self) -> tuple[int, int | None]:
        """How many cells run here at once, and with how many threads each."""
        config = self.base.config
        if self.kind not in LOCAL_LAUNCHERS:
            return 1, config.threads
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        gpus = 0 if config.device == "cpu" else torch.cuda.device_count()
        workers = self.base.raw.hydra.launcher.get("n_jobs", -1)
        if workers <= 0:
            workers = config.workers or gpus or max(1, cores // 2)
        return workers, config.threads or max(1, cores // workers)

    def run(self, jobs: Sequence[Job]) -> dict[str, Outcome]:
        """By cell id. A finished cell goes to the runner too, in case W&B does not have it yet."""
        unfinished = [job for job in jobs if not job.is_complete]
        self.tally = Tally({job.cell.id: job.cell.steps for job in unfinished})
        with self.progress.training(self.tally) if unfinished else nullcontext():
            outcomes = self._run_in_workers(unfinished) if self.kind != "basic" and unfinished else {}
            # First pass over the cells that another command holds. Then wait for those, and take any that it dropped.
            outcomes |= {job.cell.id: self._run_here(job, wait=False) for job in jobs if job.cell.id not in outcomes}
            for job in jobs:
                if outcomes[job.cell.id].state == "busy":
                    log.info(f"Waiting for another command to finish {job.label}")
                    outcomes[job.cell.id] = self._run_here(job, wait=True)
        return outcomes

    def _run_here(self, job: Job, wait: bool) -> Outcome:
        outcome = self.runner.run(job, wait, on_step=partial(self._advance, job))
        self._announce(job, outcome)
        if outcome.state == "failed" and distributed.is_active():  # the other processes are stuck in mid-step
            raise CellsFailedError([f"{job.label}: {outcome.cause}"])
        return outcome

    def _run_in_workers(self, jobs: list[Job]) -> dict[str, Outcome]:
        log.info(f"Launching {len(jobs)} cells with {self.kind}; its logs are in {self.logs}")
        at_once = self.workers if self.kind == "submitit_local" else len(jobs)  # it has no limit of its own
        outcomes: dict[str, Outcome] = {}
        with self._watching_folders(jobs):
            for start in range(0, len(jobs), at_once):
                group = jobs[start : start + at_once]
                outcomes |= self._launch_around_dead_workers(group)
                for job in group:
                    self._announce(job, outcomes[job.cell.id])
        return outcomes

    def _launch_around_dead_workers(self, jobs: list[Job]) -> dict[str, Outcome]:
        """A worker that dies takes Hydra's launcher down. Launching the rest in halves finds the cell at fault."""
        try:
            return self._launch(jobs)
        except Exception as error:
            if len(jobs) == 1:
                cause = f"Its worker died or never started, perhaps for lack of memory ({first_line(error)[:150]})"
                jobs[0].folder.fail(cause)
                return {jobs[0].cell.id: Outcome("failed", cause)}
        outcomes = {job.cell.id: Outcome("done") for job in jobs if job.is_complete}
        rest = [job for job in jobs if job.cell.id not in outcomes]
        for half in (rest[: len(rest) // 2], rest[len(rest) // 2 :]):
            if half:
                outcomes |= self._launch_around_dead_workers(half)
        return outcomes

    def _launch(self, jobs: list[Job]) -> dict[str, Outcome]:
        with TemporaryDirectory() as scratch:
            gpu_slots = Path(scratch) if self.kind in LOCAL_LAUNCHERS else None
            order = WorkOrder(jobs, self.session_id, self.inputs.user_folders, self.threads, gpu_slots)
            outcomes = hydra_launch.launch(self.base.raw, order, self.workers, self.logs / uuid4().hex[:8])
        return {job.cell.id: outcome for job, outcome in zip(jobs, outcomes, strict=True)}

    @contextmanager
    def _watching_folders(self, jobs: list[Job]) -> Iterator[None]:
        """Workers send nothing back until they end, so their progress is read from their histories."""
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(WATCH_EVERY_SECONDS):
                for job in jobs:
                    if job.cell.id not in self.tally.finished:
                        self._advance(job, job.folder.last_step())

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _advance(self, job: Job, done: int) -> None:
        if self.tally.set_done(job.cell.id, job.label, done):
            self.progress.advanced(self.tally)

    def _announce(self, job: Job, outcome: Outcome) -> None:
        if outcome.state == "busy" or job.cell.id not in self.tally.steps:  # or it was finished before we started
            return
        self.tally.set_finished(job.cell.id, job.label)
        self.progress.advanced(self.tally)
        if outcome.state == "failed":
            log.error(f"  {job.label}: failed. {outcome.cause}")
        elif result := job.result():
            score = score_text(result.best.dev)
            log.info(f"  {job.label}: {score} at step {result.best.step} ({duration(result.seconds)})")
