"""All that is known of some rows besides their features."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..inputs.labels import Vector
from ..task import Task


@dataclass(frozen=True)
class Rows:
    #: As the caller gave them, for naming a bad one.
    y: Vector
    #: As the objective takes them.
    labels: NDArray[np.float64]
    weights: NDArray[np.float64] | None
    offsets: NDArray[np.float64] | None
    queries: NDArray[np.uint32] | None
    #: Which of all the rows these are, if other processes have the rest. All must ask alike.
    share: _core.Share | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: NDArray[np.uint32]) -> Self:
        def part(values: Any) -> Any:
            return None if values is None else values[positions]

        kept = positions if self.y.kept is None else self.y.kept[positions]
        y = replace(self.y, values=self.y.values[positions], kept=kept)
        labels, weights, offsets = map(part, (self.labels, self.weights, self.offsets))
        share = self.share and self.share.subset(len(positions))
        return type(self)(y, labels, weights, offsets, part(self.queries), share)

    def times(self, factors: NDArray[Any] | None) -> Self:
        """With their weights multiplied."""
        if factors is None:
            return self
        weights = factors.astype(np.float64) if self.weights is None else self.weights * factors
        if not self.total(weights):
            raise ValueError("no training row is left with a positive weight")
        return replace(self, weights=weights)

    def mean_weight(self) -> float:
        """Of the rows that have any."""
        if self.weights is None:
            return 1.0
        return self.total(self.weights) / self.total(np.count_nonzero(self.weights))

    @property
    def _share(self) -> _core.Share:
        return self.share or _core.Share.whole(len(self))

    @property
    def count(self) -> int:
        """The number of rows in all processes."""
        return self._share.all_rows

    def total(self, values: Any) -> float:
        """The sum over all processes, which is the same in any order."""
        return self._share.total(np.ravel(values).astype(np.float64, copy=False))

    def mean(self, values: NDArray[np.float64]) -> float:
        """The weighted mean of a value, or of several, for each row."""
        width = values.shape[1] if values.ndim > 1 else 1
        if self.weights is None:
            return self.total(values) / self.count / width
        return self.total(values.T * self.weights) / self.total(self.weights) / width

    def gather(self, values: Any) -> Any:
        """Every process's values, in the order of their rows, given these rows'."""
        if self.share is None or values is None:
            return values
        own = np.ravel(values.T).astype(np.float64, copy=False)
        width = values.shape[1] if values.ndim > 1 else 1
        whole = self.share.gather(own, width).reshape(width, -1).T
        return whole.reshape(-1, *values.shape[1:]).astype(values.dtype)

    def shown(self, values: Any) -> Any:
        """The same, read-only, for a caller's function."""
        if values is not None:
            values = self.gather(values).view()
            values.flags.writeable = False
        return values

    def own(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The values of these rows, given those of all."""
        return values if self.share is None else values[self.share.numbers()]

    def starts(self, intercepts: list[float]) -> NDArray[np.float64]:
        """The margins before any tree, output by output."""
        margins = np.repeat(intercepts, len(self))
        return margins if self.offsets is None else margins + self.offsets.T.ravel()

    def for_core(self, task: Task) -> _core.Targets:
        labels = self.labels if self.labels.ndim > 1 else self.labels[:, np.newaxis]
        meaning = json.dumps(task.meaning)
        return _core.Targets(
            labels, meaning, self.weights, self.offsets, task.outputs, self.queries, self._share
        )
