"""Build the augmenter that a `_target_` names, whether it is ours, a library's, or in the user's own folder."""

import inspect
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import augment
from experiments import user_code
from experiments.models import content_of, pin
from simcse_core.data.corpus import file_digest
from simcse_core.errors import InputError, first_line

OURS = Path(augment.__file__).resolve().parent


@dataclass(frozen=True)
class Built:
    augmenter: augment.Augmenter
    identity: dict[str, Any]  # the settings, with content hashes for models, files and source code


@dataclass(frozen=True)
class Builder:
    folders: Sequence[Path]  # where the user's modules may be
    device: str

    def build(self, spec: dict[str, Any]) -> Built:
        arguments = dict(spec)
        if not isinstance(name := arguments.pop("_target_", None), str):
            raise InputError(f"pairs has the keys {', '.join(arguments)}, and no _target_ to take them")
        target, named_in = self._locate(name)
        _check_arguments(name, target, arguments)
        identity = {key: _content(value) for key, value in spec.items()}
        if target is augment.Chain and isinstance(arguments["steps"], list):
            steps = [self.build(step if isinstance(step, dict) else {"step": step}) for step in arguments["steps"]]
            arguments["steps"], identity["steps"] = [s.augmenter for s in steps], [s.identity for s in steps]
        source = Path(inspect.getfile(inspect.unwrap(target))).resolve()
        files = user_code.with_imports(named_in, self.folders) if named_in else []
        if sources := {path for path in (source, *files) if OURS not in path.parents}:
            identity["_source_"] = sorted(file_digest(path)[:16] for path in sources)
        else:
            identity["_target_"] = f"augment.{target.__name__}"  # its public name, wherever it is defined
        if target is augment.MaskedReplace:
            model = arguments.get("model", inspect.signature(target).parameters["model"].default)
            pinned = pin(model, identity.pop("revision", None))
            identity["model"] = pinned.fingerprint
            arguments |= {"revision": pinned.revision, "device": self.device}
        try:
            if any(base.__module__.startswith("nlpaug.") for base in getattr(target, "__mro__", ())):
                return Built(augment.Nlpaug(target, **arguments), identity)
            made: Any = target(**arguments) if inspect.isclass(target) else partial(target, **arguments)
            return Built(made, identity)
        except Exception as error:
            cause = str(error) if isinstance(error, augment.AugmentError) else first_line(error)
            raise InputError(f"pairs ({name}): {cause}") from error

    def _locate(self, name: str) -> tuple[Any, Path | None]:
        """A user's file is loaded by its path, so their `augment.py` neither hides our package nor is hidden by it."""
        module, _, attribute = name.rpartition(".")
        relative, theirs = Path(*module.split(".")), next(iter(user_code.files_of(module, self.folders)), None)
        # Their file may import its neighbours. Last on the path, these folders hide nothing.
        sys.path.extend(str(folder) for folder in self.folders if theirs and str(folder) not in sys.path)
        try:
            target = getattr(user_code.load(theirs, self.folders), attribute, None) if theirs else None
        except Exception as error:
            raise InputError(f"Cannot import {theirs}: {first_line(error)}") from error
        named_in = theirs if target else None
        try:
            target = target or resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            cause = (
                f"{theirs} does not define {attribute}" if theirs else f"there is no {relative}.py here, and {error}"
            )
            raise InputError(f"Cannot find the _target_ {name}: {cause}") from error
        if not (inspect.isclass(target) or inspect.isfunction(inspect.unwrap(target))):
            raise InputError(f"The _target_ {name} must be a function (text, rng) or a class")
        return target, named_in


def _check_arguments(name: str, target: Any, arguments: dict[str, Any]) -> None:
    signature = inspect.signature(target)
    given = () if inspect.isclass(target) else ("text", "rng")
    try:
        signature.bind(*given, **arguments)
    except TypeError as error:
        takes = ", ".join(signature.parameters) or "no arguments"
        call = "" if inspect.isclass(target) else " A function is called as f(text, rng, **settings)."
        raise InputError(f"pairs ({name}): {error}. It takes {takes}.{call}") from error


def _content(value: Any) -> Any:
    """An argument that names a file, such as a word list, or a model's folder, counts by its content."""
    if isinstance(value, list):
        return list(map(_content, value))
    if isinstance(value, dict):
        return {key: _content(item) for key, item in value.items()}
    with suppress(OSError, TypeError, ValueError):  # it is no path
        if Path(value).is_file():
            return content_of(Path(value))[:16]
        if value and (Path(value) / "config.json").is_file():
            return pin(value, None).fingerprint
    return value
