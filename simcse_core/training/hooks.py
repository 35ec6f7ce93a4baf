"""Call a method's hooks: seed what they may draw, check what they return, and name the line of any fault."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simcse_core import user_tracebacks
from simcse_core.errors import InputError, MethodError, first_line, is_out_of_memory
from simcse_core.methods.base import LossFunction, Method, Step
from simcse_core.model.encoder import Encoder
from simcse_core.model.views import View
from simcse_core.seeding import stream_seed
from simcse_core.settings import LossSettings, TrainSettings

VIEW_HOOKS = ("change_tokens", "change_embeddings", "change_pooled")
HOOKS = ("set_up", *VIEW_HOOKS, "loss", "after_step")


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators, and then restore those of `random` and NumPy. Training reseeds torch at each use."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)  # `torch.manual_seed` is slow, since it visits every device
    if device and device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
    elif device and device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class Hooks:
    """A hook's draws depend on the seed, the step and the sentence alone, so they are the same in a second pass."""

    def __init__(self, method: Method, seed: int, device: torch.device) -> None:
        self.method, self.seed, self.device = method, seed, device

    def has(self, hook: str) -> bool:
        return getattr(type(self.method), hook) is not getattr(Method, hook)

    def users_locations(self) -> str:
        """Say where the user defined the hooks that a gradient passes through. It is "" for our own methods."""
        functions = [self._code_of(hook) for hook in ("change_embeddings", "change_pooled", "loss")]
        return " and ".join(
            user_tracebacks.location_of(code) for code in functions if user_tracebacks.is_users_code(code)
        )

    def _code_of(self, hook: str) -> Callable[..., Any]:
        if hook == "loss" and isinstance(self.method, LossFunction):
            return self.method.function
        return getattr(self.method, hook)

    def set_up(self, encoder: Encoder, settings: TrainSettings) -> None:
        if isinstance(self.method, LossFunction):
            _refuse_ignored_settings(settings.loss)
        self._call("set_up", (), encoder, settings)
        self.method.to(encoder.device)

    def change_tokens(self, view: View, step: int, row: int) -> View:
        changed = self._call("change_tokens", (step, row), view)
        if not isinstance(changed, View):
            raise self._return_error(
                "change_tokens", "a View, such as view.with_sentence_ids(ids)", _described(changed)
            )
        if problem := _problem_of(changed):
            raise self._return_error("change_tokens", "a view that the model can read", f"one with {problem}")
        return changed

    def change_embeddings(self, x: Tensor, view: View, step: int, row: int) -> Tensor:
        # The hook gets a copy, so that it may write to it.
        return self._same_shape(x, "change_embeddings", self._call("change_embeddings", (step, row), x.clone(), view))

    def change_pooled(self, z: Tensor, views: Sequence[View], encoder: Encoder, step: int, first_row: int) -> Tensor:
        return self._same_shape(z, "change_pooled", self._call("change_pooled", (step, first_row), z, views, encoder))

    def loss(self, step: Step) -> Tensor:
        if self.method.needs_labels and step.labels is None:
            raise InputError("This method needs labelled pairs")
        if self.method.needs_hard_negatives and step.z3 is None:
            raise InputError("This method needs hard negatives")
        loss = self._call("loss", (step.number,), step)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise self._return_error("loss", "a tensor of one number, such as a mean", _described(loss))
        if not loss.requires_grad:
            raise self._return_error("loss", "a tensor that depends on the embeddings", "one with no gradient")
        return loss.reshape(())

    def after_step(self, step: Step, encoder: Encoder) -> None:
        self._call("after_step", (step.number,), step, encoder)

    def _call(self, hook: str, position: tuple[int, ...], *arguments: object) -> Any:
        function: Callable[..., Any] = getattr(self.method, hook)
        try:
            with seeded(stream_seed(self.seed, hook, *position), self.device):
                return function(*arguments)
        except Exception as error:
            if isinstance(error, InputError) or is_out_of_memory(error):
                raise
            raise MethodError(
                f"The method fails at {user_tracebacks.location_of_error(error)}: {first_line(error)}"
            ) from error

    def _same_shape(self, given: Tensor, hook: str, returned: object) -> Tensor:
        if not isinstance(returned, Tensor) or returned.shape != given.shape:
            raise self._return_error(hook, _described(given), _described(returned))
        return returned.to(given.dtype)

    def _return_error(self, hook: str, wanted: str, found: str) -> MethodError:
        location = user_tracebacks.location_of(self._code_of(hook))
        return MethodError(f"The method's {hook}, at {location}, must return {wanted}, and gave {found}")


def _refuse_ignored_settings(settings: LossSettings) -> None:
    for name in ("similarity", "hard_negative_weight"):
        if getattr(settings, name) != getattr(LossSettings(), name):
            raise InputError(f"loss.{name} would have no effect: this method is a function, given only the temperature")


def _problem_of(view: View) -> str | None:
    limit, vocabulary = view.template.max_tokens, len(view.template.tokenizer)
    if not 0 < len(view.ids) <= limit:
        return f"{len(view.ids)} tokens, where the model takes 1 to {limit}"
    if not _all_below(vocabulary, view.ids):
        return f"a token id that is not a whole number below {vocabulary}"
    if view.positions is not None and not (len(view.positions) == len(view.ids) and _all_below(limit, view.positions)):
        return f"positions that are not one for each token, each a whole number below {limit}"
    return None


def _all_below(limit: int, values: Sequence[int]) -> bool:
    return all(isinstance(value, Integral) and 0 <= value < limit for value in values)


def _described(value: object) -> str:
    return f"a tensor of shape {list(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
