"""Every training parameter: its name, default, range and meaning."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias, TypeVar

import numpy as np

from . import constraints, metrics
from .callbacks import Callback
from .checks import Choice, Integer, Number, flag, marker, suggestion, thread_limit
from .objectives import OBJECTIVES, Objective, parameters_of
from .objectives.survival import DISTRIBUTIONS

#: XGBoost's other names for the same things.
ALIASES = {
    "alpha": "reg_alpha",
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "min_split_loss": "gamma",
    "nthread": "n_jobs",
    "seed": "random_state",
}
_MEANT = ALIASES | {"num_boost_round": "n_estimators", "num_leaves": "max_leaves"}
_NON_NEGATIVE = Number(0, 1e100)
_SHARE = Number(0, 1, excludes_least=True)
_CHANCE = Number(0, 1)
_WEIGHT = Number(0, 1e20)
_SCALE = Number(1e-50, 1e50)
# A setting other than its default has no effect unless one of these others has one too.
_NEEDS = {
    "sampling_method": ("subsample",),
    "skip_drop": ("rate_drop", "one_drop"),
    "sample_type": ("rate_drop", "one_drop"),
    "normalize_type": ("rate_drop", "one_drop"),
    "statistic_smoothing": ("target_statistics", "pair_statistics"),
    "feature_weights": ("colsample_bytree", "colsample_bylevel", "colsample_bynode"),
}
# What the members of a blend may differ in.
_OF_MEMBERS = (
    *("learning_rate", "max_depth", "max_leaves", "grow_policy", "extra_trees", "multi_strategy"),
    *("min_child_weight", "min_samples_leaf", "gamma", "reg_lambda", "reg_alpha", "cat_smooth"),
    *("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode", "random_state"),
    *("sampling_method", "max_bin", "target_statistics", "pair_statistics", "statistic_smoothing"),
)

T = TypeVar("T")
ByColumn: TypeAlias = Sequence[T] | Mapping[Any, T]


def _param(default: object, check: Callable[[str, Any], object], doc: str) -> Any:
    return field(default=None, metadata={"default": default, "check": check, "doc": doc})


def _objective(name: str, value: object) -> object:
    if isinstance(value, type):
        raise TypeError(f"{name} must be an instance, not the class {value.__name__}")
    is_own = isinstance(value, Objective) or callable(value)
    return value if is_own else Choice(OBJECTIVES)(name, value)


def _metrics(name: str, value: object) -> list[Any]:
    wanted = list(value) if isinstance(value, list | tuple) and value else [value]
    for metric in wanted:
        if not isinstance(metric, str | metrics.Metric) and not callable(metric):
            raise TypeError(f"{name} must be a name, a Metric or a function, or a list of them")
    return wanted


def _callbacks(name: str, value: Any) -> list[Any]:
    is_list = isinstance(value, list | tuple)
    if not is_list or not all(
        isinstance(c, Callback) or (callable(c) and not isinstance(c, type)) for c in value
    ):
        raise TypeError(f"{name} must be a list of callbacks or functions, got {value!r}")
    return list(value)


def _alphas(name: str, value: Any) -> float | list[float]:
    alphas = [_CHANCE(name, alpha) for alpha in (value if np.ndim(value) else [value])]
    if not alphas or alphas != sorted(set(alphas)):
        raise ValueError(f"{name} must ascend, got {value!r}")
    return alphas if np.ndim(value) else alphas[0]


def _power(name: str, value: object) -> float:
    if (power := Number(1, 2)(name, value)) == 2:
        raise ValueError(f"{name} must be below 2; for 2, use objective='gamma'")
    return power


def _class_weight(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {label: _WEIGHT(name, weight) for label, weight in value.items()}
    return (
        [_WEIGHT(name, weight) for weight in value]
        if np.ndim(value)
        else Choice(["balanced"])(name, value)
    )


def _base_score(name: str, value: Any) -> float | list[float]:
    return [Number()(name, item) for item in value] if np.ndim(value) else Number()(name, value)


def _rounds(name: str, value: object) -> int | str:
    return Choice(["auto"])(name, value) if isinstance(value, str) else Integer(0)(name, value)


def _splitter(name: str, value: Any) -> Any:
    if isinstance(value, str) or not (hasattr(value, "split") or isinstance(value, Iterable)):
        return Integer(2)(name, value)
    return value if hasattr(value, "split") else list(value)


def _categories(name: str, value: Any) -> Any:
    return bool(value) if isinstance(value, bool | np.bool_) else constraints.columns(name, value)


def _pairs(name: str, value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if any(len(pair) != 2 for pair in constraints.groups(name, value)):
        raise ValueError(f"{name} must be True, False or a list of pairs of columns, got {value!r}")
    return constraints.groups(name, value)


def _members(name: str, value: Any) -> list[dict[str, Any]]:
    is_list = isinstance(value, list | tuple) and value
    if not is_list or not all(isinstance(m, Mapping) and "weight" in m for m in value):
        raise TypeError(f"{name} must be a list of dicts, each with a 'weight', got {value!r}")
    checks = {n: DECLARED[n]["check"] for n in _OF_MEMBERS}
    checks |= {"weight": _WEIGHT, "n_estimators": Integer(0)}
    key = Choice(checks)
    return [{n: checks[key(f"a key in {name}", n)](n, v) for n, v in m.items()} for m in value]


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
        "The [loss](objectives.md): a name, an `Objective` or a function. `Classifier` picks "
        "`logistic` or `softmax` from the number of classes, and `Ranker` picks `ndcg`.",
    )
    n_estimators: int | str | None = _param(
        100,
        _rounds,
        "The number of boosting rounds, or `auto`, which [chooses it](auto.md) and the other "
        "parameters that are left out. `auto` is the estimators' default. The defaults below "
        "are those for a number.",
    )
    cv: Any = _param(
        None,
        _splitter,
        "The rows that `auto` holds out, and that intervals are calibrated on: a number of folds, "
        "a scikit-learn splitter, or a list of `(train, test)` row numbers.",
    )
    blend: Sequence[Mapping[str, Any]] | None = _param(
        None,
        _members,
        "Sums [several fits](auto.md#blends): a dict for each, with its `weight` and the "
        "parameters in which it differs.",
    )
    learning_rate: float | None = _param(0.3, _NON_NEGATIVE, "Multiplies every leaf weight.")
    max_depth: int | None = _param(6, Integer(0), "The depth of a tree; 0 is no limit.")
    max_leaves: int | None = _param(
        0, Integer(0), "The most leaves in a tree; 0 is no limit. `max_depth` applies as well."
    )
    grow_policy: str | None = _param(
        "depthwise",
        Choice(("depthwise", "lossguide")),
        "Which splits `max_leaves` goes to: the shallowest, or with `lossguide` the best first.",
    )
    tree_method: str | None = _param(
        "hist",
        Choice(("hist", "approx", "exact")),
        "`hist` tries the cuts between quantile bins. `approx` draws the bins again each round, "
        "with equal sums of Hessians. `exact` tries every threshold.",
    )
    max_bin: int | None = _param(
        256, Integer(2, 65_535), "The most bins for a numeric feature, unless `exact`."
    )
    min_child_weight: float | None = _param(
        1.0,
        _NON_NEGATIVE,
        "The least sum of Hessians in a child. The default shrinks to the mean row weight, if "
        "that is below 1.",
    )
    min_samples_leaf: int | None = _param(
        1, Integer(1), "The least number of sampled rows in a child, whatever their weights."
    )
    gamma: float | None = _param(0.0, _NON_NEGATIVE, "The least gain of a split.")
    reg_lambda: float | None = _param(
        1.0,
        _NON_NEGATIVE,
        "The L2 penalty on leaf weights. The default shrinks as `min_child_weight`'s does.",
    )
    reg_alpha: float | None = _param(0.0, _NON_NEGATIVE, "The L1 penalty on leaf weights.")
    max_delta_step: float | None = _param(
        0.0,
        _NON_NEGATIVE,
        "The largest leaf weight, before the learning rate; 0 is no limit. 0.7 for `poisson`.",
    )
    subsample: float | None = _param(1.0, _SHARE, "Each row's chance of being used for a tree.")
    sampling_method: str | None = _param(
        "uniform",
        Choice(("uniform", "gradient_based")),
        "With `gradient_based`, `subsample` is the mean chance: rows with large gradients are "
        "likelier, and count for less.",
    )
    colsample_bytree: float | None = _param(1.0, _SHARE, "The share of features for a tree.")
    colsample_bylevel: float | None = _param(1.0, _SHARE, "The share of those for a level.")
    colsample_bynode: float | None = _param(1.0, _SHARE, "The share of those for a node.")
    extra_trees: bool | None = _param(
        False, flag, "Whether each feature offers a node just one threshold, drawn at random."
    )
    feature_weights: ByColumn[float] | None = _param(
        None,
        constraints.weights,
        "Each feature's weight in the `colsample` draws, as a list or a dict (others get 1). "
        "A feature of weight 0 is never used.",
    )
    monotone_constraints: ByColumn[int] | None = _param(
        None,
        constraints.directions,
        "1 for a feature that margins may only rise with, -1 only fall, as a list or a dict.",
    )
    interaction_constraints: Sequence[Sequence[str | int]] | None = _param(
        None, constraints.groups, "Groups of features. Those on one path must be in one group."
    )
    multi_strategy: str | None = _param(
        "one_output_per_tree",
        Choice(("one_output_per_tree", "multi_output_tree")),
        "With `multi_output_tree`, outputs share trees, whose leaves hold a value for each.",
    )
    num_parallel_tree: int | None = _param(
        1, Integer(1, 2**20), "The trees for each output in a round. They share the learning rate."
    )
    rate_drop: float | None = _param(
        0.0, _CHANCE, "DART: each tree's chance of being left out while a round is grown."
    )
    one_drop: bool | None = _param(False, flag, "DART: leave out one tree at least.")
    skip_drop: float | None = _param(0.0, _CHANCE, "DART: a round's chance of leaving out none.")
    sample_type: str | None = _param(
        "uniform", Choice(("uniform", "weighted")), "DART: `weighted` drops heavy trees more often."
    )
    normalize_type: str | None = _param(
        "tree",
        Choice(("tree", "forest")),
        "DART: whether a new tree weighs as much as each dropped `tree`, or as the whole `forest`.",
    )
    missing: float | None = _param(None, marker, "A number in `X` that means missing, as NaN does.")
    categorical_features: Sequence[str | int] | None = _param(
        None,
        constraints.columns,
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
    target_statistics: bool | Sequence[str | int] | None = _param(
        False,
        _categories,
        "The categories to replace by their levels' [mean targets and counts]"
        "(auto.md#target-statistics). `True` is all with 10 levels or more.",
    )
    pair_statistics: bool | Sequence[Sequence[str | int]] | None = _param(
        False,
        _pairs,
        "The pairs of categories whose joint statistics are added. `True` picks the most telling. "
        "A model with any cannot be exported.",
    )
    statistic_smoothing: float | None = _param(
        5.0, Number(1e-6, 1e100), "Shrinks those means towards the overall one by this many rows."
    )
    base_score: float | Sequence[float] | None = _param(
        None,
        _base_score,
        "The prediction before any tree, or one for each output; fitted if left out. A margin for "
        "`softmax`, `hinge` and your own objectives.",
    )
    class_weight: Mapping[Any, float] | Sequence[float] | str | None = _param(
        None,
        _class_weight,
        "Multiplies the weights of each class's training rows: a dict, a list in the order of the "
        "classes, or `balanced`.",
    )
    scale_pos_weight: float | None = _param(1.0, _WEIGHT, "The same for the second of two classes.")
    huber_slope: float | None = _param(
        None, _SCALE, "`huber`: the residual at which it turns linear; 1."
    )
    quantile_alpha: float | Sequence[float] | None = _param(
        None, _alphas, "`quantile`: one level, or an ascending list; 0.5."
    )
    expectile_alpha: float | Sequence[float] | None = _param(
        None, _alphas, "`expectile`: likewise."
    )
    tweedie_variance_power: float | None = _param(
        None, _power, "`tweedie`: from 1, to below 2; 1.5."
    )
    focal_gamma: float | None = _param(
        None, Number(0, 100), "`focal`: how much easy rows are discounted; 2."
    )
    aft_loss_distribution: str | None = _param(
        None,
        Choice(DISTRIBUTIONS),
        "`aft`: the noise in log time; `normal`, or `logistic` or `extreme`.",
    )
    aft_loss_distribution_scale: float | None = _param(
        None, _SCALE, "`aft`: the scale of that noise; 1."
    )
    lambdarank_pair_method: str | None = _param(
        None,
        Choice(("topk", "mean")),
        "Ranking: `topk` pairs each of the top k rows with every later one; `mean` draws k "
        "partners for each row. The default is `topk`.",
    )
    lambdarank_num_pair_per_sample: int | None = _param(
        None, Integer(1), "Ranking: that k; 32 for `topk`, and 1 for `mean`."
    )
    lambdarank_normalization: bool | None = _param(
        None, flag, "Ranking: whether queries with many pairs are scaled down; True."
    )
    lambdarank_score_normalization: bool | None = _param(
        None, flag, "Ranking: whether a pair is divided by its gap in score; True."
    )
    lambdarank_unbiased: bool | None = _param(
        None,
        flag,
        "Ranking: whether labels are clicks, to be corrected for their positions; False.",
    )
    lambdarank_bias_norm: float | None = _param(
        None, _NON_NEGATIVE, "Ranking: damps that correction; 1."
    )
    ndcg_exp_gain: bool | None = _param(
        None, flag, "Ranking: whether a label's gain is 2^y − 1, or y; True."
    )
    eval_metric: Any = _param(
        None,
        _metrics,
        "The [metrics](objectives.md#metrics) for `eval_set`; the objective's own if left out.",
    )
    early_stopping_rounds: int | None = _param(
        None,
        Integer(1),
        "Stop when the last metric on the last validation set has not improved for this many "
        "rounds, and keep the trees up to its best round.",
    )
    callbacks: Sequence[Any] | None = _param(
        None, _callbacks, "What to do [between rounds](guide.md#callbacks)."
    )
    verbose: bool | None = _param(
        True,
        flag,
        "Whether a fit of over a second shows a progress bar, in a terminal or a notebook.",
    )
    random_state: int | np.random.RandomState | None = _param(
        0, _seed, "Seeds every draw: of rows, columns, thresholds and folds."
    )
    n_jobs: int | None = _param(
        None,
        thread_limit,
        "The most threads to use; all if left out or -1. No result depends on it.",
    )


DECLARED = {param.name: param.metadata for param in fields(Params)}
#: The parameters that only some objectives have. Those give them their defaults.
OF_OBJECTIVES = {name for kind in OBJECTIVES for name in parameters_of(kind)} - {"max_delta_step"}
#: Those that say how a table's values are read, and all that bear on the schema that it sets.
OF_READING = ("missing", "categorical_features", "on_unknown")
OF_SCHEMA = (*OF_READING, "monotone_constraints")


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name == "booster":
            raise ValueError(
                "there is no parameter 'booster': models are always trees. For booster='dart', set "
                "rate_drop, such as 0.1; for 'gbtree', leave it out"
            )
        if name not in DECLARED:
            hint = suggestion(_MEANT.get(name, name), DECLARED)
            raise ValueError(f"there is no parameter {name!r}; {hint}")


def check(params: Mapping[str, object], *, has_eval_set: bool) -> dict[str, Any]:
    """The parameters that were not left out, each checked and in its plain form."""
    check_names(params)
    given = {n: DECLARED[n]["check"](n, value) for n, value in params.items() if value is not None}
    if "max_bin" in given and given.get("tree_method") == "exact":
        raise ValueError("max_bin has no effect with tree_method='exact'; leave it out")
    is_auto = given.get("n_estimators") == "auto"
    if is_auto and "blend" in given:
        raise ValueError("n_estimators='auto' chooses the blend; give a number, or leave blend out")
    for name in ("eval_metric", "early_stopping_rounds"):
        if name in given and not (has_eval_set or is_auto):
            raise ValueError(f"{name} has no effect without an eval_set; pass one, or leave it out")
    changed = {name for name, value in given.items() if value != DECLARED[name]["default"]}
    for name, others in _NEEDS.items():
        may_be_chosen = (is_auto or "blend" in given) and others[0] in _OF_MEMBERS
        if name in changed and changed.isdisjoint(others) and not may_be_chosen:
            raise ValueError(
                f"{name} has no effect without {' or '.join(others)}; set one, or leave it out"
            )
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
