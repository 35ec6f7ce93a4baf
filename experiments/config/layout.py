"""The `layout` in a study's YAML file: where each arm stands in the table for a paper."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from experiments.config.section import Names, Section, one_or_many


class Block(Section):
    """Some rows of the table: a list of `arms`, with the metrics across; or a grid of `rows` and `columns`."""

    title: str = ""
    arms: Names = Field(default_factory=list)
    columns: Names = Field(default_factory=list)  # their headings
    rows: dict[str, Annotated[list[str | None], one_or_many]] = Field(default_factory=dict)  # by label: an arm a column

    @model_validator(mode="after")
    def _is_a_list_or_a_grid(self) -> Self:
        if bool(self.arms) == bool(self.rows or self.columns):
            raise ValueError("A block of the layout has either `arms`, or `columns` and `rows`")
        for label, arms in self.rows.items():
            if len(arms) != len(self.columns):
                raise ValueError(f"The layout's row {label!r} needs an arm, or null, for each of its `columns`")
        return self


class Layout(Section):
    title: str = ""  # above the labels of the lists of arms
    metrics: Names = Field(default_factory=list)  # across a list; a grid shows the first
    best_in: Literal["table", "block", "column"] = "table"  # which scores of one metric compete to be bold
    blocks: list[Block] = Field(default_factory=list)  # any arm that they leave out is listed below them

    @property
    def arms(self) -> list[str]:
        in_grids = [arm for block in self.blocks for arms in block.rows.values() for arm in arms if arm]
        return [arm for block in self.blocks for arm in block.arms] + in_grids
