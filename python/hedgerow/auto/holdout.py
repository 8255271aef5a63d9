"""The rows that a search holds out."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.dataset import Dataset
from ..data.folds import Fold, kept_folds, read_groups, split
from ..data.repeatable import ordered_sum, shuffled
from ..task import Task

_PARTS = 5
#: Folds are added until they judge this many rows, or all.
_ENOUGH_ROWS = 2000
#: A part of a large table has about this many rows, or a twentieth of them.
_PLENTY_OF_ROWS = 20_000
_LEAST_ROWS = 10


def hold_out(data: Dataset, task: Task, given: Mapping[str, Any], groups: Any) -> list[Fold]:
    """No folds if there are too few rows or groups to spare any."""
    cv, rows = given.get("cv"), len(data.kept_rows)
    if not isinstance(cv, int | None):
        folds = list(kept_folds(data, split(data, task, cv, groups, None, given)))
        if not folds:
            raise ValueError("cv has no folds")
        return folds
    if cv is None and rows < _LEAST_ROWS:
        return []
    count = cv or min(max(_PARTS, rows // _PLENTY_OF_ROWS), 20)
    parts = _deal(data, task, read_groups(data, groups), count, given.get("random_state", 0))
    used = cv or min(count, math.ceil(_enough_rows(data, task) * count / rows))
    tests = [test for part in range(used) if (test := parts == part).any() and not test.all()]
    if groups is not None and not tests:
        raise ValueError("groups puts every row in one group, so none can be held out")
    if cv and not tests:
        raise ValueError("cv can hold no row out: there is one query, or one row in each class")
    return list(kept_folds(data, [(data.kept_rows[~t], data.kept_rows[t]) for t in tests]))


def _enough_rows(data: Dataset, task: Task) -> float:
    """More, if a few rows make up much of the loss: those of a rare class, or of a long tail."""
    if task.outputs > 1 or task.objective.labels == "times":
        return _ENOUGH_ROWS / min(task.outputs, 3)  # each fold costs more
    labels = task.encode(data.y)
    gaps = labels - ordered_sum(labels) / len(labels)
    squares = np.square(gaps / (np.abs(gaps).max() or 1))
    kurtosis = len(gaps) * ordered_sum(np.square(squares)) / (ordered_sum(squares) or 1) ** 2
    return _ENOUGH_ROWS * min(max(kurtosis / 4, 1), 12)


def _deal(data: Dataset, task: Task, groups: Any, count: int, seed: int) -> NDArray[np.intp]:
    """Each row's part. Rows, or groups, are shuffled and then dealt out class by class."""
    rows = data.kept_rows
    units = rows if groups is None else groups[rows]
    _, firsts, units = np.unique(units, return_index=True, return_inverse=True)
    labels = np.zeros(len(rows)) if task.classes is None else task.encode(data.y)
    strata = labels[firsts].astype(np.intp)
    order = np.lexsort((shuffled(len(firsts), seed + 1), strata))
    parts = np.empty(len(firsts), np.intp)
    parts[order] = np.arange(len(firsts)) % count
    if groups is None:
        # No model could predict the only member of a class without having seen it.
        parts[np.bincount(strata)[strata] == 1] = -1
    return parts[units]
