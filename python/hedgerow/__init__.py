"""Gradient-boosted trees."""

from typing import TYPE_CHECKING

from . import metrics, objectives
from ._core import __version__, instruction_set
from .dataset import Dataset
from .model import Model, load
from .training import train

if TYPE_CHECKING:
    from .estimators import Classifier, Regressor

__all__ = [
    "Classifier",
    "Dataset",
    "Model",
    "Regressor",
    "__version__",
    "instruction_set",
    "load",
    "metrics",
    "objectives",
    "train",
]


def __getattr__(name: str) -> object:
    # scikit-learn takes a second to import, and serving does not need it.
    if name in ("Classifier", "Regressor"):
        from . import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
