"""Getting a NumPy array from what the caller holds, without changing what it means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_array(name: str, data: object) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        return np.where(data.mask, np.nan if data.dtype.kind == "f" else np.array(None), data.data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: {error}") from None
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has the type {array.dtype}")
    # NumPy turns every item of a list into text if one is, NaN included.
    is_coerced = array.dtype.kind == "U" and isinstance(data, list | tuple)
    return np.asarray(data, dtype=object) if is_coerced else array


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
    if value is None or type(value).__name__ == "NAType":
        return True
    is_odd = value != value
    return isinstance(is_odd, bool | np.bool_) and bool(is_odd)
