"""One unshrunk decision tree: a single round of squared error, with no regularisation.

On one-hot labels with vector leaves, that loss's gain is the fall in Gini impurity.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from ..boosting.request import ChooseTask, Request
from ..checks import Integer
from ..data.dataset import Dataset
from ..model import Model
from ..objectives.classification import Gini
from ..task import Task
from ..training import fit
from .fitted import Fitted, parameters
from .tree_text import lines, node_statistics

_ONE_PLAIN_TREE = {
    "n_estimators": 1,
    "learning_rate": 1,
    "reg_lambda": 0,
    "min_child_weight": 0,
    "tree_method": "exact",
    "multi_strategy": "multi_output_tree",
    "grow_policy": "lossguide",
    "cat_smooth": 0,
    "max_cat_to_onehot": 1,
    "max_cat_threshold": 2**31 - 1,
}


@parameters
class _TreeParams:
    """As in `docs/parameters.md`, except that the depth has no limit by default."""

    max_depth: int | None = None
    max_leaves: int | None = None
    min_samples_leaf: int | None = None
    gamma: float | None = None
    interaction_constraints: Any = None
    missing: float | None = None
    categorical_features: Any = None
    on_unknown: str | None = None
    n_jobs: int | None = None


@parameters
class _RegressorParams(_TreeParams):
    # A classifier has none: shares that sum to 1 cannot all rise together.
    monotone_constraints: Any = None


class _Tree(_TreeParams, Fitted):
    _choose_task: ChooseTask
    _objective: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data = Dataset(X, y, sample_weight=sample_weight)
        params = self._given(y) | _ONE_PLAIN_TREE | {"objective": self._objective}
        if self.max_depth is None:
            params["max_depth"] = 0
        model = fit(Request(data, self._choose_task, params, (), None, None))
        self.model_ = model._with_notes(node_statistics(model, data, self.n_jobs))
        return self

    def to_text(self, max_depth: int | None = None) -> str:
        """The tree, a node to a line, with each node's training rows, impurity and prediction."""
        depth = None if max_depth is None else Integer(0)("max_depth", max_depth)
        return "\n".join(lines(self._fitted(), depth))

    @classmethod
    def _can_hold(cls, model: Model) -> bool:
        return "impurity" in model._notes and (model.classes is None) == (cls._objective is None)


class CARTRegressor(RegressorMixin, _RegressorParams, _Tree):  # type: ignore[misc]
    """A regression tree. Its impurity is the variance, averaged over outputs."""

    _choose_task, _objective = staticmethod(Task.regression), None

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self._scores(X, None)


class CARTClassifier(ClassifierMixin, _Tree):  # type: ignore[misc]
    """A classification tree, grown by Gini impurity."""

    _choose_task, _objective = staticmethod(Task.classification), Gini()

    @property
    def classes_(self) -> Any:
        return self._fitted().classes

    def predict(self, X: Any) -> NDArray[Any]:
        shares = self.predict_proba(X)
        return np.take(self.classes_, shares.argmax(axis=1))  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The share of each class in each row's leaf."""
        return self._scores(X, None)


# Pickles name the classes, so they name them by their public paths.
CARTRegressor.__module__ = CARTClassifier.__module__ = "hedgerow"
