"""Tell this project's own files from all others.

After `pip install .` there are two copies of each: the installed one, which runs, and the clone's, which a command run
in the clone also sees. After `pip install -e .` they are the same file.
"""

from pathlib import Path

from simcse_core.shipped import INSTALLED, PACKAGES, SHIPPED


def is_ours(file: str | Path) -> bool:
    """Either copy counts. A file that we did not ship is the user's, even inside one of our packages."""
    path = Path(file).resolve()
    roots = [folder.parent for folder in path.parents if folder.name in PACKAGES]
    return any(
        path.relative_to(root).as_posix() in SHIPPED and (root == INSTALLED or _is_clone(root)) for root in roots
    )


def edited_copies_in(folder: Path) -> list[Path]:
    """If the folder is a clone, its code and YAML files that differ from the installed ones."""
    if folder.resolve() == INSTALLED or not _is_clone(folder):
        return []
    configs = [path.relative_to(INSTALLED) for path in (INSTALLED / "conf").rglob("*.yaml")]
    in_both = [file for file in sorted([*map(Path, SHIPPED), *configs]) if (folder / file).is_file()]
    return [folder / file for file in in_both if (folder / file).read_bytes() != (INSTALLED / file).read_bytes()]


def _is_clone(folder: Path) -> bool:
    return all((folder / package / "__init__.py").is_file() for package in PACKAGES)
