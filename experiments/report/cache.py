"""Keep the costly parts of a study's report, until anything that they were made from changes."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from experiments.analysis.studies import StudyResults
from experiments.identity import source_digest
from experiments.records.archive import StoredCell
from experiments.records.hashing import digest
from experiments.report.folder import ReportFolder
from simcse_core.errors import InputError
from simcse_core.files import file_digest

T = TypeVar("T")


def fingerprint_of(study: StudyResults) -> str:
    """A hash of the study, of the content of each file that its report reads, and of the code that reads them."""
    record, stores = study.record, study.archive.stores
    cells = [_content_of(cell) for arm in study.variants for cell in arm.cells]
    gold = [store.gold_path(facts.hash) for facts in (record.dev, *record.tests.values()) for store in stores]
    among_others = [study.file_stem, study.outdated_code, study.ambiguous_data]
    stored = record.model_dump_json(exclude={"created", "first_created"})
    return digest([code(), stored, among_others, cells, list(map(_digest_if_there, gold))])


@cache
def code() -> str:
    return digest([source_digest(), *map(version, ("altair", "numpy", "scipy"))])


def _content_of(cell: StoredCell) -> list[object]:
    if cell.result and cell.folder:
        return list(map(_digest_if_there, (cell.folder.result_file, cell.folder.history_file, cell.folder.arrays_file)))
    return [cell.state, cell.failure and cell.failure.model_dump(), cell.damage and str(cell.damage)]


def _digest_if_there(path: Path) -> str | None:
    try:
        return file_digest(path)
    except InputError:
        return None


def kept(folder: ReportFolder, name: str, made_from: str, form: TypeAdapter[T], make: Callable[[], T]) -> T:
    """What `make` gives. It is read back from its file even when it is new, so both ways give the same."""
    file = f".cache/{name}.json"
    if not folder.keep_if_current(file, made_from):
        folder.write(file, form.dump_json(make()), made_from)
    return form.validate_json((folder.path / file).read_bytes())
