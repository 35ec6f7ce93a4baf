"""Check a command's arguments against the keys that it takes, and read them as settings or as folders and options."""

import logging
import shlex
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from experiments.cli.usage import COMMANDS, Command
from experiments.config.compose import Composer
from experiments.config.keys import depends_on_a_choice
from experiments.config.mistakes import suggestion
from experiments.config.overrides import is_sweep, key_of, protect
from experiments.config.schema import Config
from experiments.records.store import RunFolder
from simcse_core.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Arguments:
    """The arguments of a command that takes settings, such as `simcse train`."""

    words: list[str]
    multirun: bool = False
    config_dir: Path | None = None

    def sets(self, key: str) -> bool:
        return key in map(key_of, self.words)

    def one_config(self) -> tuple[Config, list[Path]]:
        """Return the config of a command that cannot sweep, and the folders of the user's own code."""
        overrides = [protect(word, may_sweep=False) for word in self.words]
        if swept := [override for override in overrides if is_sweep(override)]:
            raise InputError(f"{swept[0]} is a sweep, which only `simcse train -m` runs. For a list, write [a,b]")
        composer = Composer(self.config_dir)
        return composer.compose(overrides).config, composer.user_folders


@dataclass(frozen=True)
class FolderArguments:
    """The arguments of a command that reads stored runs, such as `simcse report`."""

    folders: list[str]
    options: dict[str, str]
    filters: list[str]
    watch: bool = False
    sides: tuple[str, ...] = ()  # what to compare

    @property
    def only_folder(self) -> str:
        if len(self.folders) > 1:
            raise InputError(f"This command takes one folder, and was given {shlex.join(self.folders)}")
        return self.folders[0]

    def names(self, key: str) -> list[str]:
        return names_in(self.options.get(key, ""))


def names_in(value: str) -> list[str]:
    """Split the value of an option that is written a,b or [a,b]."""
    return [name for word in value.strip("[]").split(",") if (name := word.strip())]


def read(name: str, parsed: Namespace) -> Arguments | FolderArguments:
    """Turn what the parser of the command `name` found into that command's arguments."""
    command = COMMANDS[name]
    if not command.reads_folders:
        unread = [key_of(word) for word in parsed.words if "=" in word and not command.takes(key_of(word))]
        # One list of settings may be given to several commands, so a key of another command is no error.
        _check_keys(name, [key for key in unread if not _is_a_key_of_any_command(key)])
        if unread:
            log.warning(f"`simcse {name}` does not read {', '.join(unread)}. See `simcse {name} --help`")
        return Arguments(**vars(parsed))

    folders, options, filters = [], {}, []
    signs = "=<>" if command.takes_filters else "="
    sides = [word for word in parsed.words if _can_be_a_side(word, command)][: len(command.sides)]
    if len(sides) < len(command.sides):
        raise InputError(f"Name {' and '.join(command.sides)}, as in `simcse {command.examples[0]}`")
    for word in (word for word in parsed.words if word not in sides):
        key, _, value = word.partition("=")
        if Path(word).is_dir() or not any(sign in word for sign in signs):
            folders.append(word)
        elif key == "output_dir":
            folders.append(value)
        elif command.takes_filters and not command.takes(key):
            filters.append(word)
        else:
            options[key] = value
    _check_keys(name, list(options))
    folders = folders or _output_dirs_of(sides) or ["outputs"]
    return FolderArguments(folders, options, filters, getattr(parsed, "watch", False), tuple(sides))


def _can_be_a_side(word: str, command: Command) -> bool:
    """An arm's name may look like a folder or an option, so a side is any word that is neither of those in fact."""
    key, has_value, _ = word.partition("=")
    return not (Path(word, "studies").is_dir() or (has_value and (key == "output_dir" or command.takes(key))))


def _output_dirs_of(sides: list[str]) -> list[str]:
    """Return the `output_dir` of each side that is the folder of a run."""
    runs = [Path(side).resolve() for side in sides if RunFolder(Path(side)).is_finished]
    return list(dict.fromkeys(str(run.parents[1]) for run in runs))


def _check_keys(name: str, keys: list[str]) -> None:
    """Refuse a key that the command would not read, since the user would think that it had taken effect."""
    command = COMMANDS[name]
    if refused := [key for key in dict.fromkeys(keys) if not command.takes(key)]:
        # A key of another command is no typo, and a similar name would be the wrong advice.
        hint = "" if _is_a_key_of_any_command(refused[0]) else suggestion(refused[0], command.named_keys)
        raise InputError(f"`simcse {name}` does not take {', '.join(refused)}.{hint} See `simcse {name} --help`")


def _is_a_key_of_any_command(key: str) -> bool:
    is_named = any(key in command.named_keys for command in COMMANDS.values())
    return is_named or depends_on_a_choice(key) or key.startswith("hydra")


def output_file(name: str | None, key: str = "out") -> Path | None:
    """Return the path that `out=` names, having checked it before any work is done."""
    path = Path(name).expanduser() if name else None
    if path and (path.is_dir() or any(parent.is_file() for parent in path.parents)):
        raise InputError(f"{key}={path} cannot be written: give the path of a file")
    return path
