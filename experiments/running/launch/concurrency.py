"""Share out this machine: how many cells are trained at once, and with how many threads each.

Only the command and the machine decide it, and never a timing or what is finished already. So the very same command,
run again, gives each cell the same threads, and with them the same result to the last bit.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from experiments.config.schema import Config
from experiments.inputs import Inputs
from experiments.inputs.models import ModelFacts
from experiments.planning.cells import Cell
from experiments.records.run import is_users_own, runs_a_model
from simcse_core.device.cuda_support import usable_cards
from simcse_core.device.hardware import pick_device

SMALL_MODEL = 35_000_000  # weights; the matrices of such a model are too small to keep several cores busy
STEPS_THAT_REPAY_WORKERS = 1000  # a worker takes some seconds to start
MOST_ON_A_CPU, MOST_ON_A_CARD = 8, 4
USABLE_OF_A_MACHINE, USABLE_OF_A_CARD = 0.5, 0.9  # shares of the memory
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")

# A cell's memory, on the safe side.
BYTES_A_PROCESS = 800_000_000
BYTES_A_WEIGHT = 20  # itself, its gradient, Adam's two moments, and the selected checkpoint or a copy in bf16
ACTIVATION_BYTES = 128  # in fp32, for each token, layer and dimension


@dataclass(frozen=True)
class Concurrency:
    workers: int
    threads: int | None  # None leaves torch's own number


def without_a_launcher(config: Config, cells: Sequence[Cell], inputs: Inputs, may_choose: bool) -> Concurrency:
    """With `may_choose`, cells go side by side unasked, where that is known to be faster and safe."""
    cores = torch.get_num_threads()  # the physical ones, unless the user has set fewer
    if isinstance(config.workers, int):
        workers = config.workers
    elif config.workers == "auto" or (may_choose and _go_side_by_side_unasked(config, cells, inputs)):
        workers = _as_many_as_fit(config, cells, inputs, cores)
    else:
        workers = 1
    workers = min(workers, len(cells) or workers)
    return Concurrency(workers, config.threads if workers == 1 else config.threads or max(1, cores // workers))


def under_a_launcher(config: Config, cells: Sequence[Cell], inputs: Inputs, n_jobs: int) -> Concurrency:
    """For joblib and submitit_local. `n_jobs` is joblib's own key, which counts if it is above 0."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs > 0:
        workers = n_jobs
    elif config.workers == "auto":
        workers = _as_many_as_fit(config, cells, inputs, cores)
    else:
        workers = config.workers or len(cards_for(config)) or max(1, cores // 2)
    return Concurrency(workers, config.threads or max(1, cores // workers))


def cards_for(config: Config) -> list[int]:
    """Those among which the workers are dealt."""
    device = pick_device(config.device)
    if device.type != "cuda":
        return []
    return usable_cards() if device.index is None else [device.index]


def _go_side_by_side_unasked(config: Config, cells: Sequence[Cell], inputs: Inputs) -> bool:
    if config.threads or pick_device(config.device).type != "cpu":
        return False
    if sum(cell.steps for cell in cells) < STEPS_THAT_REPAY_WORKERS:
        return False
    for cell in cells:
        augmenter, method = cell.identity.get("augmenter"), cell.identity.get("method")
        if is_users_own(augmenter) or is_users_own(method):  # its cost is unknown, and it may be under a debugger
            return False
        if runs_a_model(augmenter) or inputs.models.facts(cell.config).weights > SMALL_MODEL:
            return False
    return True


def _as_many_as_fit(config: Config, cells: Sequence[Cell], inputs: Inputs, cores: int) -> int:
    needs = [bytes_of_a_cell(cell.config, inputs.models.facts(cell.config), cell.data.train.columns) for cell in cells]
    largest = max(needs, default=BYTES_A_PROCESS)
    if cards := cards_for(config):
        smallest_card = min(torch.cuda.get_device_properties(card).total_memory for card in cards)
        on_each = int(USABLE_OF_A_CARD * smallest_card / largest)
        fit = len(cards) * max(1, min(on_each, MOST_ON_A_CARD))
    else:
        fit = min(int(USABLE_OF_A_MACHINE * _memory_allowed() / largest), MOST_ON_A_CPU)
    return max(1, min(fit, cores // (config.threads or 1)))


def _memory_allowed() -> int:
    """The machine's, unless a container or a Slurm job has less."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        limits.append(int(CONTAINER_LIMIT.read_text()))
    megabytes = os.environ.get("SLURM_MEM_PER_NODE") or 0
    if per_cpu := os.environ.get("SLURM_MEM_PER_CPU"):
        megabytes = int(per_cpu) * int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    return min(limit for limit in (*limits, int(megabytes) * 2**20) if limit)


def bytes_of_a_cell(config: Config, model: ModelFacts, columns: int) -> int:
    train = config.train
    sentences = train.batch_size * max(2, columns)
    tokens = min(train.micro_batch_size or sentences, sentences) * train.max_length
    of_weights = BYTES_A_WEIGHT * model.weights * config.model.encoders
    return BYTES_A_PROCESS + of_weights + ACTIVATION_BYTES * tokens * model.layers * model.hidden_size
