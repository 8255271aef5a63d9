"""Training data."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..inputs.columns import Numbers
from ..inputs.encoding import Use, as_frame, encode, read_columns
from ..inputs.labels import Vector, read_weights
from ..inputs.learning import learn_schema
from ..inputs.offsets import read_offsets
from ..inputs.queries import read_queries
from ..inputs.schema import Schema
from ..inputs.tables import to_table
from ..model import Model
from ..params import OF_SCHEMA, check
from ..task import Task
from .class_weights import class_weights
from .rows import Rows


def schema_key(params: Mapping[str, Any]) -> str:
    return repr([params.get(name) for name in OF_SCHEMA])


class AnyDataset(ABC):
    """What `hedgerow.Dataset` and `hedgerow.dask.Dataset` share: their arguments."""

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        qid: Any = None,
        missing: float | None = None,
        categorical_features: Any = None,
    ) -> None:
        if y is None:
            raise ValueError("training requires y to be passed, but the target y is None")
        settings = {"missing": missing, "categorical_features": categorical_features}
        self._settings = check(settings, has_eval_set=False)
        self.qid_column = qid if isinstance(qid, str) else None
        self._hold(X, y, sample_weight, offset, qid)

    @abstractmethod
    def _hold(self, X: Any, y: Any, sample_weight: Any, offset: Any, qid: Any) -> None: ...

    def with_settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Checked parameters, with the settings that were given to the Dataset."""
        for name, value in self._settings.items():
            if given.get(name, value) != value:
                raise ValueError(f"{name} is {given[name]!r}, but the Dataset was given {value!r}")
        return {**given, **self._settings}

    def require_settings(self, given: Mapping[str, Any]) -> None:
        """A validation set is read as the training set is, so its own settings must agree."""
        for name, value in self._settings.items():
            if (theirs := given.get(name)) != value:
                raise ValueError(f"a validation set has {name}={value!r}, not {theirs!r}")


