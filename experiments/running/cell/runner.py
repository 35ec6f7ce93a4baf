"""See one job through: take its cell's lock, reuse or train the cell, mirror it to W&B, and record a failure."""

import errno
import gc
import logging
import traceback
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Literal

import torch
from filelock import Timeout

from experiments.config.environment import hidden
from experiments.inputs.loader import Inputs, Loader
from experiments.planning.cells import make_cell
from experiments.planning.jobs import Job
from experiments.records import saved_model, upgrade_scores
from experiments.records.damage import intact_result
from experiments.records.run import Result
from experiments.running.cell import distributed, model_card, repeats
from experiments.running.cell.out_of_memory import Remedies
from experiments.running.cell.scoring import Arrays, Scorer
from experiments.running.cell.training import Observers, Shared, pause_cell, train_cell
from experiments.tracking.cells import CellMirror
from simcse_core.device.hardware import pick_device
from simcse_core.errors import DamagedError, DivergedError, InputError, first_line, is_out_of_memory
from simcse_core.model.encoder import Encoder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    state: Literal["done", "failed", "busy"]  # busy: another command holds the cell
    cause: str = ""


def worker_died(job: Job, details: str) -> Outcome:
    """Record a worker's death as its cell's failure, unless it had finished the cell first."""
    if job.is_complete:
        return Outcome("done")
    cause = f"Its worker died ({details})"
    with suppress(OSError):
        job.folder.fail(cause)
    return Outcome("failed", cause)


