"""Write `<output_dir>/reports/`. A study that cannot be reported is named, and costs the others nothing."""

import logging
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from experiments.analysis.claims import find_baseline, stored_baseline
from experiments.analysis.studies import Gathered, StudyResults
from experiments.records.base import Record
from experiments.records.hashing import digest
from experiments.report import formats, page
from experiments.report.charts import charts_of, vega
from experiments.report.content import Content, content_of
from simcse_core.errors import InputError, first_line
from simcse_core.files import replacing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StudyReport:
    content: Content
    charts: list[vega.Chart]
    images: dict[str, Path]  # PNG files, by the chart's name


@dataclass(frozen=True)
class Report:
    page: Path
    studies: dict[str, StudyReport]  # by the name of their files
    problems: dict[str, str]  # why a study is missing, or lacks its figures


def build(gathered: Gathered, baseline: str | None = None) -> Report:
    """`baseline` names an arm to compare the others against. It is remembered, until it is "null"."""
    archive, store = gathered.archive, gathered.archive.own
    if baseline == "null":
        store.write_baselines({})
    elif baseline:
        store.write_baselines(store.baselines() | _choose_baseline(gathered.studies, baseline))
    baselines = {} if baseline == "null" else archive.baselines()
    reports, problems = {}, dict(gathered.problems)
    with store.lock("reports"):
        folder = ReportFolder(store.root / "reports")
        for study in gathered.studies:
            charts: list[vega.Chart] = []
            try:
                charts = _write_figures(folder, study)
            except Exception as error:
                problems[study.name] = f"It has no figures: {_cause(error)}"
            try:
                reports[study.name] = _write_tables(
                    folder, content_of(study, stored_baseline(study, baselines)), charts
                )
            except Exception as error:
                problems[study.name] = _cause(error)
        folder.write("index.html", page.render([(r.content, r.charts) for r in reports.values()], problems))
        folder.close(remove_old=not problems)
    return Report(folder.path / "index.html", reports, problems)


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else first_line(error)


def _choose_baseline(studies: list[StudyResults], baseline: str) -> dict[str, str]:
    chosen = {path.stem: arm for study in studies if (arm := find_baseline(study, baseline)) for path in study.files}
    if not chosen:
        options = (f"{study.name} has {', '.join(repr(arm.name) for arm in study.arms[:12])}" for study in studies)
        raise InputError(f"baseline={baseline} does not name one arm. Choose from: {'; '.join(options)}")
    return chosen


class Manifest(Record):
    """The files that we wrote in reports/. A figure has a hash of its content, and a .md file its table's id."""

    files: dict[str, str] = Field(default_factory=dict)


class ReportFolder:
    """With the manifest, a figure that has not changed is not drawn again, and our old files go while a user's stay."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.before = (Manifest.read(path / ".manifest.json") or Manifest()).files
        self.files: dict[str, str] = {}

    def write(self, name: str, content: str | bytes, version: str = "") -> None:
        with replacing(self.path / name) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        self.files[name] = version

    def keep_if_current(self, name: str, version: str) -> bool:
        is_current = self.before.get(name) == version and (self.path / name).exists()
        if is_current:
            self.files[name] = version
        return is_current

    def close(self, remove_old: bool) -> None:
        """A study that cannot be read just now should not lose its earlier files, so they can be left."""
        old = {name: version for name, version in self.before.items() if name not in self.files}
        if remove_old:
            for path in self.path.rglob("*"):
                if path.relative_to(self.path).as_posix() in old:
                    path.unlink()
        Manifest(files=self.files if remove_old else old | self.files).write(self.path / ".manifest.json")


def _figure_stem(study: StudyResults, chart: vega.Chart) -> str:
    return f"figures/{study.name}-{chart.name}"


def _write_figures(folder: ReportFolder, study: StudyResults) -> list[vega.Chart]:
    charts = charts_of(study)
    for chart in charts:
        stem, version = _figure_stem(study, chart), digest([chart.spec, chart.title, chart.caption, chart.subtitle])
        if not (folder.keep_if_current(f"{stem}.png", version) and folder.keep_if_current(f"{stem}.pdf", version)):
            for suffix, image in vega.render(chart).items():
                folder.write(f"{stem}.{suffix}", image, version)
    return charts


def _write_tables(folder: ReportFolder, content: Content, charts: list[vega.Chart]) -> StudyReport:
    study = content.study
    former = folder.before.get(f"{study.name}.md", study.id)
    if former not in (path.stem for path in study.files):
        log.warning(f"reports/{study.name}.* now shows {study.id}, and no longer {former}")
    titles = {f"{_figure_stem(study, chart)}.png": chart.title for chart in charts}
    for suffix, text in formats.text_files(content, titles).items():
        folder.write(f"{study.name}.{suffix}", text, study.id if suffix == "md" else "")
    images = {chart.name: folder.path / f"{_figure_stem(study, chart)}.png" for chart in charts}
    return StudyReport(content, charts, images)
