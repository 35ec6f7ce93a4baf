"""Find the file that is wrong in a model's folder. Nothing here imports torch."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from safetensors import SafetensorError, safe_open

from simcse_core.errors import InputError
from simcse_core.files import cached_digest

RECORD = "simcse.json"  # of a model that we saved
LFS_POINTER = b"version https://git-lfs"


def digests_of_weights(folder: Path) -> dict[str, str]:
    files = sorted(folder.rglob("*.safetensors"))
    return {path.relative_to(folder).as_posix(): cached_digest(path)[:16] for path in files}


def files_in(folder: Path) -> list[str]:
    """Those that loading may need."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".md" and path.name != RECORD)
    return sorted(path.relative_to(folder).as_posix() for path in files)


def recorded_files(folder: Path) -> list[str]:
    """Those that we saved. Empty if the record is gone or damaged, or is from the first release, which listed none."""
    try:
        names = json.loads((folder / RECORD).read_bytes())["files"]
        return [name for name in names if not Path(name).is_absolute() and ".." not in Path(name).parts]
    except (FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
        return []


def changed_weights(folder: Path) -> str | None:
    """The first file that is not as we saved it. The first release recorded no digests."""
    for name, saved in json.loads((folder / RECORD).read_bytes()).get("digests", {}).items():
        if not (folder / name).exists() or cached_digest(folder / name)[:16] != saved:
            return name
    return None


def why_folder_is_unreadable(folder: Path) -> str | None:
    """A sentence about the first file that cannot be opened."""
    files = sorted(path for path in (*folder.glob("*"), *folder.glob("[0-9]*_*/*")) if path.is_file())
    return next(filter(None, map(why_file_is_unreadable, files)), None)


def why_file_is_unreadable(path: Path) -> str | None:
    if path.suffix not in (".json", ".safetensors", ".bin", ".model"):
        return None
    with path.open("rb") as file:
        start = file.read(len(LFS_POINTER))
    if start == LFS_POINTER:
        return f"{path} is a Git LFS pointer, and not the file itself. Run `git lfs pull` in that folder"
    return None if _opens(path, start) else f"{path} is cut or damaged. Copy or download it again"


def _opens(path: Path, start: bytes) -> bool:
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".safetensors":
            safe_open(path, "numpy")
    except (ValueError, RecursionError, SafetensorError) as error:
        if "os error" in str(error):  # how safetensors passes on a failure of the system, such as a lack of memory
            raise OSError(f"Cannot read {path}: {error}") from error
        return False
    return is_zipfile(path) if start.startswith(b"PK") else bool(start)  # torch.save writes a zip archive


# Each of these, alone, is enough for a model: a transformer, the modules of sentence-transformers, or an adapter.
MAIN_FILES = ("config.json", "modules.json", "adapter_config.json")


class HubUnreachableError(InputError):
    """A file is not in the cache, and the Hub cannot say whether it exists."""


def find_file(name: str, file: str, revision: str | None) -> Path | None:
    """None only if the file is known to be absent. Where the Hub cannot be asked, that is an error."""
    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    if Path(name).is_dir():
        return path if (path := Path(name) / file).is_file() else None
    if revision and try_to_load_from_cache(name, file, revision=revision) is _CACHED_NO_EXIST:
        return None
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except RemoteEntryNotFoundError:
        return None
    except LocalEntryNotFoundError as error:
        status = getattr(getattr(error.__cause__, "response", None), "status_code", None)  # a mirror's plain 404
        note = _note_of_absence(name, file, revision)
        if status == 404 and note:
            with suppress(OSError):
                note.parent.mkdir(parents=True, exist_ok=True)
                note.touch()
        if status == 404 or (note and note.exists()):
            return None
        if try_to_load_from_cache(name, file, revision=revision) is _CACHED_NO_EXIST:
            return None
        raise HubUnreachableError(f"The Hub cannot be reached, and {file} of {name} is not in the cache") from error


def _note_of_absence(name: str, file: str, revision: str | None) -> Path | None:
    """The Hub's client remembers an absent file for use offline, but not if a mirror said so. Then this file does."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)  # in REPOSITORY/snapshots/COMMIT
    if not isinstance(config, str):
        return None
    return Path(config).parents[2] / ".absent_on_mirror" / Path(config).parent.name / file


def is_hub_name(name: str) -> bool:
    """Whether it has the form of one."""
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name) is not None


def check_folder(name: str) -> None:
    folder = Path(name)
    if folder.is_dir() and not any((folder / file).is_file() for file in MAIN_FILES):
        hint = f" Did you mean {folder / 'model'}?" if (folder / "model").is_dir() else ""
        raise InputError(f"{name} is not a model folder: it has no config.json.{hint}")
    if not folder.is_dir() and not is_hub_name(name):
        raise InputError(f"There is no model folder {name}")


def read_json(name: str, revision: str | None, file: str) -> Any:
    """The content of one of a model's files, or {} if it has no such file."""
    path = find_file(name, file, revision)
    return json.loads(path.read_bytes()) if path else {}
