"""Hypothesis strategies for tables and parameters.

Hypothesis draws a table's shape and character, and a seeded generator fills it in. That keeps
tables large enough to grow real trees.
"""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

OBJECTIVES = ("squared_error", "logistic", "softmax")
# On both sides of the size at which gradients start to be packed.
SMALL, LARGE = st.integers(8, 120), st.integers(9_000, 20_000)
ANY_SIZE = st.one_of(SMALL, SMALL, SMALL, LARGE)


@dataclass
class Problem:
    objective: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None


def make_problem(objective, rows, levels, missing_share=0.0, *, is_weighted=False, seed=0):
    """`levels` gives each feature's number of distinct values; None is continuous."""
    rng = np.random.default_rng(seed)
    columns = [rng.normal(size=rows if n is None else n) for n in levels]
    X = np.column_stack([rng.choice(c, rows, replace=len(c) != rows) for c in columns])
    y = np.sin(2 * X[:, 0]) + X[:, -1] * (X[:, len(levels) // 2] > 0) + rng.normal(size=rows) / 2
    X[rng.random(X.shape) < missing_share * rng.integers(2, size=len(levels))] = np.nan
    if objective != "squared_error":
        classes = 2 if objective == "logistic" else 3
        y = np.argsort(np.argsort(y)) * classes // rows
    return Problem(objective, X, y, rng.uniform(1, 3, rows) if is_weighted else None)


@st.composite
def problems(draw, rows=SMALL, objectives=OBJECTIVES, *, is_binned=False, is_weighted=None):
    """`is_binned` keeps to few enough distinct values that each gets a bin."""
    levels = st.integers(1, 30) if is_binned else st.none() | st.integers(1, 30)
    return make_problem(
        draw(st.sampled_from(objectives)),
        draw(rows),
        draw(st.lists(levels, min_size=1, max_size=5)),
        draw(st.sampled_from([0.0, 0.2])),
        is_weighted=draw(st.booleans()) if is_weighted is None else is_weighted,
        seed=draw(st.integers(0, 2**32)),
    )


METHODS = ("hist", "approx", "exact")
methods = st.sampled_from(["hist", "exact"])

# Everything that the reference booster has.
tree_params = st.fixed_dictionaries(
    {
        "n_estimators": st.integers(1, 3),
        "learning_rate": st.sampled_from([0.1, 0.3, 0.7]),
        "max_depth": st.integers(1, 4),
        # Never a whole number of rows, which would put children right on the limit.
        "min_child_weight": st.sampled_from([0.0, 0.7137, 3.3137]),
        "gamma": st.sampled_from([0.0, 0.0, 0.3137]),
        "reg_lambda": st.sampled_from([0.0, 1.0, 7.0]),
        "reg_alpha": st.sampled_from([0.0, 0.0, 0.4]),
        "max_delta_step": st.sampled_from([0.0, 0.0, 0.6]),
    }
)

_shares = st.sampled_from([1.0, 0.6])
sampling_params = st.fixed_dictionaries(
    {
        "subsample": _shares,
        "colsample_bytree": _shares,
        "colsample_bylevel": _shares,
        "colsample_bynode": _shares,
        "random_state": st.integers(0, 9),
    }
)
all_params = st.builds(
    lambda tree, sampling, method: tree | sampling | {"tree_method": method},
    tree_params,
    sampling_params,
    methods,
)

_dropout = st.fixed_dictionaries(
    {"rate_drop": st.just(0.5)},
    optional={
        "one_drop": st.just(True),
        "skip_drop": st.just(0.3),
        "sample_type": st.just("weighted"),
        "normalize_type": st.just("forest"),
    },
)


def shape_params(width):
    """The options that decide a tree's shape, without drawing anything at random."""
    groups = st.lists(st.integers(0, width - 1), min_size=1, unique=True)
    return st.fixed_dictionaries(
        {},
        optional={
            "max_leaves": st.integers(1, 24),
            "grow_policy": st.just("lossguide"),
            "min_samples_leaf": st.integers(2, 9),
            "multi_strategy": st.just("multi_output_tree"),
            "monotone_constraints": st.lists(st.integers(-1, 1), min_size=width, max_size=width),
            "interaction_constraints": st.lists(groups, min_size=1, max_size=3),
        },
    )


@st.composite
def growing_params(draw, width):
    """Any combination of the ways to grow trees on so many features."""
    params = draw(all_params) | draw(shape_params(width)) | draw(st.just({}) | _dropout)
    params["tree_method"] = draw(st.sampled_from(METHODS))
    params["num_parallel_tree"] = draw(st.sampled_from([1, 1, 3]))
    if "max_leaves" in params and draw(st.booleans()):
        params["max_depth"] = 0
    if params["tree_method"] != "exact":
        params["max_bin"] = draw(st.sampled_from([256, 7, 400]))
    if params["subsample"] < 1 and draw(st.booleans()):
        params["sampling_method"] = "gradient_based"
    if params["colsample_bynode"] < 1 and draw(st.booleans()):
        weights = st.lists(st.sampled_from([1, 0, 5]), min_size=width, max_size=width)
        params["feature_weights"] = draw(weights.filter(any))
    return params
