"""Under torchrun, run jobs one after another in process 0. cell/distributed.py shares each step with the others."""

from collections.abc import Sequence

from experiments.planning.jobs import Job
from experiments.running.failures import CellsFailedError
from experiments.running.launch.concurrency import Concurrency
from experiments.running.launch.in_process import InProcess
from experiments.running.launch.launcher import OnStep, Outcomes
from simcse_core.errors import InputError


class Torchrun(InProcess):
    def run(self, jobs: Sequence[Job], concurrency: Concurrency, on_step: OnStep) -> Outcomes:
        """A failure ends the command, since it leaves the other processes stuck in the middle of a step."""
        for job, outcome in super().run(jobs, concurrency, on_step):
            yield job, outcome
            if outcome.state == "failed":
                raise CellsFailedError([f"{job.label}: {outcome.cause}"])

    def check(self) -> None:
        super().check()
        if self.name != "basic" or self.config.workers:
            raise InputError("torchrun starts the processes itself. Leave out hydra/launcher and workers")
