"""The meaning of what an XGBoost file says."""

import json
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ..objectives import Logistic, Softmax
from ..objectives.base import Values
from ..trace import output_numbers
from .facts import MOST_FEATURES, MOST_OUTPUTS, Facts, count

_EXPECTILE_GAP = 1e-6
_SETTINGS = (
    *("huber_slope", "tweedie_variance_power", "quantile_alpha", "expectile_alpha"),
    *("aft_loss_distribution", "aft_loss_distribution_scale"),
)
_AS_LIST = str.maketrans("()", "[]")
# The sizes of XGBoost's unsigned types of level, which UBJSON writes as signed.
_UNSIGNED_BITS = {10: 8, 12: 16, 14: 32, 16: 64}


def _same(margin: Values) -> Values:
    return margin


def _expectiles(margin: Values) -> Values:
    """Each after the first lies a positive step above the one before."""
    steps = _EXPECTILE_GAP + np.logaddexp(margin, 0)
    return np.cumsum(np.where(output_numbers(margin) == 0, margin, steps), axis=-1)


_PLAIN = (
    *("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror"),
    *("reg:absoluteerror", "binary:logitraw", "rank:pairwise", "rank:ndcg", "rank:map"),
)
_LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
LINKS: dict[str, Callable[[Values], Values]] = {
    **dict.fromkeys(_PLAIN, _same),
    **dict.fromkeys(_LOGARITHMIC, np.exp),
    "binary:logistic": Logistic().link,
    "reg:logistic": Logistic().link,
    "binary:hinge": lambda margin: margin > 0,
    "multi:softprob": Softmax().link,
    "multi:softmax": lambda margin: np.argmax(margin, axis=-1, keepdims=True),
    "reg:quantileerror": lambda margin: np.sort(margin, axis=-1),
    "reg:expectileerror": _expectiles,
}
#: Our names for the objectives.
OURS = {
    **dict.fromkeys(("reg:squarederror", "reg:linear"), "squared_error"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logistic"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
    "reg:squaredlogerror": "squared_log_error",
    "reg:absoluteerror": "absolute_error",
    "reg:pseudohubererror": "huber",
    "reg:quantileerror": "quantile",
    "reg:expectileerror": "expectile",
    "binary:logitraw": "logistic_raw",
    **{name: name.partition(":")[2] for name in (*_LOGARITHMIC, "binary:hinge")},
    **{f"rank:{name}": name for name in ("ndcg", "map", "pairwise")},
}


def read(file: dict[str, Any], coded: set[int]) -> Facts:
    version, learner = tuple(file["version"]), file["learner"]
    sizes, attributes = learner["learner_model_param"], learner["attributes"]
    counts = (count(name, sizes.get(name, 1), MOST_OUTPUTS) for name in ("num_class", "num_target"))
    outputs, objective = max(1, *counts), learner["objective"]["name"]
    if objective not in LINKS:
        raise ValueError(f"its objective, {objective!r}, is not known")
    link = _same if objective == "reg:quantileerror" and version < (3, 4) else LINKS[objective]
    coded |= {feature for feature, kind in enumerate(learner["feature_types"]) if kind == "c"}
    stored = file["cats"]["enc"] if file["cats"] else []
    # Before 2.0, the scikit-learn estimators saved their settings here.
    estimator = json.loads(attributes.get("scikit_learn", "{}"))
    best = int(attributes["best_iteration"]) + 1 if "best_iteration" in attributes else None
    # Before 1.6 each tree of a one-output model looks like a round.
    counts_trees = version < (1, 6) and outputs == 1
    if counts_trees and "best_ntree_limit" in attributes:
        best = int(attributes["best_ntree_limit"])
    return Facts(
        conventions="xgboost",
        precision="float32",
        features=count("num_feature", sizes["num_feature"], MOST_FEATURES),
        names=learner["feature_names"] or None,
        objective=objective,
        link=link,
        intercepts=intercepts_of(sizes["base_score"], objective, outputs, version),
        classes=_classes(objective, outputs, estimator),
        levels={
            feature: _levels(stored[feature], version) if stored else None for feature in coded
        },
        on_unknown="error",
        params=_settings(learner["objective"]),
        missing=estimator.get("missing"),
        best_rounds=best,
        is_best_certain=not counts_trees or "best_ntree_limit" in attributes,
        offset_replaces_intercept=True,
    )


def _settings(objective: dict[str, Any]) -> dict[str, Any]:
    """Those that training on needs. They are text, and have our names."""
    groups = [group for group in objective.values() if isinstance(group, dict)]
    texts = {name: text for group in groups for name, text in group.items() if name in _SETTINGS}
    settings = {
        name: text if name == "aft_loss_distribution" else json.loads(text.translate(_AS_LIST))
        for name, text in texts.items()
    }
    json.dumps(settings, allow_nan=False)
    return settings


def intercepts_of(text: str, objective: str, outputs: int, version: tuple[int, ...]) -> list[float]:
    """`base_score` is a prediction. It becomes a margin in float32, as it does in XGBoost."""
    with np.errstate(all="ignore"):
        scores = np.array(text.strip("[]").split(","), np.float32)
        scores, one = np.broadcast_to(scores, outputs), np.float32(1)
        was_logit = objective == "binary:logitraw" and version < (1, 3, 1)
        if objective.endswith(":logistic") or was_logit:
            least = np.float32(1e-6 if version >= (3, 2) else 0)
            scores = -np.log(one / scores.clip(least, one - least) - one)
        elif objective in _LOGARITHMIC:
            scores = np.log(scores)
        elif objective == "reg:expectileerror":
            gaps = np.maximum(np.diff(scores) - np.float32(_EXPECTILE_GAP), _EXPECTILE_GAP)
            scores = np.append(scores[0], gaps + np.log(-np.expm1(-gaps)))
    if not all(map(math.isfinite, scores)):
        raise ValueError(f"its base_score, {text[:50]}, does not fit {objective}")
    return list(map(float, scores))


def _classes(objective: str, outputs: int, estimator: dict[str, Any]) -> list[Any] | None:
    if not objective.startswith("multi:") and (outputs > 1 or not objective.startswith("binary:")):
        return None
    positions = list(range(max(outputs, 2)))
    labels = estimator.get("_le", estimator).get("classes_", positions)
    return list(labels) if len(labels) == len(positions) else positions


def _levels(stored: dict[str, Any], version: tuple[int, ...]) -> list[Any] | None:
    if "offsets" not in stored:
        bits = _UNSIGNED_BITS.get(stored["type"])
        return [int(level) % 2**bits if bits else level for level in stored["values"]] or None
    text, offsets = np.array(stored["values"], np.int8).tobytes(), stored["offsets"]
    if offsets != sorted(offsets) or min(offsets, default=0) < 0:
        raise ValueError("the offsets of its levels do not ascend")
    if version < (3, 4) and not text.isascii():
        return None  # those releases counted characters as bytes, which garbled the levels
    return [text[start:end].decode() for start, end in pairwise(offsets)] or None
