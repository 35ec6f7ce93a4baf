"""Group the parameters for the optimiser, by weight decay and by a multiple of the schedule's learning rate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from simcse_core.errors import InputError
from simcse_core.model.encoder import Encoder
from simcse_core.settings import TrainSettings


@dataclass(frozen=True)
class Group:
    """Parameters that the optimiser treats alike."""

    parameters: list[nn.Parameter]
    weight_decay: float
    lr_scale: float


def groups_of(parameters: Sequence[nn.Parameter], encoders: Iterable[Encoder], settings: TrainSettings) -> list[Group]:
    """Make two groups for each rate: matrices, and then biases and norms, whose weights never decay.

    With one rate that makes two groups in all, which is what the checkpoints of every release hold.
    """
    scales: dict[nn.Parameter, float] = {}
    for encoder in encoders:
        if settings.layer_decay != 1:
            scales |= scales_by_depth(encoder.backbone, settings.layer_decay)
        if encoder.head is not None:
            scales |= dict.fromkeys(encoder.head.parameters(), settings.head_lr_scale)
    groups = []
    for scale in sorted({scales.get(p, 1.0) for p in parameters}):
        alike = [p for p in parameters if scales.get(p, 1.0) == scale]
        groups.append(Group([p for p in alike if p.ndim > 1], settings.weight_decay, scale))
        groups.append(Group([p for p in alike if p.ndim <= 1], 0.0, scale))
    return groups


def scales_by_depth(backbone: Any, decay: float) -> dict[nn.Parameter, float]:
    """Scale the learning rate: the last layer has 1, the one below it `decay`, and so on down.

    The embeddings count as one more layer. Any other weight, such as a decoder's final norm, is left out.
    """
    layers = layers_of(backbone)
    scales = {p: decay**below_top for below_top, layer in enumerate(reversed(layers)) for p in layer.parameters()}
    for name, module in backbone.named_modules():
        if isinstance(module, nn.Embedding) or "embed" in name:  # the name finds their norm or projection too
            for parameter in module.parameters():
                scales.setdefault(parameter, decay ** len(layers))
    return scales


def layers_of(backbone: Any) -> nn.ModuleList:
    """Return the Transformer's layers, from the first to the last."""
    depth = getattr(backbone.config, "num_hidden_layers", None)
    lists = [module for module in backbone.modules() if isinstance(module, nn.ModuleList) and len(module) == depth]
    # ALBERT has no such list, since it repeats one layer. XLM has several, one for each part of a layer.
    is_one_list = bool(lists) and set(lists).issubset(lists[0].modules())  # a layer may hold lists of its own
    if not is_one_list:
        raise InputError(
            f"train.layer_decay needs a model that keeps its layers in one list, and {backbone.config.model_type} "
            "does not. Set train.layer_decay=1"
        )
    return lists[0]
