"""A DMatrix as the native Dataset that some settings make of it."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ...data.batched import Batched
from ...data.dataset import Dataset
from ...data.rows import Rows
from ...inputs.batches import Batch
from ...inputs.encoding import Use
from ...inputs.schema import Schema
from ...task import Task
from ..dmatrix import DMatrix
from ..dmatrix.batches import Batches
from ..errors import XGBoostError
from ..features import Features
from .scoring import shaped_margin


class Data(Dataset):
    """Its features and schema are the DMatrix's."""

    #: Multiplies the weight of the rows whose label is 1.
    scale = 1.0

    def __init__(self, source: DMatrix, y: Any, weights: Any, queries: Any) -> None:
        offset = source._info.get("base_margin")
        no_columns = np.empty((source.num_row(), 0))
        Dataset.__init__(self, no_columns, y, sample_weight=weights, offset=offset, qid=queries)
        self._features: Any = source._features
        self._own_schema = source._schema()

    def schema(self, params: Any) -> Schema:
        return self._own_schema

    def matrix(
        self, schema: Schema, use: Use, rows: NDArray[np.uint32] | None = None
    ) -> _core.Matrix:
        features: Features = self._features
        return features.matrix(schema, use, self._kept if rows is None else rows)

    def rows(self, task: Task, schema: Schema) -> Rows:
        rows = super().rows(task, schema)
        return rows if self.scale == 1 else rows.times(scales(rows.labels, self.scale))

    def scaled(self, scale: float) -> "Data":
        """With `scale_pos_weight`. It shares these bins."""
        other = copy(self)
        other.scale = scale
        return other


class _InBatches(Batched, Data):
    """It is binned as the native batches are, but the DMatrix already has all but the features."""

    def __init__(self, source: DMatrix, y: Any, weights: Any, queries: Any) -> None:
        Data.__init__(self, source, y, weights, queries)
        self._cache_dir = self._features.cache_dir

    def _batches(self) -> Iterator[Batch]:
        start = 0
        for part in self._features.parts():
            end = start + part.table.rows
            yield Batch(part.table, {"y": self.all_y[start:end]}, {})
            start = end

    def matrices(self, schema: Schema, use: Use) -> Iterator[_core.Matrix]:
        for table, kept in self._tables(self._kept):
            yield Features.of(table, self._features.missing).matrix(schema, use, kept)


def scales(labels: NDArray[Any], scale: float) -> NDArray[np.float64]:
    """What `scale_pos_weight` multiplies each row's weight by."""
    return np.where(labels == 1, scale, 1.0)


def label_width(source: DMatrix) -> int | None:
    labels = source._info.get("label")
    return None if labels is None else int(np.size(labels[0]))


def data_of(source: DMatrix, task: Task, *, ranks: bool = False, is_bare: bool = False) -> Data:
    """`ranks` makes one query of rows that have no groups.

    A caller's own gradients already count the weights, and need no labels: that is `is_bare`.
    """
    ranks = ranks or task.objective.labels == "relevance"
    key = task.objective.name == "aft", ranks, is_bare and (task.objective.name, task.width)
    if key not in source._derived:
        if not source.num_row():
            raise XGBoostError("the DMatrix has no rows")
        if (margin := source._info.get("base_margin")) is not None:
            shaped_margin(margin, source.num_row(), task.outputs)
        queries, weights = _queries_and_weights(source, ranks)
        # Every objective takes ones.
        labels = np.ones((source.num_row(), task.width)) if is_bare else labels_of(source, task)
        kind = _InBatches if isinstance(source._features, Batches) else Data
        source._derived[key] = kind(source, labels, None if is_bare else weights, queries)
    return source._derived[key]  # type: ignore[no-any-return]


def labels_of(source: DMatrix, task: Task) -> NDArray[Any]:
    is_aft = task.objective.name == "aft"
    fields = ("label_lower_bound", "label_upper_bound") if is_aft else ("label",)
    if absent := [field for field in fields if field not in source._info]:
        raise XGBoostError(f"the DMatrix has no {absent[0]}s")
    if not is_aft:
        return source._info["label"]
    lower, upper = (source._info[field] for field in fields)
    return np.column_stack([np.where(lower == -np.inf, 0, lower), upper])


def _queries_and_weights(source: DMatrix, ranks: bool) -> tuple[Any, Any]:
    rows, weights = source.num_row(), source._info.get("weight")
    sizes = source.get_group() if "group_ptr" in source._info else np.array([rows])
    if sizes.sum() != rows:
        raise XGBoostError(f"the groups have {sizes.sum()} rows in all, but the data has {rows}")
    has_groups = ranks or "group_ptr" in source._info
    is_by_row = weights is not None and (len(weights) != len(sizes) or not has_groups)
    if weights is not None and is_by_row and ranks:
        raise XGBoostError(
            f"{len(weights)} weights are not equal to the number of query groups, {len(sizes)}"
        )
    if weights is not None and is_by_row and len(weights) != rows:
        raise XGBoostError(f"there are {len(weights)} sample weights for {rows} rows")
    if is_by_row or not has_groups:
        return None, weights
    queries = np.repeat(np.arange(len(sizes)), sizes)
    if weights is None:
        return queries, None
    # In XGBoost's ranking, only the groups' relative weights count.
    return queries, weights[queries] / (weights.mean() if ranks and weights.any() else 1)
