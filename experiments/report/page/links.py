"""The names in the page's address, which still mean the same table and claim after more has been run."""

from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import JudgedClaim
from experiments.records.hashing import digest, slug


def lasting_names(study: StudyResults) -> list[str]:
    """Return every name that leads to this table and can never pass to another. A new link takes the first.

    The table's plain name can pass to a newer table, and each round of a search renames its study file. The time at
    which a command first ran survives both.
    """
    of_commands = [f"{slug(study.record.name)}-{digest(time)[:6]}" for time in study.first_runs]
    return [*of_commands, *(path.stem for path in study.files)]


def claim_name(claim: JudgedClaim) -> str:
    """Name a claim by its words, since its place moves when more arms let the study test other claims."""
    return digest([claim.text, claim.basis])[:6]


def link_to(study: StudyResults, claim: JudgedClaim | None = None) -> str:
    return f"#study={lasting_names(study)[0]}" + (f"&claim={claim_name(claim)}" if claim else "")
