"""Hand a batch of jobs to one of Hydra's launcher plugins: joblib, or submitit on this machine or on Slurm."""

import logging
from pathlib import Path
from typing import Any, cast

from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext
from hydra.utils import instantiate
from omegaconf import DictConfig, flag_override

from experiments.config.compose import our_hydra
from experiments.config.overrides import key_of, quoted
from experiments.running.runner import Outcome
from experiments.running.workers import WorkOrder
from simcse_core.errors import first_line

log = logging.getLogger(__name__)

# Hydra's own defaults stop a job after an hour, and never requeue it.
OUR_DEFAULTS: dict[str, dict[str, object]] = {
    "joblib": {"batch_size": "1"},
    "submitit_local": {"timeout_min": 60 * 24 * 365},
    "submitit_slurm": {"timeout_min": 240, "max_num_timeout": 100},
}


class JobCallbacks:
    """The user's `hydra.callbacks`, as a launcher calls them around each job. One that raises costs no job."""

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


def launch(raw: DictConfig, order: WorkOrder, workers: int, logs: Path) -> list[Outcome]:
    """`raw` is Hydra's whole config. Raises whatever the plugin raises when a worker dies."""
    hydra = raw.hydra
    kind, set_by_user = hydra.runtime.choices["hydra/launcher"], set(map(key_of, hydra.overrides.hydra))
    with flag_override(hydra, "readonly", False):
        hydra.sweep.dir = str(logs)
        for key, value in OUR_DEFAULTS.get(kind, {}).items():
            if f"hydra.launcher.{key}" not in set_by_user:
                hydra.launcher[key] = value
        if kind == "joblib":
            hydra.launcher.n_jobs = workers
    overrides = [[f"hydra.sweep.dir={quoted(str(logs))}"] for _ in order.jobs]
    # Workers start with `python -m`, which would put the user's folder, and so their own augment.py, before ours.
    with our_hydra() as loader, env_override({"PYTHONSAFEPATH": "1"}):
        context = HydraContext(config_loader=loader, callbacks=cast(Any, JobCallbacks(raw)))
        plugin = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=order, config=raw)
        return [returned.return_value for returned in plugin.launch(overrides, initial_job_idx=0)]
