"""The names that XGBoost keeps in `core`."""

from .batches import DataIter
from .booster import Booster
from .config import build_info
from .dmatrix import DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix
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
