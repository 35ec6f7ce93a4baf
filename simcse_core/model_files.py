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


def lacks_a_file(folder: Path) -> bool:
    """Of those that we saved, where they were recorded."""
    return not set(json.loads((folder / RECORD).read_bytes()).get("files", [])) <= set(files_in(folder))


def changed_weights(folder: Path) -> str | None:
    """The first file that is not as we saved it. The first release recorded no digests."""
    saved = json.loads((folder / RECORD).read_bytes()).get("digests", {})
    found = digests_of_weights(folder) if saved else {}
    return next((name for name in saved if found.get(name) != saved[name]), None)


def why_unreadable(folder: Path) -> str | None:
    """A sentence about the first file that cannot be opened."""
    for path in sorted(path for path in (*folder.glob("*"), *folder.glob("[0-9]*_*/*")) if path.is_file()):
        if path.suffix not in (".json", ".safetensors", ".bin", ".model"):
            continue
        with path.open("rb") as file:
            start = file.read(len(LFS_POINTER))
        if start == LFS_POINTER:
            return f"{path} is a Git LFS pointer, and not the file itself. Run `git lfs pull` in that folder"
        if not _opens(path, start):
            return f"{path} is cut or damaged. Copy or download it again"
    return None


def _opens(path: Path, start: bytes) -> bool:
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".safetensors":
            safe_open(path, "numpy")
    except (ValueError, RecursionError, SafetensorError):
        return False
    return is_zipfile(path) if start.startswith(b"PK") else bool(start)  # torch.save writes a zip archive
