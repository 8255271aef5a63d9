"""What is known of a table's columns, once each of its parts has been seen."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

from ...inputs.schema import Column
from ..errors import XGBoostError


@dataclass(frozen=True)
class Outline:
    rows: int
    names: list[str] | None
    types: list[str] | None
    columns: tuple[Column, ...]
    #: Which of a DMatrix's labels, weights and so on it has.
    fields: frozenset[str]

    @classmethod
    def of_all(cls, parts: Iterable[Self]) -> Self:
        if not (filled := [part for part in parts if part.rows]):
            raise XGBoostError("the data has no rows")
        return reduce(cls._joined, filled)

    def _joined(self, other: Self) -> Self:
        if (width := len(self.columns)) != len(other.columns):
            raise XGBoostError(f"Inconsistent number of columns: {width} and {len(other.columns)}")
        if self.names != other.names:
            raise XGBoostError(f"one part has the columns {self.names}, and another {other.names}")
        if odd := self.fields ^ other.fields:
            raise XGBoostError(f"only some parts of the data have {sorted(odd)}")
        columns = tuple(map(_united, self.columns, other.columns, self.names or range(width)))
        # A column of whole numbers is read as floats wherever it has a gap.
        pairs = zip(self.types or (), other.types or (), strict=False)
        types = [ours if ours == theirs else "float" for ours, theirs in pairs] or None
        return replace(self, rows=self.rows + other.rows, types=types, columns=columns)


def _united(a: Column, b: Column, name: object) -> Column:
    if a == b:
        return a
    if a.kind != b.kind or len({isinstance(level, str) for level in a.levels + b.levels}) > 1:
        raise XGBoostError(f"column {name!r} is not the same kind of category in every part")
    if a.kind == "number":
        return replace(a, precision="float64")
    return replace(a, levels=tuple(sorted({*a.levels, *b.levels})))
