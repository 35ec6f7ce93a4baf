"""Run each job in a process of its own on this machine, through Hydra's submitit plugin."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from omegaconf import DictConfig

from experiments.planning.jobs import Job
from experiments.running.launch import submitit_tasks
from experiments.running.launch.hydra_plugin import HydraPlugin, settings_with_defaults
from experiments.running.launch.launcher import Outcomes
from experiments.running.launch.remote_runner import RemoteRunner


class SubmititLocal(HydraPlugin):
    is_local = True

    def launch(self, jobs: Sequence[Job], runner: RemoteRunner, workers: int) -> Outcomes:
        # submitit hides every GPU from its workers, which should see the same ones as this process.
        runner = replace(runner, environment={"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES")})
        for start in range(0, len(jobs), workers):  # submitit starts all that it is given at once
            batch = jobs[start : start + workers]
            with self.plugin(batch, runner, workers) as plugin:
                tasks = submitit_tasks.submit(plugin, cluster="local")
                yield from submitit_tasks.follow(batch, tasks, LocalProcesses(tasks))

    def plugin_settings(self, workers: int) -> DictConfig:
        return settings_with_defaults(self.request, timeout_min=60 * 24 * 365)  # Hydra's default is an hour


@dataclass(frozen=True)
class LocalProcesses:
    """The `submitit_tasks.Queue` of tasks that are processes on this machine."""

    tasks: Sequence[submitit_tasks.Task]

    def ended(self, task_ids: Collection[str]) -> dict[str, str]:
        return {task.job_id: task.state for task in self.tasks if task.job_id in task_ids and task.done()}

    def cancel(self) -> None:
        for task in self.tasks:
            task.cancel(check=False)
