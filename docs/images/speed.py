"""Draws the README's chart from the tables in docs/benchmarks.md."""

import json
import re
from pathlib import Path

from matplotlib.figure import Figure

CHART = Path(__file__).with_suffix(".png")
PAGE = CHART.parent.parent / "benchmarks.md"
RATIO, SECONDS = r"([\d.]+)x", r"([\d.]+) s"


def rows(heading):
    """Each row of the tables under a heading, as a list of (column, text)."""
    section = PAGE.read_text("utf-8").split(f"\n## {heading}")[1].split("\n## ")[0]
    for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE):
        header, _, *body = (re.split(r" *\| *", line)[1:-1] for line in table.splitlines())
        yield from (list(zip(header, cells, strict=True)) for cells in body)


def numbers(row, columns, pattern):
    """The numbers that match `pattern`, in the columns whose names match `columns`."""
    cells = (text for column, text in row if re.fullmatch(columns, column))
    return [float(number) for text in cells for number in re.findall(pattern, text)]


def ratios(heading, columns=".*"):
    return [ratio for row in rows(heading) for ratio in numbers(row, columns, RATIO)]


def sparse_ratios():
    times = (numbers(row, ".*", SECONDS) for row in rows("Sparse"))
    return [min(rivals) / own for own, *rivals in times]


def default_ratios():
    """In that table, CatBoost's time follows hedgerow's."""
    timed = (row for row in rows("Defaults") if dict(row)["Seconds"])
    cells = ((row, [column for column, _ in row].index("Seconds")) for row in timed)
    return [float(row[place + 1][1]) / float(row[place][1]) for row, place in cells]


def figures():
    """For each kind of work, how many times faster hedgerow was in each race."""
    found = {
        "Train on dense arrays": ratios("Dense arrays", "Against the fastest"),
        "Train on real tables, from pandas": ratios("Real tables", "Against the fastest"),
        "Train on sparse matrices": sparse_ratios(),
        "Grow exact, best-first and single trees": ratios("Ways to grow", "Faster by"),
        "Train with each objective": ratios("Objectives", "Faster by|With validation"),
        "Train from disk or on Dask (vs XGBoost)": ratios("Scaling out", "Seconds"),
        "Train with nothing set (vs CatBoost)": default_ratios(),
        "Score one row": ratios("Scoring", "One row"),
        "Score batches": ratios("Scoring", r"[\d,]+( rows)?"),
        "Score pandas frames": ratios("Scoring", ".* columns|One row, .*"),
        "Load a rival's model (vs its maker)": ratios("Scoring", "Loading"),
        "Explain with SHAP values": ratios("SHAP values", "Faster by"),
    }
    if empty := [work for work, races in found.items() if not races]:
        raise ValueError(f"{PAGE.name} has no figures for {empty}")
    return found


def short(ratio):
    return f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.1f}×"


def draw(found):
    ax = Figure(figsize=(8.6, 4.6), layout="constrained").subplots()
    for place, races in enumerate(found.values()):
        colors = ["#c0392b" if ratio < 1 else "#2e7d4f" for ratio in races]
        ax.hlines(place, min(races), max(races), color="0.88", linewidth=7, zorder=1)
        ax.scatter(races, [place] * len(races), s=30, color=colors, alpha=0.8, linewidth=0)
    ax.axvline(1, color="0.2", linewidth=1, zorder=0)
    ax.set_xscale("log")
    ticks = [1, 2, 5, 10, 20, 50]
    ax.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    ax.set_yticks(range(len(found)), found)
    ax.invert_yaxis()
    ax.set_xlabel("Speed against the fastest rival. Each dot is a race; red ones are lost.")
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    spans = ax.secondary_yaxis("right")
    labels = [f"{short(min(races))} to {short(max(races))}" for races in found.values()]
    spans.set_yticks(range(len(found)), labels)
    for axes in (ax, spans):
        axes.spines[:].set_visible(False)
        axes.tick_params(which="both", length=0)
    return ax.figure


if __name__ == "__main__":
    # The picture records its figures, so that a test can tell when it is out of date.
    draw(figures()).savefig(CHART, dpi=110, metadata={"Description": json.dumps(figures())})
