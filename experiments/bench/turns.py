"""Run rival loops in turns, so that a noisy machine slows all alike. Each has a process of its own."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from experiments.config.schema import Config
from experiments.running import process_setup
from simcse_core.device.hardware import pick_device
from simcse_core.errors import InputError

OURS, PEER = "ours", "sentence-transformers"


class Turn(NamedTuple):
    """The measurement of one turn, such as a training step."""

    seconds: float
    peak_bytes: int  # the process's peak memory so far
    loss: float | None  # of a training step


class Clock:
    """A loop's end of the pipe to the main process. It waits for its turn, and reports how long the turn took."""

    def __init__(self, pipe: Connection, device: torch.device) -> None:
        self.pipe, self.device, self.started = pipe, device, 0.0

    def wait(self) -> None:
        self.pipe.recv()
        self.started = time.perf_counter()

    def report(self, loss: torch.Tensor | None = None) -> None:
        if self.device.type != "cpu":
            torch.accelerator.synchronize()
        seconds = time.perf_counter() - self.started
        peak = torch.cuda.max_memory_allocated() if self.device.type == "cuda" else _peak_resident_bytes()
        self.pipe.send(Turn(seconds, peak, None if loss is None else loss.item()))

    @contextmanager
    def turn(self) -> Iterator[None]:
        self.wait()
        yield
        self.report()


Loop = Callable[[Clock], None]  # it must be possible to pickle one


@contextmanager
def started(loops: Mapping[str, Loop], config: Config) -> Iterator[Callable[[str], Turn]]:
    """Start a process for each loop, and yield a function that gives the named loop its next turn."""
    context, pipes, processes = multiprocessing.get_context("spawn"), {}, []
    for name, loop in loops.items():
        pipes[name], their_end = context.Pipe()
        processes.append(context.Process(target=_serve, args=(loop, config, their_end), daemon=True))
        processes[-1].start()
        their_end.close()

    def take_turn(name: str) -> Turn:
        try:
            pipes[name].send(None)
            return pipes[name].recv()
        except (EOFError, OSError) as error:
            raise InputError(f"The {name} loop died, perhaps for lack of memory") from error

    try:
        yield take_turn
    finally:
        for pipe in pipes.values():
            pipe.close()
        for process in processes:
            process.join(10)
            process.kill()


def _serve(loop: Loop, config: Config, pipe: Connection) -> None:
    process_setup.configure()
    if config.threads:
        torch.set_num_threads(config.threads)
    with suppress(EOFError):  # the main process has closed the pipe
        clock = Clock(pipe, pick_device(config.device))
        loop(clock)
        clock.wait()  # until the pipe is closed, since a process that exits would slow the others


def _peak_resident_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # whose ru_maxrss starts at the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
