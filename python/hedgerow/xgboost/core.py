"""The names that XGBoost keeps in `core`."""

from typing import Any

from .booster import Booster
from .config import build_info
from .dmatrix import DMatrix, QuantileDMatrix
from .errors import XGBoostError, unsupported

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "XGBoostError",
    "build_info",
]


class DataIter:
    """Not supported."""

    def __init__(self, *_: Any, **__: Any) -> None:
        unsupported("DataIter", "join the batches and pass them to DMatrix")


class ExtMemQuantileDMatrix(DMatrix):
    """Not supported."""

    def __init__(self, *_: Any, **__: Any) -> None:
        unsupported("ExtMemQuantileDMatrix", "use DMatrix, which holds its data in memory")
