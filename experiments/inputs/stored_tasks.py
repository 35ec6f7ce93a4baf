"""Read the set that finished runs were scored on again, from files at hand. Nothing is downloaded."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from experiments.config.schema import Config, TaskSpec
from experiments.inputs import eval_tasks
from experiments.records.data import TaskFacts
from simcse_core.data import hub, pair_tasks
from simcse_core.data.rows import shards
from simcse_core.data.task_catalog import SAMPLE_DEV, STANDARD_TASKS
from simcse_core.errors import InputError
from simcse_core.evaluation import Task


def read_again(scored: Iterable[tuple[TaskFacts, Config]], moved_to: Path | None, subset: str | None) -> Task:
    """Return the set, or raise `InputError` if it cannot be found with the very content that was scored.

    `scored` has the set and the config as each run recorded them. `moved_to` is the file or folder where the data is
    now, and `subset` a column to read as well.
    """
    problems: dict[str, InputError] = {}  # by the place that was tried
    for facts, config in scored:
        if subset and facts.name in (*STANDARD_TASKS, SAMPLE_DEV):
            raise InputError(f"subset={subset} names a column of a file of your own, and {facts.name} is not one")
        if facts.name == SAMPLE_DEV:
            return _checked(pair_tasks.load_sample_pairs(), facts, "this release")
        for place, reading in _ways_to_read(facts, config, moved_to, subset):
            if place not in problems:
                try:
                    task = eval_tasks.load_task(facts.name, reading, lambda warning: None, selects_on_dev=False)
                    return _checked(task, facts, place)
                except InputError as error:
                    problems[place] = error
    where = f"is not in {moved_to}" if moved_to else "is not where the runs read it. Say where it is, with data=PATH"
    raise next(iter(problems.values()), InputError(f"The data of {facts.name} {where}"))


def _checked(task: Task, facts: TaskFacts, place: str) -> Task:
    if task.digest != facts.hash:
        raise InputError(f"The items in {place} are not those of {facts.name} that were scored. Give data=PATH")
    return task


def _ways_to_read(
    facts: TaskFacts, config: Config, moved_to: Path | None, subset: str | None
) -> Iterator[tuple[str, Config]]:
    """Yield each place that may have the set, with the config that reads it from there."""
    if facts.name in STANDARD_TASKS:
        for folder in [moved_to] if moved_to else [config.data.dir, os.environ.get("SIMCSE_DATA")]:
            if folder and hub.senteval(folder).is_dir():
                yield str(folder), config.replace(data=config.data.replace(dir=str(folder)))
        if not moved_to and hub.has_fetched_senteval():
            yield "the cache", config.replace(data=config.data.replace(dir=None))
    elif spec := config.eval.spec_of(facts.name) or _spec_of_dev_file(facts, config):
        path = _moved(Path(spec.path).expanduser(), moved_to)
        if shards.exists(path):
            train = spec.train and str(_recorded_or_beside(Path(spec.train).expanduser(), path))
            spec = spec.replace(path=str(path), train=train, subset=[*(spec.subset or []), *filter(None, [subset])])
            yield str(path), config.replace(eval=config.eval.replace(own=[spec]))


def _spec_of_dev_file(facts: TaskFacts, config: Config) -> TaskSpec | None:
    """Describe the file in `data.dev` as a task, if that file is this set."""
    data = config.data
    if facts.name != pair_tasks.name_of(Path(data.dev)):
        return None
    spec = TaskSpec(name=facts.name, kind="pairs", path=data.dev, columns=data.dev_columns, split="dev")
    if facts.kind == "pairs":
        return spec
    return spec.replace(kind="similarity", scale=data.dev_scale, threshold=data.dev_threshold)


def _moved(recorded: Path, moved_to: Path | None) -> Path:
    """Return where a recorded file is now. `moved_to` is either that file, or the folder that holds it."""
    if moved_to is None:
        return recorded
    return moved_to / recorded.name if shards.exists(moved_to / recorded.name) else moved_to


def _recorded_or_beside(recorded: Path, other: Path) -> Path:
    return recorded if shards.exists(recorded) else other.parent / recorded.name
