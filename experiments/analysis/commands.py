"""Tell from a study's files how its seeds grew, so that a comparison can count the looks that it has had."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from experiments.analysis.arms import ArmResults
from experiments.analysis.looks import Looks, schedule
from experiments.records.study import CellRef, StudyRecord


@dataclass(frozen=True)
class Command:
    """What one study file asked for."""

    began: str
    max_seeds: int | None  # with seeds=auto
    rounds: list[set[str]]  # the ids of its cells up to each round of seeds=auto; with fixed seeds there is one


def commands_of(records: Iterable[StudyRecord]) -> list[Command]:
    """Return them in the order in which they first ran."""
    commands = []
    for record in sorted(records, key=lambda record: record.first_run):
        counts = schedule(record.max_seeds) if record.max_seeds else [None]
        rounds = [{cell.id for arm in record.arms for cell in arm.cells[:count]} for count in counts]
        commands.append(Command(record.first_run, record.max_seeds, rounds))
    return commands


def looks_at(first: ArmResults, second: ArmResults, commands: Sequence[Command]) -> Looks:
    """Return the looks that the comparison of two arms has had. One seed gives no verdict, and so is no look.

    Each round of seeds=auto is a look. A command with fixed seeds is one too, at the seeds that had finished when the
    next command began.
    """
    of_arms = set[str]().union(*(command.rounds[-1] for command in commands))  # which baseline=untrained's cell is not
    pairs = [{a.id, b.id} & of_arms for a, b in paired_cells(first, second)]
    ours = set[str]().union(*pairs)
    finished = {result.id: result.finished for result in (*first.results, *second.results)}
    relevant = [command for command in commands if ours & command.rounds[-1]]
    asked, counts, planned = set[str](), set[int](), 0
    for command, later in zip(relevant, [*relevant[1:], None], strict=False):
        until = None if command.max_seeds or later is None else later.began
        seen = {cell for cell, time in finished.items() if until is None or time <= until}
        for cells in command.rounds:
            asked |= cells & ours
            if (count := sum(pair <= asked and pair <= seen for pair in pairs)) > 1:
                counts.add(count)
                planned = planned or command.max_seeds or sum(pair <= asked for pair in pairs)
    now = sum(pair <= finished.keys() for pair in pairs)
    return Looks(tuple(sorted(count for count in counts if count < now)), planned)


def paired_cells(first: ArmResults, second: ArmResults) -> list[tuple[CellRef, CellRef]]:
    """Pair the cells that have the same seed. An arm in which nothing is random pairs with every seed."""
    if first.record.deterministic or second.record.deterministic:
        return [(a, b) for a in first.record.cells for b in second.record.cells]
    by_seed = {cell.seed: cell for cell in second.record.cells}
    return [(cell, by_seed[cell.seed]) for cell in first.record.cells if cell.seed in by_seed]
