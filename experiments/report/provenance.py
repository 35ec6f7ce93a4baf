"""Which code made a table: the release that trained it, and the user's own augmenters."""

from collections.abc import Sequence
from typing import Any

from experiments.identity import digest
from experiments.results import ArmResults


def _versions(augmenter: Any) -> dict[str, str]:
    if not isinstance(augmenter, dict) or "_target_" not in augmenter:
        return {}
    if "_source_" in augmenter:
        return {augmenter["_target_"]: digest(augmenter["_source_"])[:8]}
    return {target: version for step in augmenter.get("steps", []) for target, version in _versions(step).items()}


def code_of(arms: Sequence[ArmResults]) -> dict[str, str]:
    """A hash of the source of each `_target_` that is not ours, in the finished runs."""
    augmenters = (result["identity"].get("augmenter") for arm in arms for result in arm.results)
    return {target: version for augmenter in augmenters for target, version in _versions(augmenter).items()}


def code_line(arms: Sequence[ArmResults]) -> str | None:
    releases = sorted({result["versions"]["simcse-ablations"] for arm in arms for result in arm.results})
    own = "".join(f"; {target} at source hash {version}" for target, version in code_of(arms).items())
    return f"Code: simcse-ablations {' / '.join(releases)}{own}" if releases else None
