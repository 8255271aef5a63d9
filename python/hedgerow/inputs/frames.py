"""Columns from pandas, polars and pyarrow. A library is imported only once its frame arrives."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from .arrays import readable
from .columns import Chunk, Coded, Numbers, Raw, Times, Unusable, from_array, from_list
from .sparse import Scattered


@cache
def _has_arrow() -> bool:
    """Arrow is the only public way to a column with nulls that does not copy it."""
    return find_spec("pyarrow") is not None


def from_pandas(series: Any) -> Raw | Scattered:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, pd.SparseDtype) and dtype.subtype.kind in "biuf":
        rows, values = series.array.sp_index.indices, series.array.sp_values
        return Scattered(len(series), rows, values, dtype.fill_value)
    if isinstance(dtype, np.dtype | pd.SparseDtype):
        return from_array(series.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        levels = dtype.categories
        is_single = levels.dtype == np.float32
        return Coded(series.array.codes, levels.tolist(), True, is_single, bool(dtype.ordered))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Times.of(series.dt.tz_convert(None).to_numpy(), is_utc=True)
    is_nullable_number = pd.api.types.is_numeric_dtype(dtype)
    if isinstance(dtype, pd.ArrowDtype) or (is_nullable_number and _has_arrow()):
        return from_arrow(series.array.__arrow_array__())
    if is_nullable_number:
        return Numbers.of(series.to_numpy(dtype.numpy_dtype, na_value=0), series.notna().to_numpy())
    codes, levels = series.array.factorize()
    return Coded(codes, levels.tolist())


def from_polars(series: Any) -> Raw:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.String, pl.Categorical):
        text = series.cast(pl.String)
        return _from_enum(text.cast(pl.Enum(text.unique().drop_nulls())), is_ordered=False)
    if dtype == pl.Enum:
        return _from_enum(series, is_ordered=True)
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return Times.of(series.to_numpy(), is_utc=getattr(dtype, "time_zone", None) is not None)
    if dtype.is_decimal():
        # Through text, a decimal rounds to the same float as it does in Python.
        return from_polars(
            series.cast(pl.Int128) if dtype.scale == 0 else series.cast(pl.String).cast(pl.Float64)
        )
    if dtype in (pl.Null, pl.Object) or "128" in str(dtype.base_type()):
        return from_list(series.to_list())
    if not (dtype.is_numeric() or dtype == pl.Boolean):
        raise Unusable(str(dtype))
    if not series.has_nulls():
        return Numbers([(readable(chunk.to_numpy()), None) for chunk in series.get_chunks()])
    if _has_arrow():
        return from_arrow(series.to_arrow())
    return Numbers.of(series.fill_null(strategy="zero").to_numpy(), series.is_not_null().to_numpy())


def _from_enum(series: Any, *, is_ordered: bool) -> Coded:
    codes = series.to_physical().cast(int).fill_null(-1)
    return Coded(codes.to_numpy(), series.dtype.categories.to_list(), is_ordered=is_ordered)


def from_arrow(array: Any) -> Raw:
    import pyarrow as pa

    array = pa.chunked_array([array]) if isinstance(array, pa.Array) else array
    dtype, types = array.type, pa.types
    if types.is_null(dtype) or len(array) == 0:
        return Coded(np.full(len(array), -1), [])
    if types.is_integer(dtype) or types.is_floating(dtype):
        return Numbers([_arrow_chunk(chunk) for chunk in array.chunks if len(chunk)])
    if types.is_boolean(dtype):
        return from_arrow(array.cast(pa.uint8()))
    if types.is_decimal(dtype) and dtype.scale == 0:  # may be identifiers, which must stay exact
        return from_list(array.to_pylist())
    if types.is_decimal(dtype):
        return from_arrow(array.cast(pa.string()).cast(pa.float64()))
    if types.is_timestamp(dtype) or types.is_date(dtype) or types.is_duration(dtype):
        return Times.of(array.to_numpy(), is_utc=getattr(dtype, "tz", None) is not None)
    if dtype in (pa.string(), pa.large_string(), pa.string_view()):
        return from_arrow(array.cast(pa.large_string()).dictionary_encode())
    if not types.is_dictionary(dtype):
        raise Unusable(str(dtype))
    whole = array.cast(pa.dictionary(pa.int64(), dtype.value_type)).combine_chunks()
    codes, values = whole.indices.fill_null(-1).to_numpy(), whole.dictionary
    is_from_pandas = getattr(values.type, "extension_name", "").startswith("pandas.")
    levels = values.to_pandas().tolist() if is_from_pandas else values.to_pylist()
    return Coded(codes, levels, True, dtype.value_type == pa.float32(), dtype.ordered)


def _arrow_chunk(chunk: Any) -> Chunk:
    validity, data = chunk.buffers()
    dtype = np.dtype(chunk.type.to_pandas_dtype())
    values = readable(np.frombuffer(data, dtype, len(chunk), chunk.offset * dtype.itemsize))
    return values, (np.frombuffer(validity, np.uint8), chunk.offset) if chunk.null_count else None
