"""Find the file that is wrong in a model's folder. Nothing here imports torch."""

import json
from pathlib import Path
from zipfile import is_zipfile

from safetensors import SafetensorError, safe_open

from simcse_core.files import content_of

RECORD = "simcse.json"  # of a model that we saved
LFS_POINTER = b"version https://git-lfs"


def digests_of_weights(folder: Path) -> dict[str, str]:
    files = sorted(folder.rglob("*.safetensors"))
    return {path.relative_to(folder).as_posix(): content_of(path)[:16] for path in files}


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
        if not (folder / name).exists() or content_of(folder / name)[:16] != saved:
            return name
    return None


def why_unreadable(folder: Path) -> str | None:
    """A sentence about the first file that cannot be opened."""
    files = sorted(path for path in (*folder.glob("*"), *folder.glob("[0-9]*_*/*")) if path.is_file())
    return next(filter(None, map(why_not_opened, files)), None)


def why_not_opened(path: Path) -> str | None:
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
