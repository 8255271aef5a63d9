"""Trees as other formats have them: one output each, and tests on float32 values."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..inputs.schema import Column

if TYPE_CHECKING:
    from ..model import Model

LARGEST = float(np.finfo(np.float32).max)


def refuse(reason: str) -> NoReturn:
    raise ValueError(f"this model cannot be exported: {reason}")


@dataclass
class Node:
    """The second child takes `members`, or if there are none, the values from `threshold` up."""

    cover: float
    #: The position of its first child, which the second follows; None for a leaf.
    first: int | None = None
    value: float = 0.0
    feature: int = 0
    threshold: float = 0.0
    members: list[float] = field(default_factory=list)
    is_missing_first: bool = False
    gain: float = 0.0


@dataclass
class Tree:
    output: int
    nodes: list[Node]


def describe(column: Column, feature: int) -> str:
    return f"column {feature if column.name is None else column.name!r}"


def level_numbers(column: Column) -> list[float]:
    """What stands for each level in a row: a number for itself, and text by its position."""
    is_text = any(isinstance(level, str) for level in column.levels)
    return list(range(len(column.levels)) if is_text else column.levels)


def file_of(model: "Model") -> Any:
    """The model's file, with every split on a column."""
    if any(first != last for first, last in model.schema.statistics):
        refuse("it has statistics of pairs of columns; train it with pair_statistics=False")
    return json.loads(model._core.with_level_sets(None).to_json("null", is_for_hashing=False))


def rounds_of(model: "Model", file: dict[str, Any]) -> list[list[Tree]]:
    """Each round's trees, output by output. There is one round at least."""
    outputs, trees = len(file["intercepts"]), file["trees"]
    if not trees:
        return [[Tree(output, [Node(1.0)]) for output in range(outputs)]]
    _check_precision(trees, model.schema.columns)
    scale = 1 / model.n_rounds if file.get("is_averaged") else 1.0
    split = [
        list(_by_output(tree, tree.get("output", position % outputs), model.schema.columns, scale))
        for position, tree in enumerate(trees)
    ]
    ends = file.get("round_ends") or range(outputs, len(trees) + 1, outputs)
    return [
        sorted((tree for parts in split[start:end] for tree in parts), key=lambda tree: tree.output)
        for start, end in pairwise([0, *ends])
    ]


def _by_output(tree: Any, output: int, columns: tuple[Column, ...], scale: float) -> Iterator[Tree]:
    is_leaf = np.array([left is None for left in tree["left"]])
    values = scale * np.reshape(tree["value"], (is_leaf.sum(), -1))
    if np.abs(values).max() > LARGEST:
        refuse("a leaf is too large for float32")
    leaves, branches = np.cumsum(is_leaf) - 1, np.cumsum(~is_leaf) - 1
    order, nodes = [0], []
    for old in order:
        nodes.append(node := Node(min(tree["cover"][old], LARGEST)))
        if (left := tree["left"][old]) is not None:
            node.first = len(order)
            node.feature, test, node.is_missing_first, gain = (
                tree[key][branches[old]] for key in ("feature", "test", "missing_left", "gain")
            )
            node.gain = min(gain, LARGEST)
            is_swapped = _set_test(node, test, columns[node.feature])
            order += [left + is_swapped, left + (not is_swapped)]
    for number, column in enumerate(np.where(is_leaf[order], values[leaves[order]].T, 0).tolist()):
        pairs = zip(nodes, column, strict=True)
        yield Tree(output + number, [replace(node, value=value) for node, value in pairs])


def _set_test(node: Node, test: Any, column: Column) -> bool:
    """Returns whether the children change places."""
    if column.kind == "category":
        # The side without a list is the missing one, so a level that is not known goes there too.
        positions = range(len(column.levels))
        left = set(test) if isinstance(test, list) else {p for p in positions if p < float(test)}
        numbers, is_swapped = level_numbers(column), not node.is_missing_first
        node.members = [numbers[p] for p in positions if (p in left) == is_swapped]
        node.threshold, node.is_missing_first = np.inf, True
        return is_swapped
    if isinstance(test, list):
        node.members, node.threshold = test, np.inf
        node.is_missing_first = not node.is_missing_first
        return True
    node.threshold = ceiling(float(test))
    return False


def ceiling(threshold: float) -> float:
    """The float32 that has the same float32 values below it."""
    with np.errstate(over="ignore"):
        near = np.float32(threshold)
    return float(near if float(near) >= threshold else np.nextafter(near, np.float32(np.inf)))


def _check_precision(trees: list[Any], columns: tuple[Column, ...]) -> None:
    thresholds = defaultdict(set)
    for tree in trees:
        for feature, test in zip(tree["feature"], tree["test"], strict=True):
            if not isinstance(test, list | str):
                thresholds[feature].add(test)
    for feature, column in enumerate(columns):
        if column.kind == "category":
            kind, values, rounded = "levels", sorted(level_numbers(column)), np.float32
        elif column.precision == "float64":
            kind, values, rounded = "thresholds", sorted(thresholds[feature]), ceiling  # type: ignore[assignment]
        else:
            continue
        for a, b in pairwise(values):
            if rounded(a) == rounded(b):
                refuse(
                    f"{describe(column, feature)} has the {kind} {a!r} and {b!r}, which are one in "
                    "float32; shift or round the column, or train on float32"
                )
