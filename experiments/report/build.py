"""Write `<output_dir>/reports/`. A study that cannot be reported is named, and costs the others nothing."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from experiments.analysis.claims import find_baseline, stored_baseline
from experiments.analysis.studies import Gathered, StudyResults, warn_of
from experiments.records.base import Record
from experiments.records.hashing import digest
from experiments.records.store import Store
from experiments.report import formats, page
from experiments.report.charts import charts_of, vega
from experiments.report.content import Content, content_of
from simcse_core.errors import InputError, first_line
from simcse_core.files import file_digest, replacing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StudyReport:
    content: Content
    charts: list[vega.Chart]
    images: dict[str, Path]  # PNG files, by the chart's name


@dataclass(frozen=True)
class Report:
    page: Path
    studies: dict[str, StudyReport] = field(repr=False)  # by the name of their files
    problems: dict[str, str]  # why a study is missing, or lacks its figures


def remember_baseline(store: Store, studies: list[StudyResults], baseline: str) -> None:
    """`baseline` names the arm that the others are compared against, in those studies that have it. "null" is none."""
    if baseline == "null":
        chosen = {path.stem: "" for study in studies for path in study.files}
    else:
        chosen = _choose_baseline(studies, baseline)
    with _writing_to(store):
        store.add_baselines(chosen)


@contextmanager
def _writing_to(store: Store) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        copy = shlex.join(["simcse", "clean", str(store.root), "slim=DIR"])
        raise InputError(
            f"Cannot write the report in {store.root}: {error.strerror or error}. The runs are untouched, and can be "
            f"copied to another disk with: {copy}"
        ) from error


def build(gathered: Gathered) -> Report:
    store, baselines = gathered.archive.own, gathered.archive.baselines()
    reports, problems = {}, dict(gathered.problems)
    with _writing_to(store), store.lock("reports"):
        folder = ReportFolder(store, [str(other.root) for other in gathered.archive.stores[1:]])
        for study in gathered.studies:
            charts: list[vega.Chart] = []
            try:
                charts = _write_figures(folder, study)
            except Exception as error:
                problems[study.file_stem] = f"It has no figures: {_cause(error)}"
            try:
                reports[study.file_stem] = _write_tables(
                    folder, content_of(study, stored_baseline(study, baselines)), charts
                )
            except Exception as error:
                problems[study.file_stem] = _cause(error)
        folder.write("index.html", page.render([(r.content, r.charts) for r in reports.values()], problems))
        folder.close(remove_old=not problems)
    if reports:
        warn_of({name: cause for name, cause in problems.items() if name not in gathered.problems})
    return Report(folder.path / "index.html", reports, problems)


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else first_line(error)


def _choose_baseline(studies: list[StudyResults], baseline: str) -> dict[str, str]:
    chosen = {path.stem: arm for study in studies if (arm := find_baseline(study, baseline)) for path in study.files}
    if not chosen:
        options = (f"{study.file_stem} has {', '.join(repr(arm.name) for arm in study.arms[:12])}" for study in studies)
        raise InputError(f"baseline={baseline} does not name one arm. Choose from: {'; '.join(options)}")
    return chosen


class Manifest(Record):
    """The files that we wrote in reports/, and what each shows: a chart's hash, or in a .md file a table's id."""

    files: dict[str, str] = Field(default_factory=dict)
    other_folders: list[str] = Field(default_factory=list)  # that the report covered, besides its own
    figures: dict[str, str] = Field(default_factory=dict)  # a digest of each, so that a damaged one is drawn again


class ReportFolder:
    """With the manifest, a figure that has not changed is not drawn again, and our old files go while a user's stay."""

    def __init__(self, store: Store, other_folders: list[str]) -> None:
        self.path, self.other_folders = store.root / "reports", other_folders
        earlier = store.read_or_set_aside(Manifest, self.path / ".manifest.json") or Manifest()
        self.before, self.figures = earlier.files, dict(earlier.figures)
        self.files: dict[str, str] = {}
        if earlier.other_folders and not other_folders:
            command = shlex.join(["simcse", "report", str(store.root), *earlier.other_folders])
            log.warning(f"The report no longer covers {', '.join(earlier.other_folders)}. For both, run: {command}")

    def write(self, name: str, content: str | bytes, shows: str = "") -> None:
        with replacing(self.path / name) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        self.files[name] = shows

    def write_figure(self, name: str, image: bytes, shows: str) -> None:
        self.write(name, image, shows)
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
        files = self.files if remove_old else old | self.files
        figures = {name: self.figures[name] for name in files if name in self.figures}
        Manifest(files=files, other_folders=self.other_folders, figures=figures).write(self.path / ".manifest.json")


def _figure_stem(study: StudyResults, chart: vega.Chart) -> str:
    return f"figures/{study.file_stem}-{chart.name}"


def _write_figures(folder: ReportFolder, study: StudyResults) -> list[vega.Chart]:
    charts = charts_of(study)
    for chart in charts:
        stem, shows = _figure_stem(study, chart), digest([chart.spec, chart.title, chart.caption, chart.subtitle])
        if not (folder.keep_if_current(f"{stem}.png", shows) and folder.keep_if_current(f"{stem}.pdf", shows)):
            for suffix, image in vega.render(chart).items():
                folder.write_figure(f"{stem}.{suffix}", image, shows)
    return charts


def _write_tables(folder: ReportFolder, content: Content, charts: list[vega.Chart]) -> StudyReport:
    study = content.study
    former = folder.before.get(f"{study.file_stem}.md", study.id)
    if former not in (path.stem for path in study.files):
        log.warning(f"reports/{study.file_stem}.* now shows {study.id}, and no longer {former}")
    titles = {f"{_figure_stem(study, chart)}.png": chart.title for chart in charts}
    for suffix, text in formats.text_files(content, titles).items():
        folder.write(f"{study.file_stem}.{suffix}", text, study.id if suffix == "md" else "")
    images = {chart.name: folder.path / f"{_figure_stem(study, chart)}.png" for chart in charts}
    return StudyReport(content, charts, images)
