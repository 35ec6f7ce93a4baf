"""Find the code that a `_target_` names, be it ours, a library's or the user's. Check its settings, and hash it."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from experiments.config import environment
from experiments.config.schema import Config
from experiments.inputs.pinning import MODEL_FILES, pin
from experiments.inputs.plug_ins import fingerprints
from experiments.inputs.plug_ins.recording import Recording, absolute
from experiments.inputs.plug_ins.user_code import Scope, UserCode
from experiments.records import private
from experiments.records.hashing import digest
from simcse_core import shipped, user_tracebacks
from simcse_core.errors import InputError, first_line
from simcse_core.shipped import is_shipped

# What a plain function is given before its settings, by the group that it plugs into.
GIVEN = {"pairs": ("text", "rng"), "method": ("z1", "z2", "z3", "temperature")}


@dataclass(frozen=True)
class Target:
    name: str
    code: Any  # a function or a class
    arguments: dict[str, Any]  # with any text from the environment expanded


@dataclass(frozen=True)
class Source:
    """Where the code of a `_target_` comes from."""

    code: Any
    defined_in: Path
    digests: list[str]  # of the files that were loaded and are not ours; empty for our own code


def find(scope: Scope, group: str, spec: dict[str, Any]) -> Target:
    """Load the code that `spec` names, and check that it takes the other settings in `spec`."""
    name = _name_in(group, spec)
    arguments = environment.expanded({key: value for key, value in spec.items() if key != "_target_"})
    code = _locate(scope, group, name)
    _check_arguments(group, name, code, arguments)
    if not is_shipped(_file_of(code)):
        _note_named_paths(arguments, scope.recording)
    return Target(name, code, arguments)


class Identities:
    """Gives each plug-in its part of a cell's identity. To learn a target's source, it loads that target once."""

    def __init__(self, user_code: UserCode) -> None:
        self.user_code = user_code
        self._sources: dict[str, Source] = {}
        self._contents: dict[Path, str | None] = {}  # the digests of the paths that settings name

    def of(self, group: str, spec: dict[str, Any]) -> dict[str, Any]:
        """Return the settings and any source's digests. Files, models and text from the environment are hashed."""
        source = self.source(group, spec)
        settings = {key: value for key, value in spec.items() if key != "_target_"}
        if not source.digests:  # it counts by its public name
            name = f"{source.code.__module__.partition('.')[0]}.{source.code.__name__}"
            return {"_target_": name, **self._hashed(settings, may_name_files=False)}
        return {"_target_": spec["_target_"], **self._hashed(settings, may_name_files=True), "_source_": source.digests}

    def source(self, group: str, spec: dict[str, Any]) -> Source:
        name = _name_in(group, spec)
        if name not in self._sources:
            with self.user_code.fresh() as scope:
                defined_in = _file_of(code := _locate(scope, group, name))
            files = dict(scope.recording.modules)
            if not is_shipped(defined_in):
                files.setdefault(defined_in, self.user_code.digest_of(defined_in))
            self._sources[name] = Source(code, defined_in, sorted(files.values()))
        return self._sources[name]

    def _hashed(self, value: Any, may_name_files: bool) -> Any:
        if isinstance(value, list):
            return [self._hashed(item, may_name_files) for item in value]
        if isinstance(value, dict):
            return {key: self._hashed(item, may_name_files) for key, item in value.items()}
        given = environment.expanded(value)
        if may_name_files and (path := _as_path(given)) and (content := self._content_of(path)):
            return content
        if environment.is_from_environment(value):
            return environment.slow_digest(str(given))
        # An identity is shared with its run, and so must have no path that sharing would rewrite.
        return digest(value) if isinstance(value, str) and private.has_a_path(value) else value

    def _content_of(self, path: Path) -> str | None:
        """Hash a file or a model. A file that the plug-in writes is its output, and keeps its first digest."""
        if path not in self.user_code.written:
            self._contents[path] = None
            if path.is_file():  # its name counts too, since the setting may be a word that only happens to name a file
                self._contents[path] = f"{fingerprints.of_file(path)}-{digest(path.name)[:6]}"
            elif _is_model(path):
                self._contents[path] = pin(str(path), None).fingerprint
        return self._contents.get(path)


def _note_named_paths(value: Any, recording: Recording) -> None:
    """A file or a model counts in the identity, wherever it lies. Any other folder counts in the manifest."""
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _note_named_paths(item, recording)
    elif path := _as_path(value):
        if path.is_file():
            recording.in_identity.add(path)
        elif _is_model(path):
            recording.in_identity.update(file for file in path.iterdir() if file.suffix in MODEL_FILES)
        elif content := fingerprints.of_folder(path):
            recording.named_folders[path] = content


