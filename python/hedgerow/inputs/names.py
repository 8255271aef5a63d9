"""Telling containers apart, and matching their columns to a schema's."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from numbers import Integral
from typing import Any

from .schema import Name, Schema


def to_names(labels: Iterable[Any]) -> list[Name]:
    names = [
        label if type(label) is str else int(label) if isinstance(label, Integral) else str(label)
        for label in labels
    ]
    if len(set(names)) < len(names):
        raise ValueError(
            f"X has more than one column named {Counter(names).most_common(1)[0][0]!r}"
        )
    return names


def is_from(X: object, module: str, *classes: str) -> bool:
    """`isinstance`, without importing the library."""
    return module in sys.modules and isinstance(X, _classes(module, classes))


@cache
def _classes(module: str, names: tuple[str, ...]) -> tuple[type, ...]:
    return tuple(getattr(sys.modules[module], name) for name in names)


def match_columns(
    names: Sequence[Name] | None, width: int, schema: Schema, *, is_ordered: bool = True
) -> Sequence[int]:
    """The position in a table of each of the schema's columns."""
    if names is not None and schema.requires_categories:
        raise ValueError(
            "this model's file has codes for its categories, but not the levels they stand for. To "
            "score frames or dicts, load it with categories={column: [levels in code order]}, or "
            "with categories='codes' if they hold the codes themselves"
        )
    if names is not None and schema.names is not None:
        # Other libraries turn pandas' integer names into text, and LightGBM spaces into "_".
        space = "_" if schema.conventions == "lightgbm" else " "
        position_of: dict[Name, int] = {str(n).replace(" ", space): i for i, n in enumerate(names)}
        position_of |= {name: i for i, name in enumerate(names)}
        found = [position_of.get(name, position_of.get(str(name), -1)) for name in schema.names]
        if absent := [name for name, i in zip(schema.names, found, strict=True) if i < 0]:
            raise ValueError(f"X lacks {len(absent)} of the model's columns: {absent[:10]}")
        return found
    if not is_ordered:
        raise TypeError(
            "X has dicts, but the model's columns have no names; pass lists or an array"
        )
    if width != len(schema.columns):
        raise ValueError(
            f"X has {width} features, but Model is expecting "
            f"{len(schema.columns)} features as input"
        )
    return range(width)
