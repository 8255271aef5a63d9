"""What the scikit-learn estimators share: their parameters, and the booster that they hold."""

import inspect
import json
import os
from dataclasses import dataclass, fields
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .booster import Booster
from .booster.scoring import base_scores
from .errors import XGBoostError
from .tasks import objective_name, objective_of

_NOT_FOR_BOOSTERS = {
    *("n_estimators", "missing", "importance_type", "early_stopping_rounds", "callbacks"),
    *("enable_categorical", "feature_types", "feature_weights"),
}


@dataclass(kw_only=True, eq=False, repr=False)
class _Params:
    """None means XGBoost's default."""

    n_estimators: int | None = None
    objective: Any = None
    max_depth: int | None = None
    max_leaves: int | None = None
    max_bin: int | None = None
    grow_policy: str | None = None
    learning_rate: float | None = None
    verbosity: int | None = None
    booster: str | None = None
    tree_method: str | None = None
    n_jobs: int | None = None
    gamma: float | None = None
    min_child_weight: float | None = None
    max_delta_step: float | None = None
    subsample: float | None = None
    sampling_method: str | None = None
    colsample_bytree: float | None = None
    colsample_bylevel: float | None = None
    colsample_bynode: float | None = None
    reg_alpha: float | None = None
    reg_lambda: float | None = None
    scale_pos_weight: float | None = None
    base_score: Any = None
    random_state: Any = None
    missing: float = np.nan
    num_parallel_tree: int | None = None
    monotone_constraints: Any = None
    interaction_constraints: Any = None
    importance_type: str | None = None
    device: str | None = None
    validate_parameters: bool | None = None
    enable_categorical: bool = True
    feature_types: Any = None
    feature_weights: Any = None
    max_cat_to_onehot: int | None = None
    max_cat_threshold: int | None = None
    multi_strategy: str | None = None
    eval_metric: Any = None
    early_stopping_rounds: int | None = None
    callbacks: Any = None


_DECLARED = frozenset(field.name for field in fields(_Params))


class Estimator(_Params, BaseEstimator):  # type: ignore[misc]
    """Parameters that the signature lacks are kept in `kwargs`, and go to the booster."""

    _Booster: Booster
    evals_result_: dict[str, dict[str, list[float]]]
    kwargs: dict[str, Any]

    if not TYPE_CHECKING:

        @wraps(_Params.__init__)  # keeps the explicit signature
        def __init__(self, **params):
            super().__init__(**{name: params[name] for name in params.keys() & _DECLARED})
            if others := {name: value for name, value in params.items() if name not in _DECLARED}:
                self.kwargs = others

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """Those of every constructor, since a subclass passes most on as `**kwargs`."""
        makers = (vars(base)["__init__"] for base in cls.__mro__[:-1] if "__init__" in vars(base))
        parameters = (p for maker in makers for p in inspect.signature(maker).parameters.values())
        named = (p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
        return sorted(set(named) - {"self"})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {name: getattr(self, name) for name in self._get_param_names()}
        return params | getattr(self, "kwargs", {})

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name in self._get_param_names():
                setattr(self, name, value)
            else:
                self.kwargs = getattr(self, "kwargs", {}) | {name: value}
        if self.__sklearn_is_fitted__():
            changed = {n: value for n, value in self.get_xgb_params().items() if n in params}
            self._Booster.set_param(changed)
        return self

    def get_xgb_params(self) -> dict[str, Any]:
        """Those that go to the booster. A subclass's own are not among them."""
        own = _DECLARED.union(getattr(self, "kwargs", ())) - _NOT_FOR_BOOSTERS
        params = {n: v for n, v in self.get_params().items() if n in own and not callable(v)}
        if isinstance(metrics := params.get("eval_metric"), list | tuple):
            params["eval_metric"] = [metric for metric in metrics if not callable(metric)] or None
        if isinstance(seed := params.get("random_state"), np.random.RandomState):
            params["random_state"] = int(seed.randint(2**31 - 1))
        elif isinstance(seed, np.random.Generator):
            params["random_state"] = int(seed.integers(2**31 - 1))
        return params

    def get_num_boosting_rounds(self) -> int:
        return 100 if self.n_estimators is None else self.n_estimators

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_Booster")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.no_validation = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.categorical = self.enable_categorical
        return tags

    def get_booster(self) -> Booster:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} needs fit or load_model first")
        return self._Booster

    def _get_type(self) -> str | None:
        return getattr(self, "_estimator_type", None)

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        booster = self.get_booster().copy()
        booster.set_attr(scikit_learn=json.dumps({"_estimator_type": self._get_type()}))
        booster.save_model(fname)

    def load_model(self, fname: Any) -> None:
        booster = Booster({"n_jobs": self.n_jobs}, model_file=fname)
        kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
        if kind not in (None, self._get_type()):
            raise TypeError(f"the file holds a {kind}, not a {self._get_type()}")
        booster.set_attr(scikit_learn=None)
        self._Booster, self.feature_types = booster, booster.feature_types
        self.objective, self.base_score = objective_name(booster._settings), self._base_scores()

    def _base_scores(self) -> list[float]:
        booster = self.get_booster()
        return base_scores(booster._fitted().model, objective_of(booster._settings))

    def _get_iteration_range(self, given: tuple[int, int] | None) -> tuple[int, int]:
        """After early stopping, it ends at the best round unless it says otherwise."""
        if given is not None and given[1]:
            return given
        best = self.get_booster().attr("best_iteration")
        return given[0] if given else 0, 0 if best is None else int(best) + 1

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        if not hasattr(self, "evals_result_"):
            raise XGBoostError("there is no evaluation result, as fit had no `eval_set`")
        return self.evals_result_

    @property
    def n_features_in_(self) -> int:
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if (names := self.get_booster().feature_names) is None:
            raise AttributeError("`feature_names_in_` needs training columns that have names")
        return np.array(names)

    @property
    def best_iteration(self) -> int:
        return self.get_booster().best_iteration

    @property
    def best_score(self) -> float:
        return self.get_booster().best_score

    @property
    def feature_importances_(self) -> NDArray[np.float32]:
        """Each feature's share of `importance_type`, by default the mean gain."""
        booster = self.get_booster()
        scores = booster.get_score(importance_type=self.importance_type or "gain")
        values = np.array([scores.get(name, 0) for name in booster._legend("").names], np.float32)
        return values / (values.sum() or 1)

    @property
    def intercept_(self) -> NDArray[np.float32]:
        return np.array(self._base_scores(), np.float32)

    @property
    def coef_(self) -> NDArray[np.float32]:
        raise AttributeError("trees have no coefficients")
