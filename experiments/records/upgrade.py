"""Bring the records of release 0.1.0 up to date.

That release counted a plug-in by the files that it might import, took any setting that named a file for that file
alone, and stored text from the environment as it was. Its runs keep their ids. Where a plug-in is still what it was by
those rules, their records get the identity that it has today.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, get_args

import numpy as np

from experiments.config import environment
from experiments.config.schema import flatten
from experiments.records.data import Gold, TaskFacts
from experiments.records.hashing import digest
from experiments.records.manifest import Manifest
from experiments.records.run import Identity, Moment, Result
from experiments.records.store import RunFolder, Store
from experiments.records.study import ArmRecord, StudyRecord
from simcse_core.errors import DamagedError

SECTION_OF = {"augmenter": "pairs", "method": "method"}


@dataclass(frozen=True)
class PlugIn:
    key: str  # in an identity
    typed: dict[str, Any]  # its `_target_` and settings, as a config holds them today
    identity: dict[str, Any]
    manifest: Manifest  # of what it reads as it is built
    rehearsed: Callable[[], Manifest]  # of what it reads in a few steps, which takes a moment
    users_modules: Callable[[], Mapping[str, str]]  # the name of each Python file of the user's, by its digest

    @property
    def settings(self) -> dict[str, Any]:
        """By dotted key."""
        return flatten(self.typed, f"{SECTION_OF[self.key]}.")

    def has_settings(self, stored: Mapping[str, Any]) -> bool:
        """A file may have moved since."""
        given = environment.expanded(self.settings)
        return all(_without_folders(stored.get(key)) == _without_folders(value) for key, value in given.items())

    def was(self, identity: Identity | None, settings: Mapping[str, Any]) -> bool:
        then = (identity or {}).get(self.key)
        return self.has_settings(settings) and self._is_same(then, self.identity, environment.expanded(self.typed))

    def _is_same(self, then: Any, now: Any, given: Any) -> bool:
        if then in (now, given):
            return True
        if isinstance(then, dict) and isinstance(now, dict) and then.keys() == now.keys():
            same_settings = (self._is_same(then[key], now[key], given.get(key)) for key in now if key != "_source_")
            return self._is_same_code(set(then.get("_source_", [])), set(now.get("_source_", []))) and all(
                same_settings
            )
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
    """It also gets a manifest, of what is there now, so that an edit from now on is seen."""
    if not (result.is_from_before_manifests and plug_in.was(result.identity, result.config.flat())):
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
    """`results` are by id."""

    def upgraded(arm: ArmRecord) -> ArmRecord:
        # Two arms could share a cell, if their settings named files of equal content. It belongs to the one that ran.
        stored = [results[cell.id] for cell in arm.cells if cell.id in results]
        is_its_own = all(plug_in.has_settings(result.config.flat()) for result in stored)
        identity = arm.identity or next((result.identity for result in stored), None)
        if not (identity and is_its_own and plug_in.was(identity, arm.settings)):
            return arm
        settings = plug_in.settings
        differs = {key: (settings.get(key, ours), papers) for key, (ours, papers) in arm.differs.items()}
        changes = {"settings": arm.settings | settings, "differs": differs}
        if identity[plug_in.key] != plug_in.identity:
            changes["identity"] = identity | {plug_in.key: plug_in.identity}
        return arm.model_copy(update=changes)

    return study if study.has_manifests else study.model_copy(update={"arms": list(map(upgraded, study.arms))})


def ids_by_identity(studies: Iterable[StudyRecord], results: Iterable[Result]) -> dict[str, str]:
    """The id of each stored cell, by the hash of its identity. The two differ only once a record has been upgraded."""
    arms = (arm for study in studies for arm in study.arms)
    of_arms = {
        digest(arm.identity | {"seed": cell.seed}): cell.id for arm in arms if arm.identity for cell in arm.cells
    }
    return of_arms | {digest(result.identity): result.id for result in results}


def without_leaked_scores(result: Result, wanted: Mapping[str, TaskFacts]) -> Result:
    """That release let the probe learn from rows that it was scored on. Such a task is scored anew."""
    leaked = {name for name, facts in result.data.tests.items() if facts.items_learnt}
    return result.for_tests({name: facts for name, facts in wanted.items() if name in leaked})


def with_held_out_accuracy(result: Result, run: RunFolder) -> Result:
    """That release chose a `pairs` task's threshold on the pairs that it scored. The cosines are enough to redo it."""
    tasks = {result.dev_set: result.data.dev} | result.data.tests
    of_pairs = [name for name, facts in tasks.items() if facts.kind == "pairs" and name in result.beside]
    if not of_pairs or not result.is_from_before_manifests:
        return result
    from simcse_core.evaluation.pairs import held_out_accuracy

    arrays, store = run.arrays(), Store(run.path.parents[1])

    def mended(scores: dict[str, float], task: str, array: str) -> dict[str, float]:
        """Without the accuracy, where the labels or the cosines are not at hand."""
        others = {metric: value for metric, value in scores.items() if metric != "accuracy"}
        with suppress(DamagedError):
            if scores and array in arrays and (gold := Gold.read(store.gold_path(tasks[task].hash))):
                return others | {"accuracy": held_out_accuracy(arrays[array], np.array(gold.gold))}
        return others

    beside, changes = dict(result.beside), dict[str, Any]()
    for task in of_pairs:
        beside[task] = mended(beside[task], task, f"{'best' if task == result.dev_set else task}.predictions")
    for moment in get_args(Moment) if result.dev_set in of_pairs else ():
        evaluation = result.at(moment)
        array = f"{'best' if evaluation == result.best else moment}.predictions"
        changes[moment] = evaluation.model_copy(update={"beside": mended(evaluation.beside, result.dev_set, array)})
    upgraded = result.model_copy(update=changes | {"beside": beside})
    return upgraded.model_copy(update={"checksum": upgraded.digest_of_scores()})
