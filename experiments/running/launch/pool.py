"""The default launcher: train several cells at once, in worker processes that run pool_worker.py.

A worker is sent one job at a time, and reports each step and each line of its log. After a step it waits to be told
whether to go on. So it stops with a checkpoint when the command stops, even if the command was killed.

The standard pools do not fit. `multiprocessing` runs a script that calls `train` again from the top. loky does not, but
its executor fails every job when one worker dies, has no channel to a running job, and leaves its workers alive when
the command is killed. Its bare processes would replace only `WorkerProcess`, and they inherit the user's folder on
`sys.path`, where an augment.py would hide our package.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from experiments.planning.jobs import Job
from experiments.running.cell.runner import Outcome, worker_died
from experiments.running.cell.signals import Interrupts
from experiments.running.launch.concurrency import Concurrency, gpus_for, pool_concurrency
from experiments.running.launch.in_process import InProcess
from experiments.running.launch.launcher import OnStep, Outcomes
from experiments.running.process_setup import import_path_variables

log = logging.getLogger(__name__)

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")  # NumPy's libraries have threads of their own


class Pool(InProcess):
    """With one worker or one job, it starts no process, and trains in this one."""

    def run(self, jobs: Sequence[Job], concurrency: Concurrency, on_step: OnStep) -> Outcomes:
        workers, threads = min(concurrency.workers, len(jobs)), concurrency.threads or 1
        if workers == 1:
            return super().run(jobs, concurrency, on_step)
        log.info(f"  {workers} cells at once (workers={workers} threads={threads})")
        gpus = islice(cycle(gpus_for(self.config) or [None]), workers)
        setups = [WorkerSetup(tuple(self.request.composer.user_folders), threads, gpu) for gpu in gpus]
        return Supervisor(jobs, on_step, user_asked_for_workers=self.config.workers is not None).run(setups)

    def concurrency(self, jobs: Sequence[Job]) -> Concurrency:
        # By default a search runs one trial at a time, so that each proposal uses all the earlier scores.
        cells = [job.cell for job in jobs]
        return pool_concurrency(self.config, cells, self.model_facts, may_default_to_auto=not self.request.is_search)


@dataclass(frozen=True)
class WorkerSetup:
    """The first message to a worker. The later ones are jobs, and whether to go on after a step."""

    user_folders: tuple[Path, ...]
    threads: int
    gpu: int | None


@dataclass(frozen=True)
class Stepped:
    done: int


@dataclass(frozen=True)
class Logged:
    level: int
    text: str


class WorkerProcess:
    def __init__(self, setup: WorkerSetup) -> None:
        variables = import_path_variables(setup.user_folders) | dict.fromkeys(THREAD_VARIABLES, str(setup.threads))
        self.process = subprocess.Popen(
            [sys.executable, "-m", "experiments.running.launch.pool_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
            start_new_session=True,  # so that Ctrl-C reaches only the command
        )
        self.send(setup)

    def send(self, message: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # the worker has died, which `receive` will show
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def receive(self) -> Any:
        """Return the worker's next message, or None if it has died."""
        assert self.process.stdout
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(self.process.stdout)

    def close(self) -> int:
        """Close the pipes, wait for the worker to end, and return its exit code."""
        with suppress(OSError), self.process:
            pass
        return self.process.wait()


class Supervisor:
    """Hands the jobs to the workers in order, with one thread for each worker.

    Workers that the user did not ask for must never cost a cell. If one of those dies, it is not replaced, and its job
    gets no outcome, so that the command runs that job itself.
    """

    def __init__(self, jobs: Sequence[Job], on_step: OnStep, user_asked_for_workers: bool) -> None:
        self.on_step, self.user_asked_for_workers = on_step, user_asked_for_workers
        self._waiting = deque(jobs)
        self._ended = SimpleQueue[tuple[Job, Outcome] | Future[None]]()  # each job that ends, and each thread
        self._workers: list[WorkerProcess] = []
        self._interrupts, self._is_aborted = Interrupts(), False

    def run(self, setups: Sequence[WorkerSetup]) -> Outcomes:
        with self._interrupts.deferred(), ThreadPoolExecutor(len(setups)) as threads:
            try:
                for setup in setups:
                    threads.submit(self._keep_worker_busy, setup).add_done_callback(self._ended.put)
                for _ in setups:
                    while not isinstance(ended := self._next_to_end(), Future):
                        yield ended
                    ended.result()  # raises the thread's error, if it had one
            except BaseException:  # such as a second Ctrl-C, which does not wait for the step
                self._is_aborted = True
                for worker in self._workers:
                    worker.process.kill()
                raise

    def _next_to_end(self) -> tuple[Job, Outcome] | Future[None]:
        while True:
            with suppress(Empty):
                return self._ended.get(timeout=0.5)  # Windows handles no signal during a wait

    @property
    def _is_stopping(self) -> bool:
        return bool(self._interrupts.pending) or self._is_aborted

    def _next_job(self) -> Job | None:
        try:
            return None if self._is_stopping else self._waiting.popleft()
        except IndexError:
            return None

    def _keep_worker_busy(self, setup: WorkerSetup) -> None:
        worker = None
        try:
            while job := self._next_job():
                if worker is None:
                    self._workers.append(worker := WorkerProcess(setup))
                outcome = self._run_job(worker, job)
                if outcome is None:
                    exit_code, worker = worker.close(), None
                    if self._is_stopping:
                        return
                    if not self.user_asked_for_workers:
                        log.warning(f"A worker died (exit code {exit_code}). {job.label} will be trained afterwards")
                        return
                    outcome = worker_died(job, f"exit code {exit_code}; if memory ran out, try fewer `workers`")
                if outcome.state != "busy":  # the command itself waits for a cell that another command has locked
                    self._ended.put((job, outcome))
        finally:
            if worker:
                worker.close()

    def _run_job(self, worker: WorkerProcess, job: Job) -> Outcome | None:
        """Return None if the worker ends before the job does."""
        worker.send(job)
        while True:
            match worker.receive():
                case Stepped(done):
                    worker.send(not self._is_stopping)
                    self.on_step(job, done)
                case Logged(level, text):
                    log.log(level, text)
                case outcome:
                    return outcome
