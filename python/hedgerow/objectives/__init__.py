"""The losses that trees are fitted to.

Each is written once, as NumPy formulas. The core runs traced copies of them, so no NumPy pass
sits in the boosting loop, but they work on real arrays too.
"""

from collections.abc import Mapping
from typing import Any

from .base import LabelKind, Objective
from .classification import Exponential, Focal, Hinge, Logistic, LogisticRaw, Softmax
from .custom import from_loss
from .ranking import MAP, NDCG, Pairwise
from .regression import (
    AbsoluteError,
    Expectile,
    Gamma,
    Huber,
    Poisson,
    Quantile,
    SquaredError,
    SquaredLogError,
    Tweedie,
)
from .survival import AFT, Cox

__all__ = [
    "AFT",
    "MAP",
    "NDCG",
    "AbsoluteError",
    "Cox",
    "Expectile",
    "Exponential",
    "Focal",
    "Gamma",
    "Hinge",
    "Huber",
    "Logistic",
    "LogisticRaw",
    "Objective",
    "Pairwise",
    "Poisson",
    "Quantile",
    "Softmax",
    "SquaredError",
    "SquaredLogError",
    "Tweedie",
    "from_loss",
]

_BUILT_IN: list[type[Objective]] = [
    *(SquaredError, SquaredLogError, AbsoluteError, Huber, Quantile, Expectile),
    *(Poisson, Gamma, Tweedie),
    *(Logistic, LogisticRaw, Hinge, Exponential, Focal, Softmax, Cox, AFT, NDCG, MAP, Pairwise),
]
OBJECTIVES = {kind.name: kind for kind in _BUILT_IN}


def names_for(labels: LabelKind) -> list[str]:
    """Of the objectives that take such labels."""
    return [name for name, kind in OBJECTIVES.items() if kind.labels == labels]


def parameters_of(name: str) -> list[str]:
    return list(getattr(OBJECTIVES[name], "__dataclass_fields__", ()))


def configured(name: str, params: Mapping[str, Any]) -> Objective:
    """The objective of that name, with those of the parameters that are its own."""
    return OBJECTIVES[name](**{own: params[own] for own in parameters_of(name) if own in params})
