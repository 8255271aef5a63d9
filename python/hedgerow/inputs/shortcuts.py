"""Short cuts for scoring, past taking a table apart into columns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .names import is_from, match_columns, to_names
from .schema import Schema

_MOST_FRAME_ROWS = 32
_CODED = "category", "dictionary"
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


def read_plainly(
    X: Any, schema: Schema, read: Callable[[list[Any], bool], NDArray[Any] | None]
) -> NDArray[Any] | None:
    """The core's numbers for a plain array, list or short frame; None for the general path."""
    if type(X) is np.ndarray:
        is_plain = X.dtype in _FLOATS and X.shape[1:] == (len(schema.columns),) and X.flags.aligned
        return X if is_plain and not schema.non_numbers else None
    if type(X) is list and len(set(map(type, X))) == 1:
        values = read(X, False)
    elif is_from(X, "pandas", "DataFrame") and 0 < len(X) <= _MOST_FRAME_ROWS:
        rows = _frame_rows(X, schema)
        values = None if rows is None else read(rows, True)
    else:
        return None
    return None if values is None else values.reshape(len(X), -1)


def _frame_rows(frame: Any, schema: Schema) -> list[Any] | None:
    """Each row's values, in the order of the schema's columns."""
    # The public ways to a frame's values take ten times as long as scoring them.
    get_array = getattr(frame, "_get_column_array", None)
    if get_array is None:
        return None
    names, rows, columns = to_names(frame.columns.tolist()), range(len(frame)), []
    for position, column in zip(
        match_columns(names, len(names), schema), schema.columns, strict=True
    ):
        array = get_array(position)
        is_numpy = type(array) is np.ndarray
        if column.kind == "number" and not is_numpy and array.dtype.name.startswith(_CODED):
            return None
        is_quick = is_numpy or len(rows) > 2
        columns.append(array.tolist() if is_quick else [array[row] for row in rows])
    return list(zip(*columns, strict=True))


def as_one_row(row: Any) -> Any:
    """A table that holds just this row."""
    is_sequence = isinstance(row, list | tuple) or getattr(row, "ndim", None) == 1
    if isinstance(row, np.ndarray) and is_sequence and row.dtype.names is None:
        return row[np.newaxis]
    if isinstance(row, np.void) and row.dtype.names:
        return np.array([row])
    if isinstance(row, Mapping) or (is_sequence and not isinstance(row, np.ndarray)):
        return [row]
    found = f"shape {row.shape}" if hasattr(row, "shape") else f"a {type(row).__name__}"
    raise TypeError(
        f"row must be a dict, list, tuple or 1-D array, got {found}; use predict for a table"
    )
