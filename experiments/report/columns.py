"""The metrics that a table can show of an arm: their titles, their values, and how their best is found."""

from dataclasses import dataclass

from experiments.analysis.arms import ArmResults
from experiments.analysis.measure import GEOMETRY
from experiments.analysis.scores import Spread
from experiments.analysis.studies import StudyResults
from experiments.records.run import Moment
from experiments.report.metrics import metrics_of
from simcse_core.data.task_catalog import AVERAGES, AVERAGES_IN_WORDS, title_of

OF_A_RUN = {"step": "the selected step", "seconds": "the seconds that a run took"}
MOMENT_OF_DEV: dict[str, Moment] = {"dev": "best", "last": "last", "untrained": "start"}
SHORT_TITLES = {"transfer_avg": "Avg", "transfer_dev_avg": "Transfer"}


@dataclass(frozen=True)
class Metric:
    """`name` is a column of `Results.runs`."""

    study: StudyResults
    name: str

    @property
    def title(self) -> str:
        """For a heading. It is short where the columns beside it explain it."""
        if self.name == "dev":
            return title_of(self.study.record.dev_set)
        if self.name in (*MOMENT_OF_DEV, *GEOMETRY, *OF_A_RUN):
            return self.name.capitalize()
        if self.name == "transfer_avg" and "avg" in self.study.tasks:
            return title_of(self.name)
        return SHORT_TITLES.get(self.name) or title_of(self.name)

    @property
    def in_words(self) -> str:
        """Such as "Spearman x 100 on STS-B dev"."""
        record, dev = self.study.record, title_of(self.study.record.dev_set)
        if self.name in MOMENT_OF_DEV:
            when = {"dev": "", "last": " at the last step", "untrained": " before training"}[self.name]
            return f"{metrics_of([record.dev])} on {dev}{when}"
        if self.name in GEOMETRY:
            return f"{self.name} on {dev} (lower is better)"
        if self.name in OF_A_RUN:
            return OF_A_RUN[self.name]
        if self.name in AVERAGES:
            return (
                f"{metrics_of(record.tests[task] for task in AVERAGES[self.name])} over {AVERAGES_IN_WORDS[self.name]}"
            )
        if self.name in record.tests:
            return f"{metrics_of([record.tests[self.name]])} on {title_of(self.name)}"
        task, _, further = self.name.rpartition("/")
        return f"{further} x 100 on {title_of(task)}"

    @property
    def digits(self) -> int:
        return {"alignment": 3, "uniformity": 2, "step": 0, "seconds": 0}.get(self.name, 1)

    @property
    def tested_as(self) -> tuple[str, Moment] | None:
        """What `Comparer` calls it. None if its items are not stored, so that it cannot be tested."""
        if self.name in ("dev", "last"):
            return "dev", MOMENT_OF_DEV[self.name]
        if self.name in (*GEOMETRY, *AVERAGES, *self.study.record.tests):
            return self.name, "best"
        return None

    def of(self, arm: ArmResults) -> Spread:
        if self.name in MOMENT_OF_DEV:
            return arm.at(MOMENT_OF_DEV[self.name], "dev")
        if self.name in (*GEOMETRY, "step"):
            return Spread([getattr(result.best, self.name) for result in arm.results])
        if self.name == "seconds":
            return Spread([result.seconds for result in arm.results])
        return arm.score(self.name)

    def papers(self, arm: ArmResults) -> float | None:
        return arm.record.paper.get(self.study.record.dev_set if self.name == "dev" else self.name)


def metrics_in(study: StudyResults) -> list[str]:
    beside_dev = [f"{study.record.dev_set}/{name}" for name in study.record.dev.scored_by.beside]
    return [*MOMENT_OF_DEV, *beside_dev, *GEOMETRY, *study.tasks, *OF_A_RUN]
