"""Fixed point loses nothing: hostile ranges against the float64 reference."""

import numpy as np
import pytest
import reference
import scipy.sparse
from helpers import fit, margins, saved
from strategies import make_problem

ROWS, TEST_ROWS = 30_000, 30_000


def table(objective="squared_error"):
    problem = make_problem(objective, ROWS + TEST_ROWS, [12, 12, 12], seed=1)
    return problem.X, problem.y


def assert_as_good(X, y, weights, groups, **params):
    """Within 0.5% of the reference's test loss, on each group of test rows."""
    params = {"n_estimators": 10, "max_depth": 4, "objective": "squared_error"} | params
    train = X[:ROWS], y[:ROWS], None if weights is None else weights[:ROWS]
    theirs = reference.Booster(**params).fit(*train).margins(X[ROWS:])[:, 0]
    ours = margins(fit(*train, **params), X[ROWS:])[:, 0]

    def losses(margin):
        if params["objective"] == "logistic":
            return np.logaddexp(0, margin) - y[ROWS:] * margin
        return (margin - y[ROWS:]) ** 2

    for group in groups:
        ours_mean, their_mean = (
            np.average(losses(m), weights=group[ROWS:]) for m in (ours, theirs)
        )
        assert ours_mean == pytest.approx(their_mean, rel=0.005)


@pytest.mark.parametrize("outlier", [1e6, 1e14])
def test_one_target_far_above_the_rest(outlier):
    X, y = table()
    X[0, 0], y[0] = 99, outlier
    assert_as_good(X, y, None, [np.ones(len(y))], reg_lambda=0, learning_rate=1.0)


def test_one_target_far_above_the_rest_that_cannot_be_set_apart():
    X, y = table()
    y[0] = 1e6
    is_ordinary = (X[0] != X).all(axis=1)
    assert_as_good(X, y, None, [np.ones(len(y)), is_ordinary])


@pytest.mark.parametrize("min_child_weight", [0.0, 1.0])
def test_one_positive_in_a_thousand_without_regularisation(min_child_weight):
    X, y = table()
    y = (y > np.quantile(y, 0.999)).astype(int)
    params = {"reg_lambda": 0, "min_child_weight": min_child_weight, "learning_rate": 0.1}
    assert_as_good(X, y, None, [np.ones(len(y)), y == 0], objective="logistic", **params)


@pytest.mark.parametrize("objective", ["squared_error", "logistic"])
def test_weights_across_twelve_orders_of_magnitude(objective):
    X, y = table(objective)
    weights = 10 ** np.random.default_rng(0).uniform(-6, 6, len(y))
    assert_as_good(X, y, weights, [weights, weights < 1], objective=objective)


@pytest.mark.parametrize("method", ["hist", "exact"])
# Beyond about 1e13 in total, light rows are lost beside heavy ones in any float64 sum.
@pytest.mark.parametrize(("light_share", "heavy"), [(0.01, 1e4), (0.5, 1e6), (0.99, 1e6)])
def test_light_rows_are_learned_beside_heavy_ones(light_share, heavy, method):
    X, y = table()
    is_light = np.random.default_rng(0).random(len(y)) < light_share
    # The heavy rows are all alike, so the light ones get splits of their own.
    X[~is_light], y[~is_light] = 99, 0
    weights = np.where(is_light, 1e-6, heavy)
    assert_as_good(X, y, weights, [is_light], reg_lambda=0, min_child_weight=0, tree_method=method)


@pytest.mark.parametrize("method", ["hist", "exact"])
@pytest.mark.parametrize("seed", range(12))
def test_missing_values_under_spread_weights_leave_no_child_empty(method, seed):
    rng = np.random.default_rng(seed)
    X, is_gap = rng.normal(size=(2000, 1)), rng.random(2000) < 0.2
    X[is_gap] = np.nan
    model = fit(X, 3.0 * is_gap, 10 ** rng.uniform(-6, 6, 2000), n_estimators=5, tree_method=method)
    assert all(min(tree["cover"]) > 0 for tree in saved(model)["trees"])
    assert model.predict([[np.nan]]) > 2


def test_light_rows_with_small_residuals_are_learned_beside_noisy_ones():
    row = np.arange(20_000)
    is_noisy, x = row % 2 == 0, row // 2 % 50
    X = np.where(is_noisy, 100.0, x)[:, None]
    y = np.where(is_noisy, 1e4 * (-1) ** (row // 2), np.sign(x - 24.5))
    model = fit(X, y, np.where(is_noisy, 1, 0.005), n_estimators=30)
    np.testing.assert_allclose(model.predict(X[~is_noisy]), y[~is_noisy], atol=1e-3)


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_three_light_rows_are_not_lost(method):
    y = (np.arange(100_000) < 3).astype(float)
    params = {"reg_lambda": 0, "min_child_weight": 0, "learning_rate": 1, "n_estimators": 1}
    model = fit(y[:, None], y, np.where(y, 1e-6, 1e4), tree_method=method, **params)
    assert model.predict([[1.0]]) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(4))
def test_spread_weights_give_one_model_on_listed_features_at_any_thread_count(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = (
        rng.normal(size=(ROWS, 2)),
        rng.normal(size=ROWS),
        10 ** rng.uniform(-6, 6, ROWS),
    )
    params = {"max_bin": 1000, "n_estimators": 3, "reg_lambda": 0, "min_child_weight": 0}
    one, every = (fit(X, y, weights, n_jobs=n_jobs, **params) for n_jobs in (1, -1))
    assert one.fingerprint == every.fingerprint


@pytest.mark.parametrize("method", ["hist", "exact"])
@pytest.mark.parametrize("seed", range(4))
def test_spread_weights_give_one_model_however_the_table_is_stored(seed, method):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6000, 6)).round(1) * (rng.random((6000, 6)) < [1, 0.5, 0.2, 0.05, 0.02, 1])
    y, weights = X.sum(axis=1) + rng.normal(size=6000), 10 ** rng.uniform(-9, 9, 6000)
    params = {"n_estimators": 3, "reg_lambda": 0, "min_child_weight": 0, "tree_method": method}
    dense, sparse = (fit(table, y, weights, **params) for table in (X, scipy.sparse.csr_array(X)))
    assert saved(dense)["trees"] == saved(sparse)["trees"]
