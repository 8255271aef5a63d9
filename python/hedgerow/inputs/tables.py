"""Taking any container apart into named columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import frames, sparse
from .arrays import readable, refuse_complex, to_array
from .columns import Raw, from_array, from_list
from .names import is_from, to_names
from .sparse import Scattered


class Table:
    """Columns that are converted on first use, so that one that is not needed can be anything."""

    #: The whole table, if it is one NumPy array of numbers.
    array: NDArray[Any] | None = None
    #: The whole table, if it is a SciPy sparse matrix.
    sparse: Any = None
    #: Whether it is a frame whose sparse columns are too many to be read as dense ones.
    is_mostly_blank = False
    #: Whether the order of its columns means anything. That of a dict's keys does not.
    is_ordered = True

    def __init__(
        self,
        shape: tuple[int, int],
        labels: Iterable[Any] | None,
        convert: Callable[[int], Raw | Scattered],
    ) -> None:
        self.rows, self.width = shape
        self.names = None if labels is None else to_names(labels)
        self._convert = convert
        self._columns: dict[int, Raw | Scattered] = {}

    def column(self, position: int) -> Raw | Scattered:
        if position not in self._columns:
            self._columns[position] = self._convert(position)
        return self._columns[position]

    @property
    def whole(self) -> Any:
        """Its `array` or its `sparse` matrix; None if it is held as columns."""
        return self.array if self.sparse is None else self.sparse

    def position(self, argument: str, name: str) -> int:
        """Of the column that an argument names."""
        if name not in (names := self.names or []):
            raise ValueError(f"{argument} is {name!r}, but X has no column of that name")
        return names.index(name)

    def without(self, names: Sequence[str]) -> "Table":
        if not (names and self.names):
            return self
        kept = [position for position, name in enumerate(self.names) if name not in names]
        labels = [self.names[position] for position in kept]
        table = Table((self.rows, len(kept)), labels, lambda i: self.column(kept[i]))
        table.is_mostly_blank, table.is_ordered = self.is_mostly_blank, self.is_ordered
        return table

    def describe(self, position: int) -> str:
        return f"column {position if self.names is None else self.names[position]!r}"


def to_table(X: Any) -> Table:
    if type(X) is Table:
        return X
    if type(X) is np.ndarray and X.dtype.names is None:
        return _from_array(X)
    if is_from(X, "pandas", "DataFrame"):
        return _from_pandas(X)
    if is_from(X, "polars", "DataFrame"):
        return Table(X.shape, X.columns, lambda i: frames.from_polars(X.to_series(i)))
    if is_from(X, "pyarrow", "Table", "RecordBatch"):
        return Table(X.shape, X.schema.names, lambda i: frames.from_arrow(X.column(i)))
    if is_from(X, "scipy.sparse", "sparray", "spmatrix"):
        return _from_sparse(X)
    if is_from(X, "polars", "LazyFrame"):
        raise TypeError("X is a LazyFrame; pass X.collect()")
    if isinstance(X, Mapping):
        raise TypeError("X is a dict; pass a list of dicts, one for each row, or a data frame")
    if isinstance(X, list | tuple) and any(_as_dict(row) is not None for row in X[:1]):
        return _from_named_rows(X)
    if isinstance(X, np.ndarray) and (fields := X.dtype.names) and X.ndim == 1:
        return Table(
            (len(X), len(fields)), fields, lambda i: from_array(to_array("X", X[fields[i]]))
        )
    if isinstance(X, list | tuple) and not X:
        return _from_array(np.empty((0, 0)))
    return _from_array(to_array("X", X), getattr(X, "columns", None))


def _from_array(array: NDArray[Any], labels: Iterable[Any] | None = None) -> Table:
    _require_two_dimensions(array)
    refuse_complex("X", array)
    table = Table((len(array), array.shape[1]), labels, lambda i: from_array(array[:, i]))
    if array.dtype.kind in "biuf":
        table.array = array = readable(array)
    return table


def _from_pandas(frame: Any) -> Table:
    import pandas as pd

    columns = [series for _, series in frame.items()]
    table = Table(frame.shape, frame.columns.tolist(), lambda i: frames.from_pandas(columns[i]))
    blanks = sum(len(c) - c.array.npoints for c in columns if isinstance(c.dtype, pd.SparseDtype))
    table.is_mostly_blank = 2 * blanks > frame.size
    return table


def _as_dict(row: Any) -> Mapping[Any, Any] | None:
    """A row that names its values: a dict, a named tuple or a pandas Series."""
    if is_from(row, "pandas", "Series"):
        return dict(row.items())
    named = row._asdict() if hasattr(row, "_asdict") else row
    return named if isinstance(named, Mapping) else None


def _from_named_rows(given: Sequence[Any]) -> Table:
    rows: list[Any] = [row if type(row) is dict else _as_dict(row) for row in given]
    if None in rows:
        raise TypeError(f"row 0 of X names its values, but row {rows.index(None)} does not")
    keys = list(dict.fromkeys(chain.from_iterable(rows)))

    def convert(position: int) -> Raw:
        key = keys[position]
        for number, row in enumerate(rows):
            if key not in row:
                raise ValueError(f"row {number} of X lacks the key {key!r}; use None for missing")
        return from_list([row[key] for row in rows])

    table = Table((len(rows), len(keys)), keys, convert)
    table.is_ordered = not isinstance(given[0], Mapping)
    return table


def _from_sparse(matrix: Any) -> Table:
    _require_two_dimensions(matrix)
    refuse_complex("X", matrix)
    matrix = sparse.tidy(matrix)
    held = matrix

    def convert(position: int) -> Scattered:
        nonlocal held
        held = held.tocsc()  # which is free from then on
        return Scattered.of_matrix(held, position)

    table = Table(matrix.shape, None, convert)
    table.sparse = matrix
    return table


def _require_two_dimensions(array: Any) -> None:
    if array.ndim != 2:
        raise ValueError(
            f"X must be 2-D, got shape {array.shape}. Reshape your data with X.reshape(-1, 1) "
            "for one feature, or X.reshape(1, -1) for one row"
        )
