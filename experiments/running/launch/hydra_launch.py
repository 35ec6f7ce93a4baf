"""Hand a batch of jobs to one of Hydra's launcher plugins: joblib, or submitit on this machine or on Slurm."""

import logging
from collections.abc import Generator
from pathlib import Path
from typing import Any, cast

from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext
from hydra.utils import instantiate
from omegaconf import DictConfig, flag_override

from experiments.config.compose import our_hydra
from experiments.config.overrides import key_of, quoted
from experiments.planning.jobs import Job
from experiments.running.cell.runner import Outcome
from experiments.running.launch.workers import WorkOrder
from simcse_core.errors import first_line

log = logging.getLogger(__name__)

SUBMITIT = ("submitit_local", "submitit_slurm")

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


def settings_of(raw: DictConfig) -> DictConfig:
    """Those under `hydra.launcher`, with our defaults in place of Hydra's. `raw` is Hydra's whole config."""
    hydra = raw.hydra
    set_by_user = set(map(key_of, hydra.overrides.hydra))
    with flag_override(hydra, "readonly", False):
        for key, value in OUR_DEFAULTS.get(hydra.runtime.choices["hydra/launcher"], {}).items():
            if f"hydra.launcher.{key}" not in set_by_user:
                hydra.launcher[key] = value
    return hydra.launcher


def launch(raw: DictConfig, order: WorkOrder, workers: int, logs: Path) -> Generator[tuple[Job, Outcome], None, None]:
    """Each job with its outcome. Under a plugin other than submitit's, a worker that dies raises an error."""
    kind, settings = raw.hydra.runtime.choices["hydra/launcher"], settings_of(raw)
    with flag_override(raw.hydra, "readonly", False):
        raw.hydra.sweep.dir = str(logs)
        if kind == "joblib":
            settings.n_jobs = workers
    overrides = [f"hydra.sweep.dir={quoted(str(logs))}"]
    # Workers start with `python -m`, which would put the user's folder, and so their own augment.py, before ours.
    with our_hydra() as loader, env_override({"PYTHONSAFEPATH": "1"}):
        context = HydraContext(config_loader=loader, callbacks=cast(Any, JobCallbacks(raw)))
        plugin = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=order, config=raw)
        if kind in SUBMITIT:
            from experiments.running.launch import submitted  # which needs that optional extra

            logs.mkdir(parents=True, exist_ok=True)
            if "mode" in raw.hydra.sweep:  # the plugin's own key, in octal
                logs.chmod(int(str(raw.hydra.sweep.mode), 8))
            yield from submitted.run(plugin, order, overrides, cluster=kind.removeprefix("submitit_"))
        else:
            returned = plugin.launch([overrides] * len(order.jobs), initial_job_idx=0)
            yield from zip(order.jobs.values(), [one.return_value for one in returned], strict=True)
