"""Run studies and read their results: `train` and `load` in Python, and the `simcse` command in a shell.

Each folder is a stage, and imports only the stages below it:

    cli/       the `simcse` command, and all that prints
    api.py     `train` and `load`; start reading here
    bench/     our training, timed beside other libraries'
    doctor/    the checks of a machine
    running/   launchers, and the training of one cell
    tracking/  the copy of each run in W&B
    report/    tables, captions, charts, the page, and `Results` for Python
    analysis/  results by arm, statistics and verdicts
    planning/  from a command to its studies, arms and cells
    records/   what is stored under `output_dir`
    config/    the settings, and what each of them counts for

identity.py only keeps an import of the first release working.

A study is one table, an arm is one row of it, and a cell is one arm at one seed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.api import load, train
    from experiments.report.results import Results
    from experiments.running.failures import CellsFailedError
    from simcse_core.errors import InputError

__all__ = ["CellsFailedError", "InputError", "Results", "load", "train"]


def __getattr__(name: str) -> Any:
    """The names load on first use, so that `simcse --help` answers at once."""
    if name in __all__:
        return getattr(import_module("experiments.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
