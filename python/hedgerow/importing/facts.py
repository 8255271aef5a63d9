"""What another library's file says about its model, apart from the trees."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from ..objectives.base import Values

MOST_FEATURES = 2**24
MOST_OUTPUTS = 2**17


@dataclass
class Facts:
    conventions: Literal["xgboost", "lightgbm"]
    precision: Literal["float32", "float64"]
    features: int
    names: list[str] | None
    objective: str
    link: Callable[[Values], Values]
    intercepts: list[float]
    classes: list[Any] | None
    #: For each category, its levels in code order: empty if they are the codes, None if unknown.
    levels: dict[int, list[Any] | None]
    on_unknown: Literal["missing", "error"]
    #: How many columns had levels in training, if the file lists them but not which columns…
    level_lists: int = 0
    #: …and whether that cannot be worked out.
    are_levels_unplaced: bool = False
    zero_is_missing: list[int] = field(default_factory=list)
    #: The objective's settings, under our names.
    params: dict[str, Any] = field(default_factory=dict)
    missing: float | None = None
    best_rounds: int | None = None
    #: False if a round may have had several trees that the file does not tell apart.
    is_best_certain: bool = True
    is_averaged: bool = False
    offset_replaces_intercept: bool = False


def count(name: str, value: Any, most: int) -> int:
    if not 0 <= int(value) <= most:
        raise ValueError(f"its {name} is {value}; the limit is {most}")
    return int(value)
