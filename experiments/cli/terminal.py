"""Print text, tables, log records and a spinner. Text is never read as markup, so a label or a path prints as it is."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from experiments.report.table import Table
from experiments.report.writers import text_lines, text_notes

POLL_SECONDS = 0.5  # between looks at the downloads
LOG_EVERY_SECONDS = 30  # between lines about a download, where there is no terminal to draw on

console = Console(markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str = "") -> None:
    console.print(Text(text, style), soft_wrap=True)


def note(text: str) -> None:
    say(text, "dim")


def indented(text: str, columns: int) -> None:
    """Print a note that is indented by this many columns, and wraps between words."""
    console.print(Padding(Text(text, "dim"), (0, 0, 0, columns), expand=False))


def warn(text: str) -> None:
    say(f"Warning: {text}", "yellow")


def table(content: Table) -> None:
    """Print a table. One that is too wide overflows, since squeezing it would cut digits off its numbers."""
    header, *rows = lines = text_lines(content, console.width)
    say(header, "bold")
    say(("-" if console.options.ascii_only else "\u2500") * max(map(cell_len, lines)))
    say("\n".join(rows))
    for line in text_notes(content):
        note(line)


class LogPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            say(record.getMessage(), "red")
        elif record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            note(record.getMessage())


@contextmanager
def showing_the_log() -> Iterator[None]:
    """Print the log records of `experiments`, whose other packages never print."""
    logger, handler = logging.getLogger("experiments"), LogPrinter()
    before = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # a library may have put a handler at the root, which would repeat each line
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]


@contextmanager
def on_stderr() -> Iterator[None]:
    """Send messages to stderr, so that they do not mix with output that another program will read."""
    console.stderr = True
    try:
        yield
    finally:
        console.stderr = False


@contextmanager
def waiting(text: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner with this text, or with the progress of a download. Yield a function that changes the text.

    The Hub's own bars cannot share a line with the spinner, so a thread watches the unfinished files in its cache.
    """
    from huggingface_hub import constants

    started, done = time.time(), threading.Event()

    def announce(other: str) -> None:
        nonlocal text
        status.update(text := other)

    def watch() -> None:
        logged = -float(LOG_EVERY_SECONDS)
        while not done.wait(POLL_SECONDS):
            line = download_progress(Path(constants.HF_HUB_CACHE), since=started)
            status.update(line or text)
            if line and not console.is_terminal and time.time() - logged > LOG_EVERY_SECONDS:
                logged = time.time()
                note(line)

    with console.status(text) as status:
        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield announce
        finally:
            done.set()
            watcher.join()


def download_progress(cache: Path, since: float) -> str | None:
    """Return a line such as "Downloading google-bert/bert-base-uncased: 120 MB so far", or None.

    A file that is older than `since` was left by a killed download, and does not count.
    """
    parts = []
    for path in sorted(cache.glob("*--*/blobs/*.incomplete")):
        with suppress(OSError):  # it has just been finished
            if (status := path.stat()).st_mtime >= since - 1:
                name = path.parents[1].name.partition("--")[2].replace("--", "/")
                parts.append(f"{name}: {status.st_size / 1e6:,.0f} MB so far")
    return f"Downloading {'; '.join(parts)}" if parts else None
