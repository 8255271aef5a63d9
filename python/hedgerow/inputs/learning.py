"""Learning a schema from a training table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import suggestion
from . import levels
from .columns import Numbers, Raw, Times
from .encoding import naming, sparse_column
from .schema import Column, Schema
from .tables import Name, Table


def learn_schema(
    table: Table, kept: NDArray[np.uint32] | None, offset: object, params: Mapping[str, Any]
) -> Schema:
    """The contract that the `kept` rows set. An `offset` that is a name is not a feature."""
    offset_column = offset if isinstance(offset, str) else None
    names: Sequence[Name | None] = table.names or [None] * table.width
    positions = [i for i, name in enumerate(names) if name is None or name != offset_column]
    for count, what in ((table.rows, "sample"), (len(positions), "feature")):
        if count == 0:
            shape = table.rows, len(positions)
            raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")

    categories = _positions(table, params.get("categorical_features") or [])
    whole = table.array if table.sparse is None else table.sparse
    by_column = table.sparse.tocsc() if table.sparse is not None and categories else None
    if by_column is not None and kept is not None:
        by_column, kept = by_column[kept], None
    precision: Any = "float32" if whole is not None and whole.dtype == np.float32 else "float64"
    missing = params.get("missing")

    def column(position: int) -> Column:
        if whole is not None and position not in categories:
            return Column(names[position], "number", precision)
        with naming(table, position):
            raw = (
                table.column(position) if by_column is None else sparse_column(by_column, position)
            )
            return _learn_column(names[position], raw, position in categories, kept, missing)

    on_unknown: Any = params.get("on_unknown") or "missing"
    columns = tuple(map(column, positions))
    return Schema(columns, missing, on_unknown, offset is not None, offset_column)


def _positions(table: Table, features: list[Name]) -> set[int]:
    """An integer is a name if the table has such a name, and otherwise a position."""
    by_name = (
        {name: position for position, name in enumerate(table.names or ())} if features else {}
    )
    positions = set()
    for feature in features:
        if feature not in by_name and not (isinstance(feature, int) and 0 <= feature < table.width):
            hint = f"X has {table.width} columns" + ("" if by_name else ", with no names")
            hint = suggestion(feature, list(map(str, by_name))) if by_name else hint
            raise ValueError(f"categorical_features has {feature!r}, which X lacks; {hint}")
        positions.add(by_name[feature] if feature in by_name else int(feature))
    return positions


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
