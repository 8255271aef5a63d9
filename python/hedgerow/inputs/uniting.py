"""The schema of a whole table, from those that its batches of rows set."""

from dataclasses import replace
from typing import Any

from .schema import Column, Schema


class Union:
    """A batch in which a column is always missing has no say in that column's kind."""

    def __init__(self) -> None:
        self._first: Schema | None = None
        self._columns: list[Column] = []
        self._levels: dict[int, set[Any]] = {}

    def add(self, schema: Schema) -> None:
        if self._first is None:
            self._first, self._columns = schema, list(schema.columns)
        for position, column in enumerate(self._in_order(schema, self._first)):
            if column != self._columns[position]:
                self._columns[position] = _unite(self._columns[position], column, position)
            if column.levels and not column.is_ordered:
                self._levels.setdefault(position, set()).update(column.levels)

    def _in_order(self, schema: Schema, first: Schema) -> tuple[Column, ...]:
        names = schema.names or ()
        if len(schema.columns) != len(first.columns) or set(names) != set(first.names or ()):
            odd = sorted(set(names) ^ set(first.names or ()), key=str)
            widths = f"one has {len(first.columns)} and another {len(schema.columns)}"
            how = f"only some have {odd}" if odd else widths
            raise ValueError(f"the parts of X differ in their columns: {how}")
        by_name = dict(zip(names, schema.columns, strict=False))
        return tuple(map(by_name.__getitem__, first.names)) if first.names else schema.columns

    def schema(self) -> Schema:
        if self._first is None:
            raise ValueError("X has no rows of positive weight")
        columns = list(self._columns)
        for position, levels in self._levels.items():
            columns[position] = replace(columns[position], levels=tuple(sorted(levels)))
        return replace(self._first, columns=tuple(columns))


def _holds(column: Column) -> str:
    if column.kind != "category":
        return f"{column.kind}s"
    if not column.levels:
        return "nothing"
    return "text" if isinstance(column.levels[0], str) else "a category of numbers"


def _unite(a: Column, b: Column, position: int) -> Column:
    """Numbers give way, since they may all be NaN. If not, they are refused when read."""
    weaker, stronger = sorted((a, b), key=lambda c: (_holds(c) != "nothing", c.kind != "number"))
    kinds = _holds(weaker), _holds(stronger)
    where = f"column {position if a.name is None else a.name!r} of X"
    gives_way = kinds[0] == "nothing" or (kinds[0] == "numbers" and "of numbers" not in kinds[1])
    if kinds[0] != kinds[1] and not gives_way:
        raise TypeError(f"{where} holds {kinds[0]} in one part, and {kinds[1]} in another")
    if a.is_ordered and a.levels != b.levels:
        raise ValueError(f"{where} does not declare the same levels in every part")
    is_double = kinds[0] == kinds[1] and a.precision != b.precision
    return replace(stronger, precision="float64") if is_double else stronger
