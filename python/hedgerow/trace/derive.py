"""First and second derivatives, carried through a formula beside its values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import Formula, Wrapper
from .rewrites import expit

# From an operand and the result, the operation's own two derivatives.
_UNARY: dict[str, Callable[[Any, Any], tuple[Any, Any]]] = {
    "negative": lambda a, out: (-1.0, 0.0),
    "absolute": lambda a, out: (np.sign(a), 0.0),
    "sqrt": lambda a, out: (0.5 / out, -0.25 / (out * a)),
    "exp": lambda a, out: (out, out),
    "expm1": lambda a, out: (np.exp(a), np.exp(a)),
    "log": lambda a, out: (1 / a, -(1 / a) * (1 / a)),
    "log1p": lambda a, out: (1 / (1 + a), -(1 / (1 + a)) * (1 / (1 + a))),
    "tanh": lambda a, out: (1 - out * out, -2 * out * (1 - out * out)),
    "expit": lambda a, out: (out * (1 - out), out * (1 - out) * (1 - 2 * out)),
}


class _Jet(Wrapper):
    """A value, with its slope and its curvature in the margin."""

    def __init__(self, value: Any, slope: Any = 0.0, curve: Any = 0.0) -> None:
        self.value, self.slope, self.curve = value, slope, curve

    def chain(self, value: Any, first: Any, second: Any) -> "_Jet":
        curve = second * self.slope * self.slope + first * self.curve
        return _Jet(value, first * self.slope, curve)

    def expit(self) -> "_Jet":
        value = expit(self.value)
        return self.chain(value, *_UNARY["expit"](self.value, value))

    def __array_ufunc__(self, ufunc: np.ufunc, _: str, *operands: Any) -> Any:
        name, (a, *others) = ufunc.__name__, map(_lift, operands)
        value = ufunc(a.value, *(b.value for b in others))
        if name in ("less", "equal"):
            return value
        return (
            _binary(name, value, a, *others)
            if others
            else a.chain(value, *_UNARY[name](a.value, value))
        )

    def __array_function__(self, _: Any, __: Any, operands: Sequence[Any], ___: Any) -> "_Jet":
        test, a, b = map(_lift, operands)  # of `where`
        parts = zip((a.value, a.slope, a.curve), (b.value, b.slope, b.curve), strict=True)
        return _Jet(*(np.where(test.value, ours, theirs) for ours, theirs in parts))


def _lift(value: Any) -> _Jet:
    return value if isinstance(value, _Jet) else _Jet(value)


def _binary(name: str, value: Any, a: _Jet, b: _Jet) -> _Jet:
    if name in ("add", "subtract"):
        sign = 1.0 if name == "add" else -1.0
        return _Jet(value, a.slope + sign * b.slope, a.curve + sign * b.curve)
    if name == "multiply":
        curve = a.curve * b.value + 2 * (a.slope * b.slope) + a.value * b.curve
        return _Jet(value, a.slope * b.value + a.value * b.slope, curve)
    if name == "divide":
        slope = (a.slope - value * b.slope) / b.value
        return _Jet(value, slope, (a.curve - 2 * (slope * b.slope) - value * b.curve) / b.value)
    if name == "power":
        if not isinstance(b.slope, float) or b.slope != 0:
            return _lift(np.exp(b * np.log(a)))
        # Where the curvature is infinite, as for |r|^1.5 at zero, it counts as none.
        second = np.where(
            a.value == 0, 2.0 * (b.value == 2), b.value * (b.value - 1) * a.value ** (b.value - 2)
        )
        second = 2.0 if isinstance(b.value, float) and b.value == 2 else second
        return a.chain(value, b.value * a.value ** (b.value - 1), second)
    slopes, curves = b.slope - a.slope, b.curve - a.curve
    if name == "logaddexp":
        share = expit(b.value - a.value)
        curve = a.curve + share * curves + share * (1 - share) * slopes * slopes
        return _Jet(value, a.slope + share * slopes, curve)
    # At the corner of a minimum or a maximum, each side counts half.
    share = (1 + np.sign(b.value - a.value) * (1.0 if name == "maximum" else -1.0)) / 2
    return _Jet(value, _mix(share, a.slope, b.slope), _mix(share, a.curve, b.curve))


def _mix(share: Any, a: Any, b: Any) -> Any:
    """A side that does not count cannot spoil the other by being infinite."""
    return np.where(share == 0, a, np.where(share == 1, b, (a + b) / 2))


def derivatives(loss: Formula, y: Any, margin: Any) -> tuple[Any, Any]:
    """The first two derivatives of a loss in the margin. One that is always zero is the float 0."""
    with np.errstate(all="ignore"):
        result = _lift(loss(y, _Jet(margin, 1.0))[0])
    return result.slope, result.curve
