"""Choose the device and the precision, and describe them for the record."""

import platform
from pathlib import Path

import torch

from simcse_core.errors import InputError
from simcse_core.settings import Precision


def pick_device(name: str = "auto") -> torch.device:
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    choices = ["auto", *present, *(f"cuda:{i}" for i in range(counts["cuda"]))]
    if name not in choices:
        raise InputError(f"device {name!r} is not on this machine. Choose from: {', '.join(choices)}")
    return torch.device(present[0] if name == "auto" else name)


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 runs on hardware instructions. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN's own check also passes on AVX-512 chips where it merely emulates bf16.
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def best_precision(device: torch.device) -> Precision:
    return "bf16" if has_bf16(device) else "fp32"


DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def autocast(device: torch.device, precision: Precision) -> torch.autocast:
    if precision == "fp32":
        return torch.autocast("cpu", enabled=False)
    return torch.autocast(device.type, dtype=DTYPES[precision])


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy to the device. From pinned memory, the host does not wait for CUDA's queue to drain."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def describe(device: torch.device) -> dict[str, str | int]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "cpu": f"{cpu} ({torch.backends.cpu.get_cpu_capability()})",
        "threads": torch.get_num_threads(),
        "system": platform.system(),
    }
