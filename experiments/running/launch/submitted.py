"""Submit jobs through Hydra's submitit plugin, to Slurm or to this machine, and follow each one to its own end.

The plugin's `launch` is not used: it raises at the first task that dies, and loses hold of the others.
"""

import copy
import io
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import submitit
from hydra.core.singleton import Singleton
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from submitit.core.utils import FailedJobError

from experiments.planning.jobs import Job
from experiments.running.cell.runner import Outcome, worker_died
from experiments.running.launch import slurm
from experiments.running.launch.workers import WorkOrder
from simcse_core.errors import InputError, first_line

log = logging.getLogger(__name__)

Task = submitit.Job[Any]
LOOK_EVERY_SECONDS = 1  # for the file in which a task leaves its outcome
LATE_FILE_SECONDS = 90  # that a network file system may take to show that file
MAY_HAVE_SUCCEEDED = ("COMPLETED", slurm.GONE)
ASK_EVERY_SECONDS = (2, 30)  # whether tasks have died: often at first, and seldom later, to spare the scheduler


def run(plugin: Any, order: WorkOrder, overrides: list[str], cluster: str) -> Iterator[tuple[Job, Outcome]]:
    """Each job as it ends. `cluster` is "slurm" or "local". An interrupt cancels those that are left."""
    tasks = _submit(plugin, order, overrides, cluster)
    jobs = {task.job_id: order.jobs[number] for number, task in enumerate(tasks)}
    queue = slurm.Array(tasks[0].job_id.partition("_")[0]) if cluster == "slurm" else LocalProcesses(tasks)
    if isinstance(queue, slurm.Array):
        log.info(f"They are Slurm job {queue.id}. Ctrl-C cancels it, as does: scancel {queue.id}")
    try:
        for task, last_state in _as_they_end(tasks, queue.ended):
            yield jobs[task.job_id], _outcome_of(task, jobs[task.job_id], last_state)
    except BaseException:
        queue.cancel()
        raise


class LocalProcesses:
    """Stands for the queue, under submitit_local."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks

    def ended(self, task_ids: Sequence[str]) -> dict[str, str]:
        return {task.job_id: task.state for task in self.tasks if task.job_id in task_ids and task.done()}

    def cancel(self) -> None:
        for task in self.tasks:
            task.cancel(check=False)


def _submit(plugin: Any, order: WorkOrder, overrides: list[str], cluster: str) -> list[Task]:
    """As one array. A task is sent only its own job, or N tasks would store N copies of them all."""
    executor, tasks = _executor(dict(plugin.params), cluster), []
    try:
        with redirect_stderr(io.StringIO()), executor.batch():  # submitit prints the refusal that it also raises
            for number, job in order.jobs.items():
                (own := copy.copy(plugin)).task_function = replace(order, jobs={number: job})
                arguments = (overrides, "hydra.sweep.dir", number, f"job_id_for_{number}", Singleton.get_state())
                tasks.append(executor.submit(own, *arguments))
    except FailedJobError as error:
        raise InputError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from error
    return tasks


def _executor(settings: dict[str, Any], cluster: str) -> submitit.AutoExecutor:
    """`settings` are those under `hydra.launcher`. submitit wants the ones that only Slurm has as slurm_NAME."""
    common = {field.name for field in fields(BaseQueueConf)}
    named = {key if key in common else f"{cluster}_{key}": value for key, value in settings.items()}
    at_start = {key: named.pop(key) for key in [f"{cluster}_max_num_timeout"] if key in named}
    executor = submitit.AutoExecutor(named.pop("submitit_folder"), cluster, **at_start)
    executor.update_parameters(**named)
    return executor


def _as_they_end(
    tasks: Sequence[Task], ended_among: Callable[[list[str]], dict[str, str]]
) -> Iterator[tuple[Task, str | None]]:
    """With the last state of one that died, and None for one that left its outcome."""
    left, first_seen_ended = {task.job_id: task for task in tasks}, dict[str, float]()
    started = asked = time.monotonic()
    soonest, latest = ASK_EVERY_SECONDS
    while left:
        time.sleep(LOOK_EVERY_SECONDS)
        dead = {}
        if (now := time.monotonic()) - asked >= min(max(soonest, (now - started) / 10), latest):
            ended, asked = ended_among(list(left)), now
            first_seen_ended = {task_id: first_seen_ended.get(task_id, now) for task_id in ended}
            for task_id, state in ended.items():
                _refresh(left[task_id].paths.folder)
                # It is seen ended twice at least, since a task that is being requeued may look ended for a moment.
                if now - first_seen_ended[task_id] > (LATE_FILE_SECONDS if state in MAY_HAVE_SUCCEEDED else 0):
                    dead[task_id] = state
        for task_id, task in list(left.items()):
            if task.paths.result_pickle.exists():
                yield left.pop(task_id), None
            elif task_id in dead:
                yield left.pop(task_id), dead[task_id]


def _refresh(folder: Path) -> None:
    """NFS remembers that a file was absent, until its folder is changed."""
    with suppress(OSError):
        folder.chmod(folder.stat().st_mode)


def _outcome_of(task: Task, job: Job, last_state: str | None) -> Outcome:
    if last_state is None:
        try:
            return task.results()[0].return_value
        except Exception as error:  # from outside the cell, whose own failures are outcomes
            last_state = first_line(error)
    return worker_died(job, f"task {task.job_id}: {last_state}; its logs are in {task.paths.folder}")
