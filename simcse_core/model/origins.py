"""Find out how a model is meant to be pooled, from what its maker left in its folder or Hub repository."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

from simcse_core.errors import InputError, first_line
from simcse_core.model.model_files import RECORD, why_unreadable
from simcse_core.settings import Head, Pooler

# Format 2 added templates and the pooler `last`, and format 3 the fields of `Origin` that follow those. A model is
# written in the lowest format that holds it.
FORMAT_VERSION = 3
T5_FAMILY = ("t5", "mt5", "umt5")
# T5 has no [CLS], and XLNet has it at the end. Any other model that records no pooler gets `cls`.
_POOLER_OF_TYPE: dict[str, Pooler] = {**dict.fromkeys(T5_FAMILY, "mean"), "xlnet": "last"}

# The authors' checkpoints record no pooler, so they are known by their published names, in a path or a Hub cache too.
_PUBLISHED = re.compile(r"(?:^|/|--|my-)(un)?sup-simcse-(?:ro)?berta?-(?:base|large)(?:-uncased)?(?:/snapshots/\w+)?$")


LIBRARY_SETTINGS = "config_sentence_transformers.json"
# Each of these, alone, is enough for a model: a transformer, the modules of sentence-transformers, or an adapter.
MAIN_FILES = ("config.json", "modules.json", "adapter_config.json")


class HubUnreachableError(InputError):
    """A file is not in the cache, and the Hub cannot say whether it exists."""


@dataclass(frozen=True)
class Origin:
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
    if folder.is_dir() and not any((folder / file).is_file() for file in MAIN_FILES):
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


def json_of(name: str, revision: str | None, file: str) -> Any:
    """The content of one of a model's files, or {} if it has no such file."""
    path = find_file(name, file, revision)
    return json.loads(path.read_bytes()) if path else {}


def _read_origin(name: str, revision: str | None) -> Origin:
    read = partial(json_of, name, revision)
    if (record := read(RECORD)) and record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{name} was saved by a newer release: upgrade to load it")
    if record and _still_describes_the_model(record, read):
        later = {field: record[field] for field in ("post", "template", *OF_FORMAT_3) if field in record}
        return Origin("us", record["pooler"], record["head"], **later)
    if published := _PUBLISHED.search(Path(name).resolve().as_posix()) or _PUBLISHED.search(Path(name).as_posix()):
        is_unsupervised = bool(published[1])
        return Origin("authors", "cls", "train" if is_unsupervised else "keep")
    if read("modules.json") or (not (config := read("config.json")) and read("adapter_config.json")):
        return Origin("sentence-transformers", None)
    if is_from_authors_trainer(config.get("architectures")):  # their own class goes by the name too
        return Origin("authors", "cls", "train" if "unsup" in Path(name).resolve().name else "keep", is_a_guess=True)
    return Origin("unknown", _POOLER_OF_TYPE.get(config.get("model_type"), "cls"))


def _still_describes_the_model(record: dict[str, Any], read: Callable[[str], Any]) -> bool:
    """Not once the files of sentence-transformers are edited, or saved again by it. Then those define the model."""
    if "library_files" in record:
        return record["library_files"] == digest_of_library_files(read)
    return "__version__" not in read(LIBRARY_SETTINGS)  # which that library writes, and release 0.1.0 did not


def digest_of_library_files(read: Callable[[str], Any]) -> str:
    """`read` is `json_of` for one model."""
    modules = read("modules.json")
    files = [LIBRARY_SETTINGS, "sentence_bert_config.json", *(f"{m['path']}/config.json" for m in modules if m["path"])]
    return hashlib.sha256(json.dumps([modules, *map(read, files)], sort_keys=True).encode()).hexdigest()[:16]


def is_from_authors_trainer(architectures: list[str] | None) -> bool:
    """Their train.py saves a BertForCL or a RobertaForCL, whose head is called `mlp`."""
    return any(name.endswith("ForCL") for name in architectures or [])
