"""Decide how many cells train at once on this machine, and with how many threads each.

That depends only on the command and the machine, and never on a timing or on which cells are finished. So the same
command, run again, gives each cell the same number of threads, and therefore the same result to the last bit.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from experiments.config.schema import Config
from experiments.inputs.models import ModelFacts
from experiments.planning.cells import Cell
from experiments.records.run import is_users_own, runs_a_model
from simcse_core.device.cuda_support import usable_cards
from simcse_core.device.hardware import pick_device

SMALL_MODEL_WEIGHTS = 35_000_000  # the matrices of such a model are too small to keep several cores busy
MIN_STEPS_FOR_WORKERS = 500  # a worker takes some seconds to start
MAX_WORKERS_ON_CPU, MAX_WORKERS_PER_GPU = 8, 4
USABLE_RAM, USABLE_GPU_MEMORY = 0.5, 0.9  # shares of the total
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")

# For a cautious estimate of a cell's memory.
BYTES_PER_PROCESS = 800_000_000
BYTES_PER_WEIGHT = 20  # the weight, its gradient, Adam's two moments, and the selected checkpoint or a copy in bf16
ACTIVATION_BYTES = 128  # in fp32, for each token, layer and dimension

FactsOf = Callable[[Config], ModelFacts]  # gives the size of a cell's model


@dataclass(frozen=True)
class Concurrency:
    workers: int
    threads: int | None  # None leaves torch's own number


def pool_concurrency(
    config: Config, cells: Sequence[Cell], facts_of: FactsOf, may_default_to_auto: bool
) -> Concurrency:
    """For the default launcher, where `workers=null` means `auto` if that is known to be faster and safe."""
    cores = torch.get_num_threads()  # the physical ones, unless the user has set fewer
    if isinstance(config.workers, int):
        workers = config.workers
    elif config.workers == "auto" or (may_default_to_auto and _auto_is_faster_and_safe(config, cells, facts_of)):
        workers = _workers_that_fit(config, cells, facts_of, cores)
    else:
        workers = 1
    workers = min(workers, len(cells) or workers)
    return Concurrency(workers, config.threads if workers == 1 else config.threads or max(1, cores // workers))


def launcher_concurrency(config: Config, cells: Sequence[Cell], facts_of: FactsOf, n_jobs: int) -> Concurrency:
    """For any other launcher on this machine. `n_jobs` is joblib's own key, and overrides `workers` if positive."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs > 0:
        workers = n_jobs
    elif config.workers == "auto":
        workers = _workers_that_fit(config, cells, facts_of, cores)
    else:
        workers = config.workers or len(gpus_for(config)) or max(1, cores // 2)
    return Concurrency(workers, config.threads or max(1, cores // workers))


def gpus_for(config: Config) -> list[int]:
    """Return the indices of the GPUs that the workers take in turn. The list is empty on any other device."""
    device = pick_device(config.device)
    if device.type != "cuda":
        return []
    return usable_cards() if device.index is None else [device.index]


def _auto_is_faster_and_safe(config: Config, cells: Sequence[Cell], facts_of: FactsOf) -> bool:
    if config.threads or pick_device(config.device).type != "cpu":
        return False
    if sum(cell.steps for cell in cells) < MIN_STEPS_FOR_WORKERS:
        return False
    for cell in cells:
        augmenter, method = cell.identity.get("augmenter"), cell.identity.get("method")
        if is_users_own(augmenter) or is_users_own(method):  # its cost is unknown, and it may be under a debugger
            return False
        if runs_a_model(augmenter) or facts_of(cell.config).weights > SMALL_MODEL_WEIGHTS:
            return False
    return True


def _workers_that_fit(config: Config, cells: Sequence[Cell], facts_of: FactsOf, cores: int) -> int:
    needs = [cell_bytes(cell.config, facts_of(cell.config), cell.data.train.columns) for cell in cells]
    largest = max(needs, default=BYTES_PER_PROCESS)
    if gpus := gpus_for(config):
        smallest_gpu = min(torch.cuda.get_device_properties(gpu).total_memory for gpu in gpus)
        per_gpu = int(USABLE_GPU_MEMORY * smallest_gpu / largest)
        fit = len(gpus) * max(1, min(per_gpu, MAX_WORKERS_PER_GPU))
    else:
        fit = min(int(USABLE_RAM * _memory_limit() / largest), MAX_WORKERS_ON_CPU)
    return max(1, min(fit, cores // (config.threads or 1)))


def _memory_limit() -> int:
    """Return the machine's memory in bytes, or the limit of a container or a Slurm job if that is lower."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        limits.append(int(CONTAINER_LIMIT.read_text()))
    megabytes = os.environ.get("SLURM_MEM_PER_NODE") or 0
    if per_cpu := os.environ.get("SLURM_MEM_PER_CPU"):
        megabytes = int(per_cpu) * int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    return min(limit for limit in (*limits, int(megabytes) * 2**20) if limit)


def cell_bytes(config: Config, model: ModelFacts, columns: int) -> int:
    train = config.train
    sentences = train.batch_size * max(2, columns)
    tokens = min(train.micro_batch_size or sentences, sentences) * train.max_length
    weight_bytes = BYTES_PER_WEIGHT * model.weights * config.model.encoders
    return BYTES_PER_PROCESS + weight_bytes + ACTIVATION_BYTES * tokens * model.layers * model.hidden_size
