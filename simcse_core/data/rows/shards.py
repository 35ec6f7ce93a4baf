"""List the files that a path stands for: the file itself, those in a folder, or those that match a pattern."""

import glob
import re
from pathlib import Path

from simcse_core.data.rows.cells import quoted_list
from simcse_core.data.rows.splits import splits_in
from simcse_core.data.rows.text import ReadOptions, suffix_of
from simcse_core.errors import InputError

# These two match paths within a folder.
NEVER_DATA = re.compile(r"(.*/)?(\..*|(README|LICEN[CS]E)[^/]*|(?i:readme|licen[cs]e)(\.\w+)?|_SUCCESS)")
MAYBE_DATA = re.compile(r"_|readme|licen[cs]e", re.IGNORECASE)  # read only if it has the other files' suffix


def is_saved_dataset(path: Path) -> bool:
    """Tell whether `save_to_disk` of the `datasets` library wrote this folder."""
    return (path / "state.json").is_file() or (path / "dataset_dict.json").is_file()


def exists(path: Path) -> bool:
    return path.exists() or bool(_matching(path))


def _matching(pattern: Path, hidden: bool = False) -> list[Path]:
    return [Path(name) for name in glob.glob(str(pattern), recursive=True, include_hidden=hidden)]  # noqa: PTH207


def files_of(path: Path) -> tuple[list[Path], list[str]]:
    """Return the files to read, with part-2 before part-10, and the names of the files that are ignored."""
    if path.exists() and not path.is_dir():
        return [path], []
    found = _matching(Path(glob.escape(str(path)), "**"), hidden=True) if path.is_dir() else _matching(path)
    if not found:
        raise InputError(f"No such file: {path}")
    found.sort(key=lambda file: re.sub("[0-9]+", lambda number: number[0].zfill(20), file.as_posix()))
    # A pattern's matches get no name here, so that none of them is ignored.
    names = {file: file.relative_to(path).as_posix() if path.is_dir() else "" for file in found if not file.is_dir()}
    files = [file for file, name in names.items() if not NEVER_DATA.fullmatch(name)]
    if suffixes := {suffix_of(file) for file in files if not MAYBE_DATA.match(Path(names[file]).name)}:
        files = [file for file in files if suffix_of(file) in suffixes]
    if not files:
        raise InputError(f"{path} holds no data files")
    return files, sorted(names[file] for file in names.keys() - files)


def shards_of(path: Path, options: ReadOptions) -> dict[Path, str | None]:
    """Map each file to the split that its name or its folder's name gives. A single file is used whatever its name."""
    files, ignored = ([path], []) if is_saved_dataset(path) else files_of(path)
    if ignored:
        options.warn(f"{len(ignored):,} files in {path.name} are not read as data: {quoted_list(ignored)}")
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
        if len(candidates := found - in_every_name or found) > 1:
            raise InputError(f"{file} could hold {' or '.join(sorted(candidates))} rows. Rename it, or give one file")
        splits[file] = candidates.pop() if candidates else None
    return splits
