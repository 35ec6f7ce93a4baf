"""Let Hydra's Optuna sweeper propose the points of a sweep. The objective is the selection score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from omegaconf import flag_override

from experiments.launch import Launcher

Points = Sequence[Sequence[str]]


@dataclass
class _Proposals:
    """Stands where the sweeper expects its launcher, so that each batch of trials goes the way of any other sweep."""

    score: Callable[[Points], list[float | None]]
    any_score: bool = False

    def launch(self, job_overrides: Points, initial_job_idx: int) -> list[JobReturn]:
        returns = []
        for score in self.score(job_overrides):
            returned = JobReturn(status=JobStatus.FAILED if score is None else JobStatus.COMPLETED)
            returned.return_value = RuntimeError("The trial failed or collapsed") if score is None else score
            returns.append(returned)
            self.any_score |= score is not None
        return returns


def search(launcher: Launcher, space: Sequence[str], score: Callable[[Points], list[float | None]]) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    raw, proposals = launcher.base.raw, _Proposals(score)
    with TemporaryDirectory() as scratch, flag_override(raw.hydra, "readonly", False):
        raw.hydra.sweep.dir = scratch
        settings = raw.hydra.sweeper
        settings.direction, settings.max_failure_rate = "maximize", 1.0
        if "seed" in settings.sampler and settings.sampler.seed is None:
            settings.sampler.seed = 0  # the same command then proposes the same trials, and so resumes
        if "hydra.sweeper.n_jobs" not in launcher.typed and launcher.kind != "submitit_slurm":
            settings.n_jobs = launcher.workers
        sweeper: Any = Plugins.instance().instantiate_sweeper(
            hydra_context=launcher.context, task_function=lambda _: None, config=raw
        )
        sweeper.sweeper.launcher = proposals
        try:
            sweeper.sweep(list(space))
        except ValueError:  # as Optuna says that there is no best trial
            if proposals.any_score or not sweeper.sweeper.job_idx:
                raise
