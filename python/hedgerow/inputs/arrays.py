"""Getting a NumPy array from what the caller holds, without changing what it means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .names import is_from


def to_array(name: str, data: Any) -> NDArray[Any]:
    is_list = isinstance(data, list | tuple)
    if is_list and data and isinstance(data[0], np.ma.MaskedArray) and data[0].ndim:
        data, is_list = np.ma.stack(data), False
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        gap = np.array({"f": np.nan, "M": "NaT", "m": "NaT"}.get(data.dtype.kind))
        return np.where(
            data.mask, gap if gap.dtype == object else gap.astype(data.dtype), data.data
        )
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: {error}") from None
    refuse_complex(name, array)
    # NumPy gives all of a list one type, which turns NaN into text and rounds large integers.
    kind = array.dtype.kind
    is_coerced = is_list and (kind in "UMm" or (kind == "f" and (np.abs(array) >= 2.0**53).any()))
    if is_coerced and array.ndim == 2:
        data = [list(row) for row in data]  # else a row of times would become integers
    return np.asarray(data, dtype=object) if is_coerced else array


def dense(labels: Any) -> Any:
    """Several labels for each row may come as a sparse matrix."""
    return labels.toarray() if is_from(labels, "scipy.sparse", "sparray", "spmatrix") else labels


def refuse_complex(name: str, array: Any) -> None:
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has the type {array.dtype}")


def readable(array: NDArray[Any]) -> NDArray[Any]:
    """An array of numbers as the core can read it: itself, unless its type or alignment is odd."""
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return array if array.dtype == dtype and array.flags.aligned else array.astype(dtype)


def is_missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Where a 1-D array holds None, NaN, NA or NaT."""
    if values.dtype.kind in "OT":
        return np.array([is_missing_value(value) for value in values], dtype=bool)
    return np.asarray(values != values)


def is_missing_value(value: object) -> bool:
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return True
    is_odd = value != value
    return isinstance(is_odd, bool | np.bool_) and bool(is_odd)
