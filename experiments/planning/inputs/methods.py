"""The method that a config names, with its settings checked."""

import copy
import inspect
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from experiments.config.schema import Config
from experiments.planning.inputs.memo import Memo
from experiments.planning.inputs.pinning import pin
from experiments.planning.inputs.targets import Finder, Target
from experiments.records.store import RunFolder
from simcse_core import blame
from simcse_core.errors import InputError, first_line
from simcse_core.hooks import HOOKS, seeded
from simcse_core.methods.base import LossFunction, Method
from simcse_core.seeding import stream_seed


@dataclass(frozen=True)
class CheckedMethod:
    target: Target
    needs_labels: bool
    needs_hard_negatives: bool

    @property
    def identity(self) -> dict[str, Any]:
        return self.target.identity


class Methods:
    def __init__(self, finder: Finder) -> None:
        self.finder = finder
        self._checked = Memo[CheckedMethod]()

    def of(self, config: Config) -> CheckedMethod:
        return self._checked.get(config.method.spec, lambda: self._check(config.method.spec))

    def fresh(self, config: Config) -> Method:
        """One with no state yet, for one cell."""
        return _make(self.of(config).target, config.seed)

    def needs_labels(self, config: Config) -> bool:
        return config.is_trained and self.of(config).needs_labels

    def _check(self, spec: dict[str, Any]) -> CheckedMethod:
        target = self.finder.find("method", spec)
        if inspect.isclass(target.code) and target.code is not Method:
            _check_class(target.name, target.code)
        target = _with_models_pinned(target)
        method = _make(target, seed=0)
        return CheckedMethod(target, method.needs_labels, method.needs_hard_negatives)


def _check_class(name: str, code: type) -> None:
    """A hook under a wrong name is never called, and SimCSE would be trained in the method's name."""
    named = f"{name}, at {blame.place_of(code)},"
    if not issubclass(code, Method):
        raise InputError(f"{named} must subclass simcse_core.Method")
    inherited = [hook for hook in HOOKS if getattr(code, hook) is getattr(Method, hook)]
    if len(inherited) == len(HOOKS):
        raise InputError(f"{named} overrides no hook, so it is SimCSE. The hooks are: {', '.join(HOOKS)}")
    if "loss" in inherited and code.forward is not Method.forward:
        raise InputError(f"{named} has `forward`, which is never called. Did you mean loss(self, step)?")
    for own in sorted(set(dir(code)) - set(dir(Method))):
        if not own.startswith("_") and (meant := get_close_matches(own, inherited, n=1, cutoff=0.9)):
            raise InputError(f"{named} has `{own}`, which is never called. Did you mean {meant[0]}?")


def _with_models_pinned(target: Target) -> Target:
    """A model among the settings counts by its content. A run's folder stands for the model that it kept."""
    arguments, identity = dict(target.arguments), dict(target.identity)
    for key in getattr(target.code, "model_settings", ()):
        parameter = inspect.signature(target.code).parameters.get(key)
        if (name := arguments.get(key, parameter and parameter.default)) is None:
            continue
        run = RunFolder(Path(str(name)).expanduser())
        if run.is_finished and not run.has_model:
            raise InputError(f"method.{key}={name} is a run that kept no model. Run it again with save_model=true")
        if run.path.is_dir():
            name = run.model if run.has_model else run.path
        arguments[key], identity[key] = str(name), pin(str(name), None).fingerprint
    return replace(target, arguments=arguments, identity=identity)


def _make(target: Target, seed: int) -> Method:
    arguments = copy.deepcopy(target.arguments)  # so that no cell changes a list for the next one
    if not isinstance(target.code, type):
        return LossFunction(target.code, **arguments)
    try:
        with seeded(stream_seed(seed, "method")):
            method: Method = target.code(**arguments)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The method fails at {blame.place_of_error(error)}: {first_line(error)}") from error
    if not hasattr(method, "_modules"):
        raise InputError(f"{target.name}, at {blame.place_of(target.code)}, must call super().__init__()")
    return method
