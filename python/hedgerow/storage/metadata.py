"""What a model's file holds besides its trees and schema: classes, parameters, scores and notes."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_LABEL_CHARACTERS = 50_000_000


def write(classes: NDArray[Any] | None, params: Any, history: Any, notes: Any) -> str:
    metadata = {
        "classes": classes_for_file(classes),
        "params": params,
        # JSON has no infinity or NaN, so those are written as text.
        "history": map_scores(lambda score: score if math.isfinite(score) else str(score), history),
    }
    return json.dumps(metadata | ({"notes": notes} if notes else {}))


def read(text: str, outputs: int) -> tuple[NDArray[Any] | None, Any, Any, Any]:
    """The arguments of `write`, with the scores as they were written."""
    metadata = json.loads(text)
    classes, params = _classes_from_file(metadata["classes"], outputs), metadata["params"]
    if not isinstance(params["objective"], str):
        raise TypeError("the objective is not a name")
    return classes, params, metadata["history"], metadata.get("notes")


def map_scores(convert: Callable[[Any], Any], history: Any) -> list[dict[str, list[Any]]]:
    return [{name: list(map(convert, s)) for name, s in scores.items()} for scores in history]


def classes_for_file(classes: NDArray[Any] | None) -> dict[str, Any] | None:
    if classes is None:
        return None
    dtype = "str" if classes.dtype.kind == "U" else classes.dtype.name
    return {"dtype": dtype, "values": classes.tolist()}


def _padded_length(labels: list[str]) -> int:
    """NumPy pads each text to the longest."""
    if not all(isinstance(label, str) for label in labels):
        raise TypeError("a class label is not text")
    return len(labels) * max(map(len, labels))


def _classes_from_file(saved: Mapping[str, Any] | None, outputs: int) -> NDArray[Any] | None:
    if saved is None:
        return None
    if not saved["dtype"].startswith(("bool", "int", "uint", "float", "str", "object")):
        raise ValueError(f"classes cannot have the type {saved['dtype']}")
    kind = np.dtype(saved["dtype"]).type
    if kind is np.str_ and _padded_length(saved["values"]) > _MOST_LABEL_CHARACTERS:
        raise ValueError("the class labels are too long")
    classes = np.array(saved["values"], dtype=kind)
    if classes.shape != (max(outputs, 2),):
        raise ValueError(f"{classes.size} classes do not fit {outputs} outputs")
    return classes
