"""The booster: training a round at a time, judging and predicting."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...inputs.tables import Table, to_table
from ..config import threads
from ..dmatrix import DMatrix
from ..errors import XGBoostError, as_xgboost_errors, unsupported
from ..features import Features
from ..frames import as_table, names_of
from ..objective import Objective, TreeObjective
from ..tasks import objective_name
from .fitting import Fit, judge_once, start_fit
from .inspection import Inspection
from .scoring import Scorer, stacked

#: A validation set's name, a metric's name, and the score.
Score = tuple[str, str, float]
Evals = Sequence[tuple[DMatrix, str]]


class Booster(Inspection):
    """A model with its parameters. `model_file` is a path, a file's content or a booster.

    Rounds are numbered by the booster, so `iteration` is only passed on to a caller's objective.
    """

    def _fit_on(self, dtrain: DMatrix, *, is_bare: bool) -> Fit:
        fit = self._fit
        if (
            fit is None
            or not isinstance(dtrain, DMatrix)
            or not fit.serves(dtrain, is_bare=is_bare)
        ):
            self._adopt_features(dtrain)
            earlier = self._current() if self.num_boosted_rounds() else None
            with as_xgboost_errors:
                fit = start_fit(
                    dtrain, self._settings, self.feature_names, earlier, is_bare=is_bare
                )
            self._fit, self._scorer = fit, None
            if self._reports_metrics() and not self._settings.get("eval_metric"):
                name = fit.metrics[0].name  # in XGBoost, later metrics join the default one
                self._settings = self._settings | {"eval_metric": [name], "default_metric": name}
        return fit

    def update(self, dtrain: DMatrix, iteration: int, fobj: Any = None) -> None:
        """Trains one round."""
        if fobj is not None:
            self.boost(dtrain, iteration, fobj=fobj)
            return
        fit = self._fit_on(dtrain, is_bare=False)
        with as_xgboost_errors:
            fit.advance(1)

    def boost(
        self, dtrain: DMatrix, iteration: int, grad: Any = None, hess: Any = None, fobj: Any = None
    ) -> None:
        """Trains one round on gradients and Hessians, or on those of `fobj(margins, dtrain)`."""
        if (grad is None or hess is None) == (fobj is None):
            raise ValueError("boost takes either `grad` and `hess`, or `fobj`")
        fit = self._fit_on(dtrain, is_bare=True)
        if fobj is not None:
            margins = fit.trainer.margins().astype(np.float32, order="C")
            is_class = isinstance(fobj, Objective)
            grad, hess = fobj(iteration, margins, dtrain) if is_class else fobj(margins, dtrain)
        if isinstance(fobj, TreeObjective) and fobj.split_grad(iteration, grad, hess) is not None:
            unsupported("split_grad")
        with as_xgboost_errors:
            fit.step(grad, hess)

    def _reports_metrics(self) -> bool:
        settings = self._settings
        return bool(settings.get("eval_metric") or not settings.get("disable_default_eval_metric"))

    def _scores(self, evals: Evals, feval: Any, output_margin: bool) -> list[Score]:
        scores: list[Score] = []
        for data, name in evals:
            self._adopt_features(data)
            if not isinstance(name, str):
                raise TypeError(f"a set's name must be a string, got {name!r}")
            with as_xgboost_errors:
                scores += [(name, *pair) for pair in self._own_scores(data).items()]
        for data, name in evals if feval is not None else ():
            found = feval(self._for_metric(data, output_margin), data)
            pairs = found if isinstance(found, list) else [found]
            scores += [(name, metric, float(score)) for metric, score in pairs]
        return scores

    def _own_scores(self, data: DMatrix) -> dict[str, float]:
        fit, is_reported = self._fit, self._reports_metrics()
        is_watchable = fit and data in self._cache and (is_reported or "label" in data._info)
        if fit and is_watchable and (number := fit.watch(data)) is not None:
            return fit.latest_scores(number) if is_reported else {}
        if not is_reported:
            return {}
        return judge_once(self._fitted(), data, self._settings, threads(self._settings))

    def _for_metric(self, data: DMatrix, output_margin: bool) -> NDArray[Any]:
        are_margins = output_margin or self._picks_class()
        found = self._fit.predictions(data, are_margins=are_margins) if self._fit else None
        if found is None:
            return self.predict(data, output_margin=output_margin)
        found = found if are_margins == output_margin else found.argmax(axis=1)
        return found.astype(np.float32, order="C")

    def eval_set(
        self,
        evals: Evals,
        iteration: int = 0,
        feval: Callable[..., Any] | None = None,
        output_margin: bool = True,
    ) -> str:
        """A line of scores. `feval(predictions, data)` gives a name and a score, or a list."""
        scores = self._scores(evals, feval, output_margin)
        return f"[{iteration}]" + "".join(f"\t{d}-{m}:{score:.17f}" for d, m, score in scores)

    def eval(self, data: DMatrix, name: str = "eval", iteration: int = 0) -> str:
        return self.eval_set([(data, name)], iteration)

    def _picks_class(self) -> bool:
        return objective_name(self._settings) == "multi:softmax"

    def predict(
        self,
        data: DMatrix,
        output_margin: bool = False,
        pred_leaf: bool = False,
        pred_contribs: bool = False,
        approx_contribs: bool = False,
        pred_interactions: bool = False,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: tuple[int, int] = (0, 0),
        strict_shape: bool = False,
    ) -> NDArray[Any]:
        """It uses all rounds unless told otherwise, even after early stopping."""
        if not isinstance(data, DMatrix):
            raise TypeError(f"data must be a DMatrix, got a {type(data).__name__}")
        if output_margin + pred_leaf + pred_contribs + pred_interactions > 1:
            raise ValueError(
                "ask for margins, leaves, contributions or interactions, one at a time"
            )
        if training and (self._settings.get("rate_drop") or self._settings.get("one_drop")):
            unsupported("predict(training=True) with dropout", "pass your objective as obj")
        if validate_features:
            self._validate_features(data._names)
        scorer = self._fitted()
        span, n_jobs = scorer.span(iteration_range), threads(self._settings)

        def score(features: Features, margin: Any) -> NDArray[Any]:
            features = self._matched(features, data._names)
            if pred_leaf:
                return scorer.leaves(features, span, n_jobs, is_strict=strict_shape)
            if pred_contribs or pred_interactions:
                kind = "interactions" if pred_interactions else "approximate" * approx_contribs
                found = scorer.contributions(features, margin, kind, span, n_jobs)
                return found if strict_shape or scorer.outputs > 1 else found[:, 0]
            output = "margin" if output_margin or self._picks_class() else "response"
            scores = scorer.scores(features, margin, output, span, n_jobs)
            return self._finished(scores, scorer, output_margin, strict_shape)

        with as_xgboost_errors:
            return stacked([score(*part) for part in data._parts()])

    def inplace_predict(
        self,
        data: Any,
        iteration_range: tuple[int, int] = (0, 0),
        predict_type: str = "value",
        missing: float | None = np.nan,
        validate_features: bool = True,
        base_margin: Any = None,
        strict_shape: bool = False,
    ) -> NDArray[Any]:
        """Predicts a "value" or a "margin" with no DMatrix, and no copy of `data`."""
        if predict_type not in ("value", "margin"):
            raise XGBoostError(f"predict_type must be 'value' or 'margin', got {predict_type!r}")
        scorer, is_margin, names = self._fitted(), predict_type == "margin", None
        if type(data) is not np.ndarray or data.ndim != 2 or data.dtype.kind != "f":
            data = as_table(data)
            data = data.reshape(-1, 1) if isinstance(data, np.ndarray) and data.ndim == 1 else data
            names = names_of(data) if self.feature_names or not scorer.knows_levels else None
        if validate_features and names is not None:
            self._validate_features(names)
        span, n_jobs = scorer.span(iteration_range), threads(self._settings)
        output: Any = "margin" if is_margin or self._picks_class() else "response"
        is_plain = names is None or (self.feature_names in (None, names) and scorer.knows_levels)
        is_plain = is_plain and not scorer.model.schema.requires_offset
        with as_xgboost_errors:
            if is_plain and base_margin is None and (missing is None or missing != missing):
                model = scorer.model_for(None)
                scores = model.predict(data, output=output, rounds=span, n_jobs=n_jobs)
            else:
                features = self._matched(Features.of(to_table(data), missing), names)
                scores = scorer.scores(features, base_margin, output, span, n_jobs)
        return self._finished(scores, scorer, is_margin, strict_shape)

    def _matched(self, features: Features, names: list[str] | None) -> Features:
        """Columns that are not validated are still put in order, if they have the model's names."""
        wanted, table = self.feature_names, features.table
        if names == wanted or not names or not wanted or not set(wanted) <= set(names):
            return features
        places = [names.index(name) for name in wanted]
        if table.names is None:
            return Features(to_table(table.whole[:, places]), features.missing)
        ordered = Table((table.rows, len(places)), wanted, lambda i: table.column(places[i]))
        return Features(ordered, features.missing)

    def _finished(
        self, scores: NDArray[Any], scorer: Scorer, is_margin: bool, is_strict: bool
    ) -> NDArray[Any]:
        if not is_margin and self._picks_class():
            scores = scores.argmax(axis=1)
        scores = scores.astype(scorer.dtype, copy=False)
        return scores[:, np.newaxis] if is_strict and scores.ndim == 1 else scores


def as_booster(model: Any) -> Booster:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not isinstance(booster, Booster):
        raise TypeError(f"expected a Booster or a fitted estimator, got a {type(model).__name__}")
    return booster
