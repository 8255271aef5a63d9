"""The values that a setting may take, and what to say when it takes another."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np


def suggestion(wrong: object, options: Collection[str]) -> str:
    """The end of an error message: the option that was probably meant, or else all of them."""
    from difflib import get_close_matches

    close = get_close_matches(str(wrong), options, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(options)}"


def prefixed(context: str, error: Exception) -> Exception:
    """A TypeError or a ValueError that says where `error` arose."""
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{context} {error}")


@dataclass(frozen=True)
class Integer:
    least: int
    most: int = 2**31 - 1

    def __call__(self, name: str, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise TypeError(f"{name} must be {self}, got {value!r}")
        if not self.least <= int(value) <= self.most:
            raise ValueError(f"{name} must be {self}, got {value!r}")
        return int(value)

    def __str__(self) -> str:
        return f"an integer from {self.least} to {self.most}"


@dataclass(frozen=True)
class Number:
    least: float = -math.inf
    most: float = math.inf
    excludes_least: bool = False

    def __call__(self, name: str, value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, Real):
            raise TypeError(f"{name} must be {self}, got {value!r}")
        number = math.inf if isinstance(value, int) and abs(value) > 1e308 else float(value)
        is_inside = math.isfinite(number) and self.least <= number <= self.most
        if not is_inside or (self.excludes_least and number == self.least):
            raise ValueError(f"{name} must be {self}, got {value!r}")
        return number

    def __str__(self) -> str:
        opening = "(" if self.excludes_least or math.isinf(self.least) else "["
        closing = ")" if math.isinf(self.most) else "]"
        return f"a number in {opening}{self.least:g}, {self.most:g}{closing}"


@dataclass(frozen=True)
class Choice:
    options: Collection[str]

    def __call__(self, name: str, value: object) -> str:
        if not isinstance(value, str) or value not in self.options:
            raise ValueError(f"{name} cannot be {value!r}; {suggestion(value, self.options)}")
        return str(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def marker(name: str, value: object) -> float | None:
    """A number that means missing; None for NaN, which always does."""
    return None if isinstance(value, Real) and value != value else Number()(name, value)


def thread_limit(name: str, value: object) -> int | None:
    """The most threads to use, or None for all."""
    return None if value is None or value == -1 else _POSITIVE(name, value)


_POSITIVE = Integer(1)
