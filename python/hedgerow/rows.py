"""All that is known of some rows besides their features."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _core
from .inputs.labels import Vector
from .task import Task


@dataclass(frozen=True)
class Rows:
    #: As the caller gave them, for naming a bad one.
    y: Vector
    #: As the objective takes them.
    labels: NDArray[np.float64]
    weights: NDArray[np.float64] | None
    offsets: NDArray[np.float64] | None
    queries: NDArray[np.uint32] | None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: NDArray[np.uint32]) -> Self:
        def part(values: Any) -> Any:
            return None if values is None else values[positions]

        y = replace(
            self.y,
            values=self.y.values[positions],
            kept=positions if self.y.kept is None else part(self.y.kept),
        )
        return type(self)(y, *map(part, (self.labels, self.weights, self.offsets, self.queries)))

    def times(self, factors: NDArray[Any] | None) -> Self:
        """With their weights multiplied."""
        if factors is None:
            return self
        weights = factors.astype(np.float64) if self.weights is None else self.weights * factors
        if not weights.any():
            raise ValueError("no training row is left with a positive weight")
        return replace(self, weights=weights)

    def mean_weight(self) -> float:
        """Of the rows that have any."""
        return (
            1.0
            if self.weights is None
            else float(self.weights.sum() / np.count_nonzero(self.weights))
        )

    def starts(self, intercepts: list[float]) -> NDArray[np.float64]:
        """The margins before any tree, output by output."""
        margins = np.repeat(intercepts, len(self))
        return margins if self.offsets is None else margins + self.offsets.T.ravel()

    def for_core(self, task: Task) -> _core.Targets:
        labels, meaning = self.labels.reshape(len(self), -1), json.dumps(task.meaning)
        return _core.Targets(
            labels, meaning, self.weights, self.offsets, task.outputs, self.queries
        )
