"""Trees against the naive booster, the textbook and XGBoost. Law 3: greedy means greedy."""

import numpy as np
import pytest
import reference
import xgboost
from helpers import assert_same_partition, fit, margins, saved, trees
from hypothesis import given
from hypothesis import strategies as st
from strategies import ANY_SIZE, LARGE, make_problem, methods, problems, tree_params


def without_tied_gains(params):
    """Clipped and zeroed weights give many different splits exactly the same gain."""
    return params | {"max_delta_step": 0.0, "reg_alpha": 0.0}


@given(problems(is_weighted=True), tree_params.map(without_tied_gains), methods)
def test_boosting_equals_the_reference(problem, params, method):
    params |= {"objective": problem.objective, "tree_method": method}
    # With λ = 0 and a constant margin, all splits of a pure node tie at zero.
    params["reg_lambda"] += 0.1
    expected = reference.Booster(**params).fit(problem.X, problem.y, problem.weights)
    model = fit(problem.X, problem.y, problem.weights, **params)
    np.testing.assert_allclose(margins(model, problem.X), expected.margins(problem.X), atol=1e-9)


def gain_bound(g, h, is_packed):
    """How far rounding may move a gain; see "Rounding" in docs/algorithm.md."""
    relative_step = 2**-16 if is_packed else len(g) * 2**-50
    largest_weight = np.max(np.abs(g) / h)
    per_row = 2 * largest_weight * np.abs(g).max() + largest_weight**2 * h.max()
    return lambda rows: rows * relative_step * per_row + 1e-12 * np.sum(g**2 / h)


def check_node(node, booster, X, g, h, bound, depth=0):
    _, best_gain = booster.best_split(X, g, h)
    if node.rule is None:
        expected = booster.learning_rate * booster.weight(g.sum(), h.sum())
        assert node.value == pytest.approx(expected, abs=1e-9)
        assert depth == booster.max_depth or best_gain <= booster.gamma + bound(len(g))
        return
    left = node.rule.goes_left(X)
    assert depth < booster.max_depth
    assert booster.gain(g, h, left) >= best_gain - bound(len(g))
    assert node.gain == pytest.approx(booster.gain(g, h, left), abs=bound(len(g)))
    for child, side in zip(node.children, (left, ~left), strict=True):
        check_node(child, booster, X[side], g[side], h[side], bound, depth + 1)


@given(problems(ANY_SIZE, is_binned=True), tree_params, methods)
def test_every_split_is_the_best_and_every_leaf_optimal(problem, params, method):
    params |= {"objective": problem.objective, "tree_method": method}
    X, y = problem.X, problem.y
    model, booster = fit(X, y, problem.weights, **params), reference.Booster(**params)
    weights = np.ones(len(y)) if problem.weights is None else problem.weights
    margin = np.tile(saved(model)["intercepts"], (len(y), 1))
    for number, tree in enumerate(trees(model)):
        output = number % margin.shape[1]
        if output == 0:
            gs, hs = (d.T * weights for d in reference.derivatives(problem.objective, y, margin))
        g, h = gs[output], hs[output]
        bound = gain_bound(g, h, is_packed=method == "hist" and len(y) > 4096)
        check_node(tree, booster, X, g, h, bound)
        margin[:, output] += tree.predict(X)
    np.testing.assert_array_equal(margin, margins(model, X))


@given(problems(st.integers(8, 3000), is_binned=True), tree_params)
def test_hist_equals_exact_when_every_value_has_a_bin(problem, params):
    params |= {"objective": problem.objective, "gamma": 0.0}
    hist, exact = (
        fit(problem.X, problem.y, problem.weights, tree_method=method, **params)
        for method in ("hist", "exact")
    )
    for output in ("leaf", "margin"):
        np.testing.assert_array_equal(*(m.predict(problem.X, output=output) for m in (hist, exact)))


@pytest.mark.parametrize("rare", [1.0, np.nan])
def test_a_value_in_one_row_of_many_gets_its_bin(rare):
    X, y = np.zeros((300_000, 4)), np.zeros(300_000)
    for feature, row in enumerate([7, 1234, 150_001, 299_999]):
        X[row, feature], y[row] = rare, 100
    model = fit(X, y, n_estimators=1, learning_rate=1, reg_lambda=0)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-6)


def test_256_values_get_256_bins():
    X = np.arange(256.0).repeat(2)[:, None]
    model = fit(X, X[:, 0], n_estimators=1, learning_rate=1, reg_lambda=0, max_depth=0)
    np.testing.assert_allclose(model.predict(X), X[:, 0])


@given(problems(LARGE, ["squared_error"]), st.integers(2, 40) | st.just(300))
def test_max_bin_limits_the_thresholds(problem, max_bin):
    model = fit(problem.X, problem.y, max_bin=max_bin, n_estimators=5)
    rules = {
        (feature, threshold)
        for tree in saved(model)["trees"]
        for feature, threshold in zip(tree["feature"], tree["test"], strict=True)
        if threshold != "-inf"
    }
    assert np.bincount([feature for feature, _ in rules], minlength=1).max() < max_bin


