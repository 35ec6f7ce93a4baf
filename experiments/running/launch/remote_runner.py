"""Run a job in a worker process that a launcher has started, on this machine or another."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from pathlib import Path
from uuid import uuid4

import torch
from filelock import FileLock, Timeout

from experiments.inputs.loader import Loader
from experiments.planning.jobs import Job
from experiments.running import process_setup
from experiments.running.cell.runner import Outcome, Runner
from experiments.running.global_state import isolated_global_state
from simcse_core.device.cuda_support import usable_cards

THIS_PROCESS = uuid4().hex


@dataclass(frozen=True)
class RemoteRunner:
    """A function from a job to its outcome. It is pickled, and carries all that the worker needs besides the job."""

    command_id: str
    user_folders: tuple[Path, ...]
    threads: int | None
    gpu_locks: Path | None  # a folder of lock files, through which the workers on one machine divide its GPUs
    environment: Mapping[str, str | None] = field(default_factory=dict)  # to set in the worker; None unsets a variable
    working_dir: Path = field(default_factory=Path.cwd)
    created_in: str = THIS_PROCESS

    def __call__(self, job: Job) -> Outcome:
        with self._runner() as runner, isolated_global_state(self.threads), take_gpu(self.gpu_locks):
            return runner.run(job, wait=True)

    @contextmanager
    def _runner(self) -> Iterator[Runner]:
        if self.created_in == THIS_PROCESS:  # with one worker, joblib starts no process
            with Loader(self.user_folders) as loader:
                yield Runner(loader, in_worker=True)
            return
        os.chdir(self.working_dir)  # joblib keeps its workers for the next call, which may start in another folder
        for name, value in self.environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        process_setup.configure()
        with process_setup.ignoring_broken_pipes(), _logging_to_stdout():
            yield _cached_runner(self.command_id, self.user_folders)


@lru_cache(maxsize=1)
def _cached_runner(command_id: str, user_folders: tuple[Path, ...]) -> Runner:
    """A worker keeps its loaded data from job to job, but not from one command to the next."""
    return Runner(Loader(user_folders), in_worker=True)


@contextmanager
def _logging_to_stdout() -> Iterator[None]:
    """Send our log to the standard output, which the launcher keeps as the worker's log."""
    logger, handler = logging.getLogger("experiments"), logging.StreamHandler(sys.stdout)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # submitit has a handler of its own at the root
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def take_gpu(locks: Path | None) -> Iterator[None]:
    """Hold the lowest-numbered lock that is free, and make the GPU of that number the current device."""
    with ExitStack() as held:
        if locks and (gpus := usable_cards()):
            for slot in count():
                with suppress(Timeout):
                    held.enter_context(FileLock(locks / f"{slot}.lock").acquire(blocking=False))
                    torch.cuda.set_device(gpus[slot % len(gpus)])
                    break
        yield
