"""reports/, with a list of the files that we wrote there."""

import logging
import shlex

from pydantic import Field

from experiments.records.base import Record
from experiments.records.store import Store
from simcse_core.files import file_digest, replacing

log = logging.getLogger(__name__)


class Manifest(Record):
    """What each file that we wrote in reports/ shows: a hash of its source, or for a .md file its table's id."""

    files: dict[str, str] = Field(default_factory=dict)
    other_folders: list[str] = Field(default_factory=list)  # that the report covered, besides its own
    figures: dict[str, str] = Field(default_factory=dict)  # a digest of each figure and cached part, to find damage


class ReportFolder:
    """With the manifest, what has not changed is not made again, and our old files go while a user's stay."""

    def __init__(self, store: Store, other_folders: list[str]) -> None:
        self.path, self.other_folders = store.root / "reports", other_folders
        earlier = store.read_or_set_aside(Manifest, self.path / ".manifest.json") or Manifest()
        self.before, self.figures = earlier.files, dict(earlier.figures)
        self.files: dict[str, str] = {}
        if earlier.other_folders and not other_folders:
            command = shlex.join(["simcse", "report", str(store.root), *earlier.other_folders])
            log.warning(f"The report no longer covers {', '.join(earlier.other_folders)}. For both, run: {command}")

    def write(self, name: str, content: str | bytes, shows: str = "") -> None:
        path, content = self.path / name, content.encode() if isinstance(content, str) else content
        if not (path.is_file() and path.read_bytes() == content):
            with replacing(path) as file:
                file.write(content)
        self.files[name] = shows

    def write_checked(self, name: str, content: bytes, shows: str) -> None:
        self.write(name, content, shows)
        self.figures[name] = self._digest_of(name)

    def _digest_of(self, name: str) -> str:
        return file_digest(self.path / name)[:12]

    def keep_if_current(self, name: str, shows: str) -> bool:
        is_there = self.before.get(name) == shows and (self.path / name).exists()
        is_current = is_there and self.figures.get(name) == self._digest_of(name)
        if is_current:
            self.files[name] = shows
        return is_current

    def close(self, remove_old: bool) -> None:
        """A study that cannot be read just now should not lose its earlier files, so they can be left."""
        old = {name: shows for name, shows in self.before.items() if name not in self.files}
        if remove_old:
            for path in self.path.rglob("*"):
                if path.relative_to(self.path).as_posix() in old:
                    path.unlink()
        files = dict(sorted((self.files if remove_old else old | self.files).items()))
        figures = {name: self.figures[name] for name in files if name in self.figures}
        Manifest(files=files, other_folders=self.other_folders, figures=figures).write(self.path / ".manifest.json")
