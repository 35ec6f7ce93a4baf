"""Keep absolute paths, the user's name and the host's out of everything that is made for sharing.

Each path is replaced by a public form: relative to the working folder where it can be, else from the home folder, and
else by its last part alone, as in ".../corpus.txt". A command reaches those two through variables, so it still runs.
"""

import getpass
import os
import re
import shlex
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from pydantic import BaseModel

from experiments.config.overrides import key_of

M = TypeVar("M", bound=BaseModel)

ELSEWHERE, FILES_VARIABLE = ".../", "SIMCSE_FILES"
_PART = r"""[^\s/\\'",;:=()\[\]{}<>|]+"""
# An absolute path, or one that climbs out of the working folder. A space ends it, which does no harm, since
# what is replaced is its beginning.
PATH = re.compile(
    rf"""(?:(?<![^\s'",=(\[])|(?<=://))(?:(?:/|(?:\.\./)+){_PART}(?:/{_PART})*|[A-Za-z]:(?:[\\/]+{_PART})+)(?<!\.)"""
)
# These say whose account, cluster or database was used, and change no cell.
PRIVATE_KEYS = ("wandb.entity", "hydra.launcher.", "hydra.sweeper.storage", "hydra.callbacks.", "hydra.job.env_")
KEPT_KEYS = ("hydra.launcher.n_jobs",)  # it sets how many trials a search proposes at once


@cache
def _private_names() -> dict[str, str]:
    """The user's and the host's, each with the word that stands for it."""
    host = socket.gethostname()
    names = {host: "HOST", host.partition(".")[0]: "HOST", Path.home().name: "USER"}
    with suppress(OSError, KeyError):  # a container's user may have no name
        names[getpass.getuser()] = "USER"
    return {name: word for name, word in names.items() if name}


def without_names(text: str) -> str:
    """For an error's message, which may have them anywhere."""
    for name, word in _private_names().items():
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", word, text)
    return text


def public_forms(content: object) -> dict[str, str]:
    """For each path in these settings or this record, as the working folder and the machine are now."""
    found: dict[str, str] = {}

    def note(text: str) -> str:
        for path in PATH.findall(text):
            if path not in found:
                found[path] = _public_form(path, taken=set(found.values()))
        return text

    _each_text(content, note)
    return found


def _public_form(text: str, taken: set[str]) -> str:
    path = Path(os.path.abspath(text))  # noqa: PTH100
    if not Path(*path.parts[:2]).exists() and Path(text).is_absolute():  # it only looks like one, as "/v1/chat" does
        return text
    forms = []
    # A way down through other folders could name a colleague, so only the user may choose to type one.
    is_just_above = Path.cwd().is_relative_to(path.parent) and path.parent != Path(path.anchor)
    if path.is_relative_to(Path.cwd()) or is_just_above or text.startswith(".."):
        forms.append(Path(os.path.relpath(path)).as_posix())
    if path.is_relative_to(Path.home()):
        forms.append(f"~/{path.relative_to(Path.home()).as_posix()}")
    return next((form for form in forms if without_names(form) == form), None) or _by_last_parts(text, taken)


def _by_last_parts(path: str, taken: set[str]) -> str:
    """As few as tell it from the other paths."""
    parts = PurePosixPath(without_names(re.sub(r"\\+", "/", path))).parts[1:]
    forms = [ELSEWHERE + "/".join(parts[-count:]) for count in range(1, len(parts) + 1)]
    return next((form for form in forms if form not in taken), forms[-1])


class PublicPaths:
    def __init__(self, forms: Mapping[str, str]) -> None:
        """`forms` are from `public_forms`. Any other path may be another machine's, and keeps only its last part."""
        self.forms = dict(forms)

    def _form_of(self, path: str) -> str:
        if path not in self.forms:
            is_harmless = (path.startswith("..") or len(re.split(r"[\\/]", path)) == 2) and without_names(path) == path
            self.forms[path] = path if is_harmless else _by_last_parts(path, set(self.forms.values()))
        return self.forms[path]

    def text(self, text: str) -> str:
        return PATH.sub(lambda found: self._form_of(found[0]), text)

    def values(self, content: Any) -> Any:
        """In every text of a dict or a list."""
        return _each_text(content, self.text)

    def record(self, record: M) -> M:
        content = record.model_dump()
        public = self.values(content)
        return record if public == content else record.model_validate(public)

    def command(self, command: str) -> str:
        """One that trains the same cells."""
        words = [word for word in shlex.split(command) if not _is_private(key_of(word))]
        return shlex.join(filter(None, map(self._word, words)))

    def _word(self, word: str) -> str | None:
        def in_command(found: re.Match[str]) -> str:
            form = self._form_of(found[0])
            return re.sub(r"^~/", "${oc.env:HOME}/", form).replace(ELSEWHERE, f"${{oc.env:{FILES_VARIABLE}}}/")

        if "=" not in word or word.startswith("--"):  # the folder after --config-dir, which Hydra does not read
            return self.text(word).replace(ELSEWHERE, "")
        if key_of(word) == "output_dir" and ELSEWHERE in self.text(word):
            return None
        return PATH.sub(in_command, word)


def made_public(content: Any) -> Any:
    """For the rows of a table, say, or W&B's config."""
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
