"""Objectives and metrics in scikit-learn's form, as `train` takes them."""

import inspect
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from .dmatrix import DMatrix
from .objective import Objective


def _weights(data: DMatrix) -> dict[str, Any]:
    weights = data.get_weight()
    return {"sample_weight": weights} if weights.size else {}


def objective(function: Any) -> Any:
    """From `function(y_true, margins)`; None if it is only a name."""
    if not callable(function) or isinstance(function, Objective):
        return function if callable(function) else None
    takes_weights = "sample_weight" in inspect.signature(function).parameters

    def call(margins: Any, data: DMatrix) -> Any:
        if (weights := _weights(data)) and not takes_weights:
            raise ValueError("the rows have weights, so the objective must take `sample_weight`")
        return function(data.get_label(), margins, **weights)

    return call


def metrics(wanted: Any, *, is_by_group: bool) -> Callable[..., Any] | None:
    """From the functions `(y_true, predictions)` in an `eval_metric`; None if it has none."""
    wanted = wanted if isinstance(wanted, list | tuple) else [] if wanted is None else [wanted]
    if not all(isinstance(metric, str) or callable(metric) for metric in wanted):
        raise TypeError(f"`eval_metric` must be a name, a function or a list of them: {wanted}")
    functions, judge = list(filter(callable, wanted)), _by_group if is_by_group else _whole

    def call(predictions: Any, data: DMatrix) -> list[tuple[str, float]]:
        return [(getattr(f, "func", f).__name__, judge(f, predictions, data)) for f in functions]

    return call if functions else None


def _whole(function: Any, predictions: Any, data: DMatrix) -> Any:
    return function(data.get_label(), predictions, **_weights(data))


def _by_group(function: Any, predictions: Any, data: DMatrix) -> Any:
    """As in XGBoost, a group counts by its size, and one of a single row scores 1."""
    labels = data.get_label()
    scores = [
        function(labels[start:end], predictions[start:end]) if end - start > 1 else 1.0
        for start, end in pairwise(data.get_uint_info("group_ptr").tolist())
    ]
    return np.average(scores, weights=data.get_group())
