"""Folders in the `datasets` cache, which are filled once and checked at every use."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from simcse_core.errors import InputError
from simcse_core.files import file_digest

DIGESTS = ".digests.json"


def folder_in_cache(name: str) -> Path:
    """Follow the rule of `datasets` for where its cache is. Importing that library to ask would take a second."""
    from huggingface_hub.constants import HF_HOME

    return Path(os.environ.get("HF_DATASETS_CACHE", Path(HF_HOME, "datasets")), "simcse", name)


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` fills. It appears complete or not at all, and is built again if it is damaged."""
    folder = folder_in_cache(name)
    if _is_intact(folder):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"), TemporaryDirectory(dir=folder.parent) as scratch:
            if not _is_intact(folder):
                (draft := Path(scratch) / "draft").mkdir()
                build(draft)
                (draft / DIGESTS).write_text(json.dumps(_digests(draft)))
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {folder.parent}: {error.strerror or error}. "
            "Free some space, or set HF_DATASETS_CACHE to another folder"
        ) from error
    return folder


def _digests(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != DIGESTS)
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def _is_intact(folder: Path) -> bool:
    try:
        return json.loads((folder / DIGESTS).read_bytes()) == _digests(folder)
    except (OSError, ValueError, RecursionError):
        return False
