"""One run on several devices, under torchrun.

Process 0 is the ordinary command: it plans, evaluates and writes. It tells the others which cell to train, and they
do nothing but take their share of each step.
"""

import os
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from simcse_core.device.hardware import pick_device
from simcse_core.training import gradient


def start(device: str) -> int:
    """Join the other processes, if torchrun started this one, and return its rank."""
    if "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1:
        on_cuda = pick_device(device).type == "cuda"
        if on_cuda:
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        # The others wait while process 0 reads the data or scores the test sets.
        dist.init_process_group("nccl" if on_cuda else "gloo", timeout=timedelta(hours=12))
    return gradient.world()[0]


def is_active() -> bool:
    return gradient.world()[1] > 1


def lead(order: Any) -> None:
    """Send the other processes their next order. Only process 0 calls this."""
    if is_active():
        dist.broadcast_object_list([order])


def orders() -> Iterator[Any]:
    """Yield each order from process 0, until it dismisses this process."""
    while True:
        received = [None]
        dist.broadcast_object_list(received)
        if received[0] is None:
            dist.destroy_process_group()
            return
        yield received[0]


def dismiss() -> None:
    if is_active():
        lead(None)
        dist.destroy_process_group()
