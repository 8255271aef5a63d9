"""Taking any container apart into named columns."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import frames
from .arrays import readable, to_array
from .columns import Raw, from_array, from_list

Name: TypeAlias = str | int


class Table:
    """Columns that are converted on first use, so that one that is not needed can be anything."""

    #: The whole table, if it is one NumPy array of numbers.
    array: NDArray[Any] | None = None
    #: The whole table, if it is a SciPy sparse matrix. Then there are no separate columns.
    sparse: Any = None

    def __init__(
        self, shape: tuple[int, int], labels: Iterable[Any] | None, convert: Callable[[int], Raw]
    ) -> None:
        self.rows, self.width = shape
        self.names = None if labels is None else _names(labels)
        self._convert = convert
        self._columns: dict[int, Raw] = {}

    def column(self, position: int) -> Raw:
        if position not in self._columns:
            self._columns[position] = self._convert(position)
        return self._columns[position]

    def describe(self, position: int) -> str:
        return f"column {position if self.names is None else self.names[position]!r}"


def _names(labels: Iterable[Any]) -> list[Name]:
    names = [int(label) if isinstance(label, Integral) else str(label) for label in labels]
    if len(set(names)) < len(names):
        raise ValueError(
            f"X has more than one column named {Counter(names).most_common(1)[0][0]!r}"
        )
    return names


def _is(X: object, module: str, *classes: str) -> bool:
    """`isinstance`, without importing the library."""
    return module in sys.modules and isinstance(
        X, tuple(getattr(sys.modules[module], c) for c in classes)
    )


def to_table(X: Any) -> Table:
    if type(X) is np.ndarray and X.dtype.names is None:
        return _from_array(X)
    if _is(X, "pandas", "DataFrame"):
        return _from_pandas(X)
    if _is(X, "polars", "DataFrame"):
        return Table(X.shape, X.columns, lambda i: frames.from_polars(X.to_series(i)))
    if _is(X, "pyarrow", "Table", "RecordBatch"):
        return Table(X.shape, X.schema.names, lambda i: frames.from_arrow(X.column(i)))
    if _is(X, "scipy.sparse", "sparray", "spmatrix"):
        return _from_sparse(X)
    if _is(X, "polars", "LazyFrame"):
        raise TypeError("X is a LazyFrame; pass X.collect()")
    if isinstance(X, Mapping):
        raise TypeError("X is a dict; pass a list of dicts, one for each row, or a data frame")
    if isinstance(X, list | tuple) and any(isinstance(row, Mapping) for row in X[:1]):
        return _from_dicts(X)
    if isinstance(X, np.ndarray) and (fields := X.dtype.names) and X.ndim == 1:
        return Table(
            (len(X), len(fields)), fields, lambda i: from_array(to_array("X", X[fields[i]]))
        )
    if isinstance(X, list | tuple) and not X:
        return _from_array(np.empty((0, 0)))
    return _from_array(to_array("X", X), getattr(X, "columns", None))


def _from_array(array: NDArray[Any], labels: Iterable[Any] | None = None) -> Table:
    _require_two_dimensions(array)
    if array.dtype.kind == "c":
        to_array("X", array)  # raises
    table = Table((len(array), array.shape[1]), labels, lambda i: from_array(array[:, i]))
    if array.dtype.kind in "biuf":
        table.array = array = readable(array)
    return table


def _from_pandas(frame: Any) -> Table:
    import pandas as pd

    dtypes = frame.dtypes.tolist()
    if dtypes and all(isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in dtypes):
        return _from_sparse(frame.sparse.to_coo(), frame.columns)
    columns = [series for _, series in frame.items()]
    return Table(frame.shape, frame.columns.tolist(), lambda i: frames.from_pandas(columns[i]))


def _from_dicts(rows: Sequence[Any]) -> Table:
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(f"row 0 of X is a dict, but row {number} is a {type(row).__name__}")
    keys = list(dict.fromkeys(chain.from_iterable(rows)))

    def convert(position: int) -> Raw:
        key = keys[position]
        for number, row in enumerate(rows):
            if key not in row:
                raise ValueError(f"row {number} of X lacks the key {key!r}; use None for missing")
        return from_list([row[key] for row in rows])

    return Table((len(rows), len(keys)), keys, convert)


def _from_sparse(matrix: Any, labels: Iterable[Any] | None = None) -> Table:
    from scipy import sparse

    _require_two_dimensions(matrix)
    to_array("X", np.empty(0, matrix.dtype))  # refuses complex numbers
    if matrix.format in ("csr", "csc"):
        # A new object over the same arrays, since checking and tidying change it.
        build = sparse.csr_array if matrix.format == "csr" else sparse.csc_array
        matrix = build((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
        try:
            matrix.check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"X is a damaged sparse matrix: {error}") from None
    else:
        matrix = sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()

    def no_column(_: int) -> Raw:
        raise ValueError("a column of a sparse table cannot be the offset; pass an array")

    table = Table(matrix.shape, labels, no_column)
    table.sparse = matrix
    return table


def _require_two_dimensions(array: Any) -> None:
    if array.ndim != 2:
        raise ValueError(
            f"X must be 2-D, got shape {array.shape}. Reshape your data with X.reshape(-1, 1) "
            "for one feature, or X.reshape(1, -1) for one row"
        )
