"""The names that XGBoost keeps in `core`."""

from .booster import Booster
from .config import build_info
from .dmatrix import DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix
from .dmatrix.batches import DataIter
from .errors import XGBoostError

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "XGBoostError",
    "build_info",
]
