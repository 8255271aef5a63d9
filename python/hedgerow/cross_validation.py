"""Cross-validation. All folds share one set of bins, and advance together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .callbacks import all_callbacks
from .checks import Integer
from .dataset import Dataset
from .inputs.labels import Vector
from .model import Model
from .params import check
from .progress import Progress
from .task import Task
from .trainer import Trainer
from .training import require_dataset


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
    if given.get("n_estimators") == 0:
        raise ValueError("cv needs n_estimators of 1 or more")
    task, trainers, tests = Task.infer(given, data.y), [], []
    for train, test in _kept_folds(data, _split(data, task, folds, groups, stratified, given)):
        trainers.append(Trainer(data, task, given, is_training=train))
        tests.append(np.flatnonzero(test).astype(np.uint32))
        trainers[-1].watch(tests[-1])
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


def _split(
    data: Dataset, task: Task, folds: Any, groups: Any, stratified: bool | None, given: Any
) -> Iterable[Any]:
    """The folds, as the caller's row numbers."""
    rows = len(data.all_y)
    is_splitter = hasattr(folds, "split")
    if isinstance(folds, str) or not (is_splitter or isinstance(folds, Integral | Iterable)):
        raise TypeError(f"folds must be a number, a splitter or a list, got {folds!r}")
    if groups is not None:
        if not (is_splitter or isinstance(folds, Integral)):
            raise ValueError("groups has no effect when folds is a list; leave it out")
        (vector := Vector.read("groups", groups, rows)).require_present()
        groups = vector.values
    elif data.queries is not None:
        groups = np.zeros(rows, np.uint32)
        groups[data.kept_rows] = data.queries
    if not isinstance(folds, Integral):
        if stratified is not None:
            raise ValueError("stratified has no effect unless folds is a number; leave it out")
        return list(folds.split(np.empty((rows, 1)), data.all_y, groups) if is_splitter else folds)

    from sklearn import model_selection

    if stratified and task.classes is None:
        raise ValueError("stratified folds need classes")
    is_stratified = task.classes is not None and stratified is not False
    kind = getattr(
        model_selection, "Stratified" * is_stratified + "Group" * (groups is not None) + "KFold"
    )
    splitter = kind(
        Integer(2)("folds", folds), shuffle=True, random_state=given.get("random_state", 0) % 2**32
    )
    kept = data.kept_rows
    parts = splitter.split(kept, task.encode(data.y), None if groups is None else groups[kept])
    return [(kept[train], kept[test]) for train, test in parts]


def _kept_folds(data: Dataset, folds: Iterable[Any]) -> Iterator[tuple[NDArray[np.bool_], ...]]:
    """For each fold, whether each row of positive weight is trained on, and is tested."""
    for number, fold in enumerate(folds):
        counts = np.zeros((2, len(data.all_y)), np.intp)
        try:
            for count, rows in zip(counts, fold, strict=True):
                np.add.at(count, np.asarray(rows), 1)
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(f"fold {number} is not (train, test) row numbers: {error}") from None
        train, test = counts[:, data.kept_rows] > 0
        if counts.sum(axis=0).max() > 1 or not (train.any() and test.any()):
            raise ValueError(f"fold {number} needs training rows and test rows, with no row twice")
        if data.queries is not None and np.isin(data.queries[train], data.queries[~train]).any():
            raise ValueError(
                f"fold {number} splits a query; use a splitter that keeps groups together"
            )
        yield train, test


def _out_of_fold(
    data: Dataset,
    task: Task,
    models: list[Model],
    tests: list[NDArray[np.uint32]],
    n_jobs: int | None,
) -> NDArray[np.float64]:
    sums, counts = np.zeros((len(data.all_y), task.outputs)), np.zeros((len(data.all_y), 1))
    for model, test in zip(models, tests, strict=True):
        rows = data.kept_rows[test]
        offsets = data.rows(task, model.schema).take(test).offsets
        scores = model._core.predict(
            data.matrix(model.schema, "scoring", rows), offsets, "response", None, n_jobs
        )
        sums[rows] += scores.reshape(len(rows), -1)
        counts[rows] += 1
    means = np.divide(sums, counts, np.full_like(sums, np.nan), where=counts > 0)
    return means[:, 0] if task.outputs == 1 else means
