"""Turns a NumPy formula into a program that the core runs.

The formula is called once, on stand-ins that record what is done to them. A stand-in acts as an
array with a row for each row and a column for each output.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from . import _core

# The core has a step of the same name for each of these.
_ELEMENTWISE = {
    *("negative", "absolute", "sqrt", "exp", "log"),
    *("add", "subtract", "multiply", "divide", "minimum", "maximum", "less", "equal"),
}
_KEPT, _ALONG = {"axis": -1, "keepdims": True}, {"axis": -1}
_ACROSS_OUTPUTS = {"max": _KEPT, "sum": _KEPT, "argmax": _KEPT, "sort": _ALONG, "cumsum": _ALONG}
_REWRITES: dict[str, Callable[..., Any]] = {
    "square": lambda a: a * a,
    "greater": lambda a, b: np.less(b, a),
    "not_equal": lambda a, b: 1 - np.equal(a, b),
    # The quotient undoes the rounding of 1 + a.
    "log1p": lambda a: np.where(1 + a == 1, a, np.log(1 + a) * (a / (1 + a - 1))),
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b))),
}


class _Recording:
    """The steps so far, each as JSON, with its position. A repeated step is recorded once."""

    def __init__(self) -> None:
        self.positions: dict[str, int] = {}

    def add(self, step: object) -> "_Traced":
        text = json.dumps(step, allow_nan=False)
        return _Traced(self, self.positions.setdefault(text, len(self.positions)))

    def position(self, value: object) -> int:
        if isinstance(value, _Traced):
            return value.position
        if not isinstance(value, Real):
            raise TypeError(f"a formula can use only its arguments and numbers, got {value!r}")
        return self.add({"constant": float(value)}).position

    def apply(self, name: str, operands: Sequence[object]) -> "_Traced":
        positions = [self.position(operand) for operand in operands]
        return self.add({name: positions if len(positions) > 1 else positions[0]})

    def program(self, results: Sequence[object]) -> _core.Program:
        positions = [self.position(result) for result in results]
        return _core.Program(f'{{"steps": [{",".join(self.positions)}], "results": {positions}}}')


class _Traced(NDArrayOperatorsMixin):
    def __init__(self, recording: _Recording, position: int) -> None:
        self.recording = recording
        self.position = position

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options:
            _refuse(f"this use of np.{name}")
        if name in _REWRITES:
            return _REWRITES[name](*args)
        return self.recording.apply(name, args) if name in _ELEMENTWISE else _refuse(f"np.{name}")

    def __array_function__(
        self, function: Any, types: object, args: Sequence[object], options: Mapping[str, object]
    ) -> "_Traced":
        name = function.__name__
        is_across_outputs = len(args) == 1 and options == _ACROSS_OUTPUTS.get(name)
        if is_across_outputs or (name == "where" and len(args) == 3):
            return self.recording.apply(name, args)
        return _refuse(f"this use of np.{name}")

    def __bool__(self) -> bool:
        return _refuse("an `if` on a row's value")


def _refuse(what: str) -> NoReturn:
    raise TypeError(f"{what} cannot be traced; pass the objective as a plain function instead")


def output_numbers(margin: Any) -> Any:
    """The number of each output, from 0, to use beside `margin` in a formula."""
    if isinstance(margin, _Traced):
        return margin.recording.add("output")
    return np.arange(np.shape(margin)[-1])


def of_margin(formula: Callable[[Any], object]) -> _core.Program:
    """The program for `formula(margin)`."""
    recording = _Recording()
    return recording.program([formula(recording.add("margin"))])


def of_label_and_margin(formula: Callable[[Any, Any], Sequence[object]]) -> _core.Program:
    """The program for `formula(y, margin)`, which returns several results."""
    recording = _Recording()
    return recording.program(formula(recording.add("label"), recording.add("margin")))
