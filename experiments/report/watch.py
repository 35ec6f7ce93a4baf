"""Keep the page current while cells train. No server is needed: the page loads two scripts that lie beside it.

news.js is small, and is written at every look. It has the counts of cells and the running cells' curves. update.js is
the whole page, and is written when a cell has changed its state. That is costly, so it is done in another thread, and
less often the longer it takes.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from experiments.analysis.arms import ArmResults
from experiments.analysis.progress import Stopwatch, StudyProgress, as_it_is_now, progress_of
from experiments.analysis.studies import StudyResults, gather
from experiments.records.archive import Archive, StoredCell
from experiments.records.hashing import digest
from experiments.records.store import RunFolder
from experiments.report import page
from experiments.report.build import build, code_version
from experiments.report.page.links import lasting_names
from simcse_core.files import atomic_write

SHARE_OF_A_CORE = 0.05  # the most that rebuilding the page may take while cells train
LONGEST_REST = 300  # seconds between two builds
SECONDS_BETWEEN_CELLS = 10  # a study in which nothing runs for less than this is still taken to be training

Stamps = dict[str, int]  # the time of the last change, by path


class Watcher:
    def __init__(self, folders: Sequence[str | Path]) -> None:
        self._archive = Archive(folders)
        self.reports = self._archive.own.root / "reports"
        self._files: Stamps | None = None  # of the studies and the baselines
        self._folders = self._stamps_of_folders()
        self._studies: list[StudyResults] = []
        self._unfinished: dict[str, StoredCell] = {}  # by id
        self._stopwatches: dict[str, Stopwatch] = defaultdict(Stopwatch)  # by the id of an unfinished cell
        # By study: the cells that run now or that ran last, and when that was. So charts stay between two cells.
        self._followed: dict[str, tuple[set[str], float]] = {}
        self._version = self._published = ""  # of the folders, and of update.js
        self._published_at: float | None = None  # when the folders were as update.js shows them
        self._builder = ThreadPoolExecutor(max_workers=1)
        self._building: Future[None] | None = None
        self._rests_until = 0.0

    def look(self, waits_for_page: bool = True) -> dict[str, StudyProgress]:
        """Bring the page up to date, and return the progress of each study that is not complete.

        Without `waits_for_page`, the page's tables may follow some looks later.
        """
        self._read_changes()
        progress = self._progress()
        if self._building and (waits_for_page or self._building.done()):
            self._finish_building()
        is_training = any(self._ran_just_now(study) for study in self._studies)
        may_build = waits_for_page or not (self._building or (is_training and time.monotonic() < self._rests_until))
        if may_build and self._studies and not self._page_is_current():
            self._building = self._builder.submit(self._publish, self._archive, self._version)
            if waits_for_page:
                self._finish_building()
        self._write_news(progress)
        return {one.study.file_stem: one for one in progress if not one.is_complete}

    def close(self) -> None:
        """Leave a whole report, with a page that no longer polls and so can be mailed."""
        self._builder.shutdown()
        self._publish(Archive([store.root for store in self._archive.stores]), None)
        self._read_changes()
        self._write_news(self._progress(), has_ended=True)

    def _stamps_of_files(self) -> Stamps:
        stores = self._archive.stores
        return _stamps([str(path) for store in stores for path in (*store.study_files(), store.baselines_file)])

    def _stamps_of_folders(self) -> Stamps:
        """A run folder's time changes when one of its files is added, replaced or removed."""
        return _stamps([path for store in self._archive.stores for path in store.folder_paths()])

    def _read_changes(self) -> None:
        """Read again only the cells whose folder has changed, or whose lock was taken or released."""
        files, folders = self._stamps_of_files(), self._stamps_of_folders()
        changed = {RunFolder(Path(path)).cell_id for path, _ in folders.items() ^ self._folders.items()}
        was_running = {cell_id for cell_id, cell in self._unfinished.items() if cell.state == "running"}
        running = {cell_id for store in self._archive.stores for cell_id in store.running_among(self._unfinished)}
        changed |= running ^ was_running
        if not changed and files == self._files:
            return
        self._archive = self._archive.renewed(changed)
        if files == self._files:
            self._studies = [_refreshed(study, self._archive, changed) for study in self._studies]
        else:
            self._studies = gather(self._archive).studies
        self._files, self._folders = files, folders
        ids = {cell_id for study in self._studies for cell_id in _ids_of(study)}
        cells = {cell_id: as_it_is_now(self._archive, cell_id, self._archive.cell(cell_id)) for cell_id in ids}
        self._unfinished = {cell_id: cell for cell_id, cell in cells.items() if not cell.result}
        running = {cell_id for cell_id, cell in self._unfinished.items() if cell.state == "running"}
        at_rest = {path: stamp for path, stamp in folders.items() if RunFolder(Path(path)).cell_id not in running}
        self._version = digest([code_version(), sorted(files.values()), sorted(at_rest.values()), sorted(running)])

    def _progress(self) -> list[StudyProgress]:
        """Time the running cells, and return the progress of each study that the page should show at its top."""
        running = {cell_id: cell.folder for cell_id, cell in self._unfinished.items() if cell.state == "running"}
        for cell_id in self._stopwatches.keys() - running.keys():
            pace = self._stopwatches.pop(cell_id).seconds_per_step
            if cell_id in self._unfinished:
                self._stopwatches[cell_id] = Stopwatch(pace)
        for cell_id, folder in running.items():
            with suppress(OSError):  # it has no history yet
                if folder:
                    self._stopwatches[cell_id].see(folder.last_step(), folder.history_file.stat().st_mtime)
        shown = []
        for study in self._studies:
            ids = _ids_of(study)
            if now := ids & running.keys():
                self._followed[lasting_names(study)[0]] = now, time.monotonic()
            if ids & self._unfinished.keys() or self._ran_just_now(study):
                progress = progress_of(study, self._stopwatches)
                shown += [progress] if not progress.is_complete or self._ran_just_now(study) else []
        return shown

    def _ran_just_now(self, study: StudyResults) -> bool:
        followed = self._followed.get(lasting_names(study)[0])
        return followed is not None and time.monotonic() - followed[1] <= SECONDS_BETWEEN_CELLS

    def _page_is_current(self) -> bool:
        """A `train` command writes the page too, as one that does not poll."""
        with suppress(FileNotFoundError), (self.reports / "index.html").open("rb") as file:
            return self._published == self._version and self._version.encode() in file.read(200)
        return False

    def _publish(self, archive: Archive, version: str | None) -> None:
        started, read_at = time.thread_time(), time.time()
        html = build(gather(archive), version).page.read_text(encoding="utf-8")
        self._write_script("update.js", "onPage", {"version": version or "", "html": html})
        if self._published:  # the first build fills the caches, and so says nothing of the next
            rest = (time.thread_time() - started) / SHARE_OF_A_CORE
            self._rests_until = time.monotonic() + min(rest, LONGEST_REST)
        self._published, self._published_at = version or "", read_at

    def _finish_building(self) -> None:
        """Wait for the thread, and raise any error that it met."""
        building, self._building = self._building, None
        if building:
            building.result()

    def _write_news(self, progress: Sequence[StudyProgress], has_ended: bool = False) -> None:
        followed = {cell_id for ids, _ in self._followed.values() for cell_id in ids}
        about = {"version": self._published, "written": time.time(), "hasEnded": has_ended}
        about |= {"tablesOf": None if has_ended or self._published == self._version else self._published_at}
        self._write_script("news.js", "onNews", about | page.news(progress, followed))

    def _write_script(self, name: str, function: str, argument: object) -> None:
        with atomic_write(self.reports / name) as file:
            file.write(f"{function}({json.dumps(argument, separators=(',', ':'))});\n".encode())


def _stamps(paths: Sequence[str]) -> Stamps:
    stamps = {}
    for path in paths:
        with suppress(FileNotFoundError):
            stamps[path] = os.stat(path).st_mtime_ns  # noqa: PTH116 (a Path for each of thousands would cost more)
    return stamps


def _ids_of(study: StudyResults) -> set[str]:
    return {cell.id for arm in study.record.arms for cell in arm.cells_read}


def _refreshed(study: StudyResults, archive: Archive, changed: set[str]) -> StudyResults:
    """Return the study with the states that its cells have now. Only its `variants` are brought up to date."""

    def refreshed(arm: ArmResults) -> ArmResults:
        if changed.isdisjoint(cell.id for cell in arm.record.cells):
            return arm
        return replace(arm, cells=ArmResults.read(archive, arm.record).cells)

    return replace(study, archive=archive, variants=list(map(refreshed, study.variants)))
