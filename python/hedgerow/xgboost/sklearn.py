"""XGBoost's scikit-learn estimators."""

import operator
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from ..inputs.arrays import dense
from ..inputs.names import is_from
from ..objectives import Logistic, Softmax
from . import adapters
from .booster import Booster
from .dmatrix import Borrowed, DMatrix
from .estimator import Estimator
from .tasks import objective_name
from .training import train

# The names in `fit` of a DMatrix's arguments: for the training set, and for the others.
_EVAL_NAMES = {
    "weight": "sample_weight_eval_set",
    "base_margin": "base_margin_eval_set",
    "group": "eval_group",
    "qid": "eval_qid",
}
# Objectives that give margins, and the links that make probabilities of them.
_LINKS = {"multi:softmax": Softmax().link, "binary:logitraw": Logistic().link}
_PROBABLE = ("binary:logistic", "reg:logistic", "binary:hinge", "multi:softprob")


class XGBModel(Estimator):
    """The base of the estimators. It takes the parameters of XGBoost's."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        verbose: bool | int | None = True,
        xgb_model: Any = None,
        sample_weight_eval_set: Any = None,
        base_margin_eval_set: Any = None,
        feature_weights: Any = None,
    ) -> Self:
        info = {
            "weight": (sample_weight, sample_weight_eval_set),
            "base_margin": (base_margin, base_margin_eval_set),
        }
        return self._fit(X, y, info, eval_set, verbose, xgb_model, feature_weights)

    def _fit(
        self, X: Any, y: Any, info: Any, eval_set: Any, verbose: Any, earlier: Any, weights: Any
    ) -> Self:
        """`info` has a DMatrix's arguments: each for the training set, and for the others."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None; pass labels")
        if weights is not None and self.feature_weights is not None:
            raise ValueError("`feature_weights` is given to both the constructor and fit")
        dtrain = self._matrix(X, label=y, **{name: own for name, (own, _) in info.items()})
        dtrain.set_info(feature_weights=self.feature_weights if weights is None else weights)
        history: dict[str, Any] = {}
        is_ranker = isinstance(self, XGBRanker)
        self._Booster = self._train(
            self._params_for(dtrain),
            dtrain,
            self.get_num_boosting_rounds(),
            evals=self._evals(list(eval_set or ()), info, (X, y), dtrain),
            obj=adapters.objective(self.objective),
            custom_metric=adapters.metrics(self.eval_metric, is_by_group=is_ranker),
            early_stopping_rounds=self.early_stopping_rounds,
            evals_result=history,
            verbose_eval=verbose,
            xgb_model=None if earlier is None else _to_go_on_from(earlier),
            callbacks=self.callbacks,
        )
        self.__dict__.pop("evals_result_", None)
        if history:
            self.evals_result_ = history
        return self

    def _params_for(self, dtrain: DMatrix) -> dict[str, Any]:
        return self.get_xgb_params()

    def _matrix(self, X: Any, **info: Any) -> DMatrix:
        info |= {"feature_types": self.feature_types, "enable_categorical": self.enable_categorical}
        return self._read(X, missing=self.missing, **info)

    def _read(self, X: Any, **info: Any) -> DMatrix:
        return Borrowed(data=X, **info)

    def _train(self, *args: Any, **options: Any) -> Booster:
        return train(*args, **options)

    def _evals(
        self, sets: list[Any], info: Any, trained: Any, dtrain: DMatrix
    ) -> list[tuple[DMatrix, str]]:
        listed = {name: others for name, (_, others) in info.items() if others is not None}
        for name, others in listed.items():
            if len(others) != len(sets):
                raise ValueError(
                    f"{_EVAL_NAMES[name]} has {len(others)} items, but `eval_set` has {len(sets)}"
                )
        evals = []
        for number, (X, y) in enumerate(sets):
            given = {name: listed[name][number] if name in listed else None for name in info}
            ours = *trained, *(own for own, _ in info.values())
            is_dtrain = all(map(operator.is_, (X, y, *given.values()), ours))
            data = dtrain if is_dtrain else self._matrix(X, label=y, **given)
            evals.append((data, f"validation_{number}"))
        return evals

    def predict(
        self,
        X: Any,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> NDArray[Any]:
        """After early stopping, it uses the rounds up to the best."""
        kind = "margin" if output_margin else "value"
        span = self._get_iteration_range(iteration_range)
        return self._Booster.inplace_predict(
            self._features(X), span, kind, self.missing, validate_features, base_margin
        )

    def apply(self, X: Any, iteration_range: tuple[int, int] | None = None) -> NDArray[Any]:
        """Each row's leaf in each tree."""
        span, data = self._get_iteration_range(iteration_range), self._features(X)
        data = Borrowed(data, missing=self.missing)
        is_named = data.feature_names is not None
        return self._Booster.predict(
            data, pred_leaf=True, validate_features=is_named, iteration_range=span
        )

    def _features(self, X: Any) -> Any:
        return X


def _to_go_on_from(model: Any) -> Booster:
    """Its best round must go, or `predict` would stop there and leave out every new one."""
    booster = Booster(model_file=model.get_booster() if isinstance(model, XGBModel) else model)
    booster.set_attr(best_iteration=None, best_score=None)
    return booster


class XGBRegressor(RegressorMixin, XGBModel):  # type: ignore[misc]
    _estimator_type = "regressor"

    def __init__(self, *, objective: Any = "reg:squarederror", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class XGBClassifier(ClassifierMixin, XGBModel):  # type: ignore[misc]
    """Its labels are 0, 1, 2…, or several columns of 0 and 1."""

    _estimator_type = "classifier"

    def __init__(self, *, objective: Any = "binary:logistic", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> NDArray[np.intp]:
        return np.arange(self.n_classes_)

    def _distinct(self, y: Any) -> NDArray[Any]:
        return np.unique(np.asarray(y.collect() if hasattr(y, "collect") else dense(y)))

    def _fit(self, X: Any, y: Any, *others: Any) -> Self:
        classes = self._distinct(y)
        if y is not None and not np.array_equal(classes, np.arange(len(classes))):
            raise ValueError(
                f"Invalid classes in `y`: they must be 0 to {len(classes) - 1}, got {classes}; "
                "hedgerow.Classifier takes any labels"
            )
        self.n_classes_ = len(classes)
        super()._fit(X, y, *others)
        if not callable(self.objective):
            self.objective = objective_name(self._Booster._settings)
        return self

    def _params_for(self, dtrain: DMatrix) -> dict[str, Any]:
        params = self.get_xgb_params()
        objective = params.get("objective") or "binary:logistic"
        if self.n_classes_ > 2:
            objective = objective if objective == "multi:softmax" else "multi:softprob"
            params["num_class"] = self.n_classes_
        elif objective.startswith("multi:"):
            params["num_class"] = params.get("num_class") or 2
        return params | {"objective": objective}

    def load_model(self, fname: Any) -> None:
        super().load_model(fname)
        self.n_classes_ = max(self._Booster._settings.get("num_class", 0), 2)

    def predict(
        self,
        X: Any,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> NDArray[Any]:
        scores = super().predict(X, output_margin, validate_features, base_margin, iteration_range)
        objective = objective_name(self._Booster._settings)
        if output_margin:
            return scores
        if objective.startswith("multi:"):
            return scores.argmax(axis=1) if scores.ndim == 2 else scores.astype(np.int32)
        is_positive = scores > (0 if objective == "binary:logitraw" else 0.5)
        return is_positive.astype(np.float64 if scores.ndim == 2 else np.int64)

    def predict_proba(
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> NDArray[Any]:
        objective = objective_name(self.get_booster()._settings)
        if (link := _LINKS.get(objective)) is None and objective not in _PROBABLE:
            raise ValueError(f"the objective {objective!r} gives no probabilities")
        scores = super().predict(X, bool(link), validate_features, base_margin, iteration_range)
        if link:
            with np.errstate(over="ignore"):
                scores = link(scores)
        if scores.ndim == 2:
            return scores
        both = np.empty((len(scores), 2), scores.dtype)
        both[:, 0], both[:, 1] = 1 - scores, scores
        return both


class _Forest(XGBModel):
    """One round of `n_estimators` trees."""

    def __init__(
        self,
        *,
        learning_rate: float = 1.0,
        subsample: float = 0.8,
        colsample_bynode: float = 0.8,
        reg_lambda: float = 1e-5,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"subsample": subsample, "colsample_bynode": colsample_bynode}
        super().__init__(learning_rate=learning_rate, reg_lambda=reg_lambda, **kwargs)
        self._refuse_callbacks()

    def _refuse_callbacks(self) -> None:
        if self.early_stopping_rounds is not None or self.callbacks is not None:
            raise NotImplementedError(
                "a forest has one round: no `early_stopping_rounds` or callbacks"
            )

    def get_xgb_params(self) -> dict[str, Any]:
        return super().get_xgb_params() | {"num_parallel_tree": super().get_num_boosting_rounds()}

    def get_num_boosting_rounds(self) -> int:
        self._refuse_callbacks()
        return 1


class XGBRFRegressor(XGBRegressor, _Forest):
    """A random forest."""


class XGBRFClassifier(XGBClassifier, _Forest):
    """A random forest."""


class XGBRanker(XGBModel):
    """Each row's query is given by `group`, by `qid`, or by a column "qid" of a pandas frame."""

    _estimator_type = "ranker"

    def __init__(self, *, objective: Any = "rank:ndcg", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)
        if not (isinstance(objective, str) and objective.startswith("rank:")):
            raise ValueError(f"XGBRanker takes an objective 'rank:…', got {objective!r}")

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        group: Any = None,
        qid: Any = None,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        eval_group: Any = None,
        eval_qid: Any = None,
        verbose: bool | int | None = True,
        xgb_model: Any = None,
        sample_weight_eval_set: Any = None,
        base_margin_eval_set: Any = None,
        feature_weights: Any = None,
    ) -> Self:
        """Weights are one for each query."""
        info = {
            "group": (group, eval_group),
            "qid": (qid, eval_qid),
            "weight": (sample_weight, sample_weight_eval_set),
            "base_margin": (base_margin, base_margin_eval_set),
        }
        return self._fit(X, y, info, eval_set, verbose, xgb_model, feature_weights)

    def _features(self, X: Any) -> Any:
        is_frame = is_from(X, "pandas", "DataFrame") or is_from(X, "dask.dataframe", "DataFrame")
        return X.drop(columns="qid") if is_frame and "qid" in X.columns else X

    def _matrix(self, X: Any, **info: Any) -> DMatrix:
        if (features := self._features(X)) is not X:
            if info.get("qid") is not None:
                raise ValueError("`qid` is both a column of X and an argument; pass one of them")
            info["qid"] = X["qid"]
        if info.get("qid") is None and info.get("group") is None:
            raise ValueError("Either `group` or `qid` must be given, or a column of X named qid")
        return super()._matrix(features, **info)

    def score(self, X: Any, y: Any) -> float:
        """The last metric. `X` must have the column "qid"."""
        custom = adapters.metrics(self.eval_metric, is_by_group=True)
        booster = self.get_booster()
        if stop := self._get_iteration_range(None)[1]:
            booster = booster[:stop]
        return booster._scores([(self._matrix(X, label=y), "eval")], custom, False)[-1][-1]
