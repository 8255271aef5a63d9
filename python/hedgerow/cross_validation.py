"""Cross-validation. All folds share one set of bins, and advance together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .boosting.blend import trainer_for
from .boosting.progress import Progress
from .callbacks import all_callbacks
from .data.dataset import Dataset, require_dataset
from .data.folds import kept_folds, split
from .model import Model
from .params import check
from .task import Task


@dataclass(frozen=True)
class Result:
    #: Each metric's mean over the folds, after each round. A fold's own is in its model's history.
    history: dict[str, list[float]]
    #: The round at which early stopping stopped, or else the last metric's mean was best.
    best_n_estimators: int
    best_score: float
    #: Each row's prediction by the model that did not train on it, averaged if there are several;
    #: NaN if there is none.
    oof: NDArray[np.float64]
    #: One for each fold, of `best_n_estimators` rounds.
    models: list[Model]


def cv(
    data: Dataset,
    *,
    folds: Any = 5,
    groups: Any = None,
    stratified: bool | None = None,
    **params: Any,
) -> Result:
    """Trains and judges a model for each fold.

    `folds` is their number, a scikit-learn splitter, or a list of `(train, test)` row numbers.
    With a number, rows are shuffled, classes are `stratified`, and rows that share one of `groups`
    or a query stay together. The parameters are those of `train`.
    """
    given = require_dataset(data).with_settings(check(params, has_eval_set=True))
    if (rounds := given.get("n_estimators")) in (0, "auto"):
        raise ValueError(f"cv needs n_estimators of 1 or more, got {rounds!r}")
    if "cv" in given:
        raise ValueError("cv takes its splitter as folds=, not cv=")
    task, trainers, tests = Task.infer(given, data.y), [], []
    for train, test in kept_folds(data, split(data, task, folds, groups, stratified, given)):
        trainers.append(trainer_for(data, task, given, train))
        trainers[-1].watch(test)
        tests.append(test)
    if not trainers:
        raise ValueError("folds is empty")
    progress = Progress(trainers)
    progress.run(all_callbacks(trainers[0].params))
    *_, (name, scores) = progress.history[0].items()
    if not progress.best_rounds and np.isnan(scores).all():
        raise ValueError(f"{name} is not defined on some fold, so no round is best")
    find_best = np.nanargmax if progress.maximize[name] else np.nanargmin
    best = progress.best_rounds or int(find_best(scores)) + 1
    models = [trainer.snapshot(best) for trainer in trainers]
    oof = _out_of_fold(data, task, models, tests, given.get("n_jobs"))
    return Result(progress.history[0], best, scores[best - 1], oof, models)


def _out_of_fold(
    data: Dataset,
    task: Task,
    models: list[Model],
    tests: list[NDArray[np.uint32]],
    n_jobs: int | None,
) -> NDArray[np.float64]:
    sums, counts = np.zeros((len(data.all_y), task.outputs)), np.zeros((len(data.all_y), 1))
    for model, test in zip(models, tests, strict=True):
        rows, scores = data.kept_rows[test], data.predictions(model, task, test, n_jobs)
        sums[rows] += scores.reshape(len(rows), -1)
        counts[rows] += 1
    means = np.divide(sums, counts, np.full_like(sums, np.nan), where=counts > 0)
    return means[:, 0] if task.outputs == 1 else means
