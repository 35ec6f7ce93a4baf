"""Remember a value by a key that may hold lists and dicts, which `functools.cache` cannot take."""

import json
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    def __init__(self) -> None:
        self._values: dict[str, T] = {}

    def get(self, key: Any, make: Callable[[], T]) -> T:
        """Call `make` only the first time that this key is seen."""
        name = json.dumps(key, sort_keys=True)
        if name not in self._values:
            self._values[name] = make()
        return self._values[name]
