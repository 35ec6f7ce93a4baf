"""One `output_dir`: where each file lies, and how it is written. docs/internals.md describes the files."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from experiments.records.base import Record
from experiments.records.run import Failure, HistoryRow, Result
from experiments.records.study import Baselines, StudyRecord
from simcse_core.errors import DamagedError, InputError
from simcse_core.files import checked_members, replacing

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class RunFolder:
    """runs/<name>-<id>/"""

    path: Path

    @property
    def cell_id(self) -> str:
        return self.path.name.rpartition("-")[2]

    @property
    def result_file(self) -> Path:
        return self.path / "result.json"

    @property
    def history_file(self) -> Path:
        return self.path / "history.jsonl"

    @property
    def arrays_file(self) -> Path:
        return self.path / "arrays.npz"

    @property
    def failure_file(self) -> Path:
        return self.path / "failure.json"

    @property
    def wandb_file(self) -> Path:
        return self.path / "wandb.json"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def repeat(self) -> "RunFolder":
        """Where a finished cell is trained again, for a score or a model that it did not keep."""
        return RunFolder(self.path / "again")

    @property
    def is_finished(self) -> bool:
        return self.result_file.exists()

    @property
    def has_model(self) -> bool:
        return (self.model / "simcse.json").exists()  # the last of a model's files to be written

    def result(self) -> Result | None:
        return Result.read(self.result_file)

    def failure(self) -> Failure | None:
        try:
            return Failure.read(self.failure_file)
        except DamagedError:  # it still shows that the cell failed
            return Failure(cause=f"Its cause is lost, since {self.failure_file.name} is damaged")

    def history(self) -> list[HistoryRow]:
        try:
            return [HistoryRow.model_validate_json(line) for line in self.history_file.read_bytes().splitlines()]
        except (OSError, ValueError) as error:
            raise DamagedError(self.history_file) from error

    def array_names(self) -> set[str]:
        return {name.removesuffix(".npy") for name in checked_members(self.arrays_file)}

    def arrays(self) -> dict[str, np.ndarray]:
        with np.load(self.arrays_file) as stored:
            return dict(stored)

    def last_step(self) -> int:
        """How far a run has come, even while it is being written."""
        try:
            *whole_lines, _unfinished = self.history_file.read_text().split("\n")
            return json.loads(whole_lines[-1])["step"]
        except (OSError, LookupError, ValueError, TypeError, RecursionError):
            return 0

    def write_history(self, rows: Sequence[HistoryRow]) -> None:
        with replacing(self.history_file) as file:
            file.write("".join(json.dumps(row.logged()) + "\n" for row in rows).encode())

    def append_history(self, row: HistoryRow) -> None:
        with self.history_file.open("a") as file:
            file.write(json.dumps(row.logged()) + "\n")

    def write_arrays(self, arrays: Mapping[str, Any]) -> None:
        with replacing(self.arrays_file) as file:
            np.savez_compressed(file, **arrays)

    def finish(self, result: Result, arrays: Mapping[str, np.ndarray]) -> None:
        """A cell is finished when result.json exists, so that is written last."""
        self.write_arrays(arrays)
        result.model_copy(update={"checksum": result.digest_of_scores()}).write(self.result_file)
        self.checkpoint.unlink(missing_ok=True)

    def fail(self, cause: str, traceback: str = "", diverged: bool = False) -> None:
        Failure(cause=cause, diverged=diverged, traceback=traceback).write(self.failure_file)

    def drafts(self) -> list[Path]:
        """The parts of files that a killed writer left."""
        return list(self.path.glob(".*.part"))

    def clear_last_attempt(self) -> None:
        """Forget a failure, and drop any drafts. The caller holds the cell's lock."""
        for path in (self.failure_file, *self.drafts()):
            path.unlink(missing_ok=True)


class Store:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser()

    def check_can_be_folder(self) -> None:
        if file := next((path for path in (self.root, *self.root.parents) if path.is_file()), None):
            raise InputError(f"output_dir={self.root} cannot be a folder, since {file} is a file")

    def set_aside(self, path: Path, cause: DamagedError) -> Path:
        """Move a file or a folder to damaged/, where nothing reads it."""
        name = f"{path.parent.name}-{path.name}"
        place = next(place for i in count(1) if not (place := self.root / "damaged" / f"{i}-{name}").exists())
        place.parent.mkdir(exist_ok=True)
        state = "damaged" if cause.path.exists() else "missing"
        path.rename(place)
        log.warning(f"{cause.path} is {state}, so it is made again. What was there is kept as {place}")
        return place

    def read_or_set_aside(self, kind: type[R], path: Path) -> R | None:
        """For a record that is about to be written again."""
        try:
            return kind.read(path)
        except DamagedError as error:
            self.set_aside(path, error)
            return None

    def folder(self, cell_id: str, name: str) -> RunFolder:
        """Only the id identifies a run: another study, or another machine, may have given it another name."""
        own = RunFolder(self.root / "runs" / f"{name}-{cell_id}")
        if own.is_finished:
            return own
        found = [RunFolder(path) for path in sorted(self.root.glob(f"runs/*-{cell_id}"))]
        return max(found, key=lambda folder: folder.is_finished, default=own)

    def folders(self) -> list[RunFolder]:
        return [RunFolder(path) for path in sorted(self.root.glob("runs/*-*")) if path.is_dir()]

    def lock(self, name: str) -> BaseFileLock:
        """The system drops it when its holder dies, however that happens."""
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "locks" / f"{name}.lock")

    def is_running(self, cell_id: str) -> bool:
        if not (self.root / "locks" / f"{cell_id}.lock").exists():
            return False
        try:
            with self.lock(cell_id).acquire(blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only copy
            return False

    def study_files(self) -> list[Path]:
        return sorted(self.root.glob("studies/[!.]*.json"))

    def write_study(self, study: StudyRecord) -> Path:
        path = self.root / "studies" / study.file_name()
        try:
            earlier = StudyRecord.read(path)
        except InputError:  # its name is a hash of this very study, so it cannot be a later release's
            self.set_aside(path, DamagedError(path))
        else:
            study = study.model_copy(update={"first_created": earlier.first_run}) if earlier else study
        study.write(path)
        return path

    def baselines(self) -> dict[str, str]:
        try:
            return (Baselines.read(self.root / "baselines.json") or Baselines()).arms
        except DamagedError as error:
            log.warning(f"{error.path} is damaged. Choose the baselines again, with `simcse report DIR baseline=ARM`")
            return {}

    def add_baselines(self, arms: dict[str, str]) -> None:
        earlier = self.read_or_set_aside(Baselines, self.root / "baselines.json") or Baselines()
        Baselines(arms=earlier.arms | arms).write(self.root / "baselines.json")

    @property
    def embeddings(self) -> Path:
        """The folder of those that untrained cells share."""
        return self.root / "embeddings"

    def gold_path(self, pairs_hash: str) -> Path:
        return self.root / "gold" / f"{pairs_hash}.json"
