"""A booster's predictions on Dask collections, which are lazy."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np
from distributed import Future
from numpy.typing import NDArray

from ...dask.dataset import partitions
from ...dask.scoring import as_array, lazily
from ..booster import Booster, as_booster
from ..dmatrix import Borrowed
from .dmatrix import DaskDMatrix

Score: TypeAlias = Callable[..., NDArray[Any]]


def predict(client: Any, model: Any, data: Any, output_margin: bool = False, **options: Any) -> Any:
    """It takes `missing` and the options of `Booster.predict`. A DaskDMatrix gives an array."""
    booster, reading = for_workers(model), {"missing": options.pop("missing", None)}
    options["output_margin"] = output_margin
    if not isinstance(data, DaskDMatrix):
        return spread(partial(_predict, booster, reading, options), booster, data, None)
    score = partial(_predict, booster, data._options, options)
    sizes = [summary.outline.rows for summary in data._summaries]
    return _as_array(score, _on_no_rows(score, data._data), data._partitions, sizes)


def _predict(booster: Booster, reading: Any, options: Any, X: Any, base_margin: Any) -> Any:
    return booster.predict(Borrowed(X, base_margin=base_margin, **reading), **options)


def inplace_predict(
    client: Any, model: Any, data: Any, *, base_margin: Any = None, **options: Any
) -> Any:
    """It takes the options of `Booster.inplace_predict`."""
    booster = for_workers(model)
    return spread(partial(booster.inplace_predict, **options), booster, data, base_margin)


def for_workers(model: Any) -> Booster:
    """From what `train` returned, a booster, or a future of one."""
    model = model.result() if isinstance(model, Future) else model
    booster = as_booster(model["booster"] if isinstance(model, dict) else model).copy()
    # Dask runs a task on each of a worker's threads.
    booster.set_param("n_jobs", booster._settings.get("n_jobs") or 1)
    return booster


def spread(score: Score, booster: Booster, X: Any, base_margin: Any) -> Any:
    """`score(partition, base_margin=)` of each. A frame gives a frame, if one can hold that."""
    if hasattr(X, "map_partitions") and (like := _on_no_rows(score, X)).ndim > 2:
        parts = partitions(X, {"base_margin": base_margin})
        return _as_array(score, like, parts, list(X.map_partitions(len).compute()))
    return lazily(partial(_with_offset, score), X, base_margin, booster._fitted().model.schema)


def _with_offset(score: Score, X: Any, offset: Any) -> NDArray[Any]:
    return score(X, base_margin=offset)


def _on_no_rows(score: Score, X: Any) -> NDArray[Any]:
    return score(
        np.empty((0, X.shape[1])) if isinstance(X, da.Array) else X._meta, base_margin=None
    )


def _as_array(score: Score, like: NDArray[Any], parts: list[Any], sizes: list[int]) -> Any:
    shared = dask.delayed(partial(_of_partition, score), traverse=False)
    return as_array(map(shared, parts), sizes, like)


def _of_partition(score: Score, parts: dict[str, Any]) -> NDArray[Any]:
    return score(parts["X"], base_margin=parts.get("base_margin"))
