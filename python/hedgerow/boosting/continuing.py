"""Going on from an earlier model: what it settles, and what must agree with it."""

import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import trace
from ..importing import xgboost
from ..model import Model
from ..objectives import OBJECTIVES
from ..params import OF_OBJECTIVES, OF_READING
from ..storage.loading import load
from ..task import Task, resolve
from .trainer import Trainer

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


def go_on(model: Model, given: Mapping[str, Any]) -> tuple[dict[str, Any], Task]:
    """`inherit`, for adding rounds to the model."""
    for name in ("blend", "target_statistics", "pair_statistics"):
        if given.get(name):
            raise ValueError(f"{name} cannot be used with init_model; leave it out")
    if given.get("base_score", start := model.params.get("base_score")) != start:
        raise ValueError(f"base_score is {given['base_score']}, but the model has {start}")
    return inherit(model, given)


def inherit(model: Model, given: Mapping[str, Any]) -> tuple[dict[str, Any], Task]:
    """Checked parameters with the model's objective and input contract, and the task."""
    if model._core.is_averaged():
        raise ValueError(
            "a LightGBM random forest averages its trees, so it cannot be trained further"
        )
    before = model.params | {"missing": model.schema.missing, "on_unknown": model.schema.on_unknown}
    for name in OF_READING:
        if given.get(name, before.get(name)) != before.get(name):
            raise ValueError(f"{name} is {given[name]!r}, but the model has {before.get(name)!r}")
    kept = [*OF_READING, "monotone_constraints", "interaction_constraints"]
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


def carry_history(earlier: Model, trainer: Trainer) -> None:
    """Goes on with the earlier scores if these sets repeat the last, so early stopping does too."""
    before = earlier._history_until(earlier.n_rounds)
    if list(map(list, before)) != list(map(list, trainer.history)):
        return
    if all(
        # DART's scores are rounded differently when they are worked out afresh.
        scores[name] and math.isclose(scores[name][-1], score, rel_tol=1e-9)
        for scores, present in zip(before, trainer.present_scores(), strict=True)
        for name, score in present.items()
    ):
        trainer.history, trainer.history_start = before, earlier._history_start()
