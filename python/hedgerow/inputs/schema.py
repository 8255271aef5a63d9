"""A model's input contract."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from .. import _core
from .columns import TimeKind
from .tables import Name


def single(number: float) -> float:
    """A number rounded to float32."""
    return float(np.float32(number)) if abs(number) < 3.4e38 else number


def markers(missing: float | None, is_single: bool) -> tuple[float, ...]:
    """The numbers that mean missing, as the core has them: the marker and its float32 rounding.

    The rounding of a whole marker could be real data, so it counts only in a float32 column.
    """
    if missing is None:
        return ()
    is_whole = abs(missing) < 2**53 and missing == int(missing)
    return (missing,) if is_whole and not is_single else (missing, single(missing))


@dataclass(frozen=True)
class Column:
    #: None if the training data had no names.
    name: Name | None
    #: "instant" is a time with a zone, and "datetime" a date or a time without one.
    kind: Literal["number", "category"] | TimeKind
    #: Numbers are rounded to this, so that 0.1 meets the 0.1 that was trained on.
    precision: Literal["float32", "float64"] = "float64"
    #: A category's values in training, sorted: all text or all numbers.
    levels: tuple[Any, ...] = field(default=(), repr=False)

    @cached_property
    def level_positions(self) -> dict[Any, int]:
        """Each level's position. A fraction is also found by its float32 rounding."""
        positions = {level: position for position, level in enumerate(self.levels)}
        return {single(v): i for v, i in positions.items() if isinstance(v, float)} | positions


@dataclass(frozen=True)
class Schema:
    """The columns that a model was trained on, and how their values are read."""

    columns: tuple[Column, ...]
    #: A number that means missing, as NaN does.
    missing: float | None = None
    on_unknown: Literal["missing", "error"] = "missing"
    requires_offset: bool = False
    #: The column that held the offsets in training. It is not one of `columns`.
    offset_column: str | None = None

    @cached_property
    def names(self) -> tuple[Name, ...] | None:
        return tuple(column.name for column in self.columns if column.name is not None) or None

    @cached_property
    def non_numbers(self) -> tuple[int, ...]:
        """The positions of the columns whose values the core cannot read as they come."""
        return tuple(i for i, column in enumerate(self.columns) if column.kind != "number")

    @cached_property
    def core(self) -> _core.Schema:
        columns = [
            {"name": c.name, "kind": c.kind, "precision": c.precision, "levels": c.levels}
            for c in self.columns
        ]
        settings = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return _core.Schema(json.dumps(settings | {"columns": columns}))

    @classmethod
    def from_core(cls, core: _core.Schema) -> Self:
        settings = json.loads(core.to_json())
        columns = [c | {"levels": tuple(c.get("levels", ()))} for c in settings.pop("columns")]
        schema = cls(tuple(Column(**column) for column in columns), **settings)
        schema.__dict__["core"] = core
        for column in schema.columns:
            if not isinstance(column.name, Name | None) or list(column.levels) != sorted(
                set(column.levels)
            ):
                raise ValueError(f"the column {column.name!r} has a bad name or bad levels")
        return schema

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
