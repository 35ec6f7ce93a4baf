"""Find which NVIDIA GPUs torch can use, since `torch.cuda.device_count` also counts those that it cannot."""

import re

import torch

# PyTorch's build for CUDA 12.6 runs on drivers from 525 on, and on the cards from Maxwell to Hopper. 2.14 is its last.
OLDER_BUILD = "https://download.pytorch.org/whl/cu126"
NEWER_BUILD = "https://download.pytorch.org/whl/cu130"


def usable_cards() -> list[int]:
    return [card for card in range(torch.cuda.device_count()) if why_unusable(card) is None]


def why_unusable(card: int) -> str | None:
    """Return the cause and an install command that would work, or None if the GPU is usable."""
    build = f"torch {torch.__version__}"
    if not torch.cuda.is_available():
        return (
            f"{build} cannot start CUDA {torch.version.cuda}, most often because the driver is older than that "
            f"(`nvidia-smi` shows its CUDA version). Update the driver, or: {install_command(OLDER_BUILD)}"
        )
    capability, kernels = torch.cuda.get_device_capability(card), _kernels()
    if not kernels or any(_runs_on(kind, built_for, capability) for kind, built_for in kernels):
        return None
    is_too_new = capability > max(built_for for _, built_for in kernels)
    return (
        f"{build} has no kernels for the {torch.cuda.get_device_name(card)} (compute capability "
        f"{capability[0]}.{capability[1]}). Try: {install_command(NEWER_BUILD if is_too_new else OLDER_BUILD)}"
    )


def install_command(build: str) -> str:
    return f"pip install --force-reinstall torch --index-url {build}"


def _kernels() -> list[tuple[str, tuple[int, int]]]:
    """List the architectures that torch was built for: sm_86 becomes ("sm", (8, 6)). A ROCm build has none."""
    found = re.findall(r"\b(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return [(kind, (int(major), int(minor))) for kind, major, minor in found]


def _runs_on(kind: str, built_for: tuple[int, int], capability: tuple[int, int]) -> bool:
    """Machine code (sm) runs on the later cards of its own major version, and PTX (compute) on every later card."""
    return built_for <= capability and (kind == "compute" or built_for[0] == capability[0])
