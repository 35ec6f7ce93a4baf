"""Save, restore and compare a method's buffers and plain attributes, which unlike parameters may change in size."""

import hashlib
import pickle
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simcse_core.methods.base import Method
from simcse_core.model.encoder import Encoder

MODULE_ATTRIBUTES = set(vars(nn.Module()))


def saved(method: Method) -> dict[str, Any]:
    """Return, by dotted name, all the state that a checkpoint can hold without pickling a class."""
    return {name: _stored(value) for name, value in _attributes(method) if _can_be_saved(value)}


def restore(method: Method, state: dict[str, Any], device: torch.device) -> None:
    for name, value in state.items():
        path, _, attribute = name.rpartition(".")
        setattr(method.get_submodule(path), attribute, _restored(value, device))


def fingerprints(method: Method) -> dict[str, str]:
    """Hash each attribute that `saved` keeps."""
    return {name: _hashed(value) for name, value in saved(method).items()}


def _hashed(stored: object) -> str:
    if isinstance(stored, Tensor):
        return hashlib.sha256(repr(stored.tolist()).encode()).hexdigest()
    if isinstance(stored, dict):
        return _hashed(list(stored.items()))
    return repr(list(map(_hashed, stored))) if isinstance(stored, list | tuple) else repr(stored)


def fingerprints_of_unsaved(method: Method) -> dict[str, bytes]:
    """Pickle what `saved` leaves out, including class attributes. If any changes, a resumed run would differ."""
    unsaved = [(name, value) for name, value in _attributes(method) if not _can_be_saved(value)]
    for kind in takewhile(lambda kind: kind is not Method, type(method).__mro__):
        unsaved += [(name, value) for name, value in vars(kind).items() if not name.startswith("__")]
    found = {}
    for name, value in unsaved:
        if not callable(value):
            with suppress(Exception):  # what cannot be pickled, such as an open file, cannot be compared
                found[name] = pickle.dumps(value)
    return found


def never_trained(method: Method, trained: Collection[Tensor]) -> list[str]:
    """List the attributes that require a gradient, but were made too late or kept where no optimiser finds them."""
    known = set(map(id, trained))
    return [
        name
        for name, value in (*method.named_parameters(), *_attributes(method))
        if any(tensor.requires_grad and tensor.is_leaf and id(tensor) not in known for tensor in _tensors_in(value))
    ]


def _tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, nn.Module):
        yield from value.parameters()
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(item)


def _attributes(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, object]]:
    own = {name: value for name, value in vars(module).items() if name not in MODULE_ATTRIBUTES}
    for name, value in (own | dict(module.named_buffers(recurse=False))).items():
        yield prefix + name, value
    for name, child in module.named_children():
        if not isinstance(child, Encoder):  # an encoder's state is its weights alone
            yield from _attributes(child, f"{prefix}{name}.")


def _can_be_saved(value: object) -> bool:
    if type(value) is dict:
        return all(_can_be_saved(key) and _can_be_saved(item) for key, item in value.items())
    if isinstance(value, list | tuple | deque) and type(value) in (list, tuple, deque):
        return all(map(_can_be_saved, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"  # numbers only
    return type(value) in (type(None), bool, int, float, str, Tensor)


def _stored(value: Any) -> tuple[str, Any]:
    """Encode a value as its kind and its content, since `torch.load` accepts neither a deque nor a NumPy type."""
    if isinstance(value, deque):
        return "deque", (value.maxlen, list(map(_stored, value)))
    if isinstance(value, dict):
        return "dict", {key: _stored(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value).__name__, list(map(_stored, value))
    if isinstance(value, Tensor):
        return "cpu tensor" if value.is_cpu else "device tensor", value.detach()
    if isinstance(value, np.ndarray | np.generic):
        return "array" if isinstance(value, np.ndarray) else "scalar", torch.from_numpy(np.array(value))
    return "value", value


def _restored(stored: tuple[str, Any], device: torch.device) -> Any:
    kind, content = stored
    if kind == "deque":
        return deque((_restored(item, device) for item in content[1]), maxlen=content[0])
    if kind == "dict":
        return {key: _restored(item, device) for key, item in content.items()}
    if kind in ("list", "tuple"):
        items = [_restored(item, device) for item in content]
        return items if kind == "list" else tuple(items)
    if kind in ("array", "scalar"):
        return content.numpy() if kind == "array" else content.numpy()[()]
    return content.to(device) if kind == "device tensor" else content
