"""XGBoost's interface to Dask, on `hedgerow.dask`."""

# By their full names, so that `import xgboost.dask` finds the same classes after `stand_in`.
from hedgerow.xgboost.dask.dmatrix import DaskDMatrix, DaskQuantileDMatrix
from hedgerow.xgboost.dask.scoring import inplace_predict, predict
from hedgerow.xgboost.dask.sklearn import (
    DaskXGBClassifier,
    DaskXGBRanker,
    DaskXGBRegressor,
    DaskXGBRFClassifier,
    DaskXGBRFRegressor,
)
from hedgerow.xgboost.dask.training import train

__all__ = [
    "DaskDMatrix",
    "DaskQuantileDMatrix",
    "DaskXGBClassifier",
    "DaskXGBRFClassifier",
    "DaskXGBRFRegressor",
    "DaskXGBRanker",
    "DaskXGBRegressor",
    "inplace_predict",
    "predict",
    "train",
]
