"""The Python files that this release shipped, and which of them someone has edited since.

shipped.txt lists every file, with a digest for each one that can change a result. A cell counts the files that differ
from that list. So an edit to a clone makes new cells, while an upgrade, which brings its own list, reuses the old ones.
"""

import hashlib
from pathlib import Path

from simcse_core.errors import InputError

PACKAGES = ("augment", "experiments", "simcse_core")
INSTALLED = Path(__file__).resolve().parents[1]  # the folder that has those packages, and conf/
LIST = Path(__file__).with_suffix(".txt")
NO_DIGEST = "-"

# Path prefixes of the files that can change a result, and the exceptions among those.
DECIDE_RESULTS = (
    "augment/",
    "simcse_core/",
    "experiments/config/schema.py",
    "experiments/planning/resolve.py",
    *(f"experiments/inputs/{name}.py" for name in ("eval_tasks", "loader", "models", "training_data")),
    *(f"experiments/inputs/plug_ins/{name}.py" for name in ("augmenters", "methods", "targets")),
    *(f"experiments/running/cell/{name}.py" for name in ("batches", "scoring", "shared_embeddings", "training")),
)
DECIDE_NOTHING = (
    "simcse_core/inference/",
    *(f"simcse_core/{name}.py" for name in ("device/cuda_support", "user_tracebacks")),
)


def source_files() -> list[str]:
    """List the Python files in our packages, with any that a user has added, as paths within `INSTALLED`."""
    paths = (path for package in PACKAGES for path in (INSTALLED / package).rglob("*.py") if path.is_file())
    return sorted(path.relative_to(INSTALLED).as_posix() for path in paths)


def _digests_on_disk() -> dict[str, str]:
    """Line endings do not count, since git may change them on Windows."""
    deciding = [f for f in source_files() if f.startswith(DECIDE_RESULTS) and not f.startswith(DECIDE_NOTHING)]
    texts = {file: (INSTALLED / file).read_bytes().replace(b"\r\n", b"\n") for file in deciding}
    return {file: hashlib.sha256(text).hexdigest()[:16] for file, text in texts.items()}


def list_as_it_should_be() -> str:
    """Return the text of shipped.txt for the files as they are now. `make shipped` writes it."""
    digests = _digests_on_disk()
    return "".join(f"{file} {digests.get(file, NO_DIGEST)}\n" for file in source_files())


SHIPPED = dict(line.split() for line in LIST.read_text(encoding="utf-8").splitlines())
# Taken as Python starts to import our code, since this is the version that runs, whatever is edited afterwards.
_RUNNING = _digests_on_disk()


def edited() -> dict[str, str]:
    """Return the digest of each shipped file that can change a result, and that is not as we shipped it."""
    return {file: digest for file, digest in _RUNNING.items() if SHIPPED.get(file, digest) != digest}


def added() -> dict[str, str]:
    """Return the digest of each file that a user has put among those that can change a result."""
    return {file: digest for file, digest in _RUNNING.items() if file not in SHIPPED}


def check_is_what_runs() -> None:
    """Refuse to go on if a file was edited since it was imported, as in a notebook, where the old code still runs."""
    on_disk = _digests_on_disk()
    for file in sorted(_RUNNING.keys() & SHIPPED.keys()):
        if on_disk.get(file) != _RUNNING[file]:
            raise InputError(f"{file} was edited after this process imported it. Restart Python to run the new code")


def is_shipped(file: str | Path) -> bool:
    """Tell whether a file is one of ours. A file that we did not ship is the user's, even inside our packages.

    After `pip install .` each file has two copies: the installed one, which runs, and the clone's, which a command run
    in the clone also sees. Both count. After `pip install -e .` they are the same file.
    """
    path = Path(file).resolve()
    roots = [folder.parent for folder in path.parents if folder.name in PACKAGES]
    return any(
        path.relative_to(root).as_posix() in SHIPPED and (root == INSTALLED or _is_clone(root)) for root in roots
    )


def edited_copies_in(folder: Path) -> list[Path]:
    """If the folder is a clone, list its code and YAML files that differ from the installed ones."""
    if folder.resolve() == INSTALLED or not _is_clone(folder):
        return []
    configs = [path.relative_to(INSTALLED) for path in (INSTALLED / "conf").rglob("*.yaml")]
    in_both = [file for file in sorted([*map(Path, SHIPPED), *configs]) if (folder / file).is_file()]
    return [folder / file for file in in_both if (folder / file).read_bytes() != (INSTALLED / file).read_bytes()]


def _is_clone(folder: Path) -> bool:
    return all((folder / package / "__init__.py").is_file() for package in PACKAGES)
