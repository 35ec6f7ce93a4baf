"""Stand in for what the first study files lack, and what joining them needs: definitions, identities and all claims."""

from collections.abc import Sequence
from itertools import product

from experiments.config.keys import IDENTITY, as_hashed, role_of
from experiments.config.overrides import key_of
from experiments.config.specs import Claim
from experiments.records.archive import Archive, StudyFile
from experiments.records.run import Identity
from experiments.records.study import ArmRecord, StudyRecord


def identity_of(arm: ArmRecord, archive: Archive) -> Identity | None:
    """Return the arm's identity. A study file of release 0.1.0 lacks it, but each finished run has it."""
    results = (archive.cell(cell.id).result for cell in arm.cells)
    return arm.identity or next((result.identity for result in results if result), None)


def claims_of(records: Sequence[StudyRecord]) -> list[Claim]:
    """Return the claims of the study's latest YAML file. A file of release 0.1.0 has only its own arms' claims."""
    if records[-1].all_claims is not None:
        return records[-1].all_claims
    return list({claim.text: claim for record in records for claim in record.claims}.values())


def have_settings_alike(older: Sequence[StudyFile], newer: Sequence[StudyFile]) -> bool:
    """Compare the arms' settings in two groups of files, of which one has no definitions to compare."""
    typed = {frozenset(file.record.typed) for file in (*older, *newer)}
    pairs = product(older[0].record.runnable_arms, newer[0].record.runnable_arms)
    return len(typed) == 1 and any(_differ_only_as_defined(ours, theirs) for ours, theirs in pairs)


def _differ_only_as_defined(a: ArmRecord, b: ArmRecord) -> bool:
    """Whether every setting in which two arms differ is one that their own overrides set."""
    own = {key_of(override) for override in (*a.overrides, *b.overrides)}
    ours, theirs = as_hashed(a.settings), as_hashed(b.settings)
    keys = {key for key in ours | theirs if IDENTITY in role_of(key) or key.startswith("pairs.") or key == "model.name"}
    differing = {key for key in keys if ours.get(key) != theirs.get(key)}
    if "pairs" in own:
        differing = {key for key in differing if not key.startswith("pairs.")}
    return differing <= own and a.data.train.hash == b.data.train.hash
