"""Write `<output_dir>/reports/`.

The costly parts are cached until anything that they were made from changes. A study that cannot be reported is named,
and the others are still written.
"""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from pydantic import TypeAdapter

from experiments.analysis.claims import find_baseline, stored_baseline
from experiments.analysis.joining import keys_that_differ
from experiments.analysis.studies import Gathered, StudyResults, public_study, warn_of
from experiments.identity import source_digest
from experiments.records.archive import StoredCell
from experiments.records.hashing import digest
from experiments.records.private import made_public
from experiments.records.store import Store
from experiments.report import page, study_files
from experiments.report.charts import charts_of, vega
from experiments.report.claim_slices import slices_of_claims
from experiments.report.content import Content, Findings, content_of, findings_of
from experiments.report.folder import ReportFolder, WrittenFiles
from experiments.report.page import packed
from experiments.report.table import Table
from simcse_core.errors import InputError, first_line
from simcse_core.files import file_digest

log = logging.getLogger(__name__)

CHARTS, FINDINGS = TypeAdapter(list[vega.Chart]), TypeAdapter(Findings)
TEXT, TEXTS = TypeAdapter(str), TypeAdapter(list[str])
SLICES = TypeAdapter(list[Table | None])


@dataclass(frozen=True)
class StudyReport:
    content: Content
    charts: list[vega.Chart]
    images: dict[str, Path]  # PNG files, by the chart's name
    slices: list[Table | None]  # for each claim


@dataclass(frozen=True)
class Report:
    page: Path
    studies: dict[str, StudyReport] = field(repr=False)  # by the name of their files
    problems: dict[str, str]  # why a study is missing, or lacks its figures


def remember_baseline(store: Store, studies: list[StudyResults], baseline: str) -> None:
    """Store the arm that the others are compared against, for each study that has that arm. "null" removes it."""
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
    """Write the report. Under `--watch`, `watched_as` is the page's version, and the slow figure files are skipped."""
    store, baselines = gathered.archive.own, gathered.archive.baselines()
    other_folders = [str(other.root) for other in gathered.archive.stores[1:]]
    reports, parts, problems = {}, [], dict(gathered.problems)
    with _writing_to(store), store.lock("reports"):
        folder = _open_reports(store, other_folders)
        for study in map(public_study, gathered.studies):
            charts: list[vega.Chart] = []
            fingerprint = _fingerprint_of(study)
            _warn_if_name_moved(folder, study, gathered.studies)
            try:
                charts = _charts(folder, study, fingerprint, with_files=not watched_as)
            except Exception as error:
                problems[study.file_stem] = f"It has no figures: {_cause(error)}"
            try:
                baseline = stored_baseline(study, baselines)
                content, slices = _content(folder, study, fingerprint, baseline)
                reports[study.file_stem] = StudyReport(content, charts, _write_tables(folder, content, charts), slices)
                parts.append(_part_of_page(folder, reports[study.file_stem], fingerprint))
            except Exception as error:
                problems[study.file_stem] = _cause(error)
        explorer = folder.cached("explorer", code_version(), TEXT, packed.pack_explorer)
        folder.write("index.html", page.render(parts, made_public(problems), explorer, watched_as))
        # A study that cannot be read just now should not lose its earlier files.
        folder.close(remove_old=not (problems or watched_as), other_folders=other_folders)
    if reports:
        warn_of({name: cause for name, cause in problems.items() if name not in gathered.problems})
    return Report(folder.path / "index.html", reports, problems)


def _open_reports(store: Store, other_folders: list[str]) -> ReportFolder:
    manifest = store.root / "reports/.manifest.json"
    folder = ReportFolder(manifest, store.read_or_set_aside(WrittenFiles, manifest))
    if (dropped := folder.earlier.other_folders) and not other_folders:
        command = shlex.join(["simcse", "report", str(store.root), *dropped])
        log.warning(f"The report no longer covers {', '.join(dropped)}. For both, run: {command}")
    return folder


