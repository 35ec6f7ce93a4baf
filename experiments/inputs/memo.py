"""Remember results by a key that may hold lists and dicts, which `functools.cache` cannot take."""

import json
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Memo:
    def __init__(self) -> None:
        self._results: dict[str, Any] = {}

    def call(self, key: object, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call the function the first time that this key is seen. After that, return the same result."""
        name = json.dumps(key, sort_keys=True)
        if name not in self._results:
            self._results[name] = function(*args, **kwargs)
        return self._results[name]

    def results(self) -> list[Any]:
        return list(self._results.values())
