"""A table of features, read by XGBoost's rules."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..importing.levels import plain_levels
from ..inputs.columns import Coded, Numbers, Raw, Times
from ..inputs.encoding import Use, encode, to_numbers
from ..inputs.schema import Column, Schema, markers
from ..inputs.sparse import Scattered
from ..inputs.tables import Table, to_table

_SINGLE, _DOUBLE = Column(None, "number", "float32"), Column(None, "number", "float64")
#: From here on, float32 does not tell whole numbers apart.
LARGE = 2.0**24
_SAMPLE = 64


@dataclass
class Features:
    """A model has no marker of missing values: each table that it reads brings its own."""

    table: Table
    missing: float | None = None
    #: Whether more columns may follow, all missing. A LIBSVM file does not give its width.
    is_open: bool = False

    @classmethod
    def of(cls, table: Table, missing: float | None) -> Self:
        if missing is None or math.isnan(missing):
            return cls(table)
        if math.isfinite(missing):
            return cls(table, float(missing))
        return cls(table)._mapped(lambda values: np.where(values == missing, np.nan, values))

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.rows, self.table.width

    def parts(self) -> Iterator[Self]:
        yield self

    def fingerprint(self) -> int:
        """A hash of its shape and of some evenly spaced rows."""
        rows, width = self.shape
        sample = self.take(np.arange(0, rows, rows // _SAMPLE + 1)).table
        if sample.sparse is not None:
            arrays = [sample.sparse.data, sample.sparse.indices]
        elif sample.array is not None:
            arrays = [sample.array]
        else:
            raws = map(sample.column, range(width))
            arrays = [raw.floats() for raw in raws if isinstance(raw, Numbers)]
        return hash((rows, width, *(zlib.crc32(array.tobytes()) for array in arrays)))

    def matrix(
        self, schema: Schema, use: Use, kept: NDArray[np.uint32] | None = None
    ) -> _core.Matrix:
        if self.table.names is not None:
            self._refuse_bare_codes(schema)
        if schema.missing != self.missing:
            schema = replace(schema, missing=self.missing)
        table = self.table
        if self.is_open and table.width < len(schema.columns):
            (widened := table.sparse.copy()).resize(table.rows, len(schema.columns))
            table = to_table(widened)
        return encode(table, schema, use, kept)

    def _refuse_bare_codes(self, schema: Schema) -> None:
        for position, column in enumerate(schema.columns[: self.table.width]):
            if column.kind == "code" and not column.levels and self.levels(position):
                raise ValueError(
                    f"{self.table.describe(position)} is a category, but the model was trained on "
                    "codes and does not know their levels; pass the codes as numbers"
                )

    def levels(self, position: int) -> tuple[Any, ...]:
        """A category's levels, in the order of their codes; none for other columns."""
        raw = None if self.table.names is None else self.table.column(position)
        if not isinstance(raw, Coded) or not len(raw.levels):
            return ()
        levels = plain_levels(raw.levels, position, {})
        return tuple(levels if raw.is_category or raw.is_ordered else sorted(levels))

    def columns(self, types: list[str] | None) -> tuple[Column, ...]:
        numbers = [_DOUBLE if is_large else _SINGLE for is_large in self._are_large()]
        return tuple(
            Column(None, "code", "float32", self.levels(i)) if types and types[i] == "c" else column
            for i, column in enumerate(numbers)
        )

    def _are_large(self) -> list[bool]:
        """Which columns, such as Unix times, would lose their meaning in float32."""
        table = self.table
        if table.array is not None:
            return list(self._is_large(table.array).tolist())
        if table.sparse is not None:
            return [bool(self._is_large(table.sparse.data))] * table.width
        return [
            isinstance(raw, Numbers) and bool(self._is_large(raw.chunks[0][0]))
            for raw in map(table.column, range(table.width))
        ]

    def _is_large(self, values: NDArray[Any]) -> Any:
        if values.dtype == np.float32 or values.itemsize < 4:
            return np.zeros(values.shape[1:], bool)
        sample = values[:: len(values) // _SAMPLE + 1]
        return (np.abs(sample) >= LARGE).any(axis=0)

    def take(self, rows: NDArray[np.intp]) -> Self:
        table = self.table
        if table.names is None and table.whole is not None:
            return replace(self, table=to_table(table.whole[rows]))
        part = Table((len(rows), table.width), table.names, lambda i: _take(table.column(i), rows))
        return type(self)(part, self.missing)

    def _mapped(self, change: Any) -> Self:
        table = self.table
        if table.sparse is not None:
            matrix = table.sparse.copy()
            matrix.data = change(matrix.data)
            return type(self)(to_table(matrix))
        if table.array is not None:
            return type(self)(to_table(change(table.array)))

        def convert(position: int) -> Raw | Scattered:
            raw = table.column(position)
            raw = raw.dense() if isinstance(raw, Scattered) else raw
            return Numbers.of(change(raw.floats())) if isinstance(raw, Numbers) else raw

        return type(self)(Table((table.rows, table.width), table.names, convert))

    def present(self, schema: Schema) -> Any:
        """The numbers and codes that are not missing, as a CSR matrix."""
        from scipy import sparse

        table = self.table
        if table.sparse is not None:
            stored = table.sparse.tocoo()
            values, rows, columns = stored.data, stored.row, stored.col
        else:
            dense = np.empty((table.rows, table.width)) if table.array is None else table.array
            for i, column in enumerate(schema.columns if table.array is None else ()):
                dense[:, i] = to_numbers(table.column(i), column, schema, None).floats()
            values, (rows, columns) = dense.ravel(), np.indices(dense.shape).reshape(2, -1)
        is_present = (values == values) & ~np.isin(values, markers(self.missing, is_single=True))
        places = rows[is_present], columns[is_present]
        return sparse.csr_matrix((values[is_present], places), (table.rows, table.width))


def _take(raw: Raw | Scattered, rows: NDArray[np.intp]) -> Raw:
    if isinstance(raw, Coded):
        return replace(raw, codes=raw.codes[rows])
    if isinstance(raw, Times):
        return replace(raw, seconds=raw.seconds[rows], exact=raw.exact[rows])
    values, is_present = (raw.dense() if isinstance(raw, Scattered) else raw).joined()
    return Numbers.of(values[rows], is_present[rows])


@dataclass
class Categories:
    """Each feature's levels. As a DMatrix's `feature_types`, they set its codes."""

    names: list[str] | None
    columns: tuple[Column, ...]
    is_for_arrow: bool

    def empty(self) -> bool:
        return not any(column.levels for column in self.columns)

    def to_arrow(self) -> list[tuple[str, Any]]:
        if not self.is_for_arrow:
            raise ValueError("to_arrow needs get_categories(export_to_arrow=True)")
        import pyarrow as pa

        names = self.names or map(str, range(len(self.columns)))
        arrays = (pa.array(column.levels) if column.levels else None for column in self.columns)
        return list(zip(names, arrays, strict=True))
