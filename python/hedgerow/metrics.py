"""The scores that validation sets are judged by. Lower is better for all of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .objectives import Values

__all__ = ["METRICS", "Metric"]

_LEAST_PROBABILITY = 1e-16


@dataclass(frozen=True)
class Metric:
    """`finish` applied to the weighted mean of `loss(y, prediction)`."""

    loss: Callable[[Values, Values], Values]
    #: The predictions that it makes sense for.
    judges: Literal["a number", "a probability", "class probabilities", "class scores"]
    finish: Callable[[float], float] = float


def _surprise(probability: Values) -> Values:
    return -np.log(np.maximum(probability, _LEAST_PROBABILITY))


def _log_loss(y: Values, p: Values) -> Values:
    return y * _surprise(p) + (1 - y) * _surprise(1 - p)


def _multiclass_log_loss(y: Values, p: Values) -> Values:
    return _surprise(np.sum(y * p, axis=-1, keepdims=True))


def _multiclass_error(y: Values, p: Values) -> Values:
    return np.argmax(p, axis=-1, keepdims=True) != np.argmax(y, axis=-1, keepdims=True)


METRICS = {
    "rmse": Metric(lambda y, p: np.square(p - y), "a number", math.sqrt),
    "mae": Metric(lambda y, p: np.abs(p - y), "a number"),
    "logloss": Metric(_log_loss, "a probability"),
    "error": Metric(lambda y, p: np.where(p > 0.5, 1 - y, y), "a probability"),
    "mlogloss": Metric(_multiclass_log_loss, "class probabilities"),
    "merror": Metric(_multiclass_error, "class scores"),
}
