"""A worker process of pool.py. It exchanges pickles with the command over its standard input and output."""

import logging
import os
import pickle
import signal
import sys
from contextlib import suppress
from typing import Any

from experiments.running import process_setup
from experiments.running.cell import signals

# A worker loads and checks its inputs again. The command has already given any warnings about those.
LOGGED_BY_THE_COMMAND = ("experiments.inputs", "experiments.planning")


class CommandPipe:
    """Takes over the standard input and output. What a plug-in prints then goes to the standard error."""

    def __init__(self) -> None:
        self._in, self._out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, message: object) -> None:
        with suppress(OSError):  # the command has ended, which `receive` will show
            pickle.dump(message, self._out)

    def receive(self) -> Any:
        """Return the command's next message, or None once the command has ended."""
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(self._in)


def serve(pipe: CommandPipe) -> None:
    # These import torch, which has to wait until the process is configured.
    import torch

    from experiments.inputs.loader import Loader
    from experiments.running.cell.runner import Runner
    from experiments.running.cell.training import Observers
    from experiments.running.global_state import isolated_global_state
    from experiments.running.launch.pool import Logged, Stepped

    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if not record.name.startswith(LOGGED_BY_THE_COMMAND):
                pipe.send(Logged(record.levelno, record.getMessage()))

    logger = logging.getLogger("experiments")
    logger.addHandler(Forwarder())
    logger.setLevel(logging.INFO)
    logger.propagate = False

    interrupts = signals.Interrupts()

    def report_step(done: int) -> None:
        pipe.send(Stepped(done))
        if not pipe.receive():
            interrupts.pending = signal.SIGINT

    if (setup := pipe.receive()) is None:
        return
    if setup.gpu is not None:
        torch.cuda.set_device(setup.gpu)
    runner = Runner(Loader(setup.user_folders))
    with isolated_global_state(setup.threads), signals.handling_allowed():
        while job := pipe.receive():
            pipe.send(runner.run(job, wait=False, observers=Observers(report_step, interrupts=interrupts)))


if __name__ == "__main__":
    command_pipe = CommandPipe()
    process_setup.configure()
    with process_setup.ignoring_broken_pipes():
        try:
            serve(command_pipe)
        except signals.Stopped as stop:
            sys.exit(stop.exit_code)
