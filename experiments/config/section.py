"""The base class of every section of the settings, the types that they share, and a walk over nested values."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]
one_or_many = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Names = Annotated[list[str], one_or_many]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"There is no encoding {name!r}. Common ones are utf-8, cp1252, utf-16 and gb18030") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with these fields changed. The new values are not validated."""
        return self.model_copy(update=changes)


def map_texts(tree: Any, change: Callable[[str], Any]) -> Any:
    """Return a copy of nested dicts and lists, with `change` applied to every text among the values."""
    if isinstance(tree, dict):
        return {key: map_texts(value, change) for key, value in tree.items()}
    if isinstance(tree, list):
        return [map_texts(value, change) for value in tree]
    return change(tree) if isinstance(tree, str) else tree
