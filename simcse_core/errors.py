"""The failures that a user can act on."""

from collections.abc import Iterable


class InputError(ValueError):
    """A setting, file or model cannot be used. The message is one line and names the cause."""


class MissingDataError(InputError):
    """A source of pairs is not at hand. A study shows its arms as not run, with this message, and goes on."""


class DivergedError(RuntimeError):
    """The loss, the gradient or the embeddings stopped being finite."""


def check_choice(what: str, value: object, choices: Iterable[str]) -> None:
    options = list(choices)
    if value not in options:
        raise InputError(f"{what} cannot be {value!r}. Choose from: {', '.join(options)}")


def first_line(error: BaseException) -> str:
    """Another library's error, cut to fit in one of our messages."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__
