"""Run each job as one task of a Slurm job array, through Hydra's submitit plugin.

The tasks' states come from `squeue`, which unlike `sacct` works on a cluster that keeps no accounts.
"""

import logging
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import replace

from omegaconf import DictConfig

from experiments.planning.jobs import Job
from experiments.planning.request import Request
from experiments.running.launch import submitit_tasks
from experiments.running.launch.hydra_plugin import HydraPlugin, settings_with_defaults
from experiments.running.launch.launcher import Outcomes
from experiments.running.launch.remote_runner import RemoteRunner
from simcse_core.errors import InputError

log = logging.getLogger(__name__)

MIN_CHECKPOINTS_PER_TASK = 10  # within its time limit
COMMANDS = ("sbatch", "srun", "squeue", "scancel")
FINAL_STATES = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}
USUAL_REASONS_TO_WAIT = {"None", "Priority", "Resources", "BeginTime", "JobArrayTaskLimit"}


class Slurm(HydraPlugin):
    def launch(self, jobs: Sequence[Job], runner: RemoteRunner, workers: int) -> Outcomes:
        # A task that is requeued before its first checkpoint would start from step 0 every time.
        longest_gap = _seconds_before_requeue(settings_of(self.request)) / MIN_CHECKPOINTS_PER_TASK
        jobs = [_with_checkpoints_every(longest_gap, job) for job in jobs]
        with self.plugin(jobs, runner, workers) as plugin:
            tasks = submitit_tasks.submit(plugin, cluster="slurm")
            array = Array(tasks[0].job_id.partition("_")[0])
            log.info(f"The cells are Slurm job {array.id}. To cancel it, press Ctrl-C or run: scancel {array.id}")
            yield from submitit_tasks.follow(jobs, tasks, array)

    def plugin_settings(self, workers: int) -> DictConfig:
        return settings_of(self.request)

    def check(self) -> None:
        check_settings(self.request)


def settings_of(request: Request) -> DictConfig:
    """Return `hydra.launcher` with our defaults. Hydra's stop a task after an hour, and never requeue it."""
    return settings_with_defaults(request, timeout_min=240, max_num_timeout=100)


def check_settings(request: Request) -> None:
    config, settings = request.config, settings_of(request)
    if config.workers:
        raise InputError("workers is for cells on this machine. On Slurm, set hydra.launcher.array_parallelism")
    if config.precision == "auto":
        raise InputError("This machine cannot tell what the cluster's nodes support: set precision=bf16 or fp32")
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", config.device):
        raise InputError(f"On Slurm, device cannot be {config.device!r}. Choose from: auto, cpu, cuda")
    if _seconds_before_requeue(settings) <= 0:
        raise InputError(
            f"A task is requeued hydra.launcher.signal_delay_s={settings.signal_delay_s} seconds before its time "
            f"limit, so hydra.launcher.timeout_min={settings.timeout_min} leaves no time to train. Raise timeout_min"
        )
    if not config.dry_run:
        check_is_installed()


def check_is_installed() -> None:
    if absent := [command for command in COMMANDS if not shutil.which(command)]:
        raise InputError(
            f"Slurm's {absent[0]} is not on the PATH. Run this on the cluster's login node, or load its Slurm module"
        )


def _seconds_before_requeue(settings: DictConfig) -> float:
    return 60 * settings.timeout_min - settings.signal_delay_s


def _with_checkpoints_every(seconds: float, job: Job) -> Job:
    """Return the job with at most this many seconds between its checkpoints."""
    config = job.cell.config.replace(checkpoint_seconds=min(job.cell.config.checkpoint_seconds, seconds))
    return replace(job, cell=replace(job.cell, config=config))


def ask(*command: str, seconds: float = 60) -> str:
    """Run one of Slurm's commands, and return its output. If it fails, raise `InputError` with its message."""
    # A user's SQUEUE_PARTITION, say, would hide tasks.
    variables = {name: value for name, value in os.environ.items() if not name.startswith(f"{command[0].upper()}_")}
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=seconds, env=variables)
    except subprocess.TimeoutExpired as error:
        raise InputError(f"{command[0]} gave no answer in {seconds:g} seconds") from error
    if done.returncode:
        raise InputError(" ".join(done.stderr.split()) or f"{command[0]} failed")
    return done.stdout


class Array:
    """The `submitit_tasks.Queue` of one Slurm job array."""

    def __init__(self, array_id: str) -> None:
        self.id = array_id
        self._warnings_given: set[str] = set()
        self._was_listed = False

    def ended(self, task_ids: Collection[str]) -> dict[str, str]:
        """While Slurm does not answer, no task counts as ended."""
        try:
            listed = ask("squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r")
        except InputError as error:
            self._warn_once(f"Slurm does not answer, so for now a task that dies goes unnoticed ({error})")
            return {}
        rows = [line.split("|", 2) for line in listed.splitlines() if line.count("|") >= 2]
        self._was_listed = self._was_listed or any(task_id in task_ids for task_id, _, _ in rows)
        if not self._was_listed:  # as when the array was sent to another cluster
            self._warn_once(f"squeue does not list job {self.id}, so a task that dies will go unnoticed")
            return {}
        ended = dict.fromkeys(task_ids, submitit_tasks.GONE)
        for task_id, state, reason in rows:
            if task_id not in ended:
                continue
            if state in FINAL_STATES:
                ended[task_id] = state
                continue
            del ended[task_id]
            if state == "PENDING" and reason not in USUAL_REASONS_TO_WAIT:
                self._warn_once(f"Slurm holds tasks back, and gives the reason: {reason}")
        return ended

    def cancel(self) -> None:
        try:
            ask("scancel", self.id)
            log.info(f"Slurm job {self.id} is cancelled")
        except InputError as error:
            log.warning(f"Slurm job {self.id} may still be in the queue ({error}). Cancel it with: scancel {self.id}")

    def _warn_once(self, text: str) -> None:
        if text not in self._warnings_given:
            self._warnings_given.add(text)
            log.warning(text)
