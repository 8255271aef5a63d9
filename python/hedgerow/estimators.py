"""The scikit-learn estimators."""

import os
import warnings
from collections.abc import Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from .dataset import Dataset
from .inputs.labels import Vector
from .loading import load
from .model import Model
from .params import Params, check_names
from .task import Task
from .training import fit

_WITHOUT_PROBABILITIES = {"function", "binary:logitraw", "binary:hinge", "multi:softmax"}


class _Estimator(Params, BaseEstimator):  # type: ignore[misc]
    """All that is fitted lives in `model_`, so that a pickle needs only the model file."""

    model_: Model

    if not TYPE_CHECKING:

        @wraps(Params.__init__)  # keeps the explicit signature, which scikit-learn reads
        def __init__(self, **params):
            check_names(params)
            super().__init__(**params)

    def set_params(self, **params: Any) -> Self:
        own = self.get_params()
        check_names(name for name in params if name not in own)
        super().set_params(**params)
        return self

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        eval_set: Sequence[Any] | None = None,
    ) -> Self:
        """Trains on `X` and `y`. `eval_set` lists `(X, y)`, `(X, y, sample_weight)` or Datasets.

        `offset` is added to the margin: an array, or the name of a column of `X`.
        """
        if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        params = {name: getattr(self, name) for name in Params.__dataclass_fields__}
        data = Dataset(X, y, sample_weight=sample_weight, offset=offset)
        self.model_ = fit(data, self._choose_task, params, eval_set)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the fitted model, which `hedgerow.load` and this class's `load` both open."""
        self._fitted().save(path)

    @classmethod
    def load(cls, source: str | os.PathLike[str] | bytes, **facts: Any) -> Self:
        """A fitted estimator, from the arguments of `hedgerow.load`."""
        model = load(source, **facts)
        kind = Regressor if model.classes is None else Classifier
        if not issubclass(cls, kind):
            raise ValueError(f"{model} is not for {cls.__name__}; use {kind.__name__}.load")
        estimator: Self = cls(**model.params)
        estimator.model_ = model
        return estimator

    @property
    def params_(self) -> dict[str, Any]:
        """The parameters that refit this model exactly, with no eval_set."""
        params = self._fitted().params
        return (
            params
            if isinstance(self.objective, str | None)
            else params | {"objective": self.objective}
        )

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted().schema.columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        names = self._fitted().schema.names
        if not names or not all(isinstance(name, str) for name in names):
            raise AttributeError("feature_names_in_ needs training columns that are named by text")
        return np.array(names, dtype=object)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of the total gain."""
        gains: NDArray[np.float64] = np.array([*self._fitted().importance("total_gain").values()])
        return gains / float(gains.sum() or 1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _choose_task(self, objective: Any, y: Vector) -> Task:
        raise NotImplementedError

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # raises; too slow to call on every prediction
        return self.model_

    def _scores(self, X: Any, offset: Any, output: Any = "response") -> NDArray[np.float64]:
        return self._fitted().predict(X, offset=offset, output=output, n_jobs=self.n_jobs)


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Gradient-boosted trees that predict a number. `docs/parameters.md` lists the parameters."""

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        return self._scores(X, offset)

    def _choose_task(self, objective: Any, y: Vector) -> Task:
        return Task.regression(objective)


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Gradient-boosted trees that predict a class. `docs/parameters.md` lists the parameters."""

    @property
    def classes_(self) -> Any:
        return self._fitted().classes

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """Each row's likeliest class."""
        scores = self._scores(X, offset, "response" if self._gives_probabilities() else "margin")
        if scores.ndim == 2:
            return np.take(self.classes_, scores.argmax(axis=1))  # type: ignore[no-any-return]
        even = 0.5 if self._gives_probabilities() else 0.0
        return np.take(self.classes_, scores > even)

    def predict_proba(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """Each row's probability of each class, in the order of `classes_`."""
        if not self._gives_probabilities():
            raise ValueError(
                f"the objective {self._fitted().objective!r} gives margins, not probabilities; "
                "apply your own link to model_.predict(X, output='margin')"
            )
        scores = self._scores(X, offset)
        if scores.ndim == 2:
            return scores
        both = np.empty((len(scores), 2))
        both[:, 0], both[:, 1] = 1 - scores, scores
        return both

    def _gives_probabilities(self) -> bool:
        return self._fitted().objective not in _WITHOUT_PROBABILITIES

    def _choose_task(self, objective: Any, y: Vector) -> Task:
        return Task.classification(objective, y)


# Pickles name the classes, so they name them by their public paths.
Regressor.__module__ = Classifier.__module__ = "hedgerow"
