"""The checks that need no model and no data."""

import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from experiments.config.schema import Config
from experiments.doctor.findings import Finding
from experiments.planning.request import Request
from experiments.records.store import Store
from experiments.running.fetch import cache_folders
from experiments.running.launch import slurm
from experiments.tracking import mode
from simcse_core.device import cuda_support, hardware
from simcse_core.errors import InputError

LITTLE_SPACE_GB = 5  # two checkpoints of BERT-base take 3.5 GB
SLURM_TIMEOUT_SECONDS = 10


def device(config: Config) -> Finding:
    chosen = hardware.pick_device(config.device)
    if warning := hardware.fallback_warning(config.device):
        return Finding("warning", warning)
    if config.device == "auto" and chosen.type == "cpu" and shutil.which("nvidia-smi") and not torch.version.cuda:
        return Finding(
            "warning",
            f"NVIDIA's driver is installed, and torch {torch.__version__} is built for the CPU alone. "
            f"To use a GPU: {cuda_support.install_command(cuda_support.OLDER_BUILD)}",
        )
    facts = hardware.describe(chosen)
    text = f"{chosen}; {facts['cpu']}, {facts['threads']} threads"
    for card in cuda_support.usable_cards():
        properties = torch.cuda.get_device_properties(card)
        text += f"; cuda:{card} is {properties.name}, {properties.total_memory / 1e9:.0f} GB"
    return Finding("ok", text)


def precision(config: Config) -> Finding:
    chosen = hardware.pick_device(config.device)
    if config.eval.precision == "bf16" and not hardware.has_bf16(chosen):
        return Finding("warning", "eval.precision=bf16 gains no speed on this device. Leave it out")
    if config.precision == "auto":
        chosen_by_auto = f"{hardware.best_precision(chosen)}, chosen by precision=auto"
        return Finding("ok", hardware.faster_precision_hint(chosen) or chosen_by_auto)
    is_emulated = {"fp32": False, "bf16": not hardware.has_bf16(chosen), "fp16": chosen.type == "cpu"}[config.precision]
    if is_emulated:
        return Finding("warning", f"{config.precision} may gain no speed on this device. Try precision=auto")
    return Finding("ok", config.precision)


def caches() -> Finding:
    found = [_check_folder(folder, f"set {variable} to another folder") for variable, folder in cache_folders().items()]
    text = "; ".join(one.text for one in found)
    return Finding("ok" if all(one.state == "ok" for one in found) else "warning", text)


def output_folder(config: Config) -> Finding:
    store = Store(config.output_dir)
    store.check_can_be_folder()
    return _check_folder(store.root, "set output_dir to another folder")


def _check_folder(folder: Path, remedy: str) -> Finding:
    """Check file locks and free space in the folder, or in its nearest parent that exists."""
    existing = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    try:
        with TemporaryDirectory(dir=existing) as scratch, Store(scratch).lock("doctor"):
            free_gb = shutil.disk_usage(existing).free / 1e9
    except (OSError, NotImplementedError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"A file cannot be written and locked in {folder} ({cause}): {remedy}") from error
    if free_gb < LITTLE_SPACE_GB:
        return Finding("warning", f"{folder} has only {free_gb:.1f} GB free: make room, or {remedy}")
    return Finding("ok", f"{folder} has {free_gb:,.0f} GB free")


def wandb(config: Config) -> Finding:
    meanings = {
        "online": "online; an API key is set, but was not verified with the server",
        "offline": "offline; after `wandb login`, runs can be uploaded",
        "disabled": "disabled",
    }
    resolved = mode.resolve(config.wandb).mode
    if resolved != "disabled" and not find_spec("wandb"):
        raise InputError("W&B is not installed: pip install wandb, or set wandb.mode=disabled")
    return Finding("ok", meanings[resolved])


def cluster(request: Request) -> Finding:
    is_chosen = request.raw.hydra.runtime.choices["hydra/launcher"] == "submitit_slurm"
    if not is_chosen and not shutil.which("sbatch"):
        return Finding("skipped", "Slurm is not installed on this machine")
    try:
        partitions = _partitions()
    except InputError as error:
        return Finding("failed" if is_chosen else "warning", str(error))
    if is_chosen:
        settings = slurm.settings_of(request)
        slurm.check_settings(request)
        if absent := set(filter(None, (settings.partition or "").split(","))) - set(partitions):
            raise InputError(f"There is no partition {min(absent)!r}. Choose from: {', '.join(partitions)}")
    return Finding("ok", "partitions: " + ", ".join(f"{name} (time limit {time})" for name, time in partitions.items()))


def _partitions() -> dict[str, str]:
    """Return the time limit of each Slurm partition, by its name."""
    slurm.check_is_installed()
    if not find_spec("submitit"):
        raise InputError('To send cells to Slurm: pip install ".[slurm]"')
    try:
        listed = slurm.ask("sinfo", "--noheader", "--format=%R %l", seconds=SLURM_TIMEOUT_SECONDS)
    except InputError as error:
        raise InputError(f"Slurm does not answer ({error}). Try `sinfo`, or ask the cluster's staff") from error
    return dict(line.split() for line in listed.splitlines())
