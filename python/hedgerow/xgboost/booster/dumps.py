"""Trees as XGBoost describes them: printed by the core, or as a data frame."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ... import _core
from ...model import Model
from ..errors import XGBoostError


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
            return cls(names or [f"f{i}" for i in range(width)], [*map(str, types or "q" * width)])
        try:
            lines = Path(fmap).expanduser().read_text("utf-8").splitlines()
        except OSError as error:
            raise XGBoostError(f"cannot read the feature map: {error}") from None
        rows = [line.split() for line in lines if line.strip()]
        if len(rows) < width or any(len(r) < 3 or r[0] != str(i) for i, r in enumerate(rows)):
            raise XGBoostError(f"a feature map needs 'number name type' for {width} features")
        return cls([" ".join(row[1:-1]) for row in rows], [row[-1] for row in rows])


def dump(
    model: Model, legend: Legend, dump_format: str, with_stats: bool, n_jobs: int | None
) -> list[str]:
    kind, _, style = dump_format.partition(":")
    if kind != "dot" and dump_format not in ("text", "json"):
        raise XGBoostError(f"dump_format must be text, json or dot, got {dump_format!r}")
    layout = {"dot": _dot_style(json.loads(style or "{}"))} if kind == "dot" else kind
    features = list(zip(map(_escaped, legend.names), legend.types, strict=True))
    return _core.dump(model._core, features, json.dumps(layout), bool(with_stats), n_jobs)


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="backslashreplace").decode()


def _dot_style(style: dict[str, Any]) -> dict[str, Any]:
    def attribute(name: str, value: Any) -> str:
        return f'{name}="{_escaped(str(value))}"'

    def of_nodes(key: str) -> str:
        return "".join(f"{attribute(*item)} " for item in style.get(key, {}).items())

    colors = {"yes_color": "#0000FF", "no_color": "#FF0000"} | style.get("edge", {})
    graph = {"rankdir": "TB"} | style.get("graph_attrs", {})
    return {
        "graph": [attribute(*item) for item in graph.items()],
        "branch": of_nodes("condition_node_params"),
        "leaf": of_nodes("leaf_node_params"),
        **{way: attribute("color", colors[f"{way}_color"]) for way in ("yes", "no")},
    }


_COLUMNS = {
    **dict.fromkeys(("Tree", "Target", "Node"), "Int64"),
    **{"ID": "string", "Feature": "string", "Split": "Float64"},
    **dict.fromkeys(("Yes", "No", "Missing"), "string"),
    **{"Gain": "Float64", "Cover": "Float64", "Category": "object"},
}


def as_frame(model: Model, legend: Legend) -> Any:
    import pandas as pd

    rows = list(_rows(model, legend))
    return pd.DataFrame(rows, columns=list(_COLUMNS), dtype=object).astype(_COLUMNS)


def _rows(model: Model, legend: Legend) -> Iterator[tuple[Any, ...]]:
    """A vector leaf has a row for each output. A leaf's value goes under Gain."""
    nodes = sorted(_core.questions(model._core, legend.types), key=lambda node: node[:2])
    for tree, number, output, cover, values, branch in nodes:
        own = number, f"{tree}-{number}"
        if branch:
            feature, threshold, codes, children, gain = branch
            ways = (f"{tree}-{child}" for child in children)
            yield tree, output, *own, legend.names[feature], threshold, *ways, gain, cover, codes
        for target, value in enumerate(values, output or 0):
            yield tree, target, *own, "Leaf", *[None] * 4, value, cover, None


def thresholds(model: Model, legend: Legend, feature: str) -> list[float]:
    found = []
    for *_, branch in _core.questions(model._core, legend.types):
        position, threshold, codes, *_ = branch or (None, None, None)
        if position is not None and legend.names[position] == feature:
            if codes is not None:
                raise ValueError(f"{feature} is a category, which doesn't have thresholds")
            found.append(threshold)
    return [threshold for threshold in found if threshold is not None]
