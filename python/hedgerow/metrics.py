"""The scores that validation sets are judged by."""

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from . import objectives
from .checks import suggestion
from .objectives.base import Objective, Values
from .trace import column

__all__ = ["METRICS", "Metric", "from_function"]

Judged: TypeAlias = Literal[
    "a number",
    "a probability",
    "class probabilities",
    "class scores",
    "a score",
    "one score",
    "a ranking",
    "a hazard",
    "a time",
    "anything",
]

_LEAST_PROBABILITY = 1e-16
#: What a metric may need of its labels.
DOMAINS: dict[str, Callable[[Values], Values]] = {
    "y > -1": lambda y: y > -1,
    "y ≥ 0": lambda y: y >= 0,
    "y > 0": lambda y: y > 0,
    "y ≠ 0": lambda y: y != 0,
    "0 ≤ y ≤ 1": lambda y: (y >= 0) & (y <= 1),
}


@dataclass(frozen=True)
class Metric:
    """`finish` applied to the weighted mean of `loss(y, prediction)`, a formula that is traced."""

    loss: Callable[[Values, Values], Values] | None
    #: The predictions that it makes sense for.
    judges: Judged = "anything"
    finish: Callable[[float], float] = float
    name: str = "metric"
    #: Whether higher is better.
    maximize: bool = False
    #: Whether `loss` takes the margin instead.
    takes_margin: bool = False
    #: A term of the loss that depends on `y` alone, which is worked out once.
    constant: Callable[[Values], Values] | None = None
    #: The labels that it is defined for, as a key of `DOMAINS`.
    needs: str | None = None
    #: In place of `loss`: a measure that the core has, or a function that is given arrays.
    measure: Any = None
    function: Callable[[Values, Values, Values, Values], float] | None = None

    def __post_init__(self) -> None:
        if not (callable(self.loss) or self.measure or self.function):
            raise TypeError(f"a Metric needs a formula loss(y, prediction), got {self.loss!r}")


def from_function(
    function: Callable[..., Any], *, name: str | None = None, maximize: bool | None = None
) -> Metric:
    """A metric that calls `function(y, predictions)` each round, with any `sample_weight`.

    A function with a parameter `qid` is also given a number for each row's query.
    Unless `maximize` says otherwise, higher is better if its name ends in `_score`.
    """
    name = name or getattr(getattr(function, "func", function), "__name__", "metric")
    parameters = inspect.signature(function).parameters
    takes_weights = "sample_weight" in parameters or any(
        p.kind == p.VAR_KEYWORD for p in parameters.values()
    )

    def call(y: Values, predictions: Values, weights: Values, queries: Values) -> float:
        extras = {"qid": queries} if "qid" in parameters else {}
        if weights is not None:
            if not takes_weights:
                raise TypeError(
                    f"the rows have weights, so the metric {name} must take sample_weight"
                )
            extras["sample_weight"] = weights
        score = function(y, predictions, **extras)
        if isinstance(score, tuple | str | None) or np.ndim(score):
            raise TypeError(f"the metric {name} must return one number, not {type(score).__name__}")
        return float(score)

    maximize = str(name).endswith("_score") if maximize is None else maximize
    return Metric(None, name=str(name), maximize=maximize, function=call)


def _surprise(probability: Values) -> Values:
    return -np.log(np.maximum(probability, _LEAST_PROBABILITY))


def _log_loss(y: Values, p: Values) -> Values:
    return y * _surprise(p) + (1 - y) * _surprise(1 - p)


def _multiclass_log_loss(y: Values, p: Values) -> Values:
    return _surprise(np.sum(y * p, axis=-1, keepdims=True))


def _multiclass_error(y: Values, p: Values) -> Values:
    return np.argmax(p, axis=-1, keepdims=True) != np.argmax(y, axis=-1, keepdims=True)


def _log_factorial(y: Values) -> Values:
    values, places = np.unique(y, return_inverse=True)
    return np.array([math.lgamma(value + 1) for value in values])[places]


def _is_within(y: Values, margin: Values) -> Values:
    return (column(y, 0) <= margin) & (margin <= column(y, 1))


def _error(threshold: float = 0.5) -> Metric:
    _require_share("the threshold of error", threshold)
    return Metric(
        lambda y, p: np.where(p > threshold, 1 - y, y), "a probability", needs="0 ≤ y ≤ 1"
    )


def _ams(share: float) -> Metric:
    _require_share("the share of ams", share)
    return Metric(None, "one score", maximize=True, measure={"ams": share}, needs="0 ≤ y ≤ 1")


