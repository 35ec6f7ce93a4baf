"""Write `<output_dir>/reports/`. A study that cannot be reported is named, and costs the others nothing."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from pydantic import TypeAdapter

from experiments.analysis.claims import find_baseline, stored_baseline
from experiments.analysis.public import public_study
from experiments.analysis.studies import Gathered, StudyResults, warn_of
from experiments.records.hashing import digest
from experiments.records.private import made_public
from experiments.records.store import Store
from experiments.report import cache, formats, page
from experiments.report.charts import charts_of, vega
from experiments.report.content import Content, Findings, content_of, findings_of
from experiments.report.folder import ReportFolder
from experiments.report.page import packed
from simcse_core.errors import InputError, first_line

log = logging.getLogger(__name__)

CHARTS, FINDINGS = TypeAdapter(list[vega.Chart]), TypeAdapter(Findings)
TEXT, TEXTS = TypeAdapter(str), TypeAdapter(list[str])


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


def build(gathered: Gathered, watched_as: str | None = None) -> Report:
    """`watched_as` is the page's version, under `--watch`. The figures' files, which are slow, then wait."""
    store, baselines = gathered.archive.own, gathered.archive.baselines()
    reports, parts, problems = {}, [], dict(gathered.problems)
    with _writing_to(store), store.lock("reports"):
        folder = ReportFolder(store, [str(other.root) for other in gathered.archive.stores[1:]])
        for study in map(public_study, gathered.studies):
            charts: list[vega.Chart] = []
            fingerprint = cache.fingerprint_of(study)
            try:
                charts = _charts(folder, study, fingerprint, with_files=not watched_as)
            except Exception as error:
                problems[study.file_stem] = f"It has no figures: {_cause(error)}"
            try:
                content = _content(folder, study, fingerprint, stored_baseline(study, baselines))
                reports[study.file_stem] = _write_tables(folder, content, charts)
                parts.append(_part_of_page(folder, content, charts, fingerprint))
            except Exception as error:
                problems[study.file_stem] = _cause(error)
        explorer = cache.kept(folder, "explorer", cache.code(), TEXT, packed.pack_explorer)
        folder.write("index.html", page.render(parts, made_public(problems), explorer, watched_as))
        folder.close(remove_old=not (problems or watched_as))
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


def _figure_stem(study: StudyResults, chart: vega.Chart) -> str:
    return f"figures/{study.file_stem}-{chart.name}"


def _charts(folder: ReportFolder, study: StudyResults, fingerprint: str, with_files: bool) -> list[vega.Chart]:
    charts = cache.kept(folder, f"{study.file_stem}.charts", fingerprint, CHARTS, lambda: charts_of(study))
    for chart in charts if with_files else []:
        stem, shows = _figure_stem(study, chart), sha256(CHARTS.dump_json([chart])).hexdigest()[:12]
        if not (folder.keep_if_current(f"{stem}.png", shows) and folder.keep_if_current(f"{stem}.pdf", shows)):
            images = vega.render(chart)
            for suffix in ("pdf", "png"):
                folder.write(f"{stem}.{suffix}", images[suffix], shows)
    return charts


def _part_of_page(folder: ReportFolder, content: Content, charts: list[vega.Chart], fingerprint: str) -> page.Part:
    study, specs = content.study, {chart.name: chart.spec for chart in charts}
    name, made_from = f"{study.file_stem}.packed", digest([fingerprint, list(specs)])
    both = cache.kept(folder, name, made_from, TEXTS, lambda: [packed.pack(specs), packed.pack_runs(study)])
    return page.Part(content, charts, *both)


def _content(folder: ReportFolder, study: StudyResults, fingerprint: str, baseline: str | None) -> Content:
    name, made_from = f"{study.file_stem}.findings", digest([fingerprint, baseline])
    findings = cache.kept(folder, name, made_from, FINDINGS, lambda: findings_of(study, baseline))
    return content_of(study, findings, baseline)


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
