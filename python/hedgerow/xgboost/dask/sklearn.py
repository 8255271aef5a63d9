"""The estimators, on Dask arrays and data frames."""

from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from inspect import signature
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .. import sklearn
from ..booster import Booster
from ..errors import unsupported
from .dmatrix import DaskDMatrix, client_or_current
from .scoring import for_workers, spread
from .training import train


def _lazy(method: Callable[..., Any]) -> Any:
    """A method that scores a Dask collection lazily, and any other table at once."""

    @wraps(method)
    def score(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not dask.is_dask_collection(X):
            return method(self, X, *args, **kwargs)
        options = dict([*signature(method).bind(self, X, *args, **kwargs).arguments.items()][2:])
        margin, alone = options.pop("base_margin", None), copy(self)
        alone._Booster, alone.callbacks = for_workers(self), None
        return spread(partial(_score, alone, method.__name__, options), alone._Booster, X, margin)

    return score


def _score(estimator: Any, method: str, options: Any, X: Any, base_margin: Any) -> Any:
    margin = {} if base_margin is None else {"base_margin": base_margin}
    return getattr(estimator, method)(X, **options, **margin)


class _OnCluster(sklearn.XGBModel):
    _client: Any = None

    def __init__(self, *, coll_cfg: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.coll_cfg = coll_cfg

    @property
    def client(self) -> Any:
        """The current one, unless another is set."""
        return client_or_current(self._client)

    @client.setter
    def client(self, client: Any) -> None:
        self._client = client

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_client": None}

    def _read(self, X: Any, **info: Any) -> Any:
        return DaskDMatrix(self.client, X, **info)

    def _train(self, *args: Any, evals_result: dict[str, Any], **options: Any) -> Booster:
        output = train(self.client, *args, **options)
        evals_result.update(output["history"])
        return output["booster"]  # type: ignore[no-any-return]

    predict = _lazy(sklearn.XGBModel.predict)
    apply = _lazy(sklearn.XGBModel.apply)


class DaskXGBRegressor(sklearn.XGBRegressor, _OnCluster):
    """`XGBRegressor`, on a cluster."""


class DaskXGBClassifier(sklearn.XGBClassifier, _OnCluster):
    """`XGBClassifier`, on a cluster."""

    predict = _lazy(sklearn.XGBClassifier.predict)
    predict_proba = _lazy(sklearn.XGBClassifier.predict_proba)

    def _distinct(self, y: Any) -> NDArray[Any]:
        if not dask.is_dask_collection(y):
            return super()._distinct(y)
        labels = da.unique(y) if isinstance(y, da.Array) else y.drop_duplicates()
        return np.unique(self.client.compute(labels, sync=True))


class DaskXGBRanker(sklearn.XGBRanker, _OnCluster):
    """`XGBRanker`, on a cluster. Each query's rows must be in one partition."""

    def __init__(self, *, allow_group_split: bool = False, **kwargs: Any) -> None:
        if allow_group_split:
            unsupported("allow_group_split", "bring each query's rows into one partition")
        super().__init__(**kwargs)
        self.allow_group_split = allow_group_split


class DaskXGBRFRegressor(DaskXGBRegressor, sklearn.XGBRFRegressor):
    """`XGBRFRegressor`, on a cluster."""


class DaskXGBRFClassifier(DaskXGBClassifier, sklearn.XGBRFClassifier):
    """`XGBRFClassifier`, on a cluster."""
