"""One tree, drawn from left to right: a row for each leaf, so that deep trees stay readable."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from ..checks import Integer
from ..explaining.terms import find_feature, plain_value
from ..inputs.schema import Schema
from ..model import Model
from . import canvas
from .canvas import BLUE, GREY, PLAIN, RED, name_label, value_label
from .models import to_model

_POINTS = 8
#: In inches, at that size of type: a letter's width, a row's height and the gap between levels.
_LETTER, _ROW, _GAP = 0.066, 0.25, 0.4
_MOST_TIPS = 512
_MOST_VALUES = 5


@dataclass
class _Box:
    label: str
    depth: int
    color: Any
    #: The positions of its children among the boxes: that for yes, and that for no.
    children: tuple[int, ...] = ()
    missing_left: bool = False
    row: float = 0.0


def tree(model: Any, number: int = 0, *, max_depth: int = 6, ax: Axes | None = None) -> Axes:
    """The tree at a position in the model, down to `max_depth`. Rows that pass a test go up."""
    model, max_depth = to_model(model), Integer(1)("max_depth", max_depth)
    table = model.tree_table(Integer(0)("number", number))
    boxes = _boxes(table, model, max_depth)
    tips = _assign_rows(boxes)
    if tips > _MOST_TIPS:
        raise ValueError(f"max_depth={max_depth} leaves {tips} tips, too many to draw; lower it")
    widths = np.zeros(boxes[-1].depth + 1)
    for box in boxes:
        letters = max(map(len, box.label.split("\n")))
        widths[box.depth] = max(widths[box.depth], _LETTER * letters + 0.1)
    starts = np.concatenate([[0], np.cumsum(widths + _GAP)])
    size = max(starts[-1] - _GAP / 2, 4), _ROW * (tips + 2)
    is_own, ax = ax is None, canvas.axes(ax, size[0] + 0.1, size[1] + 0.4)
    room = np.divide(ax.get_window_extent().size, ax.figure.dpi)
    _draw(ax, boxes, starts, _POINTS * (1 if is_own else min(1.25, *(room / size))))
    ax.set(xlim=(-0.1, size[0]), ylim=(tips + 1, -1))
    output = table["output"][0]
    title = f"tree {number}" + ("" if output is None else f": {canvas.margin_label(output)}")
    ax.set_title(title, loc="left", fontsize="medium", **PLAIN)
    ax.set_axis_off()
    return ax


def _boxes(table: dict[str, Any], model: Model, max_depth: int) -> list[_Box]:
    """Level by level, as the table has them."""
    is_branch = table["left"] >= 0
    firsts = 2 * np.cumsum(is_branch) - 1
    leaves = np.ones(len(is_branch), int)
    for node in np.flatnonzero(is_branch)[::-1]:
        leaves[node] = leaves[firsts[node]] + leaves[firsts[node] + 1]
    greatest = max(np.abs(value).max() for value in table["value"][~is_branch]) or 1
    boxes = []
    for node in np.flatnonzero(table["depth"] <= max_depth).tolist():
        depth, value = int(table["depth"][node]), table["value"][node]
        if not is_branch[node]:
            boxes.append(_leaf(np.atleast_1d(value).tolist(), model.classes, depth, greatest))
        elif depth == max_depth:
            boxes.append(_Box(f"{leaves[node]} leaves", depth, "white"))
        else:
            has_room = leaves[node] >= 4 and depth + 2 <= max_depth
            label = _question(table, node, model.schema, lines=3 if has_room else 1)
            children = firsts[node], firsts[node] + 1
            boxes.append(_Box(label, depth, "0.96", children, table["missing_left"][node]))
    return boxes


def _leaf(values: list[float], classes: Any, depth: int, greatest: float) -> _Box:
    shown = list(map(value_label, values[:_MOST_VALUES]))
    if classes is not None and len(values) > 1:
        favoured = np.sort(np.argsort(np.negative(values), kind="stable")[:_MOST_VALUES])
        shown = [f"{value_label(classes.item(i), 12)}: {value_label(values[i])}" for i in favoured]
    label = ", ".join(shown) + ", …" * (len(values) > _MOST_VALUES)
    strength = 0.05 + 0.5 * abs(values[0]) / greatest if len(values) == 1 else 0
    tint = np.array(to_rgba(RED if values[0] > 0 else BLUE))
    return _Box(label, depth, 1 - strength * (1 - tint))


def _question(table: dict[str, Any], node: int, schema: Schema, lines: int) -> str:
    feature, threshold, levels = (table[key][node] for key in ("feature", "threshold", "levels"))
    if isinstance(feature, tuple):
        pair = " × ".join(name_label(name, 12) for name in feature)
        return f"{pair}\nstatistic < {value_label(threshold)}"
    name, column = name_label(feature, 26), schema.columns[find_feature("feature", feature, schema)]
    if threshold == -np.inf or levels == ():
        return f"{name}\nis missing" if table["missing_left"][node] else f"{name}\nnever"
    if levels is not None:
        return f"{name}\n{_among(levels, lines)}"
    if column.is_ordered and threshold <= len(column.levels) - 1:
        return f"{name}\n< {value_label(column.levels[max(int(np.ceil(threshold)), 0)])}"
    if column.levels:
        return f"{name}\ncode < {threshold:g}"
    limit = plain_value(column, threshold)
    if isinstance(limit, float) and 100 <= abs(limit) < 1e15:
        # Enough digits to tell it from the whole numbers beside it.
        return f"{name}\n< {limit:,.1f}".removesuffix(".0")
    return f"{name}\n< {value_label(limit)}"


def _among(levels: tuple[Any, ...], most_lines: int) -> str:
    """As many of the levels as fit, and a count of the rest."""
    first, *labels = (value_label(level, 18) for level in levels)
    lines = [f"is {first}"]
    for number, label in enumerate(labels):
        if len(lines[-1]) + len(label) <= 24:
            lines[-1] += f", {label}"
        elif len(lines) < most_lines:
            lines[-1:] = [f"{lines[-1]},", label]
        else:
            lines[-1] += f" or {len(labels) - number} more"
            break
    return "\n".join(lines)


def _assign_rows(boxes: list[_Box]) -> int:
    """Gives each tip a row, and centres each parent on its children. Returns the number of tips."""
    tips, waiting = 0, [boxes[0]]
    while waiting:
        box = waiting.pop()
        waiting += [boxes[child] for child in box.children[::-1]]
        if not box.children:
            box.row, tips = tips, tips + 1
    for box in boxes[::-1]:
        if box.children:
            box.row = sum(boxes[child].row for child in box.children) / 2
    return tips


def _draw(ax: Axes, boxes: list[_Box], starts: Any, points: float) -> None:
    edges, dots = [], []
    for box in boxes:
        start = starts[box.depth]
        frame = {"boxstyle": "round,pad=0.25", "fc": box.color, "ec": GREY, "lw": 0.5}
        ax.text(start, box.row, box.label, va="center", fontsize=points, bbox=frame, **PLAIN)
        for side, child in enumerate(box.children):
            end, row = starts[box.depth + 1], boxes[child].row
            bend = end - 0.7 * _GAP
            edges.append([(start, box.row), (bend, box.row), (bend, row), (end, row)])
            if box.missing_left == (side == 0):
                dots.append((bend, row))
    ax.add_collection(LineCollection(edges, colors=GREY, linewidths=0.8))
    ax.plot(*np.reshape(dots, (-1, 2)).T, "ko", markersize=points / 2)
    keys = [Line2D([], [], marker=marker, markersize=5, color="k", ls="") for marker in "^vo"]
    labels = ["yes", "no", "missing values go here"]
    ax.legend(
        keys, labels, loc="lower left", ncols=3, frameon=False, fontsize=points, handletextpad=0
    )
