"""Rehearse each method for two steps before any cell is trained, so that a fault in it does not wait for its turn."""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from torch.nn.utils import get_total_norm

from experiments.inputs.loader import Loader
from experiments.inputs.memo import Memo
from experiments.inputs.plug_ins.recording import Recording
from experiments.planning.cells import Cell
from experiments.planning.jobs import Job
from experiments.records.hashing import digest
from experiments.running.cell.batches import Batches
from experiments.running.cell.training import SetUp, set_up
from simcse_core.errors import DivergedError, InputError, first_line, is_out_of_memory
from simcse_core.training import gradient, method_state
from simcse_core.training.objective import PairBatch
from simcse_core.training.trainer import Trainer

log = logging.getLogger(__name__)

STEPS = 2  # the second is the first to meet the method's state
ROWS_COMPARED = 16
MICRO_BATCH_SIZE = 64  # the machine that plans may have less memory than those that train


class Rehearsals:
    def __init__(self, loader: Loader) -> None:
        self.loader = loader
        self._memo = Memo()

    def check(self, jobs: Iterable[Job]) -> None:
        """Raise `InputError` if the method of an unfinished cell fails in its first steps."""
        for job in jobs:
            cell = job.cell
            has_something_new = (
                bool({"method", "train.backward"} & cell.identity.keys()) or cell.config.views.change_anything
            )
            if cell.steps and has_something_new and not job.is_complete:
                self._memo.call(_what_can_break(cell), self._check, cell)

    def behaviour(self, cell: Cell) -> str:
        """Hash what the method computes, which tells whether a setting that it is given has any effect."""
        return self._memo.call(cell.id, self._behaviour, cell)

    def recording(self, cell: Cell) -> Recording:
        """Record what the cell's plug-ins read in a few steps."""
        recording = Recording(self.loader.user_code.written)
        with suppress(Exception), self._set_up(cell, ROWS_COMPARED) as parts:
            recording = parts.recording
            _behaviour_of(cell, parts.trainer, parts.batches)
        return recording

    def _behaviour(self, cell: Cell) -> str:
        try:
            with self._set_up(cell, ROWS_COMPARED) as parts:
                return _behaviour_of(cell, parts.trainer, parts.batches)
        except Exception:  # `check` will name the fault
            return cell.id

    def _check(self, cell: Cell) -> None:
        method = cell.config.method
        settings = ", ".join(f"{key}={value!r}" for key, value in method.spec.items() if key != "_target_")
        name = f"method={method.name} ({settings})" if settings else f"method={method.name}"
        try:
            with self._set_up(cell, cell.config.train.batch_size) as parts:
                _take_steps(cell, parts.trainer, parts.batches)
        except (InputError, DivergedError) as error:
            raise InputError(f"{name}: {error}") from error
        except Exception as error:
            if not is_out_of_memory(error):  # if the cell itself runs out of memory, it will say so
                raise InputError(f"{name} fails in its first steps: {first_line(error)}") from error

    @contextmanager
    def _set_up(self, cell: Cell, most_rows: int) -> Iterator[SetUp]:
        """The learning rate is zero, so that a rate that is too high is not taken for a fault of the method."""
        train = cell.config.train
        train = train.replace(
            batch_size=min(train.batch_size, most_rows), micro_batch_size=train.micro_batch_size or MICRO_BATCH_SIZE
        )
        device = "cpu" if cell.config.device == "cpu" else "auto"  # a cluster's cells are planned where there is no GPU
        config = cell.config.replace(train=train, device=device, precision="fp32")
        inputs = self.loader.load(cell.config)
        self.loader.load_models()
        with gradient.alone(), set_up(config, inputs) as parts:
            # Only now, since the method's own `set_up` must see the real settings.
            parts.trainer.settings = replace(parts.trainer.settings, lr=0.0, max_steps=STEPS)
            yield parts


def _what_can_break(cell: Cell) -> object:
    """Return the settings that could make a method fail. Cells that agree in these are tried once."""
    identity = {key: value for key, value in cell.identity.items() if key not in ("seed", "train.lr")}
    identity |= {"dropout.p": cell.config.dropout.p > 0, "loss.temperature": None}
    return identity


def _behaviour_of(cell: Cell, trainer: Trainer, batches: Batches) -> str:
    """Steps from the start, the middle and the end of the run are tried, since a method may have a schedule."""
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


def _take_steps(cell: Cell, trainer: Trainer, batches: Batches) -> None:
    try:
        trainer.fit(batches.after(0))
    except RuntimeError as error:
        places = trainer.objective.hooks.users_locations()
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
