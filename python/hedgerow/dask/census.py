"""What the client learns of a data set: each partition's size, levels, classes and queries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import prefixed
from ..data.batched import Batched
from ..inputs.batches import join, read_batch
from ..inputs.labels import Vector
from ..inputs.queries import read_queries
from ..inputs.schema import Schema
from ..inputs.tables import to_table
from ..inputs.uniting import Union
from ..task import MOST_CLASSES


@dataclass(frozen=True)
class Summary:
    """Of one partition."""

    rows: int
    #: Of those, the ones of positive weight. The rest is about these.
    kept: int = 0
    schema: Schema | None = None
    #: The distinct labels, or enough to show that they are not classes, and their rows.
    labels: NDArray[Any] | None = None
    label_rows: NDArray[np.uint32] | None = None
    queries: NDArray[Any] | None = None
    is_weighted: bool = False


@dataclass(frozen=True)
class Place:
    """Where a partition's rows, kept rows and queries start among all."""

    row: int
    kept: int
    query: int


def summarise(parts: Mapping[str, Any], number: int, given: Mapping[str, Any]) -> Summary:
    """Checks a partition, as a data set of its own."""
    try:
        batch = read_batch(parts)
        if not batch.table.rows or ((kept := batch.kept()) is not None and not len(kept)):
            return Summary(batch.table.rows)
        settings = {name: given.get(name) for name in ("missing", "categorical_features")}
        data = Batched(lambda: [batch], settings)
        schema = data.schema(given)
        if "offset" in batch.fields:  # a member could not say which row is bad
            Vector("offset", batch.fields["offset"]).keep(kept).numbers()
    except (TypeError, ValueError) as error:
        raise prefixed(f"in partition {number},", error) from None
    queries = None
    if data.queries is not None:
        firsts = np.unique(data.queries, return_index=True)[1]
        queries = batch.fields["qid"][data.kept_rows[firsts]]
    telling = np.sort(_telling(data.y.values))
    return Summary(
        batch.table.rows,
        len(data.y.values),
        schema,
        data.y.values[telling],
        data.kept_rows[telling],
        queries,
        data.weights is not None,
    )


def _telling(labels: NDArray[Any]) -> NDArray[np.intp]:
    """The positions of the labels that decide a task."""
    if labels.ndim > 1:
        return np.array([((labels == 0) | (labels == 1)).all(axis=1).argmin()])
    if labels.dtype == object:
        firsts = dict(zip(labels[::-1].tolist(), range(len(labels))[::-1], strict=True))
        return np.sort([*firsts.values()])[: MOST_CLASSES + 1]
    early = np.unique(labels[: 4 * MOST_CLASSES], return_index=True)[1]
    if len(early) > MOST_CLASSES:
        return early
    others = np.flatnonzero(~np.isin(labels, labels[early]))
    late = others[np.unique(labels[others], return_index=True)[1]]
    return np.concatenate([early, late[: MOST_CLASSES + 1]])


class Census:
    """Of the partitions that have rows of positive weight."""

    def __init__(self, summaries: Sequence[Summary]) -> None:
        sizes = [(s.rows, s.kept, 0 if s.queries is None else len(s.queries)) for s in summaries]
        starts = [Place(*start) for start in np.cumsum([(0, 0, 0), *sizes], axis=0).tolist()]
        #: By each partition's number.
        self.summaries = {number: s for number, s in enumerate(summaries) if s.kept}
        self.places = {number: starts[number] for number in self.summaries}
        self.rows, self.queries = starts[-1].kept, starts[-1].query
        if not self.rows:
            raise ValueError("a data set has no rows of positive weight")
        self._require_whole_queries()

    def _require_whole_queries(self) -> None:
        if parts := [s.queries for s in self.summaries.values() if s.queries is not None]:
            names = join("qid", parts)
            numbers = read_queries(names, to_table(np.empty((len(names), 0))), None, None)
            for position in np.flatnonzero(numbers != np.arange(len(names)))[:1]:
                raise ValueError(
                    f"the query {names.item(position)!r} spans several partitions; bring each "
                    "query's rows together, such as with frame.shuffle(on=its column)"
                )

    def schema(self) -> Schema:
        union = Union()
        for summary in self.summaries.values():
            union.add(summary.schema)  # type: ignore[arg-type]
        return union.schema()

    def labels(self) -> Vector:
        parts: Any = self.summaries.items()
        rows = np.concatenate([self.places[number].row + s.label_rows for number, s in parts])
        return Vector("y", join("y", [s.labels for _, s in parts]), rows)
