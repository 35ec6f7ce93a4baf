"""Read one `output_dir`, or several as one. Each is listed once, so the time is linear in the number of runs."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from experiments.records.damage import intact_result
from experiments.records.data import Gold, SetFacts, TaskFacts
from experiments.records.run import Failure, Result
from experiments.records.store import RunFolder, Store
from experiments.records.study import StudyRecord
from simcse_core.errors import DamagedError, InputError

State = Literal["done", "stopped", "running", "failed", "missing", "damaged", "outdated"]


@dataclass(frozen=True)
class StoredCell:
    state: State
    folder: RunFolder | None = None
    result: Result | None = None  # if it is done
    failure: Failure | None = None  # if it failed
    damage: DamagedError | None = None
    last_step: int = 0  # how far it came, if it is stopped, failed or missing
    paused_at: int = 0  # the step at which prune=true last paused it


@dataclass(frozen=True)
class StudyFile:
    path: Path
    record: StudyRecord


class Archive:
    """A snapshot of the folders. The first is the user's own, where a report is written."""

    def __init__(self, roots: Sequence[str | Path]) -> None:
        self.stores = [Store(root) for root in roots]
        self._folders: dict[str, list[RunFolder]] = defaultdict(list)
        self._copies: dict[str, list[StoredCell]] = {}
        self._gold: dict[str, Gold] = {}
        for store in self.stores:
            for folder in store.folders():
                self._folders[folder.cell_id].append(folder)

    def renewed(self, changed: Container[str]) -> "Archive":
        """Take a new snapshot, in which only the cells with these ids are read again."""
        newer = Archive([store.root for store in self.stores])
        newer._copies = {cell_id: copies for cell_id, copies in dict(self._copies).items() if cell_id not in changed}
        return newer

    @property
    def own(self) -> Store:
        return self.stores[0]

    def check_has_studies(self) -> None:
        for store in self.stores:
            if not store.study_files():
                why = "holds no studies" if store.root.is_dir() else "is not a folder, so it holds no studies"
                raise InputError(f"{store.root} {why}. Give the output_dir of a `simcse train` command")

    def studies(self) -> tuple[list[StudyFile], dict[str, str]]:
        """Return the study files, oldest first, and the reason why each of the others cannot be read."""
        found, problems = [], {}
        for path in (path for store in self.stores for path in store.study_files()):
            try:
                if record := StudyRecord.read(path):
                    found.append(StudyFile(path, record))
            except (InputError, OSError) as error:
                problems[path.stem] = str(error)
        return sorted(found, key=lambda file: (file.record.created, file.path)), problems

    def cell(self, cell_id: str, tests: Mapping[str, TaskFacts] | None = None) -> StoredCell:
        """Find the cell. Two folders may have scored it on different files of one name: `tests` says which is meant."""
        copies = self._copies_of(cell_id)
        finished = [(copy.folder, copy.result.for_tests(tests or {})) for copy in copies if copy.folder and copy.result]
        if not finished:
            return copies[0]

        def merit(result: Result) -> tuple[int, int]:
            return len(result.scores.keys() & (tests or {}).keys()), len(result.scores)

        # Take the run with more scores, or else the first folder's.
        result = max((result for _, result in finished), key=merit)
        alike = [(folder, other) for folder, other in finished if other.scores == result.scores]
        folder, result = max(alike, key=lambda copy: copy[0].has_model)
        return StoredCell("done", folder, result=result)

    def _copies_of(self, cell_id: str) -> list[StoredCell]:
        """Return each finished run of the cell or, if there is none, one entry that says why."""
        if cell_id not in self._copies:
            self._copies[cell_id] = self._read_copies(cell_id)
        return self._copies[cell_id]

    def _read_copies(self, cell_id: str) -> list[StoredCell]:
        folders = self._folders.get(cell_id, [])
        finished, damaged = [], []
        for folder in folders:
            try:
                if result := intact_result(folder):
                    finished.append(StoredCell("done", folder, result=result))
            except DamagedError as error:
                damaged.append(StoredCell("damaged", folder, damage=error))
        if finished:
            return finished
        first = folders[0] if folders else None
        if any(store.is_running(cell_id) for store in self.stores):
            return [StoredCell("running", first)]
        if damaged:
            return damaged[:1]
        for folder in folders:
            if failure := folder.failure():
                return [StoredCell("failed", folder, failure=failure, last_step=folder.last_step())]
        if first is None:
            return [StoredCell("missing")]
        pause = first.pause()
        return [StoredCell("missing", first, last_step=first.last_step(), paused_at=pause.step if pause else 0)]

    def folder_of(self, result: Result) -> RunFolder:
        copies = self._copies_of(result.id)
        alike = [copy.folder for copy in copies if copy.folder and copy.result and copy.result.includes(result)]
        return max(alike, key=lambda folder: folder.has_model)

    def gold(self, pairs: SetFacts) -> Gold:
        if pairs.hash not in self._gold:
            self._gold[pairs.hash] = self._read_gold(pairs)
        return self._gold[pairs.hash]

    def _read_gold(self, pairs: SetFacts) -> Gold:
        paths = [store.gold_path(pairs.hash) for store in self.stores]
        for path in paths:
            with suppress(DamagedError):
                if (gold := Gold.read(path)) and len(gold.gold) == pairs.rows:
                    return gold
        raise DamagedError(next(filter(Path.exists, paths), paths[0]))

    def baselines(self) -> dict[str, str]:
        """Return the baseline of each study file. The user's own choice overrides a colleague's."""
        return {name: arm for store in reversed(self.stores) for name, arm in store.baselines().items()}
