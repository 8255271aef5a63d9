"""Going on from an earlier model: what it settles, and what must agree with it."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import trace
from ..importing import xgboost
from ..model import Model
from ..objectives import OBJECTIVES
from ..params import OF_OBJECTIVES
from ..storage.loading import load
from ..task import Task, resolve

# Our names for other libraries' objectives, where they differ.
_OURS = xgboost.OURS | {
    "regression": "squared_error",
    "regression_l1": "absolute_error",
    "binary": "logistic",
    "cross_entropy": "logistic",
    "multiclass": "softmax",
    "lambdarank": "ndcg",
}
# LightGBM's objectives of these names have settings that are not read from its files.
_UNSETTLED = ("huber", "quantile", "tweedie")
_IN_SCHEMA = ("missing", "on_unknown", "categorical_features")


def as_model(source: Any) -> Model:
    """From a Model, a fitted estimator, a path or bytes."""
    if isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
        return load(source)
    model = source._fitted() if hasattr(source, "_fitted") else source
    if not isinstance(model, Model):
        raise TypeError(
            "expected a Model, a fitted estimator, a path or bytes, got a "
            f"{type(source).__name__}; another library's model must be saved to a file first"
        )
    return model


def own_objective(model: Model) -> str | None:
    """The name that trains with a model's objective, if there is one."""
    name = _OURS.get(model.objective, model.objective)
    is_unsettled = name in _UNSETTLED and not OF_OBJECTIVES.intersection(model.params)
    return name if name in OBJECTIVES and not is_unsettled else None


def inherit(model: Model, given: Mapping[str, Any]) -> tuple[dict[str, Any], Task]:
    """Checked parameters with the model's objective and input contract, and the task."""
    if model._core.is_averaged():
        raise ValueError(
            "a LightGBM random forest averages its trees, so it cannot be trained further"
        )
    before = model.params | {"missing": model.schema.missing, "on_unknown": model.schema.on_unknown}
    for name in _IN_SCHEMA:
        if given.get(name, before.get(name)) != before.get(name):
            raise ValueError(f"{name} is {given[name]!r}, but the model has {before.get(name)!r}")
    kept = [*_IN_SCHEMA, "monotone_constraints", "interaction_constraints"]
    if given.get("objective", own := own_objective(model)) is None:
        raise ValueError(
            f"the model's objective, {model.objective!r}, must be passed as objective="
        )
    if given.get("objective", own) == own:
        kept, before["objective"] = [*kept, "objective", *OF_OBJECTIVES], own
    params = {n: before[n] for n in kept if before.get(n) is not None} | dict(given)
    objective, outputs = resolve(params, "squared_error"), model._core.outputs()
    width = 1 if model.classes is not None else max(1, outputs // objective.outputs)
    task = Task(objective, model.classes, width)
    require_link(model, task)
    return params, task


def require_link(model: Model, task: Task) -> None:
    objective, outputs = task.objective, model._core.outputs()
    margins = np.linspace(0.3, 1.3, outputs).tolist()
    theirs, ours = model._core.link().apply(margins), trace.of_margin(objective.link).apply(margins)
    is_alike = np.allclose(theirs, ours) or model.objective == "multi:softmax"
    if task.outputs != outputs or not is_alike:
        raise ValueError(f"{objective!r} does not have the outputs and the link of {model}")
