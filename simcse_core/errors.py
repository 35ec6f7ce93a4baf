"""The failures that a user can act on."""

import math
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

# torch's words in a plain RuntimeError: on a CPU, on a CPU under Windows, on MPS, and from CUDA's driver.
NO_MEMORY_PHRASES = ("can't allocate memory", "not enough memory", "backend out of memory", "error: out of memory")
NOT_FETCHED = "it is not in the cache, and HF_HUB_OFFLINE is set: run `simcse fetch` with a network, or check HF_HOME"


class InputError(ValueError):
    """A setting, file or model cannot be used. The message is one line and names the cause."""


class MissingDataError(InputError):
    """A source of pairs, or a teacher, is not available. A study shows its arms as not run, says why, and goes on."""


class MethodError(InputError):
    """A method's hook raised, or returned the wrong thing. The message names its file and line."""


class DamagedError(InputError):
    """A file that we stored is cut, scrambled or gone."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return self.text_for(self.path)

    def text_for(self, shown: Path) -> str:
        state = "damaged" if self.path.exists() else "missing"
        return f"{shown} is {state}. Copy it again, or repeat the command that made it"


class DivergedError(RuntimeError):
    """The loss, the gradient or the embeddings stopped being finite."""


def check_choice(what: str, value: object, choices: Iterable[object]) -> None:
    options = list(choices)
    if value not in options:
        raise InputError(f"{what} cannot be {value!r}. Choose from: {', '.join(map(str, options))}")


def check_range(what: str, value: object, lowest: float, highest: float = math.inf, whole: bool = False) -> None:
    kinds = (int,) if whole else (int, float)
    if isinstance(value, bool) or not isinstance(value, kinds) or not lowest <= value <= highest:
        bounds = f"{lowest:g} or more" if highest == math.inf else f"from {lowest:g} to {highest:g}"
        raise InputError(
            f"{what} cannot be {value!r}: it should be a {'whole number' if whole else 'number'}, {bounds}"
        )


def is_out_of_memory(error: BaseException) -> bool:
    is_device_error = type(error).__name__ == "OutOfMemoryError"  # by name, so that torch need not be imported
    return isinstance(error, MemoryError) or is_device_error or any(text in str(error) for text in NO_MEMORY_PHRASES)


def cause_on_the_hub(error: BaseException) -> str:
    """Extract the cause from an error of the Hub's client, which opens with a request's id or with advice."""
    while error.__cause__:
        error = error.__cause__
    if "OfflineModeIsEnabled" in repr(error):  # `datasets` only names that error in its message
        return NOT_FETCHED
    text = " ".join(re.sub(r"\(Request ID: [^)]*\)", "", str(error)).split())
    return f"{type(error).__name__}: {textwrap.shorten(text, 400, placeholder=' ...')}"


def first_line(error: BaseException) -> str:
    """Shorten another library's error to fit in one of our messages."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__
