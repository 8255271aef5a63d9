"""The containers that XGBoost takes, and the names and types that it reads from a frame."""

from typing import Any

import numpy as np

from ..inputs.names import is_from

_BY_KIND = {"f": "float", "i": "int", "u": "int", "b": "i"}
_BY_NAME = {
    ("categor", "dictionary", "enum"): "c",
    ("bool",): "i",
    ("int8", "int1", "int3", "int6", "uint"): "int",
    ("float", "double", "halffloat", "decimal"): "float",
}


def as_table(data: Any) -> Any:
    """XGBoost also takes one column, a lazy frame, and arrays of objects."""
    if type(data) is np.ndarray and data.dtype.kind in "biuf":
        return data
    if hasattr(type(data), "columns"):
        return data.collect() if hasattr(type(data), "collect") else data
    if hasattr(data, "to_frame"):
        return data.to_frame()
    if is_from(data, "scipy.sparse", "sparray", "spmatrix"):
        return data
    if not isinstance(data, list | tuple) and not hasattr(data, "__array__"):
        raise TypeError(f"data cannot be a {type(data).__name__}; use an array or a frame")
    array = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    if array.dtype.kind in "SV":
        raise ValueError(f"data cannot have the type {array.dtype}")
    return array.astype(np.float64) if array.dtype.kind in "OU" else array


def names_of(data: Any) -> list[str] | None:
    """A frame's `feature_names`. The levels of a MultiIndex are joined by spaces."""
    if type(data) is np.ndarray or not hasattr(type(data), "columns"):
        return None
    labels = data.column_names if hasattr(type(data), "column_names") else data.columns
    labels = labels if type(labels) is list else labels.tolist()
    if labels and type(labels[0]) is tuple:
        return [" ".join(map(str, label)) for label in labels]
    return list(map(str, labels))


def types_of(data: Any, names: list[str]) -> list[str]:
    """A frame's `feature_types`."""
    dtypes = data.dtypes if hasattr(data, "dtypes") else data.schema.types
    types = [_type_of(getattr(dtype, "subtype", dtype)) for dtype in dtypes]
    if odd := [f"{n}: {d}" for n, d, kind in zip(names, dtypes, types, strict=True) if not kind]:
        raise ValueError(
            "DataFrame.dtypes must be int, float, bool or category, as in XGBoost; convert these "
            f"columns, or use hedgerow's own estimators, which take any: {', '.join(odd)}"
        )
    return types


def _type_of(dtype: Any) -> str:
    if isinstance(dtype, np.dtype):
        return _BY_KIND.get(dtype.kind, "")
    name = str(dtype).lower()
    return next((kind for starts, kind in _BY_NAME.items() if name.startswith(starts)), "")
