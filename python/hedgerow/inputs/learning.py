"""Learning a schema from a training table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import constraints
from . import levels
from .columns import Coded, Numbers, Raw, Times
from .encoding import naming
from .schema import Column, Name, Schema
from .sparse import Scattered
from .tables import Table


def learn_schema(
    table: Table,
    kept: NDArray[np.uint32] | None,
    offset: object,
    qid_column: str | None,
    params: Mapping[str, Any],
) -> Schema:
    """The contract that the `kept` rows set. The offset and qid columns are not features."""
    offset_column = offset if isinstance(offset, str) else None
    names: Sequence[Name | None] = table.names or [None] * table.width
    positions = [
        i for i, name in enumerate(names) if name is None or name not in (offset_column, qid_column)
    ]
    for count, what in ((table.rows, "sample"), (len(positions), "feature")):
        if count == 0:
            shape = table.rows, len(positions)
            raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")

    categories = params.get("categorical_features") or []
    categories = set(
        constraints.positions("categorical_features", categories, table.names, table.width)
    )
    whole = table.whole
    precision: Any = "float32" if whole is not None and whole.dtype == np.float32 else "float64"
    missing = params.get("missing")

    def column(position: int) -> Column:
        if whole is not None and position not in categories:
            return Column(names[position], "number", precision)
        with naming(table, position):
            raw, is_named = table.column(position), position in categories
            if isinstance(raw, Scattered):
                stored = raw.keep(kept).stored()
                return _learn_column(names[position], stored, is_named, None, missing)
            return _learn_column(names[position], raw, is_named, kept, missing)

    on_unknown: Any = params.get("on_unknown") or "missing"
    columns = list(map(column, positions))
    kept_names = table.names and [table.names[position] for position in positions]
    monotone = "monotone_constraints", params.get("monotone_constraints"), 0
    directions = constraints.for_each_feature(*monotone, kept_names, len(columns))
    for i, direction in enumerate(directions):
        if direction and columns[i].kind == "category":
            with naming(table, positions[i]):
                columns[i] = _in_order(columns[i], table.column(positions[i]), missing)
    return Schema(tuple(columns), missing, on_unknown, offset is not None, offset_column)


def _in_order(column: Column, raw: Raw | Scattered, missing: Any) -> Column:
    """A category under a monotone constraint, with all its declared levels in their order."""
    if not (isinstance(raw, Coded) and raw.is_ordered):
        if not column.levels:
            return column  # it is always missing, at least in this batch
        raise TypeError(
            "it is a category with no order, so it cannot have a monotone constraint; "
            "make it an ordered category or a number"
        )
    values = [found[1] for found in map(raw.plain_level, range(len(raw.levels))) if found]
    declared = [
        level for value in values for level in levels.learn([value], raw.is_single, missing)
    ]
    return replace(column, levels=tuple(dict.fromkeys(declared)), is_ordered=True)


def _learn_column(
    name: Name | None, raw: Raw, is_named: bool, kept: NDArray[np.uint32] | None, missing: Any
) -> Column:
    if isinstance(raw, Times):
        return _time_column(name, raw.kind, is_named)
    precision: Any = "float32" if raw.is_single else "float64"
    if isinstance(raw, Numbers) and not is_named:
        return Column(name, "number", precision)

    coded = raw.coded if isinstance(raw, Numbers) else raw
    present = list(levels.present_values(coded, kept))
    # The marker may sit in a column of text.
    present = [p for p in present if p[1] != "number" or p[2] != missing]
    examples = {kind: coded.levels[position] for position, kind, _ in present}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise TypeError(f"it mixes {first!r} with {second!r}; convert it to one type")
    kind = next(iter(examples), "text")
    if kind == "number" and not (is_named or coded.is_category):
        return Column(name, "number", precision)
    if kind in ("text", "number"):
        found = levels.learn([value for *_, value in present], raw.is_single, missing)
        return Column(name, "category", precision, found)
    return _time_column(name, kind, is_named)


def _time_column(name: Name | None, kind: Any, is_named: bool) -> Column:
    if is_named:
        raise TypeError(
            "it holds times, so it cannot be in categorical_features; convert it to text"
        )
    return Column(name, kind)
