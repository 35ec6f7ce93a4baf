"""LoRA (Hu et al. 2022), through peft: freeze the backbone, and train a low-rank update of its linear layers."""

import copy
from collections.abc import Sequence
from typing import Any

import torch

from simcse_core.errors import InputError, first_line


def add(backbone: Any, rank: int, alpha: float | None, targets: Sequence[str] | None, seed: int) -> None:
    """Add the updates in place. By default alpha is twice the rank, and every linear layer is a target."""
    try:
        from peft import LoraConfig, inject_adapter_in_model
    except ImportError as error:
        raise InputError('LoRA is an optional extra: pip install ".[lora]"') from error
    names = [name for name, _ in backbone.named_modules()]
    for target in targets or []:  # peft would accept the list if any one target matched
        if not any(name == target or name.endswith(f".{target}") for name in names):
            layers = (name for name, module in backbone.named_modules() if _is_linear(module))
            choices = ", ".join(dict.fromkeys(name.rpartition(".")[2] for name in layers))
            raise InputError(f"The model has no layer {target!r} for LoRA. Choose from: {choices}")
    config = LoraConfig(r=rank, lora_alpha=alpha or 2 * rank, target_modules=list(targets or []) or "all-linear")
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            inject_adapter_in_model(config, backbone)
    except ValueError as error:
        raise InputError(f"LoRA cannot be put on this model ({first_line(error)[:150]})") from error


def _is_linear(module: torch.nn.Module) -> bool:
    return type(module).__name__ in ("Linear", "Conv1D")  # the second is GPT-2's


def merged(backbone: Any) -> Any:
    """Return a plain copy with each update added to its layer's weights, which loads without peft."""
    from peft.tuners.lora import LoraLayer

    plain = copy.deepcopy(backbone)
    for name, module in list(plain.named_modules()):
        if isinstance(module, LoraLayer):
            module.merge()
            plain.set_submodule(name, module.get_base_layer())
    return plain
