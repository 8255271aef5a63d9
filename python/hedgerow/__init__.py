"""Gradient-boosted trees."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._core import __version__, instruction_set
from .model import Model
from .storage.loading import load

if TYPE_CHECKING:
    from . import callbacks, metrics, objectives
    from . import dask as dask
    from . import plot as plot
    from .cross_validation import cv
    from .data.dataset import Dataset
    from .estimators.boosted import Classifier, Ranker, Regressor
    from .estimators.cart import CARTClassifier, CARTRegressor
    from .explaining.explanation import Explanation
    from .training import refit, train

__all__ = [
    "CARTClassifier",
    "CARTRegressor",
    "Classifier",
    "Dataset",
    "Explanation",
    "Model",
    "Ranker",
    "Regressor",
    "__version__",
    "callbacks",
    "cv",
    "instruction_set",
    "load",
    "metrics",
    "objectives",
    "refit",
    "train",
]

# What serving does not need is imported on first use. scikit-learn alone takes a second.
_HOMES = {
    "CARTClassifier": "estimators.cart",
    "CARTRegressor": "estimators.cart",
    "Classifier": "estimators.boosted",
    "Dataset": "data.dataset",
    "Explanation": "explaining.explanation",
    "Ranker": "estimators.boosted",
    "Regressor": "estimators.boosted",
    "cv": "cross_validation",
    "refit": "training",
    "train": "training",
}


def __getattr__(name: str) -> object:
    # These need other packages, so `import *` leaves them out.
    if name not in __all__ and name not in ("dask", "plot"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f".{_HOMES.get(name, name)}", __name__)
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
