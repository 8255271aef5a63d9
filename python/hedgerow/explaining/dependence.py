"""Partial dependence, from the trees alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..inputs.columns import from_list
from ..inputs.encoding import naming, to_numbers
from ..inputs.schema import Column, Name, Schema
from ..inputs.tables import Table
from ..model import Model
from .terms import feature_names, find_feature, plain_value

#: The most numbers in a default grid, for one feature and for each of several.
_MOST_ALONE, _MOST_TOGETHER = 256, 40


@dataclass(frozen=True, eq=False)
class PartialDependence:
    """The mean margin, without any offset, at each combination of some features' values."""

    features: tuple[Name, ...]
    #: Each feature's values.
    grid: tuple[list[Any], ...]
    #: An axis for each feature, and one for the outputs if there are several.
    values: NDArray[np.float64]
    #: As in an `Explanation`.
    outputs: tuple[Any, ...]


def partial_dependence(model: Model, features: Any, n_jobs: int | None) -> PartialDependence:
    core, schema, outputs = model._core, model.schema, model._outputs()
    grids = _requested(features, schema)
    most = _MOST_ALONE if len(grids) == 1 else _MOST_TOGETHER
    axes = [
        _default_grid(core, schema.columns[i], i, most) if grid is None else _read(grid, i, schema)
        for i, grid in grids.items()
    ]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    margins = model._explainer().dependence(list(grids), points.reshape(-1, len(axes)), n_jobs)
    shown = [
        [plain_value(schema.columns[i], number) for number in axis]
        for i, axis in zip(grids, axes, strict=True)
    ]
    shape = points.shape[:-1] + ((len(outputs),) if len(outputs) > 1 else ())
    names = tuple(feature_names(schema)[i] for i in grids)
    return PartialDependence(names, tuple(shown), margins.reshape(shape), outputs)


def _requested(features: Any, schema: Schema) -> dict[int, Any]:
    """Each feature's position, with its grid or None."""
    if isinstance(features, Mapping):
        pairs = list(features.items())
    else:
        listed = features if isinstance(features, list | tuple) else [features]
        pairs = [(feature, None) for feature in listed]
    grids = {find_feature("features", feature, schema): grid for feature, grid in pairs}
    if not 0 < len(pairs) == len(grids):
        raise ValueError(f"features must name one or more features, each once, got {features!r}")
    return grids


def _read(grid: Sequence[Any], position: int, schema: Schema) -> NDArray[np.float64]:
    name = feature_names(schema)[position]
    if np.ndim(grid) != 1 or len(grid) == 0:
        raise ValueError(f"features must give {name!r} a list of one or more values, got {grid!r}")
    table = Table((len(grid), 1), [name], lambda _: from_list(list(grid)))
    with naming(table, 0):
        return to_numbers(table.column(0), schema.columns[position], schema, None).floats()


def _default_grid(
    core: _core.Model, column: Column, position: int, most: int
) -> NDArray[np.float64]:
    """Every level, or else a number from each stretch between the feature's thresholds."""
    if column.levels:
        return np.arange(len(column.levels), dtype=np.float64)
    nodes = _core.nodes(core, None)
    is_own = nodes["feature"] == position
    codes = nodes["all_levels"][np.repeat(is_own, np.maximum(nodes["levels"], 0))]
    if len(codes):
        return np.unique(codes).astype(np.float64)
    # LightGBM has written 1e300 for infinity.
    edges = np.unique(nodes["threshold"][is_own & (np.abs(nodes["threshold"]) < 1e300)])
    if len(edges) == 0:
        return np.zeros(1)
    gaps = np.diff(edges) if len(edges) > 1 else np.maximum(np.abs(edges), 1)
    inside = edges[:-1] + gaps[: len(edges) - 1] / 2
    grid = np.concatenate([edges[:1] - gaps[0] / 2, inside, edges[-1:] + gaps[-1] / 2])
    kept = np.linspace(0, len(grid) - 1, min(most, len(grid))).round().astype(int)
    return np.asarray(grid[kept])
