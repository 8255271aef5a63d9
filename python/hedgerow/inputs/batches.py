"""Reading one batch of rows, with its labels, from what a source yields."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .arrays import to_array
from .labels import Vector
from .names import is_from
from .tables import Table, to_table

#: What a row may have besides its features.
FIELDS = ("y", "sample_weight", "offset", "qid")


@dataclass(frozen=True)
class Batch:
    #: Without the columns that hold labels or weights.
    table: Table
    #: Those of `FIELDS` that it has.
    fields: dict[str, NDArray[Any]]
    #: The names of the columns that some of those are from.
    columns: dict[str, str]

    def kept(self) -> NDArray[np.uint32] | None:
        """The rows of positive weight, unless that is all."""
        if "sample_weight" not in self.fields or not self.table.rows:
            return None
        is_kept = Vector("sample_weight", self.fields["sample_weight"]).numbers() != 0
        return None if is_kept.all() else np.flatnonzero(is_kept).astype(np.uint32)


#: Starts another pass over some batches.
Source: TypeAlias = Callable[[], Iterable[Batch]]


def to_source(source: Any, columns: Mapping[str, Any]) -> Source:
    """`columns` names, for some of `FIELDS`, the column of each batch that holds it."""
    for field, name in columns.items():
        if not isinstance(name, str | None):
            raise TypeError(f"{field} must name a column; each batch brings its own values")
    named = {field: name for field, name in columns.items() if name is not None}
    start = _starter(source)
    return lambda: (read_batch(_as_parts(item, named)) for item in start())


def _starter(source: Any) -> Callable[[], Iterable[Any]]:
    if is_from(source, "pyarrow.dataset", "Dataset"):
        return partial(_scan, source)
    if callable(source):
        return source  # type: ignore[no-any-return]
    is_table = hasattr(source, "shape") or isinstance(source, str | Mapping)
    if is_table or isinstance(source, Iterator) or not isinstance(source, Iterable):
        raise TypeError(
            f"source is a {type(source).__name__}, but batches are read several times; pass a "
            "list of them, a pyarrow dataset, or a function that starts a new iterator"
        )
    return partial(iter, source)


def _scan(dataset: Any) -> Iterator[Any]:
    """Left to itself, pyarrow reads gigabytes ahead of a slow reader, and keeps the memory."""
    import pyarrow as pa

    options = {"batch_readahead": 0, "fragment_readahead": 1, "use_threads": False}
    if isinstance(getattr(dataset, "format", None), pa.dataset.ParquetFileFormat):
        options["fragment_scan_options"] = pa.dataset.ParquetFragmentScanOptions(pre_buffer=False)
    yield from dataset.to_batches(**options)
    pa.default_memory_pool().release_unused()


def _as_parts(item: Any, named: Mapping[str, str]) -> dict[str, Any]:
    if isinstance(item, tuple) and 1 < len(item) <= 3:
        item = dict(zip(("X", *FIELDS), item, strict=False))
    parts = item if isinstance(item, Mapping) else {"X": item}
    if "X" not in parts or parts.keys() - {"X", *FIELDS}:
        raise ValueError(f"a batch has the keys {list(parts)}; it needs X, and may have {FIELDS}")
    parts = {field: part for field, part in parts.items() if part is not None}
    for field in parts.keys() & named.keys():
        raise ValueError(f"a batch has its own {field}, but {field}={named[field]!r} was given too")
    return parts | dict(named)


def read_batch(parts: Mapping[str, Any]) -> Batch:
    """`parts` has X, and some of `FIELDS` as values or as the names of its columns."""
    if "y" not in parts:
        raise ValueError("a batch has no labels; yield (X, y), or name their column with y=")
    table, fields = to_table(X := parts["X"]), {}
    columns = {field: parts[field] for field in FIELDS if isinstance(parts.get(field), str)}
    for field in filter(parts.__contains__, FIELDS):
        if field in columns:
            table.position(field, columns[field])  # raises if there is none
        values = X[columns[field]] if field in columns else parts[field]
        # A copy, since the source may fill the same array again.
        fields[field] = Vector.read(field, values, table.rows, may_be_wide=True).values.copy()
    dropped = [columns[field] for field in ("y", "sample_weight") if field in columns]
    return Batch(table.without(dropped), fields, columns)


def join(field: str, parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """One field's values in several batches."""
    if len({part.shape[1:] for part in parts}) > 1:
        raise ValueError(f"{field} does not have the same number of columns in every batch")
    # NumPy would turn numbers into text.
    is_mixed = len({part.dtype.kind in "UT" for part in parts}) > 1
    return to_array(field, np.concatenate(parts, dtype=object if is_mixed else None))
