"""Tell whether a run's files are whole. Ours are written whole or not at all, but a copy or a disk can spoil them."""

from experiments.records import upgrade_scores
from experiments.records.run import Result
from experiments.records.store import RunFolder
from simcse_core.errors import DamagedError

ARRAYS_OF_DEV = ("best.predictions", "best.singular_values", "best.closeness")


def intact_result(run: RunFolder) -> Result | None:
    """Return the result, or None if the run is unfinished. Raise `DamagedError` if any of its files is spoilt."""
    if (result := run.result()) is None:
        return None
    if result.id != run.cell_id or result.checksum not in (None, result.digest_of_scores()):
        raise DamagedError(run.result_file)
    steps = [row.step for row in run.history()]
    if steps[:1] != [0] or steps[-1] != result.last.step or steps != sorted(set(steps)):
        raise DamagedError(run.history_file)
    of_tests = [f"{task}.predictions" for task in result.scores if task != result.dev_set]
    if not run.array_names() >= {*ARRAYS_OF_DEV, *of_tests}:
        raise DamagedError(run.arrays_file)
    return upgrade_scores.with_held_out_accuracy(result, run)
