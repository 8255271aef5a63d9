"""Trees as other formats have them: one output each, and tests on float32 values."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..inputs.schema import Column

if TYPE_CHECKING:
    from ..model import Model

LARGEST = float(np.finfo(np.float32).max)

#: Arrays with an entry for each node.
_Nodes: TypeAlias = dict[str, NDArray[Any]]


def refuse(reason: str) -> NoReturn:
    raise ValueError(f"this model cannot be exported: {reason}")


@dataclass
class Tree:
    """Its arrays have an entry for each node, level by level.

    A node's second child takes its `members`, or if it has none, the values from `threshold` up.
    """

    output: int
    value: NDArray[np.float64]
    #: The position of the first child, which the second follows; −1 for a leaf.
    first: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float32]
    members: NDArray[np.object_]
    is_missing_first: NDArray[np.bool_]
    gain: NDArray[np.float32]
    cover: NDArray[np.float32]


def describe(column: Column, feature: int) -> str:
    return f"column {feature if column.name is None else column.name!r}"


def level_numbers(column: Column) -> list[float]:
    """What stands for each level in a row: a number for itself, and text by its position."""
    is_text = any(isinstance(level, str) for level in column.levels)
    return list(range(len(column.levels)) if is_text else column.levels)


def ceiling(thresholds: Any) -> Any:
    """For each threshold, the float32 that has the same float32 values below it."""
    with np.errstate(over="ignore"):
        near = np.asarray(thresholds).astype(np.float32)
        return np.where(near < thresholds, np.nextafter(near, np.float32(np.inf)), near)


def rounds_of(model: "Model") -> list[list[Tree]]:
    """Each round's trees, output by output. There is one round at least."""
    if any(first != last for first, last in model.schema.statistics):
        refuse("it has statistics of pairs of columns; train it with pair_statistics=False")
    core = model._core.with_level_sets(None) if model.schema.statistics else model._core
    if not core.trees():
        return [[_stump(output) for output in range(core.outputs())]]
    nodes = _core.nodes(core, None)
    _check_precision(nodes, model.schema.columns)
    trees = _by_output(nodes, model.schema.columns, 1 / core.rounds() if core.is_averaged() else 1)
    spans = (slice(*core.trees_of((number, number + 1))) for number in range(core.rounds()))
    return [
        sorted((tree for parts in trees[span] for tree in parts), key=lambda tree: tree.output)
        for span in spans
    ]


def _stump(output: int) -> Tree:
    first, feature, zero = np.full(1, -1, "i4"), np.zeros(1, "i4"), np.zeros(1, "f4")
    members = np.full(1, None)
    return Tree(output, np.zeros(1), first, feature, zero, members, zero > 0, zero, zero + 1)


def _by_output(nodes: _Nodes, columns: tuple[Column, ...], scale: float) -> list[list[Tree]]:
    """For each tree, one for each value that its leaves have."""
    if scale * np.abs(nodes["all_values"]).max() > LARGEST:
        refuse("a leaf is too large for float32")
    is_swapped, tests = _tests(nodes, columns)
    order, is_branch = _order(nodes, is_swapped), nodes["feature"] >= 0
    fields = {name: field[order] for name, field in tests.items()}
    fields["feature"] = nodes["feature"][order].clip(0).astype(np.int32)
    for name, field in ("gain", np.where(is_branch, nodes["gain"], 0)), ("cover", nodes["cover"]):
        fields[name] = field[order].clip(None, LARGEST).astype(np.float32)
    # A branch's place is past the values, where a zero is put for each output.
    widths, values = nodes["value"], scale * nodes["all_values"]
    places = np.where(is_branch, len(values), widths.cumsum() - widths)[order]
    values, is_branch = np.append(values, np.zeros(widths.max())), is_branch[order]

    def parts(span: slice) -> list[Tree]:
        own = {name: field[span] for name, field in fields.items()}
        own["first"] = is_branch[span].cumsum(dtype=np.int32) * is_branch[span] * 2 - 1
        output, width = max(int(nodes["output"][span.start]), 0), widths[span.stop - 1]
        return [Tree(output + i, values[places[span] + i], **own) for i in range(width)]

    starts = np.flatnonzero(nodes["depth"] == 0).tolist()
    return [parts(slice(*ends)) for ends in pairwise([*starts, len(order)])]


