"""Dividing rows into folds, for training and for judging."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Integer
from ..inputs.labels import Vector
from ..task import Task
from .dataset import Dataset


class Fold(NamedTuple):
    """Of the rows of positive weight: whether each is trained on, and the positions to judge."""

    is_training: NDArray[np.bool_]
    test: NDArray[np.uint32]


def read_groups(data: Dataset, groups: Any) -> NDArray[Any] | None:
    """Each row's group, or else its query."""
    if groups is not None:
        (vector := Vector.read("groups", groups, len(data.all_y))).require_present()
        return vector.values
    if data.queries is None:
        return None
    queries = np.zeros(len(data.all_y), np.uint32)
    queries[data.kept_rows] = data.queries
    return queries


def split(
    data: Dataset, task: Task, folds: Any, groups: Any, stratified: bool | None, given: Any
) -> Iterable[Any]:
    """The folds, as the caller's row numbers."""
    rows = len(data.all_y)
    is_splitter = hasattr(folds, "split")
    if isinstance(folds, str) or not (is_splitter or isinstance(folds, Integral | Iterable)):
        raise TypeError(f"folds must be a number, a splitter or a list, got {folds!r}")
    if groups is not None and not (is_splitter or isinstance(folds, Integral)):
        raise ValueError("groups has no effect when folds is a list; leave it out")
    groups = read_groups(data, groups)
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


def kept_folds(data: Dataset, folds: Iterable[Any]) -> Iterator[Fold]:
    """From the caller's `(train, test)` row numbers, which are checked."""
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
        yield Fold(train, np.flatnonzero(test).astype(np.uint32))
