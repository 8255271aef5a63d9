"""Trees as XGBoost prints them: text, JSON, Graphviz and a data frame."""

import json
import math
import os
from collections.abc import Iterator
from ctypes import c_float
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...exporting.trees import LARGEST, ceiling
from ...model import Model
from ..errors import XGBoostError


@dataclass(slots=True)
class Node:
    number: int
    depth: int
    cover: float
    output: int | None
    #: A leaf's value, or a tuple of them; None for a branch.
    value: Any = None
    feature: str = ""
    #: A threshold, a list of codes, or None for an indicator.
    test: Any = None
    yes: int = 0
    no: int = 0
    missing: int = 0
    gain: float = 0.0


@dataclass
class Legend:
    """What to call the features, and their types."""

    names: list[str]
    types: list[str]

    @classmethod
    def of(cls, width: int, names: Any, types: Any, fmap: str | os.PathLike[str]) -> "Legend":
        if not os.fspath(fmap):
            if {len(given) for given in (names, types) if given} - {width}:
                raise XGBoostError(f"feature_names and feature_types must have {width} items")
            return cls(names or [f"f{i}" for i in range(width)], types or ["q"] * width)
        try:
            lines = Path(fmap).expanduser().read_text("utf-8").splitlines()
        except OSError as error:
            raise XGBoostError(f"cannot read the feature map: {error}") from None
        rows = [line.split() for line in lines if line.strip()]
        if len(rows) < width or any(len(r) < 3 or r[0] != str(i) for i, r in enumerate(rows)):
            raise XGBoostError(f"a feature map needs 'number name type' for {width} features")
        return cls([" ".join(row[1:-1]) for row in rows], [row[-1] for row in rows])


def trees_of(model: Model, legend: Legend) -> list[dict[int, Node]]:
    """Each tree's nodes by their numbers, the root first."""
    table = model.tree_table()
    table["threshold"] = table["threshold"].clip(-LARGEST, LARGEST)
    table["single"] = ceiling(table["threshold"])
    trees: list[dict[int, Node]] = [{} for _ in range(model.n_trees)]
    is_single = model._core.outputs() == 1

    def rows(*names: str) -> Iterator[Any]:
        return zip(*(table[name].tolist() for name in names), strict=True)

    places = rows("tree", "node", "depth", "cover", "output", "value")
    splits = rows(
        "feature", "gain", "left", "right", "missing_left", "levels", "threshold", "single"
    )
    for (tree, number, depth, cover, output, value), split in zip(places, splits, strict=True):
        node = trees[tree][number] = Node(number, depth, cover, 0 if is_single else output)
        if split[0] is None:
            node.value = value
        else:
            _set_split(node, split, model, legend)
    return trees


def _set_split(node: Node, split: Any, model: Model, legend: Legend) -> None:
    feature, node.gain, node.yes, node.no, missing_left, levels, threshold, single = split
    node.feature, node.missing = legend.names[feature], node.yes if missing_left else node.no
    if levels is not None:
        codes = model.schema.columns[feature].level_positions
        node.test = [codes.get(level, level) for level in levels]
    elif legend.types[feature] == "i":
        node.yes, node.no = (node.yes, node.no) if threshold > 1 else (node.no, node.yes)
    else:
        node.test = math.ceil(threshold) if legend.types[feature] == "int" else single


def _number(value: Any) -> str:
    if isinstance(value, float):
        return f"{c_float(value).value:.9g}"
    return f"[{', '.join(map(_number, value))}]" if isinstance(value, tuple) else str(value)


@lru_cache(4096)
def _escaped(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)[1:-1]


def _label(node: Node) -> str:
    if node.value is not None:
        return f"leaf={_number(node.value)}"
    if isinstance(node.test, list):
        return f"{_escaped(node.feature)}:{{{','.join(map(str, node.test))}}}"
    return _escaped(node.feature) + ("" if node.test is None else f"<{_number(node.test)}")


def _statistics(node: Node, with_stats: bool) -> dict[str, str]:
    if not with_stats:
        return {}
    cover = {"cover": _number(node.cover)}
    return cover if node.value is not None else {"gain": _number(node.gain), **cover}


def _ways(node: Node) -> dict[str, int]:
    ways = {"yes": node.yes, "no": node.no}
    return ways if node.test is None else ways | {"missing": node.missing}


def _depth_first(tree: dict[int, Node]) -> Iterator[Node]:
    waiting = [next(iter(tree))]
    while waiting:
        yield (node := tree[waiting.pop()])
        if node.value is None:
            waiting += sorted((node.yes, node.no), reverse=True)


