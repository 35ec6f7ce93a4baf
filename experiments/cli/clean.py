"""`simcse clean`: show what takes the space, remove what the user names, or make a slim copy."""

import shlex

from experiments.cli import terminal
from experiments.cli.arguments import FolderArguments
from experiments.records import disk
from experiments.records.archive import Archive
from experiments.records.slim import slim_copy
from experiments.records.store import Store
from experiments.report.table import Table
from simcse_core.errors import InputError, check_choice

DESCRIPTIONS = {
    "results": "what the tables are made from",
    "models": "saved models; getting one back means training its cell again",
    "checkpoints": "the state of unfinished cells; without it they start from step 0",
    "failed": "the files of failed cells, except checkpoints and failure.json",
    "reports": "tables and figures, which `simcse report` writes again",
    "wandb": "W&B's files, with any runs that are not uploaded yet",
    "launcher": "the logs of joblib and submitit",
    "embeddings": "a cache for a command's untrained cells, removed when it finishes",
    "damaged": "damaged files that have been replaced; nothing reads them",
    "other": "locks, and files that simcse did not write",
}


def clean_command(arguments: FolderArguments) -> int:
    archive = Archive([arguments.only_folder])
    archive.check_has_studies()  # nothing is removed from a folder that is not ours
    kinds = arguments.names("remove")
    if "remove" in arguments.options:
        for kind in kinds or [""]:
            check_choice("remove", kind, disk.REMOVABLE)
    try:
        if "slim" in arguments.options:
            _make_slim_copy(archive.own, arguments.options["slim"])
        if kinds:
            _remove(archive.own, kinds)
    except OSError as error:
        raise InputError(f"Cannot change {error.filename}: {error.strerror}") from error
    if not arguments.options:
        _show_usage(archive.own)
    return 0


def _size_text(count: int) -> str:
    return f"{count / 1e9:,.2f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def _show_usage(store: Store) -> None:
    usage = {kind: used for kind, used in disk.usage(store).items() if used.size}
    largest_first = sorted(usage, key=lambda kind: -usage[kind].size)
    rows = [
        [kind, DESCRIPTIONS[kind], str(len(usage[kind].cells) or ""), _size_text(usage[kind].size)]
        for kind in largest_first
    ]
    terminal.say(f"{store.root}: {_size_text(sum(used.size for used in usage.values()))}", "bold")
    terminal.table(Table(["Kind", "What it is", "Cells", "Size"], rows, text_columns=2))
    terminal.note("Nothing was removed.")
    if removable := [kind for kind in largest_first if kind in disk.REMOVABLE]:
        terminal.note(f"To remove some: simcse clean {shlex.quote(str(store.root))} remove={','.join(removable)}")


def _remove(store: Store, kinds: list[str]) -> None:
    removal = disk.remove(store, kinds)
    terminal.say(f"Removed {_size_text(removal.size)}: {', '.join(kinds)}.")
    for folder in removal.running:
        terminal.note(f"{folder.path} is running, and was left alone.")


def _make_slim_copy(source: Store, folder: str) -> None:
    if not folder:
        raise InputError("slim needs a folder to copy to, as in slim=to-share")
    target = Store(folder)
    copy = slim_copy(source, target)
    size = sum(used.size for used in disk.usage(target).values())
    terminal.say(f"Runs copied to {target.root}: {copy.runs}. It now holds {_size_text(size)}.")
    for path in copy.conflicts:
        terminal.warn(f"{path} already holds another run of that cell, and was not replaced")
    for path in copy.damaged:
        terminal.warn(f"{path} is damaged, so the runs or studies that need it were not copied")
