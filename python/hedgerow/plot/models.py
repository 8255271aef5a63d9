"""Pictures that need only a model."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from ..checks import Choice, Integer
from ..cross_validation import Result
from ..explaining.dependence import PartialDependence
from ..explaining.terms import find_feature, find_output
from ..explaining.trees import IMPORTANCES
from ..inputs.schema import Column
from ..model import Model
from . import canvas
from .canvas import BLUE, GREY, PLAIN, margin_label, name_label, value_label


def to_model(model: Any) -> Model:
    """A model, or a fitted estimator's."""
    return canvas.require("model", model._fitted() if hasattr(model, "_fitted") else model, Model)


def importance(
    model: Any, kind: str = "total_gain", *, max_features: int = 20, ax: Axes | None = None
) -> Axes:
    """A bar for each of the most important features, by a `kind` of `Model.importance`."""
    most = Integer(1)("max_features", max_features)
    scores = sorted(to_model(model).importance(kind).items(), key=lambda pair: -pair[1])
    names, lengths = zip(*scores[:most], strict=True)
    ax = canvas.rows_axes(ax, [name_label(name) for name in names])
    bars = ax.barh(range(len(names)), lengths, height=0.7, color=BLUE)
    ax.bar_label(bars, [value_label(length) for length in lengths], padding=3, fontsize="small")
    ax.margins(x=0.12)
    scope = f" (the top {most} of {len(scores)} features)" if len(scores) > most else ""
    ax.set_xlabel(IMPORTANCES[kind] + scope)
    return ax


def learning_curves(model: Any, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A metric, by default the last, round by round: on each of a model's validation sets, or for
    the result of `cv` on each fold and as their mean.
    """
    if isinstance(model, Result):
        history = {f"fold {number}": fold.history[0] for number, fold in enumerate(model.models)}
        history["mean"], start, kept = model.history, 0, model.best_n_estimators
    else:
        model = to_model(model)
        history = {f"eval_set[{number}]": scores for number, scores in enumerate(model.history)}
        start, kept = model._history_start(), model.n_rounds
    if not any(history.values()):
        raise ValueError("model has no history; train it with an eval_set")
    *_, last = history.values()
    metric = [*last][-1] if metric is None else Choice(last)("metric", metric)
    ax, labels, rounds = canvas.axes(ax), [*history], start + 1 + np.arange(len(last[metric]))
    lines = [ax.plot(rounds, scores[metric])[0] for scores in history.values()]
    if "mean" in history:
        lines[-1].set(color="black", linewidth=2.5)
    if (kept < rounds).any():
        lines.append(ax.axvline(kept, color=GREY, linestyle="--", linewidth=1))
        labels.append(f"{kept} rounds kept")
    canvas.plain_legend(ax, lines, labels)
    ax.locator_params(axis="x", integer=True)
    ax.set_xlabel("round")
    ax.set_ylabel(metric, **PLAIN)
    return ax


def partial_dependence(
    model: Any, features: Any, *, output: Any = None, ax: Axes | None = None
) -> Axes:
    """`Model.partial_dependence`: a line for each output, or for two features a map of one."""
    model = to_model(model)
    if isinstance(features, list | tuple | dict) and len(features) > 2:
        raise ValueError(f"features must name one feature or two, got {len(features)}")
    found, schema = model.partial_dependence(features), model.schema
    columns = [schema.columns[find_feature("features", name, schema)] for name in found.features]
    margins = found.values.reshape(*map(len, found.grid), -1)
    if len(columns) == 2:
        position = find_output(output, found.outputs)
        return _map(found, columns, margins[..., position], found.outputs[position], ax)
    every = range(len(found.outputs))
    positions = every if output is None else [find_output(output, found.outputs)]
    return _lines(found, columns[0], {found.outputs[i]: margins[:, i] for i in positions}, ax)


def _is_discrete(column: Column, grid: list[Any]) -> bool:
    return column.is_categorical or None in grid or len(grid) == 1


def _lines(
    found: PartialDependence, column: Column, curves: dict[Any, NDArray[Any]], ax: Axes | None
) -> Axes:
    grid, name = found.grid[0], canvas.axis_label(found.features[0], column.kind)
    meaning = f"mean {margin_label(next(iter(curves)) if len(curves) == 1 else None)}"
    if _is_discrete(column, grid):
        by_effect = np.argsort(-next(iter(curves.values())), kind="stable")
        order = np.arange(len(grid)) if column.is_ordered else by_effect
        ax = canvas.axes(ax, 7, 1.5 + 0.2 * min(len(grid), 40))
        lines = [ax.plot(curve[order], range(len(grid)), "o")[0] for curve in curves.values()]
        canvas.mark_levels(ax.yaxis, [value_label(grid[i]) for i in order])
        ax.set_ylim(len(grid) - 0.4, -0.6)
        ax.grid(axis="y", color="0.92")
        name, meaning = meaning, name
    else:
        ax, order = canvas.axes(ax), np.argsort(grid)
        places = canvas.on_axis([grid[i] for i in order])
        lines = [ax.plot(places, curve[order], ".-", markersize=4)[0] for curve in curves.values()]
    if len(curves) > 1:
        canvas.plain_legend(ax, lines, [value_label(output) for output in curves])
    ax.set_xlabel(name, **PLAIN)
    ax.set_ylabel(meaning, **PLAIN)
    return ax


def _map(
    found: PartialDependence,
    columns: list[Column],
    margins: NDArray[np.float64],
    output: Any,
    ax: Axes | None,
) -> Axes:
    ax, places = canvas.axes(ax, 7.5, 5), list[Any]()
    for number, axis in enumerate((ax.xaxis, ax.yaxis)):
        grid, column = found.grid[number], columns[number]
        axis.set_label_text(canvas.axis_label(found.features[number], column.kind), **PLAIN)
        if _is_discrete(column, grid):
            order = np.argsort(margins.mean(axis=1 - number), kind="stable")
            canvas.mark_levels(axis, [value_label(grid[i]) for i in order])
            places.append(np.arange(len(grid) + 1) - 0.5)
        else:
            order = np.argsort(grid)
            places.append(_edges(canvas.on_axis(sorted(grid))))
        margins = margins.take(order, axis=number)
    mesh = ax.pcolormesh(*places, margins.T, shading="flat", cmap="viridis")
    ax.figure.colorbar(mesh, ax=ax).set_label(f"mean {margin_label(output)}", **PLAIN)
    return ax


def _edges(centres: list[Any]) -> list[Any]:
    between = [low + (high - low) / 2 for low, high in pairwise(centres)]
    return [
        centres[0] - (between[0] - centres[0]),
        *between,
        centres[-1] + (centres[-1] - between[-1]),
    ]
