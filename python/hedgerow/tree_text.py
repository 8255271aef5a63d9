"""A decision tree's nodes: what training rows they hold, and how they read as text."""

import datetime as dt
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from .dataset import Dataset
from .inputs.schema import Column
from .model import Model

_MOST_LEVELS_SHOWN = 8


def node_statistics(model: Model, data: Dataset, n_jobs: int | None) -> dict[str, Any]:
    """For each leaf in order: its training rows, and its impurity."""
    leaves = model._core.predict(data.matrix(model.schema, "scoring"), None, "leaf", None, n_jobs)[
        :, 0
    ]
    rows = np.bincount(leaves)
    totals = np.bincount(leaves, data.weights)
    if model.classes is not None:
        return {"rows": rows[rows > 0].tolist(), "impurity": None}  # it follows from the leaves
    variances = []
    for labels in data.y.numbers().reshape(len(leaves), -1).T:
        weights = 1.0 if data.weights is None else data.weights
        means = np.bincount(leaves, weights * labels) / np.where(rows > 0, totals, 1)
        variances.append(np.bincount(leaves, weights * (labels - means[leaves]) ** 2))
    impurity = np.mean(variances, axis=0)[rows > 0] / totals[rows > 0]
    return {"rows": rows[rows > 0].tolist(), "impurity": impurity.tolist()}


def lines(model: Model, max_depth: int | None) -> Iterator[str]:
    file = json.loads(model.to_bytes())
    (tree,) = file["trees"]
    rows, impurity, values = _by_node(tree, np.array(file["intercepts"]), model._notes)
    branches = np.cumsum([left is not None for left in tree["left"]]) - 1
    waiting = [(0, 0, "", "", "all")]
    while waiting:
        node, depth, stem, indent, test = waiting.pop()
        left, prediction = tree["left"][node], _prediction(model, values[node])
        kind = "variance" if model.classes is None else "gini"
        is_cut = left is not None and depth == max_depth
        facts = f"rows={rows[node]}, {kind}={impurity[node]:.4g}, {prediction}"
        yield f"{stem}{test}: {facts}{' …' * is_cut}"
        if left is not None and not is_cut:
            rule = [tree[key][branches[node]] for key in ("feature", "test", "missing_left")]
            yes, no = _tests(model.schema.columns[rule[0]], *rule)
            waiting.append((left + 1, depth + 1, indent + "└─ ", indent + "   ", no))
            waiting.append((left, depth + 1, indent + "├─ ", indent + "│  ", yes))


def _by_node(tree: Any, intercepts: Any, notes: Any) -> tuple[Any, Any, Any]:
    """Each node's rows, impurity and mean."""
    is_leaf, cover = np.array([left is None for left in tree["left"]]), np.array(tree["cover"])
    rows, impurity = np.zeros(len(cover), int), np.zeros(len(cover))
    values = np.zeros((len(cover), len(intercepts)))
    rows[is_leaf], values[is_leaf] = notes["rows"], np.reshape(tree["value"], (-1, len(intercepts)))
    impurity[is_leaf] = notes["impurity"] or 0
    for node in np.flatnonzero(~is_leaf)[::-1]:
        children = slice(tree["left"][node], tree["left"][node] + 2)
        shares = cover[children] / cover[node]
        rows[node], values[node] = rows[children].sum(), shares @ values[children]
        spread = np.square(values[children] - values[node]).mean(axis=1)
        impurity[node] = shares @ (impurity[children] + spread)
    if notes["impurity"] is None:
        impurity = np.maximum(1 - np.square(values).sum(axis=1), 0).round(15)
    return rows, impurity, values + intercepts


def _prediction(model: Model, values: Any) -> str:
    if model.classes is None:
        return f"mean={', '.join(f'{value:.6g}' for value in values)}"
    return f"class={model.classes.item(values.argmax())!r} ({values.max():.0%})"


def _tests(column: Column, feature: int, test: Any, missing_left: bool) -> tuple[str, str]:
    """What takes a row left, and right."""
    name = f"x[{feature}]" if column.name is None else str(column.name)
    name = name if name.isprintable() else repr(name)
    if test in ("-inf", []):
        return f"{name} is missing", f"{name} is present"
    if isinstance(test, list):
        shown = [repr(column.levels[level]) for level in test[:_MOST_LEVELS_SHOWN]]
        more = f" and {len(test) - len(shown)} more" * (len(test) > len(shown))
        sides = [f"{name} {word} {{{', '.join(shown)}{more}}}" for word in ("in", "not in")]
    else:
        sides = [f"{name} {sign} {_threshold(column, float(test))}" for sign in "<≥"]
    sides[not missing_left] += " or missing"
    return sides[0], sides[1]


def _threshold(column: Column, value: float) -> str:
    if column.is_ordered:
        return repr(column.levels[int(np.ceil(value))])
    if column.kind in ("instant", "datetime") and abs(value) < 6e10:
        time = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=value)
        return f"{time}{' UTC' * (column.kind == 'instant')}"
    digits = 7 if column.precision == "float32" else 12
    return f"{value:.{digits}g}{' s' * (column.kind == 'duration')}"
