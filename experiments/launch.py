"""Run jobs in this process, or hand them to one of Hydra's launchers."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import torch
from filelock import FileLock, Timeout
from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, flag_override

from experiments import distributed, terminal
from experiments.compose import Composed, Composer, key_of, quoted
from experiments.display import Bar
from experiments.inputs import Inputs
from experiments.jobs import Job, Outcome, execute
from experiments.results import Spread
from experiments.store import Store
from simcse_core.errors import InputError, first_line
from simcse_core.hardware import keep_few_kernels, keep_freed_memory, pick_device

LOCAL = ("joblib", "submitit_local")
# Hydra's own defaults stop a job after an hour, and never requeue it.
DEFAULTS: dict[str, dict[str, object]] = {
    "joblib": {"batch_size": "1"},
    "submitit_local": {"timeout_min": 60 * 24 * 365},
    "submitit_slurm": {"timeout_min": 240, "max_num_timeout": 100},
}


def prepare_process(threads: int | None) -> None:
    keep_freed_memory()
    keep_few_kernels()
    if threads:
        torch.set_num_threads(threads)


@lru_cache(maxsize=1)
def _worker_inputs(command: str, folders: tuple[Path, ...]) -> Inputs:
    """Kept from job to job of one command, in a worker that lives that long."""
    return Inputs(folders)


@dataclass(frozen=True)
class Task:
    """What a launcher calls in its worker. Hydra's job number picks the job."""

    jobs: Sequence[Job]
    command: str
    folders: tuple[Path, ...]
    threads: int | None
    slots: Path | None  # a folder of locks, by which workers on one machine share out its GPUs

    def __call__(self, _: DictConfig) -> Outcome:
        terminal.silence_libraries()
        prepare_process(self.threads)
        with take_gpu(self.slots):
            job = self.jobs[HydraConfig.get().job.num]
            return execute(job, _worker_inputs(self.command, self.folders), wait=True)


@contextmanager
def take_gpu(slots: Path | None) -> Iterator[None]:
    """Hold the lowest free slot, and make its GPU the current one."""
    with ExitStack() as held:
        for slot in count() if slots and torch.cuda.device_count() else ():
            with suppress(Timeout):
                held.enter_context(FileLock(f"{slots}/{slot}.lock").acquire(blocking=False))
                torch.cuda.set_device(slot % torch.cuda.device_count())
                break
        yield


