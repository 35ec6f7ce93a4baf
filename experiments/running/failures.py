"""The error of a command in which some cells failed."""

from experiments.report.results import Results


class CellsFailedError(RuntimeError):
    """Raised once all the other cells are finished, so nothing is lost. The same call tries the failed ones again."""

    def __init__(self, failures: list[str], results: Results | None = None) -> None:
        super().__init__(failures, results)
        self.failures = failures  # for each cell, its label and the cause
        self.results = results  # of the cells that finished; None under torchrun, where a failure ends the command

    def __str__(self) -> str:
        heading = f"Failed cells: {len(self.failures)}. The same command tries them again."
        return "\n  ".join([heading, *self.failures])
