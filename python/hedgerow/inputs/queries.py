"""Reading `qid`: an array, or the name of a column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import Coded, Numbers, Times, Unusable
from .encoding import naming
from .labels import Vector
from .sparse import Scattered
from .tables import Table


def read_queries(
    qid: Any, table: Table, weights: NDArray[np.float64] | None, kept: NDArray[np.uint32] | None
) -> NDArray[np.uint32]:
    """Each kept row's query, numbered in the order in which they first appear."""
    qid = _named(qid, table) if isinstance(qid, str) else qid
    vector = Vector.read("qid", qid, table.rows).keep(kept)
    vector.require_present()
    values = vector.values
    codes = values if values.dtype.kind in "biufMm" else _codes(values)
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    if weights is not None:
        is_even = weights == weights[firsts][places]
        Vector("sample_weight", weights, kept).require(
            is_even, "the rows of a query must share one weight"
        )
    return np.argsort(np.argsort(firsts)).astype(np.uint32)[places]


def _codes(values: NDArray[Any]) -> NDArray[Any]:
    try:
        return Coded.of(values.tolist()).codes
    except Unusable as kind:
        raise TypeError(f"qid cannot hold a {kind}; use text or numbers") from None


def _named(name: str, table: Table) -> NDArray[Any]:
    with naming(table, position := table.position("qid", name)):
        raw = table.column(position)
    if isinstance(raw, Times):
        return raw.exact
    raw = raw.dense() if isinstance(raw, Scattered) else raw
    coded = raw.coded if isinstance(raw, Numbers) else raw
    return np.fromiter([*coded.levels, None], object).take(coded.codes)
