"""A DMatrix whose rows stay on a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from distributed import Client, get_client
from numpy.typing import NDArray

from ...dask.dataset import partitions
from ...inputs.schema import Column
from ..dmatrix import Borrowed, DMatrix, require_like
from ..dmatrix.outline import Outline
from ..errors import unsupported


def client_or_current(client: Any) -> Any:
    client = get_client() if client is None else client
    if not isinstance(client, Client):
        raise TypeError(f"client must be a Dask Client or None, got a {type(client).__name__}")
    if client.asynchronous:
        unsupported("an asynchronous Dask client")
    return client


class DaskDMatrix:
    """Its partitions are computed at once, and stay on the workers for as long as it lives."""

    max_bin: int | None = None

    def __init__(
        self,
        client: Any,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: Any = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
    ) -> None:
        if group is not None or (qid is not None and weight is not None):
            raise NotImplementedError("on Dask, queries are given by `qid` and have no weights")
        fields = {"label": label, "weight": weight, "base_margin": base_margin, "qid": qid}
        fields |= {"label_lower_bound": label_lower_bound, "label_upper_bound": label_upper_bound}
        self.missing = np.nan if missing is None else missing
        self._data = data
        self._options = {
            "missing": missing,
            "feature_names": feature_names,
            "feature_types": feature_types,
            "enable_categorical": enable_categorical,
        }
        client = client_or_current(client)
        self._partitions = client.persist(partitions(data, fields))
        tasks = [dask.delayed(_summarise)(part, self._options) for part in self._partitions]
        self._summaries: list[_Summary] = client.compute(tasks, sync=True)
        self._outline = Outline.of_all(summary.outline for summary in self._summaries)
        self.feature_names, self.feature_types = self._outline.names, self._outline.types
        self.set_info(feature_weights=feature_weights)

    def set_info(self, *, feature_weights: Any) -> None:
        self._feature_weights = None if feature_weights is None else np.asarray(feature_weights)

    def num_row(self) -> int:
        return self._outline.rows

    def num_col(self) -> int:
        return len(self._outline.columns)


class DaskQuantileDMatrix(DaskDMatrix):
    """As `QuantileDMatrix`."""

    def __init__(
        self,
        *args: Any,
        max_bin: int | None = None,
        ref: DaskDMatrix | None = None,
        max_quantile_batches: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.max_bin = max_bin
        if ref is not None:
            require_like(ref, self)


def local_matrix(parts: dict[str, Any], options: dict[str, Any]) -> DMatrix:
    """A partition, without its queries: `hedgerow.dask` takes those in any order."""
    info = {field: part for field, part in parts.items() if field not in ("X", "qid")}
    return Borrowed(parts["X"], **info, **options)


@dataclass(frozen=True)
class _Summary:
    outline: Outline
    #: The labels, margins and so on of the first row.
    first: dict[str, NDArray[Any]]
    #: The sum and the count of the positive weights.
    weight: tuple[float, int]


def _summarise(parts: dict[str, Any], options: dict[str, Any]) -> _Summary:
    matrix = local_matrix(parts, options)
    weights = matrix._info.get("weight", np.ones(matrix.num_row()))
    first = {field: values[:1].copy() for field, values in matrix._info.items()}
    return _Summary(matrix._outline(), first, (weights.sum(), int(np.count_nonzero(weights))))


@dataclass(frozen=True)
class _Elsewhere:
    """It stands in for a DMatrix's `Features`."""

    outline: Outline

    @property
    def shape(self) -> tuple[int, int]:
        return self.outline.rows, len(self.outline.columns)

    def columns(self, types: list[str] | None) -> tuple[Column, ...]:
        return self.outline.columns

    def parts(self) -> Any:
        unsupported("reading a DaskDMatrix on the client")


class Proxy(DMatrix):
    """A DaskDMatrix as a booster sees it. Of the labels and so on, it has only the first row's."""

    def __init__(self, spread: DaskDMatrix) -> None:
        if not isinstance(spread, DaskDMatrix):
            raise TypeError(f"expected a DaskDMatrix, got a {type(spread).__name__}")
        outline = spread._outline
        super().__init__(
            np.empty((0, spread.num_col())),
            missing=spread.missing,
            feature_names=spread.feature_names,
            feature_types=outline.types,
            feature_weights=spread._feature_weights,
        )
        self.spread, self.max_bin = spread, spread.max_bin
        self._features = _Elsewhere(outline)  # type: ignore[assignment]
        self._info |= next(summary.first for summary in spread._summaries if summary.outline.rows)
