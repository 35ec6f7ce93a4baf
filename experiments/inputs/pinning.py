"""Pin a model's name to its content: a commit on the Hub, or a hash of a folder's files."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from experiments.records.hashing import digest
from simcse_core.errors import InputError, cause_on_the_hub
from simcse_core.files import cached_digest
from simcse_core.model.model_files import MAIN_FILES, check_folder, find_file

MODEL_FILES = (".safetensors", ".bin", ".json", ".txt", ".model")


class Pinned(NamedTuple):
    revision: str | None  # the commit, for a Hub model
    fingerprint: str


def pin(name: str, revision: str | None, with_code: bool = False) -> Pinned:
    check_folder(name)
    if (folder := Path(name)).is_dir():
        suffixes = (*MODEL_FILES, ".py") if with_code else MODEL_FILES
        return Pinned(None, digest({p.name: cached_digest(p) for p in folder.iterdir() if p.suffix in suffixes}))
    return _pin_on_hub(name, revision)


def pin_parts_elsewhere(name: str, revision: str | None) -> str:
    """Hash what `pin` does not see of a sentence-transformers model: its subfolders, and an adapter's base."""
    found = {}
    if (folder := Path(name)).is_dir() and (folder / "modules.json").is_file():
        modules = json.loads((folder / "modules.json").read_bytes())
        paths = [path for module in modules if module["path"] for path in (folder / module["path"]).rglob("*")]
        found = {
            path.relative_to(folder).as_posix(): cached_digest(path) for path in paths if path.suffix in MODEL_FILES
        }
    if adapter := find_file(name, "adapter_config.json", revision):
        found["base"] = pin(json.loads(adapter.read_bytes())["base_model_name_or_path"], None).fingerprint
    return digest(found)


@cache
def _pin_on_hub(name: str, revision: str | None) -> Pinned:
    try:
        found = next(filter(None, (find_file(name, file, revision) for file in MAIN_FILES)), None)
    except Exception as error:  # the Hub client's errors share no base class
        raise InputError(
            f"{name} is neither a folder nor a Hub model that loads ({cause_on_the_hub(error)})"
        ) from error
    if found is None:
        raise InputError(f"The Hub repository {name} has no config.json")
    return Pinned(found.parent.name, found.parent.name)
