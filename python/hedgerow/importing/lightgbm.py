"""The meaning of what a LightGBM file says."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from ..objectives import Logistic, Softmax
from ..objectives.base import Values
from .facts import MOST_FEATURES, MOST_OUTPUTS, Facts, count

_PLAIN = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
_LINKS: dict[str, Callable[[Values], Values]] = {
    **dict.fromkeys((*_PLAIN, "lambdarank", "rank_xendcg", "custom"), lambda margin: margin),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), np.exp),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy", "xentropy"), Logistic().link),
    **dict.fromkeys(("cross_entropy_lambda", "xentlambda"), lambda margin: np.logaddexp(margin, 0)),
    "multiclass": Softmax().link,
}


def read(file: dict[str, Any], coded: set[int]) -> Facts:
    header = file["header"]
    if header["version"] not in ("v2", "v3", "v4"):
        raise ValueError(f"its version, {header['version']!r}, is not known")
    outputs = count("num_tree_per_iteration", header["num_tree_per_iteration"], MOST_OUTPUTS)
    features = count("max_feature_idx", header["max_feature_idx"], MOST_FEATURES - 1) + 1
    names = header["feature_names"].split(" ")
    objective, *options = header.get("objective", "custom").split()
    is_classifier = objective.startswith("multiclass") or (objective, outputs) == ("binary", 1)
    # A number is described by its [range], a category by its codes, and an unused column by "none".
    infos = dict(zip(range(features), header["feature_infos"].split(" "), strict=True))
    coded |= {feature for feature, info in infos.items() if info[:1] not in "[n"}
    coded |= {int(word) for word in file["categorical_feature"].split(",") if word.isdecimal()}
    lists = json.loads(file["pandas_categorical"])
    levels: dict[int, list[Any] | None] = dict.fromkeys(coded)
    if lists == []:
        levels = {feature: [] for feature in coded}
    elif is_placed := lists is not None and _fit_only_there(lists, sorted(coded), infos):
        levels = dict(zip(sorted(coded), lists, strict=True))
    return Facts(
        conventions="lightgbm",
        precision="float64",
        features=features,
        names=None if names == [f"Column_{i}" for i in range(len(names))] else names,
        objective=objective,
        link=_link(objective, options),
        intercepts=[0.0] * outputs,
        classes=list(range(max(outputs, 2))) if is_classifier else None,
        levels=levels,
        level_lists=len(lists or ()),
        are_levels_unplaced=bool(lists) and not is_placed,
        on_unknown="missing",
        zero_is_missing=file["zero_is_missing"],
        is_averaged="average_output" in header,
    )


def _link(objective: str, options: list[str]) -> Callable[[Values], Values]:
    if objective not in _LINKS:
        raise ValueError(f"its objective, {objective!r}, is not known")
    if "sqrt" in options and objective in _PLAIN:
        return lambda margin: margin * np.abs(margin)
    for option in options:
        if option.startswith("sigmoid:"):
            slope = float(option.removeprefix("sigmoid:"))
            return lambda margin: _LINKS[objective](slope * margin)
    return _LINKS[objective]


def _fit_only_there(lists: list[list[Any]], coded: list[int], infos: dict[int, str]) -> bool:
    """Whether these lists of levels can be taken for those of the `coded` columns.

    The file has a list for each pandas category in order, but does not say which columns those
    were. An ordered one is split as a number, and an integer column can be split as a category.
    Text in the wrong place raises when a row is scored, but numbers would not.
    """
    if len(lists) != len(coded):
        return False
    ranges = set(infos.values())
    for levels, info in zip(lists, (infos[feature] for feature in coded), strict=True):
        if info != "none" and max(map(int, info.split(":"))) >= len(levels):
            return False
        is_harmless = all(isinstance(v, str) or v == code for code, v in enumerate(levels))
        if not is_harmless and f"[0:{len(levels) - 1}]" in ranges:
            return False
    return True
