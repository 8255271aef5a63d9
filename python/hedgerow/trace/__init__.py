"""Turns a NumPy formula into a program that the core runs.

The formula is called once, on stand-ins that record what is done to them. A stand-in acts as an
array with a row for each row and a column for each output.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .. import _core
from . import rewrites

# An operation, and the positions of its operands or else its own data.
Step: TypeAlias = tuple[str, Any]

# The core has a step of the same name for each of these.
_ELEMENTWISE = {
    *("negative", "absolute", "sqrt", "exp", "log"),
    *("add", "subtract", "multiply", "divide", "minimum", "maximum", "less", "equal"),
}
_KEPT, _ALONG = {"axis": -1, "keepdims": True}, {"axis": -1}
_ACROSS_OUTPUTS = {"max": _KEPT, "sum": _KEPT, "argmax": _KEPT, "sort": _ALONG, "cumsum": _ALONG}
_SOURCES = {"label", "margin", "output", "column", "constant", "constants"}


class Recording:
    """The steps so far. A repeated step is recorded once."""

    def __init__(self, *, is_for_core: bool) -> None:
        self.steps: list[Step] = []
        self._positions: dict[str, int] = {}
        self._is_for_core = is_for_core

    def add(self, name: str, data: Any = None) -> "Traced":
        position = self._positions.setdefault(f"{name}{data!r}", len(self.steps))
        if position == len(self.steps):
            self.steps.append((name, data))
        return Traced(self, position)

    def position(self, value: Any) -> int:
        if isinstance(value, Traced):
            return value.position
        if isinstance(value, np.ndarray | np.bool_) and value.ndim == 0:
            value = value.item()
        if not isinstance(value, Real):
            refuse(f"a {type(value).__name__} beside the arguments and plain numbers")
        # JSON has no infinity.
        if not np.isfinite(float(value)):
            return self.add(
                "divide", (self.position(np.sign(np.nan_to_num(float(value)))), self.position(0))
            ).position
        return self.add("constant", float(value)).position

    def apply(self, name: str, operands: Sequence[Any]) -> Any:
        if (simpler := rewrites.simplify(name, operands, self._parts)) is not None:
            return simpler
        if self._is_for_core and name in rewrites.LOWERINGS:
            return rewrites.LOWERINGS[name](*operands)
        if (
            not self._is_for_core
            and (safer := rewrites.stabilize(name, operands, self._parts)) is not None
        ):
            return safer
        return self.add(name, tuple(map(self.position, operands)))

    def _parts(self, value: Any) -> tuple[str, list[Any]]:
        """The operation that made a value, and its operands."""
        name, data = self.steps[value.position] if isinstance(value, Traced) else ("constant", ())
        operands = () if name in _SOURCES else data
        return name, [
            self.steps[i][1] if self.steps[i][0] == "constant" else Traced(self, i)
            for i in operands
        ]

    def finish(self, results: Sequence[Any]) -> "Formula":
        """The steps that the results need."""
        positions = list(map(self.position, results))
        needed = set(positions)
        for position, (name, data) in reversed(list(enumerate(self.steps))):
            if position in needed and name not in _SOURCES:
                needed.update(data)
        new = {old: position for position, old in enumerate(sorted(needed))}
        steps = [self.steps[old] for old in new]
        steps = [(n, data if n in _SOURCES else tuple(new[i] for i in data)) for n, data in steps]
        return Formula(tuple(steps), tuple(new[position] for position in positions))


@dataclass(frozen=True)
class Formula:
    """A traced formula: plain data, which needs none of the code that it came from."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]

    def __call__(self, y: Any, margin: Any) -> list[Any]:
        """The results for arrays, or for anything that acts as one."""
        values: list[Any] = []
        for name, data in self.steps:
            if name in _SOURCES:
                values.append({"label": y, "margin": margin}.get(name, data))
            else:
                operation = rewrites.expit if name == "expit" else getattr(np, name)
                value = operation(*(values[i] for i in data))
                values.append(value * 1.0 if name in ("less", "equal") else value)
        return [values[result] for result in self.results]

    def uses(self, *names: str) -> bool:
        return any(name in names for name, _ in self.steps)

    def for_core(self) -> dict[str, Any]:
        def written(name: str, data: Any) -> Any:
            is_lone = name not in _SOURCES and len(data) == 1
            return name if data is None else {name: data[0] if is_lone else data}

        return {"steps": [written(*step) for step in self.steps], "results": self.results}

    def program(self) -> _core.Program:
        return _core.Program(json.dumps(self.for_core()))


