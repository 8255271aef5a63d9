"""Pictures of an explanation."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from ..checks import Integer
from ..explaining.explanation import Explanation
from ..explaining.terms import find_feature, plain_value
from ..inputs.schema import Column
from . import canvas
from .canvas import BLUE, GREY, LOW_TO_HIGH, PLAIN, RED, margin_label, name_label, value_label

_DOTS: dict[str, Any] = {"s": 9, "linewidths": 0, "rasterized": True}
_SHADES = LOW_TO_HIGH.with_extremes(bad=GREY)


def beeswarm(
    explanation: Explanation, *, output: Any = None, max_features: int = 15, ax: Axes | None = None
) -> Axes:
    """A dot for each row's value of each leading feature. Levels and missing values are grey."""
    e = _of_table(explanation, output)
    shown, others = _leading(np.abs(e.values).mean(axis=0), max_features)
    labels = [name_label(e.feature_names[i]) for i in shown]
    swarms = [(e.values[:, i], _shades(e.schema.columns[i], e.data[:, i])) for i in shown]
    if others:
        labels.append(f"{len(others)} other features")
        swarms.append((e.values[:, others].sum(axis=1), np.full(len(e.values), np.nan)))
    ax = canvas.rows_axes(ax, labels, inches=0.36)
    ax.axvline(0, color="0.75", linewidth=0.8, zorder=0)
    span = np.ptp([values for values, _ in swarms])
    for row, (values, shades) in enumerate(swarms):
        ax.scatter(values, row + _spread(values, span), color=_SHADES(shades), **_DOTS)
    _add_scale(ax, "feature's value (grey: a level, or missing)")
    ax.set_xlabel(_value_meaning(e), **PLAIN)
    return ax


def waterfall(
    explanation: Explanation, *, output: Any = None, max_features: int = 10, ax: Axes | None = None
) -> Axes:
    """How one row's features lead from the base value, at the bottom, to its margin."""
    e = canvas.require("explanation", explanation, Explanation).for_output(output)
    if not e.is_one_row:
        raise ValueError(
            "explanation must be of one row; pass explanation[row], or use explain_row"
        )
    shown, others = _leading(np.abs(e.values), max_features)
    values = [value_label(plain_value(e.schema.columns[i], e.data[i])) for i in shown]
    labels = [
        f"{name_label(e.feature_names[i], 32)} = {v}" for i, v in zip(shown, values, strict=True)
    ]
    steps = e.values[shown]
    if others:
        labels.append(f"{len(others)} other features")
        steps = np.append(steps, e.values[others].sum())
    base, rows = float(e.base_values), np.arange(len(steps)) + 1
    ends = base + np.cumsum(steps[::-1])[::-1]
    totals = f"margin = {value_label(float(ends[0]))}", f"base value = {value_label(base)}"
    ax = canvas.rows_axes(ax, [totals[0], *labels, totals[1]], inches=0.3)
    bars = ax.barh(rows, steps, 0.65, ends - steps, color=np.where(steps > 0, RED, BLUE).tolist())
    signed = ["+" * (step > 0) + value_label(step) for step in steps.tolist()]
    ax.bar_label(bars, signed, padding=3, fontsize="small")
    joins = np.append(ends, base)
    ax.vlines(
        joins, np.arange(len(joins)), np.arange(len(joins)) + 1, GREY, linewidth=0.8, zorder=0
    )
    ax.plot([ends[0], base], [0, len(joins)], "o", color="black", markersize=5)
    ax.use_sticky_edges = False
    ax.margins(x=0.17)
    ax.set_xlabel(margin_label(e.outputs[0]), **PLAIN)
    return ax


