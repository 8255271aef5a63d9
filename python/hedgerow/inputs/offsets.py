"""Reading `offset`: an array, or the name of a column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import to_array
from .encoding import naming, to_numbers
from .labels import Vector
from .schema import Column, Schema, markers
from .tables import Table


def read_offsets(
    offset: Any, table: Table, schema: Schema, outputs: int, kept: NDArray[np.uint32] | None = None
) -> NDArray[np.float64] | None:
    """The `kept` rows' offsets, with a column for each output; None if the schema has none."""
    if not schema.requires_offset:
        if offset is not None:
            raise ValueError("the model was trained without an offset, so it cannot take one")
        return None
    if table.rows == 0:
        return np.empty((0, outputs))
    if offset is None and schema.offset_column in (table.names or ()):
        offset = schema.offset_column
    if offset is None:
        column = f", or a column named {schema.offset_column!r}" if schema.offset_column else ""
        raise ValueError(f"the model was trained with an offset; pass offset={column}")

    values = (
        _named(offset, table, schema, kept)
        if isinstance(offset, str)
        else to_array("offset", offset)
    )
    shape = table.rows, outputs
    if values.shape != shape and (outputs > 1 or values.shape != shape[:1]):
        raise ValueError(f"offset must have shape {shape[: 1 + (outputs > 1)]}, got {values.shape}")
    columns = [Vector("offset", column).keep(kept).numbers() for column in values.reshape(shape).T]
    return np.column_stack(columns)


def _named(
    name: str, table: Table, schema: Schema, kept: NDArray[np.uint32] | None
) -> NDArray[Any]:
    with naming(table, position := table.position("offset", name)):
        numbers = to_numbers(table.column(position), Column(name, "number"), schema, kept)
    values = numbers.floats()
    return np.where(np.isin(values, markers(schema.missing, numbers.is_single)), np.nan, values)
