"""Saabas's contributions: each split on a row's path is credited with the change in the mean."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core


def path_contributions(
    core: _core.Model, features: int, matrix: _core.Matrix, offsets: Any, n_jobs: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Base values (rows, outputs) and values (rows, features, outputs) that sum to the margins."""
    leaves = core.predict(matrix, None, "leaf", None, n_jobs)
    base = np.tile(core.intercepts(), (len(leaves), 1)) + (0 if offsets is None else offsets)
    values = np.zeros((len(leaves), features, core.outputs()))
    for tree, numbers in enumerate(leaves.T):
        nodes = _core.nodes(core, tree)
        parents = np.r_[0, np.flatnonzero(nodes["feature"] >= 0).repeat(2)]
        means = _means(nodes, parents, core.outputs())
        base += means[0]
        order = np.argsort(nodes["node"])
        places = order[np.searchsorted(nodes["node"], numbers, sorter=order)]
        while len(rows := np.flatnonzero(places)):
            below, above = places[rows], parents[places[rows]]
            values[rows, nodes["feature"][above]] += means[below] - means[above]
            places[rows] = above
    return base, values


def _means(nodes: dict[str, NDArray[Any]], parents: NDArray[Any], outputs: int) -> NDArray[Any]:
    """The mean of the leaves below each node, by cover. Nodes come level by level."""
    means, is_leaf = np.zeros((len(parents), outputs)), nodes["feature"] < 0
    of_leaves, first = nodes["all_values"].reshape(is_leaf.sum(), -1), max(nodes["output"][0], 0)
    means[is_leaf, first : first + of_leaves.shape[1]] = of_leaves
    for left in range(len(parents) - 2, 0, -2):
        covers = nodes["cover"][left : left + 2]
        shares = covers / covers.sum() if covers.any() else np.full(2, 0.5)
        means[parents[left]] = shares @ means[left : left + 2]
    return means
