"""One `output_dir`: where each file lies, and how it is written. docs/internals.md describes the files."""

import json
import logging
import os
import shutil
import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import AcquireReturnProxy, BaseFileLock, FileLock, Timeout

from experiments.records import saved_model
from experiments.records.base import Record
from experiments.records.run import Failure, HistoryRow, Pause, Result
from experiments.records.study import Baselines, StudyRecord
from simcse_core.errors import DamagedError, InputError
from simcse_core.files import atomic_write, checked_zip_members, detecting_damage

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Record)
SECONDS_FOR_A_FREE_LOCK = 0.25


@dataclass(frozen=True)
class RunFolder:
    """The folder of one cell: runs/<name>-<id>/."""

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
    def pause_file(self) -> Path:
        return self.path / "paused.json"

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
    def model_draft(self) -> Path:
        """Where a model is saved, before its files are moved in among any of the user's."""
        return self.path / ".model.part"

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

    def pause(self) -> Pause | None:
        try:
            return Pause.read(self.pause_file)
        except DamagedError:  # those steps are then trained again
            return None

    def history(self) -> list[HistoryRow]:
        with detecting_damage(self.history_file):
            return [HistoryRow.model_validate_json(line) for line in self.history_file.read_bytes().splitlines()]

    def history_so_far(self) -> list[HistoryRow]:
        """Return the rows before the first that is not whole. An unfinished cell may be writing it, or have none."""
        rows = []
        with suppress(OSError, ValueError):
            for line in self.history_file.read_bytes().splitlines():
                rows.append(HistoryRow.model_validate_json(line))
        return rows

    def array_names(self) -> set[str]:
        return {name.removesuffix(".npy") for name in checked_zip_members(self.arrays_file)}

    def arrays(self) -> dict[str, np.ndarray]:
        with np.load(self.arrays_file) as stored:
            return dict(stored)

    def array(self, name: str) -> np.ndarray | None:
        with np.load(self.arrays_file) as stored:
            return stored.get(name)

    def last_step(self) -> int:
        """Return the last step in the history, even while that is being written."""
        try:
            *whole_lines, _unfinished = self.history_file.read_text().split("\n")
            return json.loads(whole_lines[-1])["step"]
        except (OSError, LookupError, ValueError, TypeError, RecursionError):
            return 0

    def write_history(self, rows: Sequence[HistoryRow]) -> None:
        with atomic_write(self.history_file) as file:
            file.write("".join(json.dumps(row.logged()) + "\n" for row in rows).encode())

    def append_history(self, row: HistoryRow) -> None:
        with self.history_file.open("a") as file:
            file.write(json.dumps(row.logged()) + "\n")

    def write_arrays(self, arrays: Mapping[str, Any]) -> None:
        with atomic_write(self.arrays_file) as file:
            np.savez_compressed(file, **arrays)

    def finish(self, result: Result, arrays: Mapping[str, np.ndarray]) -> None:
        """A cell is finished when result.json exists, so that is written last."""
        self.write_arrays(arrays)
        result.model_copy(update={"checksum": result.digest_of_scores()}).write(self.result_file)
        self.checkpoint.unlink(missing_ok=True)
        self.pause_file.unlink(missing_ok=True)

    def fail(self, cause: str, traceback: str = "", diverged: bool = False) -> None:
        Failure(cause=cause, diverged=diverged, traceback=traceback).write(self.failure_file)

    def drafts(self) -> list[Path]:
        """List the partial files, and any partial model, that a killed writer left."""
        of_model = [path for path in self.model_draft.rglob("*") if path.is_file()]
        return [*(path for path in self.path.glob(".*.part") if path.is_file()), *of_model]

    def our_files(self) -> list[Path]:
        """List the files that we wrote here, except the W&B run's id. A user may keep other files here too."""
        named = (self.result_file, self.history_file, self.arrays_file, self.failure_file, self.pause_file)
        of_repeat = self.repeat.our_files() if self.repeat.path.is_dir() else []
        return [
            *filter(Path.is_file, (*named, self.checkpoint)),
            *self.drafts(),
            *saved_model.our_files(self.model),
            *of_repeat,
        ]

    def remove(self, files: Iterable[Path]) -> None:
        """Remove these files, and each folder of ours that they leave empty."""
        for file in files:
            file.unlink(missing_ok=True)
        for folder in sorted((self.model, self.model_draft, self.repeat.path), reverse=True):
            _remove_empty_folders(folder)

    def clear_last_attempt(self) -> None:
        """Forget a failure, and drop any drafts. The caller holds the cell's lock."""
        self.remove([self.failure_file, *self.drafts()])


def _remove_empty_folders(top: Path) -> None:
    for folder, _, _ in os.walk(top, topdown=False) if not top.is_symlink() else ():
        if Path(folder) == top or Path(folder).name in ("model", ".model.part") or Path(folder).name[0].isdigit():
            with suppress(OSError):  # it is not empty
                Path(folder).rmdir()


