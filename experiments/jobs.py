"""See one cell through: take its lock, reuse or train it, mirror it to W&B, and record a failure."""

import errno
import gc
import math
import shutil
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Literal

import torch
from filelock import Timeout

from experiments import card, distributed, terminal, tracking
from experiments.inputs import Cell, Inputs
from experiments.interrupts import Interrupts
from experiments.run import Run, load_checkpoint, score_tasks, setup
from experiments.store import Record, RunFolder, Store
from simcse_core.encoder import Encoder
from simcse_core.errors import DivergedError, InputError, first_line
from simcse_core.hardware import pick_device
from simcse_core.origins import RECORD

REPEAT_TOLERANCE = 0.05  # Spearman x 100; on one CPU a repeat is exact


@dataclass(frozen=True)
class Job:
    cell: Cell
    study: str
    arm: str
    label: str

    @property
    def store(self) -> Store:
        return Store(self.cell.config.output_dir)

    @property
    def folder(self) -> RunFolder:
        return self.store.folder(self.cell.id, self.cell.name)

    def lacking(self, result: Record) -> list[str]:
        """The scores, and `model`, that are asked for and that the finished cell did not keep."""
        for task, wanted in self.cell.data["tests"].items():
            if result["data"]["tests"].get(task, wanted)["hash"] != wanted["hash"]:
                raise InputError(f"{self.folder.path} was scored on another copy of {task}. Use another output_dir")
        no_model = self.cell.config.save_model and not self.has_model
        return [task for task in self.cell.tasks if task not in result["scores"]] + ["model"] * bool(no_model)

    @property
    def has_model(self) -> bool:
        return (self.folder.model / RECORD).exists()

    @property
    def is_complete(self) -> bool:
        result = self.folder.result()
        return result is not None and not self.lacking(result)


@dataclass(frozen=True)
class Outcome:
    state: Literal["trained", "reused", "failed", "busy"]
    cause: str = ""


class RepeatError(RuntimeError):
    """Training a finished cell again did not give its stored score."""


def cause_of(error: BaseException) -> str:
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
        return "Out of memory: try train.micro_batch_size=32"
    if any(getattr(e, "errno", None) in (errno.ENOSPC, errno.EDQUOT) for e in (error, error.__context__)):
        return "The disk is full: free some space and run the same command"
    return str(error) if isinstance(error, DivergedError | InputError | RepeatError) else first_line(error)


def execute(job: Job, inputs: Inputs, wait: bool, on_step: Callable[[int], None] | None = None) -> Outcome:
    """`on_step` is given by the command's own process, which also handles signals. A launcher's worker has neither."""
    try:
        lock = job.store.lock(job.cell.id).acquire(blocking=wait)
    except Timeout:
        return Outcome("busy")
    except OSError as error:
        return Outcome("failed", cause_of(error))
    interrupts = Interrupts()
    # Under torchrun a signal reaches every process at once, so there is no step left to finish.
    with lock, interrupts.deferred() if on_step and not distributed.is_active() else nullcontext():
        try:
            return _execute(job, inputs, interrupts, on_step or (lambda _: None))
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and not on_step:
                raise  # how submitit ends a job that it has requeued
            with suppress(OSError):
                job.folder.fail(cause_of(error), traceback.format_exc(), isinstance(error, DivergedError))
            return Outcome("failed", cause_of(error))
        finally:
            gc.collect(1)  # let go of the model before the next cell loads its own
            torch.cuda.empty_cache()


def _execute(job: Job, inputs: Inputs, interrupts: Interrupts, on_step: Callable[[int], None]) -> Outcome:
    cell, folder = job.cell, job.folder
    folder.clear_last_attempt()
    stored = folder.result()
    lacking = job.lacking(stored) if stored else []
    if (not stored or lacking) and inputs.cell(cell.config).id != cell.id:
        raise InputError("The data, the model or the augmenter's file changed after the command started")
    if stored and lacking:
        _complete(job, stored, lacking, inputs, interrupts, on_step)
    about = tracking.about(job.study, job.arm, cell.id, cell.identity, cell.data["dev"]["name"])
    with tracking.CellMirror(
        job.store, folder, cell.config.wandb, cell.config.model_dump(mode="json"), about
    ) as mirror:
        if not stored:

            def listen(done: int, row: Record | None) -> None:
                on_step(done)
                if row:
                    mirror.log(row)

            Run(cell, folder, inputs, listen, interrupts).train()
        mirror.finish()
    return Outcome("reused" if stored and not lacking else "trained")


def _complete(
    job: Job, stored: Record, lacking: list[str], inputs: Inputs, interrupts: Interrupts, on_step: Callable[[int], None]
) -> None:
    """Add scores or the model to a finished cell. What is stored is never replaced."""
    cell, folder = job.cell, job.folder
    tasks = [task for task in lacking if task != "model"]
    again = RunFolder(folder.path / "again")
    if job.has_model:
        encoder = Encoder.load(str(folder.model), fast=cell.config.model.fast).to(pick_device(cell.config.device))
        scores, arrays = score_tasks(encoder, cell, inputs, tasks)
    else:
        terminal.note(f"{job.label} is finished but did not keep: {', '.join(lacking)}. Training it again")
        again.clear_last_attempt()
        (again.path / "result.json").unlink(missing_ok=True)
        Run(cell, again, inputs, lambda done, _: on_step(done), interrupts).train()
        repeat = again.result() or {}
        old, new = (math.inf if r["best"]["dev"] is None else r["best"]["dev"] for r in (stored, repeat))
        if not math.isclose(old, new, rel_tol=0, abs_tol=REPEAT_TOLERANCE):
            raise RepeatError(
                f"Trained again, it scores {new:.2f} and not the stored {old:.2f}, as a GPU or other hardware may. "
                f"The stored run stands, and the new one is in {again.path}. Use another output_dir for a table"
            )
        scores = {task: repeat["scores"][task] for task in tasks}
        arrays = {name: array for name, array in again.arrays().items() if name.partition(".")[0] in tasks}
        if "model" in lacking:
            shutil.rmtree(folder.model, ignore_errors=True)
            again.model.rename(folder.model)
    stored["scores"] |= scores
    stored["data"]["tests"] |= {task: cell.data["tests"][task] for task in tasks}
    if job.has_model:
        card.write(folder.model, stored)
    folder.finish(stored, folder.arrays() | arrays)
    shutil.rmtree(again.path, ignore_errors=True)


def merge(jobs: list[Job]) -> list[Job]:
    """One job a cell, which gives all that any of them asks for."""
    merged: dict[str, Job] = {}
    for job in jobs:
        first = merged.setdefault(job.cell.id, job)
        config, data = first.cell.config, first.cell.data
        tests = data["tests"] | job.cell.data["tests"]
        config = config.but(
            save_model=config.save_model or job.cell.config.save_model, eval=config.eval.but(tasks=list(tests) or None)
        )
        merged[job.cell.id] = replace(first, cell=replace(first.cell, config=config, data=data | {"tests": tests}))
    return list(merged.values())


def follow(inputs: Inputs) -> None:
    """The whole work of a process other than the first, under torchrun."""
    for cell, checkpoint in distributed.orders():
        trainer, batches = setup(cell, inputs)
        if checkpoint:
            trainer.load_state_dict(load_checkpoint(checkpoint)["trainer"])
        trainer.fit(batches.after(trainer.done))