@given(problems(st.integers(30, 300), is_weighted=True), tree_params)
def test_exact_equals_xgboost(problem, params):
    X, weights = problem.X.astype(np.float32), problem.weights.astype(np.float32)
    y = problem.y.astype(np.float32)
    is_softmax = problem.objective == "softmax"
    # XGBoost's float32 gains cannot tell nearly pure nodes' splits apart, nor clipped ones'.
    params |= {"gamma": params["gamma"] + 1e-3, "max_delta_step": 0.0, "tree_method": "exact"}
    params |= {"base_score": 0.5, "reg_lambda": params["reg_lambda"] + 0.1}
    model = fit(X, y, weights, objective=problem.objective, **params)

    names = {"squared_error": "reg:squarederror", "logistic": "binary:logistic"}
    params |= {"objective": names.get(problem.objective, "multi:softprob")}
    params |= {"num_class": 3} if is_softmax else {}
    rounds, data = params.pop("n_estimators"), xgboost.DMatrix(X, y, weight=weights)
    booster = xgboost.train(params | {"nthread": 1}, data, rounds)

    their_leaves = booster.predict(data, pred_leaf=True).reshape(len(y), -1)
    assert_same_partition(model.predict(X, output="leaf"), their_leaves)
    theirs = booster.predict(data, output_margin=True)
    np.testing.assert_allclose(model.predict(X, output="margin"), theirs, atol=1e-5)


@pytest.mark.parametrize("method", ["exact", "hist"])
def test_the_textbook_boosting_tree(method):
    X = np.arange(1, 11)[:, None]
    y = np.array([5.56, 5.7, 5.81, 6.4, 6.8, 7.05, 7.9, 8.7, 9, 9.05])
    params = {"max_depth": 1, "learning_rate": 1, "reg_lambda": 0, "base_score": 0}
    models = [fit(X, y, n_estimators=n, tree_method=method, **params) for n in range(1, 7)]
    stumps = trees(models[-1])
    assert [stump.rule.threshold for stump in stumps] == [6.5, 3.5, 6.5, 8.5, 6.5, 4.5]
    assert [leaf.value for leaf in stumps[0].children] == pytest.approx([6.22, 8.6625], abs=1e-12)
    errors = [np.sum((model.predict(X) - y) ** 2) for model in models]
    expected = [2.778675, 1.574818, 1.230859, 0.902343, 0.779150, 0.601557]
    assert errors == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize("method", ["exact", "hist"])
def test_ties_go_to_the_lowest_feature_and_threshold(method):
    x = np.array([0.0, 1, 2, 3])
    X = np.column_stack([x * 0, -x, x])
    model = fit(X, [1, 0, 0, 1], n_estimators=1, max_depth=1, tree_method=method)
    assert trees(model)[0].rule == reference.Rule(1, -2.5, missing_left=False)


@pytest.mark.parametrize("method", ["exact", "hist"])
@pytest.mark.parametrize("heavy", [0, 1])
def test_a_gap_never_seen_in_training_follows_the_heavier_child(method, heavy):
    x = np.array([heavy] * 9 + [1 - heavy] * 3, dtype=float)
    model = fit(x[:, None], x, tree_method=method)
    assert model.predict([[np.nan]]) == model.predict([[heavy]])


@pytest.mark.parametrize("method", ["exact", "hist"])
def test_infinities_are_the_extreme_values_and_not_missing(method):
    X = np.array([-np.inf, -1, 1, np.inf, np.nan])[:, None]
    model = fit(X, np.arange(5.0), tree_method=method, reg_lambda=0, learning_rate=1)
    np.testing.assert_allclose(model.predict(X), np.arange(5.0), atol=1e-12)


def test_row_sampling_uses_its_share_of_rows():
    problem = make_problem("squared_error", 20_000, [None])
    model = fit(problem.X, problem.y, subsample=0.3, n_estimators=4)
    counts = [tree["cover"][0] for tree in saved(model)["trees"]]
    assert len(set(counts)) == 4
    assert counts == pytest.approx([6000] * 4, rel=0.05)


def features_by_level(tree):
    level = [tree]
    while level := [node for node in level if node.rule]:
        yield {node.rule.feature for node in level}
        level = [child for node in level for child in node.children]


@pytest.mark.parametrize("method", ["exact", "hist"])
def test_column_sampling_limits_the_features_of_its_scope(method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 8)), rng.normal(size=2000)

    def grown(**sampling):
        model = fit(X, y, n_estimators=20, max_depth=8, tree_method=method, **sampling)
        levels = [list(features_by_level(tree)) for tree in trees(model)]
        widest_level = max(len(level) for tree in levels for level in tree)
        return max(len(set().union(*tree)) for tree in levels), widest_level

    assert grown(colsample_bytree=0.5) == (4, 4)
    assert grown(colsample_bylevel=0.25) == (8, 2)
    assert grown(colsample_bytree=0.5, colsample_bylevel=0.5) == (4, 2)
    # With one feature for each node, the one that matters is at the root only now and then.
    model = fit(X, X[:, 0], n_estimators=20, colsample_bynode=0.125, tree_method=method)
    assert len({tree.rule.feature for tree in trees(model)}) > 4
