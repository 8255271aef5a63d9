"""The trees as a table, and the importances that follow from it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..checks import Choice, Integer
from ..inputs.schema import Name, Schema
from .terms import feature_names

IMPORTANCES = {
    "total_gain": "total gain",
    "gain": "mean gain of a split",
    "total_cover": "total cover",
    "cover": "mean cover of a split",
    "count": "number of splits",
}


def importance(core: _core.Model, schema: Schema, kind: str) -> dict[Name, float]:
    kind = Choice(IMPORTANCES)("kind", kind)
    names, own = feature_names(schema), core.split_totals().reshape(-1, 3)
    sums = own[: len(names)]
    if schema.statistics:  # each of whose two columns gets half
        np.add.at(sums, np.ravel(schema.statistics), own[len(names) :].repeat(2, axis=0) / 2)
    scores = counts = sums[:, 0]
    if (statistic := kind.removeprefix("total_")) != "count":
        totals = sums[:, 1 if statistic == "gain" else 2]
        if counts.any() and not totals.any():
            raise ValueError(f"kind cannot be {kind!r}: this model's file has no {statistic}s")
        scores = totals / (np.maximum(counts, 0.5) if kind == statistic else 1)
    return dict(zip(names, scores.tolist(), strict=True))


def table(
    core: _core.Model, schema: Schema, outputs: Sequence[Any], tree: int | None
) -> dict[str, NDArray[Any]]:
    tree, names = None if tree is None else Integer(0)("tree", tree), feature_names(schema)
    nodes = _core.nodes(core.with_level_sets(tree) if schema.statistics else core, tree)
    pairs = [(names[first], names[last]) for first, last in schema.statistics]
    if schema.conventions == "lightgbm":
        _number_branches_last(nodes)
    all_levels, all_values = nodes.pop("all_levels"), nodes.pop("all_values")
    if nodes["value"].max(initial=0) > 1:
        values = _objects([run or None for run in _runs(all_values, nodes["value"])])
    else:
        values = np.full(len(nodes["value"]), np.nan)
        values[nodes["value"] == 1] = all_values
    # The last of each list is what −1 picks.
    return nodes | {
        "output": _objects([*outputs, None])[nodes["output"]],
        "feature": _objects([*names, *pairs, None])[nodes["feature"]],
        "levels": _levels(nodes["feature"], nodes["levels"], all_levels, schema),
        "value": values,
    }


def _number_branches_last(nodes: dict[str, NDArray[Any]]) -> None:
    """LightGBM numbers its leaves and its branches separately, each from 0."""
    is_branch, trees = nodes["feature"] >= 0, nodes["tree"]
    leaves = np.bincount(trees[~is_branch])
    nodes["node"] = nodes["node"] + is_branch * leaves[trees]
    children = nodes["node"][nodes["depth"] > 0]
    nodes["left"][is_branch], nodes["right"][is_branch] = children[::2], children[1::2]


def _levels(
    features: NDArray[Any], counts: NDArray[Any], codes: NDArray[Any], schema: Schema
) -> NDArray[np.object_]:
    found, nodes = np.full(len(counts), None), np.flatnonzero(counts >= 0)
    for node, run in zip(nodes, _runs(codes, counts[nodes]), strict=True):
        levels = schema.columns[features[node]].levels
        found[node] = tuple(levels[code] if code < len(levels) else code for code in run)
    return found


def _runs(items: NDArray[Any], lengths: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
    listed, ends = items.tolist(), np.cumsum(lengths).tolist()
    return (tuple(listed[start:end]) for start, end in zip([0, *ends], ends, strict=False))


def _objects(items: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(items, object, len(items))
