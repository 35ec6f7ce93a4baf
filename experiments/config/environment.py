"""Keep text that a plug-in takes from the environment, such as a key, out of everything that is stored or shown.

A config holds such a setting as it was typed: `${oc.env:MY_KEY}`. It is expanded only to be handed to the plug-in.
"""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

VARIABLE = re.compile(r"\$\{\s*oc\.env:\s*['\"]?(\w+)")
SHORTEST_HIDDEN = 6  # characters; a shorter value would be found inside ordinary words of a message

_expanded: dict[str, str] = {}  # the name of each variable that a plug-in was given, by its value


def variables_in(tree: object) -> dict[str, str]:
    """Each variable that these settings name and that is set: its name, by its value."""
    return {os.environ[name]: name for name in VARIABLE.findall(str(tree)) if os.environ.get(name)}


def as_typed(typed: Any, resolved: Any, variables: dict[str, str]) -> Any:
    """A plug-in's resolved settings, with each text from the environment put back as its interpolation.

    `variables` are those of the whole config, since a setting may reach one through another key.
    """
    if isinstance(typed, dict):
        return resolved | {key: as_typed(value, resolved[key], variables) for key, value in typed.items()}
    if isinstance(typed, list):
        return [as_typed(*pair, variables) for pair in zip(typed, resolved, strict=True)]
    if typed == resolved or not isinstance(resolved, str | list | dict):
        return resolved
    if variables_in(typed) and _resolved_alone(typed) == resolved:
        return typed
    return with_variables_named(resolved, variables)


def with_variables_named(value: Any, variables: dict[str, str]) -> Any:
    """Replace each variable's value by its interpolation, in a text or in all the texts of a list or a dict."""
    if isinstance(value, dict):
        return {key: with_variables_named(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [with_variables_named(item, variables) for item in value]
    if not isinstance(value, str) or not variables:
        return value
    longest_first = "|".join(map(re.escape, sorted(variables, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: f"${{oc.env:{variables[found[0]]}}}", value)


def _resolved_alone(text: str) -> Any:
    """None if it needs another key of the config."""
    try:
        return OmegaConf.to_container(OmegaConf.create([text]), resolve=True)[0]  # type: ignore[index]
    except OmegaConfBaseException:
        return None


def is_from_environment(value: object) -> bool:
    return isinstance(value, str) and VARIABLE.search(value) is not None


def expanded(value: Any) -> Any:
    """The settings as the plug-in is to get them."""
    if isinstance(value, dict):
        return {key: expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(expanded, value))
    if not is_from_environment(value):
        return value
    _expanded.update(variables_in(value))
    return _resolved_alone(value)


def hidden(message: str) -> str:
    """A message with no value that a plug-in was given. An error from a server may repeat a key, or a URL with it."""
    secrets = {os.fsencode(text): name for text, name in _expanded.items() if len(text) >= SHORTEST_HIDDEN}
    spellings: list[Callable[[bytes], str]] = [os.fsdecode, quote, quote_plus, lambda text: repr(text)[2:-1]]
    return with_variables_named(message, {spell(text): name for text, name in secrets.items() for spell in spellings})


@cache
def slow_digest(text: str) -> str:
    """Stands for such a text in a cell's identity. It is slow on purpose, so that a password is costly to guess."""
    return hashlib.scrypt(os.fsencode(text), salt=b"simcse", n=2**14, r=8, p=1, dklen=8).hex()
