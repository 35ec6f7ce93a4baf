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
from experiments.config.keys import DERIVED, OPTIMISER, depends_on_a_choice, role_of
from experiments.config.mistakes import UnknownKeyError, no_such_option, validate
from experiments.config.overrides import NUMBER, key_of, quoted
from experiments.config.schema import SBERT, Config, Pairs, flatten
from experiments.config.specs import Caution, StudySpec
from experiments.config.task_files import OwnTasks
from simcse_core.errors import InputError


@dataclass(frozen=True)
class Composed:
    config: Config
    study_name: str | None
    study: StudySpec | None
    cautions: list[Caution]  # of its recipe
    raw: DictConfig  # with Hydra's own settings, for its launchers and for Optuna


@contextmanager
def our_hydra() -> Iterator[ConfigLoader]:
    """Hydra has one state for the whole process. Set it to ours, and then put back that of a program that calls us."""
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
    def __init__(self, config_dir: Path | None = None, always: Sequence[str] = ()) -> None:
        """`always` are overrides for every config that it composes."""
        self.config_dir, self._always = config_dir, list(always)
        if config_dir:
            _check_user_folder(config_dir)
            self._always.append(f"hydra.searchpath=[{quoted(f'file://{config_dir.resolve()}')}]")
        self.own_tasks = OwnTasks([CONF, config_dir] if config_dir else [CONF], self.user_folders)

    @property
    def user_folders(self) -> list[Path]:
        """Where the user's own Python files are looked for."""
        folders = [Path.cwd()]
        if self.config_dir:
            folders += [self.config_dir.resolve(), self.config_dir.resolve().parent]
        return list(dict.fromkeys(folders))

    def options(self, group: str) -> list[str]:
        """Ours and the user's, such as every `scale`."""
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
                raise InputError("A method cannot have a setting called `name`, since its file's name goes there")
            method["name"] = choices.get("method")
        if choices.get("pairs") == "sbert":  # in Hydra's YAML, a choice of pairs cannot choose the method
            _check_is_sbert_or_unchosen(choices.get("method"), overrides)
            tree["method"] = tree["method"] | SBERT
        tree["recipe_modified"] = any(OPTIMISER in role_of(key_of(override)) for override in overrides)
        config = self.own_tasks.settle(validate(Config, tree))
        return Composed(
            study=None if study is None else validate(StudySpec, study, "study."),
            study_name=choices.get("study"),
            config=config,
            cautions=[validate(Caution, caution, "cautions.") for caution in cautions],
            raw=raw,
        )

    def _load(self, overrides: Sequence[str]) -> tuple[DictConfig, dict[str, Any]]:
        """Hydra's whole config, and our part of it as plain values."""
        try:
            with our_hydra() as loader:
                arguments = [*self._always, *overrides]
                raw = loader.load_configuration("config", arguments, RunMode.RUN, from_shell=False)
            ours = OmegaConf.masked_copy(raw, [str(key) for key in raw if key != "hydra"])
            tree = cast(dict[str, Any], OmegaConf.to_container(ours, resolve=True, throw_on_missing=True))
            return raw, _with_environment_unexpanded(cast(dict[str, Any], OmegaConf.to_container(ours)), tree)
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


def _with_environment_unexpanded(typed: dict[str, Any], resolved: dict[str, Any]) -> dict[str, Any]:
    """In the settings of an augmenter or a method, which may be secrets."""
    variables = environment.variables_in(typed)
    for group, ours in (("pairs", {"_target_", *Pairs.model_fields}), ("method", {"_target_"})):
        if isinstance(typed.get(group), dict):
            of_plug_in = {key: value for key, value in typed[group].items() if key not in ours}
            resolved[group] = environment.as_typed(of_plug_in, resolved[group], variables)
    if isinstance(typed.get("study"), dict):
        resolved["study"] = _study_as_typed(typed["study"], resolved["study"], variables)
    return resolved


def _study_as_typed(typed: Any, resolved: Any, variables: dict[str, str]) -> Any:
    """A study sets a plug-in's key in an override, or gives it values in a grid or a search."""
    if isinstance(typed, dict):
        found = {}
        for key, value in typed.items():
            put_back = environment.as_typed if depends_on_a_choice(str(key)) else _study_as_typed
            found[key] = put_back(value, resolved[key], variables)
        return found
    if isinstance(typed, list):
        return [_study_as_typed(*pair, variables) for pair in zip(typed, resolved, strict=True)]
    return override_as_typed(resolved, variables) if isinstance(resolved, str) and typed != resolved else resolved


def override_as_typed(override: str, variables: dict[str, str]) -> str:
    """If it gives a plug-in text from one of these variables, it names the variable again."""
    key, _, value = override.partition("=")
    if not depends_on_a_choice(key_of(override)) or all(map(NUMBER.fullmatch, value.split(","))):
        return override
    return f"{key}={environment.with_variables_named(value, variables)}"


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
