"""What trees are grown on when some categories are replaced by their statistics."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core, constraints
from ..inputs.columns import Numbers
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
    data: Dataset, task: Task, rows: Rows, params: Mapping[str, Any]
) -> list[tuple[int, ...]]:
    """The pairs that `pair_statistics=True` stands for."""
    schema = data.schema(params)
    codes = {i: _codes(data, schema, i) for i in categories(schema, params)}
    return _statistician(task, rows, params).promising_pairs(codes)


class Features:
    """The columns that are left as they are, and then the statistics."""

    def __init__(self, data: Dataset, task: Task, rows: Rows, params: Mapping[str, Any]) -> None:
        self._data, self._schema = data, (schema := data.schema(params))
        wanted = _singles(schema, params) + _pairs(data, task, rows, params)
        statistician = _statistician(task, rows, params)
        self._lookups = {
            columns: statistician.look_up([_codes(data, schema, i) for i in columns])
            for columns in wanted
        }
        self._plain = [i for i in range(len(schema.columns)) if (i,) not in self._lookups]
        parts = [(columns, found.codes(), found.values) for columns, found in self._lookups.items()]
        #: The model's schema, which holds the statistics.
        self.whole = schema.with_statistics(parts)
        derived = [_STATISTIC] * len(self.whole.statistics)
        self.schema = Schema((*(schema.columns[i] for i in self._plain), *derived), schema.missing)

    def matrix(self, other: Dataset | None = None) -> _core.Matrix:
        """The training rows, or another set's as scoring would have them."""
        data = other or self._data
        columns = [data.column(self._schema, i) for i in self._plain]
        for key, lookup in self._lookups.items():
            lines = self._lines(lookup, key, other)
            spread = np.zeros((len(lines), len(data.all_y)), np.float32)
            spread[:, data.kept_rows] = lines
            columns += map(Numbers.of, spread)
        return data.matrix_of(columns, self.schema)

    def _lines(self, lookup: Lookup, columns: tuple[int, ...], other: Dataset | None) -> Any:
        if other is None:
            return lookup.by_row
        return lookup.of([_codes(other, self._schema, i) for i in columns])

    def constraints(self, by_column: Mapping[str, Any]) -> dict[str, Any]:
        """What `constraints.by_position` gave, for these features."""
        sources = [*((i, i) for i in self._plain), *self.whole.statistics]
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
        """A model of these features, as one that reads the columns and looks the rest up."""
        first = len(self._schema.columns)
        numbers = [*self._plain, *range(first, first + len(self.whole.statistics))]
        return core.renumbered(self.whole.core, numbers)


def _statistician(task: Task, rows: Rows, params: Mapping[str, Any]) -> Statistician:
    return Statistician(task, rows, params["statistic_smoothing"], params["random_state"])


def _codes(data: Dataset, schema: Schema, position: int) -> Codes:
    levels = data.column(schema, position).floats()[data.kept_rows]
    return np.where(np.isnan(levels), 0, levels + 1).astype(np.int64)


def _singles(schema: Schema, params: Mapping[str, Any]) -> list[tuple[int, ...]]:
    if (wanted := params["target_statistics"]) is True:
        return [(i,) for i in categories(schema, params, MANY_LEVELS)]
    return _named("target_statistics", [[column] for column in wanted or ()], schema)


def _pairs(
    data: Dataset, task: Task, rows: Rows, params: Mapping[str, Any]
) -> list[tuple[int, ...]]:
    if (wanted := params["pair_statistics"]) and is_constrained(params):
        raise ValueError(
            "pair_statistics cannot be used with monotone_constraints or interaction_constraints"
        )
    if wanted is True:
        return promising_pairs(data, task, rows, params)
    return _named("pair_statistics", wanted or (), data.schema(params))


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
