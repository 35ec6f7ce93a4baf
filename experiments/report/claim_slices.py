"""The slices that a report shows: those of each claim's deciding comparison."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from experiments.analysis.scores import GEOMETRY
from experiments.analysis.slice_comparing import Predictions, Slicer, default_set
from experiments.analysis.studies import StudyResults
from experiments.analysis.untrained import untrained_of
from experiments.analysis.verdicts import JudgedClaim
from experiments.config.specs import UNTRAINED
from experiments.records.run import Moment
from experiments.report.slice_table import slice_table
from experiments.report.table import Table
from simcse_core.errors import DamagedError, InputError

MOST_COMPARISONS = 4  # in one study, since each takes longer than all its verdicts


def slices_of_claims(study: StudyResults, claims: Sequence[JudgedClaim]) -> list[Table | None]:
    """Return a table for each claim, or None. With too many comparisons, those with the largest gaps are sliced.

    A claim on an average of test sets is sliced on dev. One on alignment or uniformity has no slices.
    """
    arms = {arm.name: arm for arm in study.arms}

    def asked(claim: JudgedClaim) -> tuple[str, Moment, tuple[str, str]] | None:
        metric, at = claim.measured
        if metric in GEOMETRY or claim.deciding.difference is None:
            return None
        return metric if metric in ("dev", *study.record.tests) else default_set(study), at, claim.deciding.arms

    @cache
    def slicer_of(on: str, at: Moment) -> Slicer:
        return Slicer(Predictions(study, on), at)

    def table_of(on: str, at: Moment, names: tuple[str, str]) -> Table | None:
        first = arms[names[0]]
        second = untrained_of(study, first) if names[1] == UNTRAINED else arms[names[1]]
        with suppress(DamagedError, InputError):
            if (sliced := slicer_of(on, at).compare(first, second)).slices:
                return slice_table(slicer_of(on, at), sliced, first.label, second.label)
        return None

    by_gap = sorted(claims, key=lambda claim: abs(claim.deciding.mean or 0), reverse=True)
    chosen = list(dict.fromkeys(filter(None, map(asked, by_gap))))[:MOST_COMPARISONS]
    tables = {one: table_of(*one) for one in chosen}
    return [tables.get(one) if (one := asked(claim)) else None for claim in claims]
