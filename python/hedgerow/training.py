"""The boosting loop."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .dataset import Dataset
from .inputs.labels import Vector
from .model import Model
from .params import check
from .task import Task
from .trainer import Trainer


def train(data: Dataset, *, eval_set: Sequence[Any] | None = None, **params: Any) -> Model:
    """Fits a model.

    `eval_set` lists validation sets, each a Dataset, `(X, y)` or `(X, y, sample_weight)`.
    The parameters are those of `hedgerow.params.Params`.
    """
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a Dataset, got a {type(data).__name__}; use Dataset(X, y)")
    return fit(data, Task.infer, params, eval_set)


def fit(
    data: Dataset,
    choose_task: Callable[[Any, Vector], Task],
    params: Mapping[str, Any],
    eval_set: Sequence[Any] | None,
) -> Model:
    validation_sets = _read_eval_set(eval_set)
    given = data.with_settings(check(params, has_eval_set=bool(validation_sets)))
    for other in validation_sets:
        other.require_settings(given)
    trainer = Trainer(data, choose_task(given.get("objective"), data.y), given, validation_sets)
    model = trainer.snapshot(_boost(trainer))
    if data.weights is not None and data.weights.mean() < 1:
        _warn_if_too_light(trainer.first_cover(), given)
    return model


def _boost(trainer: Trainer) -> int:
    """Trains until it is time to stop, and returns the number of rounds to keep."""
    most, patience = trainer.params["n_estimators"], trainer.params["early_stopping_rounds"]
    if patience is None:
        while trainer.rounds < most:
            trainer.advance(most - trainer.rounds)
        return trainer.rounds
    *_, scores = trainer.history[-1].values()
    best = 0
    while (seen := trainer.rounds) < (last := min(most, max(best, 1) + patience)):
        trainer.advance(last - seen)
        for rounds, score in enumerate(scores[seen:], start=seen + 1):
            if best == 0 or score < scores[best - 1]:
                best = rounds
    return best


def _read_eval_set(eval_set: Sequence[Any] | None) -> list[Dataset]:
    if eval_set is None:
        return []
    if not isinstance(eval_set, list | tuple) or not all(map(_is_validation_set, eval_set)):
        raise TypeError(
            "eval_set must be a list of Datasets, (X, y) or (X, y, sample_weight), "
            "such as eval_set=[(X_val, y_val)]"
        )
    return [
        item if isinstance(item, Dataset) else Dataset(*item[:2], sample_weight=(*item, None)[2])
        for item in eval_set
    ]


def _is_validation_set(item: object) -> bool:
    return isinstance(item, Dataset) or (isinstance(item, tuple | list) and len(item) in (2, 3))


def _warn_if_too_light(root_cover: float, given: Mapping[str, Any]) -> None:
    least = given.get("min_child_weight", 0)
    if root_cover < 2 * least:
        warnings.warn(
            f"no split can pass min_child_weight={least:g}: the Hessians of all rows, times their "
            f"sample_weight, sum to {root_cover:g}",
            stacklevel=4,
        )
