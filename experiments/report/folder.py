"""reports/, with a list of the files that we wrote there."""

import logging
import shlex
from itertools import count

from pydantic import Field

from experiments.records.base import Record
from experiments.records.store import Store
from simcse_core.files import atomic_write, file_digest

log = logging.getLogger(__name__)


class WrittenFiles(Record):
    """What each file that we wrote in reports/ shows: a hash of its source, or for a .md file its table's id."""

    files: dict[str, str] = Field(default_factory=dict)
    other_folders: list[str] = Field(default_factory=list)  # that the report covered, besides its own
    figures: dict[str, str] = Field(default_factory=dict)  # a digest of each file, to find damage or an edit


class ReportFolder:
    """With that list, what has not changed is not made again, and our old files go while a user's stay."""

    def __init__(self, store: Store, other_folders: list[str]) -> None:
        self.path, self.other_folders = store.root / "reports", other_folders
        earlier = store.read_or_set_aside(WrittenFiles, self.path / ".manifest.json") or WrittenFiles()
        self.before, self.digests = earlier.files, dict(earlier.figures)
        self.files: dict[str, str] = {}
        self.kept: list[str] = []  # in edited/
        if earlier.other_folders and not other_folders:
            command = shlex.join(["simcse", "report", str(store.root), *earlier.other_folders])
            log.warning(f"The report no longer covers {', '.join(earlier.other_folders)}. For both, run: {command}")

    def write(self, name: str, content: str | bytes, shows: str = "") -> None:
        path, content = self.path / name, content.encode() if isinstance(content, str) else content
        if not (path.is_file() and path.read_bytes() == content):
            self._keep_if_edited(name)
            with atomic_write(path) as file:
                file.write(content)
        self.files[name], self.digests[name] = shows, self._digest_of(name)

    def _keep_if_edited(self, name: str) -> None:
        """Move a file that is not as we wrote it to edited/, which we never write over."""
        path = self.path / name
        if not path.is_file() or name.startswith(".cache/"):
            return
        # Release 0.1.0 kept a digest only of figures.
        if name in self.before and self.digests.get(name) in (None, self._digest_of(name)):
            return
        place = next(place for i in count(1) if not (place := self.path / "edited" / f"{i}-{path.name}").exists())
        place.parent.mkdir(exist_ok=True)
        path.rename(place)
        self.kept.append(name)

    def _digest_of(self, name: str) -> str:
        return file_digest(self.path / name)[:12]

    def keep_if_current(self, name: str, shows: str) -> bool:
        is_there = self.before.get(name) == shows and (self.path / name).exists()
        is_current = is_there and self.digests.get(name) == self._digest_of(name)
        if is_current:
            self.files[name] = shows
        return is_current

    def close(self, remove_old: bool) -> None:
        """A study that cannot be read just now should not lose its earlier files, so they can be left."""
        old = {name: shows for name, shows in self.before.items() if name not in self.files}
        if remove_old:
            for path in list(self.path.rglob("*")):
                if (name := path.relative_to(self.path).as_posix()) in old:
                    self._keep_if_edited(name)
                    path.unlink(missing_ok=True)
        if self.kept:
            some = self.kept[0] if len(self.kept) == 1 else f"{self.kept[0]} and {len(self.kept) - 1} more"
            log.warning(f"Files that may have been edited were moved to {self.path / 'edited'}: {some}")
        files = dict(sorted((self.files if remove_old else old | self.files).items()))
        figures = {name: self.digests[name] for name in files if name in self.digests}
        WrittenFiles(files=files, other_folders=self.other_folders, figures=figures).write(self.path / ".manifest.json")
