"""Let Ctrl-C and SIGTERM wait for the end of the step, so that a checkpoint can be written.

Only the command turns this on. In a call from Python the caller's handlers stay, and an interrupted cell resumes from
its last regular checkpoint.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

_may_handle = ContextVar("may_handle_signals", default=False)


@contextmanager
def handling_allowed() -> Iterator[None]:
    token = _may_handle.set(True)
    try:
        yield
    finally:
        _may_handle.reset(token)


class Stopped(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number


class Interrupts:
    """Holds back a signal that comes while one cell runs."""

    pending: int | None = None  # the signal's number

    def raise_if_pending(self) -> None:
        if self.pending:
            raise Stopped(self.pending)

    def _handle(self, number: int, _: FrameType | None) -> None:
        self.raise_if_pending()  # a second signal does not wait
        self.pending = number

    @contextmanager
    def deferred(self) -> Iterator[None]:
        before = {}
        if _may_handle.get() and threading.current_thread() is threading.main_thread():
            before = {number: signal.signal(number, self._handle) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        self.raise_if_pending()
