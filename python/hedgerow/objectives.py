"""The losses that trees are fitted to.

Each is written once, as NumPy formulas. The core runs traced copies of them, so no NumPy pass
sits in the boosting loop, but they work on real arrays too.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

__all__ = ["Logistic", "Objective", "Softmax", "SquaredError"]

# An array, or the tracer's stand-in for one.
Values: TypeAlias = Any
LabelKind: TypeAlias = Literal["numbers", "probabilities", "classes"]

# Keeps a leaf weight finite when every row in the leaf is certain.
_LEAST_HESSIAN = 1e-16
# Keeps the intercept finite when a class is absent.
_LEAST_SHARE = 1e-15


class Objective(ABC):
    """A loss, given by its first two derivatives with respect to the margin."""

    name = "custom"
    #: What `y` holds. Classes reach the formulas one-hot, with a column for each.
    labels: LabelKind = "numbers"
    default_metric: str | None = None

    @abstractmethod
    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        """The gradient and the Hessian."""

    def link(self, margin: Values) -> Values:
        """The prediction for a margin."""
        return margin

    def intercept(self, mean: Values) -> Values:
        """The best constant margin, given the weighted mean of `y`."""
        return mean

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class SquaredError(Objective):
    """½(y − margin)². The ½ makes the Hessian 1, as in XGBoost."""

    name = "squared_error"
    default_metric = "rmse"

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        return margin - y, 1.0


class Logistic(Objective):
    """−y·ln p − (1 − y)·ln(1 − p), where p = 1/(1 + exp(−margin)) and 0 ≤ y ≤ 1."""

    name = "logistic"
    labels = "probabilities"
    default_metric = "logloss"

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        p = self.link(margin)
        return p - y, np.maximum(p * (1 - p), _LEAST_HESSIAN)

    def link(self, margin: Values) -> Values:
        return 1 / (1 + np.exp(-margin))

    def intercept(self, mean: Values) -> Values:
        return np.log(np.maximum(mean, _LEAST_SHARE) / np.maximum(1 - mean, _LEAST_SHARE))


class Softmax(Objective):
    """−ln p of the true class, where p is proportional to exp(margin).

    As in XGBoost the Hessian is twice the true diagonal, which bounds the full matrix.
    """

    name = "softmax"
    labels = "classes"
    default_metric = "mlogloss"

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        p = self.link(margin)
        return p - y, np.maximum(2 * p * (1 - p), _LEAST_HESSIAN)

    def link(self, margin: Values) -> Values:
        odds = np.exp(margin - np.max(margin, axis=-1, keepdims=True))
        return odds / np.sum(odds, axis=-1, keepdims=True)

    def intercept(self, mean: Values) -> Values:
        return np.log(np.maximum(mean, _LEAST_SHARE))


class Function(Objective):
    """A plain function `(y, margin) -> (gradient, hessian)`, called on arrays each round."""

    name = "function"

    def __init__(self, function: Callable[[Values, Values], tuple[Values, Values]]) -> None:
        self._function = function

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        return self._function(y, margin)

    def intercept(self, mean: Values) -> Values:
        return 0.0


OBJECTIVES = {objective.name: objective for objective in (SquaredError(), Logistic(), Softmax())}


def resolve(objective: str | Objective | Callable[..., Any]) -> Objective:
    """The objective that a checked `objective` parameter stands for."""
    if isinstance(objective, str):
        return OBJECTIVES[objective]
    return objective if isinstance(objective, Objective) else Function(objective)
