"""Submit jobs through Hydra's submitit plugin, to Slurm or to this machine, and follow each task until it ends.

The plugin's own `launch` is not used: it raises at the first task that dies, and leaves the others running.
submitit is an optional extra, so it is imported only where it is used.
"""

import copy
import io
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Protocol

from hydra.core.singleton import Singleton

from experiments.planning.jobs import Job
from experiments.running.cell.runner import Outcome, worker_died
from experiments.running.launch.hydra_plugin import job_overrides
from experiments.running.launch.launcher import Outcomes
from simcse_core.errors import InputError, first_line

Task = Any  # a `submitit.Job`

GONE = "no longer in the queue"
MAY_HAVE_SUCCEEDED = ("COMPLETED", GONE)
RESULT_POLL_SECONDS = 1  # between looks for the file in which a task leaves its outcome
RESULT_DELAY_SECONDS = 90  # how long a network file system may take to show that file
QUEUE_POLL_SECONDS = (2, 30)  # the queue is asked often at first, and seldom later, to spare the scheduler


class Queue(Protocol):
    def ended(self, task_ids: Collection[str]) -> dict[str, str]:
        """Return the final state of each of these tasks that has ended, by its id."""

    def cancel(self) -> None: ...


def submit(plugin: Any, cluster: str) -> list[Task]:
    """Submit the plugin's jobs as one array. `cluster` is "slurm" or "local"."""
    from submitit.core.utils import FailedJobError

    _make_log_folder(plugin.config.hydra.sweep)
    executor, tasks = _executor(dict(plugin.params), cluster), []
    try:
        with redirect_stderr(io.StringIO()), executor.batch():  # submitit prints the refusal that it also raises
            for number, job in plugin.task_function.jobs.items():
                # A task is sent only its own job. Otherwise N tasks would store N copies of all the jobs.
                for_one_job = copy.copy(plugin)
                for_one_job.task_function = replace(plugin.task_function, jobs={number: job})
                arguments = (job_overrides(plugin), "hydra.sweep.dir", number, f"job_id_for_{number}")
                tasks.append(executor.submit(for_one_job, *arguments, Singleton.get_state()))
    except FailedJobError as error:
        raise InputError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from error
    return tasks


def _make_log_folder(sweep: Any) -> None:
    Path(sweep.dir).mkdir(parents=True, exist_ok=True)
    if "mode" in sweep:  # the plugin's own key, in octal
        Path(sweep.dir).chmod(int(str(sweep.mode), 8))


def _executor(settings: dict[str, Any], cluster: str) -> Any:
    """Create submitit's executor from `hydra.launcher`. It takes the keys that only Slurm has as slurm_NAME."""
    from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
    from submitit import AutoExecutor

    common = {field.name for field in fields(BaseQueueConf)}
    named = {key if key in common else f"{cluster}_{key}": value for key, value in settings.items()}
    for_constructor = {key: named.pop(key) for key in [f"{cluster}_max_num_timeout"] if key in named}
    executor = AutoExecutor(named.pop("submitit_folder"), cluster, **for_constructor)
    executor.update_parameters(**named)
    return executor


def follow(jobs: Sequence[Job], tasks: Sequence[Task], queue: Queue) -> Outcomes:
    """Yield each job's outcome as its task ends. An interrupt cancels the tasks that are left."""
    job_of = {task.job_id: job for task, job in zip(tasks, jobs, strict=True)}
    try:
        for task, died_as in _as_they_end(tasks, queue):
            yield job_of[task.job_id], _outcome(job_of[task.job_id], task, died_as)
    except BaseException:
        queue.cancel()
        raise


def _as_they_end(tasks: Sequence[Task], queue: Queue) -> Iterator[tuple[Task, str | None]]:
    """Yield each task with its final state if it died, or with None if it left its outcome."""
    running, first_seen_ended = {task.job_id: task for task in tasks}, dict[str, float]()
    started = last_asked = time.monotonic()
    shortest, longest = QUEUE_POLL_SECONDS
    while running:
        time.sleep(RESULT_POLL_SECONDS)
        dead = {}
        if (now := time.monotonic()) - last_asked >= min(max(shortest, (now - started) / 10), longest):
            ended, last_asked = queue.ended(list(running)), now
            first_seen_ended = {task_id: first_seen_ended.get(task_id, now) for task_id in ended}
            for task_id, state in ended.items():
                _refresh_listing(running[task_id].paths.folder)
                # A task must be seen ended at least twice, since one that is being requeued may look ended briefly.
                if now - first_seen_ended[task_id] > (RESULT_DELAY_SECONDS if state in MAY_HAVE_SUCCEEDED else 0):
                    dead[task_id] = state
        for task_id, task in list(running.items()):
            if task.paths.result_pickle.exists():
                yield running.pop(task_id), None
            elif task_id in dead:
                yield running.pop(task_id), dead[task_id]


def _refresh_listing(folder: Path) -> None:
    """Touch the folder's mode, since NFS remembers that a file was absent until its folder changes."""
    with suppress(OSError):
        folder.chmod(folder.stat().st_mode)


def _outcome(job: Job, task: Task, died_as: str | None) -> Outcome:
    if died_as is None:
        try:
            return task.results()[0].return_value
        except Exception as error:  # raised outside the cell, whose own failures are outcomes
            died_as = first_line(error)
    return worker_died(job, f"task {task.job_id}: {died_as}; its logs are in {task.paths.folder}")
