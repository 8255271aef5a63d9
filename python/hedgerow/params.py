"""Every training parameter: its name, default, range and meaning."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from .checks import Choice, Integer, Number, marker, suggestion, thread_limit
from .metrics import METRICS
from .objectives import OBJECTIVES, Objective

# XGBoost's other names for the same things.
_ALIASES = {
    "alpha": "reg_alpha",
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "min_split_loss": "gamma",
    "nthread": "n_jobs",
    "num_boost_round": "n_estimators",
    "seed": "random_state",
}
_NON_NEGATIVE = Number(0, 1e100)
_SHARE = Number(0, 1, excludes_least=True)


def _param(default: object, check: Callable[[str, Any], object], doc: str) -> Any:
    return field(default=None, metadata={"default": default, "check": check, "doc": doc})


def _objective(name: str, value: object) -> object:
    if isinstance(value, type):
        raise TypeError(f"{name} must be an instance, not the class {value.__name__}")
    is_own = isinstance(value, Objective) or callable(value)
    return value if is_own else Choice(OBJECTIVES)(name, value)


def _metrics(name: str, value: object) -> list[str]:
    names = value if isinstance(value, list | tuple) and value else [value]
    return [Choice(METRICS)(name, metric) for metric in names]


def _base_score(name: str, value: Any) -> float | list[float]:
    return [Number()(name, item) for item in value] if np.ndim(value) else Number()(name, value)


def _features(name: str, value: Any) -> list[str | int]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        raise TypeError(f"{name} must list names or positions, not a mask; use np.flatnonzero")
    return [str(item) if isinstance(item, str) else Integer(0, 2**63)(name, item) for item in items]


def _seed(name: str, value: object) -> int:
    if isinstance(value, np.random.RandomState):
        return int(value.randint(2**31 - 1))
    return Integer(0, 2**64 - 1)(name, value)


@dataclass(kw_only=True, eq=False, repr=False)
class Params:
    """The parameters of `train` and of the estimators. None means left out."""

    objective: str | Objective | Callable[..., Any] | None = _param(
        "squared_error",
        _objective,
        "The loss: `squared_error`, `logistic`, `softmax`, or a function. `Classifier` picks "
        "`logistic` or `softmax` from the number of classes.",
    )
    n_estimators: int | None = _param(100, Integer(0), "The number of boosting rounds.")
    learning_rate: float | None = _param(0.3, _NON_NEGATIVE, "Multiplies every leaf weight.")
    max_depth: int | None = _param(6, Integer(0), "The depth of a tree; 0 is no limit.")
    tree_method: str | None = _param(
        "hist",
        Choice(("hist", "exact")),
        "`hist` tries the cuts between quantile bins; `exact` tries every threshold.",
    )
    max_bin: int | None = _param(
        256, Integer(2, 65_535), "The most bins for a numeric feature, with `hist`."
    )
    min_child_weight: float | None = _param(
        1.0,
        _NON_NEGATIVE,
        "The least sum of Hessians in a child. The default shrinks to the mean row weight, if "
        "that is below 1.",
    )
    gamma: float | None = _param(0.0, _NON_NEGATIVE, "The least gain of a split.")
    reg_lambda: float | None = _param(
        1.0,
        _NON_NEGATIVE,
        "The L2 penalty on leaf weights. The default shrinks as `min_child_weight`'s does.",
    )
    reg_alpha: float | None = _param(0.0, _NON_NEGATIVE, "The L1 penalty on leaf weights.")
    max_delta_step: float | None = _param(
        0.0, _NON_NEGATIVE, "The largest leaf weight, before the learning rate; 0 is no limit."
    )
    subsample: float | None = _param(1.0, _SHARE, "Each row's chance of being used for a tree.")
    colsample_bytree: float | None = _param(1.0, _SHARE, "The share of features for a tree.")
    colsample_bylevel: float | None = _param(1.0, _SHARE, "The share of those for a level.")
    colsample_bynode: float | None = _param(1.0, _SHARE, "The share of those for a node.")
    missing: float | None = _param(None, marker, "A number in `X` that means missing, as NaN does.")
    categorical_features: Sequence[str | int] | None = _param(
        None,
        _features,
        "The names or positions of numeric columns that are categories. Text and category columns "
        "always are.",
    )
    on_unknown: str | None = _param(
        "missing",
        Choice(("missing", "error")),
        "Whether a level not seen in training scores as `missing`, or is an `error`.",
    )
    max_cat_to_onehot: int | None = _param(
        4, Integer(1), "A category with fewer levels than this is split one level against the rest."
    )
    max_cat_threshold: int | None = _param(
        64, Integer(1), "The most levels that one split sets apart from the rest."
    )
    cat_smooth: float | None = _param(
        10.0,
        _NON_NEGATIVE,
        "Shrinks a level's mean by this many rows. In a category with more levels than "
        "`max_cat_threshold`, a level with fewer rows in a node stays with the rest.",
    )
    base_score: float | Sequence[float] | None = _param(
        None,
        _base_score,
        "The prediction before any tree; fitted if left out. A probability for `logistic`; a "
        "margin, or one for each output, for `softmax` and functions.",
    )
    eval_metric: str | Sequence[str] | None = _param(
        None, _metrics, "The metrics for `eval_set`; the objective's own if left out."
    )
    early_stopping_rounds: int | None = _param(
        None,
        Integer(1),
        "Stop when the last metric on the last validation set has not improved for this many "
        "rounds, and keep the trees up to its best round.",
    )
    random_state: int | np.random.RandomState | None = _param(
        0, _seed, "Seeds row and column sampling."
    )
    n_jobs: int | None = _param(
        None,
        thread_limit,
        "The most threads to use; all if left out or -1. No result depends on it.",
    )


DECLARED = {param.name: param.metadata for param in fields(Params)}


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in DECLARED:
            hint = suggestion(_ALIASES.get(name, name), DECLARED)
            raise ValueError(f"there is no parameter {name!r}; {hint}")


def check(params: Mapping[str, object], *, has_eval_set: bool) -> dict[str, Any]:
    """The parameters that were not left out, each checked and in its plain form."""
    check_names(params)
    given = {n: DECLARED[n]["check"](n, value) for n, value in params.items() if value is not None}
    if "max_bin" in given and given.get("tree_method") == "exact":
        raise ValueError("max_bin has no effect with tree_method='exact'; leave it out")
    for name in ("eval_metric", "early_stopping_rounds"):
        if name in given and not has_eval_set:
            raise ValueError(f"{name} has no effect without an eval_set; pass one, or leave it out")
    return given


def with_defaults(given: Mapping[str, Any], mean_weight: float) -> dict[str, Any]:
    """A value for every parameter."""
    defaults = {name: declared["default"] for name, declared in DECLARED.items()}
    # Otherwise weights that sum to 1 would never allow a split.
    for name in ("min_child_weight", "reg_lambda"):
        defaults[name] *= min(mean_weight, 1.0)
    if given.get("tree_method") == "exact":
        defaults["max_bin"] = None
    return {**defaults, **given}
