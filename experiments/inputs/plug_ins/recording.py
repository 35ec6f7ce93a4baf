"""Record what a user's code reads as it runs: its modules, the files that it opens, and the packages that it imports.

Python's audit hook tells of every file that is opened. One counts if the user's code is on the stack at that moment.
The hook does not see a file that C code opens, so a path that a setting names counts by its content anyway.
"""

import builtins
import json
import os
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, wraps
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from types import FrameType
from typing import IO, Any

from experiments.inputs.plug_ins import fingerprints
from experiments.records.manifest import ABSENT
from simcse_core import user_tracebacks
from simcse_core.shipped import is_shipped

STANDARD_LIBRARY = sysconfig.get_path("stdlib")
WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
NOT_FILES = ("/proc/", "/sys/", "/dev/")
OF_THE_SYSTEM = ("/etc/", "/usr/lib", "/usr/share/")
LOOKS_FOR_A_FILE: list[tuple[Any, str]] = [
    (Path, "exists"),
    (Path, "is_file"),
    (os.path, "exists"),
    (os.path, "isfile"),
]
LOOK = "simcse.look_for_a_file"  # the audit event that we raise for those

_active: list["Recording"] = []


@dataclass
class Recording:
    written: set[Path]  # the code's own outputs and caches, which are no input; all recordings of a command share it
    code: set[str] = field(default_factory=set)  # the files whose frames count as the user's
    modules: dict[Path, str] = field(default_factory=dict)  # with their digests
    opened: dict[Path, str] = field(default_factory=dict)  # with their digests as they were first read
    may_be_written: set[Path] = field(default_factory=set)  # as a database may, which only a changed digest shows
    listed: set[Path] = field(default_factory=set)
    named_folders: dict[Path, str] = field(default_factory=dict)  # that a setting names, with their digests
    in_identity: set[Path] = field(default_factory=set)  # files that a setting names, which the identity has
    imported: set[str] = field(default_factory=set)  # top-level names
    _process: int = field(default_factory=os.getpid)
    _of_children: IO[bytes] = field(default_factory=BytesIO)  # forked processes report what they read here

    def note_module(self, path: Path, digest: str) -> None:
        self.code.add(str(path))
        self.modules.setdefault(path, digest)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Record within the block. Imports and `exists` checks are wrapped, since the audit hook misses some."""
        _install_hook()
        with ExitStack() as undo:
            self._of_children = undo.enter_context(TemporaryFile("a+b", buffering=0))
            undo.callback(setattr, self, "_of_children", BytesIO())
            undo.callback(self.take_in_what_children_read)
            _active.append(self)
            undo.callback(_active.pop)
            wrappers = [(builtins, "__import__", self._noting_imports)]
            wrappers += [(owner, name, self._noting_looks) for owner, name in LOOKS_FOR_A_FILE]
            for owner, name, wrapped in wrappers:
                undo.callback(setattr, owner, name, plain := getattr(owner, name))
                setattr(owner, name, wrapped(plain))
            yield

    def _noting_imports(self, plain: Callable[..., Any]) -> Callable[..., Any]:
        def noting(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            if not level and globals and globals.get("__file__") in self.code:
                self.imported.add(name.partition(".")[0])
            return plain(name, globals, locals, fromlist, level)

        return noting

    def _noting_looks(self, plain: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(plain)
        def noting(path: Any, *more: Any, **options: Any) -> Any:
            if sys._getframe(1).f_code.co_filename in self.code:
                sys.audit(LOOK, path)
            return plain(path, *more, **options)

        return noting

    def frames_below_users_code(self) -> list[str] | None:
        """List the files of the frames that the user's code has called, or None if their code is not running."""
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
            if (file := Path(arguments[0].co_filename)).is_file() and user_tracebacks.is_users_file(file):
                self.code.add(arguments[0].co_filename)
                self.note_module(absolute(file), fingerprints.of_file(file))
            return
        target = arguments[1] if event == "os.rename" else arguments[0] or "."
        if not isinstance(target, str | bytes | os.PathLike) or any(map(_is_import_machinery, between)):
            return
        path = absolute(target)
        flags = arguments[2] if event == "open" else 0
        if event == "os.rename" or flags & WRITING:
            self._note("written", path)
        elif path not in self.opened and _is_input(path, by_a_library=not all(map(_is_standard_library, between))):
            if event in ("os.listdir", "os.scandir"):
                self._note("listed", path)
            else:
                self._note("opened to change" if event == "sqlite3.connect" or flags & os.O_RDWR else "opened", path)

    def _note(self, how: str, path: Path) -> None:
        if os.getpid() != self._process:  # a forked worker of the user's, whose memory is lost when it ends
            os.write(self._of_children.fileno(), json.dumps([how, str(path)]).encode() + b"\n")
        if how == "written":
            self.written.add(path)
        elif how == "listed":
            self.listed.add(path)
        elif path not in self.opened:
            self.opened[path] = fingerprints.of_file(path)
            if how == "opened to change" or self.opened[path] == ABSENT:
                self.may_be_written.add(path)

    def take_in_what_children_read(self) -> None:
        self._of_children.seek(0)
        for how, path in map(json.loads, self._of_children.read().splitlines()):
            self._note(how, Path(path))


def absolute(path: Any) -> Path:
    """Make a path absolute without following links, so that a link which is redirected counts as a change."""
    return Path(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100


def _is_import_machinery(file: str) -> bool:
    """Whether this is importlib looking for modules. `importlib.resources` opens a package's data, which counts."""
    return _is_standard_library(file) and "importlib" in file and "resources" not in file


def _is_standard_library(file: str) -> bool:
    return file.startswith(("<", STANDARD_LIBRARY)) and "site-packages" not in file


def _is_input(path: Path, by_a_library: bool) -> bool:
    """Whether an opened file counts. A library's own files do not: its code, certificates, caches and logins."""
    if str(path).startswith(NOT_FILES) or user_tracebacks.is_installed(path) or is_shipped(path):
        return False
    in_home = path.relative_to(Path.home()).parts if path.is_relative_to(Path.home()) else ()
    is_hidden = bool(in_home) and in_home[0].startswith(".") and in_home[0] not in Path.cwd().parts
    return not (by_a_library and (is_hidden or str(path).startswith(OF_THE_SYSTEM)))


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so there is one for the process, and none until a user's code is loaded."""
    events = {"open", "sqlite3.connect", "os.listdir", "os.scandir", "os.rename", "exec", LOOK}
    thread = threading.local()

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in events and _active and not getattr(thread, "is_in_hook", False):
            thread.is_in_hook = True  # what we open in order to record an event is not the user's doing
            try:
                _active[-1].on_event(event, arguments)
            finally:
                thread.is_in_hook = False

    sys.addaudithook(hook)
