"""What all the scikit-learn estimators share."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from ..boosting.continuing import own_objective
from ..checks import suggestion
from ..model import Model
from ..params import check_names
from ..storage.loading import load

T = TypeVar("T", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: T) -> T:
    """Makes a dataclass of an estimator's parameters, which suggests a name for a wrong one."""
    init = vars(dataclass(cls, kw_only=True, eq=False, repr=False))["__init__"]

    @wraps(init)  # keeps the explicit signature, which scikit-learn reads
    def checked(self: "Fitted", **params: Any) -> None:
        self._check_names(params)
        init(self, **params)

    cls.__init__ = checked  # type: ignore[misc]
    return cls


class Fitted(BaseEstimator):  # type: ignore[misc]
    """All that is fitted lives in `model_`, so that a pickle needs only the model file.

    A subclass also inherits a class of its `parameters`.
    """

    model_: Model
    n_jobs: int | None

    def set_params(self, **params: Any) -> Self:
        own = self.get_params()
        self._check_names(name for name in params if name not in own)
        super().set_params(**params)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the fitted model, which `hedgerow.load` and this class's `load` both open."""
        self._fitted().save(path)

    @classmethod
    def load(cls, source: str | os.PathLike[str] | bytes, **facts: Any) -> Self:
        """A fitted estimator, from the arguments of `hedgerow.load`."""
        model = load(source, **facts)
        if not cls._can_hold(model):
            other = "Regressor" if model.classes is None else "Classifier"
            raise ValueError(f"{model} is not for {cls.__name__}; use {other}.load")
        params = model.params | {"objective": own_objective(model) or model.objective}
        estimator: Self = cls(**{name: params[name] for name in cls._names() if name in params})
        estimator.model_ = model
        return estimator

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

    @classmethod
    def _can_hold(cls, model: Model) -> bool:
        raise NotImplementedError

    @classmethod
    def _names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def _check_names(cls, names: Iterable[str]) -> None:
        for name in names:
            check_names([name])
            if name not in cls._names():
                raise ValueError(
                    f"{cls.__name__} has no parameter {name!r}; {suggestion(name, cls._names())}"
                )

    def _given(self, y: Any) -> dict[str, Any]:
        """The parameters, for a fit to `y`."""
        if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return self._parameters()

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._names()}

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # raises; too slow to call on every prediction
        return self.model_

    def _scores(self, X: Any, offset: Any, output: Any = "response") -> NDArray[np.float64]:
        return self._fitted().predict(X, offset=offset, output=output, n_jobs=self.n_jobs)
