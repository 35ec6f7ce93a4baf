"""Keep absolute paths, the user's name and the host's out of everything that is made for sharing.

Each path is replaced by a public form: relative to the working folder where it can be, else from the home folder, and
else by its last part alone, as in ".../corpus.txt". A command reaches those two through variables, so it still runs.
"""

import getpass
import os
import re
import shlex
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from pydantic import BaseModel

from experiments.config.overrides import key_of

M = TypeVar("M", bound=BaseModel)

ELSEWHERE, FILES_VARIABLE = ".../", "SIMCSE_FILES"
_PART = r"""[^\s/\\'",;:=()\[\]{}<>|]+"""
_START = r"(?:/|~\w+/|(?:\.\./)+|[A-Za-z]:[\\/]+)"  # of an absolute path, or of one that leaves the working folder
_AFTER_A_GAP = r"""(?:(?<![^\s'",=(\[])|(?<=://))"""
WHOLE_PATH = re.compile(rf"{_START}[^\s/].*")  # a setting's whole value, which may hold spaces
PATH = re.compile(rf"{_AFTER_A_GAP}{_START}{_PART}(?:[\\/]+{_PART})*(?<!\.)")  # within a message
# These say whose account, cluster or database was used, and change no cell.
PRIVATE_KEYS = ("wandb.entity", "hydra.launcher.", "hydra.sweeper.storage", "hydra.callbacks.", "hydra.job.env_")
KEPT_KEYS = ("hydra.launcher.n_jobs",)  # it sets how many trials a search proposes at once


@cache
def _private_names() -> dict[str, str]:
    """Return the user's and the host's names, each with the word that replaces it."""
    host = socket.gethostname()
    names = {host: "HOST", host.partition(".")[0]: "HOST", Path.home().name: "USER"}
    with suppress(OSError, KeyError):  # a container's user may have no name
        names[getpass.getuser()] = "USER"
    return {name: word for name, word in names.items() if name}


def without_names(text: str) -> str:
    """Replace the user's and the host's names wherever they occur, as they may in an error's message."""
    for name, word in _private_names().items():
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", word, text)
    return text


def has_a_path(text: str) -> bool:
    return bool(_paths_in(text))


def public_forms(content: object) -> dict[str, str]:
    """Return the public form of each path in these settings or this record, as seen from the working folder."""
    paths = _paths_in(content)
    return {path: _public_form(path, others=paths) for path in paths}


def _paths_in(content: object) -> list[str]:
    """List the paths. Texts that are one path come first, so that a path with spaces is known in a longer text."""
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    _each_text(content, note)
    whole = list(dict.fromkeys(filter(WHOLE_PATH.fullmatch, texts)))
    pattern = _pattern_of(whole)
    return list(dict.fromkeys([*whole, *(path for text in dict.fromkeys(texts) for path in pattern.findall(text))]))


def _pattern_of(known: Iterable[str]) -> re.Pattern[str]:
    odd = sorted((path for path in known if not PATH.fullmatch(path)), key=len, reverse=True)
    return re.compile("|".join([*(_AFTER_A_GAP + re.escape(path) for path in odd), PATH.pattern]))


def _public_form(text: str, others: Iterable[str]) -> str:
    path = Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111
    if not Path(*path.parts[:2]).exists() and Path(text).is_absolute():  # it only looks like one, as "/v1/chat" does
        return text
    forms = []
    # A way down through other folders could name a colleague, so only the user may choose to type one.
    is_just_above = Path.cwd().is_relative_to(path.parent) and path.parent != Path(path.anchor)
    if path.is_relative_to(Path.cwd()) or is_just_above or text.startswith(".."):
        forms.append(Path(os.path.relpath(path)).as_posix())
    if path.is_relative_to(Path.home()):
        forms.append(f"~/{path.relative_to(Path.home()).as_posix()}")
    return next((form for form in forms if without_names(form) == form), None) or _by_last_parts(text, others)


def _by_last_parts(path: str, others: Iterable[str]) -> str:
    """Keep as few of the path's last parts as tell it from the other paths."""

    def parts_of(text: str) -> tuple[str, ...]:
        return PurePosixPath(re.sub(r"\\+", "/", text)).parts[1:]

    parts, of_others = parts_of(path), set(map(parts_of, others))
    count = 1
    while count < len(parts) and any(other[-count:] == parts[-count:] for other in of_others - {parts}):
        count += 1
    return ELSEWHERE + without_names("/".join(parts[-count:]))


class PublicPaths:
    def __init__(self, forms: Mapping[str, str]) -> None:
        """`forms` are from `public_forms`. Any other path may be another machine's, and keeps only its last part."""
        self.forms = dict(forms)
        self._pattern = _pattern_of(self.forms)

    def _form_of(self, path: str) -> str:
        if path not in self.forms:
            is_harmless = (path.startswith("..") or re.fullmatch(r"/[^/]*", path)) and without_names(path) == path
            self.forms[path] = path if is_harmless else _by_last_parts(path, self.forms)
        return self.forms[path]

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._form_of(found[0]), text)

    def _learn(self, content: object) -> None:
        for path in _paths_in(content):
            self._form_of(path)
        self._pattern = _pattern_of(self.forms)

    def values(self, content: Any) -> Any:
        """Replace the paths in every text of a dict or a list."""
        self._learn(content)
        return _each_text(content, self.text)

    def record(self, record: M) -> M:
        content = record.model_dump()
        public = self.values(content)
        return record if public == content else record.model_validate(public)

    def command(self, command: str) -> str:
        """Rewrite a command so that it has no private path or key, and still trains the same cells."""
        words = [word for word in shlex.split(command) if not _is_private(key_of(word))]
        self._learn([value.strip("'\"[]") for word in words for value in word.split("=", 1)[-1].split(",")])
        return shlex.join(filter(None, map(self._word, words)))

    def _word(self, word: str) -> str | None:
        def in_command(found: re.Match[str]) -> str:
            form = self._form_of(found[0])
            return re.sub(r"^~/", "${oc.env:HOME}/", form).replace(ELSEWHERE, f"${{oc.env:{FILES_VARIABLE}}}/")

        if "=" not in word or word.startswith("--"):  # the folder after --config-dir, which Hydra does not read
            return self.text(word).replace(ELSEWHERE, "")
        if key_of(word) == "output_dir" and ELSEWHERE in self.text(word):
            return None
        return self._pattern.sub(in_command, word)


def made_public(content: Any) -> Any:
    """Replace the paths in plain values, such as a table's rows or W&B's config."""
    return PublicPaths(public_forms(content)).values(content)


def public_copy(record: M) -> M:
    return PublicPaths(public_forms(record.model_dump())).record(record)


def _is_private(key: str) -> bool:
    return key.startswith(PRIVATE_KEYS) and key not in KEPT_KEYS


def _each_text(content: Any, change: Callable[[str], str]) -> Any:
    if isinstance(content, dict):
        return {_each_text(key, change): _each_text(value, change) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return type(content)(_each_text(item, change) for item in content)
    return change(content) if isinstance(content, str) else content