def dependence(
    explanation: Explanation,
    feature: str | int,
    *,
    color: str | int | None = None,
    output: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row's SHAP value for a feature against its value, coloured by another feature."""
    e = _of_table(explanation, output)
    position = find_feature("feature", feature, e.schema)
    other = None if color is None else find_feature("color", color, e.schema)
    column, data, values = e.schema.columns[position], e.data[:, position], e.values[:, position]
    ax = canvas.axes(ax, 7.5, 4.5)
    ax.axhline(0, color="0.75", linewidth=0.8, zorder=0)
    colors = np.tile(_SHADES(0.0), (len(data), 1)) if other is None else _colors(ax, e, other)
    if column.is_categorical:
        ax.scatter(_places(ax, column, data, values), values, color=colors, **_DOTS)
    else:
        known = np.isfinite(data)
        places = canvas.on_axis([plain_value(column, number) for number in data[known]])
        ax.scatter(places, values[known], color=colors[known], **_DOTS)
        label = "missing or ∞" if np.isinf(data).any() else "missing"
        _add_strip(ax, label, values[~known], colors[~known])
    ax.set_xlabel(canvas.axis_label(e.feature_names[position], column.kind), **PLAIN)
    ax.set_ylabel(_value_meaning(e), **PLAIN)
    return ax


def _of_table(explanation: Explanation, output: Any) -> Explanation:
    e = canvas.require("explanation", explanation, Explanation)
    if e.is_one_row or len(e.data) == 0:
        raise ValueError(f"explanation must be of a table with some rows, got {e}")
    return e.for_output(output)


def _value_meaning(e: Explanation) -> str:
    return f"SHAP value ({margin_label(e.outputs[0])})"


def _leading(sizes: NDArray[np.float64], max_features: int) -> tuple[list[int], list[int]]:
    """The features to show, and those to add up in one row, which is never just one."""
    most = Integer(1)("max_features", max_features)
    order = np.argsort(-sizes, kind="stable").tolist()
    return (order, []) if len(order) <= most + 1 else (order[:most], order[most:])


def _shades(column: Column, data: NDArray[np.float64]) -> NDArray[np.float64]:
    """From 0 to 1, with the tails cut off so that outliers do not use up the colours."""
    finite = data[np.isfinite(data)]
    if (column.is_categorical and not column.is_ordered) or len(finite) == 0:
        return np.full(len(data), np.nan)
    low, high = np.percentile(finite, [5, 95])
    low, high = (low, high) if low < high else (finite.min(), finite.max())
    return np.asarray((np.clip(data, low, high) - low) / (high - low or 1))


def _spread(values: NDArray[np.float64], span: float) -> NDArray[np.float64]:
    """Offsets that stack close values on alternate sides, within ±0.4."""
    bins = np.round(150 * (values - values.min()) / (span or 1)).astype(int)
    order = np.lexsort((np.random.default_rng(0).random(len(bins)), bins))
    ranks = np.empty(len(bins))
    ranks[order] = np.arange(len(bins)) - np.searchsorted(bins[order], bins[order])
    # By the root of a bin's count, so that one crowded bin does not flatten the others.
    counts = np.bincount(bins)[bins]
    heights = 0.4 * np.sqrt(counts / max(counts.max(), 10))
    return np.asarray(heights * (2 * (ranks + 0.5) / counts - 1))


def _add_scale(ax: Axes, label: str) -> None:
    scale = ax.figure.colorbar(ScalarMappable(cmap=LOW_TO_HIGH), ax=ax, aspect=45, pad=0.02)
    scale.set_ticks([0, 1], labels=["low", "high"])
    scale.set_label(label, labelpad=-12, fontsize="small", **PLAIN)
    scale.outline.set_visible(False)


def _colors(ax: Axes, e: Explanation, position: int) -> NDArray[np.float64]:
    """Each row's colour for a feature, with a scale or a legend of the commonest levels."""
    column, data = e.schema.columns[position], e.data[:, position]
    name = name_label(e.feature_names[position])
    if not column.is_categorical:
        _add_scale(ax, name)
        return np.asarray(_SHADES(_shades(column, data)))
    codes, groups, counts = np.unique(data, return_inverse=True, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:7]
    colors = np.tile(to_rgba(GREY), (len(codes), 1))
    colors[commonest] = to_rgba_array([f"C{number}" for number in range(len(commonest))])
    labels = [value_label(plain_value(column, code)) for code in codes[commonest]]
    keys = [*colors[commonest]]
    if len(codes) > len(commonest):
        labels.append("others")
        keys.append(to_rgba(GREY))
    handles = [Line2D([], [], color=key, marker="o", linestyle="") for key in keys]
    canvas.plain_legend(ax, handles, labels, name)
    return colors[groups]


def _places(
    ax: Axes, column: Column, data: NDArray[np.float64], values: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Marks the levels in their own order or else by mean value, and scatters rows about them."""
    codes, groups, counts = np.unique(data, return_inverse=True, return_counts=True)
    means = np.bincount(groups, values) / counts
    order = np.argsort(codes if column.is_ordered else means, kind="stable")
    canvas.mark_levels(ax.xaxis, [value_label(plain_value(column, code)) for code in codes[order]])
    return np.argsort(order)[groups] + np.random.default_rng(0).uniform(-0.3, 0.3, len(data))


def _add_strip(
    ax: Axes, label: str, values: NDArray[np.float64], colors: NDArray[np.float64]
) -> None:
    """Puts the rows that have no place on the axis in a strip at its right."""
    if len(values) == 0:
        return
    low, high = ax.get_xlim()
    edge, width = high, (high - low) / 10
    ax.set_xticks([tick for tick in ax.get_xticks() if low <= tick <= high])
    places = edge + width * np.random.default_rng(0).uniform(0.25, 0.75, len(values))
    ax.scatter(places, values, color=colors, **_DOTS)
    ax.axvspan(edge, edge + width, color="0.95", zorder=-1)
    ax.set_xlim(low, edge + width)
    ax.text(edge + width / 2, 1.01, label, ha="center", transform=ax.get_xaxis_transform())
