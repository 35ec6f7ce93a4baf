"""Give the plug-ins in the records of release 0.1.0 the identities that they have today.

That release counted a plug-in by the files that it might import, took any setting that named a file for that file
alone, and stored text from the environment as it was. A record is upgraded if its plug-in is unchanged by those rules.
Its cell keeps its id.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from experiments.config import environment
from experiments.config.schema import flatten
from experiments.records.hashing import digest
from experiments.records.manifest import Manifest
from experiments.records.run import Identity, Result
from experiments.records.study import ArmRecord, StudyRecord

SECTION_OF = {"augmenter": "pairs", "method": "method"}


@dataclass(frozen=True)
class PlugIn:
    key: str  # "augmenter" or "method"
    typed: dict[str, Any]  # its `_target_` and settings, as a config holds them today
    identity: dict[str, Any]
    manifest: Manifest  # of what it reads as it is built
    rehearsed: Callable[[], Manifest]  # of what it reads in a few steps, which takes a moment
    users_modules: Callable[[], Mapping[str, str]]  # the name of each Python file of the user's, by its digest

    @property
    def settings(self) -> dict[str, Any]:
        return flatten(self.typed, f"{SECTION_OF[self.key]}.")

    def has_settings(self, stored: Mapping[str, Any]) -> bool:
        """Whether these stored settings are the plug-in's. Paths count by their last part, since files move."""
        given = environment.expanded(self.settings)
        return all(_without_folders(stored.get(key)) == _without_folders(value) for key, value in given.items())

    def is_the_one_in(self, identity: Identity | None, settings: Mapping[str, Any]) -> bool:
        then = (identity or {}).get(self.key)
        return self.has_settings(settings) and self._is_same(then, self.identity, environment.expanded(self.typed))

    def _is_same(self, then: Any, now: Any, given: Any) -> bool:
        if then in (now, given):
            return True
        if isinstance(then, dict) and isinstance(now, dict) and then.keys() == now.keys():
            is_same_code = self._is_same_code(set(then.get("_source_", [])), set(now.get("_source_", [])))
            settings = (key for key in now if key != "_source_")
            return is_same_code and all(self._is_same(then[key], now[key], given.get(key)) for key in settings)
        if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
            return all(map(self._is_same, then, now, given))
        return isinstance(now, str) and now.startswith(f"{then}-")  # a file's digest, now followed by that of its name

    def _is_same_code(self, then: set[str], now: set[str]) -> bool:
        """That release missed some modules that are loaded, and counted some that are loaded late or never."""
        return then <= now or (now <= then and then - now <= self.users_modules().keys())


def _without_folders(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_folders, value))
    return PurePath(value).name if isinstance(value, str) else value


def result_with(plug_in: PlugIn, result: Result) -> Result:
    """Upgrade the result if it ran this plug-in. It gets a manifest, so that later edits are seen."""
    if not (result.is_from_before_manifests and plug_in.is_the_one_in(result.identity, result.config.flat())):
        return result
    not_loaded = _sources_in(result.identity[plug_in.key]) - _sources_in(plug_in.identity)
    may_load = Manifest(files={plug_in.users_modules()[source]: source for source in sorted(not_loaded)}, adopted=True)
    manifest = plug_in.manifest.plus(may_load).plus(result.manifest or plug_in.rehearsed())
    section = SECTION_OF[plug_in.key]
    config = result.config.replace(**{section: getattr(result.config, section).replace(**plug_in.typed)})
    identity = result.identity | {plug_in.key: plug_in.identity}
    return result.model_copy(update={"config": config, "identity": identity, "manifest": manifest})


def _sources_in(identity: dict[str, Any]) -> set[str]:
    chained = identity["steps"] if identity["_target_"] == "augment.Chain" else []
    return set(identity.get("_source_", [])).union(*map(_sources_in, chained))


def study_with(plug_in: PlugIn, study: StudyRecord, results: Mapping[str, Result]) -> StudyRecord:
    """Upgrade the arms that ran this plug-in. `results` has the stored runs, by id."""

    def upgraded(arm: ArmRecord) -> ArmRecord:
        # Two arms could share a cell, if their settings named files of equal content. It belongs to the one that ran.
        stored = [results[cell.id] for cell in arm.cells if cell.id in results]
        is_its_own = all(plug_in.has_settings(result.config.flat()) for result in stored)
        identity = arm.identity or next((result.identity for result in stored), None)
        if not (identity and is_its_own and plug_in.is_the_one_in(identity, arm.settings)):
            return arm
        settings = plug_in.settings
        differs = {key: (settings.get(key, ours), papers) for key, (ours, papers) in arm.differs.items()}
        changes = {"settings": arm.settings | settings, "differs": differs}
        if identity[plug_in.key] != plug_in.identity:
            changes["identity"] = identity | {plug_in.key: plug_in.identity}
        return arm.model_copy(update=changes)

    return study if study.has_manifests else study.model_copy(update={"arms": list(map(upgraded, study.arms))})


def ids_by_identity(studies: Iterable[StudyRecord], results: Iterable[Result]) -> dict[str, str]:
    """Return each stored cell's id, by the hash of its identity. The two differ only in an upgraded record."""
    arms = (arm for study in studies for arm in study.arms)
    of_arms = {
        digest(arm.identity | {"seed": cell.seed}): cell.id for arm in arms if arm.identity for cell in arm.cells
    }
    return of_arms | {digest(result.identity): result.id for result in results}
