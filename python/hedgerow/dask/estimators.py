"""The scikit-learn estimators, fitted on the current client's workers."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any

import dask
from sklearn.utils.metaestimators import available_if

from ..estimators import boosted
from ..estimators.probabilities import if_probabilities
from .dataset import Dataset
from .scoring import lazily
from .training import fit


def _lazy(method: Callable[..., Any]) -> Any:
    """A method that scores a Dask collection lazily, and any other table at once."""

    @wraps(method)
    def score(self: Any, X: Any, *, offset: Any = None) -> Any:
        if not dask.is_dask_collection(X):
            return method(self, X, offset=offset)
        # Dask runs a task on each of a worker's threads.
        alone = copy(self).set_params(n_jobs=self.n_jobs or 1, callbacks=None)
        return lazily(getattr(alone, method.__name__), X, offset, self._fitted().schema)

    return score


class _OnCluster:
    _dataset = Dataset
    _fit = staticmethod(fit)


class Regressor(_OnCluster, boosted.Regressor):
    """`hedgerow.Regressor`, for Dask arrays and data frames."""

    predict = _lazy(boosted.Regressor.predict)

    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> Any:
        """Only for a model that was fitted in one process, and then loaded."""
        if "intervals" not in self._fitted()._notes:
            raise ValueError("a fit on Dask makes no intervals; try objective='quantile'")
        return super().predict_interval(X, coverage, offset=offset)


class Classifier(_OnCluster, boosted.Classifier):
    """`hedgerow.Classifier`, for Dask arrays and data frames."""

    predict = _lazy(boosted.Classifier.predict)
    predict_proba = if_probabilities(_lazy(boosted.Classifier.predict_proba))
    decision_function = available_if(boosted.Classifier._lacks_probabilities)(
        _lazy(boosted.Classifier.decision_function)
    )


class Ranker(_OnCluster, boosted.Ranker):
    """`hedgerow.Ranker`, for Dask arrays and data frames."""

    predict = _lazy(boosted.Ranker.predict)


# Pickles name the classes, so they name them by their public paths.
Regressor.__module__ = Classifier.__module__ = Ranker.__module__ = "hedgerow.dask"
