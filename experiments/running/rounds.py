"""The loop that every command goes through: ask what to run next, run it, and repeat.

A source of rounds is a generator. When it resumes after a `yield`, that round has been run, so it can read the results
from the run folders and decide on the next. A plain study is one round, a tuned study two, and an Optuna search many.

A source keeps no state on disk. A repeated command asks it again from the start, and reuses the finished cells.
"""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from experiments.analysis.arms import ArmResults
from experiments.planning import tuning
from experiments.planning.plan import Study
from experiments.planning.prepare import Prepared
from experiments.records.archive import Archive
from experiments.running.session import Session


@dataclass(frozen=True)
class Round:
    studies: Sequence[Prepared]
    replaces_previous: bool = False  # it has the previous round's studies again, with more arms


Rounds = Generator[Round, None, None]


def run_rounds(session: Session, rounds: Rounds) -> list[Path]:
    """Run each round in turn. Return the files of the last round's studies, which are the command's result."""
    files: list[Path] = []
    with closing(rounds):
        for this_round in rounds:
            if not this_round.replaces_previous:
                session.announce(this_round.studies)
            previous_files, files = files, session.write(this_round.studies)
            session.launch(this_round.studies)
            if this_round.replaces_previous:
                for path in set(previous_files) - set(files):
                    path.unlink(missing_ok=True)
    return files


def study_rounds(session: Session, studies: Sequence[Study]) -> Rounds:
    """Yield the searches of any tuned studies, and then all the studies, with each tuned arm at its best point."""
    final = list(studies)
    if tuned := {i: study for i, study in enumerate(studies) if study.tuning}:
        # Check the second round now, so that a missing test set, say, is reported before any time is spent.
        session.prepare([tuning.at_first_points(study) if study.tuning else study for study in studies])
        searches = session.prepare([tuning.search_of(study) for study in tuned.values()])
        yield Round(searches)
        for (i, study), search in zip(tuned.items(), searches, strict=True):
            final[i] = _after_search(session, study, search)
    if session.failures:  # these explain a study that has no arm left to run, and they will be reported
        final = [study for study in final if not all(arm.not_run for arm in study.arms)]
    yield Round(session.prepare(final))


def _after_search(session: Session, study: Study, search: Prepared) -> Study:
    """Return the study with each arm at the point that won its search."""
    archive, scores = Archive([session.store.root]), tuning.SearchScores({}, {})
    for record in search.record.arms:
        point = ArmResults.read(archive, record)
        if record.not_run:
            scores.not_run[record.name] = record.not_run
        elif point.is_finished_or_diverged:
            scores.dev[record.name] = None if point.unfinished else point.dev.mean
    is_finished = len(scores.dev) + len(scores.not_run) == len(search.record.arms)
    if session.request.config.dry_run and not is_finished:
        return tuning.at_first_points(study)
    return tuning.at_best_points(study, scores)
