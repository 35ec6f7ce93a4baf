"""What is particular to Slurm: its settings, and an array's tasks in its queue.

The tasks' states come from `squeue`, which unlike `sacct` works on a cluster that keeps no accounts.
"""

import logging
import os
import re
import shutil
import subprocess
from collections.abc import Collection
from dataclasses import replace

from omegaconf import DictConfig

from experiments.config.schema import Config
from experiments.planning.jobs import Job
from simcse_core.errors import InputError

log = logging.getLogger(__name__)

CHECKPOINTS_A_TASK = 10  # at least, within its time limit
COMMANDS = ("sbatch", "srun", "squeue", "scancel")
ENDED = {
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
GONE = "no longer in the queue"
USUAL_REASONS = {"None", "Priority", "Resources", "BeginTime", "JobArrayTaskLimit"}  # for which a task waits


def check_is_installed() -> None:
    if absent := [command for command in COMMANDS if not shutil.which(command)]:
        raise InputError(
            f"Slurm's {absent[0]} is not on the PATH. Run this on the cluster's login node, or load its Slurm module"
        )


def check_settings(config: Config, launcher: DictConfig) -> None:
    if config.precision == "auto":
        raise InputError("This machine cannot tell what the cluster's nodes support: set precision=bf16 or fp32")
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", config.device):
        raise InputError(f"On Slurm, device cannot be {config.device!r}. Choose from: auto, cpu, cuda")
    if _seconds_to_work(launcher) <= 0:
        raise InputError(
            f"A task is requeued hydra.launcher.signal_delay_s={launcher.signal_delay_s} seconds before its end, "
            f"which leaves nothing of hydra.launcher.timeout_min={launcher.timeout_min}"
        )
    if not config.dry_run:
        check_is_installed()


def _seconds_to_work(launcher: DictConfig) -> float:
    return 60 * launcher.timeout_min - launcher.signal_delay_s


def with_checkpoints_in_time(job: Job, launcher: DictConfig) -> Job:
    """A task that is requeued before its first checkpoint would start from step 0 every time."""
    seconds = min(job.cell.config.checkpoint_seconds, _seconds_to_work(launcher) / CHECKPOINTS_A_TASK)
    return replace(job, cell=replace(job.cell, config=job.cell.config.replace(checkpoint_seconds=seconds)))


def ask(*command: str, seconds: float = 60) -> str:
    """What one of Slurm's commands prints. Raises `InputError` with its own words, if it fails."""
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
    def __init__(self, array_id: str) -> None:
        self.id = array_id
        self._said: set[str] = set()
        self._was_listed = False

    def ended(self, task_ids: Collection[str]) -> dict[str, str]:
        """The state of each of these tasks that has left the queue. If Slurm does not answer, none has."""
        try:
            listed = ask("squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r")
        except InputError as error:
            self._warn_once(f"Slurm does not answer, so a dead task cannot be seen for now ({error})")
            return {}
        rows = [line.split("|", 2) for line in listed.splitlines() if line.count("|") >= 2]
        self._was_listed = self._was_listed or any(task_id in task_ids for task_id, _, _ in rows)
        if not self._was_listed:  # as when it was sent to another cluster
            self._warn_once(f"squeue does not list job {self.id}, so a dead task cannot be seen")
            return {}
        ended = dict.fromkeys(task_ids, GONE)
        for task_id, state, reason in rows:
            if task_id not in ended:
                continue
            if state in ENDED:
                ended[task_id] = state
                continue
            del ended[task_id]
            if state == "PENDING" and reason not in USUAL_REASONS:
                self._warn_once(f"Slurm holds tasks back, and gives the reason: {reason}")
        return ended

    def cancel(self) -> None:
        try:
            ask("scancel", self.id)
            log.info(f"Slurm job {self.id} is cancelled")
        except InputError as error:
            log.warning(f"Slurm job {self.id} may still be in the queue ({error}). Cancel it with: scancel {self.id}")

    def _warn_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log.warning(text)
