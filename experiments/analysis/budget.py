"""Where a search spent its steps and seeds: the curves of a pruned search, and the rounds of seeds=auto."""

from collections import defaultdict
from collections.abc import Sequence

from experiments.analysis.looks import schedule
from experiments.analysis.rows import Row
from experiments.analysis.scores import Spread
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import JudgedClaim


def pruning_rows(study: StudyResults) -> list[Row]:
    """Return each point's mean on dev at each evaluation, if prune=true has stopped any.

    A point that is still in the race is given up to the latest comparison, which all its seeds have reached.
    """
    stops = [arm.stopped_at for arm in study.variants if arm.stopped_at]
    rows = []
    for arm in study.variants if stops else ():
        until = arm.stopped_at or (max(stops) if arm.unfinished else arm.record.steps)
        by_step = defaultdict(list)
        for cell in arm.cells:
            for row in cell.folder.history_so_far() if cell.folder else ():
                if row.is_evaluated and row.step <= until:
                    by_step[row.step].append(row.dev)
        fate = "stopped" if arm.stopped_at else "failed" if arm.has_failed_seeds else "went on"
        point = {"point": arm.label, "fate": fate, "stopped_at": arm.stopped_at}
        whole = {step: scores for step, scores in sorted(by_step.items()) if len(scores) == len(arm.cells)}
        rows += [point | {"step": step, "dev": Spread(scores).mean} for step, scores in whole.items()]
    return rows


def round_rows(study: StudyResults, claims: Sequence[JudgedClaim]) -> list[Row]:
    """Return a row for each count of seeds that seeds=auto has gone up to, with the arms that it took there."""
    rows, before = [], 0
    for count in schedule(study.record.max_seeds) if study.record.max_seeds else ():
        added = {arm.label: arm.cells[before:count] for arm in study.variants if arm.cells[before:count]}
        if not added:
            break
        cells = [cell for own in added.values() for cell in own]
        judged = [f"{claim.text} ({claim.verdict})" for claim in claims if before < _most_seeds(claim) <= count]
        row = {"seeds": count, "arms": ", ".join(added), "claims": "; ".join(judged)}
        rows.append(row | {"cells": len(cells), "finished": sum(cell.state == "done" for cell in cells)})
        before = count
    return rows


def _most_seeds(claim: JudgedClaim) -> int:
    return max((one.difference.seeds for one in claim.comparisons if one.difference), default=0)
