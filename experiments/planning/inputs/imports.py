"""Read a Python file to find those of the user's own that it may import. They count in a cell's identity."""

import ast
import importlib.util
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from simcse_core import blame
from simcse_core.errors import InputError
from simcse_core.ours import is_ours

MOST_FILES = 2000
IMPORT_BY_NAME = {"import_module", "__import__", "run_module"}
IMPORT_OTHERWISE = {"spec_from_file_location", "SourceFileLoader", "run_path", "resolve_name", "exec"}
LIBRARIES = {"torch", "transformers", "numpy", "scipy", "datasets", "nlpaug", "peft"}  # even if installed from a clone


def files_of(module: str, folders: Sequence[Path]) -> list[Path]:
    """The user's files that this dotted name could mean."""
    relative = Path(*module.split("."))
    places = (folder / file for folder in folders for file in (Path(f"{relative}.py"), relative / "__init__.py"))
    return [path for path in places if path.is_file() and not is_ours(path)]


def with_imports(path: Path, folders: Sequence[Path], in_any_way: bool = True) -> list[Path]:
    """The file, and every file of the user's that it reaches, in `folders` or elsewhere on Python's path.

    Without `in_any_way`, only `import` statements are followed, and only within `folders`.
    """
    found = [path.resolve()]
    for file in found:  # the list grows as the loop runs
        for imported in map(Path.resolve, _imported_by(file, folders, in_any_way)):
            if imported not in found:
                found.append(imported)
            if len(found) > MOST_FILES:
                raise InputError(
                    f"{path} may import more than the limit of {MOST_FILES:,} files of yours. "
                    f"Give {file.name} a folder of its own, or let it import by plain `import` statements"
                )
    return found


def _imported_by(path: Path, folders: Sequence[Path], in_any_way: bool) -> Iterator[Path]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):  # importing the file will say so, if it is ever imported
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, dots = getattr(node, "module", None), getattr(node, "level", 0)  # `from ..a import b` has two dots
            for alias in node.names:
                name = f"{package}.{alias.name}" if package else alias.name
                if dots:
                    yield from _along(name, path.parents[dots - 1 : dots])
                else:
                    yield from _along(name, _roots_of(name, folders) if in_any_way else folders)
    if in_any_way:
        yield from _imported_by_calls(path, nodes, folders)


def _imported_by_calls(path: Path, nodes: Sequence[ast.AST], folders: Sequence[Path]) -> Iterator[Path]:
    plain_calls = {node.func: name for node in nodes if isinstance(node, ast.Call) and (name := _name_imported(node))}
    for name in plain_calls.values():
        yield from _along(name, _roots_of(name, folders))
    if any(_is_way_to_import(node) and node not in plain_calls for node in nodes):
        # What it imports is known only when it runs. So count all that lies beside it, and any file that it names.
        yield from _python_files_under(path.parent)
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        named = [root / text for text in texts if text.endswith(".py") for root in (path.parent, *folders)]
        yield from filter(os.path.isfile, named)


def _name_imported(call: ast.Call) -> str | None:
    """The "a.b" of `import_module("a.b")`."""
    if _word_of(call.func) in IMPORT_BY_NAME and len(call.args) == 1 and not call.keywords:
        [argument] = call.args
        if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
            return argument.value
    return None


def _is_way_to_import(node: ast.AST) -> bool:
    word = node.name if isinstance(node, ast.alias) and node.asname else _word_of(node)
    return word in IMPORT_BY_NAME | IMPORT_OTHERWISE


def _word_of(node: ast.AST) -> str | None:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", None)


def _along(name: str, roots: Sequence[Path]) -> Iterator[Path]:
    """Importing a.b runs a as well."""
    parts = name.split(".")
    for end in range(1, len(parts) + 1):
        yield from files_of(".".join(parts[:end]), roots)


def _roots_of(name: str, folders: Sequence[Path]) -> Sequence[Path]:
    """Where to look for the module: in `folders`, or else where Python would find it, if that place is the user's."""
    top = name.partition(".")[0]
    if top in LIBRARIES or any(_along(name, folders)):
        return folders
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):
            places = spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else [])
            return [Path(place).parent for place in places if blame.is_users(Path(place, "inside"))]
    return []


def _python_files_under(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if _may_hold_users_code(Path(parent, name)))
        files = (Path(parent, name) for name in sorted(names) if name.endswith(".py"))
        yield from (file for file in files if not is_ours(file))


def _may_hold_users_code(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return not folder.name.startswith(".") and not is_environment and blame.is_users(folder / "inside")
