"""What the client learns of a data set: each partition's size, levels, classes and queries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..batched import Batched
from ..inputs.batches import join, read_batch
from ..inputs.labels import Vector
from ..inputs.queries import read_queries
from ..inputs.schema import Schema
from ..inputs.tables import to_table
from ..inputs.uniting import Union
from ..task import MOST_CLASSES

_OF_ROWS = ("missing", "categorical_features")


@dataclass(frozen=True)
class Summary:
    """Of one partition."""

    rows: int
    #: Of those, the ones of positive weight. The rest is about these.
    kept: int = 0
    schema: Schema | None = None
    #: The distinct labels, or enough to show that they are not classes.
    labels: NDArray[Any] | None = None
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
        data = Batched(lambda: [batch], {name: given.get(name) for name in _OF_ROWS})
        schema = data.schema(given)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"in partition {number}, {error}") from None
    queries = None
    if data.queries is not None:
        firsts = np.unique(data.queries, return_index=True)[1]
        queries = batch.fields["qid"][data.kept_rows[firsts]]
    return Summary(
        batch.table.rows,
        len(data.y.values),
        schema,
        _distinct(data.y.values),
        queries,
        data.weights is not None,
    )


def _distinct(labels: NDArray[Any]) -> NDArray[Any]:
    if labels.ndim > 1:
        return labels[:1]
    if labels.dtype == object:
        return np.fromiter(dict.fromkeys(labels.tolist()), object)[: MOST_CLASSES + 1]
    first = np.unique(labels[: 4 * MOST_CLASSES])
    return first if len(first) > MOST_CLASSES else np.unique(labels)[: MOST_CLASSES + 1]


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
        return Vector("y", join("y", [s.labels for s in self.summaries.values()]))  # type: ignore[misc]
