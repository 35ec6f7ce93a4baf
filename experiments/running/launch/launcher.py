"""The interface of every launcher: run these jobs, and yield their outcomes.

To add a launcher, write a subclass in a file of its own, such as spawn.py:

    class Spawn(Launcher):
        def run(self, jobs, concurrency, on_step):
            executor = ProcessPoolExecutor(concurrency.workers, get_context("spawn"))
            with self.remote_runner(concurrency) as run_job, executor:
                yield from zip(jobs, executor.map(run_job, jobs))

Then `hydra/launcher=spawn` needs one line, in a new file conf/hydra/launcher/spawn.yaml:

    _target_: experiments.running.launch.spawn.Spawn

Any other keys in that file are the launcher's `settings`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar
from uuid import uuid4

from omegaconf import DictConfig

from experiments.planning.jobs import Job
from experiments.planning.request import Request
from experiments.running.cell.runner import Outcome, Runner
from experiments.running.launch.concurrency import Concurrency, FactsOf, gpus_for, launcher_concurrency
from experiments.running.launch.remote_runner import RemoteRunner
from simcse_core.device.hardware import pick_device
from simcse_core.errors import InputError

Outcomes = Generator[tuple[Job, Outcome], None, None]
OnStep = Callable[[Job, int], None]  # takes a job and the number of steps that it has done


class Launcher(ABC):
    is_local: ClassVar[bool] = True  # whether the cells train on this machine
    reports_steps: ClassVar[bool] = False  # whether `run` calls `on_step`; if not, progress is read from run folders

    def __init__(self, request: Request, runner: Runner, model_facts: FactsOf) -> None:
        self.request, self.config = request, request.config
        self.name: str = request.raw.hydra.runtime.choices["hydra/launcher"]
        self.settings: DictConfig = request.raw.hydra.launcher
        self.runner = runner  # runs a job in this process
        self.model_facts = model_facts
        self._command_id = uuid4().hex

    @abstractmethod
    def run(self, jobs: Sequence[Job], concurrency: Concurrency, on_step: OnStep) -> Outcomes:
        """Run the jobs, and yield each with its outcome, in any order.

        A cell that fails is an outcome, and not an exception. A job that is never yielded is run in this process
        afterwards. An interrupt closes the generator, which should then stop the jobs that are left. For a job whose
        process has died, yield `runner.worker_died(job, details)`.
        """

    def check(self) -> None:
        """Raise `InputError` if the command's settings do not suit this launcher."""
        if self.is_local:
            pick_device(self.config.device)
        elif self.config.workers:
            raise InputError(f"workers is for cells on this machine. Leave it out with hydra/launcher={self.name}")

    def concurrency(self, jobs: Sequence[Job]) -> Concurrency:
        """Return how many of the jobs run on this machine at once, and with how many threads each."""
        if not self.is_local:
            return Concurrency(1, self.config.threads)
        cells = [job.cell for job in jobs]
        return launcher_concurrency(self.config, cells, self.model_facts, n_jobs=self.settings.get("n_jobs", -1))

    @contextmanager
    def remote_runner(self, concurrency: Concurrency) -> Iterator[RemoteRunner]:
        """Give a function from a job to its outcome, which can be pickled and called in another process."""
        with TemporaryDirectory() as scratch:
            gpu_locks = Path(scratch) if self.is_local and gpus_for(self.config) else None
            user_folders = tuple(self.request.composer.user_folders)
            yield RemoteRunner(self._command_id, user_folders, concurrency.threads, gpu_locks)
