"""Read the keys, defaults and descriptions out of the files in conf/, for the help and for docs/settings.md.

A key's description is the comment above it, or at the end of its line. A choice's is the comment that opens its file.
Nothing here imports Hydra or pydantic, so that the help answers at once.
"""

from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import NamedTuple

import yaml

from experiments.config import CONF

HEADING = "## "
SETS_ANY_KEY = "# @package _global_"  # without this line, Hydra puts a choice's keys under the name of its group


class Setting(NamedTuple):
    key: str
    value: str  # as the file writes it
    description: str
    heading: str  # of the part of the file that it is in


class Choice(NamedTuple):
    """One file of a group, such as conf/pairs/crop.yaml."""

    description: str
    own_settings: list[Setting]  # keys that exist only with this choice, such as pairs.rate
    overrides: list[Setting]  # its values for keys of config.yaml


@cache
def settings() -> list[Setting]:
    """Return the keys of conf/config.yaml in order, starting with the groups."""
    found = _settings_in((CONF / "config.yaml").read_text(encoding="utf-8"))
    return [setting for setting in found if not setting.key.startswith("hydra")]


def choices_of(group: str) -> list[str]:
    """Return the names of a group's built-in choices, or an empty list for a key that is not a group."""
    return sorted(file.stem for file in (CONF / group).glob("*.yaml"))


def read_choice(group: str, name: str) -> Choice:
    lines = (CONF / group / f"{name}.yaml").read_text(encoding="utf-8").splitlines()
    header = list(takewhile(_is_comment, lines))
    found = _settings_in("\n".join(lines[len(header) :]), prefix="" if SETS_ANY_KEY in header else f"{group}.")
    general = {setting.key for setting in settings()} - {group}
    of_group = [one for one in found if one.key.startswith(f"{group}.") and not one.key.endswith("._target_")]
    return Choice(
        description=_text_of([line for line in header if line != SETS_ANY_KEY]),
        own_settings=[setting for setting in of_group if setting.key not in general],
        overrides=[setting for setting in found if setting.key in general],
    )


def _settings_in(text: str, prefix: str = "") -> list[Setting]:
    lines, found = text.splitlines(), []
    for key, value in _leaves(yaml.compose(text), prefix):
        start, end = value.start_mark, value.end_mark
        before = lines[: start.line][::-1]
        above = list(takewhile(lambda line: _is_comment(line) and not line.startswith(HEADING), before))
        heading = next((line.removeprefix(HEADING) for line in before if line.startswith(HEADING)), "")
        description = _text_of([*reversed(above), lines[end.line][end.column :]])
        found.append(Setting(key, text[start.index : end.index], description, heading))
    return found


def _leaves(mapping: yaml.Node | None, prefix: str) -> Iterator[tuple[str, yaml.Node]]:
    """Yield each dotted key with its value. An entry of Hydra's `defaults` list counts as a key, as `pairs=` does."""
    if not isinstance(mapping, yaml.MappingNode):  # such as `_self_` in that list
        return
    for name, value in mapping.value:
        if name.value == "defaults":
            for entry in value.value:
                yield from _leaves(entry, "")
        elif isinstance(value, yaml.MappingNode):
            yield from _leaves(value, f"{prefix}{name.value}.")
        else:
            yield prefix + name.value.removeprefix("override ").lstrip("/"), value


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _text_of(comments: list[str]) -> str:
    return " ".join(line.strip().lstrip("# ") for line in comments).strip()
