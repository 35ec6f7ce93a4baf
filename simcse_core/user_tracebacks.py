"""Say where in a user's own code a fault lies."""

import inspect
import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from simcse_core.shipped import is_shipped


@cache
def _library_folders() -> set[Path]:
    installed = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib", "scripts")]
    installed += [*site.getsitepackages(), site.getusersitepackages()]
    for spec in map(find_spec, ("torch", "transformers")):  # a cluster may put them on PYTHONPATH, in any folder
        if spec and spec.submodule_search_locations:
            installed += spec.submodule_search_locations
    return {Path(folder).resolve() for folder in installed}


def is_installed(file: str | Path) -> bool:
    """Tell whether a file belongs to Python or to an installed library. An editable install does not count."""
    return _is_installed_folder(os.path.dirname(os.path.abspath(file)))  # noqa: PTH100, PTH120


@cache
def _is_installed_folder(name: str) -> bool:
    folder = Path(name).resolve()
    if "site-packages" in folder.parts or _library_folders() & {folder, *folder.parents}:
        return True
    # After `pip install --target`, a folder on Python's path has the package, and a record that lists its files.
    roots = [root for root in folder.parents if str(root) in sys.path]
    return any(folder.relative_to(root).parts[0] in _installed_in(root) for root in roots)


@cache
def _installed_in(root: Path) -> set[str]:
    """Return the top-level names that pip has put in this folder."""
    records = (record.read_text(encoding="utf-8") for record in root.glob("*.dist-info/RECORD"))
    return {line.partition("/")[0] for record in records for line in record.splitlines()}


def is_users_file(file: str | Path) -> bool:
    """A file is the user's if it is neither ours, nor Python's, nor an installed library's."""
    return not str(file).startswith("<") and not is_installed(file) and not is_shipped(file)


def is_users_code(code: Callable[..., Any]) -> bool:
    try:
        return is_users_file(inspect.getfile(inspect.unwrap(code)))
    except (OSError, TypeError):  # compiled code has no file
        return False


def location_of(code: Callable[..., Any]) -> str:
    """Say where a function or a class is defined, such as "mine.py line 4"."""
    code = inspect.unwrap(code)
    try:
        return f"{Path(inspect.getfile(code)).name} line {inspect.getsourcelines(code)[1]}"
    except (OSError, TypeError):  # it was typed at a prompt, or is compiled
        return getattr(code, "__qualname__", repr(code))


def location_of_error(error: BaseException) -> str:
    """Name the last line of the user's code that the error passed through, or else the line that raised it."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{Path(error.filename).name} line {error.lineno}"
    frames = traceback.extract_tb(error.__traceback__)
    last = ([frame for frame in frames if is_users_file(frame.filename)] or frames)[-1]
    return f"{Path(last.filename).name} line {last.lineno}"
