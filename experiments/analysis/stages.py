"""Tell from a table's study files how its seeds grew, so that a comparison can count the looks that it has had."""

from collections.abc import Sequence
from dataclasses import dataclass

from experiments.analysis.looks import Looks, schedule
from experiments.records.run import Result
from experiments.records.study import StudyRecord


@dataclass(frozen=True)
class Stage:
    """A moment at which the table could be judged: the end of a command, or of a round of seeds=auto."""

    cells: frozenset[str]  # the ids of all that had been asked for by then
    max_seeds: int | None  # of a command with seeds=auto
    until: str | None  # when the next command began. A run that finished later was not seen at this stage.


def stages_of(records: Sequence[StudyRecord]) -> list[Stage]:
    """`records` are those of one table, in the order in which their commands first ran."""
    stages, cells = [], frozenset[str]()
    for record, later in zip(records, [*records[1:], None], strict=True):
        for count in schedule(record.max_seeds) if record.max_seeds else [None]:
            cells |= {cell.id for arm in record.arms for cell in arm.cells[:count]}
            stages.append(Stage(cells, record.max_seeds, later.first_run if later else None))
    return stages


def looks_at(pairs: Sequence[tuple[Result, Result]], stages: Sequence[Stage]) -> Looks:
    """Return the looks of a comparison that now has these paired runs. One seed gives no verdict, and so is no look."""

    def was_seen(result: Result, stage: Stage) -> bool:
        return result.id in stage.cells and (stage.until is None or result.finished <= stage.until)

    counts = [(sum(was_seen(a, stage) and was_seen(b, stage) for a, b in pairs), stage) for stage in stages]
    if not (looks := [(count, stage) for count, stage in counts if count > 1]):
        return Looks()
    first_count, first_stage = looks[0]
    earlier = sorted({count for count, _ in looks if count < len(pairs)})
    return Looks(tuple(earlier), planned=first_stage.max_seeds or first_count)
