"""Reading `y` and `sample_weight`, and numbering classes."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .arrays import dense, is_missing, to_array

# Squares and products of values within this range neither overflow nor vanish.
_LARGEST = 1e50
_SMALLEST = 1e-50
_SIZE_RULE = f"its size must be at most {_LARGEST:g}"


@dataclass(frozen=True)
class Vector:
    """An argument with a value for each row. Its errors name the first bad row."""

    name: str
    values: NDArray[Any]
    #: The caller's number for each row, if some rows have been dropped.
    kept: NDArray[np.uint32] | None = None

    @classmethod
    def read(cls, name: str, data: Any, rows: int, *, may_be_wide: bool = False) -> Self:
        """If it `may_be_wide`, it may have several columns."""
        values = to_array(name, dense(data))
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        is_wide = may_be_wide and values.ndim == 2 and values.shape[1] > 1
        if values.shape[: 1 if is_wide else 2] != (rows,):
            raise ValueError(
                f"{name} must have one value for each of the {rows} rows of X, "
                f"got shape {values.shape}"
            )
        return cls(name, values)

    @property
    def width(self) -> int:
        return 1 if self.values.ndim == 1 else int(self.values.shape[1])

    def keep(self, kept: NDArray[np.uint32] | None) -> Self:
        return self if kept is None else type(self)(self.name, self.values[kept], kept)

    def require(self, is_good: NDArray[np.bool_], rule: str) -> None:
        if not is_good.all():
            first = int(np.argmin(is_good))
            row = first // self.width if self.kept is None else self.kept[first // self.width]
            raise ValueError(f"{self.name} is {self.values.item(first)!r} in row {row}; {rule}")

    def require_present(self) -> None:
        self.require(~is_missing(self.values.ravel()), "it cannot be missing or NaN")

    def numbers(self) -> NDArray[np.float64]:
        """The values as finite floats."""
        self.require_present()
        if self.values.dtype.kind not in "biuf":
            self.require(np.array([_is_number(v) for v in self.values.flat]), "it must be a number")
            self.require(np.abs(self.values) <= _LARGEST, _SIZE_RULE)
        numbers = np.require(self.values, np.float64, ["ALIGNED"])
        sizes = np.ravel(
            np.maximum(-numbers.min(axis=0, initial=0), numbers.max(axis=0, initial=0))
        )
        if sizes.max() > _LARGEST:
            self.require(np.abs(numbers) <= _LARGEST, _SIZE_RULE)
        if (size := sizes.min(where=sizes > 0, initial=1)) < _SMALLEST:
            raise ValueError(f"{self.name} is never above {size:g} in size; scale it up")
        return numbers

    def classes(self) -> NDArray[Any]:
        """The distinct values, sorted."""
        self.require_present()
        values = self.values
        is_text = values.dtype.kind == "O" and isinstance(values[0], str)
        if is_text:
            is_alike = np.array([isinstance(value, str) for value in values])
            self.require(is_alike, f"it must be text, as {values[0]!r} is")
            return np.array(sorted(set(values)), dtype=object)
        if values.dtype.kind == "O":
            is_number = np.array([_is_number(value) for value in values])
            self.require(is_number, "a class must be text or a number; try y.astype(str)")
            values = np.array(values.tolist())
        if values.dtype.kind not in "biufUT":
            raise TypeError(f"Unknown label type: {values.dtype}; use text, integers or booleans")
        if values.dtype.kind == "f":
            values = values.astype(np.float64) if values.itemsize > 8 else values
            is_whole = np.isfinite(values) & (values == np.floor(values))
            self.require(is_whole, "a class cannot be continuous (Unknown label type)")
        return np.unique(values.astype(object) if values.dtype.kind == "T" else values)

    def positions(self, classes: NDArray[Any]) -> NDArray[np.float64]:
        """Each value's position among `classes`."""
        self.require_present()
        if self.values.dtype.kind in "biuf" and classes.dtype.kind in "biuf":
            found = np.searchsorted(classes, self.values).clip(max=len(classes) - 1)
            found[classes[found] != self.values] = -1
        else:
            position_of = {label: position for position, label in enumerate(classes.tolist())}
            found = np.array([position_of.get(label, -1) for label in self.values.tolist()])
        if (found < 0).any():  # printing an array is slow
            self.require(found >= 0, f"the classes in training are {classes}")
        return found.astype(np.float64)


def _is_number(value: object) -> bool:
    from decimal import Decimal

    return isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64)


def read_weights(sample_weight: object, rows: int) -> NDArray[np.float64]:
    vector = Vector.read("sample_weight", sample_weight, rows)
    weights = vector.numbers()
    vector.require(weights >= 0, "it cannot be negative")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one weight must be positive")
    return weights
