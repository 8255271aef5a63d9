"""XGBoost's pictures. They need matplotlib, and those of trees need Graphviz."""

import json
from io import BytesIO
from typing import Any

from .booster import as_booster


def plot_importance(
    booster: Any,
    ax: Any = None,
    height: float = 0.2,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Importance score",
    ylabel: str | None = "Features",
    fmap: Any = "",
    importance_type: str = "weight",
    max_num_features: int | None = None,
    grid: bool = True,
    show_values: bool = True,
    values_format: str = "{v}",
    **kwargs: Any,
) -> Any:
    """A bar for each feature of a booster, an estimator or a dict. `kwargs` go to `barh`."""
    is_dict = isinstance(booster, dict)
    scores = booster if is_dict else as_booster(booster).get_score(fmap, importance_type)
    if not scores:
        raise ValueError("there are no importances to plot, as no tree has a split")
    for name, limits in (("xlim", xlim), ("ylim", ylim)):
        if limits is not None and len(limits) != 2:
            raise ValueError(f"{name} must be a pair, got {limits!r}")
    names = sorted(scores, key=scores.__getitem__)[-(max_num_features or 0) :]
    lengths, ax = [scores[name] for name in names], _axes(ax)
    bars = ax.barh(range(len(names)), lengths, height=height, **kwargs)
    if show_values:
        ax.bar_label(bars, [values_format.format(v=length) for length in lengths], padding=3)
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set(xlim=xlim or (0, 1.1 * max(lengths)), ylim=ylim or (-1, len(names)))
    texts = {"title": title, "xlabel": xlabel, "ylabel": ylabel}
    ax.set(**{name: text for name, text in texts.items() if text is not None})
    ax.grid(grid)
    return ax


def to_graphviz(
    booster: Any,
    fmap: Any = "",
    num_trees: int | None = None,
    rankdir: str | None = None,
    yes_color: str | None = None,
    no_color: str | None = None,
    condition_node_params: dict[str, Any] | None = None,
    leaf_node_params: dict[str, Any] | None = None,
    with_stats: bool = False,
    tree_idx: int = 0,
    **kwargs: Any,
) -> Any:
    """One tree as a `graphviz.Source`. `num_trees` is the older name of `tree_idx`."""
    from graphviz import Source

    if num_trees is not None and tree_idx not in (0, num_trees):
        raise ValueError("`num_trees` and `tree_idx` differ; pass only `tree_idx`")
    style = {
        "graph_attrs": _given(rankdir=rankdir, **kwargs),
        "edge": _given(yes_color=yes_color, no_color=no_color),
        **_given(condition_node_params=condition_node_params, leaf_node_params=leaf_node_params),
    }
    trees = as_booster(booster).get_dump(fmap, with_stats, f"dot:{json.dumps(style)}")
    return Source(trees[num_trees or tree_idx])


def plot_tree(
    booster: Any,
    fmap: Any = "",
    num_trees: int | None = None,
    rankdir: str | None = None,
    ax: Any = None,
    with_stats: bool = False,
    tree_idx: int = 0,
    **kwargs: Any,
) -> Any:
    """Shows what Graphviz draws of `to_graphviz`."""
    from matplotlib.image import imread

    kwargs |= {"with_stats": with_stats, "tree_idx": tree_idx}
    picture = to_graphviz(booster, fmap, num_trees, rankdir, **kwargs).pipe(format="png")
    ax = _axes(ax)
    ax.imshow(imread(BytesIO(picture)))
    ax.set_axis_off()
    return ax


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _axes(ax: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.subplots()[1] if ax is None else ax