def _locate(scope: Scope, group: str, name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    user_file = _users_file_of(module, scope.user_code.folders)
    code = _load(scope, user_file, module, attribute) if user_file else None
    if code is None:
        code = _import(scope, name, user_file)
    if not (inspect.isclass(code) or inspect.isfunction(inspect.unwrap(code))):
        raise InputError(f"The _target_ {name} must be a function ({', '.join(GIVEN[group])}) or a class")
    if not is_shipped(defined_in := _file_of(code)):
        scope.isolate()
        scope.recording.code.add(inspect.getfile(inspect.unwrap(code)))
        scope.recording.imported.add(code.__module__.partition(".")[0])
        if user_tracebacks.is_users_file(defined_in) and not scope.recording.modules:  # one of our packages exports it
            return _load(scope, defined_in, code.__module__, code.__name__) or code
    return code


def _users_file_of(module: str, user_folders: Sequence[Path]) -> Path | None:
    if module == "__main__":
        if not (script := getattr(sys.modules[module], "__file__", None)):
            raise InputError("A _target_ in no file has no source that a run could record. Save it in a .py file")
        return Path(script).absolute()
    relative, folders = Path(*module.split(".")), list(user_folders)
    if relative.parts[:1] and relative.parts[0] in shipped.PACKAGES:  # they may have added a file to our packages
        folders.append(shipped.INSTALLED)
    places = (folder / file for folder in folders for file in (Path(f"{relative}.py"), relative / "__init__.py"))
    return next((path for path in places if path.is_file() and not is_shipped(path)), None)


def _load(scope: Scope, user_file: Path, module: str, attribute: str) -> Any:
    """Return the file's attribute of that name, or None if it has none."""
    with _blaming_the_import(user_file):
        return getattr(scope.load(user_file, module.rpartition(".")[0]), attribute, None)


def _import(scope: Scope, name: str, user_file: Path | None) -> Any:
    module, _, attribute = name.rpartition(".")
    if name.partition(".")[0] not in shipped.PACKAGES:
        scope.isolate()
    with _blaming_the_import(module):
        try:
            return resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            absent = f"there is no {module.replace('.', '/')}.py here, and {error}"
            cause = f"{user_file} does not define {attribute}" if user_file else absent
            raise InputError(f"Cannot find the _target_ {name}: {cause}") from error


@contextmanager
def _blaming_the_import(module: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot import {module}, at {user_tracebacks.location_of_error(error)}: {first_line(error)}"
        ) from error


def _name_in(group: str, spec: dict[str, Any]) -> str:
    if not isinstance(name := spec.get("_target_"), str):
        keys = ", ".join(key for key in spec if key != "_target_")
        raise InputError(f"{group} has the keys {keys}, and no _target_ to take them")
    return name


def _file_of(code: Any) -> Path:
    return Path(inspect.getfile(inspect.unwrap(code))).absolute()


def _as_path(value: object) -> Path | None:
    """Return the existing path that a setting names. "." and the folders above it never count as one."""
    with suppress(OSError, ValueError, RuntimeError):  # it is too long for a path, or no path at all
        if isinstance(value, str) and (path := absolute(Path(value).expanduser())).exists():
            return None if Path.cwd().is_relative_to(path) else path
    return None


def _is_model(path: Path) -> bool:
    return (path / "config.json").is_file()


def _check_arguments(group: str, name: str, code: Any, arguments: dict[str, Any]) -> None:
    signature = inspect.signature(code)
    given = () if inspect.isclass(code) else GIVEN[group]
    try:
        signature.bind_partial(*given, **arguments)  # first, so that a misspelt setting is named before a missing one
        signature.bind(*given, **arguments)
    except TypeError as error:
        place = f", {user_tracebacks.location_of(code)}" if user_tracebacks.is_users_code(code) else ""
        takes = ", ".join(signature.parameters) or "no arguments"
        call = f" A function is called as f({', '.join(given)}, **settings)." if given else ""
        if any(isinstance(arguments[key], dict) for key in arguments.keys() & Config.model_fields.keys()):
            call += f" To set other keys, start the file with `# @package _global_`, and put these under `{group}:`."
        raise InputError(f"{group} ({name}{place}): {error}. It takes {takes}.{call}") from error
