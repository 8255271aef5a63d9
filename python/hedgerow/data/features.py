"""What trees are grown on: a table's own columns, or the statistics of some categories."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core, constraints
from ..inputs.columns import Numbers
from ..inputs.encoding import Use
from ..inputs.schema import Column, Schema
from ..task import Task
from .dataset import Dataset
from .rows import Rows
from .statistics import Codes, Lookup, Statistician

#: The least number of levels for which `target_statistics=True` replaces a category.
MANY_LEVELS = 10
# To the core a duration is a number that the marker for missing values does not apply to.
_STATISTIC = Column(None, "duration")


def categories(schema: Schema, params: Mapping[str, Any], least_levels: int = 2) -> list[int]:
    """The positions of the categories that trees may split by any set of levels."""
    given = "feature_weights", params.get("feature_weights"), 1.0
    weights = constraints.for_each_feature(*given, schema.names, len(schema.columns))
    return [
        i
        for i, column in enumerate(schema.columns)
        if column.kind == "category" and not column.is_ordered
        if len(column.levels) >= least_levels and (not weights or weights[i])
    ]


def is_constrained(params: Mapping[str, Any]) -> bool:
    return bool(params.get("monotone_constraints") or params.get("interaction_constraints"))


def promising_pairs(
    data: Dataset, schema: Schema, statistician: Statistician, params: Mapping[str, Any]
) -> list[tuple[int, ...]]:
    """The pairs that `pair_statistics=True` stands for."""
    positions = categories(schema, params)
    by_position = zip(positions, codes(data, schema, positions), strict=True)
    return statistician.promising_pairs(dict(by_position))


class Features:
    """The columns as they are. `other` is a validation set, in place of the training rows."""

    def __init__(self, data: Dataset, schema: Schema) -> None:
        self._data = data
        #: Of the features, and of the table that the model reads.
        self.schema = self.model_schema = schema

    def matrix(self, use: Use, other: Dataset | None = None) -> _core.Matrix:
        return (other or self._data).matrix(self.schema, use)

    def are_those_of(self, other: Dataset) -> bool:
        """Whether a validation set is the training set, and is scored by these very features."""
        is_same = other.is_whole and self._data.is_whole and other._table is self._data._table
        return is_same and self.schema is self.model_schema

    def bins(self, max_bin: int | None, is_deep: bool, n_jobs: int | None) -> _core.Bins:
        return self._data.bins(self.schema, max_bin, is_deep, n_jobs)

    def bins_like(self, cuts: _core.Bins, other: Dataset, n_jobs: int | None) -> _core.Bins:
        return other.bins_like(cuts, self.schema, n_jobs)

    def constraints(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters that speak of columns, by the positions of these features."""
        return constraints.by_position(params, self.model_schema)

    def for_columns(self, core: _core.Model) -> _core.Model:
        """A model of these features, as one that reads the table."""
        return core


class _WithStatistics(Features):
    """The columns that are left as they are, and then the statistics."""

    def __init__(
        self, data: Dataset, schema: Schema, lookups: dict[tuple[int, ...], Lookup]
    ) -> None:
        self._data, self._table_schema, self._lookups = data, schema, lookups
        self._plain = [i for i in range(len(schema.columns)) if (i,) not in lookups]
        parts = [(columns, found.codes(), found.values) for columns, found in lookups.items()]
        self.model_schema = schema.with_statistics(parts)
        derived = [_STATISTIC] * len(self.model_schema.statistics)
        self.schema = Schema((*(schema.columns[i] for i in self._plain), *derived), schema.missing)

    def matrix(self, use: Use, other: Dataset | None = None) -> _core.Matrix:
        data = other or self._data
        columns = [data.column(self._table_schema, i) for i in self._plain]
        for key, lookup in self._lookups.items():
            lines = (
                lookup.by_row if other is None else lookup.of(codes(other, self._table_schema, key))
            )
            spread = np.zeros((len(lines), len(data.all_y)), np.float32)
            spread[:, data.kept_rows] = lines
            columns += map(Numbers.of, spread)
        return data.matrix_of(columns, self.schema)

    def bins(self, max_bin: int | None, is_deep: bool, n_jobs: int | None) -> _core.Bins:
        return _core.Bins(self.matrix("training"), max_bin, is_deep, n_jobs)

    def bins_like(self, cuts: _core.Bins, other: Dataset, n_jobs: int | None) -> _core.Bins:
        return cuts.alike(self.matrix("training", other), n_jobs)

    def constraints(self, params: Mapping[str, Any]) -> dict[str, Any]:
        by_column = super().constraints(params)
        sources = [*((i, i) for i in self._plain), *self.model_schema.statistics]
        monotone, weights = by_column["monotone_constraints"], by_column["feature_weights"]
        if groups := by_column["interaction_constraints"]:
            # A column that is in no group still goes with its own statistics.
            groups = [*groups, *self._lookups]
            groups = [[i for i, (a, _) in enumerate(sources) if a in group] for group in groups]
        return {
            "monotone_constraints": monotone and [monotone[a] for a, _ in sources],
            "feature_weights": weights and [min(weights[a], weights[b]) for a, b in sources],
            "interaction_constraints": groups,
        }

    def for_columns(self, core: _core.Model) -> _core.Model:
        first = len(self._table_schema.columns)
        numbers = [*self._plain, *range(first, first + len(self.model_schema.statistics))]
        return core.renumbered(self.model_schema.core, numbers)


def features_for(
    data: Dataset, schema: Schema, task: Task, rows: Rows, params: Mapping[str, Any]
) -> Features:
    singles, pairs = params["target_statistics"], params["pair_statistics"]
    if not (singles or pairs):
        return Features(data, schema)
    if pairs and is_constrained(params):
        raise ValueError(
            "pair_statistics cannot be used with monotone_constraints or interaction_constraints"
        )
    statistician = Statistician.of_fit(task, rows, params)
    if singles is True:
        singles = [(i,) for i in categories(schema, params, MANY_LEVELS)]
    else:
        singles = _named("target_statistics", [[column] for column in singles or ()], schema)
    if pairs is True:
        pairs = promising_pairs(data, schema, statistician, params)
    else:
        pairs = _named("pair_statistics", pairs or (), schema)
    lookups = {key: statistician.look_up(codes(data, schema, key)) for key in singles + pairs}
    return _WithStatistics(data, schema, lookups)


def codes(data: Dataset, schema: Schema, positions: Sequence[int]) -> list[Codes]:
    """Some categories' codes in the kept rows."""
    columns = (data.column(schema, i).floats()[data.kept_rows] for i in positions)
    return [np.where(np.isnan(levels), 0, levels + 1).astype(np.int64) for levels in columns]


def _named(parameter: str, groups: Any, schema: Schema) -> list[tuple[int, ...]]:
    """Each group's positions, which must be of distinct categories."""
    allowed, found = categories(schema, {}, 0), set()
    for group in groups:
        positions = constraints.positions(parameter, group, schema.names, len(schema.columns))
        for column, position in zip(group, positions, strict=True):
            if position not in allowed:
                raise ValueError(
                    f"{parameter} has {column!r}, which is not a category, or is a monotone one; "
                    "list numeric columns in categorical_features"
                )
        if len(set(positions)) < len(positions):
            raise ValueError(f"{parameter} pairs {group[0]!r} with itself")
        found.add(tuple(sorted(positions)))
    return sorted(found)
