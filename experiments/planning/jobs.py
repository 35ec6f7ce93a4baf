"""A job is a cell, with the study and arm that asked for it. It knows what its run folder still lacks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from experiments.planning.cells import Cell
from experiments.records import saved_model, upgrade_scores
from experiments.records.damage import intact_result
from experiments.records.run import Result, evaluations_in
from experiments.records.store import RunFolder, Store
from simcse_core.errors import DamagedError, InputError


@dataclass(frozen=True)
class Job:
    cell: Cell
    study: str
    arm: str
    label: str  # the arm's, with the seed
    until: int | None = None  # the step at which prune=true pauses it; None trains it to the end

    @property
    def steps(self) -> int:
        return self.until or self.cell.steps

    @property
    def store(self) -> Store:
        return Store(self.cell.config.output_dir)

    @property
    def folder(self) -> RunFolder:
        return self.store.folder(self.cell.id, self.cell.name)

    def missing_outputs(self, result: Result) -> list[str]:
        """List the test sets, and "model", that are asked for and that the finished cell did not keep."""
        result = upgrade_scores.without_outdated_scores(result, self.cell.data.tests)
        scored = {result.dev_set: result.data.dev} | result.data.tests
        for task, wanted in self.cell.data.tests.items():
            if scored.get(task, wanted).hash != wanted.hash:
                remedy = "Give this one a new name, or use" if wanted.is_own else "Use"
                raise InputError(
                    f"{self.folder.path} was scored on another copy of {task}. {remedy} another output_dir"
                )
        lacking = [task for task in self.cell.tasks if task not in result.scores]
        if self.cell.config.save_model and (not self.folder.has_model or saved_model.is_damaged(self.folder.model)):
            lacking.append("model")
        return lacking

    def result(self) -> Result | None:
        """Return the stored result. A damaged run has none, since it will be trained again."""
        try:
            return intact_result(self.folder)
        except DamagedError:
            return None

    @property
    def is_complete(self) -> bool:
        result = self.result()
        if self.until:
            pause = self.folder.pause()
            return result is not None or (pause is not None and pause.step >= self.until)
        return result is not None and not self.missing_outputs(result)

    def best_dev_until(self, step: int) -> float | None:
        """Return the best score on dev up to this step, or None if the cell has not come that far with a score."""
        if self.result():
            scores = evaluations_in(self.folder.history())
        else:
            scores = pause.dev if (pause := self.folder.pause()) else {}
        known = (score for at, score in scores.items() if at <= step and score is not None)
        return max(known, default=None) if step in scores else None


def one_per_cell(jobs: Iterable[Job]) -> list[Job]:
    """Merge the jobs that share a cell. The first stands for them all, and keeps all that any of them asks for."""
    merged: dict[str, Job] = {}
    for job in jobs:
        if (first := merged.setdefault(job.cell.id, job)) is job:
            continue
        _check_names_agree(first.cell, job.cell)
        config, data = first.cell.config, first.cell.data.with_tests(job.cell.data.tests)
        own = {spec.name: spec for spec in (*config.eval.own, *job.cell.config.eval.own)}
        config = config.replace(
            save_model=config.save_model or job.cell.config.save_model,
            eval=config.eval.replace(tasks=list(data.tests) or None, own=list(own.values())),
        )
        until = max(first.until, job.until) if first.until and job.until else None
        merged[job.cell.id] = replace(first, cell=replace(first.cell, config=config, data=data), until=until)
    return list(merged.values())


def _check_names_agree(one: Cell, other: Cell) -> None:
    for name in one.data.tests.keys() & other.data.tests.keys():
        if one.data.tests[name].hash != other.data.tests[name].hash:
            raise InputError(f"Two different test sets are called {name}. Rename one")
