"""Find out how a model is meant to be pooled and prompted, from the files in its folder or Hub repository."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from simcse_core import upgrade
from simcse_core.errors import InputError, first_line
from simcse_core.model.model_files import RECORD, HubUnreachableError, check_folder, read_json, why_folder_is_unreadable
from simcse_core.settings import Head, Pooler

ST_SETTINGS = "config_sentence_transformers.json"
T5_FAMILY = ("t5", "mt5", "umt5")
# T5 has no [CLS], and XLNet has it at the end. Any other model that records no pooler gets `cls`.
_POOLER_OF_TYPE: dict[str, Pooler] = {**dict.fromkeys(T5_FAMILY, "mean"), "xlnet": "last"}
# The authors' checkpoints record no pooler, so they are known by their published names, in a path or a Hub cache too.
_PUBLISHED = re.compile(r"(?:^|/|--|my-)(un)?sup-simcse-(?:ro)?berta?-(?:base|large)(?:-uncased)?(?:/snapshots/\w+)?$")

Maker = Literal["this project", "authors", "sentence-transformers", "unknown"]  # whose code saved a model


@dataclass(frozen=True)
class Metadata:
    maker: Maker
    pooler: Pooler | None  # None until sentence-transformers has loaded the model
    head: Head | None = None
    post: dict[str, Any] | None = None  # the shape of a saved whitening or flow
    template: str | None = None
    query_template: str | None = None
    document_template: str | None = None
    own_modules: int = 0  # the number of sentence-transformers modules that make up the pooler `own`
    normalizes: bool = False  # to unit length, at test time
    truncate_dim: int | None = None
    lower_case: bool = False
    is_a_guess: bool = False  # the model was trained with a pooler that it does not record


_RECORDED_FIELDS = [field for field in Metadata.__annotations__ if field not in ("maker", "is_a_guess")]


def read_metadata(name: str, revision: str | None = None, pooler_given: bool = False) -> Metadata:
    """If the Hub cannot be reached, a cached model still loads as long as the caller gives a pooler."""
    check_folder(name)
    try:
        return _read(name, revision)
    except HubUnreachableError as error:
        if pooler_given:
            return Metadata("unknown", None)
        raise InputError(f"{error}, so its pooling is unknown. Choose a pooler, as with model.pooler=cls") from error
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = why_folder_is_unreadable(Path(name)) or f"The files that give the pooling of {name} are damaged"
        raise InputError(f"{cause} ({first_line(error)})") from error


def _read(name: str, revision: str | None) -> Metadata:
    read = partial(read_json, name, revision)
    if stored := read(RECORD):
        if stored["format_version"] > upgrade.MODEL_FORMAT:
            raise InputError(f"{name} was saved by a newer release: upgrade to load it")
        record = upgrade.model_record(stored)
        # Once the sentence-transformers files are edited, or saved again by that library, they define the model.
        if upgrade.st_files_are_as_saved(record, partial(digest_of_st_files, read), partial(read, ST_SETTINGS)):
            return Metadata("this project", **{field: record[field] for field in _RECORDED_FIELDS})
    if published := _PUBLISHED.search(Path(name).resolve().as_posix()) or _PUBLISHED.search(Path(name).as_posix()):
        is_unsupervised = bool(published[1])
        return Metadata("authors", "cls", "train" if is_unsupervised else "keep")
    if read("modules.json") or (not (config := read("config.json")) and read("adapter_config.json")):
        return Metadata("sentence-transformers", None)
    if is_from_authors_trainer(config.get("architectures")):  # their SimCSE class also guesses from the name
        return Metadata("authors", "cls", "train" if "unsup" in Path(name).resolve().name else "keep", is_a_guess=True)
    return Metadata("unknown", _POOLER_OF_TYPE.get(config.get("model_type"), "cls"))


def digest_of_st_files(read: Callable[[str], Any]) -> str:
    """Hash the settings that sentence-transformers reads. `read` is `read_json` for one model."""
    modules = read("modules.json")
    files = [ST_SETTINGS, "sentence_bert_config.json", *(f"{m['path']}/config.json" for m in modules if m["path"])]
    return hashlib.sha256(json.dumps([modules, *map(read, files)], sort_keys=True).encode()).hexdigest()[:16]


def is_from_authors_trainer(architectures: list[str] | None) -> bool:
    """The SimCSE authors' train.py saves a BertForCL or a RobertaForCL, whose head is called `mlp`."""
    return any(name.endswith("ForCL") for name in architectures or [])