class Wrapper(NDArrayOperatorsMixin):
    """A value that may hold traced ones, and so handles the operations that it shares with them."""


class Traced(NDArrayOperatorsMixin):
    def __init__(self, recording: Recording, position: int) -> None:
        self.recording = recording
        self.position = position

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if any(isinstance(arg, Wrapper) for arg in args):
            return NotImplemented
        name = ufunc.__name__
        if method != "__call__" or options:
            refuse(f"this use of np.{name}")
        if name in rewrites.SYNONYMS:
            return rewrites.SYNONYMS[name](*args)
        is_known = name in _ELEMENTWISE or name in rewrites.LOWERINGS
        return self.recording.apply(name, args) if is_known else refuse(f"np.{name}")

    def __array_function__(
        self, function: Any, types: object, args: Sequence[object], options: Mapping[str, object]
    ) -> Any:
        if any(isinstance(arg, Wrapper) for arg in args):
            return NotImplemented
        name = function.__name__
        if name in rewrites.SYNONYMS and not options:
            return rewrites.SYNONYMS[name](*args)
        is_across_outputs = len(args) == 1 and options == _ACROSS_OUTPUTS.get(name)
        if is_across_outputs or (name == "where" and len(args) == 3):
            return self.recording.apply(name, args)
        return refuse(f"this use of np.{name}")

    def expit(self) -> Any:
        return self.recording.apply("expit", [self])

    def astype(self, dtype: Any) -> "Traced":
        return self if np.dtype(dtype) == float else refuse(f".astype({np.dtype(dtype)})")

    # An operator such as `+=` makes a new value, as it does for numbers.
    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = lambda *_: NotImplemented

    def __bool__(self) -> NoReturn:
        refuse("an `if` on a row's value, or Python's own max or min,")

    def __float__(self) -> NoReturn:
        refuse("a function for plain numbers, such as one from `math`,")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        refuse("a conversion to an array")

    def __getitem__(self, _: object) -> NoReturn:
        refuse("indexing")

    def __len__(self) -> NoReturn:
        refuse("len")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f".{name}")


def refuse(what: str) -> NoReturn:
    raise TypeError(
        f"{what} cannot be traced; pass the objective as a plain function instead, "
        "which takes (y, margin) and returns (gradient, hessian)"
    )


def output_numbers(margin: Any) -> Any:
    """The number of each output, from 0, to use beside `margin` in a formula."""
    return (
        margin.recording.add("output")
        if isinstance(margin, Traced)
        else np.arange(np.shape(margin)[-1])
    )


def by_output(values: Sequence[float], margin: Any) -> Any:
    """A constant for each output, to use beside `margin` in a formula."""
    if len(values) == 1:
        return values[0]
    return (
        margin.recording.add("constants", tuple(values))
        if isinstance(margin, Traced)
        else np.array(values)
    )


def column(y: Any, position: int) -> Any:
    """One of several labels of a row."""
    return y.recording.add("column", position) if isinstance(y, Traced) else y[:, position]


def mean_over_rows(values: Any) -> Any:
    """For each output; in the core it is weighted, and found again each round."""
    return (
        values.recording.apply("mean", [values])
        if isinstance(values, Traced)
        else values.mean(axis=0)
    )


def record(formula: Callable[[Any, Any], Sequence[Any]], *, is_for_core: bool = True) -> Formula:
    """Traces `formula(y, margin)`, which returns several results."""
    recording = Recording(is_for_core=is_for_core)
    return recording.finish(formula(recording.add("label"), recording.add("margin")))


def of_margin(formula: Callable[[Any], object]) -> _core.Program:
    """The program for `formula(margin)`."""
    return record(lambda _, margin: [formula(margin)]).program()
