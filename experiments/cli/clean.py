"""`simcse clean`: show what takes the space, remove what the user names, or make a slim copy."""

import shlex

from experiments.cli import terminal
from experiments.cli.arguments import Arguments
from experiments.records import disk
from experiments.records.archive import Archive
from experiments.records.slim import slim_copy
from experiments.records.store import Store
from experiments.report.table import Table
from simcse_core.errors import InputError, check_choice

MEANING = {
    "results": "what the tables are made from",
    "models": "saved models; to get one back, its cell is trained again",
    "checkpoints": "of unfinished cells, which would otherwise start again",
    "failed": "what failed cells left, apart from their checkpoints and the note that they failed",
    "reports": "written again by `simcse report`",
    "wandb": "W&B's files, with any runs that are not uploaded yet",
    "launcher": "the logs of joblib and submitit",
    "embeddings": "shared by the untrained cells of a command, which removes them when it finishes",
    "damaged": "files of ours that were found damaged, and were made again; nothing reads them",
    "other": "not ours, or only locks",
}


def clean_command(arguments: Arguments) -> int:
    given = arguments.of_folders("remove", "slim")
    archive = Archive([given.only_folder])
    archive.check_has_studies()  # nothing is removed from a folder that is not ours
    kinds = _kinds(given.options.get("remove"))
    try:
        if "slim" in given.options:
            _make_slim_copy(archive.own, given.options["slim"])
        if kinds:
            _remove(archive.own, kinds)
    except OSError as error:
        raise InputError(f"Cannot change {error.filename}: {error.strerror}") from error
    if not given.options:
        _show_usage(archive.own)
    return 0


def _kinds(text: str | None) -> list[str]:
    kinds = [] if text is None else [kind.strip() for kind in text.strip("[]").split(",")]
    for kind in kinds:
        check_choice("remove", kind, disk.REMOVABLE)
    return kinds


def _size(count: int) -> str:
    return f"{count / 1e9:,.2f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def _show_usage(store: Store) -> None:
    usage = {kind: used for kind, used in disk.usage(store).items() if used.size}
    largest_first = sorted(usage, key=lambda kind: -usage[kind].size)
    rows = [[kind, MEANING[kind], str(len(usage[kind].cells) or ""), _size(usage[kind].size)] for kind in largest_first]
    terminal.say(f"{store.root}: {_size(sum(used.size for used in usage.values()))}", "bold")
    terminal.table(Table(["Kind", "What it is", "Cells", "Size"], rows, text_columns=2))
    terminal.note("Nothing was removed.")
    if removable := [kind for kind in largest_first if kind in disk.REMOVABLE]:
        terminal.note(f"To remove some: simcse clean {shlex.quote(str(store.root))} remove={','.join(removable)}")


def _remove(store: Store, kinds: list[str]) -> None:
    removal = disk.remove(store, kinds)
    terminal.say(f"Removed {_size(removal.size)}: {', '.join(kinds)}.")
    for folder in removal.running:
        terminal.note(f"{folder.path} is running, and was left alone.")


def _make_slim_copy(source: Store, folder: str) -> None:
    if not folder:
        raise InputError("slim needs a folder to copy to, as in slim=to-share")
    target = Store(folder)
    copy = slim_copy(source, target)
    size = sum(used.size for used in disk.usage(target).values())
    terminal.say(f"Runs copied to {target.root}: {copy.runs}. It now holds {_size(size)}.")
    for path in copy.conflicts:
        terminal.warn(f"{path} holds another run of that cell, which stays")
    for path in copy.damaged:
        terminal.warn(f"{path} is damaged, so what needs it is left out")
