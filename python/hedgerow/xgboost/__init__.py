"""XGBoost's Python interface: `from hedgerow import xgboost as xgb`.

It only translates names, defaults and shapes. `docs/migrating.md` lists the differences.
The modules that XGBoost has keep its names. `dmatrix` holds the data and `booster` the model, and
`parameters` and `tasks` translate the settings.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from . import callback, collective, config, core, interpret, objective, tracker, training
from .config import XGBOOST_VERSION, build_info, config_context, get_config, set_config
from .core import Booster, DataIter, DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix, XGBoostError
from .plotting import plot_importance, plot_tree, to_graphviz
from .tracker import RabitTracker
from .training import cv, train

if TYPE_CHECKING:
    from . import sklearn
    from .sklearn import (
        XGBClassifier,
        XGBModel,
        XGBRanker,
        XGBRegressor,
        XGBRFClassifier,
        XGBRFRegressor,
    )

#: The release of XGBoost that this follows, which other packages check.
__version__ = ".".join(map(str, XGBOOST_VERSION))

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "RabitTracker",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
    "XGBoostError",
    "build_info",
    "callback",
    "collective",
    "config",
    "config_context",
    "core",
    "cv",
    "get_config",
    "interpret",
    "objective",
    "plot_importance",
    "plot_tree",
    "set_config",
    "sklearn",
    "stand_in",
    "to_graphviz",
    "tracker",
    "train",
    "training",
]


def stand_in() -> None:
    """Makes `import xgboost` give this package, for libraries that check for XGBoost's classes."""
    if sys.modules.setdefault("xgboost", sys.modules[__name__]) is not sys.modules[__name__]:
        raise RuntimeError("XGBoost itself is already imported; call stand_in() before that")
    import_module(".sklearn", __name__)
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{__name__}."):
            sys.modules[name.removeprefix("hedgerow.")] = module


def __getattr__(name: str) -> object:
    """These are imported on first use: scikit-learn takes a second, and Dask is optional."""
    if name == "dask":
        return import_module(".dask", __name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(".sklearn", __name__)
    globals()[name] = module if name == "sklearn" else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
