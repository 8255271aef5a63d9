"""A model's input contract, and reading tables under it."""

import json
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from .arrays import is_missing, to_array


@dataclass(frozen=True)
class Column:
    #: None if the training data had no names.
    name: str | int | None
    #: Values are rounded to this, so that 0.1 meets the 0.1 that was trained on.
    precision: Literal["float32", "float64"]


@dataclass(frozen=True)
class Schema:
    """The columns that a model was trained on."""

    columns: tuple[Column, ...]

    @classmethod
    def learn(cls, X: Any) -> tuple[Self, NDArray[Any]]:
        """The schema of a training table, and its values."""
        array = _to_table(X)
        for count, what in zip(array.shape, ("sample", "feature"), strict=True):
            if count == 0:
                raise ValueError(
                    f"X has 0 {what}(s) (shape={array.shape}) while a minimum of 1 is required."
                )
        names: list[Any] = _names(X) or [None] * array.shape[1]
        precision: Any = "float32" if array.dtype.type is np.float32 else "float64"
        return cls(tuple(Column(name, precision) for name in names)), _to_floats(array)

    def read(self, X: Any) -> NDArray[Any]:
        """A table's values, with its columns matched by name if both sides have names."""
        names, expected = _names(X), self.names
        array = _to_table(X)
        if names and expected and names != expected:
            if absent := [name for name in expected if name not in names]:
                raise ValueError(f"X lacks columns that the model was trained on: {absent}")
            array = array[:, [names.index(name) for name in expected]]
        if array.shape[1] != len(self.columns):
            raise ValueError(
                f"X has {array.shape[1]} features, but Model is expecting "
                f"{len(self.columns)} features as input"
            )
        return _to_floats(array)

    @property
    def names(self) -> list[str | int] | None:
        return [column.name for column in self.columns if column.name is not None] or None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(tuple(Column(**column) for column in json.loads(text)["columns"]))


def _names(X: Any) -> list[str | int] | None:
    labels = getattr(X, "column_names", None) if "pyarrow" in type(X).__module__ else None
    labels = getattr(X, "columns", ()) if labels is None else labels
    names = [int(label) if isinstance(label, Integral) else str(label) for label in labels]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has more than one column named {repeated[0]!r}")
    return names or None


def _to_table(X: object) -> NDArray[Any]:
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        raise TypeError("X is sparse, which is not supported; pass X.toarray()")
    array = to_array("X", X)
    if array.ndim != 2:
        raise ValueError(
            f"X must be 2-D, got shape {array.shape}. Reshape your data with X.reshape(-1, 1) "
            "for one feature, or X.reshape(1, -1) for one row"
        )
    return array


def _to_floats(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "O":
        is_gap = is_missing(array.ravel()).reshape(array.shape)
        array = np.where(is_gap, np.nan, array)
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"X must hold numbers, got the type {array.dtype}")
    dtype = np.float32 if array.dtype.type is np.float32 else np.float64
    return np.require(array, dtype, ["ALIGNED"])
