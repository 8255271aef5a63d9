"""What the tracer makes of the NumPy operations that the core has no step for."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np


def expit(a: Any) -> Any:
    """1/(1 + exp(−a)), which a traced value keeps as one operation."""
    return a.expit() if hasattr(a, "expit") else 1 / (1 + np.exp(-a))


def _clip(a: Any, least: Any, most: Any) -> Any:
    a = a if least is None else np.maximum(a, least)
    return a if most is None else np.minimum(a, most)


#: Recorded as other operations.
SYNONYMS: dict[str, Callable[..., Any]] = {
    "positive": lambda a: a,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "fabs": np.abs,
    "float_power": np.power,
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "exp2": lambda a: np.exp(a * math.log(2)),
    "log2": lambda a: np.log(a) / math.log(2),
    "log10": lambda a: np.log(a) / math.log(10),
    "cosh": lambda a: np.exp(np.logaddexp(a, -a) - math.log(2)),
    "sinh": lambda a: (np.expm1(a) - np.expm1(-a)) / 2,
    "sign": lambda a: np.subtract(a > 0, a < 0),
    "greater": lambda a, b: np.less(b, a),
    "less_equal": lambda a, b: np.less(a, b) + np.equal(a, b),
    "greater_equal": lambda a, b: np.less_equal(b, a),
    "not_equal": lambda a, b: 1 - np.equal(a, b),
    **dict.fromkeys(("logical_not", "invert"), lambda a: np.equal(a, 0)),
    **dict.fromkeys(("logical_and", "bitwise_and"), lambda a, b: np.where(a, b != 0, 0)),
    **dict.fromkeys(("logical_or", "bitwise_or"), lambda a, b: np.where(a, 1, b != 0)),
    "clip": _clip,
    "ones_like": lambda _: 1.0,
    "zeros_like": lambda _: 0.0,
}


def _power(base: Any, exponent: Any) -> Any:
    if not isinstance(exponent, Real) or abs(float(exponent)) > 64 or 2 * float(exponent) % 1:
        return np.where(exponent == 0, 1, np.exp(exponent * np.log(base)))
    if exponent < 0:
        return 1 / _power(base, -exponent)
    if exponent % 1:
        return np.sqrt(base) * _power(base, exponent - 0.5)
    half = _power(base, exponent // 2) if exponent else 1.0
    return half * half * (base if exponent % 2 else 1.0)


def _expm1(a: Any) -> Any:
    series = a * (1 + a * (1 / 2 + a * (1 / 6 + a * (1 / 24))))
    return np.where(np.abs(a) < 1e-3, series, np.exp(a) - 1)


def _tanh(a: Any) -> Any:
    rise = _expm1(2 * np.minimum(a, 20))
    return rise / (rise + 2)


#: Recorded as they are, so that their derivatives are simple, and then spelt out for the core.
LOWERINGS: dict[str, Callable[..., Any]] = {
    "power": _power,
    "expm1": _expm1,
    "tanh": _tanh,
    "expit": lambda a: np.divide(1, 1 + np.exp(-a)),
    # The quotient undoes the rounding of 1 + a.
    "log1p": lambda a: np.where(1 + a == 1, a, np.log(1 + a) * (a / (1 + a - 1))),
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b))),
}


def _is(value: Any, number: float) -> bool:
    return isinstance(value, Real) and value == number


def simplify(
    name: str, operands: Sequence[Any], parts: Callable[[Any], tuple[str, list[Any]]]
) -> Any:
    """A cheaper value that equals this operation's, or None. `parts` tells how a value was made."""
    a, b = operands[0], operands[-1]
    if name in ("add", "multiply") and isinstance(a, Real):
        a, b = b, a
    if (name in ("add", "subtract") and _is(b, 0)) or (
        name in ("multiply", "divide", "power") and _is(b, 1)
    ):
        return a
    if (name == "multiply" and _is(b, 0)) or (name == "divide" and _is(a, 0)):
        return 0.0
    if name == "multiply" and _is(b, -1):
        return -a
    if name == "subtract" and _is(a, 0):
        return -b
    if name == "negative" and parts(a)[0] == "negative":
        return parts(a)[1][0]
    if name == "where" and isinstance(a, Real | np.bool_):
        return operands[1] if a else b
    if name == "where" and isinstance(b, Real) and _is(operands[1], float(b)):
        return b
    return None


def stabilize(
    name: str, operands: Sequence[Any], parts: Callable[[Any], tuple[str, list[Any]]]
) -> Any:
    """The same for the usual spellings of logistic and log-cosh losses, which can overflow."""

    def inside(value: Any, operation: str, beside: float | None = None) -> Any:
        found, args = parts(value)
        args = args[::-1] if found == "add" and isinstance(args[1], Real) else args
        return args[-1] if found == operation and (beside is None or _is(args[0], beside)) else None

    a, b = operands[0], operands[-1]
    if name == "divide" and _is(a, 1) and (power := inside(inside(b, "add", 1), "exp")) is not None:
        return expit(-power)
    if name == "subtract" and _is(a, 1) and (margin := inside(b, "expit")) is not None:
        return expit(-margin)
    if name == "log" and (power := inside(a, "exp")) is not None:
        return power
    if name == "log" and (margin := inside(a, "expit")) is not None:
        return -np.logaddexp(0, -margin)
    addend = a if name == "log1p" else inside(a, "add", 1) if name == "log" else None
    power = inside(addend, "exp")
    return None if power is None else np.logaddexp(0, power)
