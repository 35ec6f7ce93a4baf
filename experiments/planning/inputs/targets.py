"""Build the augmenter that a `_target_` names, whether it is ours, a library's, or in the user's own folder."""

import inspect
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, cast

import augment
from experiments.planning.inputs import user_code
from experiments.planning.inputs.pinning import content_of, pin
from simcse_core.data.corpus import file_digest
from simcse_core.errors import InputError, first_line

OURS = Path(augment.__file__).resolve().parent


@dataclass(frozen=True)
class Built:
    augmenter: augment.Augmenter
    identity: dict[str, Any]  # the settings, with content hashes for models, files and source code


class Builder:
    def __init__(self, folders: Sequence[Path], undo: ExitStack) -> None:
        self.folders = folders  # where the user's modules may be
        self.undo = undo  # takes those folders off `sys.path` again

    def build(self, spec: dict[str, Any], device: str) -> Built:
        """`spec` has the `_target_` and its arguments."""
        arguments = dict(spec)
        if not isinstance(name := arguments.pop("_target_", None), str):
            raise InputError(f"pairs has the keys {', '.join(arguments)}, and no _target_ to take them")
        target, user_file = self._locate(name)
        _check_arguments(name, target, arguments)
        identity = {key: _content(value) for key, value in spec.items()} | self._code_identity(target, user_file)
        if target is augment.Chain and isinstance(arguments["steps"], list):
            specs = [step if isinstance(step, dict) else {"step": step} for step in arguments["steps"]]
            steps = [self.build(step, device) for step in specs]
            arguments["steps"] = [step.augmenter for step in steps]
            identity["steps"] = [step.identity for step in steps]
        if target is augment.MaskedReplace:
            model = arguments.get("model", inspect.signature(target).parameters["model"].default)
            pinned = pin(model, identity.pop("revision", None))
            identity["model"] = pinned.fingerprint
            arguments |= {"revision": pinned.revision, "device": device}
        try:
            return Built(_instantiate(target, arguments), identity)
        except Exception as error:
            cause = str(error) if isinstance(error, augment.AugmentError) else first_line(error)
            raise InputError(f"pairs ({name}): {cause}") from error

    def _code_identity(self, target: Any, user_file: Path | None) -> dict[str, Any]:
        """Our own augmenters count by their public names, and any others by their source."""
        files = [Path(inspect.getfile(inspect.unwrap(target))).resolve()]
        if user_file:
            files += user_code.with_imports(user_file, self.folders)
        if not_ours := {path for path in files if OURS not in path.parents}:
            return {"_source_": sorted(file_digest(path)[:16] for path in not_ours)}
        return {"_target_": f"augment.{target.__name__}"}

    def _locate(self, name: str) -> tuple[Any, Path | None]:
        """The function or class, and the user's file that has it, if one does.

        That file is loaded by its path, so their `augment.py` neither hides our package nor is hidden by it.
        """
        module, _, attribute = name.rpartition(".")
        if module == "__main__" and not hasattr(sys.modules[module], "__file__"):
            raise InputError(f"{name} is in no file, so a run cannot record its source. Save it in a .py file")
        user_file = next(iter(user_code.files_of(module, self.folders)), None)
        target = getattr(self._load(user_file), attribute, None) if user_file else None
        if target is None:
            try:
                target, user_file = resolve_name(name), None
            except (ImportError, AttributeError, ValueError) as error:
                absent = f"there is no {module.replace('.', '/')}.py here, and {error}"
                cause = f"{user_file} does not define {attribute}" if user_file else absent
                raise InputError(f"Cannot find the _target_ {name}: {cause}") from error
        if not (inspect.isclass(target) or inspect.isfunction(inspect.unwrap(target))):
            raise InputError(f"The _target_ {name} must be a function (text, rng) or a class")
        return target, user_file

    def _load(self, user_file: Path) -> ModuleType:
        for folder in map(str, self.folders):  # the file may import its neighbours
            if folder not in sys.path:
                sys.path.append(folder)  # last on the path, it hides nothing
                self.undo.callback(sys.path.remove, folder)
        try:
            return user_code.load(user_file, self.folders)
        except Exception as error:
            raise InputError(f"Cannot import {user_file}: {first_line(error)}") from error


def _instantiate(target: Any, arguments: dict[str, Any]) -> augment.Augmenter:
    if not inspect.isclass(target):
        return partial(target, **arguments)
    if any(base.__module__.startswith("nlpaug.") for base in target.__mro__):
        return augment.Nlpaug(target, **arguments)
    return cast(augment.Augmenter, target(**arguments))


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
