"""Load a user's Python afresh for each cell, so that no counter or cache in it carries over from the last one."""

import hashlib
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from experiments.config import environment
from experiments.inputs.plug_ins import fingerprints
from experiments.inputs.plug_ins.recording import Recording
from simcse_core import shipped, user_tracebacks
from simcse_core.errors import InputError
from simcse_core.training.hooks import seeded

# These stay loaded wherever they lie: the caller's script, debuggers, and the libraries that we share with a plug-in.
STAY_LOADED = ("__main__", "__mp_main__", "sitecustomize", "pydev", "_pydev", "debugpy")
LIBRARIES = {"torch", "transformers", "numpy", "scipy", "datasets", "nlpaug", "peft"}


class UserCode:
    """The user's modules, for one command. Each one's text is read once, so a later edit reaches none of its cells."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = tuple(folders)  # where the user's modules may be
        self.texts: dict[Path, bytes] = {}
        self.written: set[Path] = set()  # the files that this code has written

    @contextmanager
    def fresh(self) -> Iterator["Scope"]:
        """Within the block the user's modules are loaded anew. After it, the caller's copies of them are back."""
        with ExitStack() as undo:
            scope = Scope(self, undo)
            if edited := shipped.edited():
                scope.watch_our_edited_files(list(edited))
            try:
                yield scope
            except Exception as error:
                error.args = tuple(environment.hidden(arg) if isinstance(arg, str) else arg for arg in error.args)
                raise

    def text_of(self, path: Path) -> bytes:
        if path not in self.texts:
            self.texts[path] = path.read_bytes()
        return self.texts[path]

    def digest_of(self, path: Path) -> str:
        """Hash a file. For a module, hash the text that this command runs."""
        if path in self.texts:
            return hashlib.sha256(self.texts[path]).hexdigest()[: fingerprints.DIGITS]
        return fingerprints.of_file(path)


class Scope:
    """The modules of one `UserCode.fresh`. It is also the finder on `sys.meta_path` that loads them."""

    def __init__(self, user_code: UserCode, undo: ExitStack) -> None:
        self.user_code, self.undo = user_code, undo
        self.recording = Recording(user_code.written)
        self._callers_modules: dict[str, ModuleType] | None = None
        self._by_path: dict[Path, ModuleType] = {}

    def isolate(self) -> dict[str, ModuleType]:
        """Set the caller's modules aside and return them. Call this before importing any code that is not ours."""
        if self._callers_modules is None:
            self._callers_modules = _take_out_users_modules()
            self.undo.callback(_put_back, self._callers_modules)
            self.undo.callback(_take_out_users_modules)
            for folder in map(str, self.user_code.folders):  # a file may import its neighbours
                if folder not in sys.path:
                    sys.path.append(folder)  # last on the path, it hides nothing
                    self.undo.callback(sys.path.remove, folder)
            sys.meta_path.insert(0, self)
            self.undo.callback(sys.meta_path.remove, self)
            self.undo.enter_context(self.recording.listening())
            importlib.invalidate_caches()
        return self._callers_modules

    def watch_our_edited_files(self, files: Sequence[str]) -> None:
        """Treat our edited files as the user's code. Their imports went unrecorded, so every loaded module counts."""
        self.recording.code.update(str(shipped.INSTALLED / file) for file in files)
        for module in self.isolate().values():
            path = Path(vars(module)["__file__"])
            self.user_code.text_of(path)
            self.recording.opened[path] = self.user_code.digest_of(path)

    def load(self, path: Path, package: str) -> ModuleType:
        """Load a file under a name of ours, so that a user's augment.py neither hides our package nor is hidden."""
        self.isolate()
        if path not in self._by_path:
            name = f"{package}.simcse_user_{path.stem}".lstrip(".")  # in its package, for its relative imports
            spec = importlib.util.spec_from_file_location(name, path, loader=_SourceLoader(name, str(path), self))
            assert spec and spec.loader
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            self._by_path[path] = module
        return self._by_path[path]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        others = [finder for finder in sys.meta_path if not isinstance(finder, Scope) and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and _is_users_module(name, spec.origin):
            spec.loader = _SourceLoader(name, str(spec.origin), self)
        elif spec and self._is_asked_for_by_users_code():
            self.recording.imported.add(name.partition(".")[0])
        return spec

    def _is_asked_for_by_users_code(self) -> bool:
        """Whether the user's code asks for this import itself, as by `import_module`, and not through a library."""
        between = self.recording.frames_below_users_code()
        return between is not None and all("importlib" in file or file == __file__ for file in between)


class _SourceLoader(SourceFileLoader):
    """Runs the very text that is hashed. Cached bytecode would pass for current after a quick edit of the same size."""

    loading = 0  # how many of the user's modules are being imported right now

    def __init__(self, name: str, path: str, scope: Scope) -> None:
        super().__init__(name, path)
        self.scope = scope

    def get_code(self, fullname: str) -> CodeType:
        path, user_code = Path(self.path).absolute(), self.scope.user_code
        text = user_code.text_of(path)
        self.scope.recording.note_module(path, user_code.digest_of(path))
        self.scope.recording.code.add(self.path)
        return compile(text, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        _SourceLoader.loading += 1
        try:
            with seeded(0):  # what it draws as it is imported is then the same in every cell
                super().exec_module(module)
        finally:
            _SourceLoader.loading -= 1


def check_not_called_by_a_plug_in() -> None:
    if _SourceLoader.loading:
        raise InputError(
            "A file that defines a plug-in calls `train` as it is imported, and it is imported for every cell. "
            'Put that call under `if __name__ == "__main__":`'
        )


def _is_users_module(name: str, file: Any) -> bool:
    is_source = isinstance(file, str) and file.endswith(".py")
    is_shared = name.startswith(STAY_LOADED) or (name.partition(".")[0] in LIBRARIES and "simcse_user_" not in name)
    return is_source and not is_shared and user_tracebacks.is_users_file(file)


def _take_out_users_modules() -> dict[str, ModuleType]:
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    taken = {name: sys.modules.pop(name) for name, file in files.items() if _is_users_module(name, file)}
    for name, module in taken.items():
        package, _, attribute = name.rpartition(".")
        # A package that stays would still hand it to `from package import module`.
        if package in sys.modules and vars(sys.modules[package]).get(attribute) is module:
            delattr(sys.modules[package], attribute)
    return taken


def _put_back(modules: dict[str, ModuleType]) -> None:
    for name, module in modules.items():
        package, _, attribute = name.rpartition(".")
        if package in sys.modules and package not in modules:
            vars(sys.modules[package]).setdefault(attribute, module)
    sys.modules.update(modules)
