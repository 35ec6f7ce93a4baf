"""Cheaper ways to compute some of torch's functions, which any model can use without a pass of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from transformers.activations import NewGELUActivation

from simcse_core.model.attention import attend_like_torch
from simcse_core.model.dropout import cheap_dropout


def fuse_activations(model: nn.Module) -> None:
    """GPT-2 and others spell GELU's tanh form out in eight operations. torch has it as one."""
    for name, module in list(model.named_modules()):
        if type(module) is NewGELUActivation:
            model.set_submodule(name, nn.GELU("tanh").train(module.training))


class _DenseGradient(torch.autograd.Function):
    """The identity, except that a sparse gradient leaves it dense."""

    @staticmethod
    def forward(_ctx: Any, table: Tensor) -> Tensor:
        return table.view_as(table)

    @staticmethod
    def backward(_ctx: Any, gradient: Tensor) -> Tensor:
        return gradient.to_dense()


class CheapTraining(TorchFunctionMode):
    """Wraps the forward passes of one batch on a CPU.

    All dropout, that of attention too, is `cheap_dropout`. However many passes look tokens up in an embedding table,
    its large gradient is formed once.
    """

    def __init__(self) -> None:
        super().__init__()
        self._tables: dict[Tensor, Tensor] = {}  # by weight

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        options = kwargs or {}
        if func is nn.functional.dropout and options["training"] and options["p"] < 1 and not options["inplace"]:
            return cheap_dropout(args[0], options["p"])
        if func is nn.functional.scaled_dot_product_attention:
            return attend_like_torch(*args, **options)
        if func is nn.functional.embedding and options["max_norm"] is None and not options["scale_grad_by_freq"]:
            ids, weight = args
            if weight not in self._tables:
                self._tables[weight] = _DenseGradient.apply(weight)
            return func(ids, self._tables[weight], **options | {"sparse": True})
        return func(*args, **options)
