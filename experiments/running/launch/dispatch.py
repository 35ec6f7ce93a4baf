"""Run jobs under any launcher until each has an outcome, and show their progress."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext

from experiments.analysis.progress import Pace, duration
from experiments.analysis.scores import score_text
from experiments.config.schema import Config
from experiments.planning.jobs import Job
from experiments.records.hashing import digest
from experiments.records.run import apart_from_seed
from experiments.running.cell.runner import Outcome
from experiments.running.launch.in_process import InProcess
from experiments.running.launch.launcher import Launcher
from experiments.running.progress import Progress, Tally

log = logging.getLogger(__name__)

POLL_SECONDS = 2
AugmenterSeconds = Callable[[Config], float]  # the time that a cell's augmenter adds to each step on this machine


def dispatch(
    jobs: Sequence[Job], launcher: Launcher, progress: Progress, augmenter_seconds: AugmenterSeconds
) -> dict[str, Outcome]:
    """Return the outcome of every job, by cell id."""
    concurrency = launcher.concurrency(jobs)  # of all the jobs, so that a resumed command uses the same threads
    unfinished = [job for job in jobs if not job.is_complete]
    # This machine's timing says nothing about a cluster's.
    monitor = Monitor(unfinished, progress, augmenter_seconds if launcher.is_local else lambda config: 0.0)
    outcomes: dict[str, Outcome] = {}

    def run(launcher: Launcher, jobs: Sequence[Job]) -> None:
        polling = nullcontext() if launcher.reports_steps else monitor.polling_run_folders()
        with polling, closing(launcher.run(jobs, concurrency, monitor.stepped)) as ended:
            for job, outcome in ended:
                outcomes[job.cell.id] = outcome
                monitor.ended(job, outcome)

    with progress.training(monitor.tally) if unfinished else nullcontext():
        if unfinished:
            run(launcher, unfinished)
        # What is left: the jobs that the launcher passed over, and the finished ones, which W&B may not have yet.
        in_process = InProcess(launcher.request, launcher.runner, launcher.model_facts)
        run(in_process, [job for job in jobs if job.cell.id not in outcomes])
    return outcomes


class Monitor:
    """Counts the steps of the unfinished jobs for the progress display, and logs each one's outcome."""

    def __init__(self, jobs: Sequence[Job], progress: Progress, augmenter_seconds: AugmenterSeconds) -> None:
        self.jobs, self.progress = jobs, progress
        arms = {job.cell.id: digest(apart_from_seed(job.cell.identity)) for job in jobs}
        pace = Pace(arms, {arms[job.cell.id]: augmenter_seconds(job.cell.config) for job in jobs})
        self.tally = Tally({job.cell.id: job.steps for job in jobs}, pace)
        self._lock = threading.Lock()  # steps are reported from other threads

    def stepped(self, job: Job, done: int) -> None:
        with self._lock:
            if job.cell.id not in self.tally.finished and self.tally.set_done(job.cell.id, job.label, done):
                self.progress.advanced(self.tally)

    def ended(self, job: Job, outcome: Outcome) -> None:
        if job.cell.id not in self.tally.steps:  # it was finished before this command
            return
        with self._lock:
            self.tally.set_finished(job.cell.id, job.label)
            self.progress.advanced(self.tally)
        if outcome.state == "failed":
            log.error(f"  {job.label}: failed. {outcome.cause}")
        elif result := job.result():
            score = score_text(result.best.dev)
            log.info(f"  {job.label}: {score} at step {result.best.step} ({duration(result.seconds)})")

    @contextmanager
    def polling_run_folders(self) -> Iterator[None]:
        """Read the jobs' steps from their histories, for workers that send nothing back until they end."""
        stop = threading.Event()

        def poll() -> None:
            while not stop.wait(POLL_SECONDS):
                for job in self.jobs:
                    if job.cell.id not in self.tally.finished:
                        self.stepped(job, job.folder.last_step())

        threading.Thread(target=poll, daemon=True).start()
        try:
            yield
        finally:
            stop.set()
