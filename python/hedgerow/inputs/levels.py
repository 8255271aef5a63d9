"""The levels of a category: finding them in training, and looking values up among them."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import Coded, ValueKind
from .schema import Column, Schema, markers, single


def present_values(
    coded: Coded, kept: NDArray[np.uint32] | None, is_wanted: NDArray[np.bool_] | None = None
) -> Iterator[tuple[int, ValueKind, Any]]:
    """The position, kind and plain value of each wanted level that occurs and is not missing."""
    if is_wanted is not None and not is_wanted.any():
        return
    used = coded.used(kept)
    for position in (used if is_wanted is None else used[is_wanted[used]]).tolist():
        if found := coded.plain_level(position):
            yield position, *found


def learn(values: list[Any], is_single: bool, missing: float | None) -> tuple[Any, ...]:
    """The sorted levels among plain values of one kind."""
    if values and isinstance(values[0], str):
        "".join(values).encode()  # refuses lone surrogates, which a model file cannot hold
        return tuple(sorted(set(values)))
    levels = {_level(value, is_single, is_single, missing) for value in values}
    return tuple(sorted(level for level in levels if level is not None))


def look_up(
    coded: Coded, column: Column, schema: Schema, kept: NDArray[np.uint32] | None
) -> NDArray[Any]:
    """Each row's position among the column's levels; NaN if it is missing or unknown."""
    positions, is_single = column.level_positions, column.precision == "float32"
    is_text = bool(column.levels) and isinstance(column.levels[0], str)
    found = np.full(len(coded.levels) + 1, np.nan, np.float32 if len(positions) < 2**24 else None)
    if is_text:  # most levels are found as they are
        found[:-1] = list(map(positions.get, coded.levels, repeat(np.nan)))
    for position, kind, value in present_values(coded, kept, np.isnan(found[:-1])):
        # An imported model's marker applies to codes, so it may be a level as well.
        missing = None if column.kind == "code" and value in positions else schema.missing
        level = _level(value, coded.is_single, is_single, missing) if kind == "number" else value
        if level is None:
            continue
        if positions and kind != ("text" if is_text else "number"):
            raise TypeError(
                f"it holds {coded.levels[position]!r}, but its levels are "
                f"{'text' if is_text else 'numbers'} such as {column.levels[0]!r}"
            )
        if level in positions:
            found[position] = positions[level]
        elif schema.on_unknown == "error":
            raise ValueError(f"it holds {coded.levels[position]!r}, a level not seen in training")
    return found.take(coded.codes)


def _level(number: float, was_single: bool, is_single: bool, missing: float | None) -> float | None:
    """A number as a level, whatever its type; None if it is the missing marker."""
    if is_single and isinstance(number, float) and abs(number) < 2**24:
        number = single(number)
    if number in markers(missing, is_single):
        return None
    if isinstance(number, float) and abs(number) >= (2**24 if was_single else 2**53):
        raise ValueError(
            f"it holds {number!r}, too large to be exact as a float; use integers or text"
        )
    if not -(2**63) <= number < 2**64:
        raise ValueError(f"it holds {number!r}, which needs more than 64 bits; use text")
    return int(number) if number == int(number) else number
