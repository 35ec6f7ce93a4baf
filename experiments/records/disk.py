"""Measure what takes the space in an `output_dir`, and remove what a table does not need."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from filelock import Timeout

from experiments.records import saved_model
from experiments.records.store import RunFolder, Store


def _checkpoints(run: RunFolder) -> list[Path]:
    return [run.checkpoint, run.repeat.checkpoint, *run.drafts(), *run.repeat.drafts()]


def _models(run: RunFolder) -> list[Path]:
    return [*saved_model.our_files(run.model), *saved_model.our_files(run.repeat.model)]


def _failed(run: RunFolder) -> list[Path]:
    if not run.failure_file.exists():
        return []
    if run.is_finished:  # only the attempt to train it again failed
        return [run.failure_file, *run.repeat.our_files()]
    # The cell can go on from its checkpoint. Without its failure, the arm would be judged on the seeds that survived.
    return [path for path in run.our_files() if path not in (run.checkpoint, run.failure_file)]


# The kinds that can be removed, and where each may lie in a run folder. A file counts for the first kind that holds it.
REMOVABLE: dict[str, Callable[[RunFolder], list[Path]]] = {
    "checkpoints": _checkpoints,
    "models": _models,
    "failed": _failed,
}
KIND_OF_FOLDER = {"runs": "results", "studies": "results", "gold": "results"}
KIND_OF_FOLDER |= {name: name for name in ("reports", "wandb", "launcher", "embeddings", "damaged")}


@dataclass
class Usage:
    size: int = 0  # bytes
    cells: set[str] = field(default_factory=set)


def usage(store: Store) -> dict[str, Usage]:
    """Measure the space that each kind of file takes. Each file is counted once."""
    found = {kind: Usage() for kind in (*REMOVABLE, *KIND_OF_FOLDER.values(), "other")}
    counted: set[Path] = set()

    def count(kind: str, path: Path, cell_id: str | None = None) -> None:
        for file in set(_files(path)) - counted:
            counted.add(file)
            found[kind].size += _size(file)
            if cell_id:
                found[kind].cells.add(cell_id)

    for run in store.folders():
        for kind, paths_of in REMOVABLE.items():
            for path in paths_of(run):
                count(kind, path, run.cell_id)
        count("results", run.path, run.cell_id if run.is_finished else None)
    for path in store.root.iterdir():
        count(KIND_OF_FOLDER.get(path.name, "other"), path)
    return found


@dataclass
class Removal:
    size: int = 0  # the bytes that were freed
    running: list[RunFolder] = field(default_factory=list)  # left alone, since a command holds them


def remove(store: Store, kinds: Collection[str]) -> Removal:
    removal = Removal()
    for run in store.folders():
        if run.path.is_symlink():  # the files are another folder's
            continue
        if not _existing(run, kinds):
            continue
        try:
            with store.lock_if_free(run.cell_id):
                files = _existing(run, kinds)  # listed again, since the cell may have finished meanwhile
                removal.size += sum(map(_size, files))
                run.remove(files)
        except Timeout:
            removal.running.append(run)
    return removal


def _existing(run: RunFolder, kinds: Collection[str]) -> list[Path]:
    files = dict.fromkeys(path for kind in kinds for path in REMOVABLE[kind](run))
    # Behind a link, the files are another folder's.
    return [path for path in files if path.exists() and path.parent.resolve().is_relative_to(run.path.resolve())]


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _files(path: Path) -> list[Path]:
    """List the file itself, or those below a folder. A link is not followed."""
    if _is_real_folder(path):
        return [file for inner in path.iterdir() for file in _files(inner)]
    return [path] if path.exists() else []


def _size(file: Path) -> int:
    try:
        return file.lstat().st_size
    except FileNotFoundError:  # a running cell has just replaced it
        return 0
