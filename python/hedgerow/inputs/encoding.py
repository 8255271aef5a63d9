"""Reading a table under a schema, into what the core takes."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..checks import prefixed
from . import levels, sparse
from .columns import Coded, Numbers, Raw, Times, Unusable, plain
from .names import match_columns
from .schema import Column, Schema
from .sparse import Scattered
from .tables import Table

Use: TypeAlias = Literal["training", "scoring"]

_KINDS = {
    "number": "numbers",
    "instant": "times with a time zone",
    "datetime": "dates, or times without a time zone",
    "duration": "durations",
    "text": "text",
    "category": "levels",
    "code": "the codes of levels",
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
        raise prefixed(f"{table.describe(position)} of X cannot be read:", error) from None


def encode(
    table: Table, schema: Schema, use: Use, kept: NDArray[np.uint32] | None = None
) -> _core.Matrix:
    """The `kept` rows, or all. Columns are matched by name if both sides have names."""
    if table.rows == table.width == 0:
        return _core.Matrix(np.empty((0, len(schema.columns))), schema.core, None)
    positions = match_columns(table.names, table.width, schema, is_ordered=table.is_ordered)
    if table.array is not None and isinstance(positions, range) and not schema.non_numbers:
        return _core.Matrix(table.array, schema.core, kept)
    if (table.sparse is not None or table.is_mostly_blank) and not schema.statistics:
        read = _read_sparse_frame if table.sparse is None else _read_sparse_matrix
        held = sparse.for_core(*read(table, positions, schema, kept), by_row=use == "scoring")
        return _core.Matrix(held, schema.core, None)
    return as_frame(_read_columns(table, positions, schema, kept), schema, kept)


def read_columns(table: Table, schema: Schema, kept: NDArray[np.uint32] | None) -> list[Numbers]:
    """Each of the schema's columns, dense and in every row."""
    positions = match_columns(table.names, table.width, schema, is_ordered=table.is_ordered)
    return _read_columns(table, positions, schema, kept)


def _read_columns(
    table: Table, positions: Sequence[int], schema: Schema, kept: NDArray[np.uint32] | None
) -> list[Numbers]:
    columns = []
    for position, column in zip(positions, schema.columns, strict=True):
        with naming(table, position):
            raw = table.column(position)
            if table.names is None and column.kind == "code":
                raw, column = _by_position(raw, column)
            columns.append(to_numbers(raw, column, schema, kept))
    return columns


def as_frame(
    columns: list[Numbers], schema: Schema, kept: NDArray[np.uint32] | None
) -> _core.Matrix:
    frame = [[(values[:, np.newaxis], mask) for values, mask in c.chunks] for c in columns]
    return _core.Matrix(frame, schema.core, kept)


def to_numbers(
    raw: Raw | Scattered, column: Column, schema: Schema, kept: NDArray[np.uint32] | None
) -> Numbers:
    """The values as numbers, as seconds, or as positions among the column's levels."""
    raw = raw.dense() if isinstance(raw, Scattered) else raw
    if column.kind == "code" and not column.levels:
        column = replace(column, kind="number")
    elif column.kind == "number" and schema.conventions != "hedgerow":
        _refuse_category(raw)
    if isinstance(raw, Numbers) and column.kind == "number":
        return raw
    if isinstance(raw, Times):
        was_empty = column.kind == "category" and not column.levels
        if raw.kind != column.kind and not (was_empty or np.isnan(raw.seconds).all()):
            raise _wrong_kind(_KINDS[raw.kind], column)
        return Numbers.of(raw.seconds)
    coded = raw.coded if isinstance(raw, Numbers) else raw
    if column.kind in ("category", "code"):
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


def _by_position(raw: Raw | Scattered, column: Column) -> tuple[Raw | Scattered, Column]:
    """In a table without names, the numbers in a column of codes are codes."""
    if not column.takes_codes:
        raise ValueError(
            f"its numbers could be levels, such as {column.levels[0]!r}, or their codes. Pass "
            "levels in a frame or a dict, or load the model with categories='codes'"
        )
    is_text = isinstance(raw, Coded) and any(isinstance(level, str) for level in raw.levels)
    return raw, column if is_text else Column(column.name, "code", column.precision)


def _refuse_category(raw: Raw) -> None:
    if isinstance(raw, Coded) and raw.is_category:
        raise TypeError(
            "it is a category, which the model's maker would read by its codes; "
            "pass its levels to load as categories=, or convert it to numbers"
        )


def _wrong_kind(found: str, column: Column) -> TypeError:
    return TypeError(f"it holds {found}, but the model was trained on {_KINDS[column.kind]}")


def _read_sparse_frame(
    table: Table, positions: Sequence[int], schema: Schema, kept: NDArray[np.uint32] | None
) -> tuple[Any, NDArray[np.float64]]:
    """A matrix that stores every row of the frame's dense columns, and each column's blank."""
    every_row = np.arange(table.rows if kept is None else len(kept), dtype=np.int32)
    columns, blanks = [], np.full(len(positions), np.nan)
    for feature, (position, column) in enumerate(zip(positions, schema.columns, strict=True)):
        with naming(table, position):
            if isinstance(raw := table.column(position), Scattered):
                raw = raw.keep(kept)
                values = to_numbers(raw.stored(), column, schema, None).floats()
                columns.append((raw.rows, values[:-1]))
                blanks[feature] = values[-1]
            else:
                values = to_numbers(raw, column, schema, kept).floats()
                columns.append((every_row, values if kept is None else values[kept]))
    return sparse.assemble(len(every_row), columns), blanks


def _read_sparse_matrix(
    table: Table, positions: Sequence[int], schema: Schema, kept: NDArray[np.uint32] | None
) -> tuple[Any, NDArray[np.float64]]:
    """The matrix with its categories' levels looked up, and each column's blank."""
    matrix = table.sparse if kept is None else table.sparse[kept]
    blanks = np.full(len(positions), np.nan if schema.conventions == "xgboost" else 0.0)
    if schema.non_numbers:
        original = matrix.tocsc()
        matrix = original.astype(np.float64, copy=True)
        for feature in schema.non_numbers:
            with naming(table, feature):
                stored = Scattered.of_matrix(original, feature).stored()
                column = schema.columns[feature]
                read = _by_position(stored, column) if column.kind == "code" else (stored, column)
                values = to_numbers(*read, schema, None).floats()
            matrix.data[slice(*matrix.indptr[feature : feature + 2])] = values[:-1]
            blanks[feature] = values[-1]
    return matrix, blanks
