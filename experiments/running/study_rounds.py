"""The rounds of studies and sweeps: any tuning first, then the table, with more seeds while seeds=auto asks."""

import logging
from collections.abc import Generator, Sequence
from dataclasses import replace

from experiments.analysis import more_seeds
from experiments.analysis.arms import ArmResults
from experiments.analysis.recommending import chosen_arm
from experiments.analysis.studies import table_with
from experiments.config.specs import UNTRAINED
from experiments.planning import adapting, tuning
from experiments.planning.plan import Arm, Study
from experiments.planning.prepare import Prepared
from experiments.records.archive import Archive
from experiments.records.study import ArmRecord, StudyRecord
from experiments.running.confirming import check_confirmation, confirmation_round
from experiments.running.pruning import Halving
from experiments.running.rounds import Round, Rounds
from experiments.running.session import Session

log = logging.getLogger(__name__)

NO_MORE_SEEDS = "every comparison is settled, or out of the reach of max_seeds. No more seeds are added."


def study_rounds(session: Session, studies: Sequence[Study]) -> Rounds:
    if studies[0].kind == "sweep" and (studies[0].prune or studies[0].confirm):  # a command has at most one sweep
        yield from _search_by_grid(session, studies[0])
        return
    with session.progress.waiting("Checking the data and the model"):
        studies = [adapting.fitted(study, session.loader) for study in studies]
    final = list(studies)
    if tuned := {i: study for i, study in enumerate(studies) if study.tuning}:
        # Check the table now, so that a missing test set, say, is reported before any time is spent.
        session.prepare([tuning.at_first_points(study) if study.tuning else study for study in studies])
        searches = session.prepare([tuning.search_of(study) for study in tuned.values()])
        searches = yield from _searching(session, searches, any(study.prune for study in studies), is_result=False)
        for (i, study), search in zip(tuned.items(), searches, strict=True):
            final[i] = _after_search(session, study, search)
    if session.failures:  # these explain a study that has no arm left to run, and they will be reported
        final = [study for study in final if not all(arm.not_run for arm in study.arms)]
    tables = yield from _growing(session, final)
    kept = [_with_its_best_model(session, table) for table in tables]
    if kept != tables:
        yield Round(kept, replaces_previous=True)


def _search_by_grid(session: Session, sweep: Study) -> Rounds:
    prepared = session.prepare([tuning.scored_only_on_dev(sweep) if sweep.confirm else sweep])
    check_confirmation(session, sweep)
    [search] = yield from _searching(session, prepared, sweep.prune, is_result=True)
    yield from confirmation_round(session, sweep, search)


def _searching(
    session: Session, searches: list[Prepared], prune: bool, is_result: bool
) -> Generator[Round, None, list[Prepared]]:
    """Run the searches, and return them with any stops recorded."""
    rungs = Halving(session).rounds(searches) if prune else [searches]
    for i, searches in enumerate(rungs):
        yield Round(searches, replaces_previous=i > 0, is_result=is_result)
    return searches


def _after_search(session: Session, study: Study, search: Prepared) -> Study:
    """Return the study with each arm at the point that won its search."""
    archive, scores = Archive([session.store.root]), tuning.SearchScores({}, {})
    for record in search.record.arms:
        point = ArmResults.read(archive, record)
        if record.not_run:
            scores.not_run[record.name] = record.not_run
        elif point.has_ended:
            scores.dev[record.name] = point.final_dev
    is_finished = len(scores.dev) + len(scores.not_run) == len(search.record.arms)
    if session.assumes and not is_finished:
        return tuning.at_first_points(study)
    return tuning.at_best_points(study, scores)


def _growing(session: Session, studies: list[Study]) -> Generator[Round, None, list[Prepared]]:
    """Yield the studies, and then again whenever seeds=auto has given some of their arms more seeds."""
    is_first = True
    while True:
        prepared = session.prepare(studies)
        yield Round(prepared, replaces_previous=not is_first)
        grown = [_with_more_seeds(session, study, ran) for study, ran in zip(studies, prepared, strict=True)]
        if grown == studies:
            return prepared
        studies, is_first = grown, False


def _with_its_best_model(session: Session, study: Prepared) -> Prepared:
    """In a study that adapts a model, ask for the model of the best run of the best arm.

    That run is trained again, which costs one run and spares the disk a model for every other.
    """
    if not study.record.chooses_a_model or session.assumes or study.arms[0].config.save_model is False:
        return study
    if (arm := chosen_arm(table_with(study.record, Archive([session.store.root])))) is None:
        return study
    jobs = {job.cell.id: job for job in study.jobs}
    if not (ours := [result for result in arm.results if result.id in jobs]):  # an earlier command had the best arm
        return study
    job = jobs[max(ours, key=lambda result: result.best.dev or 0).id]
    saving = replace(job, cell=replace(job.cell, config=job.cell.config.replace(save_model=True)))
    return replace(study, jobs=[saving if other is job else other for other in study.jobs])


def _with_more_seeds(session: Session, study: Study, ran: Prepared) -> Study:
    if not study.max_seeds:
        return study
    if session.assumes and not all(job.is_complete for job in ran.jobs):
        compared = {name for claim in ran.record.claims for pair in claim.comparisons for name in pair}
        names = compared or {_name_in_table(arm) for arm in ran.record.arms}
        wanted = dict.fromkeys(names if session.assumes == "most" else (), study.max_seeds)
    else:
        wanted = _counts_wanted(session, ran.record, study.max_seeds)
    arms = [replace(arm, seeds=max(arm.seeds or 0, wanted.get(_name_in_table(arm), 0))) for arm in ran.arms]
    arms = [old if old.config.deterministic else new for new, old in zip(arms, ran.arms, strict=True)]
    more = [f"{new.label} to {new.seeds}" for new, old in zip(arms, ran.arms, strict=True) if new != old]
    if not session.assumes:
        log.info(f"Raising the seeds of {'; '.join(more)}." if more else f"{study.name}: {NO_MORE_SEEDS}")
    return replace(study, arms=arms) if more else study


def _counts_wanted(session: Session, record: StudyRecord, max_seeds: int) -> dict[str, int]:
    """Return the number of seeds that each arm of an open comparison should have next."""
    ours, wanted = set(map(_name_in_table, record.arms)), dict[str, int]()
    for arms, count in more_seeds.seeds_wanted(table_with(record, Archive([session.store.root])), max_seeds):
        if {*ours, UNTRAINED}.issuperset(arms):  # the table may also have arms that only an earlier command asked for
            wanted |= {name: max(count, wanted.get(name, 0)) for name in arms}
    return wanted


def _name_in_table(arm: Arm | ArmRecord) -> str:
    """Under a tuning grid, all the variants of an arm share its row, and so its seeds."""
    return arm.variant_of or arm.name
