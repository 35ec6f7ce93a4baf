"""Load a user's own Python file, in the version that is hashed."""

import importlib.util
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from experiments.planning.inputs.imports import LIBRARIES, with_imports
from experiments.records.hashing import digest
from simcse_core import blame

log = logging.getLogger(__name__)

_module_of: dict[Path, str] = {}  # the name under which each file was last loaded
_imported_files: set[Path] = set()  # those files, and all of the user's that they import


def load(path: Path, folders: Sequence[Path]) -> ModuleType:
    """Run the text that is hashed, not cached bytecode, and only once for each version of it and its imports."""
    sources = {file: file.read_bytes().hex() for file in with_imports(path, folders)}
    name = f"simcse_user_{digest([str(path.resolve()), [[str(file), text] for file, text in sources.items()]])}"
    if _module_of.get(path.resolve()) != name:
        _imported_files.update(sources)
        _forget_user_modules()
        _module_of[path.resolve()] = name
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            with watching_imports():
                exec(compile(path.read_bytes(), path, "exec"), vars(module))
                _imported_files.update(with_imports(path, folders))  # it may have added to Python's path
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


@contextmanager
def watching_imports() -> Iterator[None]:
    """Warn of a file of the user's that is imported meanwhile, and that reading their code did not find."""
    before = set(sys.modules)
    yield
    for name in sorted(sys.modules.keys() - before):
        file = _file_of(sys.modules[name])
        if file and name.partition(".")[0] not in LIBRARIES and blame.is_users(file) and file not in _imported_files:
            log.warning(
                f"{file} is imported in a way that cannot be followed, so an edit to it would reuse old cells. "
                "Import it at the top of your file"
            )


def _file_of(module: object) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file).resolve() if isinstance(file, str) and file.endswith(".py") else None


def _forget_user_modules() -> None:
    """In a notebook, Python may hold an earlier text of a file, or another folder's file of the same name."""
    names = {file.name for file in _imported_files}
    for name, module in list(sys.modules.items()):
        may_be_one = str(getattr(module, "__dict__", {}).get("__file__")).endswith(tuple(names))  # quick to tell
        if name != "__main__" and may_be_one and _file_of(module) in _imported_files:
            del sys.modules[name]
    for file in _imported_files:  # bytecode passes for current after an edit of the same size within a second
        with suppress(OSError):
            Path(importlib.util.cache_from_source(str(file))).unlink()
    importlib.invalidate_caches()