def _warn_if_name_moved(folder: ReportFolder, study: StudyResults, every_study: list[StudyResults]) -> None:
    """Warn if the study's files showed another table in the last report, and say what keeps the two tables apart."""
    by_file = {path.stem: other for other in every_study for path in other.files}
    former_id = folder.earlier.files.get(f"{study.file_stem}.md", study.id)
    former = by_file.get(former_id)
    if former and former.id == study.id:
        return
    message = f"reports/{study.file_stem}.* now shows {study.id}, and no longer {former_id}."
    if former and (keys := keys_that_differ(study.record, former.record)):
        message += f" Their runs are not pooled, since they differ in {', '.join(keys)}."
    log.warning(message)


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
    charts = folder.cached(f"{study.file_stem}.charts", fingerprint, CHARTS, lambda: charts_of(study))
    for chart in charts if with_files else []:
        stem, made_from = _figure_stem(study, chart), sha256(CHARTS.dump_json([chart])).hexdigest()[:12]
        if not (folder.keep_if_current(f"{stem}.png", made_from) and folder.keep_if_current(f"{stem}.pdf", made_from)):
            images = vega.render(chart)
            for suffix in ("pdf", "png"):
                folder.write(f"{stem}.{suffix}", images[suffix], made_from)
    return charts


def _part_of_page(folder: ReportFolder, report: StudyReport, fingerprint: str) -> page.Part:
    study, specs = report.content.study, {chart.name: chart.spec for chart in report.charts}
    name, made_from = f"{study.file_stem}.packed", digest([fingerprint, list(specs)])
    pieces = folder.cached(name, made_from, TEXTS, lambda: [packed.pack(specs), *packed.for_the_explorer(study)])
    return page.Part(report.content, report.charts, report.slices, *pieces)


def _content(
    folder: ReportFolder, study: StudyResults, fingerprint: str, baseline: str | None
) -> tuple[Content, list[Table | None]]:
    """Return what the study's report says, and the slices of each of its claims."""
    stem, made_from = study.file_stem, digest([fingerprint, baseline])
    findings = folder.cached(f"{stem}.findings", made_from, FINDINGS, lambda: findings_of(study, baseline))
    slices = folder.cached(f"{stem}.slices", made_from, SLICES, lambda: slices_of_claims(study, findings.claims))
    return content_of(study, findings, baseline), slices


def _write_tables(folder: ReportFolder, content: Content, charts: list[vega.Chart]) -> dict[str, Path]:
    """Write the study's text files. Return the path of each chart's PNG file."""
    study = content.study
    titles = {f"{_figure_stem(study, chart)}.png": chart.title for chart in charts}
    for suffix, text in study_files.text_files(content, titles).items():
        folder.write(f"{study.file_stem}.{suffix}", text, study.id if suffix == "md" else "")
    return {chart.name: folder.path / f"{_figure_stem(study, chart)}.png" for chart in charts}


def _fingerprint_of(study: StudyResults) -> str:
    """Hash the study, the content of each file that its report reads, and the code that reads them."""
    record, stores = study.record, study.archive.stores
    cells = [_digests_of(cell) for arm in study.variants for cell in arm.cells]
    cells += [_digests_of(study.archive.cell(arm.untrained.id)) for arm in record.arms if arm.untrained]
    gold = [store.gold_path(facts.hash) for facts in (record.dev, *record.tests.values()) for store in stores]
    among_others = [study.file_stem, study.outdated_code, study.ambiguous_data]
    stored = record.model_dump_json(exclude={"created", "first_created"})
    commands = [(command.began, command.max_seeds, sorted(command.rounds[-1])) for command in study.commands]
    return digest([code_version(), stored, commands, among_others, cells, list(map(_digest_if_there, gold))])


@cache
def code_version() -> str:
    return digest([source_digest(), *map(version, ("altair", "numpy", "scipy"))])


def _digests_of(cell: StoredCell) -> list[object]:
    if cell.result and cell.folder:
        return list(map(_digest_if_there, (cell.folder.result_file, cell.folder.history_file, cell.folder.arrays_file)))
    if cell.state == "stopped" and cell.folder:
        return [cell.state, _digest_if_there(cell.folder.history_file)]
    return [cell.state, cell.failure and cell.failure.model_dump(), cell.damage and str(cell.damage)]


def _digest_if_there(path: Path) -> str | None:
    try:
        return file_digest(path)
    except InputError:
        return None
