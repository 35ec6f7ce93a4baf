"""Settle a cell's id against the runs that are stored already.

An identity names a job. What the job reads beyond that is known only once it has run, and stands in each run's
manifest. So the stored runs of one job may be of several versions. A cell takes the version whose manifests still hold,
and otherwise starts a new one, under `identity["reads"]`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from experiments.config import environment
from experiments.inputs.loader import Loader
from experiments.inputs.plug_ins import manifests
from experiments.inputs.plug_ins.recording import Recording
from experiments.planning.cells import Cell
from experiments.planning.upgrade.upgrader import Upgrader
from experiments.records.base import Record
from experiments.records.hashing import digest
from experiments.records.manifest import Manifest
from experiments.records.run import Identity, Result, has_users_code, hash_of_job
from experiments.records.store import Store
from experiments.records.study import StudyRecord
from simcse_core.errors import InputError

R = TypeVar("R", bound=Record)


class StoredRuns:
    """The folder as it was when a command first needed it, so that the command's ids never change as it runs."""

    def __init__(self, store: Store, loader: Loader, rehearse: Callable[[Cell], Recording]) -> None:
        self.store, self.loader = store, loader
        self._upgrader = Upgrader(loader, rehearse)
        self._versions: dict[str, Identity] = {}  # what each job adds to its identity, by the job's hash

    def settle(self, cell: Cell) -> Cell:
        """Return the cell with the id of its version. Only a cell with a user's code or model can have several."""
        reads_environment = environment.variables_in(cell.config.plug_ins)
        if not (has_users_code(cell.identity) or reads_environment or cell.model_is_from_library):
            return cell
        self._upgrader.upgrade_for(cell, self._results, self._studies)
        if (job := hash_of_job(cell.identity)) not in self._versions:
            self._versions[job] = self._version_of(job)
        identity = cell.identity | self._versions[job]
        return replace(cell, identity=identity, id=self._upgrader.earlier_ids.get(digest(identity), digest(identity)))

    def write_upgrades(self) -> dict[Path, Record]:
        """Write the records that `settle` upgraded, and return them. A dry run does not call this."""
        return self._upgrader.write()

    def _version_of(self, job: str) -> Identity:
        by_version: dict[str | None, list[Manifest]] = defaultdict(list)
        misread_versions = set()
        for result in self._results.values():
            if hash_of_job(result.identity) == job:
                by_version[result.identity.get("reads")].append(result.manifest or Manifest())
                if result.misread:
                    misread_versions.add(result.identity.get("reads"))
        changed: dict[str, str] = {}
        for version, of_version in by_version.items():
            distinct = {manifest.model_dump_json(): manifest for manifest in of_version}.values()
            changes = {
                name: now
                for manifest in distinct
                for name, now in manifests.changes(self.loader.user_code, manifest).items()
            }
            if not changes and version not in misread_versions:
                return {"reads": version} if version else {}
            changed |= changes
        return {"reads": digest([changed, sorted(map(str, by_version))])} if by_version else {}

    @cached_property
    def _results(self) -> dict[Path, Result]:
        return dict(_readable(Result, [folder.result_file for folder in self.store.folders()]))

    @cached_property
    def _studies(self) -> dict[Path, StudyRecord]:
        return dict(_readable(StudyRecord, self.store.study_files()))


def _readable(kind: type[R], paths: list[Path]) -> Iterator[tuple[Path, R]]:
    for path in paths:
        with suppress(InputError, OSError):  # a cell that needs it will say what is wrong with it
            if record := kind.read(path):
                yield path, record
