"""Run jobs through one of Hydra's launcher plugins. The launchers for joblib and submitit build on this one."""

import copy
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf, flag_override

from experiments.config.compose import our_hydra
from experiments.config.overrides import key_of, quoted
from experiments.planning.jobs import Job
from experiments.planning.request import Request
from experiments.records.store import Store
from experiments.running.cell.runner import Outcome, worker_died
from experiments.running.launch.concurrency import Concurrency
from experiments.running.launch.launcher import Launcher, OnStep, Outcomes
from experiments.running.launch.remote_runner import RemoteRunner
from simcse_core.errors import first_line

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HydraTask:
    """The task function that a plugin calls in each worker. Hydra's job number picks the job."""

    jobs: Mapping[int, Job]
    runner: RemoteRunner

    def __call__(self, _: DictConfig) -> Outcome:
        return self.runner(self.jobs[HydraConfig.get().job.num])


class HydraPlugin(Launcher):
    is_local = False

    def run(self, jobs: Sequence[Job], concurrency: Concurrency, on_step: OnStep) -> Outcomes:
        log.info(f"Launching {len(jobs)} cells with {self.name}; its logs are in {self._logs}")
        with self.remote_runner(concurrency) as runner:
            yield from self.launch(jobs, runner, concurrency.workers)

    def launch(self, jobs: Sequence[Job], runner: RemoteRunner, workers: int) -> Outcomes:
        """Call the plugin's own `launch`, which returns when every job has ended.

        If one worker dies, the plugin gives up on all of them. Launching the unfinished jobs again, in two halves,
        finds the cell at fault.
        """
        try:
            with self.plugin(jobs, runner, workers) as plugin:
                returned = plugin.launch([job_overrides(plugin)] * len(jobs), initial_job_idx=0)
            outcomes = [one.return_value for one in returned]
        except Exception as error:
            if len(jobs) == 1:
                yield jobs[0], worker_died(jobs[0], f"perhaps for lack of memory: {first_line(error)[:150]}")
            else:
                yield from self._launch_in_halves(jobs, runner, workers)
        else:
            yield from zip(jobs, outcomes, strict=True)

    def _launch_in_halves(self, jobs: Sequence[Job], runner: RemoteRunner, workers: int) -> Outcomes:
        unfinished = []
        for job in jobs:
            if job.is_complete:
                yield job, Outcome("done")
            else:
                unfinished.append(job)
        middle = len(unfinished) // 2
        for half in filter(None, (unfinished[:middle], unfinished[middle:])):
            yield from self.launch(half, runner, workers)

    def plugin_settings(self, workers: int) -> DictConfig:
        """Return the settings that the plugin is created with."""
        return self.settings

    @contextmanager
    def plugin(self, jobs: Sequence[Job], runner: RemoteRunner, workers: int) -> Iterator[Any]:
        """Create the plugin for these jobs, with a new folder for its logs."""
        raw = copy.deepcopy(self.request.raw)
        with flag_override(raw.hydra, "readonly", False):
            raw.hydra.launcher = self.plugin_settings(workers)
            raw.hydra.sweep.dir = str(self._logs / uuid4().hex[:8])
        task = HydraTask(dict(enumerate(jobs)), runner)
        # Workers start with `python -m`, which would put the user's folder, and so their own augment.py, before ours.
        with our_hydra() as loader, env_override({"PYTHONSAFEPATH": "1"}):
            context = HydraContext(config_loader=loader, callbacks=cast(Any, JobCallbacks(raw)))
            yield Plugins.instance().instantiate_launcher(hydra_context=context, task_function=task, config=raw)

    @property
    def _logs(self) -> Path:
        return Store(self.config.output_dir).root.resolve() / "launcher"


def job_overrides(plugin: Any) -> list[str]:
    """Return the overrides from which a worker composes Hydra's config. A cell's own settings travel in its job."""
    return [f"hydra.sweep.dir={quoted(plugin.config.hydra.sweep.dir)}"]


def settings_with_defaults(request: Request, **our_defaults: object) -> DictConfig:
    """Return a copy of `hydra.launcher`, with our default for each of these keys that the user has not set."""
    hydra = request.raw.hydra
    settings, hydras_defaults = copy.deepcopy(hydra.launcher), OmegaConf.get_type(hydra.launcher)
    OmegaConf.set_readonly(settings, False)
    typed = set(map(key_of, hydra.overrides.hydra))
    for key, value in our_defaults.items():
        is_set_in_yaml = settings[key] != getattr(hydras_defaults, key)
        if not is_set_in_yaml and f"hydra.launcher.{key}" not in typed:
            settings[key] = value
    return settings


class JobCallbacks:
    """The user's `hydra.callbacks`, which a plugin calls around each job. A callback that raises gives a warning."""

    def __init__(self, raw: DictConfig) -> None:
        self.callbacks = [instantiate(settings) for settings in raw.hydra.callbacks.values()]

    def on_job_start(self, **details: Any) -> None:
        self._call("on_job_start", self.callbacks, details)

    def on_job_end(self, **details: Any) -> None:
        self._call("on_job_end", self.callbacks[::-1], details)

    def _call(self, hook: str, callbacks: list[Any], details: dict[str, Any]) -> None:
        for callback in callbacks:
            try:
                getattr(callback, hook)(**details)
            except Exception as error:
                log.warning(f"{type(callback).__name__}.{hook} failed ({first_line(error)})")
