"""Rehearse each method for two steps before any cell is trained, so that a fault in it does not wait for its turn."""

import logging
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from torch.nn.utils import get_total_norm

from experiments.inputs import Inputs
from experiments.inputs.memo import Memo
from experiments.inputs.recording import Recording
from experiments.planning.cells import Cell
from experiments.planning.jobs import Job
from experiments.records.hashing import digest
from experiments.running.cell.batches import Batches
from experiments.running.cell.training import set_up
from simcse_core.errors import DivergedError, InputError, first_line, is_out_of_memory
from simcse_core.training import gradient, method_state
from simcse_core.training.objective import PairBatch
from simcse_core.training.trainer import Trainer

log = logging.getLogger(__name__)

STEPS = 2  # the second is the first to meet the method's state
ROWS_COMPARED = 16
MICRO_BATCH_SIZE = 64  # the machine that plans may have less memory than those that train


class Rehearsals:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self._tried = Memo[None]()
        self._behaviours = Memo[str]()

    def check(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            cell = job.cell
            has_something_new = "method" in cell.identity or cell.config.views.change_anything
            if cell.steps and has_something_new and not job.is_complete:
                self._tried.get(_what_can_break(cell), partial(self._try, cell))

    def behaviour(self, cell: Cell) -> str:
        """A hash of what the method computes. It tells whether a setting that the method is given has any effect."""
        return self._behaviours.get(cell.id, partial(self._behaviour, cell))

    def _behaviour(self, cell: Cell) -> str:
        try:
            with gradient.alone(), self.inputs.user_code.fresh():
                return _behaviour_of(cell, self.inputs)
        except Exception:  # `check` will name the fault
            return cell.id

    def recording(self, cell: Cell) -> Recording:
        """Of what its plug-ins read in those few steps."""
        with gradient.alone(), self.inputs.user_code.fresh() as recording, suppress(Exception):
            _behaviour_of(cell, self.inputs)
        return recording

    def _try(self, cell: Cell) -> None:
        method = cell.config.method
        settings = ", ".join(f"{key}={value!r}" for key, value in method.spec.items() if key != "_target_")
        name = f"method={method.name} ({settings})" if settings else f"method={method.name}"
        try:
            with gradient.alone(), self.inputs.user_code.fresh():
                _take_steps(cell, self.inputs)
        except (InputError, DivergedError) as error:
            raise InputError(f"{name}: {error}") from error
        except Exception as error:
            if not is_out_of_memory(error):  # if the cell itself runs out of it, it will say so
                raise InputError(f"{name} fails in its first steps: {first_line(error)}") from error


def _what_can_break(cell: Cell) -> object:
    """Cells that agree in all this are tried once."""
    identity = {key: value for key, value in cell.identity.items() if key not in ("seed", "train.lr")}
    identity |= {"dropout.p": cell.config.dropout.p > 0, "loss.temperature": None}
    return identity


def _set_up_here(cell: Cell, inputs: Inputs, batch_size: int) -> tuple[Trainer, Batches]:
    """At a learning rate of zero, so that a rate that is too high is not taken for a fault of the method."""
    device = "cpu" if cell.config.device == "cpu" else "auto"  # a cluster's cells are planned where there is no GPU
    micro_batch_size = cell.config.train.micro_batch_size or MICRO_BATCH_SIZE
    train = cell.config.train.replace(batch_size=batch_size, micro_batch_size=micro_batch_size)
    config = cell.config.replace(train=train, device=device, precision="fp32")
    trainer, batches = set_up(replace(cell, config=config), inputs)
    trainer.settings = replace(trainer.settings, lr=0.0, max_steps=STEPS)  # the method has seen the real ones
    return trainer, batches


def _behaviour_of(cell: Cell, inputs: Inputs) -> str:
    """Steps from the start, the middle and the end of the run are tried, since a method may have a schedule."""
    trainer, batches = _set_up_here(cell, inputs, min(cell.config.train.batch_size, ROWS_COMPARED))
    losses_and_norms = []
    for done, batch in zip((0, 1, cell.steps // 2, cell.steps - 1), batches.after(0), strict=False):
        trainer.done = done
        loss = trainer.backward(batch).item()
        norm = get_total_norm([weight.grad for weight in trainer.parameters if weight.grad is not None]).item()
        losses_and_norms.append((loss, norm))
        trainer.optimizer.zero_grad()
        trainer.objective.after_step()
    if not any(0 < norm < math.inf for _, norm in losses_and_norms):  # a loss that is saturated shows nothing
        return cell.id
    return digest([repr(losses_and_norms), method_state.fingerprints(trainer.method)])


def _take_steps(cell: Cell, inputs: Inputs) -> None:
    trainer, batches = _set_up_here(cell, inputs, cell.config.train.batch_size)
    try:
        trainer.fit(batches.after(0))
    except RuntimeError as error:
        places = trainer.objective.hooks.users_places()
        if isinstance(error, DivergedError) or is_out_of_memory(error) or not places:
            raise
        raise InputError(f"The gradient of the method at {places} cannot be taken: {first_line(error)}") from error
    _check_state(trainer, next(batches.after(0)))
    if (of_negatives := trainer.objective.gradient_of_negatives) is not None and not of_negatives.any():
        log.warning(f"method={cell.config.method.name} ignores the data's hard negatives (z3), which SimCSE uses")


def _check_state(trainer: Trainer, batch: PairBatch) -> None:
    if changed := trainer.objective.state_changed_by_embedding(batch):
        raise InputError(
            f"self.{changed[0]} changes while views are embedded, which may happen twice a step. "
            "Change it in after_step"
        )
    if idle := method_state.never_trained(trainer.method, trainer.parameters):
        raise InputError(
            f"self.{idle[0]} would never be trained. Make it in __init__ or set_up, as an nn.Parameter or a module "
            "(several go in an nn.ModuleList), or freeze it with requires_grad_(False)"
        )
    if left_out := trainer.state_left_out():
        raise InputError(
            f"self.{left_out[0]} changes in training, and a checkpoint cannot keep it. "
            "Set it in set_up, not on the class, as tensors, arrays, numbers or text, or lists and dicts of those"
        )