def as_text(tree: dict[int, Node], with_stats: bool) -> str:
    lines = []
    for node in _depth_first(tree):
        body = _label(node)
        if node.value is None:
            missing = "" if node.test is None else f",missing={node.missing}"
            body = f"[{body}] yes={node.yes},no={node.no}{missing}"
        for name, text in _statistics(node, with_stats).items():
            body += f",{name}={text}"
        lines.append("\t" * node.depth + f"{node.number}:{body}\n")
    return "".join(lines)


def as_json(tree: dict[int, Node], with_stats: bool) -> str:
    texts: dict[int, str] = {}
    for node in reversed(tree.values()):
        indent = "  " * (node.depth + 1)
        extras = "".join(f', "{n}": {text}' for n, text in _statistics(node, with_stats).items())
        start = f'{indent}{{ "nodeid": {node.number}, '
        if node.value is not None:
            texts[node.number] = f'{start}"leaf": {_number(node.value)} {extras}{extras and " "}}}'
            continue
        fields = {"depth": node.depth, "split": f'"{_escaped(node.feature)}"'}
        fields |= {} if node.test is None else {"split_condition": _number(node.test)}
        head = ", ".join(f'"{name}": {text}' for name, text in (fields | _ways(node)).items())
        children = ", \n".join(texts.pop(child) for child in sorted((node.yes, node.no)))
        texts[node.number] = f'{start}{head} {extras}, "children": [\n{children}\n{indent}]}}'
    return texts.popitem()[1]


def as_dot(tree: dict[int, Node], with_stats: bool, style: dict[str, Any]) -> str:
    def attributes(values: dict[str, Any]) -> str:
        return "".join(f'{name}="{_escaped(str(value))}" ' for name, value in values.items())

    colors = {"yes_color": "#0000FF", "no_color": "#FF0000"} | style.get("edge", {})
    graph = {"rankdir": "TB"} | style.get("graph_attrs", {})
    lines = ["digraph {", *(f"    graph [ {attributes({k: v})}]" for k, v in graph.items())]
    for node in _depth_first(tree):
        extras = "".join(f"\n{name}={text}" for name, text in _statistics(node, with_stats).items())
        looks = style.get("condition_node_params" if node.value is None else "leaf_node_params", {})
        lines += ["", f'    {node.number} [ label="{_label(node)}{extras}" {attributes(looks)}]']
        for way, child in (("yes", node.yes), ("no", node.no)) if node.value is None else ():
            edge = {"label": way + ", missing" * (child == node.missing)}
            edge["color"] = colors[f"{way}_color"]
            lines.append(f"    {node.number} -> {child} [{attributes(edge).rstrip()}]")
    return "\n".join([*lines, "}"])


def dump(trees: list[dict[int, Node]], dump_format: str, with_stats: bool) -> list[str]:
    kind, _, style = dump_format.partition(":")
    if kind == "dot":
        return [as_dot(tree, with_stats, json.loads(style or "{}")) for tree in trees]
    if dump_format not in ("text", "json"):
        raise XGBoostError(f"dump_format must be text, json or dot, got {dump_format!r}")
    return [(as_text if kind == "text" else as_json)(tree, with_stats) for tree in trees]


_COLUMNS = {
    **dict.fromkeys(("Tree", "Target", "Node"), "Int64"),
    **{"ID": "string", "Feature": "string", "Split": "Float64"},
    **dict.fromkeys(("Yes", "No", "Missing"), "string"),
    **{"Gain": "Float64", "Cover": "Float64", "Category": "object"},
}


def as_frame(trees: list[dict[int, Node]]) -> Any:
    import pandas as pd

    nodes = ((i, tree[number]) for i, tree in enumerate(trees) for number in sorted(tree))
    rows = [row for i, node in nodes for row in _rows(i, node)]
    return pd.DataFrame(rows, columns=list(_COLUMNS), dtype=object).astype(_COLUMNS)


def _rows(tree: int, node: Node) -> Iterator[tuple[Any, ...]]:
    """A vector leaf has a row for each output. A leaf's value goes under Gain."""
    own = node.number, f"{tree}-{node.number}"
    if node.value is None:
        split, codes = (None, node.test) if isinstance(node.test, list) else (node.test, None)
        ways = (f"{tree}-{child}" for child in (node.yes, node.no, node.missing))
        yield tree, node.output, *own, node.feature, split, *ways, node.gain, node.cover, codes
        return
    is_vector = isinstance(node.value, tuple)
    for output, value in enumerate(node.value) if is_vector else [(node.output, node.value)]:
        yield tree, output, *own, "Leaf", *[None] * 4, value, node.cover, None
