"""`class_weight` and `scale_pos_weight`, as a weight for each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..task import Task
from .rows import Rows


def class_weights(task: Task, given: Mapping[str, Any], rows: Rows) -> list[float] | None:
    """None without either parameter."""
    chosen, scale = given.get("class_weight"), given.get("scale_pos_weight", 1.0)
    if chosen is None and scale == 1:
        return None
    if task.classes is None or (scale != 1 and len(task.classes) > 2):
        name, count = ("class_weight", "") if scale == 1 else ("scale_pos_weight", "two ")
        raise ValueError(f"{name} needs one column of {count}classes; use sample_weight")
    classes = task.classes.tolist()
    if chosen == "balanced":
        chosen = _balanced(rows, len(classes))
    elif isinstance(chosen, dict):
        if unknown := [label for label in chosen if label not in classes]:
            raise ValueError(f"class_weight has {unknown[0]!r}, but the classes are {classes}")
        chosen = [chosen.get(label, 1.0) for label in classes]
    chosen = list(chosen or [1.0] * len(classes))
    if len(chosen) != len(classes):
        raise ValueError(
            f"class_weight has {len(chosen)} weights, but there are {len(classes)} classes"
        )
    return [chosen[0], chosen[1] * scale, *chosen[2:]]


def _balanced(rows: Rows, classes: int) -> list[float]:
    """The weights that give every class with any rows the same total."""
    counts: Any = np.bincount(labels := rows.labels.astype(np.intp), minlength=classes)
    if rows.weights is not None:
        counts = np.split(rows.weights[np.argsort(labels, kind="stable")], counts.cumsum()[:-1])
    totals = list(map(rows.total, counts))
    mean = float(np.sum(totals) / np.count_nonzero(totals))
    return [mean / total if total else 1.0 for total in totals]
