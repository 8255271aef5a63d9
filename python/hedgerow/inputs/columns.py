"""One column of a table, in a form that does not depend on the container it came from."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .arrays import is_missing_value, readable
from .schema import TimeKind

ValueKind: TypeAlias = Literal["text", "number"] | TimeKind
# Values, and any bitmap of those that are present with the first one's place in it, as in Arrow.
Chunk: TypeAlias = tuple[NDArray[Any], tuple[NDArray[np.uint8], int] | None]

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_INTERVAL = re.compile(r"[(\[](-?[\d.]+|-inf), (-?[\d.]+|inf)[)\]]")


class Unusable(TypeError):
    """A column's type is not supported. The message is the type; the catcher knows the column."""


@dataclass
class Numbers:
    """Numbers or booleans, left where they are."""

    chunks: list[Chunk]

    @classmethod
    def of(cls, values: NDArray[Any], is_present: NDArray[np.bool_] | None = None) -> Self:
        validity = None if is_present is None else (np.packbits(is_present, bitorder="little"), 0)
        return cls([(readable(values), validity)])

    @property
    def is_single(self) -> bool:
        return bool(self.chunks[0][0].dtype == np.float32)

    def joined(self) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """A copy of the values, and whether each is present."""
        values = np.concatenate([values for values, _ in self.chunks])
        return values, np.concatenate([_is_present(chunk) for chunk in self.chunks])

    def floats(self) -> NDArray[np.float64]:
        """A copy of the values, with NaN for those that are missing."""
        values, is_present = self.joined()
        return np.where(is_present, values.astype(np.float64), np.nan)

    @cached_property
    def coded(self) -> "Coded":
        values, is_present = self.joined()
        levels, codes = np.unique(values, return_inverse=True)
        codes[~is_present] = -1
        return Coded(codes, levels.tolist(), is_single=self.is_single)


def _is_present(chunk: Chunk) -> NDArray[np.bool_]:
    values, validity = chunk
    if validity is None:
        return np.ones(len(values), bool)
    bitmap, first = validity
    return np.unpackbits(bitmap, bitorder="little")[first : first + len(values)].view(bool)


@dataclass
class Times:
    """Seconds: since 1970, or of a duration."""

    kind: TimeKind
    seconds: NDArray[np.float64]
    #: As they were given, since seconds do not tell nanoseconds apart.
    exact: NDArray[Any]

    @classmethod
    def of(cls, exact: NDArray[Any], *, is_utc: bool = False) -> Self:
        values = exact
        unit, step = np.datetime_data(values.dtype)
        if unit not in _TICKS_PER_SECOND:
            unit = "ns" if unit in ("ps", "fs", "as") else "s"
        if step != 1 or values.dtype != f"{values.dtype.kind}8[{unit}]":
            values = values.astype(f"{values.dtype.kind}8[{unit}]")
        whole, ticks = np.divmod(values.view(np.int64), _TICKS_PER_SECOND[unit])
        # As for a single time, so that neither unit nor container can change the rounding.
        seconds = whole + ticks * (10**9 // _TICKS_PER_SECOND[unit]) / 1e9
        seconds[np.isnat(values)] = np.nan
        if values.dtype.kind == "m":
            return cls("duration", seconds, exact)
        return cls("instant" if is_utc else "datetime", seconds, exact)


@dataclass
class Coded:
    """Each row's position in a list of values, or −1 if it is missing."""

    codes: NDArray[Any]
    levels: Sequence[Any]
    #: Whether the container calls it a category, even if the values are numbers.
    is_category: bool = False
    is_single: bool = False
    #: Whether the container says that `levels` are in a meaningful order.
    is_ordered: bool = False

    @classmethod
    def of(cls, values: Sequence[Any]) -> Self:
        try:
            positions = {value: position for position, value in enumerate(dict.fromkeys(values))}
        except TypeError:
            odd = next((value for value in values if type(value).__hash__ is None), values[0])
            raise Unusable(type(odd).__name__) from None
        codes = np.fromiter(map(positions.__getitem__, values), np.intp, len(values))
        return cls(codes, list(positions))

    def plain_level(self, position: int) -> tuple[ValueKind, Any] | None:
        level = self.levels[position]
        return ("text", level) if type(level) is str and level[:1] not in "([" else plain(level)

    def used(self, kept: NDArray[np.uint32] | None) -> NDArray[np.intp]:
        """The positions of the levels that occur in the `kept` rows."""
        is_used = np.zeros(len(self.levels) + 1, bool)
        is_used[self.codes if kept is None else self.codes[kept]] = True
        return np.flatnonzero(is_used[:-1])


Raw: TypeAlias = Numbers | Times | Coded


def from_array(values: NDArray[Any]) -> Raw:
    kind = values.dtype.kind
    if kind in "biuf":
        return Numbers.of(values)
    if kind in "Mm":
        return Times.of(values)
    if kind in "OUT":
        return from_list(values.tolist())
    raise Unusable(str(values.dtype))


def from_list(values: Sequence[Any]) -> Raw:
    types = set(map(type, values))
    if float in types and types <= {float, type(None)}:
        return Numbers.of(np.array(values, np.float64))
    if any(issubclass(kind, dt.datetime) for kind in types):
        # In one zone, the two readings of a repeated hour compare equal.
        values = list(map(_in_utc, values))
    return Coded.of(values)


def plain(value: Any) -> tuple[ValueKind, Any] | None:
    """A value's kind, and the value as text, an int or a float; None if it is missing."""
    if is_missing_value(value):
        return None
    if isinstance(value, str):
        return "text", _tidy_interval(str.__str__(value))
    if isinstance(value, np.datetime64 | np.timedelta64):
        times = Times.of(np.array([value]))
        return times.kind, float(times.seconds[0])
    if isinstance(value, Integral | np.bool_):
        return "number", int(value)
    if type(value).__name__ == "Decimal":
        return "number", int(value) if abs(value) < 2**64 and value == int(value) else float(value)
    if isinstance(value, Real):
        return "number", float(value)
    if isinstance(value, dt.date | dt.timedelta):
        return _core.plain_time(value)
    if type(value).__name__ == "Interval":  # from `pd.cut`
        ends = f"{_in_utc(value.left)}, {_in_utc(value.right)}"
        return "text", _tidy_interval(f"{'(['[value.closed_left]}{ends}{')]'[value.closed_right]}")
    raise Unusable(type(value).__name__)


def _tidy_interval(text: str) -> str:
    """pandas writes an interval's whole ends as 5 or as 5.0, depending on the other intervals."""
    return re.sub(r"\.0\b", "", text) if _INTERVAL.fullmatch(text) else text


def _in_utc(value: Any) -> Any:
    return (
        value.astimezone(dt.UTC)
        if getattr(value, "tzinfo", None) and hasattr(value, "date")
        else value
    )