class Store:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser()

    def check_can_be_folder(self) -> None:
        if file := next((path for path in (self.root, *self.root.parents) if path.is_file()), None):
            raise InputError(f"output_dir={self.root} cannot be a folder, since {file} is a file")

    def set_aside(self, path: Path, cause: DamagedError, files: Sequence[Path] | None = None) -> None:
        """Move a file to damaged/, where nothing reads it. If `path` is a folder, only its `files` are moved."""
        name = f"{path.parent.name}-{path.name}"
        place = next(place for i in count(1) if not (place := self.root / "damaged" / f"{i}-{name}").exists())
        state = "damaged" if cause.path.exists() else "missing"
        for file in [path] if files is None else files:
            (moved := place / file.relative_to(path)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, moved)
        log.warning(f"{cause.path} is {state}, so it is made again. What was there is kept as {place}")

    def set_aside_run(self, run: RunFolder, cause: DamagedError) -> None:
        """Set aside all our files of a run, since they belong together."""
        self.set_aside(run.path, cause, run.our_files())
        run.remove([])

    def replace_model(self, run: RunFolder, new: Path | None) -> None:
        """Set aside the model that is there, which is damaged or has no result, and move in any new one."""
        if files := saved_model.in_the_way(new, run.model) if new else saved_model.our_files(run.model):
            self.set_aside(run.model, DamagedError(run.model), files)
        if new:
            saved_model.move(new, run.model)
        run.remove(run.drafts())

    def read_or_set_aside(self, kind: type[R], path: Path) -> R | None:
        """Read a record that is about to be written again. A damaged one is set aside, and counts as absent."""
        try:
            return kind.read(path)
        except DamagedError as error:
            self.set_aside(path, error)
            return None

    def folder(self, cell_id: str, name: str) -> RunFolder:
        """Find the cell's folder by its id alone, since another study or machine may have given it another name."""
        own = RunFolder(self.root / "runs" / f"{name}-{cell_id}")
        if own.is_finished:
            return own
        found = [RunFolder(path) for path in sorted(self.root.glob(f"runs/*-{cell_id}"))]
        return max(found, key=lambda folder: folder.is_finished, default=own)

    def folder_paths(self) -> list[str]:
        try:
            with os.scandir(self.root / "runs") as entries:
                return sorted(entry.path for entry in entries if "-" in entry.name and entry.is_dir())
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []

    def folders(self) -> list[RunFolder]:
        return [RunFolder(Path(path)) for path in self.folder_paths()]

    def lock(self, name: str) -> BaseFileLock:
        """Return a lock that the system releases when its holder dies, however that happens."""
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "locks" / f"{name}.lock")

    def lock_if_free(self, cell_id: str) -> AcquireReturnProxy:
        """Take a cell's lock, or raise `Timeout` if a command holds it. This outwaits any `is_running`."""
        return self.lock(cell_id).acquire(timeout=SECONDS_FOR_A_FREE_LOCK)

    def is_running(self, cell_id: str) -> bool:
        """Tell whether a command holds the cell's lock. Those who ask share the lock, so they never see each other."""
        path = self.root / "locks" / f"{cell_id}.lock"
        try:
            with path.open("rb") as file:
                if sys.platform == "win32":  # it has no shared locks
                    with FileLock(path).acquire(blocking=False):
                        return False
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, Timeout):
            return True
        except OSError:  # it was never locked here
            pass
        return False

    def running_among(self, cell_ids: Container[str]) -> set[str]:
        names = os.listdir(self.root / "locks") if (self.root / "locks").is_dir() else []  # noqa: PTH208
        locked_once = (name.removesuffix(".lock") for name in names)
        return {cell_id for cell_id in locked_once if cell_id in cell_ids and self.is_running(cell_id)}

    def study_files(self) -> list[Path]:
        return sorted(self.root.glob("studies/[!.]*.json"))

    def write_study(self, study: StudyRecord, replaces: Sequence[Path] = ()) -> Path:
        """Write the study's file, which keeps the date of its first run and of any file that it `replaces`."""
        path, first_runs = self.root / "studies" / study.file_name(), []
        for earlier_path in dict.fromkeys([path, *replaces]):
            try:
                if earlier := StudyRecord.read(earlier_path):
                    first_runs.append(earlier.first_run)
            except InputError:  # its name is a hash of this very study, so it cannot be a later release's
                self.set_aside(earlier_path, DamagedError(earlier_path))
        study.model_copy(update={"first_created": min(first_runs, default=None)}).write(path)
        for replaced in set(replaces) - {path}:
            replaced.unlink(missing_ok=True)
        return path

    @property
    def baselines_file(self) -> Path:
        return self.root / "baselines.json"

    def baselines(self) -> dict[str, str]:
        try:
            return (Baselines.read(self.baselines_file) or Baselines()).arms
        except DamagedError as error:
            log.warning(f"{error.path} is damaged. Choose the baselines again, with `simcse report DIR baseline=ARM`")
            return {}

    def add_baselines(self, arms: dict[str, str]) -> None:
        earlier = self.read_or_set_aside(Baselines, self.baselines_file) or Baselines()
        Baselines(arms=earlier.arms | arms).write(self.baselines_file)

    @property
    def embeddings(self) -> Path:
        """The folder of the embeddings that untrained cells share."""
        return self.root / "embeddings"

    def gold_path(self, pairs_hash: str) -> Path:
        return self.root / "gold" / f"{pairs_hash}.json"
