"""Build the method that a config names, and check its class and its settings."""

import inspect
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from experiments.config import environment
from experiments.config.schema import Config
from experiments.inputs.pinning import pin
from experiments.inputs.plug_ins.recording import Recording
from experiments.inputs.plug_ins.targets import Identities, Target, find
from experiments.inputs.plug_ins.user_code import Scope
from experiments.records.store import RunFolder
from simcse_core import user_tracebacks
from simcse_core.errors import InputError, first_line
from simcse_core.methods.base import LossFunction, Method
from simcse_core.seeding import stream_seed
from simcse_core.training.hooks import HOOKS, seeded


@dataclass(frozen=True)
class CheckedMethod:
    needs_labels: bool
    needs_hard_negatives: bool
    masks_false_negatives: bool
    defined_in: Path
    recording: Recording  # of what it read as it was built


def check(config: Config, identities: Identities) -> CheckedMethod:
    """Build the method once, to find any fault and to learn what data it needs."""
    with identities.user_code.fresh() as scope:
        method = build(config, scope)
    defined_in = identities.source("method", config.method.spec).defined_in
    return CheckedMethod(
        method.needs_labels, method.needs_hard_negatives, method.masks_false_negatives, defined_in, scope.recording
    )


def build(config: Config, scope: Scope) -> Method:
    """Build a method with no state yet, for one cell."""
    target = find(scope, "method", config.method.spec)
    if inspect.isclass(target.code) and target.code is not Method:
        _check_class(target.name, target.code)
    arguments = target.arguments | _models_named(target.code, target.arguments)
    return _make(replace(target, arguments=arguments), config.seed)


def identity_of(spec: dict[str, Any], identities: Identities) -> dict[str, Any]:
    """A model among the settings, such as a teacher, counts by its content."""
    models = _models_named(identities.source("method", spec).code, environment.expanded(spec))
    return identities.of("method", spec) | {key: pin(name, None).fingerprint for key, name in models.items()}


def _check_class(name: str, code: type) -> None:
    """A hook under a wrong name is never called, and SimCSE would be trained in the method's name."""
    named = f"{name}, at {user_tracebacks.location_of(code)},"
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


def _models_named(code: Any, settings: dict[str, Any]) -> dict[str, str]:
    """Return the model that each of the method's `model_settings` names. A run's folder stands for its saved model."""
    models = {}
    for key in getattr(code, "model_settings", ()):
        parameter = inspect.signature(code).parameters.get(key)
        if (name := settings.get(key, parameter and parameter.default)) is None:
            continue
        run = RunFolder(Path(str(name)).expanduser())
        if run.is_finished and not run.has_model:
            raise InputError(f"method.{key}={name} is a run that kept no model. Run it again with save_model=true")
        if run.path.is_dir():
            name = run.model if run.has_model else run.path
        models[key] = str(name)
    return models


def _make(target: Target, seed: int) -> Method:
    arguments = target.arguments
    if not isinstance(target.code, type):
        return LossFunction(target.code, **arguments)
    try:
        with seeded(stream_seed(seed, "method")):
            method: Method = target.code(**arguments)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The method fails at {user_tracebacks.location_of_error(error)}: {first_line(error)}"
        ) from error
    if not hasattr(method, "_modules"):
        raise InputError(f"{target.name}, at {user_tracebacks.location_of(target.code)}, must call super().__init__()")
    return method
