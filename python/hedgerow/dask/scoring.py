"""Scoring a Dask collection lazily, partition by partition."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from ..boosting.continuing import as_model
from ..inputs.schema import Schema
from .dataset import partitions


def predict(model: Any, X: Any, *, offset: Any = None, **options: Any) -> Any:
    """`Model.predict`, as a Dask array for an array and a series or frame for a frame.

    `model` may also be an estimator or a file. `offset` is partitioned as `X` is, or a name.
    """
    model = as_model(model)
    score = partial(model.predict, n_jobs=options.pop("n_jobs", 1), **options)
    return lazily(score, X, offset, model.schema)


def lazily(score: Callable[..., NDArray[Any]], X: Any, offset: Any, schema: Schema) -> Any:
    """`score(partition, offset=)` of each partition. It travels to each worker once."""
    shared = dask.delayed(partial(_score, score), traverse=False)
    is_array = isinstance(X, da.Array)
    results = [shared(part, is_array) for part in partitions(X, {"offset": offset})]
    no_rows = np.empty((0, len(schema.columns))) if is_array else X._meta
    no_offsets = offset if isinstance(offset, str | None) else np.empty(0)
    like = _score(score, {"X": no_rows, "offset": no_offsets}, is_array)
    if not is_array:
        import dask.dataframe as dd

        return dd.from_delayed(results, like, X.divisions, verify_meta=False)
    return as_array(results, X.chunks[0], like)


def as_array(results: Iterable[Any], sizes: Iterable[int], like: NDArray[Any]) -> Any:
    """One Dask array of some delayed results, which have so many rows each."""
    blocks = zip(results, ((rows, *like.shape[1:]) for rows in sizes), strict=True)
    return da.concatenate([da.from_delayed(*block, meta=like) for block in blocks])


def _score(score: Callable[..., NDArray[Any]], parts: dict[str, Any], is_array: bool) -> Any:
    scores = score(parts["X"], offset=parts.get("offset"))
    if is_array:
        return scores
    import pandas as pd

    return (pd.Series if scores.ndim == 1 else pd.DataFrame)(scores, parts["X"].index)
