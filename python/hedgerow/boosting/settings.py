"""A fit's parameters, as the core takes them and as its model records them."""

import json
from collections.abc import Mapping
from typing import Any

from .. import constraints
from ..inputs.schema import Schema
from ..objectives import Objective, SquaredError
from ..params import OF_OBJECTIVES

# These say how a fit was watched and run, not what it made.
_NOT_IN_MODEL = ("eval_metric", "early_stopping_rounds", "callbacks", "verbose", "n_jobs", "cv")
# Beyond this depth, most nodes are small.
_DEEP = 12


def is_deep(params: Mapping[str, Any]) -> bool:
    return not (0 < params["max_depth"] <= _DEEP or 0 < params["max_leaves"] <= 2**_DEEP)


def for_core(params: Mapping[str, Any], objective: Objective, is_weighted: bool) -> str:
    own = {n: value for n, value in params.items() if n not in ("objective", *_NOT_IN_MODEL)}
    own |= {limit: own[limit] or None for limit in ("max_depth", "max_leaves", "max_delta_step")}
    counts_rows = type(objective) is SquaredError and own["sampling_method"] == "uniform"
    if counts_rows and not is_weighted and own["min_samples_leaf"] > 1:
        # Every Hessian is 1, which spares a second set of histograms.
        least = max(own["min_child_weight"], own["min_samples_leaf"])
        own |= {"min_child_weight": least, "min_samples_leaf": 1}
    return json.dumps(own)


def for_model(params: Mapping[str, Any], objective: Objective, schema: Schema) -> dict[str, Any]:
    left_out = {*_NOT_IN_MODEL, *OF_OBJECTIVES.difference(objective.params)}
    own = {name: value for name, value in params.items() if name not in left_out}
    # JSON's keys are text, so a dict with integers among them is kept as a list.
    for name, listed in constraints.by_position(params, schema).items():
        if isinstance(own[name], dict) and not all(isinstance(key, str) for key in own[name]):
            own[name] = listed or None
    return own | {"objective": objective.name}
