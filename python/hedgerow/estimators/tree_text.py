"""A decision tree's nodes: what training rows they hold, and how they read as text."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.dataset import Dataset
from ..explaining.terms import feature_names
from ..inputs.schema import Column
from ..model import Model

_MOST_LEVELS_SHOWN = 8


def node_statistics(model: Model, data: Dataset, n_jobs: int | None) -> dict[str, Any]:
    """Each leaf's training rows and impurity; and its mean, if constraints may move its value."""
    matrix = data.matrix(model.schema, "scoring")
    nodes = model._core.predict(matrix, None, "leaf", None, n_jobs)[:, 0]
    leaves = (np.cumsum(np.bincount(nodes) > 0) - 1)[nodes]
    rows = np.bincount(leaves).tolist()
    if model.classes is not None:
        return {"rows": rows, "impurity": None}  # it follows from the leaves
    weights = 1.0 if data.weights is None else data.weights
    totals, means, variances = np.bincount(leaves, data.weights), [], []
    for labels in data.y.numbers().reshape(len(leaves), -1).T:
        # Measured from one of its own labels, a pure leaf's variance is exactly zero.
        origins = np.empty(len(rows))
        origins[leaves] = labels
        gaps = labels - origins[leaves]
        mean_gaps = np.bincount(leaves, weights * gaps) / totals
        means.append(origins + mean_gaps)
        variances.append(np.bincount(leaves, weights * (gaps - mean_gaps[leaves]) ** 2) / totals)
    notes = {"rows": rows, "impurity": np.mean(variances, axis=0).tolist()}
    if model.params["monotone_constraints"]:
        notes["means"] = np.transpose(means).tolist()
    return notes


def lines(model: Model, max_depth: int | None) -> Iterator[str]:
    tree, intercepts = model.tree_table(), np.array(model._core.intercepts())
    rows, impurity, means = _by_node(tree, intercepts, model._notes)
    columns = dict(zip(feature_names(model.schema), model.schema.columns, strict=True))
    kind = "variance" if model.classes is None else "gini"
    waiting = [(0, "", "", "all")]
    while waiting:
        node, stem, indent, test = waiting.pop()
        facts = f"rows={rows[node]}, {kind}={impurity[node]:.4g}, {_summary(model, means[node])}"
        if tree["left"][node] < 0:
            value = intercepts + tree["value"][node]
            is_bounded = "means" in model._notes and _listed(value) != _listed(means[node])
            facts += f", prediction={_listed(value)}" if is_bounded else ""
        elif tree["depth"][node] == max_depth:
            facts += " …"
        else:
            rule = [tree[key][node] for key in ("feature", "threshold", "levels", "missing_left")]
            yes, no = _tests(columns[rule[0]], *rule)
            waiting.append((tree["right"][node], indent + "└─ ", indent + "   ", no))
            waiting.append((tree["left"][node], indent + "├─ ", indent + "│  ", yes))
        yield f"{stem}{test}: {facts}"


def _by_node(tree: Any, intercepts: Any, notes: Any) -> tuple[Any, Any, Any]:
    """Each node's rows, impurity and mean."""
    is_leaf, cover = tree["left"] < 0, tree["cover"]
    rows, impurity = np.zeros(len(cover), int), np.zeros(len(cover))
    values = np.zeros((len(cover), len(intercepts)))
    rows[is_leaf], impurity[is_leaf] = notes["rows"], notes["impurity"] or 0
    of_leaves = notes["means"] - intercepts if "means" in notes else list(tree["value"][is_leaf])
    values[is_leaf] = np.reshape(of_leaves, (-1, len(intercepts)))
    for node in np.flatnonzero(~is_leaf)[::-1]:
        children = [tree["left"][node], tree["right"][node]]
        shares = cover[children] / cover[node]
        rows[node], values[node] = rows[children].sum(), shares @ values[children]
        spread = np.square(values[children] - values[node]).mean(axis=1)
        impurity[node] = shares @ (impurity[children] + spread)
    if notes["impurity"] is None:
        impurity = np.maximum(1 - np.square(values).sum(axis=1), 0).round(15)
    # What is left where a value cancels the intercept is rounding.
    means = values + intercepts
    return rows, impurity, np.where(abs(means) < 1e-12 * abs(intercepts), 0.0, means)


def _summary(model: Model, means: Any) -> str:
    if model.classes is None:
        return f"mean={_listed(means)}"
    return f"class={model.classes.item(means.argmax())!r} ({means.max():.0%})"


def _listed(values: Any) -> str:
    return ", ".join(_number(value, 6) for value in values)


def _number(value: float, digits: int) -> str:
    """With more digits if it takes them to show tenths, which part whole numbers."""
    whole_digits = len(f"{abs(value):.0f}")
    return f"{value:.{max(digits, whole_digits + 1) if whole_digits < 17 else digits}g}"


def _tests(
    column: Column, feature: Any, threshold: float, levels: Any, missing_left: bool
) -> tuple[str, str]:
    """What takes a row left, and right."""
    name = f"x[{feature}]" if column.name is None else str(column.name)
    name = name if name.isprintable() else repr(name)
    if threshold == -np.inf or levels == ():
        return f"{name} is missing", f"{name} is present"
    if levels is not None:
        shown = [repr(level) for level in levels[:_MOST_LEVELS_SHOWN]]
        more = f" and {len(levels) - len(shown)} more" * (len(levels) > len(shown))
        sides = [f"{name} {word} {{{', '.join(shown)}{more}}}" for word in ("in", "not in")]
    else:
        sides = [f"{name} {sign} {_threshold(column, float(threshold))}" for sign in "<≥"]
    sides[not missing_left] += " or missing"
    return sides[0], sides[1]


def _threshold(column: Column, value: float) -> str:
    if column.is_ordered:
        return repr(column.levels[int(np.ceil(value))])
    if column.kind in ("instant", "datetime") and abs(value) < 6e10:
        time = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=value)
        return f"{time}{' UTC' * (column.kind == 'instant')}"
    digits = 7 if column.precision == "float32" else 12
    return _number(value, digits) + " s" * (column.kind == "duration")
