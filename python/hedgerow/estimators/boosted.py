"""The estimators of boosted trees."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from ..boosting.continuing import as_model, own_objective
from ..boosting.judging import Judge
from ..boosting.request import ChooseTask, Request, read_eval_set
from ..callbacks import schedules
from ..data.dataset import Dataset
from ..data.rows import Rows
from ..inputs.arrays import dense
from ..model import Model
from ..objectives import NDCG, names_for
from ..params import Params
from ..task import WITHOUT_PROBABILITIES, Task
from ..training import fit
from .fitted import Fitted, parameters
from .probabilities import if_probabilities

#: How the names of the objectives for two classes start, ours and XGBoost's.
_BINARY = (*names_for("probabilities"), "binary:")


def _is_multi_label(model: Model) -> bool:
    return model.objective.startswith(_BINARY) and model._core.outputs() > 1


@parameters
class _SelfTuning(Params):
    n_estimators: int | str | None = "auto"


class _Boosted(_SelfTuning, Fitted):
    #: What holds the rows, and what trains on them.
    _dataset: Any = Dataset
    _fit: Any = staticmethod(fit)
    # Groups that are routed to a search's splitter need no word from the estimator.
    __metadata_request__fit: ClassVar = {"groups": False}

    @property
    def params_(self) -> dict[str, Any]:
        """The parameters that refit this model exactly, with no eval_set."""
        params = self._fitted().params
        if not isinstance(self.objective, str | None):
            params["objective"] = self.objective
        if rates := schedules(self.callbacks):
            params["callbacks"] = rates
        return params

    def _parameters(self) -> dict[str, Any]:
        rounds = "auto" if self.n_estimators is None else self.n_estimators
        return super()._parameters() | {"n_estimators": rounds}

    @classmethod
    def _can_hold(cls, model: Model) -> bool:
        return model.classes is None

    def _earlier(self, init_model: Any) -> Model | None:
        model = None if init_model is None else as_model(init_model)
        if model is not None and not self._can_hold(model):
            raise ValueError(f"init_model, {model}, is not for {type(self).__name__}")
        return model


class _Predictor(_Boosted):
    _choose_task: ChooseTask

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        eval_set: Sequence[Any] | None = None,
        init_model: Any = None,
        groups: Any = None,
    ) -> Self:
        """Trains on `X` and `y`. `eval_set` lists `(X, y)`, `(X, y, sample_weight)` or Datasets.

        `offset` is added to the margin: an array, or the name of a column of `X`. `init_model` is
        a model, an estimator or a file, to which `n_estimators` rounds are added. Rows that
        share one of `groups` are held out together.
        """
        given, earlier = self._given(y), self._earlier(init_model)
        data = self._dataset(X, y, sample_weight=sample_weight, offset=offset)
        sets = read_eval_set(eval_set, data, kind=self._dataset)
        self.model_ = self._fit(Request(data, self._choose_task, given, sets, earlier, groups))
        return self


class Regressor(RegressorMixin, _Predictor):  # type: ignore[misc]
    """Gradient-boosted trees that predict a number. `docs/parameters.md` lists the parameters."""

    _choose_task = staticmethod(Task.regression)

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        return self._scores(X, offset)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None
    ) -> NDArray[np.float64]:
        """A low and a high bound for each row, between which `coverage` of new targets fall."""
        intervals, centres = self._fitted()._intervals(), self.predict(X, offset=offset)
        reach = intervals.half_widths(X, len(centres), coverage, self.n_jobs)
        return np.column_stack([centres - reach, centres + reach])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R², the coefficient of determination."""
        predictions = self.predict(X, offset=offset)
        return float(r2_score(dense(y), predictions, sample_weight=sample_weight))


class Classifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    """Gradient-boosted trees that predict a class. `docs/parameters.md` lists the parameters."""

    _choose_task = staticmethod(Task.classification)

    @property
    def classes_(self) -> Any:
        """The labels; if `y` had several columns, the positions of those."""
        model = self._fitted()
        return np.arange(model._core.outputs()) if model.classes is None else model.classes

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """Each row's likeliest class; if `y` had several columns, a 0 or a 1 for each."""
        output, even = ("margin", 0.0) if self._lacks_probabilities() else ("response", 0.5)
        scores = self._scores(X, offset, output)
        if _is_multi_label(self.model_):
            return (scores > even).astype(np.int64)
        if scores.ndim == 2:
            return np.take(self.classes_, scores.argmax(axis=1))  # type: ignore[no-any-return]
        return np.take(self.classes_, scores > even)

    @if_probabilities
    def predict_proba(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """Each row's probability of each class, in the order of `classes_`."""
        scores = self._scores(X, offset)
        if scores.ndim == 2:
            return scores
        both = np.empty((len(scores), 2))
        both[:, 0], both[:, 1] = 1 - scores, scores
        return both

    def _objective_name(self) -> Any:
        objective = self.model_.objective if self.__sklearn_is_fitted__() else self.objective
        return getattr(objective, "name", objective)

    def _lacks_probabilities(self) -> bool:
        name = self._objective_name()
        return callable(name) or name in WITHOUT_PROBABILITIES

    # Some of scikit-learn prefers it to `predict_proba`, so it is only there in place of that.
    @available_if(_lacks_probabilities)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """Each row's margins: with two classes only one, which is positive for the second."""
        margins = self._scores(X, offset, "margin")
        is_pair = margins.shape[1:] == (2,) and not _is_multi_label(self.model_)
        return margins[:, 1] - margins[:, 0] if is_pair else margins

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The accuracy."""
        return float(accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight))

    @classmethod
    def _can_hold(cls, model: Model) -> bool:
        return model.classes is not None or _is_multi_label(model)


class Ranker(_Boosted):
    """Gradient-boosted trees that order the rows of each query. Higher scores come first."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        qid: Any = None,
        offset: Any = None,
        eval_set: Sequence[Any] | None = None,
        eval_qid: Sequence[Any] | None = None,
        init_model: Any = None,
        groups: Any = None,
    ) -> Self:
        """As for `Regressor`. `qid` is each row's query, or the name of the column that holds it.

        The sets in `eval_set` have that column too, or their queries are listed in `eval_qid`.
        """
        given, earlier = self._given(y), self._earlier(init_model)
        data = self._dataset(X, y, sample_weight=sample_weight, offset=offset, qid=qid)
        sets = read_eval_set(eval_set, data, eval_qid, self._dataset)
        if (
            earlier
            and self.objective is None
            and own_objective(earlier) not in names_for("relevance")
        ):
            given["objective"] = "ndcg"
        self.model_ = self._fit(Request(data, Task.ranking, given, sets, earlier, groups))
        return self

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        return self._scores(X, offset)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None, offset: Any = None
    ) -> float:
        """The mean NDCG of the queries. `qid` may be left out if a column held it in training."""
        qid = self._fitted()._notes.get("qid_column") if qid is None else qid
        data = Dataset(X, y, sample_weight=sample_weight, qid=qid)
        task = Task(NDCG(ndcg_exp_gain=self.ndcg_exp_gain is not False))
        rows = Rows(data.y, task.encode(data.y), data.weights, None, data.queries)
        score = Judge(task, ["ndcg"]).for_margins(rows, None)
        return score(self.predict(X, offset=offset)[data.kept_rows])[0]


# Pickles name the classes, so they name them by their public paths.
Regressor.__module__ = Classifier.__module__ = Ranker.__module__ = "hedgerow"
