"""Dask collections, cut into partitions that each have their rows' features and labels."""

from collections.abc import Mapping
from typing import Any

import dask
import dask.array as da

from ..data.dataset import AnyDataset
from ..inputs.batches import FIELDS
from ..inputs.names import is_from


class Dataset(AnyDataset):
    """As `hedgerow.Dataset`, for a Dask array or data frame. Nothing is computed until a fit.

    `y`, `sample_weight`, `offset` and `qid` are Dask collections with the partitions of `X`, or the
    names of its columns.
    """

    def _hold(self, X: Any, y: Any, sample_weight: Any, offset: Any, qid: Any) -> None:
        fields = dict(zip(FIELDS, (y, sample_weight, offset, qid), strict=True))
        self.partitions = partitions(X, fields)

    def __repr__(self) -> str:
        return f"<hedgerow.dask.Dataset: {len(self.partitions)} partitions>"


def partitions(X: Any, fields: Mapping[str, Any]) -> list[Any]:
    """For each partition, a delayed dict of X and those `fields` that are not None."""
    parts = {"X": _cut("X", X, X)}
    for name, values in fields.items():
        if values is not None:
            is_name = isinstance(values, str)
            parts[name] = [values] * len(parts["X"]) if is_name else _cut(name, values, X)
            if len(parts[name]) != len(parts["X"]):
                raise ValueError(
                    f"{name} has {len(parts[name])} partitions, but X has {len(parts['X'])}"
                )
    each = zip(*parts.values(), strict=True)
    return [dask.delayed(_aligned)(**dict(zip(parts, own, strict=True))) for own in each]


def _cut(name: str, collection: Any, X: Any) -> list[Any]:
    """Graphs are left as they are. Optimised apart, X and y could be shuffled differently."""
    if isinstance(collection, da.Array):
        chunks: dict[int, Any] = dict.fromkeys(range(1, collection.ndim), -1)
        if isinstance(X, da.Array) and collection.shape[:1] == X.shape[:1] != ():
            chunks[0] = X.chunks[0]
        return list(collection.rechunk(chunks).to_delayed(optimize_graph=False).ravel())
    if not is_from(collection, "dask.dataframe", "DataFrame", "Series"):
        kind = type(collection).__name__
        raise TypeError(f"{name} must be a Dask array or data frame, got a {kind}")
    return list(collection.to_delayed(optimize_graph=False))


def _aligned(**parts: Any) -> dict[str, Any]:
    for name, part in parts.items():
        are_indexed = all(is_from(p, "pandas", "DataFrame", "Series") for p in (part, parts["X"]))
        if are_indexed and not part.index.equals(parts["X"].index):
            raise ValueError(f"a partition of {name} does not have the index of X's")
    return parts
