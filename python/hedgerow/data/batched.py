"""Training data that is read a batch at a time, and held only as bins."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..inputs.batches import Batch, Source, join
from ..inputs.columns import from_array
from ..inputs.encoding import Use, encode
from ..inputs.learning import learn_schema
from ..inputs.offsets import read_offsets
from ..inputs.schema import Schema
from ..inputs.tables import Table
from ..inputs.uniting import Union
from ..model import Model
from ..params import check
from ..task import Task
from .dataset import Dataset, schema_key
from .rows import Rows

_CHANGED = "the source must yield the same rows in the same order each time that it is read"


class Batched(Dataset):
    """Labels, weights and offsets are read at once. Features are read twice more, to bin them."""

    is_whole = False

    def __init__(
        self,
        source: Source,
        settings: Mapping[str, Any],
        cache_dir: str | os.PathLike[str] | None = None,
        schema: Schema | None = None,
    ) -> None:
        """With a `schema`, none is learned."""
        if cache_dir is not None and not Path(cache_dir).is_dir():
            raise FileNotFoundError(f"cache_dir {os.fspath(cache_dir)!r} is not a directory")
        self._source = source
        self._cache_dir = None if cache_dir is None else Path(cache_dir).absolute()
        given, union = check(settings, has_eval_set=False), None if schema else Union()
        fields, columns = self._read_fields(given, union)
        # Offsets and queries that are named are then found as they are in a whole table.
        named = {columns[f]: fields[f] for f in ("offset", "qid") if f in columns}
        values, shape = [*named.values()], (len(fields["y"]), len(named))
        table = Table(shape, named or None, lambda i: from_array(values[i]))
        fields |= {field: columns[field] for field in ("offset", "qid") if field in columns}
        super().__init__(table, **fields, **settings)
        self._fixed_schema = schema
        if union:
            self._schemas[schema_key(given)] = union.schema()

    def _read_fields(
        self, given: Mapping[str, Any], union: Union | None
    ) -> tuple[dict[str, Any], dict[str, str]]:
        parts: list[dict[str, NDArray[Any]]] = []
        columns: dict[str, str] = {}
        for batch in self._batches():
            if parts and (batch.fields.keys(), batch.columns) != (parts[0].keys(), columns):
                odd = sorted(batch.fields.keys() ^ parts[0].keys()) or "the same named columns"
                raise ValueError(f"only some batches have {odd}")
            parts.append(dict(batch.fields))
            columns = batch.columns
            if union:
                _learn(batch, given, union)
        if not parts:
            raise ValueError("the source has no rows")
        return {
            field: join(field, [part.pop(field) for part in parts]) for field in [*parts[0]]
        }, columns

    def __repr__(self) -> str:
        return f"<hedgerow.Dataset: {len(self.y.values)} rows, in batches>"

    def _batches(self) -> Iterator[Batch]:
        return (batch for batch in self._source() if batch.table.rows)

    def _learn_schema(self, params: Mapping[str, Any]) -> Schema:
        if self._fixed_schema:
            return self._fixed_schema
        union = Union()
        for batch in self._batches():
            _learn(batch, params, union)
        return union.schema()

    def _tables(
        self, rows: NDArray[np.uint32] | None
    ) -> Iterator[tuple[Table, NDArray[np.uint32] | None]]:
        """Each batch that has some of the `rows`, with their numbers in it unless they are all."""
        start = 0
        for batch in self._batches():
            end = start + batch.table.rows
            own = None if rows is None else rows[slice(*rows.searchsorted([start, end]))] - start
            used = slice(None) if own is None else own  # the others' labels may be NaN
            before = self.all_y[start:end]
            if end > len(self.all_y) or not np.array_equal(batch.fields["y"][used], before[used]):
                raise ValueError(_CHANGED)
            if own is None or len(own):
                yield batch.table, own
            start = end
        if start != len(self.all_y):
            raise ValueError(_CHANGED)

    def matrices(self, schema: Schema, use: Use) -> Iterator[_core.Matrix]:
        return (encode(table, schema, use, kept) for table, kept in self._tables(self._kept))

    def rows(self, task: Task, schema: Schema) -> Rows:
        if self._offset is not None or schema.offset_column is None:
            return super().rows(task, schema)
        # The model names a column that this data set was not told of.
        tables = self._tables(self._kept)
        offsets = [read_offsets(None, table, schema, task.outputs, kept) for table, kept in tables]
        rows = super().rows(task, replace(schema, requires_offset=False))
        return replace(rows, offsets=np.concatenate(offsets))  # type: ignore[arg-type]

    def _bin(
        self, schema: Schema, max_bin: int | None, is_deep: bool, n_jobs: int | None
    ) -> _core.Bins:
        return self.bins_like(max_bin or self.matrix(), schema, n_jobs)

    def bins_like(self, cuts: _core.Bins | int, schema: Schema, n_jobs: int | None) -> _core.Bins:
        def read() -> Iterator[_core.Matrix]:
            return self.matrices(schema, "training")

        share = self.share or _core.Share.whole(len(self.y.values))
        return _core.Bins.of_batches(read, cuts, share, self._cache_dir, n_jobs)

    def predictions(
        self, model: Model, task: Task, positions: NDArray[np.uint32], n_jobs: int | None
    ) -> NDArray[np.float64]:
        offsets, parts, done = self.rows(task, model.schema).take(positions).offsets, [], 0
        for table, rows in self._tables(self.kept_rows[positions]):
            own = None if offsets is None else offsets[done:][: len(rows)]  # type: ignore[arg-type]
            matrix = encode(table, model.schema, "scoring", rows)
            parts.append(model._core.predict(matrix, own, "response", None, n_jobs))
            done += len(parts[-1])
        return np.concatenate(parts)

    @property
    def suits_statistics(self) -> bool:
        return False

    def matrix(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            "tree_method='exact' or 'approx', rate_drop, one_drop, target_statistics, "
            "pair_statistics and refit need the whole table at once, which batches never are"
        )

    column = matrix


def _learn(batch: Batch, params: Mapping[str, Any], union: Union) -> None:
    kept, offset = batch.kept(), batch.columns.get("offset", batch.fields.get("offset"))
    if kept is None or len(kept):
        union.add(learn_schema(batch.table, kept, offset, batch.columns.get("qid"), params))
