"""Reading a table under a schema, into what the core takes."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .. import _core
from . import levels
from .arrays import readable
from .columns import Coded, Numbers, Raw, Times, Unusable, plain
from .schema import Column, Schema
from .tables import Table

_KINDS = {
    "number": "numbers",
    "instant": "times with a time zone",
    "datetime": "dates, or times without a time zone",
    "duration": "durations",
    "text": "text",
    "category": "levels",
}


@contextmanager
def naming(table: Table, position: int) -> Iterator[None]:
    """Adds the column's name to any complaint about it."""
    try:
        yield
    except Unusable as error:
        raise TypeError(
            f"{table.describe(position)} of X holds the type {error}. Each value of this argument "
            "must be a string, a number, a boolean, a date or a duration; "
            "convert or drop the column"
        ) from None
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{table.describe(position)} of X cannot be read: {error}") from None


def encode(
    table: Table,
    schema: Schema,
    use: Literal["training", "scoring"],
    kept: NDArray[np.uint32] | None = None,
) -> _core.Matrix:
    """The `kept` rows, or all. Columns are matched by name if both sides have names."""
    if table.rows == table.width == 0:
        return _core.Matrix(np.empty((0, len(schema.columns))), schema.core, None)
    positions = _positions(table, schema)
    if table.sparse is not None:
        return _core.Matrix(_sparse(table, positions, schema, use, kept), schema.core, None)
    if table.array is not None and isinstance(positions, range) and not schema.non_numbers:
        return _core.Matrix(table.array, schema.core, kept)
    frame = []
    for position, column in zip(positions, schema.columns, strict=True):
        with naming(table, position):
            numbers = to_numbers(table.column(position), column, schema, kept)
        frame.append([(values[:, np.newaxis], validity) for values, validity in numbers.chunks])
    return _core.Matrix(frame, schema.core, kept)


def _positions(table: Table, schema: Schema) -> Sequence[int]:
    if table.names is None or schema.names is None:
        if table.width != len(schema.columns):
            raise ValueError(
                f"X has {table.width} features, but Model is expecting "
                f"{len(schema.columns)} features as input"
            )
        return range(table.width)
    position_of = {name: position for position, name in enumerate(table.names)}
    if absent := [name for name in schema.names if name not in position_of]:
        raise ValueError(f"X lacks {len(absent)} of the model's columns: {absent[:10]}")
    return [position_of[name] for name in schema.names]


def to_numbers(
    raw: Raw, column: Column, schema: Schema, kept: NDArray[np.uint32] | None
) -> Numbers:
    """The values as numbers, as seconds, or as positions among the column's levels."""
    if isinstance(raw, Numbers) and column.kind == "number":
        return raw
    if isinstance(raw, Times):
        if raw.kind != column.kind and not np.isnan(raw.seconds).all():
            raise _wrong_kind(_KINDS[raw.kind], column)
        return Numbers.of(raw.seconds)
    coded = raw.coded if isinstance(raw, Numbers) else raw
    if column.kind == "category":
        return Numbers.of(levels.look_up(coded, column, schema, kept))
    numbers = np.full(len(coded.levels) + 1, np.nan)
    for position, kind, value in levels.present_values(coded, kept):
        if kind == "text" and column.kind in ("instant", "datetime"):
            kind, value = plain(dt.datetime.fromisoformat(value)) or (kind, value)
        if kind == column.kind:
            numbers[position] = value
        elif value != schema.missing:
            raise _wrong_kind(repr(coded.levels[position]), column)
    return Numbers.of(numbers[coded.codes])


def _wrong_kind(found: str, column: Column) -> TypeError:
    return TypeError(f"it holds {found}, but the model was trained on {_KINDS[column.kind]}")


def sparse_column(by_column: Any, position: int) -> Coded:
    """A CSC column's stored values, followed by one zero if any are not stored."""
    stored = by_column.data[by_column.indptr[position] : by_column.indptr[position + 1]]
    zero = np.zeros(int(len(stored) < by_column.shape[0]), stored.dtype)
    return Numbers.of(np.concatenate([stored, zero])).coded


def _sparse(
    table: Table,
    positions: Sequence[int],
    schema: Schema,
    use: str,
    kept: NDArray[np.uint32] | None,
) -> SimpleNamespace:
    matrix = table.sparse if kept is None else table.sparse[kept]
    matrix = matrix if isinstance(positions, range) else matrix[:, positions]
    blanks = np.zeros(len(positions))
    if schema.non_numbers:
        original = matrix.tocsc()
        matrix = original.astype(np.float64, copy=True)
        for feature in schema.non_numbers:
            with naming(table, positions[feature]):
                coded = sparse_column(original, feature)
                ((numbers, _),) = to_numbers(coded, schema.columns[feature], schema, None).chunks
            start, end = matrix.indptr[feature : feature + 2]
            matrix.data[start:end] = numbers[: end - start]
            blanks[feature] = numbers[-1] if len(numbers) > end - start else np.nan
    matrix = matrix.tocsc() if use == "training" else matrix.tocsr()
    return SimpleNamespace(
        by_row=use == "scoring",
        shape=matrix.shape,
        starts=matrix.indptr.astype(np.int64),
        indices=readable(matrix.indices)[:, np.newaxis],
        values=readable(matrix.data)[:, np.newaxis],
        blanks=blanks,
    )
