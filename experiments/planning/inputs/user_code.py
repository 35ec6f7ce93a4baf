"""Load a user's own Python file, and find the files of theirs that it imports."""

import ast
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from experiments.config import CONF
from experiments.planning.identity import PACKAGES
from experiments.records.hashing import digest

_module_of: dict[Path, str] = {}  # the name under which each file was last loaded
_imported_files: set[str] = set()  # those files, and all of the user's that they import


def is_ours(path: Path) -> bool:
    return any(CONF.parent / package in path.resolve().parents for package in PACKAGES)


def files_of(module: str, folders: Sequence[Path]) -> list[Path]:
    """The user's files that this dotted name could mean."""
    relative = Path(*module.split("."))
    files = [folder / file for folder in folders for file in (f"{relative}.py", relative / "__init__.py")]
    return [file for file in files if file.is_file() and not is_ours(file)]


def with_imports(path: Path, folders: Sequence[Path]) -> list[Path]:
    """The file, and every file in `folders` that its import statements reach."""
    found = [path.resolve()]
    for file in found:  # the list grows as the loop runs
        for imported in _imported_by(file, folders):
            if imported.resolve() not in found:
                found.append(imported.resolve())
    return found


def _imported_by(path: Path, folders: Sequence[Path]) -> Iterator[Path]:
    with suppress(SyntaxError, ValueError):  # importing the file will say so, if it is ever imported
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                package, dots = getattr(node, "module", None), getattr(node, "level", 0)
                roots = path.parents[dots - 1 : dots] if dots else folders  # `from ..a import b` has two dots
                for alias in node.names:
                    parts = [*(package.split(".") if package else []), *alias.name.split(".")]
                    for end in range(1, len(parts) + 1):  # importing a.b runs a as well
                        yield from files_of(".".join(parts[:end]), roots)


def load(path: Path, folders: Sequence[Path]) -> ModuleType:
    """Run the text that is hashed, not cached bytecode, and only once for each version of it and its imports."""
    sources = {str(file): file.read_bytes().hex() for file in with_imports(path, folders)}
    name = f"simcse_user_{digest([str(path.resolve()), sources])}"
    if _module_of.get(path.resolve()) != name:
        _imported_files.update(sources)
        _forget_user_modules()
        _module_of[path.resolve()] = name
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _forget_user_modules() -> None:
    """In a notebook, Python may hold an earlier text of a file, or another folder's file of the same name."""
    for name, module in list(sys.modules.items()):
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in _imported_files:
            del sys.modules[name]
    for file in _imported_files:  # bytecode passes for current after an edit of the same size within a second
        with suppress(OSError):
            Path(importlib.util.cache_from_source(file)).unlink()
    importlib.invalidate_caches()
