"""Turn a mistake in a command or a YAML file into one line that names the choices."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from hydra.errors import MissingConfigException
from pydantic import BaseModel, ValidationError

from simcse_core.errors import InputError

PIP_EXTRA_BY_LAUNCHER = {"joblib": "joblib", "submitit_local": "slurm", "submitit_slurm": "slurm"}

Schema = TypeVar("Schema", bound=BaseModel)


def suggestion(key: str, known: Sequence[str]) -> str:
    """Return " Did you mean KEY?" if a known key is like this one, or else an empty text."""
    same_ending = [name for name in known if name.endswith(f".{key}")]
    close = same_ending or get_close_matches(key, known, n=1, cutoff=0.75)
    return f" Did you mean {close[0]}?" if close else ""


class UnknownKeyError(InputError):
    def __init__(self, key: str, known: Sequence[str]) -> None:
        section = key.rpartition(".")[0]
        in_section = [name for name in known if section and name.startswith(f"{section}.")]
        choices = in_section or list(dict.fromkeys(name.partition(".")[0] for name in known))
        hint = suggestion(key, [*known, *choices])
        super().__init__(f"There is no key {key}.{hint} Choose from: {', '.join(choices)}")
        self.key = key


def no_such_option(error: MissingConfigException) -> InputError:
    group, _, option = (error.missing_cfg_file or "").rpartition("/")
    if group == "hydra/launcher" and option in PIP_EXTRA_BY_LAUNCHER:
        return InputError(f'{group}={option} is an optional extra: pip install ".[{PIP_EXTRA_BY_LAUNCHER[option]}]"')
    message = f"{group} cannot be {option!r}. Choose from: {', '.join(error.options or [])}"
    if Path(f"conf/{group}/{option}.yaml").is_file():
        message += '. For your own conf/, add --config-dir conf (in Python, config_dir="conf")'
    return InputError(message)


def validate(schema: type[Schema], tree: Any, prefix: str = "") -> Schema:
    """Validate the tree, and report its first problem. `prefix` is its place in the whole config, such as "study."."""
    try:
        return schema.model_validate(tree)
    except ValidationError as error:
        problems = error.errors()
    problem = problems[0]
    place = _place_in(tree, problem["loc"])
    key = prefix + ".".join(map(str, place))
    if problem["type"] == "value_error":
        raise InputError(str(problem["ctx"]["error"]))
    if problem["type"] == "extra_forbidden":  # `+typo=1`, or a typo in a YAML file
        raise UnknownKeyError(key, [prefix + name for name in _field_names(schema, problem["loc"][:-1])])
    if problem["type"] == "model_type" and not prefix:  # such as dropout=0.2
        raise InputError(f"{key} is a group of keys. Choose from: {', '.join(_field_names(schema, problem['loc']))}")
    if problem["type"] == "missing":
        raise InputError(f"{key} is missing")
    remedies = [other["msg"].replace("Input", "it") for other in problems if _place_in(tree, other["loc"]) == place]
    message = f"{key} cannot be {problem['input']!r}: {', or '.join(dict.fromkeys(remedies))}"
    if isinstance(problem["input"], list) and problem["type"] in ("float_type", "int_type", "bool_type"):
        message += f". To sweep over those values, write {key}={','.join(map(str, problem['input']))}"
    raise InputError(message)


def _place_in(tree: Any, location: Sequence[str | int]) -> list[str | int]:
    """Return the keys in a location of pydantic's, which also names types: one of `int | str` fails once as each."""
    place = []
    for part in location:
        if isinstance(tree, dict):
            tree = tree.get(part)
        elif isinstance(tree, list) and isinstance(part, int) and part < len(tree):
            tree = tree[part]
        else:
            break
        place.append(part)
    return place


def _field_names(schema: Any, path: Sequence[str | int]) -> list[str]:
    """Return the dotted names of the fields at this place in the schema."""
    for part in path:
        is_section = hasattr(schema, "model_fields")  # or else a dict or a list of sections
        schema = schema.model_fields[part].annotation if is_section else schema.__args__[-1]
    return [".".join([*map(str, path), name]) for name in schema.model_fields]
