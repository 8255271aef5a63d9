"""Sparse matrices, and the sparse columns of a frame. Neither is ever densified."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .arrays import is_missing_value, readable
from .columns import Numbers


@dataclass
class Scattered:
    """A column that stores the values of some rows. The others have the value `blank`."""

    length: int
    rows: NDArray[Any]
    values: NDArray[Any]
    blank: Any = 0

    @classmethod
    def of_matrix(cls, by_column: Any, position: int) -> Self:
        stored = slice(*by_column.indptr[position : position + 2])
        return cls(by_column.shape[0], by_column.indices[stored], by_column.data[stored])

    def keep(self, kept: NDArray[np.uint32] | None) -> Self:
        if kept is None:
            return self
        places = np.searchsorted(kept, self.rows)
        is_kept = kept[places.clip(max=len(kept) - 1)] == self.rows
        return type(self)(len(kept), places[is_kept], self.values[is_kept], self.blank)

    def stored(self) -> Numbers:
        """The stored values, and then the blank: as missing, if no row has it."""
        has_blank = len(self.rows) < self.length and not is_missing_value(self.blank)
        values = np.append(self.values, np.array(self.blank if has_blank else 0, self.values.dtype))
        return Numbers.of(values, (np.arange(len(values)) < len(self.values)) | has_blank)

    def dense(self) -> Numbers:
        values, is_present = self.stored().joined()
        places = np.full(self.length, -1)
        places[self.rows] = np.arange(len(self.rows))
        return Numbers.of(values[places], is_present[places])


def tidy(matrix: Any) -> Any:
    """A checked CSR or CSC matrix, sorted and without duplicates. The original is unchanged."""
    if is_compressed := matrix.format in ("csr", "csc"):
        shape = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
        is_whole = matrix.data.shape == matrix.indices.shape
        if is_whole and _core.is_tidy(matrix.indptr, matrix.indices, shape):
            return matrix  # SciPy's checks take several times as long as scoring a row
    from scipy import sparse

    if is_compressed:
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
    return matrix


def assemble(length: int, columns: Sequence[tuple[NDArray[Any], NDArray[np.float64]]]) -> Any:
    """A CSC matrix from each column's rows and values."""
    from scipy import sparse

    rows, values = zip(*columns, strict=True)
    starts = np.cumsum([0, *map(len, rows)])
    parts = np.concatenate(values), np.concatenate(rows), starts
    return sparse.csc_array(parts, shape=(length, len(columns)))


def for_core(matrix: Any, blanks: NDArray[np.float64], *, by_row: bool) -> SimpleNamespace:
    matrix = matrix.tocsr() if by_row else matrix.tocsc()
    return SimpleNamespace(
        by_row=by_row,
        shape=matrix.shape,
        starts=matrix.indptr.astype(np.int64),
        indices=readable(matrix.indices)[:, np.newaxis],
        values=readable(matrix.data)[:, np.newaxis],
        blanks=blanks,
    )
