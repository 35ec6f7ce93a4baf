"""What one of Hydra's launchers runs in each of its workers."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from uuid import uuid4

import torch
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from experiments.inputs import Inputs
from experiments.planning.jobs import Job
from experiments.running import process_setup
from experiments.running.cell.runner import Outcome, Runner
from experiments.running.global_state import isolated_global_state
from simcse_core.device.cuda_support import usable_cards

THIS_PROCESS = uuid4().hex


@dataclass(frozen=True)
class WorkOrder:
    """Hydra's task function. Hydra's job number picks a worker's job."""

    jobs: Mapping[int, Job]
    session_id: str
    user_folders: tuple[Path, ...]
    threads: int | None
    gpu_slots: Path | None  # a folder of locks, by which workers on one machine share out its GPUs
    working_dir: Path = field(default_factory=Path.cwd)
    sender: str = THIS_PROCESS
    variables: Mapping[str, str | None] = field(default_factory=dict)  # to set in the worker; None unsets one

    def with_our_cards(self) -> "WorkOrder":
        """submitit_local hides every GPU from its workers. They are to see those that this process sees."""
        return replace(self, variables={"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES")})

    def __call__(self, _: DictConfig) -> Outcome:
        job = self.jobs[HydraConfig.get().job.num]
        with ExitStack() as stack:
            if self.sender == THIS_PROCESS:  # with one worker, joblib starts no process
                inputs = Inputs(self.user_folders)
                stack.callback(inputs.close)
                runner = Runner(inputs, in_worker=True)
            else:
                os.chdir(self.working_dir)  # joblib keeps its workers for the next call, which may start elsewhere
                for name, value in self.variables.items():
                    if value is None:
                        os.environ.pop(name, None)
                    else:
                        os.environ[name] = value
                process_setup.configure()
                stack.enter_context(process_setup.ignoring_broken_pipes())
                stack.enter_context(_logging_to_output())
                runner = _runner_of(self.session_id, self.user_folders)
            stack.enter_context(isolated_global_state(self.threads))
            stack.enter_context(take_gpu(self.gpu_slots))
            return runner.run(job, wait=True)


@lru_cache(maxsize=1)
def _runner_of(session_id: str, user_folders: tuple[Path, ...]) -> Runner:
    """Kept from job to job of one session, in a worker that lives that long."""
    return Runner(Inputs(user_folders), in_worker=True)


@contextmanager
def _logging_to_output() -> Iterator[None]:
    """The launcher keeps a worker's output as its log."""
    logger, handler = logging.getLogger("experiments"), logging.StreamHandler(sys.stdout)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # submitit has a handler of its own at the root
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def take_gpu(slots: Path | None) -> Iterator[None]:
    """Hold the lowest free slot, and make its GPU the current one."""
    with ExitStack() as held:
        if slots and (cards := usable_cards()):
            for slot in count():
                with suppress(Timeout):
                    held.enter_context(FileLock(slots / f"{slot}.lock").acquire(blocking=False))
                    torch.cuda.set_device(cards[slot % len(cards)])
                    break
        yield
