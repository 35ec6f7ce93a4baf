"""The loop that every command goes through: ask what to run next, run it, and repeat.

A source of rounds is a generator. When it resumes after a `yield`, that round has been run, so it can read the results
from the run folders and decide on the next. The sources are in study_rounds.py and optuna_search.py.

A source keeps no state of its own on disk. A repeated command asks it again from the start, and since the cells of the
earlier rounds are reused, it makes the same decisions.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from experiments.planning.prepare import Prepared
from experiments.running.session import Assumption, Session


@dataclass(frozen=True)
class Round:
    studies: Sequence[Prepared]
    replaces_previous: bool = False  # it has the previous round's studies again, with more arms, seeds or steps
    is_result: bool = True  # false for the search that tunes a study


Rounds = Generator[Round, None, None]


def run_rounds(session: Session, rounds: Rounds) -> list[Path]:
    """Run each round in turn. Return the files of the studies that are the command's result."""
    results: list[Path] = []
    files: list[Path] = []
    with closing(rounds):
        for this_round in rounds:
            replaced = files if this_round.replaces_previous else []
            if not replaced:
                session.announce(this_round.studies)
            files = session.write(this_round.studies, replaced)
            session.launch(this_round.studies)
            if this_round.is_result:
                results = [*(path for path in results if path not in replaced), *files]
    return results


def rounds_if(session: Session, assumption: Assumption, make_rounds: Callable[[], Rounds]) -> list[Round]:
    """For a dry run: list the rounds, if every result that is not known yet led to the least work, or to the most."""
    session.assumes = assumption
    return list(make_rounds())
