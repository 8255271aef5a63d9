"""Gradient-boosted trees."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._core import __version__, instruction_set
from .loading import load
from .model import Model

if TYPE_CHECKING:
    from . import metrics, objectives
    from . import plot as plot
    from .dataset import Dataset
    from .estimators import Classifier, Regressor
    from .explaining.explanation import Explanation
    from .training import train

__all__ = [
    "Classifier",
    "Dataset",
    "Explanation",
    "Model",
    "Regressor",
    "__version__",
    "instruction_set",
    "load",
    "metrics",
    "objectives",
    "train",
]

# What serving does not need is imported on first use. scikit-learn alone takes a second.
_HOMES = {
    "Classifier": "estimators",
    "Dataset": "dataset",
    "Explanation": "explaining.explanation",
    "Regressor": "estimators",
    "train": "training",
}


def __getattr__(name: str) -> object:
    # `plot` needs matplotlib, so `import *` leaves it out.
    if name not in __all__ and name != "plot":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f".{_HOMES.get(name, name)}", __name__)
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
