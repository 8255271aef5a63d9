"""What the pictures share: axes, colours, and labels that stay plain text."""

import datetime as dt
from collections.abc import Sequence
from typing import Any, TypeVar

from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import LinearSegmentedColormap

BLUE, RED, GREY = "#2166ac", "#d6403a", "#8c8c8c"
LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", [BLUE, "#b48ac4", RED])

#: For any text that holds the caller's words, so that `$` and `_` are not taken for markup.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

T = TypeVar("T")


def require(argument: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{argument} must be of type {kind.__name__}, got {type(value).__name__}")
    return value


def axes(ax: Axes | None, width: float = 7, height: float = 4) -> Axes:
    """The given Axes, or those of a new figure of so many inches."""
    if ax is not None:
        return require("ax", ax, Axes)
    from matplotlib import pyplot

    _, new = pyplot.subplots(figsize=(width, height), layout="constrained")
    new.spines[["top", "right"]].set_visible(False)
    return new


def rows_axes(ax: Axes | None, labels: Sequence[str], inches: float = 0.27) -> Axes:
    """Axes with a row for each label, the first at the top."""
    ax = axes(ax, 5.5 + 0.07 * max(map(len, labels)), 1.1 + inches * len(labels))
    ax.set_yticks(range(len(labels)), labels, **PLAIN)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return ax


def mark_levels(axis: Axis, labels: Sequence[str], most: int = 45) -> None:
    """Puts the labels at 0, 1, 2…, or as many of them as can be read."""
    step = -(-len(labels) // most)
    style: dict[str, Any] = PLAIN | ({"fontsize": "x-small"} if len(labels) > 25 else {})
    if isinstance(axis, XAxis) and len(labels) * max(map(len, labels)) > 60:
        style |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(range(0, len(labels), step), labels[::step], **style)


def shorten(text: str, most: int) -> str:
    """On one line. Long names tend to differ at their ends, so the middle goes."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def name_label(name: str | int, most: int = 40) -> str:
    return shorten(name, most) if isinstance(name, str) else f"feature {name}"


def value_label(value: Any, most: int = 24) -> str:
    if isinstance(value, float):
        is_large = 1e4 <= abs(value) < 1e12
        return (f"{value:,.0f}" if is_large else f"{value:.4g}").replace("-", "−")
    if isinstance(value, dt.datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00")
    return "missing" if value is None else shorten(str(value), most)


def margin_label(output: Any) -> str:
    return "margin" if output is None else f"margin of {value_label(output)}"


def on_axis(values: Sequence[Any]) -> list[Any]:
    """Numbers and times as matplotlib takes them, which is durations in seconds."""
    return [v.total_seconds() if isinstance(v, dt.timedelta) else v for v in values]


def axis_label(name: str | int, kind: str) -> str:
    return name_label(name, 60) + (" (seconds)" if kind == "duration" else "")


def plain_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: str = "") -> None:
    """Beside the Axes, where it hides nothing."""
    blanks = [" "] * len(labels)
    legend = ax.legend(
        handles,
        blanks,
        title=title,
        frameon=False,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        fontsize="small",
    )
    legend.get_title().set(**PLAIN)
    # Set afterwards, since older releases leave out a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)
