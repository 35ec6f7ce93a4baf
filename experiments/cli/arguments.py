"""The words after a command's name, read as overrides, or as folders and options."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from simcse_core.errors import InputError, check_choice

if TYPE_CHECKING:  # Hydra is imported only by the commands that need it
    from experiments.config.schema import Config, Wandb

WANDB_KEYS = ("wandb.mode", "wandb.project", "wandb.entity")


@dataclass(frozen=True)
class FolderArguments:
    folders: list[str]
    options: dict[str, str]
    filters: list[str]

    @property
    def only_folder(self) -> str:
        if len(self.folders) > 1:
            raise InputError(f"Give one folder, not {shlex.join(self.folders)}")
        return self.folders[0]

    def names(self, key: str) -> list[str]:
        """An option that is written a,b or [a,b]."""
        return [name for word in self.options.get(key, "").strip("[]").split(",") if (name := word.strip())]

    def wandb(self) -> "Wandb":
        """W&B's settings, with `auto` resolved."""
        from experiments.config.compose import Composer
        from experiments.config.overrides import quoted
        from experiments.tracking.mode import resolve

        overrides = [f"{key}={quoted(value)}" for key, value in self.options.items()]
        return resolve(Composer().compose(overrides).config.wandb)


@dataclass(frozen=True)
class Arguments:
    words: list[str]
    multirun: bool = False
    watch: bool = False
    config_dir: Path | None = None

    def one_config(self) -> tuple["Config", list[Path]]:
        """For a command that runs no sweep: its config, and the folders of the user's own code."""
        from experiments.config.compose import Composer
        from experiments.config.overrides import is_sweep, protect

        overrides = [protect(word, may_sweep=False) for word in self.words]
        if swept := [override for override in overrides if is_sweep(override)]:
            raise InputError(f"{swept[0]} is a sweep, which only `simcse train -m` runs. For a list, write [a,b]")
        composer = Composer(self.config_dir)
        return composer.compose(overrides).config, composer.user_folders

    def of_folders(self, *keys: str, with_filters: bool = False) -> FolderArguments:
        """For a command that reads folders, by default `outputs`, and takes these keys."""
        folders, options, filters = [], {}, []
        signs = "=<>" if with_filters else "="
        for word in self.words:
            key, _, value = word.partition("=")
            if Path(word).is_dir() or not any(sign in word for sign in signs):
                folders.append(word)
            elif key == "output_dir":
                folders.append(value)
            elif key in keys or not with_filters:
                check_choice("A key", key, ["output_dir", *keys])
                options[key] = value
            else:
                filters.append(word)
        return FolderArguments(folders or ["outputs"], options, filters)


def output_file(name: str | None) -> Path | None:
    """The file that `out=` names, checked before any work is done."""
    path = Path(name).expanduser() if name else None
    if path and (path.is_dir() or any(parent.is_file() for parent in path.parents)):
        raise InputError(f"out={path} cannot be written: give the path of a file")
    return path
