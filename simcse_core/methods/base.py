"""`Method`: what a training step does with the views of its sentences."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from simcse_core.methods.losses import contrastive_loss
from simcse_core.model.encoder import Encoder
from simcse_core.model.views import View
from simcse_core.settings import LossSettings, TrainSettings


@dataclass(frozen=True)
class Step:
    """The whole batch of N rows, whatever the number of processes and micro-batches."""

    number: int  # 0 is the first
    z1: Tensor  # [N, H] the anchors, after any head, in fp32, and not normalised
    z2: Tensor  # [N, H] their positives
    z3: Tensor | None  # [kN, H] any hard negatives, one column of the data after another
    labels: Tensor | None  # [N] indexes into NLI_LABELS, if the method needs them
    anchors: Sequence[View]  # these three are the sentences before any change to their tokens
    positives: Sequence[View]
    negatives: Sequence[View]
    settings: LossSettings
    # [N, N + kN] of bool: the rows of z2 and then z3 that are no negatives of each anchor. None if none are masked.
    false_negatives: Tensor | None = None


class Method(nn.Module):
    """As it stands, this is SimCSE. A subclass overrides only the hooks that it needs.

    Its parameters are trained. They, its buffers and its plain attributes are kept in checkpoints. A hook may draw from
    the global generators of torch, NumPy and `random`, which are seeded before each call.
    """

    needs_labels: ClassVar[bool] = False  # of NLI pairs
    needs_hard_negatives: ClassVar[bool] = False
    model_settings: ClassVar[Sequence[str]] = ()  # the settings that name a model, or a run that kept one
    masks_false_negatives = True  # whether `loss` reads `step.false_negatives`

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """A class with a `loss` of its own is taken to ignore the mask, unless it says otherwise."""
        super().__init_subclass__(**kwargs)
        owner = next(base for base in cls.__mro__ if {"loss", "masks_false_negatives"} & vars(base).keys())
        cls.masks_false_negatives = vars(owner).get("masks_false_negatives", False)

    def __init__(self) -> None:
        super().__init__()

    def train(self, mode: bool = True) -> Self:
        """A submodule whose parameters are all frozen, such as a teacher, stays in the mode that it was given."""
        self.training = mode
        for child in self.children():
            parameters = list(child.parameters())
            is_frozen = bool(parameters) and not any(parameter.requires_grad for parameter in parameters)
            if not is_frozen:
                child.train(mode)
        return self

    def set_up(self, encoder: Encoder, settings: TrainSettings) -> None:
        """Called once, before the first step or before a checkpoint is loaded."""

    def change_tokens(self, view: View) -> View:
        """Called once a step, for each view of each sentence."""
        return view

    def change_embeddings(self, x: Tensor, view: View) -> Tensor:
        """Change one view's [L, H] after the embedding layer. It may run twice a step, so it must change no state."""
        return x

    def change_pooled(self, z: Tensor, views: Sequence[View], encoder: Encoder) -> Tensor:
        """Change a micro-batch's [B, H] before the head. It may run twice a step, so it must change no state."""
        return z

    def loss(self, step: Step) -> Tensor:
        return contrastive_loss(step.z1, step.z2, step.z3, step.settings, step.false_negatives)

    def after_step(self, step: Step, encoder: Encoder) -> None:
        """Called after the weights are updated, with no gradient. Change state, such as a queue, here."""


class LossFunction(Method):
    """A method that is only `function(z1, z2, z3, temperature, **settings) -> loss`.

    If the function has a parameter `false_negatives`, it is given the step's.
    """

    def __init__(self, function: Callable[..., Tensor], /, **settings: Any) -> None:
        super().__init__()
        self.function, self.arguments = function, settings
        self.masks_false_negatives = "false_negatives" in inspect.signature(function).parameters

    def loss(self, step: Step) -> Tensor:
        mask = {"false_negatives": step.false_negatives} if self.masks_false_negatives else {}
        return self.function(step.z1, step.z2, step.z3, step.settings.temperature, **mask, **self.arguments)
