"""Compute the digest or version that stands for a file, a folder or a package in a manifest."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from itertools import islice
from pathlib import Path

from experiments.records.hashing import digest
from experiments.records.manifest import ABSENT
from simcse_core import user_tracebacks
from simcse_core.errors import InputError
from simcse_core.files import cached_digest
from simcse_core.shipped import PACKAGES

DIGITS = 16
MOST_FILES, MOST_BYTES = 2000, 2**30  # of a folder that counts whole


def of_file(path: Path) -> str:
    try:
        return cached_digest(path)[:DIGITS] if path.is_file() else ABSENT
    except (OSError, ValueError, InputError):  # the user's code cannot read it either
        return ABSENT


def of_listing(folder: Path, pattern: str) -> str:
    """Hash the names of the folder's entries that match, and not their content."""
    return digest(sorted(path.name for path in folder.glob(pattern) if _is_content(path.name)))


def of_folder(folder: Path) -> str | None:
    """Hash every file below the folder. Past the size limits return None: then only the opened files count."""
    files = list(islice(files_under(folder), MOST_FILES + 1))
    if len(files) > MOST_FILES or sum(path.stat().st_size for path in files) > MOST_BYTES:
        return None
    return digest({path.relative_to(folder).as_posix(): of_file(path) for path in files})


def files_under(folder: Path) -> Iterator[Path]:
    """Yield the files below the folder, leaving out hidden files, bytecode and Python environments."""
    for parent, subfolders, names in os.walk(folder):
        is_environment = "pyvenv.cfg" in names or "conda-meta" in subfolders
        subfolders[:] = [] if is_environment else sorted(filter(_is_content, subfolders))
        yield from (path for name in sorted(names) if _is_content(name) and (path := Path(parent, name)).is_file())


def _is_content(name: str) -> bool:
    return not name.startswith(".") and name != "__pycache__"


def packages_of(module: str) -> list[str]:
    """List the installed packages that provide a loaded module: none for Python's, ours or the user's own."""
    if module in sys.stdlib_module_names or module in PACKAGES or module not in sys.modules:
        return []
    file = getattr(sys.modules[module], "__file__", None)
    if file and user_tracebacks.is_users_file(file):
        return []
    return [module] if of_package(module) != ABSENT else _packages_by_module().get(module, [])


@cache
def _packages_by_module() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def of_package(name: str) -> str:
    """Return its version. A package from a folder or git can change under one version, so its files count too."""
    try:
        package = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return ABSENT
    version = package.version.partition("+")[0]  # a build for the CPU and one for CUDA are the same release
    if not package.read_text("direct_url.json"):
        return version
    hashes = sorted(file.hash.value for file in package.files or [] if file.suffix == ".py" and file.hash)
    return f"{version} ({digest(hashes)})"
