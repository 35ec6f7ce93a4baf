"""Hash or check a file, and write one so that a crash leaves the old one or the new one, never a part."""

import errno
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from simcse_core.errors import DamagedError, InputError, is_out_of_memory


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from error


def cached_digest(path: Path) -> str:
    """Return a file's digest, which is computed again only when the file changes."""
    status = path.stat()
    return _digest_of_version(path.resolve(), status.st_size, status.st_mtime_ns)


@cache
def _digest_of_version(path: Path, size: int, modified: int) -> str:
    return file_digest(path)


@contextmanager
def detecting_damage(path: Path) -> Iterator[None]:
    """Wrap the reading of a file that we stored, so that a missing or corrupt file raises `DamagedError`.

    A lack of permission or of memory, or a failing disk, says nothing of the content, and is raised as it is.
    """
    try:
        yield
    except Exception as error:  # its type depends on where the file is damaged
        # A wrong offset in an archive makes a seek fail with EINVAL.
        is_system_error = isinstance(error, OSError) and error.errno not in (None, errno.ENOENT, errno.EINVAL)
        if is_system_error or isinstance(error, PermissionError | InputError) or is_out_of_memory(error):
            raise
        raise DamagedError(path) from error


def checked_zip_members(path: Path) -> list[str]:
    """Check the CRC-32 of each member of a zip archive, such as NumPy and torch write, and return their names."""
    with detecting_damage(path), ZipFile(path) as archive:
        if archive.testzip() is not None:
            raise DamagedError(path)
        return archive.namelist()


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
