"""What all records share: a format number, and how they are read and written."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from simcse_core.errors import DamagedError, InputError
from simcse_core.files import atomic_write

FORMAT_VERSION = 1
UNKNOWN_SETTING = ("extra_forbidden", "literal_error")  # pydantic's names for a key, and a choice, that it lacks


class Part(BaseModel):
    """A part of a record. A field that is added after a release needs a default, so that stored files still load."""

    # A field that a later release added is kept, and so is not lost when this one writes the file again.
    model_config = ConfigDict(extra="allow", frozen=True, serialize_by_alias=True)


class Record(Part):
    """One JSON file."""

    format_version: int = FORMAT_VERSION

    @classmethod
    def upgraded(cls, content: dict[str, Any]) -> dict[str, Any]:
        """A record whose form has changed overrides this, with a function of upgrade.py."""
        return content

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return None if there is no such file."""
        try:
            content = json.loads(path.read_bytes())
            if content["format_version"] <= FORMAT_VERSION:
                return cls.model_validate(cls.upgraded(content))
        except FileNotFoundError:
            return None
        except ValidationError as error:
            if all(problem["type"] in UNKNOWN_SETTING for problem in error.errors()):
                raise InputError(f"{path} has settings that this release lacks: upgrade to read it") from error
            raise DamagedError(path) from error
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DamagedError(path) from error
        raise InputError(f"{path} was written by a newer release: upgrade to read it")

    def write(self, path: Path, indent: int | None = 1) -> None:
        with atomic_write(path) as file:
            file.write(json.dumps(self.model_dump(), indent=indent, allow_nan=False).encode())


def is_none(value: object) -> bool:
    """Give this to `exclude_if`, to leave a field out of the file when it has no value."""
    return value is None


def is_empty(value: object) -> bool:
    """Give this to `exclude_if`, to leave out a count of 0 or an empty dict."""
    return not value
