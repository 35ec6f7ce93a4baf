"""Find a model's files, in a folder or on the Hub, and tell which of them is damaged. Nothing here imports torch."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from safetensors import SafetensorError, safe_open

from simcse_core import upgrade
from simcse_core.errors import InputError
from simcse_core.files import cached_digest

RECORD = "simcse.json"  # a model that we saved has this file
HEAD_WEIGHTS, POST_WEIGHTS = "head.safetensors", "post.safetensors"
# Any one of these makes a model: a transformer, the modules of sentence-transformers, or an adapter.
MAIN_FILES = ("config.json", "modules.json", "adapter_config.json")
LFS_POINTER = b"version https://git-lfs"


class HubUnreachableError(InputError):
    """A file is not in the cache, and the Hub cannot say whether it exists."""


def is_hub_name(name: str) -> bool:
    """Check only the form of the name, without asking the Hub."""
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name) is not None


def check_folder(name: str) -> None:
    folder = Path(name)
    if folder.is_dir() and not any((folder / file).is_file() for file in MAIN_FILES):
        hint = f" Did you mean {folder / 'model'}?" if (folder / "model").is_dir() else ""
        raise InputError(f"{name} is not a model folder: it has no config.json.{hint}")
    if not folder.is_dir() and not is_hub_name(name):
        raise InputError(f"There is no model folder {name}")


def find_file(name: str, file: str, revision: str | None) -> Path | None:
    """Return None only if the file is known to be absent. If the Hub cannot be asked, raise `HubUnreachableError`."""
    if Path(name).is_dir():
        return path if (path := Path(name) / file).is_file() else None
    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    if revision and try_to_load_from_cache(name, file, revision=revision) is _CACHED_NO_EXIST:
        return None
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except RemoteEntryNotFoundError:
        return None
    except LocalEntryNotFoundError as error:
        # The Hub's client remembers an absent file for use offline, but not from a mirror's plain 404. A marker does.
        is_404 = getattr(getattr(error.__cause__, "response", None), "status_code", None) == 404
        marker = None
        if isinstance(config := try_to_load_from_cache(name, "config.json", revision=revision), str):
            snapshot = Path(config).parent  # REPOSITORY/snapshots/COMMIT
            marker = snapshot.parents[1] / ".absent_on_mirror" / snapshot.name / file
        if is_404 and marker:
            with suppress(OSError):
                marker.parent.mkdir(parents=True, exist_ok=True)
                marker.touch()
        if is_404 or (marker and marker.exists()):
            return None
        if try_to_load_from_cache(name, file, revision=revision) is _CACHED_NO_EXIST:
            return None
        raise HubUnreachableError(f"The Hub cannot be reached, and {file} of {name} is not in the cache") from error


def read_json(name: str, revision: str | None, file: str) -> Any:
    """Return the content of one of a model's files, or {} if it has no such file."""
    path = find_file(name, file, revision)
    return json.loads(path.read_bytes()) if path else {}


def digests_of_weights(folder: Path) -> dict[str, str]:
    files = sorted(folder.rglob("*.safetensors"))
    return {path.relative_to(folder).as_posix(): cached_digest(path)[:16] for path in files}


def files_in(folder: Path) -> list[str]:
    """List the files that loading may need."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".md" and path.name != RECORD)
    return sorted(path.relative_to(folder).as_posix() for path in files)


def _read_record(folder: Path) -> dict[str, Any]:
    return upgrade.model_record(json.loads((folder / RECORD).read_bytes()))


def recorded_files(folder: Path) -> list[str]:
    """List the files that we saved. The list is empty if the record is gone or damaged, or names none."""
    try:
        names = _read_record(folder)["files"]
        return [name for name in names if not Path(name).is_absolute() and ".." not in Path(name).parts]
    except (FileNotFoundError, ValueError, TypeError, RecursionError):
        return []


def changed_weights(folder: Path) -> str | None:
    """Return the first file of weights that no longer has its recorded digest."""
    for name, saved in _read_record(folder)["digests"].items():
        if not (folder / name).exists() or cached_digest(folder / name)[:16] != saved:
            return name
    return None


def why_folder_is_unreadable(folder: Path) -> str | None:
    """Return a message about the first file that cannot be opened."""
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
        if "os error" in str(error):  # how safetensors reports a failure of the system, such as a lack of memory
            raise OSError(f"Cannot read {path}: {error}") from error
        return False
    return is_zipfile(path) if start.startswith(b"PK") else bool(start)  # torch.save writes a zip archive
