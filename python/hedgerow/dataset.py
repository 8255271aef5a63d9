"""Training data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from .labels import Vector, read_weights
from .schema import Schema


class Dataset:
    """Features, labels and weights, binned or sorted once however many fits use them.

    Float arrays are borrowed, not copied: do not change `X` while the Dataset is in use.
    Rows of weight zero are dropped.
    """

    def __init__(self, X: Any, y: Any, *, sample_weight: Any = None) -> None:
        if y is None:
            raise ValueError("training requires y to be passed, but the target y is None")
        self._X = X
        self.schema, self._values = Schema.learn(X)
        rows = len(self._values)
        self._kept: NDArray[np.uint32] | None = None
        self.weights = None if sample_weight is None else read_weights(sample_weight, rows)
        if self.weights is not None and not self.weights.all():
            self._kept = np.flatnonzero(self.weights).astype(np.uint32)
            self.weights = self.weights[self._kept]
        self.y = Vector.read("y", y, rows).keep(self._kept)
        self.y.require_present()
        self._bins: dict[int | None, _core.Bins] = {}

    def __repr__(self) -> str:
        return f"<hedgerow.Dataset: {len(self.y.values)} rows, {len(self.schema.columns)} features>"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_bins": {}}

    def bins(self, max_bin: int | None, n_jobs: int | None) -> _core.Bins:
        if max_bin not in self._bins:
            matrix = _core.Matrix(self._values, self._kept)
            self._bins[max_bin] = _core.Bins(matrix, max_bin, n_jobs)
        return self._bins[max_bin]

    def matrix(self, schema: Schema) -> _core.Matrix:
        """The features as a model with that schema reads them."""
        return _core.Matrix(schema.read(self._X), self._kept)
