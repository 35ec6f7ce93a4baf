"""Keep a secret that a plug-in takes from the environment, such as an API key, out of all that is stored or shown.

A config holds such a setting as it was typed: `${oc.env:MY_KEY}`. It is expanded only to be handed to the plug-in.
Below, `typed` is a value before Hydra resolved it, `resolved` is the same value after, and `variables` maps the value
of each environment variable to its name.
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

from experiments.config.keys import depends_on_a_choice
from experiments.config.overrides import NUMBER, key_of
from experiments.config.schema import Pairs
from experiments.config.section import map_texts

VARIABLE = re.compile(r"\$\{\s*oc\.env:\s*['\"]?(\w+)")
SHORTEST_HIDDEN = 6  # characters; a shorter value would be found inside ordinary words of a message

_given_to_plug_ins: dict[str, str] = {}  # the name of each variable that a plug-in was given, by its value


def variables_in(tree: object) -> dict[str, str]:
    """Return the environment variables that these settings name and that are set, as {value: name}."""
    return {os.environ[name]: name for name in VARIABLE.findall(str(tree)) if os.environ.get(name)}


def is_from_environment(value: object) -> bool:
    return isinstance(value, str) and VARIABLE.search(value) is not None


def config_as_typed(typed: dict[str, Any], resolved: dict[str, Any]) -> dict[str, Any]:
    """Return the resolved config, with `${oc.env:...}` put back into the settings of its augmenter and its method."""
    variables, config = variables_in(typed), dict(resolved)  # a setting may reach a variable through any other key
    for group, ours in (("pairs", {"_target_", *Pairs.model_fields}), ("method", {"_target_"})):
        if isinstance(typed.get(group), dict):
            of_plug_in = {key: value for key, value in typed[group].items() if key not in ours}
            config[group] = _settings_as_typed(of_plug_in, resolved[group], variables)
    if isinstance(typed.get("study"), dict):
        config["study"] = _study_as_typed(typed["study"], resolved["study"], variables)
    return config


def override_as_typed(override: str, variables: dict[str, str]) -> str:
    """Put `${oc.env:...}` back into an override that gives a plug-in the text of one of these variables."""
    key, _, value = override.partition("=")
    if not depends_on_a_choice(key_of(override)) or all(map(NUMBER.fullmatch, value.split(","))):
        return override
    return f"{key}={_with_variables_named(value, variables)}"


def _settings_as_typed(typed: Any, resolved: Any, variables: dict[str, str]) -> Any:
    """Return a plug-in's resolved settings, with each text from the environment put back as its interpolation."""
    if isinstance(typed, dict):
        return resolved | {key: _settings_as_typed(value, resolved[key], variables) for key, value in typed.items()}
    if isinstance(typed, list):
        return [_settings_as_typed(*pair, variables) for pair in zip(typed, resolved, strict=True)]
    if typed == resolved or not isinstance(resolved, str | list | dict):
        return resolved
    if variables_in(typed) and _resolved_alone(typed) == resolved:
        return typed
    return map_texts(resolved, lambda text: _with_variables_named(text, variables))


def _study_as_typed(typed: Any, resolved: Any, variables: dict[str, str]) -> Any:
    """Put the interpolations back into a study, which sets a plug-in's keys in overrides, a grid or a search."""
    if isinstance(typed, dict):
        found = {}
        for key, value in typed.items():
            put_back = _settings_as_typed if depends_on_a_choice(str(key)) else _study_as_typed
            found[key] = put_back(value, resolved[key], variables)
        return found
    if isinstance(typed, list):
        return [_study_as_typed(*pair, variables) for pair in zip(typed, resolved, strict=True)]
    return override_as_typed(resolved, variables) if isinstance(resolved, str) and typed != resolved else resolved


def _with_variables_named(text: str, variables: dict[str, str]) -> str:
    """Replace each variable's value in the text by `${oc.env:NAME}`."""
    if not variables:
        return text
    longest_first = "|".join(map(re.escape, sorted(variables, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: f"${{oc.env:{variables[found[0]]}}}", text)


def _resolved_alone(text: str) -> Any:
    """Resolve the interpolations in a text, or return None if they refer to another key of the config."""
    try:
        return OmegaConf.to_container(OmegaConf.create([text]), resolve=True)[0]  # type: ignore[index]
    except OmegaConfBaseException:
        return None


def expanded(settings: Any) -> Any:
    """Return the settings with their variables' real values, for the plug-in. `hidden` then knows those values."""

    def expand(text: str) -> Any:
        _given_to_plug_ins.update(variables_in(text))
        return _resolved_alone(text) if is_from_environment(text) else text

    return map_texts(settings, expand)


def hidden(message: str) -> str:
    """Remove from a message every secret that a plug-in was given. A server's error may repeat a key, even in a URL."""
    secrets = {os.fsencode(text): name for text, name in _given_to_plug_ins.items() if len(text) >= SHORTEST_HIDDEN}
    spellings: list[Callable[[bytes], str]] = [os.fsdecode, quote, quote_plus, lambda text: repr(text)[2:-1]]
    return _with_variables_named(message, {spell(text): name for text, name in secrets.items() for spell in spellings})


@cache
def slow_digest(text: str) -> str:
    """Hash a secret for a cell's identity. The hash is slow on purpose, so that a password is costly to guess."""
    return hashlib.scrypt(os.fsencode(text), salt=b"simcse", n=2**14, r=8, p=1, dklen=8).hex()
