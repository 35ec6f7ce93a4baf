"""What the user sees. Text is never read as markup, so a label or a path prints as it is."""

import logging
import os
import sys
import warnings
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

console = Console(markup=False, emoji=False, highlight=False)

_QUIET_LIBRARIES = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "DATASETS_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "WANDB_SILENT": "true",
    "WANDB_ERROR_REPORTING": "false",
}


def silence_libraries() -> None:
    """Before they are imported. A variable that the user has set stands."""
    for name, value in _QUIET_LIBRARIES.items():
        os.environ.setdefault(name, value)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    logging.getLogger("py.warnings").setLevel(logging.ERROR)


def say(text: str = "", style: str = "") -> None:
    console.print(Text(text, style), soft_wrap=True)


def note(text: str) -> None:
    say(text, "dim")


def indented(text: str, columns: int) -> None:
    """A note that wraps between words."""
    console.print(Padding(Text(text, "dim"), (0, 0, 0, columns), expand=False))


def warn(text: str) -> None:
    say(f"Warning: {text}", "yellow")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, name in enumerate(header):
        grid.add_column(Text(name), justify="left" if i < text_columns else "right")
    for row in rows:
        grid.add_row(*map(Text, row))
    # Never squeezed to the terminal's width, where a number would lose digits. The gaps give way first.
    unbounded = console.options.update_width(10_000)
    if Measurement.get(console, unbounded, grid).maximum > console.width:
        grid.padding = (0, 0, 0, 0)
    grid.width = Measurement.get(console, unbounded, grid).maximum
    console.print(grid, crop=False)


def duration(seconds: float) -> str:
    for limit, size, unit in ((90, 1, "s"), (5400, 60, "min"), (172_800, 3600, "h")):
        if seconds < limit:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86_400:.1f} days"
