"""Find the code that a `_target_` names, be it ours, a library's or the user's. Check its settings, and hash it."""

import inspect
import logging
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from experiments.config.schema import Config
from experiments.planning.inputs import imports, user_code
from experiments.planning.inputs.pinning import pin
from simcse_core import blame
from simcse_core.errors import InputError, first_line
from simcse_core.files import content_of, file_digest
from simcse_core.ours import is_ours

log = logging.getLogger(__name__)

# What a plain function is given before its settings, by the group that it plugs into.
GIVEN = {"pairs": ("text", "rng"), "method": ("z1", "z2", "z3", "temperature")}


@dataclass(frozen=True)
class Target:
    name: str
    code: Any  # a function or a class
    arguments: dict[str, Any]
    identity: dict[str, Any]  # the settings, with content hashes for models, files and source code


class Finder:
    def __init__(self, folders: Sequence[Path], undo: ExitStack) -> None:
        self.folders = folders  # where the user's modules may be
        self.undo = undo  # takes those folders off `sys.path` again

    def find(self, group: str, spec: dict[str, Any]) -> Target:
        """`spec` has the `_target_` and its arguments."""
        arguments = dict(spec)
        if not isinstance(name := arguments.pop("_target_", None), str):
            raise InputError(f"{group} has the keys {', '.join(arguments)}, and no _target_ to take them")
        code, user_file = self._locate(name)
        if not (inspect.isclass(code) or inspect.isfunction(inspect.unwrap(code))):
            raise InputError(f"The _target_ {name} must be a function ({', '.join(GIVEN[group])}) or a class")
        _check_arguments(group, name, code, arguments)
        identity = {key: _content(value) for key, value in spec.items()} | self._code_identity(group, code, user_file)
        return Target(name, code, arguments, identity)

    def _code_identity(self, group: str, code: Any, user_file: Path | None) -> dict[str, Any]:
        """Our own code counts by its public name, and any other by its source."""
        defined_in = Path(inspect.getfile(inspect.unwrap(code))).resolve()
        files = {defined_in}
        if entry := user_file or (defined_in if blame.is_users(defined_in) else None):
            files.update(imports.with_imports(entry, self.folders))
        if group == "pairs":
            files = self._counted_for_an_augmenter(files, defined_in, user_file)
        if not_ours := {path for path in files if not is_ours(path)}:
            return {"_source_": sorted(file_digest(path)[:16] for path in not_ours)}
        return {"_target_": f"{code.__module__.partition('.')[0]}.{code.__name__}"}

    def _counted_for_an_augmenter(self, reached: set[Path], defined_in: Path, user_file: Path | None) -> set[Path]:
        """The first release followed only `import` statements within the folders, and its cells keep their ids."""
        counted = {defined_in, *(imports.with_imports(user_file, self.folders, in_any_way=False) if user_file else [])}
        if missed := sorted(reached - counted):
            log.warning(
                f"{defined_in.name} may import {missed[0]}, which does not count for an augmenter's cells. "
                "After editing it, use a new output_dir"
            )
        return counted

    def _locate(self, name: str) -> tuple[Any, Path | None]:
        """The function or class, and the user's file that has it, if one does.

        That file is loaded by its path, so their `augment.py` neither hides our package nor is hidden by it.
        """
        module, _, attribute = name.rpartition(".")
        if module == "__main__" and not hasattr(sys.modules[module], "__file__"):
            raise InputError(f"{name} is in no file, so a run cannot record its source. Save it in a .py file")
        user_file = next(iter(imports.files_of(module, self.folders)), None)
        code = getattr(self._load(user_file), attribute, None) if user_file else None
        if code is not None:
            return code, user_file
        try:
            return resolve_name(name), None
        except (ImportError, AttributeError, ValueError) as error:
            absent = f"there is no {module.replace('.', '/')}.py here, and {error}"
            cause = f"{user_file} does not define {attribute}" if user_file else absent
            raise InputError(f"Cannot find the _target_ {name}: {cause}") from error

    def _load(self, user_file: Path) -> ModuleType:
        for folder in map(str, self.folders):  # the file may import its neighbours
            if folder not in sys.path:
                sys.path.append(folder)  # last on the path, it hides nothing
                self.undo.callback(sys.path.remove, folder)
        try:
            return user_code.load(user_file, self.folders)
        except InputError:
            raise
        except Exception as error:
            place = blame.place_of_error(error)
            raise InputError(f"Cannot import {user_file}, at {place}: {first_line(error)}") from error


def _check_arguments(group: str, name: str, code: Any, arguments: dict[str, Any]) -> None:
    signature = inspect.signature(code)
    given = () if inspect.isclass(code) else GIVEN[group]
    try:
        signature.bind_partial(
            *given, **arguments
        )  # so that a misspelt setting is named, and not the one it stands for
        signature.bind(*given, **arguments)
    except TypeError as error:
        place = f", {blame.place_of(code)}" if blame.is_users_code(code) else ""
        takes = ", ".join(signature.parameters) or "no arguments"
        call = f" A function is called as f({', '.join(given)}, **settings)." if given else ""
        if any(isinstance(arguments[key], dict) for key in arguments.keys() & Config.model_fields.keys()):
            call += f" To set other keys, start the file with `# @package _global_`, and put these under `{group}:`."
        raise InputError(f"{group} ({name}{place}): {error}. It takes {takes}.{call}") from error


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