@dataclass
class Launcher:
    composer: Composer
    base: Composed
    inputs: Inputs
    command: str = field(default_factory=lambda: uuid4().hex)

    def __post_init__(self) -> None:
        hydra, config = self.base.raw.hydra, self.base.config
        self.kind: str = hydra.runtime.choices["hydra/launcher"]
        self.typed = set(map(key_of, hydra.overrides.hydra))
        self.context = HydraContext(config_loader=self.composer.loader, callbacks=Callbacks(self.base.raw))
        self.logs = Store(config.output_dir).root.resolve() / "launcher"
        self.workers, self.threads = 1, config.threads
        if self.kind in LOCAL:
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
            n_jobs = hydra.launcher.get("n_jobs", -1)
            gpus = torch.cuda.device_count() * (config.device != "cpu")
            self.workers = n_jobs if n_jobs > 0 else config.workers or gpus or max(1, cores // 2)
            self.threads = config.threads or max(1, cores // self.workers)
        elif config.workers:
            raise InputError(f"workers needs one of: {', '.join(f'hydra/launcher={name}' for name in LOCAL)}")
        if self.kind == "submitit_slurm" and config.precision == "auto":
            raise InputError("This machine cannot tell what the cluster's nodes support: set precision=bf16 or fp32")
        if self.kind != "submitit_slurm":
            pick_device(config.device)
        if self.kind != "basic" and distributed.is_active():
            raise InputError("Use torchrun or a launcher, not both")

    def run(self, jobs: Sequence[Job]) -> dict[str, Outcome]:
        outcomes: dict[str, Outcome] = {}
        pending = {job.cell.id: job for job in jobs if not job.is_complete}
        with Bar({key: job.cell.steps for key, job in pending.items()}) as bar:

            def report(job: Job, outcome: Outcome) -> None:
                outcomes[job.cell.id] = outcome
                if job.cell.id in pending and outcome.state != "busy":
                    bar.update(job.cell.id, job.label, job.cell.steps)
                    _announce(job, outcome)

            if self.kind != "basic" and pending:
                self._remote(list(pending.values()), bar, report)
            # Pass over the cells that another command holds, then wait for those, and take over any that it dropped.
            for wait in (False, True):
                for job in jobs:
                    if outcomes.get(job.cell.id, Outcome("busy")).state == "busy":
                        if wait:
                            terminal.note(f"Waiting for another command to finish {job.label}")
                        report(job, execute(job, self.inputs, wait, partial(bar.update, job.cell.id, job.label)))
                        if outcomes[job.cell.id].state == "failed" and distributed.is_active():
                            raise SystemExit(1)  # the other processes are in mid-step; torchrun ends them
        return outcomes

    def _remote(self, jobs: list[Job], bar: Bar, report: Callable[[Job, Outcome], None]) -> None:
        terminal.note(f"Launching {len(jobs)} cells with {self.kind}; its logs are in {self.logs}")
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(2):
                for job in jobs:
                    if (step := job.folder.last_step()) != bar.done[job.cell.id]:
                        bar.update(job.cell.id, job.label, step)

        threading.Thread(target=watch, daemon=True).start()
        size = self.workers if self.kind == "submitit_local" else len(jobs)  # it would start them all at once
        try:
            for start in range(0, len(jobs), size):
                group = jobs[start : start + size]
                for job, outcome in zip(group, self._survive(group), strict=True):
                    report(job, outcome)
        finally:
            stop.set()

    def _survive(self, jobs: list[Job]) -> list[Outcome]:
        """A worker that dies takes the launcher down with it. Halving the rest finds the cell that kills it."""
        try:
            return self._launch(jobs)
        except Exception as error:
            if len(jobs) == 1:
                cause = f"Its worker died or never started, perhaps for lack of memory ({first_line(error)[:150]})"
                jobs[0].folder.fail(cause)
                return [Outcome("failed", cause)]
        outcomes = {job.cell.id: Outcome("trained") for job in jobs if job.is_complete}
        rest = [job for job in jobs if job.cell.id not in outcomes]
        for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
            outcomes |= {job.cell.id: outcome for job, outcome in zip(half, self._survive(half), strict=True)}
        return [outcomes[job.cell.id] for job in jobs]

    def _launch(self, jobs: list[Job]) -> list[Outcome]:
        raw, logs = self.base.raw, self.logs / uuid4().hex[:8]
        with flag_override(raw.hydra, "readonly", False):
            raw.hydra.sweep.dir = str(logs)
            defaults = DEFAULTS.get(self.kind, {})
            raw.hydra.launcher.merge_with(
                {k: v for k, v in defaults.items() if f"hydra.launcher.{k}" not in self.typed}
            )
            if self.kind == "joblib":
                raw.hydra.launcher.n_jobs = self.workers
        os.environ["PYTHONSAFEPATH"] = "1"  # workers start with `python -m`, which puts the user's folder first
        with TemporaryDirectory() as slots:
            folder = Path(slots) if self.kind in LOCAL else None
            task = Task(jobs, self.command, tuple(self.inputs.folders), self.threads, folder)
            launcher = Plugins.instance().instantiate_launcher(
                hydra_context=self.context, task_function=task, config=raw
            )
            returns = launcher.launch([[f"hydra.sweep.dir={quoted(str(logs))}"]] * len(jobs), initial_job_idx=0)
        return [returned.return_value for returned in returns]


def _announce(job: Job, outcome: Outcome) -> None:
    if outcome.state == "failed":
        terminal.say(f"  {job.label}: failed. {outcome.cause}", "red")
    elif result := job.folder.result():
        best = result["best"]
        score = "collapsed" if best["collapsed"] else Spread([best["dev"]]).text(2)
        terminal.note(f"  {job.label}: {score} at step {best['step']} ({terminal.duration(result['seconds'])})")
