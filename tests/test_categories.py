"""Splits on categories, and the storage that real tables get."""

from itertools import product

import numpy as np
import pytest
import reference
from helpers import fit, margins, saved, trees
from hypothesis import given
from hypothesis import strategies as st
from strategies import ANY_SIZE, all_params, methods, problems

STUMP = {"n_estimators": 1, "max_depth": 1, "min_child_weight": 0, "categorical_features": [0]}


def one_category(levels, rows, gaps=0.0, seed=0):
    """Each level, and missing, has an effect of its own."""
    rng = np.random.default_rng(seed)
    x = np.concatenate([np.arange(levels), rng.integers(levels, size=rows - levels)])
    x[levels:][rng.random(rows - levels) < gaps] = -1
    y = rng.normal(size=levels + 1)[x] + rng.normal(size=rows) / 2
    return np.where(x < 0, np.nan, x)[:, None], y


@given(st.integers(2, 8), st.sampled_from([0, 0.2]), st.integers(0, 999), methods, st.booleans())
def test_the_split_is_the_best_permitted_set(levels, gaps, seed, method, is_one_hot):
    X, y = one_category(levels, 60, gaps, seed)
    params = {"reg_lambda": 0, "cat_smooth": 0, "max_cat_to_onehot": 9 if is_one_hot else 1}
    (stump,) = trees(fit(X, y, tree_method=method, **STUMP | params))
    sets = np.eye(levels + 1) if is_one_hot else list(product([0, 1], repeat=levels + 1))
    is_left = np.array(sets, bool).T[np.nan_to_num(X[:, 0], nan=-1).astype(int)]
    booster, g, h = reference.Booster(reg_lambda=0, min_child_weight=0), y.mean() - y, np.ones(60)
    assert booster.gain(g, h, stump.rule.goes_left(X)) == pytest.approx(
        booster.gain(g, h, is_left).max()
    )
    assert stump.gain == pytest.approx(booster.gain(g, h, is_left).max())


@pytest.mark.parametrize("levels", [5, 255, 256, 3000, 70_000])
def test_any_number_of_levels_is_learned(levels):
    x = np.concatenate([np.arange(levels), np.tile([1, levels - 1], 500)])
    y = np.isin(x, [1, levels - 1]).astype(float)
    model = fit(x[:, None], y, learning_rate=1, reg_lambda=0, **STUMP)
    np.testing.assert_allclose(model.predict(x[:, None]), y, atol=1e-9)


def test_max_cat_threshold_limits_the_listed_levels():
    model = fit(*one_category(200, 9000), categorical_features=[0], max_cat_threshold=7)
    assert max(len(test) for tree in saved(model)["trees"] for test in tree["test"]) == 7


def test_smoothing_keeps_rare_levels_from_overfitting():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2000, size=8000), rng.normal(size=8000)])
    y = X[:, 1] + rng.normal(size=8000)

    def test_error(X, **params):
        return np.mean(
            (fit(X[:4000], y[:4000], max_depth=3, **params).predict(X[4000:]) - y[4000:]) ** 2
        )

    assert test_error(X, categorical_features=[0]) < 1.01 * test_error(X[:, 1:])
    assert test_error(X, categorical_features=[0], cat_smooth=0) > 1.1 * test_error(X[:, 1:])


@given(problems(ANY_SIZE), all_params, st.sampled_from([0.02, 1]))
def test_training_routes_rows_as_prediction_does(problem, params, density):
    """The trainer's own margins, which a function is shown, equal the model's."""
    X = np.tile((problem.X * 150).round(), 6)
    X[np.random.default_rng(0).random(X.shape) > density] = 0
    seen = []

    def squared_error(y, margin):
        seen.append(margin)
        return margin - y, 1

    params |= {"objective": squared_error, "categorical_features": [0, 1], "cat_smooth": 1}
    fit(X, problem.y, **params | {"n_estimators": 3})
    model = fit(X, problem.y, **params | {"n_estimators": 2})
    np.testing.assert_array_equal(seen[2], margins(model, X)[:, 0])


@pytest.mark.parametrize("method", ["hist", "exact"])
@pytest.mark.parametrize("seed", range(8))
def test_joined_bundled_and_listed_features_lose_nothing(seed, method):
    rng = np.random.default_rng(seed)
    one_hot = np.eye(30)[rng.integers(30, size=300)]
    few = rng.integers(3, size=(300, 12))
    mostly_seven = np.where(rng.random((300, 40)) < 0.1, rng.normal(7, size=(300, 40)), 7)
    mostly_missing = np.where(rng.random((300, 5)) < 0.1, rng.normal(size=(300, 5)), np.nan)
    X = np.column_stack([one_hot, few, mostly_seven, mostly_missing])
    y, weights = rng.normal(size=300), rng.uniform(1, 2, 300)
    params = {"n_estimators": 2, "max_depth": 3, "tree_method": method}
    expected = reference.Booster(**params).fit(X, y, weights).margins(X)
    np.testing.assert_allclose(margins(fit(X, y, weights, **params), X), expected, atol=1e-9)


@pytest.mark.parametrize("max_bin", [257, 5000, 65_535])
def test_many_bins_equal_exact(max_bin):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(max_bin, 2))[rng.integers(max_bin, size=4000)], rng.normal(size=4000)
    X[::9, 0] = np.nan
    hist, exact = (
        fit(X, y, n_estimators=3, **p) for p in ({"max_bin": max_bin}, {"tree_method": "exact"})
    )
    np.testing.assert_array_equal(hist.predict(X), exact.predict(X))
