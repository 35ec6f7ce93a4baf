"""Settle a cell's id against the runs that are stored already.

An identity names a job. What the job reads beyond that is known only once it has run, and stands in each run's
manifest. So the stored runs of one job may be of several versions. A cell takes the version whose manifests still hold,
and otherwise starts a new one, under `identity["reads"]`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar

from experiments.config import environment
from experiments.inputs import Inputs, fingerprints
from experiments.inputs.recording import Recording
from experiments.planning import misread
from experiments.planning.cells import Cell, read_while_planning
from experiments.records import upgrade
from experiments.records.base import Record
from experiments.records.hashing import digest
from experiments.records.manifest import Manifest
from experiments.records.run import Identity, Result, apart_from_seed, has_code_of_a_user, is_users_own
from experiments.records.store import Store
from experiments.records.study import StudyRecord
from simcse_core.errors import InputError

R = TypeVar("R", bound=Record)
MOST_FILES_SEARCHED = 20_000  # for the modules of a run that has no manifest


class StoredRuns:
    """The folder as it was when a command first needed it, so that the command's ids never change as it runs."""

    def __init__(self, store: Store, inputs: Inputs, rehearse: Callable[[Cell], Recording]) -> None:
        self.store, self.inputs, self.rehearse = store, inputs, rehearse
        self._settled: dict[str, Identity] = {}  # what each job adds to its identity
        self._upgraded: dict[Path, Record] = {}
        self._plug_ins_seen: set[str] = set()
        self._earlier_ids: dict[str, str] = {}

    def settle(self, cell: Cell) -> Cell:
        specs = cell.config.plug_ins
        is_from_library = self.inputs.models.facts(cell.config).is_from_library
        if not (has_code_of_a_user(cell.identity) or environment.variables_in(specs) or is_from_library):
            return cell
        if is_from_library:
            self._check_for_misreading(cell)
        for key, recording in read_while_planning(cell.config, self.inputs).items():
            if is_users_own(identity := cell.identity.get(key)) or (identity and environment.variables_in(specs[key])):
                self._upgrade(cell, key, recording)
        if (job := _job_of(cell.identity)) not in self._settled:
            self._settled[job] = self._version_of(job)
        identity = cell.identity | self._settled[job]
        return replace(cell, identity=identity, id=self._earlier_ids.get(digest(identity), digest(identity)))

    def _version_of(self, job: str) -> Identity:
        manifests: dict[str | None, list[Manifest]] = defaultdict(list)
        misread_versions = set()
        for result in self._results.values():
            if _job_of(result.identity) == job:
                manifests[result.identity.get("reads")].append(result.manifest or Manifest())
                if result.misread:
                    misread_versions.add(result.identity.get("reads"))
        changed: dict[str, str] = {}
        for version, of_version in manifests.items():
            distinct = {manifest.model_dump_json(): manifest for manifest in of_version}.values()
            changes = {
                name: now for manifest in distinct for name, now in self.inputs.manifests.changes(manifest).items()
            }
            if not changes and version not in misread_versions:
                return {"reads": version} if version else {}
            changed |= changes
        return {"reads": digest([changed, sorted(map(str, manifests))])} if manifests else {}

    def _check_for_misreading(self, cell: Cell) -> None:
        for path, result in self._results.items():
            if result.identity["model"] == cell.identity["model"] and misread.is_unchecked(result):
                found = misread.checked(result, self.inputs)
                if found.misread is None and _job_of(result.identity) == _job_of(cell.identity):  # its files have moved
                    tests = [name for name in cell.tasks if name in result.data.tests]
                    found = result.model_copy(update={"misread": misread.why(cell.config, tests, self.inputs)})
                self._results[path] = self._upgraded[path] = found

    def _upgrade(self, cell: Cell, key: str, recording: Recording) -> None:
        """Give a plug-in today's identity in the records of an earlier release. Their cells keep their ids."""
        typed, identity, manifests = cell.config.plug_ins[key], cell.identity[key], self.inputs.manifests
        if (seen := digest([typed, identity])) in self._plug_ins_seen:
            return
        rehearsed = cache(lambda: manifests.of(self.rehearse(cell)))
        plug_in = upgrade.PlugIn(key, typed, identity, manifests.of(recording), rehearsed, lambda: self._users_modules)
        self._plug_ins_seen.add(seen)
        trained_as = {result.id: result for result in self._results.values()}
        for path, study in self._studies.items():
            if (upgraded_study := upgrade.study_with(plug_in, study, trained_as)) != study:
                self._studies[path] = self._upgraded[path] = upgraded_study
        for path, result in self._results.items():
            if (upgraded := upgrade.result_with(plug_in, result)) != result:
                self._results[path] = self._upgraded[path] = upgraded
        self._earlier_ids = upgrade.ids_by_identity(self._studies.values(), self._results.values())

    def write_upgrades(self) -> dict[Path, Record]:
        """Returns what it wrote. This is no part of `settle`, since a dry run writes nothing."""
        upgraded, self._upgraded = self._upgraded, {}
        for path, record in upgraded.items():
            record.write(path)
        return upgraded

    @cached_property
    def _results(self) -> dict[Path, Result]:
        return dict(_readable(Result, [folder.result_file for folder in self.store.folders()]))

    @cached_property
    def _studies(self) -> dict[Path, StudyRecord]:
        return dict(_readable(StudyRecord, self.store.study_files()))

    @cached_property
    def _users_modules(self) -> dict[str, str]:
        user_code = self.inputs.user_code
        folders = dict.fromkeys([*user_code.folders, *(path.parent for path in user_code.texts)])
        files = (path for folder in folders for path in islice(fingerprints.files_under(folder), MOST_FILES_SEARCHED))
        modules = (path for path in files if path.suffix == ".py")
        return {fingerprints.of_file(path): self.inputs.manifests.name_of(path) for path in modules}


def _job_of(identity: Identity) -> str:
    return digest(apart_from_seed(identity) | {"reads": None})


def _readable(kind: type[R], paths: list[Path]) -> Iterator[tuple[Path, R]]:
    for path in paths:
        with suppress(InputError, OSError):  # a cell that needs it will say what is wrong with it
            if record := kind.read(path):
                yield path, record
