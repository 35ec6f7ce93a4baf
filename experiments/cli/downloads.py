"""Say what is being downloaded from the Hugging Face Hub, and how much of it has come.

The Hub's own bars cannot share a line with our spinner. So this watches the unfinished files in its cache.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from experiments.cli import terminal

LOOK_EVERY_SECONDS = 0.5
LOG_EVERY_SECONDS = 30  # where there is no terminal to draw on


@contextmanager
def waiting(text: str) -> Iterator[Callable[[str], None]]:
    """A spinner whose text gives way to the progress of any download. It yields a function that sets another text."""
    from huggingface_hub import constants

    started, done = time.time(), threading.Event()

    def announce(other: str) -> None:
        nonlocal text
        status.update(text := other)

    def watch() -> None:
        logged = -float(LOG_EVERY_SECONDS)
        while not done.wait(LOOK_EVERY_SECONDS):
            line = progress_in(Path(constants.HF_HUB_CACHE), since=started)
            status.update(line or text)
            if line and not terminal.console.is_terminal and time.time() - logged > LOG_EVERY_SECONDS:
                logged = time.time()
                terminal.note(line)

    with terminal.console.status(text) as status:
        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield announce
        finally:
            done.set()
            watcher.join()


def progress_in(cache: Path, since: float) -> str | None:
    """Such as "Downloading google-bert/bert-base-uncased: 120 MB so far". An older file is from a killed download."""
    parts = []
    for path in sorted(cache.glob("*--*/blobs/*.incomplete")):
        with suppress(OSError):  # it has just been finished
            if (status := path.stat()).st_mtime >= since - 1:
                name = path.parents[1].name.partition("--")[2].replace("--", "/")
                parts.append(f"{name}: {status.st_size / 1e6:,.0f} MB so far")
    return f"Downloading {'; '.join(parts)}" if parts else None