def _order(nodes: _Nodes, is_swapped: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The nodes tree by tree and level by level, once some branches' children change places."""
    is_branch, children = nodes["feature"] >= 0, np.zeros((len(is_swapped), 2), np.intp)
    children[is_branch] = np.flatnonzero(nodes["depth"]).reshape(-1, 2)
    children[is_swapped] = children[is_swapped, ::-1]
    levels = [np.flatnonzero(nodes["depth"] == 0)]
    while len(parents := levels[-1][is_branch[levels[-1]]]):
        levels.append(children[parents].ravel())
    order = np.concatenate(levels)
    return order[np.argsort(nodes["tree"][order], kind="stable")]


def _tests(nodes: _Nodes, columns: tuple[Column, ...]) -> tuple[NDArray[np.bool_], _Nodes]:
    """Whether each node's children change places, and its test in the terms of a `Tree`."""
    features, counts, missing_left = nodes["feature"], nodes["levels"], nodes["missing_left"]
    used = np.unique(features[features >= 0]).tolist()
    numbers = {f: level_numbers(columns[f]) for f in used if columns[f].kind == "category"}
    is_category, has_set = np.isin(features, list(numbers)), counts >= 0
    # The side without a list is the missing one, so a level that is not known goes there too.
    is_swapped = np.where(is_category, ~missing_left, has_set)
    members, ends = np.full(len(features), None), counts.clip(0).cumsum()
    for node in np.flatnonzero(is_category | has_set).tolist():
        left = nodes["all_levels"][ends[node] - max(counts[node], 0) : ends[node]].tolist()
        if (levels := numbers.get(features[node])) is not None:
            positions, limit = range(len(levels)), nodes["threshold"][node]
            lefts = set(left) if has_set[node] else {p for p in positions if p < limit}
            wanted = bool(is_swapped[node])
            left = [levels[p] for p in positions if (p in lefts) == wanted]
        members[node] = sorted(left)
    thresholds = np.where(features < 0, 0, nodes["threshold"])
    return is_swapped, {
        "threshold": ceiling(np.where(is_category | has_set, np.inf, thresholds)),
        "members": members,
        "is_missing_first": missing_left ^ is_swapped,
    }


def _check_precision(nodes: _Nodes, columns: tuple[Column, ...]) -> None:
    is_finite = np.isfinite(nodes["threshold"])
    features, thresholds = nodes["feature"][is_finite], nodes["threshold"][is_finite]
    order = np.lexsort((thresholds, features))
    features, thresholds = features[order], thresholds[order]
    rounded = ceiling(thresholds)
    is_merged = (features[1:] == features[:-1]) & (rounded[1:] == rounded[:-1])
    for i in np.flatnonzero(is_merged & (thresholds[1:] != thresholds[:-1])).tolist():
        column = columns[feature := int(features[i])]
        if column.precision == "float64" and column.kind != "category":
            _refuse_merging(column, feature, "thresholds", *thresholds[i : i + 2].tolist())
    for feature, column in enumerate(columns):
        for a, b in pairwise(sorted(level_numbers(column)) if column.kind == "category" else ()):
            if np.float32(a) == np.float32(b):
                _refuse_merging(column, feature, "levels", a, b)


def _refuse_merging(column: Column, feature: int, kind: str, a: float, b: float) -> NoReturn:
    refuse(
        f"{describe(column, feature)} has the {kind} {a!r} and {b!r}, which are one in "
        "float32; shift or round the column, or train on float32"
    )
