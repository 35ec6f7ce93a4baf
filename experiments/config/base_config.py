"""Make many configs from one that Hydra has composed, by setting plain values as Hydra would."""

import re
from collections.abc import Sequence
from copy import deepcopy
from functools import reduce
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from experiments.config import environment
from experiments.config.overrides import key_of, parse
from experiments.config.schema import flatten


class BaseConfig:
    def __init__(self, raw: DictConfig) -> None:
        self.choices: dict[str, str] = dict(raw.hydra.runtime.choices)
        ours = OmegaConf.masked_copy(raw, [str(name) for name in raw if name != "hydra"])
        self._as_typed = cast(dict[str, Any], OmegaConf.to_container(ours))
        self._leaves = flatten(self._as_typed)
        self._resolved: dict[str, dict[str, Any]] = {}  # see `tree_with`

    def can_set(self, overrides: Sequence[str]) -> bool:
        """Whether each override names a value that exists. Any other is left to Hydra."""
        return all(_is_a_value(self._as_typed, key_of(override)) for override in overrides)

    def tree_with(self, overrides: Sequence[str]) -> dict[str, Any]:
        """Set the values, and resolve the interpolations.

        Resolving is slow. A number that no interpolation can refer to is therefore set afterwards, in a shared result.
        """
        values = {key_of(override): parse(override).value() for override in overrides}
        interpolations = " ".join(text for value in (self._leaves | values).values() if "${" in (text := str(value)))
        referred_to = set(re.findall(r"\w+", interpolations))
        is_indirect = bool(re.search(r"\$\{[^}]*\$\{", interpolations))  # a key may then be computed from values
        numbers = {
            key: value
            for key, value in values.items()
            if isinstance(value, int | float) and not is_indirect and referred_to.isdisjoint(key.split("."))
        }
        others = {key: value for key, value in values.items() if key not in numbers}
        if (name := repr((others, sorted(numbers)))) not in self._resolved:
            as_typed = _with_values(self._as_typed, others | numbers)
            resolved = OmegaConf.to_container(OmegaConf.create(as_typed), resolve=True, throw_on_missing=True)
            self._resolved[name] = environment.config_as_typed(as_typed, cast(dict[str, Any], resolved))
        return _with_values(self._resolved[name], numbers)


def _is_a_value(tree: Any, key: str) -> bool:
    for name in key.split("."):
        if not (isinstance(tree, dict) and name in tree):
            return False
        tree = tree[name]
    return not isinstance(tree, dict)


def _with_values(tree: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the tree with these values, which are by dotted key."""
    tree = deepcopy(tree)
    for key, value in values.items():
        *sections, name = key.split(".")
        reduce(dict.__getitem__, sections, tree)[name] = deepcopy(value)
    return tree
