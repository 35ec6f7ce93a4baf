"""Compose the YAML files and a list of overrides into a typed config, with Hydra."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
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
from experiments.config.overrides import is_sweep, key_of, parse, quoted
from experiments.config.schema import SBERT, Config, flatten
from experiments.config.specs import Caution, StudySpec
from experiments.config.task_files import OwnTasks
from simcse_core.errors import InputError

PLAIN_OVERRIDE = re.compile(r"[\w.]+=[^{].*", re.DOTALL)  # it neither adds nor deletes a key, nor merges a dict


@dataclass(frozen=True)
class Composed:
    config: Config
    study_name: str | None
    study: StudySpec | None
    cautions: list[Caution]  # from the recipe's file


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
        self._composed: dict[tuple[str, ...], tuple[DictConfig, dict[str, str]]] = {}  # see `_load`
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
        tree, choices = self._load(overrides)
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
        )

    def with_hydras_settings(self, overrides: Sequence[str]) -> DictConfig:
        """Return the whole config as Hydra composes it, with the settings of its launcher and its sweeper."""
        with self._explaining_errors(overrides):
            return self._by_hydra(overrides)

    def _by_hydra(self, overrides: Sequence[str]) -> DictConfig:
        with our_hydra() as loader:
            return loader.load_configuration("config", [*self._always, *overrides], RunMode.RUN, from_shell=False)

    def _load(self, overrides: Sequence[str]) -> tuple[dict[str, Any], dict[str, str]]:
        """Return our part of the config as plain values, and the choice of each group.

        Hydra takes a quarter of a second for each config. Most arms differ only in plain values, so it composes the
        rest once, and those values are then set as it would set them.
        """
        with self._explaining_errors(overrides):
            for_hydra, values = self._split(overrides)
            ours, choices = self._our_part(for_hydra)
            if not all(_has_key(ours, key_of(override)) and not is_sweep(override) for override in values):
                (ours, choices), values = self._our_part(overrides), []
            for override in values:
                OmegaConf.update(ours, key_of(override), parse(override).value(), merge=True)
            tree = cast(dict[str, Any], OmegaConf.to_container(ours, resolve=True, throw_on_missing=True))
            return environment.config_as_typed(cast(dict[str, Any], OmegaConf.to_container(ours)), tree), choices

    def _split(self, overrides: Sequence[str]) -> tuple[list[str], list[str]]:
        """Set apart the plain `key=value` overrides that come after every other kind but the choices of groups."""
        for_hydra: list[str] = []
        values: list[str] = []
        for override in overrides:
            key = key_of(override)
            if (CONF / key).is_dir() or (self.config_dir and (self.config_dir / key).is_dir()):
                for_hydra.append(override)
            elif PLAIN_OVERRIDE.fullmatch(override):
                values.append(override)
            else:
                for_hydra, values = [*for_hydra, *values, override], []
        return for_hydra, values

    def _our_part(self, overrides: Sequence[str]) -> tuple[DictConfig, dict[str, str]]:
        if (key := tuple(overrides)) not in self._composed:
            raw = self._by_hydra(overrides)
            ours = OmegaConf.masked_copy(raw, [str(name) for name in raw if name != "hydra"])
            self._composed[key] = ours, dict(raw.hydra.runtime.choices)
        ours, choices = self._composed[key]
        return deepcopy(ours), choices

    @contextmanager
    def _explaining_errors(self, overrides: Sequence[str]) -> Iterator[None]:
        try:
            yield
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


def _has_key(config: DictConfig, key: str) -> bool:
    *sections, name = key.split(".")
    for section in sections:
        if section not in config or OmegaConf.is_interpolation(config, section):
            return False
        if not isinstance(config := config[section], DictConfig):
            return False
    return name in config.keys()  # noqa: SIM118  (`in config` would resolve the value)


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
