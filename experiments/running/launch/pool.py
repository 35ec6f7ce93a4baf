"""Train several cells at once, in worker processes of our own. pool_worker.py is the other side.

A worker is sent one job at a time, and reports each step and each line of its log. After a step it waits to be told
whether to go on. So it stops with a checkpoint when the command does, even if the command was killed.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

from experiments.planning.jobs import Job
from experiments.running.cell.runner import Outcome, worker_died
from experiments.running.cell.signals import Interrupts
from experiments.running.process_setup import import_path_variables

log = logging.getLogger(__name__)

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")  # NumPy's libraries have threads of their own


@dataclass(frozen=True)
class WorkerSetup:
    user_folders: tuple[Path, ...]
    threads: int
    card: int | None


@dataclass(frozen=True)
class Stepped:
    done: int


@dataclass(frozen=True)
class Logged:
    level: int
    text: str


class Worker:
    """It is not started by `multiprocessing`, which would run a script that calls `train` again from its top."""

    def __init__(self, setup: WorkerSetup) -> None:
        variables = import_path_variables(setup.user_folders) | dict.fromkeys(THREAD_VARIABLES, str(setup.threads))
        self.process = subprocess.Popen(
            [sys.executable, "-m", "experiments.running.launch.pool_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
            start_new_session=True,  # so that Ctrl-C reaches the command alone
        )
        self.send(setup)

    def send(self, message: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # it has died, which `receive` will show
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def receive(self) -> Any:
        """None if it has died."""
        assert self.process.stdout
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(self.process.stdout)

    def close(self) -> int:
        """Waits for it to end, and returns its exit code."""
        with suppress(OSError), self.process:
            pass
        return self.process.wait()


class Pool:
    def __init__(
        self, on_step: Callable[[Job, int], None], on_outcome: Callable[[Job, Outcome], None], was_asked_for: bool
    ) -> None:
        """Each worker has a thread that calls those two functions.

        A pool that was not asked for must cost no cell. So a worker of it that dies is not replaced, and its job gets
        no outcome: the caller then runs it.
        """
        self.on_step, self.on_outcome, self.was_asked_for = on_step, on_outcome, was_asked_for
        self._interrupts, self._is_abandoned = Interrupts(), False
        self._started: list[Worker] = []

    @property
    def _is_stopping(self) -> bool:
        return bool(self._interrupts.pending) or self._is_abandoned

    def run(self, jobs: Sequence[Job], setups: Sequence[WorkerSetup]) -> None:
        """With a worker for each setup. The jobs are started in order."""
        waiting, one_at_a_time = iter(jobs), Lock()

        def next_job() -> Job | None:
            with one_at_a_time:
                return None if self._is_stopping else next(waiting, None)

        with self._interrupts.deferred(), ThreadPoolExecutor(len(setups)) as threads:
            try:
                feeding = {threads.submit(self._feed, setup, next_job) for setup in setups}
                while feeding:
                    ended, feeding = wait(feeding, 0.5, FIRST_EXCEPTION)  # Windows handles no signal during a wait
                    for future in ended:
                        future.result()
            except BaseException:  # such as a second Ctrl-C, which does not wait for the step
                self._is_abandoned = True
                for worker in self._started:
                    worker.process.kill()
                raise

    def _feed(self, setup: WorkerSetup, next_job: Callable[[], Job | None]) -> None:
        worker = None
        try:
            while job := next_job():
                if worker is None:
                    self._started.append(worker := Worker(setup))
                outcome = self._follow(worker, job)
                if outcome is None:
                    exit_code, worker = worker.close(), None
                    if self._is_stopping:
                        return
                    if not self.was_asked_for:
                        log.warning(f"A worker died (exit code {exit_code}). {job.label} will be trained afterwards")
                        return
                    outcome = worker_died(job, f"exit code {exit_code}; if memory ran out, try fewer `workers`")
                self.on_outcome(job, outcome)
        finally:
            if worker:
                worker.close()

    def _follow(self, worker: Worker, job: Job) -> Outcome | None:
        """None if the worker ends before the job does."""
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
