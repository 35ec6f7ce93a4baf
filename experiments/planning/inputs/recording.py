"""Record what a user's code reads as it runs: its modules, the files that it opens, and the packages that it imports.

Python's audit hook tells of every file that is opened. One counts if the user's code is on the stack at that moment.
The hook does not see a file that C code opens, so a path that a setting names counts by its content anyway.
"""

import builtins
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from experiments.planning.inputs import fingerprints
from simcse_core import blame
from simcse_core.ours import is_ours

STANDARD_LIBRARY = sysconfig.get_path("stdlib")
WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
NOT_FILES = ("/proc/", "/sys/", "/dev/")
OF_THE_SYSTEM = ("/etc/", "/usr/lib", "/usr/share/")

_active: list["Recording"] = []


@dataclass
class Recording:
    written: set[Path]  # the code's own outputs and caches, which are no input; all recordings of a command share it
    code: set[str] = field(default_factory=set)  # the files whose frames count as the user's
    modules: dict[Path, str] = field(default_factory=dict)  # with their digests
    opened: dict[Path, str] = field(default_factory=dict)  # with their digests as they were first read
    listed: set[Path] = field(default_factory=set)
    named_folders: dict[Path, str] = field(default_factory=dict)  # by a setting, with digests of their content
    in_identity: set[Path] = field(default_factory=set)  # files that a setting names, which the identity has
    imported: set[str] = field(default_factory=set)  # top-level names

    def note_module(self, path: Path, digest: str) -> None:
        self.code.add(str(path))
        self.modules.setdefault(path, digest)

    @contextmanager
    def listening(self) -> Iterator[None]:
        _install_hook()
        plain_import = builtins.__import__

        # The audit hook is not told of a package that is loaded already, as torch is.
        def noting_import(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            if not level and globals and globals.get("__file__") in self.code:
                self.imported.add(name.partition(".")[0])
            return plain_import(name, globals, locals, fromlist, level)

        _active.append(self)
        builtins.__import__ = noting_import
        try:
            yield
        finally:
            builtins.__import__ = plain_import
            _active.pop()

    def frames_below_users_code(self) -> list[str] | None:
        """The files of the other frames that the user's code has called. None if their code is not on the stack."""
        files: list[str] = []
        frame: FrameType | None = sys._getframe()
        while frame:
            if (file := frame.f_code.co_filename) in self.code:
                return files
            if file != __file__:
                files.append(file)
            frame = frame.f_back
        return None

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (between := self.frames_below_users_code()) is None:
            return
        if event == "exec":  # as when a file is loaded by its path
            if (file := Path(arguments[0].co_filename)).is_file() and blame.is_users(file):
                self.code.add(arguments[0].co_filename)
                self.note_module(absolute(file), fingerprints.of_file(file))
            return
        target = arguments[1] if event == "os.rename" else arguments[0] or "."
        if isinstance(target, int) or any("importlib._bootstrap" in file for file in between):
            return
        path = absolute(target)
        if event == "os.rename" or (event == "open" and arguments[2] & WRITING):
            self.written.add(path)
        elif path not in self.opened and _is_input(path, by_a_library=not all(map(_is_pythons, between))):
            if event in ("os.listdir", "os.scandir"):
                self.listed.add(path)
            else:
                self.opened[path] = fingerprints.of_file(path)


def absolute(path: Any) -> Path:
    """Links are not followed, so that one which later points elsewhere counts as a change."""
    return Path(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100


def _is_pythons(file: str) -> bool:
    return file.startswith(("<", STANDARD_LIBRARY)) and "site-packages" not in file


def _is_input(path: Path, by_a_library: bool) -> bool:
    """A library also opens files of its own: its code, certificates, and caches or logins in hidden folders."""
    if str(path).startswith(NOT_FILES) or blame.is_installed(path) or is_ours(path):
        return False
    parts_of_its_own = set(path.parts) - set(Path.cwd().parts)
    is_hidden = any(part.startswith(".") for part in parts_of_its_own)
    return not (by_a_library and (is_hidden or str(path).startswith(OF_THE_SYSTEM)))


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so there is one for the process, and none until a user's code is loaded."""
    events = {"open", "sqlite3.connect", "os.listdir", "os.scandir", "os.rename", "exec"}
    thread = threading.local()

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in events and _active and not getattr(thread, "is_in_hook", False):
            thread.is_in_hook = True  # what we open in order to record an event is not the user's doing
            try:
                _active[-1].on_event(event, arguments)
            finally:
                thread.is_in_hook = False

    sys.addaudithook(hook)
