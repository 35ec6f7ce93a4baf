"""Settings for a whole process. The `simcse` command and its workers apply them; a call from Python does not."""

import atexit
import ctypes
import gc
import logging
import os
import platform
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO, cast

QUIET_LIBRARIES = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "DATASETS_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "WANDB_SILENT": "true",
    "WANDB_ERROR_REPORTING": "false",
}


def configure() -> None:
    """Set up a process that runs only our code. Call this before importing torch or transformers."""
    silence_libraries()
    keep_freed_memory()
    shrink_kernel_caches()
    collect_garbage_less()


def import_path_variables(user_folders: Sequence[Path]) -> dict[str, str]:
    """Return the environment variables that give a child process the `sys.path` of this one.

    The user's folders are left out, or an augment.py of theirs would hide our package. The child adds them when
    it loads a plug-in.
    """
    ours = Path(__file__).resolve().parents[2]
    kept = [entry for entry in sys.path if (folder := Path(entry).resolve()) == ours or folder not in user_folders]
    return {"PYTHONPATH": os.pathsep.join(kept), "PYTHONSAFEPATH": "1"}


def silence_libraries() -> None:
    """Turn off libraries' logs and warnings, unless the user has set them. Call this before importing the libraries."""
    for name, value in QUIET_LIBRARIES.items():
        os.environ.setdefault(name, value)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    logging.getLogger("py.warnings").setLevel(logging.ERROR)


def keep_freed_memory() -> None:
    """Ask glibc to reuse freed blocks.

    By default glibc hands large blocks back to the kernel, and each step then faults in every page of its activations
    afresh.
    """
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_trim_threshold, -1)


def shrink_kernel_caches() -> None:
    """Shrink the caches of CPU kernels, in oneDNN and in PyTorch's wrapper of it. The sizes are read at first use.

    A kernel is made for one shape, and batches of long texts come in many. In bf16, every matrix
    multiply leaves one, and a full cache of 1,024 splits the heap into gaps that the next step cannot use.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")  # enough for the shapes of one step


def collect_garbage_less() -> None:
    """Spare the collector most of its walks over the objects of torch and transformers, which take a second in all.

    By default it walks them again and again as they are imported, and several times more as Python exits.
    """
    gc.set_threshold(max(gc.get_threshold()[0], 10_000))
    atexit.register(gc.freeze)
    atexit.register(gc.collect)  # this runs first, and finalises what a user's plug-in left behind


class BrokenPipeGuard:
    """Wraps stdout or stderr, and discards the output once the other end of the pipe is closed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._discarding_if_broken():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._discarding_if_broken():
            self._stream.flush()

    @contextmanager
    def _discarding_if_broken(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            with open(os.devnull, "w") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def ignoring_broken_pipes() -> Iterator[None]:
    """Keep `simcse train ... | head` running when `head` exits, whether we print next or a user's augmenter does."""
    with ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if stream is not None:  # None if the process was started with it closed
                guarded = cast(TextIO, BrokenPipeGuard(stream))
                stack.callback(guarded.flush)
                stack.enter_context(redirect(guarded))
        yield
