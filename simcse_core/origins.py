"""Find out how a model is meant to be pooled, from what its maker left in its folder or Hub repository."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

from simcse_core.errors import InputError, first_line
from simcse_core.model_files import RECORD, why_unreadable
from simcse_core.settings import Head, Pooler

FORMAT_VERSION = 2  # which added templates and the pooler `last`; a model with neither is still written as 1
T5_FAMILY = ("t5", "mt5", "umt5")
# T5 has no [CLS], and XLNet has it at the end. Any other model that records no pooler gets `cls`.
_POOLER_OF_TYPE: dict[str, Pooler] = {**dict.fromkeys(T5_FAMILY, "mean"), "xlnet": "last"}

# The authors' checkpoints record no pooler, so they are known by their published names, in a path or a Hub cache too.
_PUBLISHED = re.compile(r"(?:^|/|--|my-)(un)?sup-simcse-(?:ro)?berta?-(?:base|large)(?:-uncased)?(?:/snapshots/\w+)?$")


# The pooling modes of sentence-transformers that we have too, by their names in its newer and older configs.
_POOLER_OF_MODE: dict[str, Pooler] = {
    "cls": "cls",
    "mean": "mean",
    "lasttoken": "last",
    "pooling_mode_lasttoken": "last",
    "pooling_mode_cls_token": "cls",
    "pooling_mode_mean_tokens": "mean",
}


class HubUnreachableError(InputError):
    """A file is not in the cache, and the Hub cannot say whether it exists."""


@dataclass(frozen=True)
class Origin:
    maker: Literal["us", "authors", "sentence-transformers", "unknown"]
    pooler: Pooler | None  # None where only sentence-transformers can pool it
    head: Head | None = None
    post: dict[str, Any] | None = None  # the shape of a saved whitening or flow
    template: str | None = None


def find_file(name: str, file: str, revision: str | None) -> Path | None:
    """None only if the file is known to be absent. Where the Hub cannot be asked, that is an error."""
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
    config = try_to_load_from_cache(name, "config.json", revision=revision)  # in REPOSITORY/snapshots/COMMIT
    if not isinstance(config, str):
        return None
    return Path(config).parents[2] / ".absent_on_mirror" / Path(config).parent.name / file


def is_hub_name(name: str) -> bool:
    """Whether it has the form of one."""
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name) is not None


def check_folder(name: str) -> None:
    folder = Path(name)
    if folder.is_dir() and not any((folder / file).is_file() for file in ("config.json", "modules.json")):
        hint = f" Did you mean {folder / 'model'}?" if (folder / "model").is_dir() else ""
        raise InputError(f"{name} is not a model folder: it has no config.json.{hint}")
    if not folder.is_dir() and not is_hub_name(name):
        raise InputError(f"There is no model folder {name}")


def origin_of(name: str, revision: str | None = None, pooler_given: bool = False) -> Origin:
    check_folder(name)
    try:
        return _read_origin(name, revision)
    except HubUnreachableError as error:
        if pooler_given:
            return Origin("unknown", None)
        raise InputError(f"{error}, so its pooling is unknown. Choose a pooler, as with model.pooler=cls") from error
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = why_unreadable(Path(name)) or f"The files that give the pooling of {name} are damaged"
        raise InputError(f"{cause} ({first_line(error)})") from error


def _read_origin(name: str, revision: str | None) -> Origin:
    def read(file: str) -> Any:
        path = find_file(name, file, revision)
        return json.loads(path.read_bytes()) if path else {}

    if record := read(RECORD):
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{name} was saved by a newer release: upgrade to load it")
        return Origin("us", record["pooler"], record["head"], record.get("post"), record.get("template"))
    if published := _PUBLISHED.search(Path(name).resolve().as_posix()) or _PUBLISHED.search(Path(name).as_posix()):
        is_unsupervised = bool(published[1])
        return Origin("authors", "cls", "train" if is_unsupervised else "keep")
    if not (modules := read("modules.json")):
        return Origin("unknown", _POOLER_OF_TYPE.get(read("config.json").get("model_type"), "cls"))
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    plain = kinds in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]) and not modules[0]["path"]
    rewrites = read("sentence_bert_config.json").get("do_lower_case")
    prompted = read("config_sentence_transformers.json").get("default_prompt_name")
    if not plain or rewrites or prompted:
        return Origin("sentence-transformers", None)
    pooling = read(f"{modules[1]['path']}/config.json")
    mode = pooling.get("pooling_mode") or "+".join(k for k, on in pooling.items() if k.startswith("pooling_") and on)
    return Origin("sentence-transformers", _POOLER_OF_MODE.get(str(mode)))
