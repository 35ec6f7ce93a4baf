"""confirm=N: the round after a search, in which its winner and the baseline are trained on fresh seeds."""

import logging
from dataclasses import replace

from experiments.analysis.studies import table_with
from experiments.planning import confirmation
from experiments.planning.cells import make_cell
from experiments.planning.confirmation import BASELINE, WINNER
from experiments.planning.jobs import Job
from experiments.planning.plan import Arm, Study
from experiments.planning.prepare import Prepared
from experiments.records.archive import Archive
from experiments.records.run import hash_of_job
from experiments.records.study import Confirmation
from experiments.running.rounds import Round, Rounds
from experiments.running.session import Session

log = logging.getLogger(__name__)


def check_confirmation(session: Session, search: Study) -> None:
    """Prepare it with the first point as the winner, so that a missing test set, say, is reported before the search."""
    if search.confirm:
        session.prepare([_planned(session, search, search.arms[0].overrides)])


def confirmation_round(session: Session, search: Study, ran: Prepared) -> Rounds:
    if not search.confirm:
        return
    table = table_with(ran.record, Archive([session.store.root]))  # an earlier command may have added a better point
    points, ours = [arm for arm in table.arms if arm.cells], {job.arm for job in ran.jobs}
    means = {point.name: point.final_dev for point in points if point.final_dev is not None}
    if means and all(point.has_ended for point in points if point.name in ours):
        winner = max(means, key=lambda name: means[name])
    elif session.assumes:
        winner = _assumed_winner(session, search, ran)
    else:
        why = "a cell of the search failed" if means else "no point of the search has a score"
        log.error(f"No winner is confirmed, since {why}.")
        return
    overrides = next(point.record.overrides for point in points if point.name == winner)
    found = Confirmation(keys=ran.record.swept_keys, points=len(points), seeds=table.record.seeds, scores={})
    study = _planned(session, search, overrides, found)

    by_job = {hash_of_job(point.record.identity or {}): means.get(point.name) for point in points}
    scores = {WINNER: means.get(winner), BASELINE: by_job.get(_job_of(session, study, study.arms[-1]))}
    yield Round(session.prepare([replace(study, confirms=found.model_copy(update={"scores": scores}))]))


def _assumed_winner(session: Session, search: Study, ran: Prepared) -> str:
    """For a dry run. The least work follows if the baseline's own point wins, since one arm is then trained."""
    alone = _planned(session, search, [])
    baseline, is_least = _job_of(session, alone, alone.arms[0]), session.assumes == "least"

    def merit(job: Job) -> tuple[bool, float]:
        return (hash_of_job(job.cell.identity) == baseline) == is_least, session.assumed_merit(job.cell)

    return max(ran.jobs, key=merit).arm


def _planned(session: Session, search: Study, winner: list[str], found: Confirmation | None = None) -> Study:
    study = confirmation.confirmation_of(session.request.composer, search, winner, found)
    are_equal = len({_job_of(session, study, arm) for arm in study.arms}) == 1
    return confirmation.with_baseline_alone(study) if are_equal else study


def _job_of(session: Session, study: Study, arm: Arm) -> str:
    config = study.configs(arm)[0]
    return hash_of_job(make_cell(config, session.loader.load(config)).identity)
