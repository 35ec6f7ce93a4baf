"""Generate docs/settings.md from the files in conf/ and the types in schema.py. `make settings` runs this module."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import yaml

from experiments.config import CONF, trial_studies
from experiments.config.descriptions import Setting, choices_of, read_choice, settings
from experiments.config.schema import Config
from experiments.config.specs import StudySpec

PAGE = CONF.parent / "docs" / "settings.md"
INTRODUCTION = """\
# Settings

<!-- `make settings` generates this page from conf/. Edit the comments there. -->

Set a key as `key=value`, such as `dropout.p=0.2` or `'seeds=[0,1]'`. The defaults are the paper's unsupervised recipe.
`simcse COMMAND --help` lists the keys that a command takes.

Where a key is set more than once, the last of these decides: the default, `pairs`, `method`, `scale`, `preset`,
`recipe`, a study's arm, the command line."""
TYPE_NAMES = {"string": "text", "boolean": "`true` or `false`", "null": "`null`", "object": "mapping"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}

JsonSchema = dict[str, Any]


def page_text() -> str:
    groups = [setting for setting in settings() if choices_of(setting.key)]
    keys = [setting for setting in settings() if setting not in groups]
    schema, parts = Config.model_json_schema(), [INTRODUCTION, "## Choices"]
    for group in groups:
        parts += [f"### `{group.key}`", f"{group.description} The default is `{group.value}`."]
        parts += _studies() if group.key == "study" else _choices(group.key)
    for heading, section in groupby(keys, key=lambda setting: setting.heading):
        rows = [[f"`{one.key}`", f"`{one.value}`", _type_of(one.key, schema), one.description] for one in section]
        parts += [f"## {heading}", _table(["Key", "Default", "Type", "Meaning"], rows)]
    return "\n\n".join(parts) + "\n"


def _choices(group: str) -> list[str]:
    """Return a table of the group's choices, and one of the keys that only some of them have."""
    choices = {name: read_choice(group, name) for name in choices_of(group)}
    rows = [[f"`{name}`", choice.description, _overrides(choice.overrides)] for name, choice in choices.items()]
    own_keys = [
        [f"`{name}`", f"`{setting.key}`", f"`{setting.value}`", setting.description]
        for name, choice in choices.items()
        for setting in choice.own_settings
    ]
    tables = [_table([f"`{group}=`", "What it is", "Also sets"], rows)]
    if own_keys:
        tables.append(_table([f"`{group}=`", "Its own key", "Default", "Meaning"], own_keys))
    return tables


def _overrides(overrides: Sequence[Setting]) -> str:
    return ", ".join(f"`{setting.key}={setting.value}`" for setting in overrides)


def _studies() -> list[str]:
    def table(names: Iterable[str]) -> str:
        rows = []
        for name in names:
            study = StudySpec.model_validate(yaml.safe_load((CONF / "study" / f"{name}.yaml").read_bytes()))
            rows.append([f"`{name}`", study.title or "", study.source or "", ", ".join(f"`{a}`" for a in study.arms)])
        return _table(["`study=`", "Title", "In the paper", "Arms"], rows)

    trials = trial_studies()
    others = [name for name in choices_of("study") if name not in trials]
    return [table(others), "These are our own trials, and not tables of the paper:", table(trials)]


def _type_of(key: str, root: JsonSchema) -> str:
    schema = root
    for name in key.split("."):
        schema = schema["properties"][name]
        if "$ref" in schema:
            schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    return _in_words(schema)


def _in_words(schema: JsonSchema) -> str:
    """Describe a type, as in "integer ≥ 1, or `null`"."""
    if "anyOf" in schema:
        return ", or ".join(map(_in_words, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if "prefixItems" in schema:
        return f"[{', '.join(map(_in_words, schema['prefixItems']))}]"
    if "items" in schema:
        return f"[{_in_words(schema['items'])}, ...]"
    bounds = " and ".join(f"{sign} {schema[name]:g}" for name, sign in BOUNDS.items() if name in schema)
    return f"{TYPE_NAMES.get(schema['type'], schema['type'])} {bounds}".strip()


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    PAGE.write_text(page_text(), encoding="utf-8")
