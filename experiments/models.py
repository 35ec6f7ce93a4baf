"""Pin a model's name to its content."""

from pathlib import Path
from typing import NamedTuple

from experiments.identity import digest
from simcse_core.data.corpus import file_digest
from simcse_core.errors import InputError, first_line

MODEL_FILES = (".safetensors", ".bin", ".json", ".txt", ".model")


class Pinned(NamedTuple):
    revision: str | None  # the commit, for a Hub model
    fingerprint: str


def pin(name: str, revision: str | None) -> Pinned:
    if (folder := Path(name)).is_dir():
        if not (folder / "config.json").is_file():
            hint = f" Did you mean {folder / 'model'}?" if (folder / "model").is_dir() else ""
            raise InputError(f"{name} is not a model folder: it has no config.json.{hint}")
        return Pinned(None, digest({p.name: file_digest(p) for p in folder.iterdir() if p.suffix in MODEL_FILES}))
    from huggingface_hub import hf_hub_download

    try:
        commit = Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except Exception as error:  # the Hub client's errors share no base class
        raise InputError(
            f"{name} is neither a folder nor a Hub model that loads ({first_line(error)[:100]})"
        ) from error
    return Pinned(commit, commit)
