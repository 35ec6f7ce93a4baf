"""Run jobs one after another, in this process."""

import logging
from collections.abc import Sequence
from functools import partial

from experiments.planning.jobs import Job
from experiments.running.cell.runner import Outcome
from experiments.running.cell.training import Observers
from experiments.running.global_state import torch_threads
from experiments.running.launch.concurrency import Concurrency
from experiments.running.launch.launcher import Launcher, OnStep, Outcomes

log = logging.getLogger(__name__)


class InProcess(Launcher):
    reports_steps = True

    def run(self, jobs: Sequence[Job], concurrency: Concurrency, on_step: OnStep) -> Outcomes:
        """Cells that another command has locked come last, so that two commands share the work."""

        def run_one(job: Job, wait: bool) -> Outcome:
            with torch_threads(concurrency.threads):
                return self.runner.run(job, wait, Observers(on_step=partial(on_step, job)))

        locked = []
        for job in jobs:
            if (outcome := run_one(job, wait=False)).state == "busy":
                locked.append(job)
            else:
                yield job, outcome
        for job in locked:
            log.info(f"Waiting for another command to finish {job.label}")
            yield job, run_one(job, wait=True)

    def concurrency(self, jobs: Sequence[Job]) -> Concurrency:
        return Concurrency(1, self.config.threads)
