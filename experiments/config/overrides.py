"""Read and write overrides: the `key=value` words of a command, in Hydra's grammar."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, RangeSweep
from hydra.errors import HydraException

from experiments.config.keys import PATH, TEXT, role_of
from simcse_core.data.rows.where import as_override_value
from simcse_core.errors import InputError
from simcse_core.settings import TEXT_SLOT

PLAIN_WORD = re.compile(r"[A-Za-z./][\w./-]*", re.ASCII)  # a word that Hydra reads correctly without quotes
QUOTED = r"""(null|'(\\.|[^'])*'|"(\\.|[^"])*")"""
QUOTED_VALUES = re.compile(rf"{QUOTED}(\s*,\s*{QUOTED})*", re.DOTALL)  # one quoted value, or a sweep over several
COMMA_OUTSIDE_BRACES = re.compile(r",(?![^{]*\})")  # ${oc.env:NAME,default} has one inside
LISTS_OF_NAMES = ("data.columns", "data.dev_columns", "eval.tasks", "arms")
WHERE = "data.where"
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
LONG_NUMBER = re.compile(r"(?<![\w.])\d+\.\d{10,}(e[+-]?\d+)?")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def last_of_each_key(overrides: Iterable[str]) -> dict[str, str]:
    return {key_of(override): override for override in overrides}


def setting_of(override: str) -> tuple[str, float | str]:
    """Return an override's key and value. The value is a number if it can be, or else its text without quotes."""
    value = override.partition("=")[2]
    return key_of(override), float(value) if NUMBER.fullmatch(value) else value.strip("'\"")


def with_short_numbers(text: str) -> str:
    """Round the long numbers that Optuna draws to three digits. A number that a person would type stays as it is."""
    return LONG_NUMBER.sub(lambda number: f"{float(number[0]):.3g}", text)


def number_text(number: float) -> str:
    return f"{float(with_short_numbers(repr(number))):.10g}"


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _quoted_if_needed(text: str) -> str:
    return text if PLAIN_WORD.fullmatch(text) else quoted(text)


@lru_cache(4096)  # a large sweep parses the same few overrides again and again
def parse(override: str) -> Override:
    if key_of(override) == "baseline" and override not in ("baseline=untrained", "baseline=null"):
        raise InputError(
            "In training, baseline can only be `untrained`. For an arm, train first, and then run "
            "`simcse report baseline=ARM`"
        )
    try:
        return OverridesParser.create().parse_overrides([override])[0]
    except HydraException as error:
        raise InputError(
            f"Cannot read {override!r}. Write key=value, and quote a value with special characters: \"key='a (b)'\""
        ) from error


def is_sweep(override: str) -> bool:
    return parse(override).is_sweep_override()


def length_of_range(parsed: Override) -> float:
    """Count the values of a `range(...)` without listing them, which could fill the memory. Anything else gives 0."""
    sweep = parsed.value()
    if not isinstance(sweep, RangeSweep):
        return 0
    assert sweep.start is not None and sweep.stop is not None
    if not sweep.step:
        raise InputError(f"{parsed.input_line} has a step of zero")
    return (sweep.stop - sweep.start) / sweep.step


def protect(override: str, may_sweep: bool) -> str:
    """Quote a path, name or template that Hydra's grammar would refuse or change: `My data (1).csv`, `007`, `句子`."""
    key, equals, value = override.partition("=")
    if key == WHERE and not _is_readable(override):  # such as {标签:1}; the schema parses it from the quoted text
        conditions = re.split(r"(?<=\}),(?=\{)", value) if may_sweep else [value]
        return f"{key}={','.join(map(quoted, conditions))}"
    is_text = TEXT in role_of(key) or TEXT_SLOT in value
    if is_text and equals and value != "null" and not QUOTED_VALUES.fullmatch(value):
        return f"{key}={quoted(value)}"
    if key in LISTS_OF_NAMES and value != "null" and not re.search(r"""['"]|\$\{|^\w+\(.*\)$""", value):
        return f"{key}{equals}{re.sub(r'[^],[]+', _quoted_name, value)}"
    if PATH not in role_of(key) or not equals or value == "null" or value.startswith(("'", '"')):
        return override
    paths = COMMA_OUTSIDE_BRACES.split(value) if may_sweep and not Path(value).exists() else [value]
    return f"{key}={','.join(map(_quoted_if_needed, paths))}"


def _is_readable(override: str) -> bool:
    try:
        parse(override)
    except InputError:
        return False
    return True


def _quoted_name(found: re.Match[str]) -> str:
    name = found[0].strip()
    return _quoted_if_needed(name) if name and not re.fullmatch(r"[\w.-]+", name, re.ASCII) else name


def from_keywords(settings: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Turn Python keywords into overrides: `seeds=[0, 1]` is "seeds=[0,1]", `dropout={"p": 0.2}` "dropout.p=0.2"."""
    overrides = []
    for key, value in settings.items():
        if isinstance(value, Mapping) and f"{prefix}{key}" == WHERE:
            overrides.append(f"{WHERE}={as_override_value(value)}")
        elif isinstance(value, Mapping):
            overrides += from_keywords(value, f"{prefix}{key}.")
        else:
            overrides.append(f"{prefix}{key}={value_text(value)}")
    return overrides


def value_text(value: Any) -> str:
    """Write a Python value in Hydra's grammar, always as one value and never as a sweep."""
    if hasattr(value, "tolist"):  # from NumPy or pandas
        value = value.tolist()
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, str | PathLike):
        return _quoted_if_needed(fspath(value))
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        return f"[{','.join(map(value_text, value))}]"
    raise InputError(f"A setting cannot be {value!r}: give text, a number, a path, None, or a list of those")
