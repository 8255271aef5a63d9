"""Target statistics: what the training rows say of each level of a category, or of a pair.

A training row's statistics come from the rows of other folds, so none holds the row's own label.
Sums are taken with `bincount`, which adds in the order of the rows on any machine.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..task import Task
from .repeatable import ordered_sum, shuffled
from .rows import Rows

#: For each row, 0 if its value is missing, and otherwise one more than its level's position.
Codes: TypeAlias = NDArray[np.int64]

_FOLDS = 10
_MOST_TARGETS = 10
_MOST_PAIRED_COLUMNS = 10
#: Pairs add at most about this many features.
_MOST_PAIR_FEATURES = 72


@dataclass(frozen=True)
class Lookup:
    """A line for each mean, and last one for the counts."""

    #: The number of its columns.
    width: int
    #: The ascending `key_of` of each entry.
    keys: NDArray[np.int64]
    #: For scoring: the values in each entry.
    values: NDArray[np.float32]
    #: For training: the values of each row.
    by_row: NDArray[np.float32]

    def codes(self) -> NDArray[np.uint32]:
        """A line for each column, with its code in each entry."""
        return np.array([self.keys >> 32, self.keys & 0xFFFFFFFF][: self.width], np.uint32)

    def of(self, columns: Sequence[Codes]) -> NDArray[np.float32]:
        """The values of other rows."""
        entries = np.searchsorted(self.keys[:-1], keys := key_of(columns))
        return np.where(self.keys[entries] == keys, self.values[:, entries], 0)


def key_of(columns: Sequence[Codes]) -> NDArray[np.int64]:
    return columns[0] << 32 | columns[-1]


class Statistician:
    """Rows of weight zero add to nothing, and get the values that scoring would give them."""

    def __init__(self, task: Task, rows: Rows, smoothing: float, seed: int) -> None:
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        self.weights = weights / min(rows.mean_weight(), 1)
        self._is_training, self._smoothing = weights > 0, smoothing
        # The rows of a query are scored together, so they must not inform each other.
        units = np.arange(len(rows)) if rows.queries is None else rows.queries
        self._folds = shuffled(int(units.max()) + 1, seed)[units] % _FOLDS
        self.targets = [self._standardized(target) for target in self._read(task, rows)]

    @classmethod
    def of_fit(cls, task: Task, rows: Rows, params: Mapping[str, Any]) -> Self:
        return cls(task, rows, params["statistic_smoothing"], params["random_state"])

    def _read(self, task: Task, rows: Rows) -> list[NDArray[Any]]:
        if task.objective.labels == "times":
            return []  # censored times have no mean
        if task.classes is None or len(task.classes) == 2:
            return list(rows.labels.reshape(len(rows), -1).T[:_MOST_TARGETS])
        totals = np.bincount(rows.labels.astype(np.intp), self.weights)
        return [rows.labels == c for c in np.argsort(-totals, kind="stable")[:_MOST_TARGETS]]

    def _standardized(self, target: NDArray[Any]) -> NDArray[np.float64]:
        """In units that float32 can hold, with a mean of 0."""
        total = ordered_sum(self.weights)
        centred = target - ordered_sum(self.weights * target) / total
        return centred / (ordered_sum(self.weights * np.abs(centred)) / total or 1)  # type: ignore[no-any-return]

    def look_up(self, columns: Sequence[Codes]) -> Lookup:
        """The statistics of one column, or of two."""
        keys, entries = np.unique(key_of(columns), return_inverse=True)
        cells = entries * _FOLDS + self._folds

        def sums(values: NDArray[np.float64]) -> tuple[Any, Any]:
            """For each entry, and for each row without its fold."""
            whole = np.bincount(entries, values)
            return whole, whole[entries] - np.bincount(cells, values)[cells] * self._is_training

        weights = [part + self._smoothing for part in sums(self.weights)]
        means = [
            [total / weight for total, weight in zip(sums(self.weights * t), weights, strict=True)]
            for t in self.targets
        ]
        counts = np.bincount(entries, self._is_training)
        values, by_row = zip(*means, (counts, counts[entries] - self._is_training), strict=True)
        is_seen = counts > 0
        by_entry = np.array(values, np.float32)[:, is_seen]
        return Lookup(len(columns), keys[is_seen], by_entry, np.array(by_row, np.float32))

    def promising_pairs(self, codes: dict[int, Codes]) -> list[tuple[int, ...]]:
        """Among the most telling columns, the pairs that tell most beyond either of their own."""
        alone = {column: self._merit(self.look_up([own])) for column, own in codes.items()}
        columns = sorted(sorted(alone, key=lambda column: -alone[column])[:_MOST_PAIRED_COLUMNS])
        gains = {
            (a, b): self._merit(self.look_up([codes[a], codes[b]])) - max(alone[a], alone[b])
            for a, b in combinations(columns, 2)
        }
        count = _MOST_PAIR_FEATURES // (len(self.targets) + 1)
        return sorted(sorted(gains, key=lambda pair: -gains[pair])[:count])

    def _merit(self, lookup: Lookup) -> float:
        """The squared error that the best multiples of the rows' means take away."""
        merit = 0.0
        for target, means in zip(self.targets, lookup.by_row, strict=False):
            weighted = self.weights * means
            agreement = max(ordered_sum(weighted * target), 0)
            merit += agreement * agreement / (ordered_sum(weighted * means) or 1)
        return merit
