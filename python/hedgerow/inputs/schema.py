"""A model's input contract."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby, repeat
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from .. import _core

Name: TypeAlias = str | int
TimeKind: TypeAlias = Literal["instant", "datetime", "duration"]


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
    #: "instant" is a time with a zone, and "datetime" a date or a time without one. A "code" is
    #: a category of an imported model, whose maker numbered the levels.
    kind: Literal["number", "category", "code"] | TimeKind
    #: Numbers are rounded to this, so that 0.1 meets the 0.1 that was trained on.
    precision: Literal["float32", "float64"] = "float64"
    #: A category's values in training, all text or all numbers: sorted, or in the order of codes.
    levels: tuple[Any, ...] = field(default=(), repr=False)
    #: Whether `levels` are in their declared order, which a monotone constraint follows.
    is_ordered: bool = field(default=False, repr=False)
    zero_is_missing: bool = field(default=False, repr=False)

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("category", "code")

    @cached_property
    def level_positions(self) -> dict[Any, int]:
        """Each level's position. A fraction is also found by its float32 rounding."""
        positions = {level: position for position, level in enumerate(self.levels)}
        return {single(v): i for v, i in positions.items() if isinstance(v, float)} | positions

    @cached_property
    def takes_codes(self) -> bool:
        """Whether a number in an array is a code, and cannot be meant as some other level."""
        levels = enumerate(self.levels)
        return self.kind == "code" and all(isinstance(v, str) or v == code for code, v in levels)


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
    #: Whose rules its input is read by.
    conventions: Literal["hedgerow", "xgboost", "lightgbm"] = "hedgerow"
    #: Whether frames and dicts cannot be scored, since some columns' levels are not known.
    requires_categories: bool = False

    @cached_property
    def names(self) -> tuple[Name, ...] | None:
        return tuple(column.name for column in self.columns if column.name is not None) or None

    @cached_property
    def non_numbers(self) -> tuple[int, ...]:
        """The positions of the columns for which the core cannot take an array's numbers."""
        columns = enumerate(self.columns)
        return tuple(i for i, c in columns if c.kind != "number" and not c.takes_codes)

    @cached_property
    def statistics(self) -> tuple[tuple[int, int], ...]:
        """The first and the last column of each target statistic. They differ only for a pair."""
        return tuple(self.core.statistics())

    def with_statistics(self, lookups: list[Any]) -> Self:
        schema = replace(self)
        schema.__dict__["core"] = self.core.with_statistics(lookups)
        return schema

    @cached_property
    def core(self) -> _core.Schema:
        # Millions of unnamed columns may be one object, which then crosses once.
        runs = [(next(run), 1 + sum(1 for _ in run)) for _, run in groupby(self.columns, id)]
        settings = _fields(self) | {"columns": [_fields(column) for column, _ in runs]}
        return _core.Schema(json.dumps(settings), [count for _, count in runs])

    @classmethod
    def from_core(cls, core: _core.Schema) -> Self:
        text, repeats = core.to_json()
        settings = json.loads(text)
        runs = [
            Column(**c | {"levels": tuple(c.get("levels", ()))}) for c in settings.pop("columns")
        ]
        schema = cls(tuple(chain.from_iterable(map(repeat, runs, repeats))), **settings)
        schema.__dict__["core"] = core
        if len({column.name is None for column in runs}) > 1:
            raise ValueError("only some columns have names")
        for column in runs:
            ordered = sorted(set(column.levels))
            is_sorted = column.kind != "code" and not column.is_ordered
            levels = list(column.levels) if is_sorted else sorted(column.levels)
            if not isinstance(column.name, Name | None) or levels != ordered:
                raise ValueError(f"the column {column.name!r} has a bad name or bad levels")
        return schema

    def __getstate__(self) -> dict[str, Any]:
        return _fields(self)


def _fields(record: Column | Schema) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}
