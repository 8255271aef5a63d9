"""Learning a schema from a training table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import suggestion
from . import levels
from .columns import Numbers, Raw, Times
from .encoding import naming
from .schema import Column, Name, Schema
from .sparse import Scattered
from .tables import Table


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
    precision: Any = "float32" if whole is not None and whole.dtype == np.float32 else "float64"
    missing = params.get("missing")

    def column(position: int) -> Column:
        if whole is not None and position not in categories:
            return Column(names[position], "number", precision)
        with naming(table, position):
            raw, is_named = table.column(position), position in categories
            if isinstance(raw, Scattered):
                return _learn_column(
                    names[position], raw.keep(kept).stored(), is_named, None, missing
                )
            return _learn_column(names[position], raw, is_named, kept, missing)

    on_unknown: Any = params.get("on_unknown") or "missing"
    columns = tuple(map(column, positions))
    return Schema(columns, missing, on_unknown, offset is not None, offset_column)


def _positions(table: Table, features: list[Name]) -> set[int]:
    """Integers are names if the table has integer names, and otherwise positions."""
    known: dict[Name, int] = {name: i for i, name in enumerate(table.names or ())}
    if features and not any(isinstance(name, int) for name in known):
        known |= {position: position for position in range(table.width)}
    for feature in features:
        if feature not in known:
            names = list(map(str, table.names or ()))
            hint = suggestion(feature, names) if names else f"it has {table.width} unnamed columns"
            raise ValueError(f"categorical_features has {feature!r}, which X lacks; {hint}")
    return {known[feature] for feature in features}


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
