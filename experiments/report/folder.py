"""A folder of files that we write, with a manifest of them. It serves both reports/ and `simcse paper`."""

import logging
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import TypeVar

from pydantic import Field, TypeAdapter

from experiments.records.base import Record
from experiments.records.upgrade import missing_file_digests
from simcse_core.files import atomic_write, file_digest

log = logging.getLogger(__name__)

T = TypeVar("T")
DIGEST_LENGTH = 12


class WrittenFiles(Record):
    """The manifest of a `ReportFolder`. Its two dicts are by each file's path in the folder."""

    files: dict[str, str] = Field(default_factory=dict)  # a hash of what each was made from; for a .md, its table's id
    other_folders: list[str] = Field(default_factory=list)  # that the report covered, besides its own
    digests: dict[str, str] = Field(default_factory=dict, alias="figures")  # of the content, to find damage or an edit


class ReportFolder:
    """The manifest lets us skip what has not changed, remove our old files, and never lose a user's file or edit."""

    def __init__(self, manifest: Path, earlier: WrittenFiles | None) -> None:
        self.manifest, self.path, self.earlier = manifest, manifest.parent, earlier or WrittenFiles()
        upgraded = missing_file_digests(manifest, self.earlier.files, self.earlier.digests)
        self._digests = {name: digest[:DIGEST_LENGTH] for name, digest in (upgraded | self.earlier.digests).items()}
        self._files: dict[str, str] = {}  # the `files` of the next manifest
        self._set_aside: list[str] = []

    def would_replace_an_edit(self, name: str, content: bytes) -> bool:
        """Whether writing this would replace a file that is the user's own, or that the user has edited."""
        return self._is_edited(name) and (self.path / name).read_bytes() != content

    def write(self, name: str, content: str | bytes, made_from: str = "") -> None:
        path, content = self.path / name, content.encode() if isinstance(content, str) else content
        if not (path.is_file() and path.read_bytes() == content):
            self._set_aside_if_edited(name)
            with atomic_write(path) as file:
                file.write(content)
        self._files[name], self._digests[name] = made_from, self._digest_of(name)

    def keep_if_current(self, name: str, made_from: str) -> bool:
        """Keep a file that was made from the same inputs and is as we wrote it. Return whether it was kept."""
        is_there = self.earlier.files.get(name) == made_from and (self.path / name).is_file()
        if is_current := is_there and not self._is_edited(name):
            self._files[name] = made_from
        return is_current

    def cached(self, name: str, made_from: str, kind: TypeAdapter[T], make: Callable[[], T]) -> T:
        """Return what `make` gives, from .cache/ if that is current.

        A new value is also read back from its file, so that both ways give exactly the same.
        """
        file = f".cache/{name}.json"
        if not self.keep_if_current(file, made_from):
            self.write(file, kind.dump_json(make()), made_from)
        return kind.validate_json((self.path / file).read_bytes())

    def close(self, remove_old: bool, other_folders: Sequence[str] = ()) -> None:
        """Write the manifest. With `remove_old`, first remove our earlier files that were neither written nor kept."""
        old = {name: made_from for name, made_from in self.earlier.files.items() if name not in self._files}
        if remove_old:
            for path in list(self.path.rglob("*")):
                if (name := path.relative_to(self.path).as_posix()) in old:
                    self._set_aside_if_edited(name)
                    path.unlink(missing_ok=True)
        if self._set_aside:
            first, *others = self._set_aside
            some = f"{first} and {len(others)} more" if others else first
            log.warning(f"Files that may have been edited were moved to {self.path / 'edited'}: {some}")
        files = dict(sorted((self._files if remove_old else old | self._files).items()))
        digests = {name: self._digests[name] for name in files if name in self._digests}
        WrittenFiles(files=files, other_folders=list(other_folders), figures=digests).write(self.manifest)

    def _is_edited(self, name: str) -> bool:
        return (self.path / name).is_file() and self._digests.get(name) != self._digest_of(name)

    def _set_aside_if_edited(self, name: str) -> None:
        """Move a file that is not as we wrote it to edited/, where nothing is ever replaced."""
        if name.startswith(".cache/") or not self._is_edited(name):
            return
        path = self.path / name
        place = next(place for i in count(1) if not (place := self.path / "edited" / f"{i}-{path.name}").exists())
        place.parent.mkdir(exist_ok=True)
        path.rename(place)
        self._set_aside.append(name)

    def _digest_of(self, name: str) -> str:
        return file_digest(self.path / name)[:DIGEST_LENGTH]
