"""Resolve the tasks that a config names: expand groups such as `sts`, and read the user's task/NAME.yaml files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import yaml

from experiments.config.mistakes import validate
from experiments.config.schema import Config, TaskSpec
from simcse_core.data.rows import shards
from simcse_core.data.task_catalog import (
    AVERAGES,
    GROUPS,
    SAMPLE_DEV,
    STANDARD_TASKS,
    TRANSFER_DEV_TASKS,
    expand_groups,
)
from simcse_core.errors import InputError, check_choice, first_line

# Names that a task cannot have. A task's name also names a column of `Results.runs`, a claim's metric, and an array.
RESERVED = {*STANDARD_TASKS, *GROUPS, *AVERAGES, SAMPLE_DEV, *Config.model_fields}
RESERVED |= {"sample", "test", "tests", "start", "best", "last", "study", "arm", "label", "cell", "folder"}
RESERVED |= {"dev", "alignment", "uniformity", "dev_set", "step", "untrained", "collapsed", "seconds"}
RESERVED |= {"train_set", "train_rows"}


class OwnTasks:
    """The files task/NAME.yaml in the config folders. The data that they name is looked for in `user_folders`."""

    def __init__(self, config_folders: Sequence[Path], user_folders: Sequence[Path]) -> None:
        self.files = {path.stem: path for folder in config_folders for path in sorted(folder.glob("task/*.yaml"))}
        self.user_folders = user_folders

    def resolve(self, config: Config) -> Config:
        """Return the config with every task to score in `eval.tasks`, `data.test` too, and the user's in `eval.own`."""
        for name in config.eval.tasks or []:
            self._check_known(name)
        names = expand_groups(config.eval.tasks or [])
        mentioned = [config.data.dev, *(config.eval.tasks or []), *names]
        own = {name: self._read(name) for name in dict.fromkeys(mentioned) if name in self.files}
        if config.data.test:
            test = _test_file(config, own.get(config.data.dev))
            names, own[test.name] = [*names, test.name], test
        return config.replace(eval=config.eval.replace(tasks=names or config.eval.tasks, own=list(own.values())))

    def _check_known(self, name: str) -> None:
        if name not in self.files and Path(name).suffix:
            raise InputError(f"eval.tasks takes names of tasks. For a file, set data.test={name}")
        try:
            check_choice("eval.tasks", name, [*STANDARD_TASKS, *GROUPS, *self.files])
        except InputError as error:
            raise InputError(
                f"{error}. For your own task, write conf/task/NAME.yaml and add --config-dir conf"
            ) from None

    def _read(self, name: str) -> TaskSpec:
        file = self.files[name]
        if name in RESERVED:
            raise InputError(f"{file} has a name that already means something else. Rename it")
        try:
            content = yaml.safe_load(file.read_bytes())
            if not isinstance(content, dict) or "name" in content:
                raise InputError("it needs the keys `kind` and `path`, and takes its name from the file")
            spec = validate(TaskSpec, content | {"name": name})
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{file} is not YAML ({first_line(error)})") from error
        except InputError as error:
            raise InputError(f"{file}: {error}") from error
        return spec.replace(path=self._find(spec.path, file), train=spec.train and self._find(spec.train, file))

    def _find(self, written: str, file: Path) -> str:
        """Find a task's data. The path is first tried as written, so that a run need record no absolute path."""
        path = Path(written).expanduser()
        places = [folder / path for folder in (Path(), *self.user_folders, file.parent)]
        if found := next((place for place in places if shards.exists(place)), None):
            return str(found)
        raise InputError(f"{file}: {written} is neither in the working folder nor beside {file.parents[1]}")


def _test_file(config: Config, dev: TaskSpec | None) -> TaskSpec:
    """Return `data.test` as a task that has the form of `data.dev`, and is named after its file."""
    data, path = config.data, Path(str(config.data.test)).expanduser()
    if not shards.exists(path):
        raise InputError(f"data.test={data.test} is not a file. To score a task by its name, set eval.tasks=[NAME]")
    name = path.name if path.suffix else f"{path.resolve().name}.test"  # a dot sets it apart from our own names
    if path == Path(data.dev).expanduser():  # one file, with both splits
        name = f"{path.name}.test"
    elif name == Path(data.dev).name:  # as with dev/pairs.csv and test/pairs.csv
        name = f"{path.resolve().parent.name}/{name}"
    if dev:
        return dev.replace(name=name, path=str(path), split=None, threshold=None)
    if data.dev in TRANSFER_DEV_TASKS:
        return TaskSpec(name=name, kind="classification", path=str(path))
    # With data.dev_scale=[0,1] the values are grades, and not labels, even if the file has only 0 and 1.
    kind: Literal["similarity", "auto"] = "similarity" if data.dev_scale == (0, 1) else "auto"
    return TaskSpec(name=name, kind=kind, path=str(path), columns=data.dev_columns, scale=data.dev_scale)
