"""XGBoost's parameters. A booster's `settings` hold them checked, under one name each."""

import ast
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from .. import constraints
from ..checks import Choice, Integer, flag
from ..importing.xgboost import OURS
from ..params import ALIASES, DECLARED, OF_OBJECTIVES
from .config import threads, warn
from .errors import XGBoostError, as_xgboost_errors, unsupported

#: XGBoost's defaults for the parameters that mean the same here.
OF_TREES: dict[str, Any] = {
    "learning_rate": 0.3,
    "max_depth": 6,
    "max_leaves": 0,
    "max_bin": 256,
    "grow_policy": "depthwise",
    "min_child_weight": 1.0,
    "gamma": 0.0,
    "reg_lambda": 1.0,
    "reg_alpha": 0.0,
    "max_delta_step": 0.0,
    "subsample": 1.0,
    "sampling_method": "uniform",
    **{f"colsample_by{unit}": 1.0 for unit in ("tree", "level", "node")},
    "max_cat_to_onehot": 4,
    "max_cat_threshold": 64,
}
OF_DROPOUT: dict[str, Any] = {
    "rate_drop": 0.0,
    "skip_drop": 0.0,
    "one_drop": False,
    "sample_type": "uniform",
    "normalize_type": "tree",
}
DEFAULTS = OF_TREES | OF_DROPOUT
DEFAULTS |= {"num_parallel_tree": 1, "multi_strategy": "one_output_per_tree", "random_state": 0}
#: These tune XGBoost's internals, or did once. No model depends on them.
_INTERNAL = {
    *("validate_parameters", "seed_per_iteration", "max_cached_hist_node", "sparse_threshold"),
    *("opt_dense_col", "debug_synchronize", "extmem_single_page", "fail_on_invalid_gpu_id"),
    *("silent", "use_label_encoder", "predictor", "single_precision_histogram", "use_rmm"),
}
#: How alike a name must be to a parameter's to be a misspelling of it. `lambda_l1` has 0.8.
_SLIP = 0.81
_OF_ROUNDS = ("n_estimators", "num_boost_round", "num_round", "num_rounds", "nrounds")
_METHODS = {"grow_colmaker": "exact", "grow_histmaker": "approx", "grow_quantile_histmaker": "hist"}
_TRUTHS = {"true": True, "false": False}


def _only(*options: Any) -> Callable[[str, Any], Any]:
    def check(name: str, value: Any) -> Any:
        if value not in options:
            unsupported(f"{name}={value!r}", f"choose from {', '.join(map(str, options))}")
        return value

    return check


def _updaters(name: str, value: Any) -> list[str]:
    return [_only(*_METHODS, "prune", "refresh")(name, part) for part in str(value).split(",")]


def _directions(name: str, value: Any) -> Any:
    return constraints.directions(name, [value] if isinstance(value, int) else value)


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **{
        name: DECLARED[name]["check"]
        for name in (*DEFAULTS, *OF_OBJECTIVES, "base_score", "scale_pos_weight")
        if name != "focal_gamma"
    },
    "objective": Choice(OURS),
    "booster": _only("gbtree", "dart"),
    "device": _only("cpu"),
    "tree_method": _only("auto", "hist", "approx", "exact"),
    "updater": _updaters,
    "process_type": _only("default", "update"),
    "refresh_leaf": _only(1),
    "default_direction": _only("learn"),
    "monotone_constraints": _directions,
    "interaction_constraints": constraints.groups,
    "num_class": Integer(0),
    "num_target": Integer(1),
    "disable_default_eval_metric": flag,
    "boost_from_average": flag,
    "verbosity": Integer(0, 3),
    "n_jobs": Integer(-(2**31)),
    "random_state": lambda name, value: Integer(-(2**63), 2**64 - 1)(name, value) % 2**64,
}


def pairs(params: Any) -> Iterable[tuple[str, Any]]:
    """XGBoost takes a dict, or pairs in which a name may recur."""
    return params.items() if isinstance(params, Mapping) else params or ()


