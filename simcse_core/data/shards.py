"""The files that a path stands for: itself, those in a folder, or those that match a pattern."""

import glob
import re
from pathlib import Path

from simcse_core.data.splits import splits_in
from simcse_core.data.text import suffix_of
from simcse_core.errors import InputError

NOT_DATA = re.compile(r"[._]|(readme|licen[cs]e)\b", re.IGNORECASE)  # the start of a name in a folder


def is_saved_dataset(path: Path) -> bool:
    """By `save_to_disk` of the `datasets` library."""
    return (path / "state.json").is_file() or (path / "dataset_dict.json").is_file()


def exists(path: Path) -> bool:
    return path.exists() or bool(_matching(path))


def _matching(pattern: Path) -> list[Path]:
    return [Path(name) for name in glob.glob(str(pattern), recursive=True)]  # noqa: PTH207


def files_of(path: Path) -> list[Path]:
    """In the order of their names, with part-2 before part-10."""
    if path.is_dir():
        found = [file for file in path.rglob("*") if not any(map(NOT_DATA.match, file.relative_to(path).parts))]
    elif path.exists():
        return [path]
    elif not (found := _matching(path)):
        raise InputError(f"No such file: {path}")
    if not (files := [file for file in found if file.is_file()]):
        raise InputError(f"{path} holds no files")
    return sorted(files, key=lambda file: re.sub("[0-9]+", lambda number: number[0].zfill(20), file.as_posix()))


def shards_of(path: Path) -> dict[Path, str | None]:
    """Each file, with the split that its name, or its folder's, says it holds. A lone file is the user's choice."""
    files = files_of(path)
    if len(files) == 1:
        return {files[0]: None}
    kinds = sorted({suffix for file in files if re.fullmatch(r"\.[a-z]+", suffix := suffix_of(file))})
    if len(kinds) > 1 and path.is_dir():
        raise InputError(f"{path} has files of several kinds ({' '.join(kinds)}). Choose, as in '{path}/*{kinds[0]}'")
    splits = _splits_of(files)
    held_out = [file for file, split in splits.items() if split in ("dev", "test")]
    if held_out and None in splits.values():
        raise InputError(f"{held_out[0]} seems to be held out, and others in {path} name no split. Choose with a glob")
    return splits


def _splits_of(files: list[Path]) -> dict[Path, str | None]:
    in_one_folder = len({file.parent for file in files}) == 1
    named = {file: splits_in(file.name if in_one_folder else f"{file.parent.name} {file.name}") for file in files}
    in_every_name = set.intersection(*named.values())  # as "trial" is in trial_train.csv and trial_test.csv
    splits = {}
    for file, found in named.items():
        if len(own := found - in_every_name or found) > 1:
            raise InputError(f"{file} could hold {' or '.join(sorted(own))} rows. Rename it, or give one file")
        splits[file] = own.pop() if own else None
    return splits
