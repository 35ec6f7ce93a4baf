"""Upgrade the stored records that bear on a command's cells. They are written back only if the command trains."""

from collections.abc import Callable
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from experiments.config import environment
from experiments.inputs.loader import Loader
from experiments.inputs.plug_ins import fingerprints, manifests
from experiments.inputs.plug_ins.recording import Recording
from experiments.planning.cells import Cell
from experiments.planning.upgrade import misread, plug_ins
from experiments.records.base import Record
from experiments.records.hashing import digest
from experiments.records.run import Result, hash_of_job, is_users_own
from experiments.records.study import StudyRecord

MOST_FILES_SEARCHED = 20_000  # for the modules of a run that has no manifest


class Upgrader:
    def __init__(self, loader: Loader, rehearse: Callable[[Cell], Recording]) -> None:
        self.loader, self.rehearse = loader, rehearse
        self.earlier_ids: dict[str, str] = {}  # of the cells that were upgraded, by the hash of today's identity
        self._unwritten: dict[Path, Record] = {}
        self._plug_ins_seen: set[str] = set()

    def upgrade_for(self, cell: Cell, results: dict[Path, Result], studies: dict[Path, StudyRecord]) -> None:
        """Replace each record in `results` and `studies` that 0.1.0 stored of this cell's model or plug-ins."""
        inputs = self.loader.load(cell.config)
        if inputs.model.is_from_library:
            self._check_for_misreading(cell, results)
        for key, recording in inputs.recordings.items():
            identity = cell.identity.get(key)
            if is_users_own(identity) or (identity and environment.variables_in(cell.config.plug_ins[key])):
                self._upgrade_plug_in(cell, key, recording, results, studies)

    def write(self) -> dict[Path, Record]:
        """Write the upgraded records, and return them."""
        written, self._unwritten = self._unwritten, {}
        for path, record in written.items():
            record.write(path)
        return written

    def _check_for_misreading(self, cell: Cell, results: dict[Path, Result]) -> None:
        for path, result in results.items():
            if result.identity["model"] == cell.identity["model"] and misread.is_unchecked(result):
                found = misread.checked(result, self.loader)
                is_the_same_job = hash_of_job(result.identity) == hash_of_job(cell.identity)
                if found.misread is None and is_the_same_job:  # its files have moved to where this cell has them
                    tests = [name for name in cell.tasks if name in result.data.tests]
                    found = misread.judged(result, cell.config, tests, self.loader)
                results[path] = self._unwritten[path] = found

    def _upgrade_plug_in(
        self, cell: Cell, key: str, recording: Recording, results: dict[Path, Result], studies: dict[Path, StudyRecord]
    ) -> None:
        typed, identity, user_code = cell.config.plug_ins[key], cell.identity[key], self.loader.user_code
        if (seen := digest([typed, identity])) in self._plug_ins_seen:
            return
        self._plug_ins_seen.add(seen)
        manifest = manifests.of(user_code, recording)
        rehearsed = cache(lambda: manifests.of(user_code, self.rehearse(cell)))
        plug_in = plug_ins.PlugIn(key, typed, identity, manifest, rehearsed, lambda: self._users_modules)
        results_by_id = {result.id: result for result in results.values()}
        for path, study in studies.items():
            if (upgraded_study := plug_ins.study_with(plug_in, study, results_by_id)) != study:
                studies[path] = self._unwritten[path] = upgraded_study
        for path, result in results.items():
            if (upgraded_result := plug_ins.result_with(plug_in, result)) != result:
                results[path] = self._unwritten[path] = upgraded_result
        self.earlier_ids = plug_ins.ids_by_identity(studies.values(), results.values())

    @cached_property
    def _users_modules(self) -> dict[str, str]:
        user_code = self.loader.user_code
        folders = dict.fromkeys([*user_code.folders, *(path.parent for path in user_code.texts)])
        files = (path for folder in folders for path in islice(fingerprints.files_under(folder), MOST_FILES_SEARCHED))
        modules = (path for path in files if path.suffix == ".py")
        return {fingerprints.of_file(path): manifests.name_of(user_code, path) for path in modules}