def _require_share(what: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"{what} must be in [0, 1], got {value:g}")


def _tweedie(power: float) -> Metric:
    if not 1 <= power < 2:
        raise ValueError(f"the power of tweedie-nloglik must be in [1, 2), got {power:g}")
    return Metric(
        lambda y, p: objectives.Tweedie(power).loss(y, -_surprise(p)), "a number", needs="y ≥ 0"
    )


#: The metrics that take no setting.
METRICS = {
    "rmse": Metric(lambda y, p: np.square(p - y), "a number", math.sqrt),
    "rmsle": Metric(
        lambda y, p: np.square(np.log((1 + p) / (1 + y))), "a number", math.sqrt, needs="y > -1"
    ),
    "mae": Metric(lambda y, p: np.abs(p - y), "a number"),
    "mape": Metric(lambda y, p: np.abs((p - y) / y), "a number", needs="y ≠ 0"),
    "poisson-nloglik": Metric(
        lambda y, p: p + y * _surprise(p), "a number", constant=_log_factorial, needs="y ≥ 0"
    ),
    "gamma-nloglik": Metric(lambda y, p: y / p + np.log(p), "a number", needs="y ≥ 0"),
    "gamma-deviance": Metric(
        lambda y, p: 2 * (y / p - np.log(y / p) - 1), "a number", needs="y > 0"
    ),
    "logloss": Metric(_log_loss, "a probability", needs="0 ≤ y ≤ 1"),
    "error": _error(),
    "mlogloss": Metric(_multiclass_log_loss, "class probabilities"),
    "merror": Metric(_multiclass_error, "class scores"),
    "auc": Metric(None, "a score", maximize=True, measure="auc", needs="0 ≤ y ≤ 1"),
    "aucpr": Metric(None, "a score", maximize=True, measure="aucpr", needs="0 ≤ y ≤ 1"),
    "cox-nloglik": Metric(None, "a hazard", measure="cox"),
    "interval-regression-accuracy": Metric(_is_within, "a time", maximize=True, takes_margin=True),
}
# These take their settings from an objective of the kind, or else its defaults.
_OF_OBJECTIVE: dict[str, tuple[type[Objective], Callable[[Any], Metric]]] = {
    "mphe": (objectives.Huber, lambda huber: Metric(huber.loss, "a number")),
    "quantile": (objectives.Quantile, lambda quantile: Metric(quantile.loss, "a number")),
    "expectile": (
        objectives.Expectile,
        lambda e: Metric(e.loss, "a number", lambda half: 2 * half),
    ),
    "tweedie-nloglik": (
        objectives.Tweedie,
        lambda tweedie: _tweedie(tweedie.tweedie_variance_power),
    ),
    "aft-nloglik": (objectives.AFT, lambda aft: Metric(aft.loss, "a time", takes_margin=True)),
}
# These take a number after an @.
_AT: dict[str, Callable[[float], Metric]] = {
    "error": _error,
    "tweedie-nloglik": _tweedie,
    "ams": _ams,
}
_RANKING = re.compile(r"(ndcg|map|pre|precision)(?:@([1-9]\d{0,9}))?(-?)")
NAMES = list(dict.fromkeys([*METRICS, *_OF_OBJECTIVE, "ams@0.15", "ndcg", "map", "pre", "loss"]))


def resolve(metric: str | Metric | Callable[..., Any], objective: Objective) -> Metric:
    if not isinstance(metric, str):
        return metric if isinstance(metric, Metric) else from_function(metric)
    return replace(_by_name(metric.replace("_", "-"), objective), name=metric)


def _by_name(name: str, objective: Objective) -> Metric:
    stem, _, setting = name.partition("@")
    if name in METRICS:
        return METRICS[name]
    if name == "loss":
        return Metric(objective.loss, takes_margin=True)
    if name in _OF_OBJECTIVE:
        kind, make = _OF_OBJECTIVE[name]
        return make(objective if isinstance(objective, kind) else kind())
    if stem in _AT and re.fullmatch(r"-?\d*\.?\d+(e-?\d+)?", setting):
        return _AT[stem](float(setting))
    if not (match := _RANKING.fullmatch(name)):
        raise ValueError(f"eval_metric cannot be {name!r}; {suggestion(name, NAMES)}")
    relevance = {
        "kind": "precision" if match[1] == "pre" else match[1],
        "top": match[2] and int(match[2]),
        "if_empty": 0 if match[3] else 1,
        "is_exponential": getattr(objective, "ndcg_exp_gain", True),
    }
    return Metric(None, "a ranking", maximize=True, measure={"relevance": relevance})