class Dataset(AnyDataset):
    """Features, labels, weights and offsets, binned or sorted once however many fits use them.

    `X` is borrowed, not copied: do not change it while the Dataset is in use. Rows of weight zero
    are dropped. `offset`, and `qid` for each row's query, are arrays or the names of columns.
    `missing` and `categorical_features` may be given here or to `train`.
    """

    #: Whether all its features are at hand at once.
    is_whole = True
    #: Which of all the rows these are, if other processes have the rest.
    share: _core.Share | None = None

    def _hold(self, X: Any, y: Any, sample_weight: Any, offset: Any, qid: Any) -> None:
        self._table, self._offset = to_table(X), offset
        rows = self._table.rows
        self._kept: NDArray[np.uint32] | None = None
        self.weights = None if sample_weight is None else read_weights(sample_weight, rows)
        if self.weights is not None and not self.weights.all():
            self._kept = np.flatnonzero(self.weights).astype(np.uint32)
            self.weights = self.weights[self._kept]
        every_y = Vector.read("y", y, rows, may_be_wide=True)
        self.all_y, self.y = every_y.values, every_y.keep(self._kept)
        self.queries = (
            None if qid is None else read_queries(qid, self._table, self.weights, self._kept)
        )
        self.y.require_present()
        self._schemas: dict[str, Schema] = {}
        self._bins: dict[tuple[int, int | None, bool], tuple[Schema, _core.Bins]] = {}
        self._columns: dict[int, tuple[Schema, list[Numbers]]] = {}

    @staticmethod
    def from_batches(
        source: Any,
        *,
        y: str | None = None,
        sample_weight: str | None = None,
        offset: str | None = None,
        qid: str | None = None,
        missing: float | None = None,
        categorical_features: Any = None,
        cache_dir: str | os.PathLike[str] | None = None,
    ) -> "Dataset":
        """The rows of several batches, of which only one is held at a time.

        `source` is a pyarrow dataset, a list, or a function that starts an iterator. It is read
        several times. A batch is `(X, y)`, `(X, y, sample_weight)`, a dict with those keys and
        perhaps `offset` and `qid`, or a frame with the columns that are named here.

        With a `cache_dir`, bins are kept there in files that have no name and vanish with them.
        """
        from ..inputs.batches import to_source
        from .batched import Batched

        columns = {"y": y, "sample_weight": sample_weight, "offset": offset, "qid": qid}
        settings = {"missing": missing, "categorical_features": categorical_features}
        return Batched(to_source(source, columns), settings, cache_dir)

    def __repr__(self) -> str:
        return f"<hedgerow.Dataset: {len(self.y.values)} rows, {self._table.width} columns>"

    def schema(self, params: Mapping[str, Any]) -> Schema:
        key = schema_key(params)
        if key not in self._schemas:
            schema = self._learn_schema(params)
            # Constraints seldom change a schema, and an equal one shares its bins.
            schema = next((known for known in [*self._schemas.values()] if known == schema), schema)
            self._schemas.setdefault(key, schema)  # another thread may have been first
        return self._schemas[key]

    def _learn_schema(self, params: Mapping[str, Any]) -> Schema:
        return learn_schema(self._table, self._kept, self._offset, self.qid_column, params)

    def bins(
        self, schema: Schema, max_bin: int | None, is_deep: bool, n_jobs: int | None
    ) -> _core.Bins:
        """The bins under a schema, which is kept so that its id stays its own."""
        key = id(schema), max_bin, is_deep and max_bin is None
        if key not in self._bins:
            self._bins[key] = schema, self._bin(schema, max_bin, is_deep, n_jobs)
        return self._bins[key][1]

    def _bin(
        self, schema: Schema, max_bin: int | None, is_deep: bool, n_jobs: int | None
    ) -> _core.Bins:
        return _core.Bins(self.matrix(schema, "training"), max_bin, is_deep, n_jobs)

    def bins_like(self, cuts: _core.Bins, schema: Schema, n_jobs: int | None) -> _core.Bins:
        """Its rows in the bins of another data set."""
        return cuts.alike(self.matrix(schema, "training"), n_jobs)

    @property
    def kept_rows(self) -> NDArray[np.uint32]:
        """The numbers of the rows of positive weight."""
        return np.arange(self._table.rows, dtype=np.uint32) if self._kept is None else self._kept

    def matrix(
        self, schema: Schema, use: Use, rows: NDArray[np.uint32] | None = None
    ) -> _core.Matrix:
        return encode(self._table, schema, use, self._kept if rows is None else rows)

    def matrices(self, schema: Schema, use: Use) -> Iterator[_core.Matrix]:
        """The kept rows, in one part or several."""
        yield self.matrix(schema, use)

    def rows(self, task: Task, schema: Schema) -> Rows:
        offsets = read_offsets(self._offset, self._table, schema, task.outputs, self._kept)
        return Rows(self.y, task.encode(self.y), self.weights, offsets, self.queries, self.share)

    def weighted_rows(
        self,
        task: Task,
        schema: Schema,
        given: Mapping[str, Any],
        is_training: NDArray[np.bool_] | None = None,
    ) -> tuple[Rows, list[float] | None]:
        """The training rows, weighted by their classes, and the classes' weights."""
        rows = self.rows(task, schema).times(is_training)
        by_class = class_weights(task, given, rows)
        return rows.times(by_class and np.take(by_class, rows.labels.astype(np.intp))), by_class  # type: ignore[arg-type]

    @property
    def suits_statistics(self) -> bool:
        """Whether a search should try target statistics, which make every column dense."""
        return self._table.sparse is None and not self._table.is_mostly_blank

    def column(self, schema: Schema, position: int) -> Numbers:
        """One of a schema's columns, in every row. The schema is kept, as for `bins`."""
        if id(schema) not in self._columns:
            self._columns[id(schema)] = schema, read_columns(self._table, schema, self._kept)
        return self._columns[id(schema)][1][position]

    def matrix_of(self, columns: list[Numbers], schema: Schema) -> _core.Matrix:
        """The kept rows of some columns."""
        return as_frame(columns, schema, self._kept)

    def predictions(
        self, model: Model, task: Task, positions: NDArray[np.uint32], n_jobs: int | None
    ) -> NDArray[np.float64]:
        """A model's, for some of the kept rows."""
        offsets = self.rows(task, model.schema).take(positions).offsets
        matrix = self.matrix(model.schema, "scoring", self.kept_rows[positions])
        return model._core.predict(matrix, offsets, "response", None, n_jobs)

    def with_weights(self, weights: NDArray[np.float64] | None) -> Self:
        """The same rows and bins, with another weight for each kept row."""
        other = copy(self)
        other.weights = weights
        return other

    def relabelled(self, positions: NDArray[np.uint32], y: NDArray[np.float64]) -> Self:
        """Some of the kept rows with other labels, equal weights, and any offsets at zero."""
        other = copy(self)
        other._kept, other._bins = self.kept_rows[positions], {}
        other.y, other.weights, other.queries = Vector("y", y), None, None
        other._offset = None if self._offset is None else np.zeros(self._table.rows)
        return other


def require_dataset(data: Dataset) -> Dataset:
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a Dataset, got {type(data)}; use hedgerow.Dataset(X, y)")
    return data
