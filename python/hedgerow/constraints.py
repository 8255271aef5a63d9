"""Parameters that speak of columns, by name or position, and what they come to for a schema."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .checks import Integer, Number, suggestion
from .inputs.schema import Name, Schema

_DIRECTION, _WEIGHT = Integer(-1, 1), Number(0, 1e100)


def columns(name: str, value: Any) -> list[Name]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        raise TypeError(f"{name} must list names or positions, not a mask; use np.flatnonzero")
    return [str(item) if isinstance(item, str) else Integer(0, 2**63)(name, item) for item in items]


def groups(name: str, value: Any) -> list[list[Name]]:
    if not _is_list(value) or not all(map(_is_list, value)):
        raise TypeError(f"{name} must be a list of lists of columns, got {value!r}")
    return [columns(name, group) for group in value]


def directions(name: str, value: Any) -> Any:
    return _by_column(name, value, _DIRECTION)


def weights(name: str, value: Any) -> Any:
    return _by_column(name, value, _WEIGHT)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _by_column(name: str, value: Any, check: Integer | Number) -> Any:
    if hasattr(value, "items"):  # a dict, or a Series such as a model's importances
        return {columns(name, [column])[0]: check(name, item) for column, item in value.items()}
    if not _is_list(value) or isinstance(value, set | frozenset):
        raise TypeError(f"{name} must be a dict by column, or a list with an item for each column")
    return [check(name, item) for item in value]


def positions(
    parameter: str, wanted: Iterable[Name], names: Sequence[Name] | None, width: int
) -> list[int]:
    """Integers are names if the table has integer names, and otherwise positions."""
    known: dict[Name, int] = {name: i for i, name in enumerate(names or ())}
    by_position = not any(isinstance(name, int) for name in known)
    found = []
    for column in wanted:
        if by_position and isinstance(column, int) and column < width:
            found.append(column)
        elif column in known:
            found.append(known[column])
        else:
            hint = (
                suggestion(column, list(map(str, known)))
                if known
                else f"it has {width} unnamed columns"
            )
            raise ValueError(f"{parameter} has {column!r}, which X lacks; {hint}")
    return found


def for_each_feature(
    parameter: str, value: Any, default: float, names: Sequence[Name] | None, width: int
) -> list[Any]:
    """A checked dict or list, as a list with an item for each feature; empty for None."""
    if not isinstance(value, dict):
        if value is not None and len(value) != width:
            raise ValueError(f"{parameter} has {len(value)} items, but X has {width} features")
        return list(value or ())
    items, seen = [default] * width, set()
    for position, item in zip(
        positions(parameter, value, names, width), value.values(), strict=True
    ):
        if position in seen and names:
            raise ValueError(f"{parameter} has {names[position]!r} twice, by name and by position")
        items[position] = item
        seen.add(position)
    return items


def by_position(params: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """The three parameters in a form that has no names. None means left out."""
    names, width = schema.names, len(schema.columns)
    monotone = for_each_feature(
        "monotone_constraints", params["monotone_constraints"], 0, names, width
    )
    for position, (direction, column) in enumerate(zip(monotone, schema.columns, strict=False)):
        if direction and column.is_categorical and not column.is_ordered:
            name = position if column.name is None else column.name
            raise ValueError(f"the model splits {name!r} as a category, so it cannot be monotone")
    shares = for_each_feature("feature_weights", params["feature_weights"], 1.0, names, width)
    if shares and not any(shares):
        raise ValueError("feature_weights are all zero; at least one must be positive")
    given = params["interaction_constraints"]
    grouped = [positions("interaction_constraints", group, names, width) for group in given or ()]
    return {
        "monotone_constraints": monotone if any(monotone) else [],
        "feature_weights": shares,
        "interaction_constraints": grouped or None,
    }
