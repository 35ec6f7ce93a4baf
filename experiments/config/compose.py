"""Compose the YAML files and a list of overrides into a typed config, with Hydra."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from hydra.version import VersionBase
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from experiments.config import CONF, optuna_keys
from experiments.config.base_config import BaseConfig
from experiments.config.keys import DERIVED, OPTIMISER, role_of
from experiments.config.mistakes import UnknownKeyError, no_such_option, validate
from experiments.config.overrides import is_sweep, key_of, quoted
from experiments.config.schema import SBERT, SIMCSE, Config, flatten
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
        self._groups = {
            path.name for folder in (CONF, config_dir or CONF) for path in folder.iterdir() if path.is_dir()
        }
        self._bases: dict[tuple[str, ...], BaseConfig] = {}  # by the overrides from which Hydra composed each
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
        if tree.pop("default_method", None) == "sbert":
            _refuse_other_method_with_sbert_pairs(tree, overrides)
            tree["method"] = SBERT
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

        Hydra is slow, and most arms differ only in plain values. So it composes the rest once.
        """
        with self._explaining_errors(overrides):
            for_hydra, values = self._split(overrides)
            base = self._base(for_hydra)
            if not base.can_set(values):
                base, values = self._base(overrides), []
            return base.tree_with(values), base.choices

    def _split(self, overrides: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return the overrides for Hydra, and the trailing plain values that we set ourselves."""
        for_hydra: list[str] = []
        values: list[str] = []
        for override in overrides:
            key = key_of(override)
            if not PLAIN_OVERRIDE.fullmatch(override) or is_sweep(override):
                for_hydra, values = [*for_hydra, *values, override], []
            elif key in self._groups:  # Hydra makes every choice before it sets any value
                for_hydra.append(override)
            else:
                values.append(override)
        return for_hydra, values

    def _base(self, overrides: Sequence[str]) -> BaseConfig:
        if (key := tuple(overrides)) not in self._bases:
            self._bases[key] = BaseConfig(self._by_hydra(overrides))
        return self._bases[key]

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
        if "hydra/sweeper=optuna" in self._always:
            optuna_keys.check_keys(re.findall(r"^hydra\.sweeper\.(\w+)", "\n".join(overrides), re.MULTILINE))
        choices = [override for override in overrides if key_of(override) in self._groups]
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


def _refuse_other_method_with_sbert_pairs(tree: dict[str, Any], overrides: Sequence[str]) -> None:
    asks_for_simcse = {"method=simcse", "loss.objective=contrastive"}.intersection(overrides)
    if tree["method"] != SBERT and (tree["method"] != SIMCSE or asks_for_simcse):
        raise InputError(
            f"pairs={tree['pairs']['name']} chooses SBERT, which rules out method={tree['method']['name']}. "
            "For its data alone, set pairs=nli pairs.label=all"
        )
