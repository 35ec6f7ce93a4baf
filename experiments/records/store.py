"""One `output_dir`: where each file lies, and how it is written. docs/internals.md describes the files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from experiments.records.run import Failure, HistoryRow, Result
from experiments.records.study import Baselines, StudyRecord
from simcse_core.errors import InputError, first_line
from simcse_core.files import replacing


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
        return Failure.read(self.failure_file)

    def history(self) -> list[HistoryRow]:
        with self._must_be_whole():
            return [HistoryRow(**json.loads(line)) for line in self.history_file.read_text().splitlines()]

    def arrays(self) -> dict[str, np.ndarray]:
        with self._must_be_whole(), np.load(self.arrays_file) as stored:
            return dict(stored)

    @contextmanager
    def _must_be_whole(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise InputError(f"{self.path} is not whole ({first_line(error)}). Copy the folder again") from error

    def last_step(self) -> int:
        """How far a run has come, even while it is being written."""
        try:
            *whole_lines, _unfinished = self.history_file.read_text().split("\n")
            return json.loads(whole_lines[-1])["step"]
        except (OSError, IndexError, ValueError):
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
        result.write(self.result_file)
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
        with suppress(InputError):  # a damaged one is simply replaced
            if earlier := StudyRecord.read(path):
                study = study.model_copy(update={"first_created": earlier.first_run})
        study.write(path)
        return path

    def baselines(self) -> dict[str, str]:
        return (Baselines.read(self.root / "baselines.json") or Baselines()).arms

    def write_baselines(self, arms: dict[str, str]) -> None:
        Baselines(arms=arms).write(self.root / "baselines.json")

    @property
    def embeddings(self) -> Path:
        """The folder of those that untrained cells share."""
        return self.root / "embeddings"

    def gold_path(self, pairs_hash: str) -> Path:
        return self.root / "gold" / f"{pairs_hash}.json"
