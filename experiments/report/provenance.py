"""What made a table: the release that trained it, the user's own augmenters, the data and the processors."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from experiments.identity import digest
from experiments.results import ArmResults
from experiments.store import Record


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


def data_of(study: Record) -> set[tuple[str, int, str]]:
    """The name, rows and content hash of each set that trains or selects."""
    sets = (arm["data"][role] for arm in study["arms"] if arm["cells"] for role in ("train", "dev"))
    return {(facts["name"], facts["rows"], facts["hash"]) for facts in sets}


def namesake_lines(study: Record, others: set[tuple[str, int, str]]) -> list[str]:
    """A caption names data by its name and rows, which an edit may leave as they were."""
    own = data_of(study)
    ambiguous = {(name, rows) for name, rows, _ in others - own}
    return [
        f"{name} has content hash {content[:8]} here: another table read other data of that name and size"
        for name, rows, content in sorted(own)
        if (name, rows) in ambiguous
    ]


def processors_line(arms: Sequence[ArmResults]) -> str | None:
    machines = (result["hardware"] for arm in arms for result in arm.results)
    runs = Counter(machine["cpu"] if machine["device"] == "cpu" else machine["device"] for machine in machines)
    counted = "; ".join(f"{count} on {name}" for name, count in sorted(runs.items()))
    return f"The runs used different processors, which adds noise to their gaps: {counted}" if len(runs) > 1 else None
