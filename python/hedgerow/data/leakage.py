"""Recognising the rows whose labels are in a model's target statistics.

The model scores those too well, so leaves that are fitted to them overfit. It keeps no rows, but
a stored mean `v` of a level's labels satisfies `v·(weight + smoothing) = a·sum + b·weight`, with
the same three constants in every level. Take the levels that have as many rows here as they had
in training: if these are the same rows, their sums fit that law exactly, and otherwise they do not.
"""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model import Model
from ..task import Task
from .dataset import Dataset
from .features import codes
from .statistics import Statistician, key_of

#: So many levels whose labels differ do not repeat their sums by chance.
_LEAST_LEVELS = 20
#: What rounding to float32 may leave unexplained, as a share of the squares.
_ROUNDING = 1e-8


def has_training_rows(model: Model, data: Dataset, task: Task) -> bool:
    """Whether enough levels have just the rows that they had in training.

    That misses some overlaps where levels are few or large, but there a row weighs little.
    """
    if not model.schema.statistics:
        return False
    rows, _ = data.weighted_rows(task, model.schema, model.params)
    statistician = Statistician(task, rows, 0, 0)
    file = json.loads(model._core.slice(0).to_json("null", is_for_hashing=False))
    for lookup in file["statistics"]:
        keys = key_of(codes(data, model.schema, lookup["columns"]))
        if any(_repeats(lookup, keys, statistician.weights, y) for y in statistician.targets[:1]):
            return True
    return False


def _repeats(lookup: Any, keys: NDArray[Any], weights: NDArray[Any], y: NDArray[Any]) -> bool:
    keys, weights, y = (values[weights > 0] for values in (keys, weights, y))
    levels, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    stored = key_of([np.array(line, np.int64) for line in lookup["codes"]])
    _, here, there = np.intersect1d(levels, stored, return_indices=True)
    *means, counts = np.array(lookup["values"])[:, there]
    is_alike = np.bincount(places)[here] == counts
    here = here[is_alike]
    if np.count_nonzero(np.bincount(places, y != y[firsts][places])[here]) < _LEAST_LEVELS:
        return False
    weight, sums = np.bincount(places, weights)[here], np.bincount(places, weights * y)[here]
    limit = _ROUNDING * _unexplained(sums, weight)
    # Which of the means is this target's depends on the order of the classes' sizes in training.
    return any(_unexplained(sums, weight, v[is_alike], v[is_alike] * weight) < limit for v in means)


def _unexplained(values: NDArray[Any], *terms: NDArray[Any]) -> float:
    """The squares that a linear function of the terms leaves."""
    matrix = np.column_stack([np.ones(len(values)), *terms])
    return float(np.square(values - matrix @ np.linalg.lstsq(matrix, values, None)[0]).sum())
