"""Which code and data made a table, where names alone would not tell."""

from collections.abc import Iterable
from typing import Any

from experiments.records.hashing import digest
from experiments.records.run import Identity, Result
from experiments.records.study import StudyRecord


def source_hashes(identity: Identity) -> dict[str, str]:
    """For each `_target_` of a cell that is not ours, a hash of its source."""
    return _source_hashes(identity.get("augmenter"))


def _source_hashes(augmenter: Any) -> dict[str, str]:
    if not isinstance(augmenter, dict) or "_target_" not in augmenter:
        return {}
    if "_source_" in augmenter:
        return {augmenter["_target_"]: digest(augmenter["_source_"])[:8]}
    steps_of_chain = augmenter.get("steps", [])
    return {target: source for step in steps_of_chain for target, source in _source_hashes(step).items()}


def code_of(results: Iterable[Result]) -> dict[str, str]:
    """As `source_hashes`, of several runs. Where they disagree, the last one's stands."""
    return {target: source for result in results for target, source in source_hashes(result.identity).items()}


def data_of(study: StudyRecord) -> set[tuple[str, int, str]]:
    """The name, rows and content hash of each set that trains or selects."""
    sets = (facts for arm in study.runnable_arms for facts in (arm.data.train, arm.data.dev))
    return {(facts.name, facts.rows, facts.hash) for facts in sets}
