"""Ask about a model. A command whose cells are all finished gets the answers from a cache, and loads no model.

An answer is filed under the model's files, the settings, our code and the libraries' versions, so none is ever stale.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from experiments.config.schema import Config
from experiments.identity import source_digest
from experiments.inputs import models, vocabulary
from experiments.inputs.memo import Memo
from experiments.inputs.models import ModelFacts, Templates
from experiments.inputs.pinning import pin_parts_elsewhere
from experiments.records.hashing import digest
from simcse_core.data.cache import folder_in_cache
from simcse_core.data.corpus import Corpus
from simcse_core.evaluation import Task
from simcse_core.files import atomic_write
from simcse_core.model.metadata import read_metadata
from simcse_core.model.model_files import find_file

T = TypeVar("T")
Warn = Callable[[str], None]

LIBRARIES = ("torch", "transformers", "tokenizers", "sentence-transformers")
CODE = digest([source_digest(), *map(version, LIBRARIES)])  # taken now, since the files may be edited during a run
FACTS_AND_WARNINGS, COUNTS, SHARE = (
    TypeAdapter(tuple[ModelFacts, list[str]]),
    TypeAdapter(list[int]),
    TypeAdapter(float),
)


class Inspection:
    """One model under one choice of settings. `inspect` loads it, and is called at most once."""

    def __init__(self, inspect: Callable[[Warn], tuple[ModelFacts, Templates]], cache_key: Callable[[], str | None]):
        self._inspect, self._cache_key = inspect, cache_key
        self._key_at_first = cache_key()  # None if nothing is to be cached
        self._memo = Memo()

    @cached_property
    def _loaded(self) -> tuple[ModelFacts, list[str], Templates]:
        warnings: list[str] = []
        facts, templates = self._inspect(warnings.append)
        return facts, warnings, templates

    def load(self) -> Templates:
        """Load the model, whatever is cached, and return the templates with which it reads text."""
        return self._loaded[2]

    def facts_and_warnings(self) -> tuple[ModelFacts, list[str]]:
        return self._answer("facts", FACTS_AND_WARNINGS, lambda: self._loaded[:2])

    def token_counts(self, corpus: Corpus, columns: int) -> list[int]:
        def count() -> list[int]:
            return vocabulary.token_counts(self.load()[None].tokenizer, corpus, columns, self._loaded[0].max_tokens)

        return self._answer(["token counts", corpus.digest, columns], COUNTS, count)

    def share_unknown(self, texts: Corpus | Task) -> float:
        question = ["unknown", texts.digest]
        return self._answer(question, SHARE, lambda: vocabulary.share_unknown(self.load()[None].tokenizer, texts))

    def _answer(self, question: object, kind: TypeAdapter[T], find: Callable[[], T]) -> T:
        return self._memo.call(question, self._read_or_find, question, kind, find)

    def _read_or_find(self, question: object, kind: TypeAdapter[T], find: Callable[[], T]) -> T:
        if self._key_at_first is None:
            return find()
        path = folder_in_cache("models") / f"{self._key_at_first}-{digest(question)}.json"
        with suppress(OSError, ValueError, TypeError):  # it is absent or damaged
            stored, checksum = json.loads(path.read_bytes())
            if digest(stored) == checksum:
                return kind.validate_python(stored)
        answer = find()
        if self._cache_key() == self._key_at_first:  # no file has been fetched or edited meanwhile
            plain = kind.dump_python(answer, mode="json")
            with suppress(OSError), atomic_write(path) as file:
                file.write(json.dumps([plain, digest(plain)]).encode())
        return answer


def cache_key(config: Config, settings: object) -> str | None:
    """Return None for a model that reaches beyond its folder, by code of its own or as an adapter."""
    if config.model.trust_remote_code:
        return None
    name, pinned = config.model.name, models.pinned(config)
    with suppress(Exception):  # loading the model will say what is wrong with it
        metadata = read_metadata(name, pinned.revision, pooler_given=True)
        if (file := find_file(name, "config.json", pinned.revision)) and not _is_adapter(folder := file.parent):
            content = [pinned.fingerprint, pin_parts_elsewhere(str(folder), None), repr(metadata)]
            return digest([CODE, settings, content, _listing(folder)])
    return None


def _is_adapter(folder: Path) -> bool:
    return (folder / "adapter_config.json").exists()


def _listing(folder: Path) -> dict[str, Any]:
    """A Hub model is pinned by its commit. This shows that one of its files has since been deleted or damaged."""
    return {path.name: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.iterdir() if path.is_file()}
