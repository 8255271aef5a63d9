"""Where a round's gradients come from: a traced formula, the core itself, or a function."""

import json
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core, trace
from ..data.rows import Rows
from ..objectives.base import Listwise, Objective
from ..objectives.custom import Function


class FromFunction:
    """A caller's function may compare rows, so every process shows it all of them."""

    def __init__(self, objective: Function, rows: Rows) -> None:
        self._objective, self._rows, self._labels = objective, rows, rows.shown(rows.labels)

    def at(self, margins: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
        margins = self._rows.gather(margins)
        gradients = self._objective.derivatives(self._labels, margins)
        return tuple(map(self._rows.own, check_gradients(gradients, margins.shape)))


Source: TypeAlias = _core.Program | _core.Listwise | FromFunction


def gradient_source(
    objective: Objective, rows: Rows, targets: _core.Targets, position_bias: Any, n_jobs: int | None
) -> Source:
    if isinstance(objective, Function):
        return FromFunction(objective, rows)
    if isinstance(objective, Listwise):
        if objective.labels == "relevance" and rows.queries is None:
            raise ValueError(f"objective={objective.name!r} needs qid, the query of each row")
        loss, bias = json.dumps(objective.for_core()), json.dumps(position_bias)
        return _core.Listwise(loss, targets, bias, n_jobs)
    # Labels travel between processes only if the objective looks at them.
    if type(objective).for_labels is not Objective.for_labels:
        objective = objective.for_labels(rows.gather(rows.labels))
    return trace.record(objective.derivatives).program()


def check_gradients(gradients: Any, shape: tuple[int, ...]) -> tuple[NDArray[np.float64], ...]:
    if not isinstance(gradients, tuple | list) or len(gradients) != 2:
        found = type(gradients).__name__
        raise TypeError(f"the objective must return (gradient, hessian), got a {found}")
    arrays = [np.require(part, np.float64, ["ALIGNED"]) for part in gradients]
    for name, array in zip(("gradient", "hessian"), arrays, strict=True):
        if array.shape not in (shape, ()):
            raise ValueError(f"the objective's {name} must have shape {shape}, got {array.shape}")
    return tuple(np.broadcast_to(array, shape).reshape(shape[0], -1) for array in arrays)