def updated(settings: dict[str, Any], params: Any) -> dict[str, Any]:
    """With more parameters. Metrics add up, and None is no change."""
    settings = dict(settings)
    with as_xgboost_errors:
        for given, value in _without_rivals(list(pairs(params))):
            if value is None or (name := ALIASES.get(given, given)) in _INTERNAL:
                continue
            if name == "eval_metric":
                names = value if isinstance(value, list | tuple | set) else [value]
                settings[name] = list(dict.fromkeys([*settings.get(name, ()), *map(str, names)]))
            elif name not in CHECKS:
                _report_unknown(name)
            else:
                settings[name] = CHECKS[name](given, _parsed(name, value))
    return settings


def _without_rivals(given: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Of a parameter's two names, XGBoost heeds the later in the alphabet."""
    values, losers = {name: value for name, value in given if value is not None}, set()
    for alias in values.keys() & ALIASES:
        loser, winner = sorted((alias, ALIASES[alias]))
        if ALIASES[alias] in values and values[loser] != values[winner]:
            warnings.warn(f"{loser} is not used, as {winner} is the same parameter", stacklevel=2)
            losers.add(loser)
    return [pair for pair in given if pair[0] not in losers]


def _report_unknown(name: str) -> None:
    """XGBoost only warns, so programs carry stale names. A slip of the pen is another matter."""
    known = [*CHECKS, *ALIASES, "eval_metric"]
    if close := get_close_matches(str(name).lower(), known, 1, _SLIP):
        raise XGBoostError(f"there is no parameter {name!r}; did you mean {close[0]!r}?")
    advice = "; pass num_boost_round to train" * (name in _OF_ROUNDS)
    warnings.warn(f'Parameters: {{ "{name}" }} are not used{advice}.', stacklevel=2)


def _parsed(name: str, value: Any) -> Any:
    """XGBoost takes any value as text too."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if not isinstance(value, str) or value[:1].isalpha():
        return _TRUTHS.get(value.lower(), value) if isinstance(value, str) else value
    try:
        return ast.literal_eval(value or "()")
    except (SyntaxError, ValueError):
        raise XGBoostError(f"{name} cannot be {value!r}") from None


def is_refreshing(settings: dict[str, Any]) -> bool:
    """Whether rounds give old trees new leaves."""
    updaters = settings.get("updater", [])
    if settings.get("process_type") != "update":
        if updaters and updaters[0] not in _METHODS:
            raise XGBoostError(f"updater={updaters[0]!r} needs process_type='update'")
        return False
    if updaters != ["refresh"]:
        unsupported("process_type='update' with any updater but 'refresh'")
    return True


def tree_method(settings: dict[str, Any]) -> str:
    method = _METHODS.get(settings.get("updater", [""])[0]) or settings.get("tree_method", "auto")
    return "hist" if method == "auto" else method


def for_trainer(settings: dict[str, Any], names: Sequence[str] | None, width: int) -> Any:
    """The native parameters, with XGBoost's defaults spelt out."""
    given = DEFAULTS | {name: settings[name] for name in settings.keys() & DEFAULTS}
    given |= {"n_estimators": 0, "cat_smooth": 0.0, "n_jobs": threads(settings)}
    given |= {"tree_method": tree_method(settings), "base_score": settings.get("base_score")}
    if given["tree_method"] == "exact":
        del given["max_bin"]
        if "prune" not in settings.get("updater", ["prune"]):
            given["gamma"] = 0.0
    if directions := settings.get(name := "monotone_constraints"):
        if isinstance(directions, list):
            directions = directions + [0] * (width - len(directions))
        given[name] = constraints.for_each_feature(name, directions, 0, names, width)
    if groups := settings.get(name := "interaction_constraints"):
        given[name] = [constraints.positions(name, group, names, width) for group in groups]
    return given


def warn_of_unused(settings: dict[str, Any], used: Iterable[str]) -> None:
    """A search over objectives passes each the settings of all, so this is no error."""
    if unused := sorted((settings.keys() & {*OF_OBJECTIVES, "scale_pos_weight"}).difference(used)):
        warn(f"{', '.join(unused)}: not used with this objective and these metrics", settings)