class Runner:
    def __init__(self, loader: Loader, in_worker: bool = False) -> None:
        self.loader, self.in_worker = loader, in_worker
        self.shared, self.remedies = Shared(), Remedies(loader)
        self.wandb_is_down = False  # later cells then log offline, so that each does not wait for the server in turn

    def run(self, job: Job, wait: bool, observers: Observers | None = None) -> Outcome:
        """With `wait`, wait for the cell's lock if another command holds it. Without, report the cell as busy."""
        try:
            lock = job.store.lock(job.cell.id).acquire() if wait else job.store.lock_if_free(job.cell.id)
        except Timeout:
            return Outcome("busy")
        except OSError as error:
            return Outcome("failed", _cause_of(error))
        observers = observers or Observers()
        # In a worker, the launcher handles signals. Under torchrun all processes get one, so no step can finish.
        leaves_signals_alone = self.in_worker or distributed.is_active()
        with lock, nullcontext() if leaves_signals_alone else observers.interrupts.deferred():
            try:
                self._reuse_or_train(job, observers)
                return Outcome("done")
            except (Exception, SystemExit) as error:
                if isinstance(error, SystemExit) and self.in_worker:
                    raise  # how submitit ends a job that it has requeued
                outcome, trace = Outcome("failed", hidden(_cause_of(error))), hidden(traceback.format_exc())
                with suppress(OSError):
                    job.folder.fail(outcome.cause, trace, isinstance(error, DivergedError))
                if not is_out_of_memory(error):
                    return outcome
            finally:
                gc.collect(1)  # let go of the model before the next cell loads its own
                torch.cuda.empty_cache()
            # Only now, when the error no longer holds the step's tensors, can smaller steps be tried.
            outcome = Outcome("failed", f"{outcome.cause}: {self.remedies.for_cell(job.cell)}")
            with suppress(OSError):
                job.folder.fail(outcome.cause, trace)
            return outcome

    def _reuse_or_train(self, job: Job, observers: Observers) -> None:
        stored = _stored_result(job)
        cell, folder = job.cell, job.folder
        if job.until:  # W&B gets the cell only when it is trained to the end, and then its whole history
            if not job.is_complete:
                folder.clear_last_attempt()
                pause_cell(cell, self._inputs_as_planned(job), folder, self.shared, observers, job.until)
            return
        folder.clear_last_attempt()
        if stored and job.missing_outputs(stored):
            self._add_what_it_lacks(job, self._inputs_as_planned(job), stored, observers)
        with CellMirror(
            job.store,
            folder,
            cell.config.wandb.replace(mode="offline") if self.wandb_is_down else cell.config.wandb,
            study=job.study,
            arm=job.arm,
            config=cell.config,
            identity=cell.identity,
            dev=cell.data.dev,
        ) as mirror:
            if stored is None:
                train_cell(
                    cell, self._inputs_as_planned(job), folder, self.shared, replace(observers, on_row=mirror.log)
                )
            mirror.finish()
        self.wandb_is_down |= mirror.off and cell.config.wandb.mode == "online"

    def _inputs_as_planned(self, job: Job) -> Inputs:
        inputs = self.loader.load(job.cell.config)
        if make_cell(job.cell.config, inputs).key != job.cell.key:
            raise InputError("The data, the model, our code or a plug-in's file changed after the command started")
        return inputs

    def _add_what_it_lacks(self, job: Job, inputs: Inputs, stored: Result, observers: Observers) -> None:
        """Add test scores or the model to a finished cell. What is stored is never replaced."""
        cell, folder = job.cell, job.folder
        stored = upgrade_scores.without_outdated_scores(stored, cell.data.tests)
        tasks = [task for task in cell.tasks if task not in stored.scores]
        from_a_repeat: dict[str, float | None] = {}
        if folder.has_model and saved_model.is_damaged(folder.model):
            job.store.replace_model(folder, None)
        # Release 0.1.0 saved a sentence-transformers model without its limit, prompts and Normalize.
        if folder.has_model and stored.misread is None:
            log.info(f"{job.label} is finished. Scoring its saved model on: {', '.join(tasks)}")
            model = cell.config.model
            encoder = Encoder.load(str(folder.model), fast=model.fast, trust_remote_code=model.trust_remote_code)
            scorer = Scorer(encoder.to(pick_device(cell.config.device)), cell, inputs, self.shared.scoring)
            scores, arrays = scorer.on_tests(tasks)
            if "model" in stored.from_a_repeat:
                from_a_repeat = dict.fromkeys(tasks, stored.from_a_repeat["model"])
        else:
            stored = stored.without_its_model()
            lacking = job.missing_outputs(stored)
            repeated, arrays = self._train_again(job, inputs, stored, tasks, observers)
            scores = repeated.only(tasks)
            if not repeats.is_the_same_run(stored, repeated):
                from_a_repeat = dict.fromkeys(lacking, repeated.best.dev)
        data = stored.data.with_tests({task: cell.data.tests[task] for task in tasks})
        completed = stored.plus(scores).model_copy(
            update={"data": data, "from_a_repeat": stored.from_a_repeat | from_a_repeat}
        )
        if folder.has_model:
            model_card.write(folder.model, completed)
        folder.finish(completed, folder.arrays() | arrays)
        folder.remove(folder.repeat.our_files())

    def _train_again(
        self, job: Job, inputs: Inputs, stored: Result, tasks: list[str], observers: Observers
    ) -> tuple[Result, Arrays]:
        """Return the new result and its predictions on `tasks`. Move any model that is asked for into the run."""
        log.info(
            f"{job.label} is finished but did not keep: {', '.join(job.missing_outputs(stored))}. Training it again"
        )
        folder, repeat = job.folder, job.folder.repeat
        repeat.clear_last_attempt()
        repeat.remove([repeat.result_file, *saved_model.our_files(repeat.model)])
        with repeats.as_it_was_first_trained(stored.hardware):
            repeated = train_cell(job.cell, inputs, repeat, self.shared, observers)
        repeats.check(job.label, stored, repeated, repeat.path)
        if job.cell.config.save_model:
            job.store.replace_model(folder, repeat.model)
        arrays = {name: array for name, array in repeat.arrays().items() if name.rpartition(".")[0] in tasks}
        return repeated, arrays


def _stored_result(job: Job) -> Result | None:
    """Return the cell's result, if it is finished. A damaged run is set aside, to be trained again."""
    try:
        return intact_result(job.folder)
    except DamagedError as error:
        job.store.set_aside_run(job.folder, error)
        return _stored_result(job)  # the cell may have a second folder, under another name


def _cause_of(error: BaseException) -> str:
    if is_out_of_memory(error):
        return "Out of memory"
    if any(getattr(e, "errno", None) in (errno.ENOSPC, errno.EDQUOT) for e in (error, error.__context__)):
        return "The disk is full: free some space and run the same command"
    return str(error) if isinstance(error, DivergedError | InputError | repeats.RepeatError) else first_line(error)
