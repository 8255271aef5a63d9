"""Training and scoring on Dask arrays and data frames.

Each worker bins its own partitions and runs the ordinary trainer on them: that is a `member`.
Members pool their sums over a `link`. A `crew` of them is driven from the client, where callbacks
run, and is rebuilt if a worker is lost.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .dataset import Dataset
from .scoring import predict
from .training import train

if TYPE_CHECKING:
    from .estimators import Classifier, Ranker, Regressor

__all__ = ["Classifier", "Dataset", "Ranker", "Regressor", "predict", "train"]


def __getattr__(name: str) -> object:
    """The estimators. A worker has no use for scikit-learn, which takes a second to import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".estimators", __name__), name)
