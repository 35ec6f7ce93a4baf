"""Let Ctrl-C and SIGTERM wait for the end of the step, so that a checkpoint can be written."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Stopped(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number


class Interrupts:
    pending: int | None = None

    def check(self) -> None:
        if self.pending:
            raise Stopped(self.pending)

    def _handle(self, number: int, _: FrameType | None) -> None:
        self.check()  # a second signal does not wait
        self.pending = number

    @contextmanager
    def deferred(self) -> Iterator[None]:
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        self.check()
