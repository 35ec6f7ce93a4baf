"""Keep the page current while cells train. No server is needed: the page reads reports/news.js, which is beside it."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from experiments.analysis.arms import ArmResults
from experiments.analysis.progress import StudyProgress, duration, progress_of
from experiments.analysis.studies import Gathered, StudyResults, gather
from experiments.records.archive import Archive
from experiments.records.hashing import digest
from experiments.records.store import Store
from experiments.report.build import build
from simcse_core.files import atomic_write

WATCHED = ("studies/*.json", "runs/*/result.json", "runs/*/failure.json", "baselines.json", "reports/index.html")


class Watcher:
    def __init__(self, folders: Sequence[str | Path]) -> None:
        self.folders, self.reports = folders, Store(folders[0]).root / "reports"
        self._seen: dict[Path, int] = {}
        self._gathered: Gathered | None = None
        self._version = ""

    def _stamps(self) -> dict[Path, int]:
        paths = (path for folder in self.folders for pattern in WATCHED for path in Store(folder).root.glob(pattern))
        stamps = {}
        for path in paths:
            with suppress(FileNotFoundError):  # a failure is forgotten when its cell starts again
                stamps[path] = path.stat().st_mtime_ns
        return stamps

    def look(self) -> dict[str, str]:
        """Bring the page up to date. Return a line on each study that is not complete."""
        if (stamps := self._stamps()) != self._seen or self._gathered is None:
            self._gathered, self._version = gather(Archive(self.folders)), digest(time.time_ns())
            page = build(self._gathered, self._version).page
            self._write_update()
            self._seen = stamps | {page: page.stat().st_mtime_ns}  # a `train` command may write it too
        now = Archive(self.folders)
        progress = {study.file_stem: progress_of(_refreshed(now, study)) for study in self._gathered.studies}
        self._write_news({name: {"share": one.share, "text": _text_of(one)} for name, one in progress.items()})
        return {name: _text_of(one) for name, one in progress.items() if not one.is_complete}

    def close(self) -> None:
        """Leave a whole report, with a page that no longer polls and so can be mailed."""
        build(gather(Archive(self.folders)))
        self._version = ""
        self._write_update()
        self._write_news({})

    def _write_update(self) -> None:
        html = (self.reports / "index.html").read_text(encoding="utf-8")
        with atomic_write(self.reports / "update.js") as file:
            file.write(f"onPage({json.dumps(html)});\n".encode())

    def _write_news(self, studies: dict[str, dict[str, object]]) -> None:
        news = {"version": self._version, "written": time.time(), "studies": studies}
        with atomic_write(self.reports / "news.js") as file:
            file.write(f"onNews({json.dumps(news)});\n".encode())


def _refreshed(archive: Archive, study: StudyResults) -> StudyResults:
    """Return the study with its unfinished cells read again. The finished ones are not read again."""

    def refreshed(arm: ArmResults) -> ArmResults:
        both = zip(arm.cells, arm.record.cells, strict=True)
        return replace(
            arm, cells=[cell if cell.state in ("done", "outdated") else archive.cell(named.id) for cell, named in both]
        )

    return replace(study, variants=list(map(refreshed, study.variants)))


def _text_of(progress: StudyProgress) -> str:
    if progress.seconds_left is None:
        return progress.counts_text
    return f"{progress.counts_text}; about {duration(max(1, progress.seconds_left))} left"
