"""Decide where jobs run, in this process or in workers, and follow them to their outcomes."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from experiments.analysis.progress import Pace, duration
from experiments.analysis.scores import score_text
from experiments.inputs import Inputs
from experiments.planning.jobs import Job
from experiments.planning.request import Request
from experiments.records.hashing import digest
from experiments.records.run import apart_from_seed
from experiments.records.store import Store
from experiments.running.cell import distributed
from experiments.running.cell.runner import Outcome, Runner, worker_died
from experiments.running.cell.training import Observers
from experiments.running.failures import CellsFailedError
from experiments.running.global_state import torch_threads
from experiments.running.launch import concurrency as sharing
from experiments.running.launch import hydra_launch, slurm
from experiments.running.launch.concurrency import Concurrency
from experiments.running.launch.pool import Pool, WorkerSetup
from experiments.running.launch.workers import WorkOrder
from experiments.running.progress import Progress, Tally
from simcse_core.device.hardware import pick_device
from simcse_core.errors import InputError, first_line

log = logging.getLogger(__name__)

LOCAL_LAUNCHERS = ("joblib", "submitit_local")
WATCH_EVERY_SECONDS = 2


class Launcher:
    def __init__(self, request: Request, inputs: Inputs, progress: Progress) -> None:
        self.request, self.inputs, self.progress = request, inputs, progress
        self.config, self.raw = request.config, request.base.raw
        self.kind: str = self.raw.hydra.runtime.choices["hydra/launcher"]  # "basic" is none of Hydra's plugins
        self._check()
        self.runner = Runner(inputs)
        self.logs = Store(self.config.output_dir).root.resolve() / "launcher"
        self.session_id = uuid4().hex
        self._tally_lock = threading.Lock()  # the threads that follow workers move it too
        # Of the jobs that `run` was last given.
        self.concurrency, self.tally = Concurrency(1, None), Tally({})
        self.outcomes: dict[str, Outcome] = {}

    def _check(self) -> None:
        config = self.config
        if config.workers and self.kind not in ("basic", *LOCAL_LAUNCHERS):
            limit = ". On Slurm the limit is hydra.launcher.array_parallelism" if self.kind == "submitit_slurm" else ""
            raise InputError(f"workers is for cells on this machine, and not for hydra/launcher={self.kind}{limit}")
        if self.kind == "submitit_slurm":
            slurm.check_settings(config, hydra_launch.settings_of(self.raw))
        else:
            pick_device(config.device)
        if distributed.is_active() and (self.kind != "basic" or config.workers):
            raise InputError("Use torchrun, or else a launcher or workers, but not both")

    def concurrency_for(self, jobs: Sequence[Job]) -> Concurrency:
        """How many of them run on this machine at once, and with how many threads each."""
        cells = [job.cell for job in jobs]
        if self.kind in LOCAL_LAUNCHERS:
            return sharing.under_a_launcher(self.config, cells, self.inputs, self.raw.hydra.launcher.get("n_jobs", -1))
        if self.kind != "basic" or distributed.is_active():
            return Concurrency(1, self.config.threads)
        # A search proposes one trial at a time, unless it is asked for more.
        return sharing.without_a_launcher(self.config, cells, self.inputs, may_choose=not self.request.is_search)

    def run(self, jobs: Sequence[Job]) -> dict[str, Outcome]:
        """By cell id. A finished cell goes to the runner too, in case W&B does not have it yet."""
        unfinished = [job for job in jobs if not job.is_complete]
        self.concurrency, self.outcomes = self.concurrency_for(jobs), {}
        self.tally = Tally({job.cell.id: job.cell.steps for job in unfinished}, self._pace_of(unfinished))
        with self.progress.training(self.tally) if unfinished else nullcontext():
            if self.kind != "basic" and unfinished:
                self._run_under_the_plugin(unfinished)
            elif self.concurrency.workers > 1 and len(unfinished) > 1:
                self._run_in_the_pool(unfinished)
            # First pass over the cells that another command holds. Then wait for those, and take any that it dropped.
            for job in jobs:
                if job.cell.id not in self.outcomes:
                    self._run_here(job, wait=False)
            for job in jobs:
                if self.outcomes[job.cell.id].state == "busy":
                    log.info(f"Waiting for another command to finish {job.label}")
                    self._run_here(job, wait=True)
        return self.outcomes

    def _pace_of(self, jobs: Sequence[Job]) -> Pace:
        arms = {job.cell.id: digest(apart_from_seed(job.cell.identity)) for job in jobs}
        time_of = self.inputs.augmenters.seconds_a_step
        is_here = self.kind != "submitit_slurm"  # a login node's timing says nothing of a cluster's
        return Pace(arms, {arms[job.cell.id]: time_of(job.cell.config) if is_here else 0.0 for job in jobs})

    def _run_here(self, job: Job, wait: bool) -> None:
        with torch_threads(self.concurrency.threads):
            outcome = self.runner.run(job, wait, Observers(on_step=partial(self._advance, job)))
        self._ended(job, outcome)
        if outcome.state == "failed" and distributed.is_active():  # the other processes are stuck in mid-step
            raise CellsFailedError([f"{job.label}: {outcome.cause}"])

    def _run_in_the_pool(self, jobs: Sequence[Job]) -> None:
        workers, threads = min(self.concurrency.workers, len(jobs)), self.concurrency.threads or 1
        log.info(f"  {workers} cells at once (workers={workers} threads={threads})")
        cards = islice(cycle(sharing.cards_for(self.config) or [None]), workers)
        pool = Pool(self._advance, self._ended, was_asked_for=self.config.workers is not None)
        pool.run(jobs, [WorkerSetup(self.inputs.user_folders, threads, card) for card in cards])

    def _run_under_the_plugin(self, jobs: list[Job]) -> None:
        log.info(f"Launching {len(jobs)} cells with {self.kind}; its logs are in {self.logs}")
        with self._watching_folders(jobs):
            if self.kind == "submitit_slurm":
                self._launch([slurm.with_checkpoints_in_time(job, hydra_launch.settings_of(self.raw)) for job in jobs])
            elif self.kind == "submitit_local":  # it has no limit of its own
                for start in range(0, len(jobs), self.concurrency.workers):
                    self._launch(jobs[start : start + self.concurrency.workers])
            else:
                self._launch_around_dead_workers(jobs)

    def _launch_around_dead_workers(self, jobs: list[Job]) -> None:
        """A worker that dies takes all of joblib's with it. Launching the rest in halves finds the cell at fault."""
        try:
            self._launch(jobs)
        except Exception as error:
            if len(jobs) == 1:
                self._ended(jobs[0], worker_died(jobs[0], f"perhaps for lack of memory: {first_line(error)[:150]}"))
        for job in jobs:
            if job.cell.id not in self.outcomes and job.is_complete:
                self._ended(job, Outcome("done"))
        rest = [job for job in jobs if job.cell.id not in self.outcomes]
        for half in (rest[: len(rest) // 2], rest[len(rest) // 2 :]):
            if half:
                self._launch_around_dead_workers(half)

    def _launch(self, jobs: list[Job]) -> None:
        with TemporaryDirectory() as scratch:
            has_cards = self.kind in LOCAL_LAUNCHERS and sharing.cards_for(self.config)
            gpu_slots = Path(scratch) if has_cards else None
            numbered = dict(enumerate(jobs))
            order = WorkOrder(numbered, self.session_id, self.inputs.user_folders, self.concurrency.threads, gpu_slots)
            if self.kind == "submitit_local":
                order = order.with_our_cards()
            with closing(
                hydra_launch.launch(self.raw, order, self.concurrency.workers, self.logs / uuid4().hex[:8])
            ) as ends:
                for job, outcome in ends:
                    self._ended(job, outcome)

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
        with self._tally_lock:
            if job.cell.id not in self.tally.finished and self.tally.set_done(job.cell.id, job.label, done):
                self.progress.advanced(self.tally)

    def _ended(self, job: Job, outcome: Outcome) -> None:
        self.outcomes[job.cell.id] = outcome
        if outcome.state == "busy" or job.cell.id not in self.tally.steps:  # or it was finished before we started
            return
        with self._tally_lock:
            self.tally.set_finished(job.cell.id, job.label)
            self.progress.advanced(self.tally)
        if outcome.state == "failed":
            log.error(f"  {job.label}: failed. {outcome.cause}")
        elif result := job.result():
            score = score_text(result.best.dev)
            log.info(f"  {job.label}: {score} at step {result.best.step} ({duration(result.seconds)})")
