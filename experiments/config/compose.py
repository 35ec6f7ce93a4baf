"""Compose the YAML files and a list of overrides into a typed config, with Hydra."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from experiments.config import CONF, environment, optuna_keys
from experiments.config.keys import DERIVED, OPTIMISER, role_of
from experiments.config.mistakes import UnknownKeyError, no_such_option, validate
from experiments.config.overrides import key_of, quoted
from experiments.config.schema import SBERT, Config, flatten
from experiments.config.specs import Caution, StudySpec
from experiments.config.task_files import OwnTasks
from simcse_core.errors import InputError


@dataclass(frozen=True)
class Composed:
    config: Config
    study_name: str | None
    study: StudySpec | None
    cautions: list[Caution]  # from the recipe's file
    raw: DictConfig  # with Hydra's own settings, for its launchers and for Optuna


@contextmanager
def our_hydra() -> Iterator[ConfigLoader]:
    """Point Hydra's process-wide state at our conf/, and afterwards restore it for any Hydra program that calls us."""
    state, version = GlobalHydra.instance(), VersionBase.instance()
    before = state.hydra, version.version_base
    state.clear()
    try:
        initialize_config_dir(str(CONF), version_base="1.3")
        with optuna_keys.registered():
            yield state.config_loader()
    finally:
        state.hydra, version.version_base = before


class Composer:
    """Composes configs from our conf/ and the user's `config_dir`. The overrides in `always` apply to every one."""

    def __init__(self, config_dir: Path | None = None, always: Sequence[str] = ()) -> None:
        self.config_dir, self._always = config_dir, list(always)
        if config_dir:
            _check_user_folder(config_dir)
            self._always.append(f"hydra.searchpath=[{quoted(f'file://{config_dir.resolve()}')}]")
        self.own_tasks = OwnTasks([CONF, config_dir] if config_dir else [CONF], self.user_folders)

    @property
    def user_folders(self) -> list[Path]:
        """The folders in which the user's Python files and data files are looked for, in order."""
        folders = [Path.cwd()]
        if self.config_dir:
            folders += [self.config_dir.resolve(), self.config_dir.resolve().parent]
        return list(dict.fromkeys(folders))

    def options(self, group: str) -> list[str]:
        """Return the choices of a group such as `scale`, both built in and the user's."""
        folders = [CONF, self.config_dir] if self.config_dir else [CONF]
        return sorted({path.stem for folder in folders for path in folder.glob(f"{group}/*.yaml")})

    def compose(self, overrides: Sequence[str]) -> Composed:
        raw, tree = self._load(overrides)
        choices = raw.hydra.runtime.choices
        study, cautions = tree.pop("study", None), tree.pop("cautions", [])
        tree["scale"], tree["recipe"] = choices.get("scale"), choices.get("recipe")
        tree["pairs"]["name"] = choices.get("pairs")
        if isinstance(method := tree.get("method"), dict):
            if "name" in method:
                raise InputError("A method cannot have a setting called `name`, which holds its file's name. Rename it")
            method["name"] = choices.get("method")
        if choices.get("pairs") == "sbert":  # in Hydra's YAML, a choice of pairs cannot choose the method
            _check_is_sbert_or_unchosen(choices.get("method"), overrides)
            tree["method"] = tree["method"] | SBERT
        tree["recipe_modified"] = any(OPTIMISER in role_of(key_of(override)) for override in overrides)
        config = self.own_tasks.resolve(validate(Config, tree))
        return Composed(
            study=None if study is None else validate(StudySpec, study, "study."),
            study_name=choices.get("study"),
            config=config,
            cautions=[validate(Caution, caution, "cautions.") for caution in cautions],
            raw=raw,
        )

    def _load(self, overrides: Sequence[str]) -> tuple[DictConfig, dict[str, Any]]:
        """Return Hydra's whole config, and our part of it as plain values."""
        try:
            with our_hydra() as loader:
                arguments = [*self._always, *overrides]
                raw = loader.load_configuration("config", arguments, RunMode.RUN, from_shell=False)
            ours = OmegaConf.masked_copy(raw, [str(key) for key in raw if key != "hydra"])
            tree = cast(dict[str, Any], OmegaConf.to_container(ours, resolve=True, throw_on_missing=True))
            return raw, environment.config_as_typed(cast(dict[str, Any], OmegaConf.to_container(ours)), tree)
        except MissingConfigException as error:
            raise no_such_option(error) from error
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            if unset := re.search(r"Environment variable '(\w+)' not found", f"{error} {error.__cause__}"):
                raise InputError(f"A setting needs the environment variable {unset[1]}, which is not set") from error
            self._check_keys(overrides)
            cause = f"{error} {error.__cause__ or ''}"
            raise InputError(" ".join(cause.split("full_key:")[0].split())) from error

    def _check_keys(self, overrides: Sequence[str]) -> None:
        """Raise for a key that does not exist. Which keys exist depends on choices such as `pairs=crop`."""
        groups = {path.parent.name for path in CONF.glob("*/*.yaml")}
        choices = [override for override in overrides if key_of(override) in groups]
        values = [o for o in overrides if o not in choices and not o.startswith(("+", "~", "hydra"))]
        if not values:
            return
        present = flatten(self.compose(choices).config.model_dump(exclude_unset=True))
        known = [*(key for key in present if DERIVED not in role_of(key)), "study", "preset"]
        for key in map(key_of, values):
            if not any(name == key or name.startswith(f"{key}.") for name in known):
                raise UnknownKeyError(key, known)


def _check_user_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"--config-dir {folder} is not a folder")
    for path in folder.glob("*/*.yaml"):
        if (CONF / path.relative_to(folder)).exists() and folder.resolve() != CONF:
            raise InputError(f"{path} has the name of the built-in {path.parent.name}={path.stem}. Rename yours")


def _check_is_sbert_or_unchosen(method: str | None, overrides: Sequence[str]) -> None:
    if method not in ("sbert", "simcse") or "method=simcse" in overrides:
        raise InputError(
            f"pairs=sbert chooses SBERT, which rules out method={method}. "
            "For its data alone, set pairs=nli pairs.label=all"
        )
