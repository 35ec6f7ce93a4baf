"""Tell this project's own files from all others.

After `pip install .` there are two copies of each: the installed one, which runs, and the clone's, which a command run
in the clone also sees. After `pip install -e .` they are the same file.
"""

from pathlib import Path

PACKAGES = ("augment", "experiments", "simcse_core")
INSTALLED = Path(__file__).resolve().parents[1]  # the folder that has those packages, and conf/


def is_ours(file: str | Path) -> bool:
    """Either copy counts. A file that only the clone has is the user's, since nothing installed stands for it."""
    path = Path(file).resolve()
    roots = [folder.parent for folder in path.parents if folder.name in PACKAGES]
    if INSTALLED in roots:
        return True
    return any(_is_clone(root) and (INSTALLED / path.relative_to(root)).is_file() for root in roots)


def source_files() -> list[Path]:
    """Our Python files, as paths within `INSTALLED`."""
    return [path.relative_to(INSTALLED) for package in PACKAGES for path in (INSTALLED / package).rglob("*.py")]


def edited_copies_in(folder: Path) -> list[Path]:
    """If the folder is a clone, its code and YAML files that differ from the installed ones."""
    if folder.resolve() == INSTALLED or not _is_clone(folder):
        return []
    configs = [path.relative_to(INSTALLED) for path in (INSTALLED / "conf").rglob("*.yaml")]
    in_both = [file for file in sorted(source_files() + configs) if (folder / file).is_file()]
    return [folder / file for file in in_both if (folder / file).read_bytes() != (INSTALLED / file).read_bytes()]


def _is_clone(folder: Path) -> bool:
    return all((folder / package / "__init__.py").is_file() for package in PACKAGES)
