"""XGBoost's objectives and metrics, as native ones."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import metrics
from ..importing.xgboost import OURS
from ..metrics import Metric
from ..objectives import LogisticRaw, Objective, Softmax, configured
from ..objectives.base import Values
from ..task import Task
from .errors import XGBoostError

_SCALED = ("reg:squarederror", "reg:linear", "reg:logistic", "reg:gamma", "binary:logi")
# These metrics take their settings from an objective, even if another is trained.
_SETTLED_BY = {"mphe": "huber", "quantile": "quantile", "expectile": "expectile", "ndcg": "ndcg"}


class _CentredSoftmax(Softmax):
    """With XGBoost's intercepts, which give the same probabilities."""

    def __init__(self, count: int) -> None:
        self._count = count

    def intercept(self, mean: Values) -> Values:
        logs = np.log(mean + 1e-6)
        return logs - np.sum(logs, axis=-1, keepdims=True) / self._count


class _RawLogistic(LogisticRaw):
    def intercept(self, mean: Values) -> Values:
        """XGBoost starts from the mean itself, not from its log odds."""
        return mean


class ClassMargins(Softmax):
    """For `num_class` beside a caller's own objective and `reg:squarederror`, which has no link."""

    default_metric = "merror"

    def link(self, margin: Values) -> Values:
        return margin


@dataclass(frozen=True)
class _Task(Task):
    def offers(self) -> list[str]:
        """XGBoost lets `error` and `logloss` judge any number."""
        offered = super().offers()
        return offered + ["a probability"] * ("a number" in offered)


def objective_name(settings: dict[str, Any]) -> str:
    usual = "multi:softmax" if settings.get("num_class", 0) > 1 else "reg:squarederror"
    return str(settings.get("objective", usual))


def takes_scale(settings: dict[str, Any]) -> bool:
    """Whether `scale_pos_weight` applies."""
    return objective_name(settings).startswith(_SCALED)


def _configured(name: str, settings: dict[str, Any]) -> Objective:
    if not settings.get("lambdarank_unbiased"):
        settings = {n: value for n, value in settings.items() if n != "lambdarank_bias_norm"}
    return configured(name, settings)


def objective_of(settings: dict[str, Any]) -> Objective:
    name, count = OURS[objective_name(settings)], settings.get("num_class", 0)
    if name == "softmax":
        return _CentredSoftmax(count)
    if name == "squared_error" and count > 1:
        return ClassMargins()
    return _RawLogistic() if name == "logistic_raw" else _configured(name, settings)


def task_of(settings: dict[str, Any], width: int) -> Task:
    """For labels of so many columns."""
    objective, count = objective_of(settings), settings.get("num_class", 0)
    name = objective_name(settings)
    if (objective.labels == "classes") != (count > 1):
        raise XGBoostError(
            f"num_class is {count}, which does not fit objective={name!r}: "
            "multi:softprob and multi:softmax need 2 or more, and the others none"
        )
    if objective.name in ("quantile", "expectile") and f"{objective.name}_alpha" not in settings:
        raise XGBoostError(f"objective={name!r} needs {objective.name}_alpha")
    if width > 1 and (objective.outputs > 1 or objective.labels in ("classes", "relevance")):
        raise XGBoostError(f"objective={name!r} takes one column of labels, got {width}")
    return _Task(objective, np.arange(count) if count > 1 else None, width)


def metrics_of(settings: dict[str, Any], objective: Objective) -> list[Metric]:
    """Those that are asked for, or else the objective's own."""
    default = {
        "logistic_raw": "logloss",
        "tweedie": f"tweedie-nloglik@{settings.get('tweedie_variance_power', 1.5):g}",
    }.get(objective.name, objective.default_metric)
    default = "rmse" if objective_name(settings) == "reg:logistic" else default
    names = settings.get("eval_metric") or [default]
    unasked = settings.get("default_metric") if settings.get("eval_metric") else default
    uncut = "ndcg" if unasked == "ndcg" else None
    return [(_metric if name == uncut else _cut_off)(name, settings, objective) for name in names]


def _cut_off(name: str, settings: dict[str, Any], objective: Objective) -> Metric:
    """In XGBoost, a ranking metric without `@k` judges 32 rows, except for a default `ndcg`."""
    meant = re.sub(r"^(ndcg|map|pre)(-?)$", r"\1@32\2", name)
    metric = _metric(meant, settings, objective)
    return metric if meant == name else replace(metric, name=name)


def _metric(name: str, settings: dict[str, Any], objective: Objective) -> Metric:
    if name == "logloss" and objective.name == "logistic_raw":
        return replace(metrics.resolve("loss", objective), name=name)
    return metrics.resolve(name, _settler(name, settings) or objective)


def _settler(metric: str, settings: dict[str, Any]) -> Objective | None:
    name = _SETTLED_BY.get(metric.partition("@")[0].rstrip("-"))
    return None if name is None else _configured(name, settings)


def settings_in_use(settings: dict[str, Any], objective: Objective) -> list[str]:
    """Of those that only some objectives have."""
    users = [objective, *(_settler(name, settings) for name in settings.get("eval_metric", ()))]
    used = [name for user in users if user for name in user.params]
    return used + ["scale_pos_weight"] * (
        takes_scale(settings) or settings.get("scale_pos_weight") == 1
    )
