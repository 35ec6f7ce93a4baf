"""Choose the device and the precision, and describe them for the record."""

import platform
from functools import cache
from pathlib import Path

import torch

from simcse_core.device.cuda_support import usable_cards, why_unusable
from simcse_core.errors import InputError
from simcse_core.settings import Precision


def device_choices() -> list[str]:
    """List the devices that this machine can use, with the fastest first."""
    cards = usable_cards()
    names = [f"cuda:{card}" for card in cards]
    if 0 in cards:  # plain "cuda" is the process's current card, which is the first unless a launcher has set another
        names.insert(0, "cuda")
    return [*names, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def pick_device(name: str = "auto") -> torch.device:
    if name == "cpu":  # this must work without querying any GPU
        return torch.device(name)
    choices = device_choices()
    if name == "auto" or name in choices:
        return torch.device(choices[0] if name == "auto" else name)
    for card in range(torch.cuda.device_count()):
        if name in ("cuda", f"cuda:{card}"):
            raise InputError(f"device {name!r} cannot be used: {why_unusable(card)}")
    message = f"device {name!r} is not on this machine. Choose from: auto, {', '.join(choices)}"
    if name.startswith("cuda") and not torch.backends.cuda.is_built():
        message += f". If it has an NVIDIA card, torch {torch.__version__} cannot see it: it was built without CUDA"
    raise InputError(message)


def device_or_cpu(name: str) -> str:
    """Fall back to the CPU on a machine that lacks the cells' device, such as a cluster's login node."""
    return name if name in ("auto", "cpu") or name in device_choices() else "cpu"


def fallback_warning(name: str = "auto") -> str | None:
    """Say why `auto` ignores this machine's GPUs, if it does."""
    if name != "auto" or not torch.cuda.device_count() or usable_cards():
        return None
    return f"The GPU cannot be used, so this runs on the CPU. {why_unusable(0)}"


def needs_few_shapes(device: torch.device) -> bool:
    """MPS compiles a graph for each new shape of tensor, and never frees one."""
    return device.type == "mps"


def has_bf16(device: torch.device) -> bool:
    """Tell whether bf16 runs on hardware instructions. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN's own check also passes on AVX-512 chips where it merely emulates bf16.
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def best_precision(device: torch.device) -> Precision:
    return "bf16" if has_bf16(device) else "fp32"


def faster_precision_hint(device: torch.device) -> str | None:
    """Suggest fp16 on a GPU such as a T4 or a V100, whose tensor cores have fp16 and not bf16."""
    if device.type != "cuda" or has_bf16(device) or torch.cuda.get_device_capability(device) < (7, 0):
        return None
    name = torch.cuda.get_device_name(device)
    return f"The {name} has no bf16, so precision=auto trains in fp32. precision=fp16 should be faster on it"


DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def autocast(device: torch.device, precision: Precision) -> torch.autocast:
    if precision == "fp32":
        return torch.autocast("cpu", enabled=False)
    return torch.autocast(device.type, dtype=DTYPES[precision])


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy to the device. From pinned memory, the host does not wait for CUDA's queue to drain."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


@cache
def cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def is_amd() -> bool:
    """Linux has the vendor in the CPU's name. Windows has it in `processor`, and calls every x86 machine AMD64."""
    return cpu_name().startswith("AMD ") or "AuthenticAMD" in platform.processor()


def describe(device: torch.device) -> dict[str, str | int]:
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "cpu": f"{cpu_name()} ({torch.backends.cpu.get_cpu_capability()})",
        "threads": torch.get_num_threads(),
        "system": platform.system(),
    }
