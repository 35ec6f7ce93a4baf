"""Find out how a model is meant to be pooled, from what its maker left in its folder or Hub repository."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from simcse_core.errors import InputError, first_line
from simcse_core.model.model_files import RECORD, HubUnreachableError, check_folder, read_json, why_folder_is_unreadable
from simcse_core.settings import Head, Pooler

# Format 2 added templates and the pooler `last`, and format 3 the fields of `Metadata` that follow those. A model is
# written in the lowest format that holds it.
FORMAT_VERSION = 3
T5_FAMILY = ("t5", "mt5", "umt5")
# T5 has no [CLS], and XLNet has it at the end. Any other model that records no pooler gets `cls`.
_POOLER_OF_TYPE: dict[str, Pooler] = {**dict.fromkeys(T5_FAMILY, "mean"), "xlnet": "last"}

# The authors' checkpoints record no pooler, so they are known by their published names, in a path or a Hub cache too.
_PUBLISHED = re.compile(r"(?:^|/|--|my-)(un)?sup-simcse-(?:ro)?berta?-(?:base|large)(?:-uncased)?(?:/snapshots/\w+)?$")


ST_SETTINGS = "config_sentence_transformers.json"


@dataclass(frozen=True)
class Metadata:
    maker: Literal["us", "authors", "sentence-transformers", "unknown"]
    pooler: Pooler | None  # None until sentence-transformers has loaded it
    head: Head | None = None
    post: dict[str, Any] | None = None  # the shape of a saved whitening or flow
    template: str | None = None
    query_template: str | None = None
    document_template: str | None = None
    own_modules: int = 0  # how many modules of sentence-transformers the pooler `own` is made of
    normalizes: bool = False  # to unit length, at test time
    truncate_dim: int | None = None
    lower_case: bool = False
    is_a_guess: bool = False  # it was trained with a pooler that it does not record


OF_FORMAT_3 = ("query_template", "document_template", "own_modules", "normalizes", "truncate_dim", "lower_case")


def read_metadata(name: str, revision: str | None = None, pooler_given: bool = False) -> Metadata:
    check_folder(name)
    try:
        return _read_origin(name, revision)
    except HubUnreachableError as error:
        if pooler_given:
            return Metadata("unknown", None)
        raise InputError(f"{error}, so its pooling is unknown. Choose a pooler, as with model.pooler=cls") from error
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = why_folder_is_unreadable(Path(name)) or f"The files that give the pooling of {name} are damaged"
        raise InputError(f"{cause} ({first_line(error)})") from error


def _read_origin(name: str, revision: str | None) -> Metadata:
    read = partial(read_json, name, revision)
    if (record := read(RECORD)) and record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{name} was saved by a newer release: upgrade to load it")
    if record and _still_describes_the_model(record, read):
        later = {field: record[field] for field in ("post", "template", *OF_FORMAT_3) if field in record}
        return Metadata("us", record["pooler"], record["head"], **later)
    if published := _PUBLISHED.search(Path(name).resolve().as_posix()) or _PUBLISHED.search(Path(name).as_posix()):
        is_unsupervised = bool(published[1])
        return Metadata("authors", "cls", "train" if is_unsupervised else "keep")
    if read("modules.json") or (not (config := read("config.json")) and read("adapter_config.json")):
        return Metadata("sentence-transformers", None)
    if is_from_authors_trainer(config.get("architectures")):  # their own class goes by the name too
        return Metadata("authors", "cls", "train" if "unsup" in Path(name).resolve().name else "keep", is_a_guess=True)
    return Metadata("unknown", _POOLER_OF_TYPE.get(config.get("model_type"), "cls"))


def _still_describes_the_model(record: dict[str, Any], read: Callable[[str], Any]) -> bool:
    """Not once the files of sentence-transformers are edited, or saved again by it. Then those define the model."""
    if "library_files" in record:
        return record["library_files"] == digest_of_library_files(read)
    return "__version__" not in read(ST_SETTINGS)  # which that library writes, and release 0.1.0 did not


def digest_of_library_files(read: Callable[[str], Any]) -> str:
    """`read` is `read_json` for one model."""
    modules = read("modules.json")
    files = [ST_SETTINGS, "sentence_bert_config.json", *(f"{m['path']}/config.json" for m in modules if m["path"])]
    return hashlib.sha256(json.dumps([modules, *map(read, files)], sort_keys=True).encode()).hexdigest()[:16]


def is_from_authors_trainer(architectures: list[str] | None) -> bool:
    """Their train.py saves a BertForCL or a RobertaForCL, whose head is called `mlp`."""
    return any(name.endswith("ForCL") for name in architectures or [])
