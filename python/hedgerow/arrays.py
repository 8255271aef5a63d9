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


def is_missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Where a 1-D array holds None, NaN, NA or NaT."""
    if values.dtype.kind in "OT":
        return np.array([_is_missing(value) for value in values], dtype=bool)
    return np.asarray(values != values)


def _is_missing(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType" or (value != value) in (True,)
