"""The one trainer. Arms differ only in the batches, settings and method that it is given."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from simcse_core import upgrade
from simcse_core.errors import DivergedError, InputError
from simcse_core.methods.base import Method
from simcse_core.model.encoder import Encoder
from simcse_core.settings import TrainSettings
from simcse_core.training import method_state, parameter_groups
from simcse_core.training.objective import Objective, PairBatch

if TYPE_CHECKING:
    from simcse_core.training.masked_lm import MaskedLM

CLIP_EPSILON = 1e-6  # torch adds this to the norm
READ_BACK_EVERY = 10  # steps between reads of the loss on an accelerator, where a read waits for the device


@dataclass(frozen=True)
class StepMetrics:
    step: int
    loss: float
    grad_norm: float | None  # before clipping; None where fp16 overflowed and the step was skipped
    lr: float
    seconds: float  # includes making the batch, but not evaluation


class Trainer:
    def __init__(
        self,
        encoder: Encoder,
        settings: TrainSettings,
        masked_lm: "MaskedLM | None" = None,
        method: Method | None = None,
    ) -> None:
        self.encoder, self.settings = encoder, settings
        self.method = Method() if method is None else method
        self.objective = Objective(encoder, settings, masked_lm, self.method)
        self.parameters = [p for p in self.objective.parameters() if p.requires_grad]
        encoders = [encoder] if self.objective.partner is None else [encoder, self.objective.partner]
        self.groups = parameter_groups.groups_of(self.parameters, encoders, settings)
        groups = [{"params": group.parameters, "weight_decay": group.weight_decay} for group in self.groups]
        self.optimizer = torch.optim.AdamW(groups, settings.lr, settings.betas, settings.eps, fused=True)
        self.scaler = torch.amp.GradScaler(encoder.device.type, enabled=settings.precision == "fp16")
        self._unsaved_at_first = method_state.fingerprints_of_unsaved(self.method)
        self.done = 0  # steps
        self.best_step: int | None = None
        self.best_score = -math.inf
        self.best_weights: dict[str, Tensor] = {}

    def backward(self, batch: PairBatch) -> Tensor:
        """Leave the batch's gradient on the parameters, and return its loss."""
        scale = self.scaler.scale(torch.ones((), device=self.encoder.device))  # 1, unless in fp16
        return self.objective.train().backward(batch, self.done, scale)

    def step(self, batch: PairBatch) -> Tensor:
        """Make one update. Return [loss, gradient norm] on the device, without waiting for it."""
        loss = self.backward(batch)
        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.get_total_norm([p.grad for p in self.parameters if p.grad is not None])
        self._clip(norm)
        for group, options in zip(self.groups, self.optimizer.param_groups, strict=True):
            options["lr"] = group.lr_scale * self.settings.lr_at(self.done)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        self.objective.after_step()
        self.done += 1
        return torch.stack([loss, norm])

    def _clip(self, norm: Tensor) -> None:
        """On a CPU, skip the pass that would multiply a small gradient by 1. On a GPU the check would force a wait."""
        limit = self.settings.max_grad_norm
        if limit and not (norm.is_cpu and norm + CLIP_EPSILON <= limit):
            torch.nn.utils.clip_grads_with_norm_(self.parameters, limit, norm)

    def fit(
        self,
        batches: Iterable[PairBatch],
        evaluate: Callable[[int], float | None] | None = None,
        on_metrics: Callable[[list[StepMetrics]], None] | None = None,
        until: int | None = None,
    ) -> None:
        """Train up to `max_steps`, or pause at the evaluation of step `until`. The batches start after `self.done`.

        `evaluate(step)` gives the selection score, or None if there is none. It is called every `eval_every` steps and
        at the last. `on_metrics` then gets the steps since its last call; the state can be saved at that point.
        """
        settings, stream = self.settings, iter(batches)
        read_back_every = 1 if self.encoder.device.type == "cpu" else READ_BACK_EVERY
        pending: list[Tensor] = []
        started = time.perf_counter()
        while self.done < (until or settings.max_steps):
            if (batch := next(stream, None)) is None:
                raise InputError(f"The batches ended after step {self.done} of {settings.max_steps}")
            pending.append(self.step(batch))
            evaluation_due = self.done % settings.eval_every == 0 or self.done == settings.max_steps
            if evaluation_due or self.done % read_back_every == 0:
                metrics = self._read_back(pending, started)
                if evaluation_due and evaluate:
                    self._select(evaluate(self.done))
                if on_metrics:
                    on_metrics(metrics)
                pending, started = [], time.perf_counter()

    def _read_back(self, pending: list[Tensor], started: float) -> list[StepMetrics]:
        values = torch.stack(pending).tolist()
        seconds = (time.perf_counter() - started) / len(values)
        metrics = []
        for step, (loss, norm) in enumerate(values, self.done - len(values) + 1):
            if not math.isfinite(loss):
                raise DivergedError(f"The loss is not finite at step {step}{self._users_method()}")
            if not math.isfinite(norm) and not self.scaler.is_enabled():
                raise DivergedError(f"The gradient is not finite at step {step}{self._users_method()}")
            lr = self.settings.lr_at(step - 1)
            metrics.append(StepMetrics(step, loss, norm if math.isfinite(norm) else None, lr, seconds))
        return metrics

    def _users_method(self) -> str:
        places = self.objective.hooks.users_locations()
        return f", under the method at {places}" if places else ""

    def _select(self, score: float | None) -> None:
        if score is not None and score > self.best_score:  # a tie goes to the earliest step
            self.best_step, self.best_score = self.done, score
            self.best_weights = {name: w.to("cpu", copy=True) for name, w in self.encoder.state_dict().items()}

    def restore_best(self) -> None:
        """Put the selected checkpoint into the encoder. If no evaluation gave a score, the last weights stay."""
        if self.best_weights:
            self.encoder.load_state_dict(self.best_weights)

    def state_left_out(self) -> list[str]:
        """List the method's attributes that have changed, and that `state_dict` cannot hold."""
        now = method_state.fingerprints_of_unsaved(self.method)
        return [name for name, fingerprint in now.items() if fingerprint != self._unsaved_at_first.get(name)]

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": self.objective.state_dict(),
            "method": method_state.saved(self.method),
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
            "done": self.done,
            "best": (self.best_step, self.best_score, self.best_weights),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        state = upgrade.trainer_state(state)
        method_state.restore(self.method, state["method"], self.encoder.device)  # first, since a buffer may have grown
        self.objective.load_state_dict(state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.scaler.load_state_dict(state["scaler"])
        self.done = state["done"]
        self.best_step, self.best_score, self.best_weights = state["best"]
