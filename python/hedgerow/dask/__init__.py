"""Training and scoring on Dask arrays and data frames.

Each worker bins its own partitions and runs the ordinary trainer on them: that is a `member`.
Members pool their sums over a `link`. A `crew` of them is driven from the client, where callbacks
run, and is rebuilt if a worker is lost.
"""

from .dataset import Dataset
from .estimators import Classifier, Ranker, Regressor
from .scoring import predict
from .training import train

__all__ = ["Classifier", "Dataset", "Ranker", "Regressor", "predict", "train"]
