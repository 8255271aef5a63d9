"""Short cuts for scoring, past taking a table apart into columns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .encoding import match_columns
from .schema import Schema
from .tables import is_from, to_names

_MOST_FRAME_ROWS = 100
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


def read_plainly(
    X: Any, schema: Schema, read: Callable[[list[Any], Sequence[int] | None], NDArray[Any] | None]
) -> NDArray[Any] | None:
    """The core's numbers for a plain array, list or short frame; None for the general path."""
    if type(X) is np.ndarray:
        is_plain = X.dtype in _FLOATS and X.shape[1:] == (len(schema.columns),) and X.flags.aligned
        return X if is_plain and not schema.non_numbers else None
    if type(X) is list and len(set(map(type, X))) == 1:
        values = read(X, None)
    elif is_from(X, "pandas", "DataFrame") and 0 < len(X) <= _MOST_FRAME_ROWS:
        names = to_names(X.columns.tolist())
        values = read(X.to_numpy(object).tolist(), match_columns(names, len(names), schema))
    else:
        return None
    return None if values is None else values.reshape(len(X), -1)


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
