"""Which code and data made a table, where names alone would not tell."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from experiments.config.overrides import key_of
from experiments.config.schema import flatten
from experiments.identity import is_of_a_plug_in
from experiments.records.hashing import digest
from experiments.records.manifest import Manifest
from experiments.records.run import Identity, Result
from experiments.records.study import ArmRecord, StudyRecord

OUR_CODE = "simcse-ablations"


def source_hashes(identity: Identity) -> dict[str, str]:
    """Return a hash of the source of each user's plug-in that a cell runs, by its `_target_`."""
    return _source_hashes(identity.get("augmenter")) | _source_hashes(identity.get("method"))


def _source_hashes(plug_in: Any) -> dict[str, str]:
    if not isinstance(plug_in, dict) or "_target_" not in plug_in:
        return {}
    if "_source_" in plug_in:
        return {plug_in["_target_"]: digest(plug_in["_source_"])[:8]}
    steps_of_chain = plug_in.get("steps", [])
    return {target: source for step in steps_of_chain for target, source in _source_hashes(step).items()}


def code_of(results: Iterable[Result]) -> dict[str, str]:
    """Merge the `source_hashes` of several runs. Where they disagree, the last run's hash is kept."""
    return {target: source for result in results for target, source in source_hashes(result.identity).items()}


def edits_of(identity: Identity) -> dict[str, str]:
    """Return one hash for the edits to our files that every cell runs, and one for each edited plug-in of ours."""
    edits = dict(identity.get("edits", {}))
    of_plug_ins = {file: edits.pop(file) for file in list(edits) if is_of_a_plug_in(file)}
    return {OUR_CODE: digest(edits), **of_plug_ins}


def versions_read(results: Iterable[Result]) -> dict[str, str]:
    """Return a hash or version of all the code and files that these runs read, by name. The last run's is kept."""
    found: dict[str, str] = {}
    for result in results:
        found |= source_hashes(result.identity) | edits_of(result.identity) | (result.manifest or Manifest()).entries
    return found


def superseded(results: Iterable[Result]) -> set[str]:
    """Return the ids of the runs that read a file or package of which a later run read another version."""
    oldest_first = sorted(results, key=lambda result: result.finished)
    latest = {name: value for result in oldest_first for name, value in (result.manifest or Manifest()).entries.items()}
    return {one.id for one in oldest_first if one.manifest and not one.manifest.entries.items() <= latest.items()}


def data_of(study: StudyRecord) -> set[tuple[str, int, str]]:
    """Return the name, rows and content hash of each training set and dev set."""
    sets = (facts for arm in study.runnable_arms for facts in (arm.data.train, arm.data.dev))
    return {(facts.name, facts.rows, facts.hash) for facts in sets}


def contents_used(arm: ArmRecord, identity: Identity) -> Iterator[tuple[tuple[object, ...], object]]:
    """Yield each thing that the arm's settings name, such as a model or a corpus, with the content that it had."""
    for name, pairs in arm.data.tests.items():
        yield ("test set", name), pairs.hash
    if arm.steps:
        train = arm.data.train
        yield ("corpus", train.name, train.columns), train.hash
        if arm.method != "sbert":  # which has no negatives
            yield ("masked", train.name, train.hash, arm.settings["pairs.source"]), arm.masks_false_negatives
        if not any(key_of(override).startswith("data.") for override in arm.overrides):
            yield ("source", arm.settings["pairs.source"]), train.origin
    if "model" in identity:
        yield ("model", PurePath(arm.settings["model.name"]).name), identity["model"]
    for key in ("precision", "processes", "result_version"):
        if key in identity:
            yield (key,), identity[key]
    for target, source in source_hashes(identity).items():
        yield ("code", target), source
    for name, edit in edits_of(identity).items() if identity else ():
        yield ("code", name), edit
    for name, content in _files_named(arm.settings, flatten(identity.get("augmenter") or {}, "pairs.")):
        yield ("augmenter's file", PurePath(name).name), content
    for name, content in _files_named(arm.settings, flatten(identity.get("method") or {}, "method.")):
        yield ("method's file", PurePath(name).name), content
    if arm.data.post:
        yield ("fitted on", arm.data.post.name, arm.settings["post.sentences"]), arm.data.post.hash


def _files_named(typed: object, hashed: object) -> Iterator[tuple[str, str]]:
    """Yield each file or model that a plug-in's settings name, with the hash that its identity has in that place."""
    if isinstance(typed, dict) and isinstance(hashed, dict):
        for key in typed.keys() & hashed.keys():
            yield from _files_named(typed[key], hashed[key])
    elif isinstance(typed, list) and isinstance(hashed, list):
        for pair in zip(typed, hashed, strict=False):
            yield from _files_named(*pair)
    elif isinstance(typed, str) and isinstance(hashed, str) and typed != hashed:
        yield typed, hashed
