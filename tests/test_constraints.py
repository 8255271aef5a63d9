"""Monotone and interaction constraints, and feature weights."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit, margins, saved
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from strategies import ANY_SIZE, METHODS, growing_params, make_problem, problems

import hedgerow as hr

PROBLEM = make_problem("squared_error", 400, [None, 12, None], 0.2)
FRAME = pd.DataFrame(PROBLEM.X, columns=["a", "b", "c"])
SIZES = ["xs", "s", "m", "l", "xl"]


def worst_step(model, X, feature, direction):
    """The most that a margin moves against `direction` along the lines through some rows."""
    cuts = [
        float(test)
        for tree in saved(model)["trees"]
        for used, test in zip(tree["feature"], tree["test"], strict=True)
        if used == feature
    ]
    grid = np.unique([-np.inf, *cuts, np.inf])  # a value in every cell
    rng = np.random.default_rng(0)
    starts = np.vstack([X[:10], rng.permuted(X, axis=0)[:10]])
    lines = starts.repeat(len(grid), axis=0)
    lines[:, feature] = np.tile(grid, len(starts))
    along = margins(model, lines).reshape(len(starts), len(grid), -1)
    return (-direction * np.diff(along, axis=1)).max()


def paths(model):
    """The features on the way to each leaf."""
    for tree in saved(model)["trees"]:
        above, features = {0: frozenset()}, iter(tree["feature"])
        for node, left in enumerate(tree["left"]):
            if left is None:
                yield above[node]
            else:
                above[left] = above[left + 1] = above[node] | {next(features)}


@given(problems(ANY_SIZE), st.data())
def test_constraints_hold_on_every_grid_line_and_path(problem, data):
    params = data.draw(growing_params(problem.X.shape[1]))
    model = fit(problem.X, problem.y, problem.weights, objective=problem.objective, **params)
    for feature, direction in enumerate(params.get("monotone_constraints", ())):
        assert worst_step(model, problem.X, feature, direction) <= 0
    groups = params.get("interaction_constraints", [range(problem.X.shape[1])])
    barred = {i for i, weight in enumerate(params.get("feature_weights", ())) if weight == 0}
    for path in paths(model):
        assert len(path) <= 1 or any(path <= set(group) for group in groups)
        assert not path & barred


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
@pytest.mark.parametrize(
    "loss",
    [
        {"objective": "squared_error"},
        {"objective": "absolute_error"},
        {"objective": "quantile", "quantile_alpha": 0.9},
        {"objective": "quantile", "quantile_alpha": [0.1, 0.5, 0.9]},
        {"objective": "expectile", "expectile_alpha": [0.2, 0.8]},
        {"objective": "huber"},
        {"objective": "poisson"},
    ],
    ids=str,
)
def test_predictions_are_monotone_under_every_loss(loss, strategy, method):
    params = loss | {"tree_method": method, "multi_strategy": strategy, "n_estimators": 15}
    lines = PROBLEM.X[:30].repeat(200, axis=0)
    lines[:, 0] = np.tile(np.linspace(-3, 3, 200), 30)

    def steps(**constraint):
        model = fit(PROBLEM.X, PROBLEM.y + 9, **params, **constraint)
        return np.diff(model.predict(lines).reshape(30, 200, -1), axis=1)

    assert steps().min() < 0
    bound = steps(monotone_constraints={0: 1})
    assert bound.min() >= 0
    assert bound.max() > 0


@pytest.mark.parametrize("method", METHODS)
def test_constraints_hold_on_sparse_input(method):
    X = np.nan_to_num(PROBLEM.X) * (np.random.default_rng(0).random(PROBLEM.X.shape) < 0.1)
    params = {"monotone_constraints": [1, -1, 0], "tree_method": method, "n_estimators": 9}
    model = fit(sparse.csr_array(X), PROBLEM.y, **params)
    assert worst_step(model, X, 0, 1) <= 0
    assert worst_step(model, X, 1, -1) <= 0
    np.testing.assert_array_equal(model.predict(X), fit(X, PROBLEM.y, **params).predict(X))


def test_constraints_survive_more_rounds_and_new_leaves():
    model = fit(PROBLEM.X, PROBLEM.y, monotone_constraints=[1, 0, 0], n_estimators=5)
    opposed = hr.Dataset(PROBLEM.X[:150], -PROBLEM.y[:150])
    longer = hr.train(opposed, init_model=model, n_estimators=5)
    for changed in (longer, hr.refit(model, opposed)):
        assert worst_step(changed, PROBLEM.X, 0, 1) <= 0


@pytest.mark.parametrize("gap", [-5.0, 5.0])
def test_missing_values_may_score_below_or_above_all_others(gap):
    X, y = np.array([[0], [1], [np.nan]]), np.array([0, 1, gap])
    model = fit(X.repeat(20, axis=0), y.repeat(20), monotone_constraints=[1])
    np.testing.assert_allclose(model.predict(X), y, atol=1e-6)


def sizes(values):
    return pd.DataFrame({"size": pd.Categorical(values, SIZES, ordered=True)})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("direction", [1, -1])
def test_a_constraint_follows_a_category_in_its_declared_order(direction, method):
    y = direction * np.array([0.0, 3, 1, 5, 6])
    params = {"monotone_constraints": {"size": direction}, "tree_method": method}
    model = fit(sizes(SIZES * 20), np.tile(y, 20), **params)
    for copy in (model, hr.load(model.to_bytes())):
        scores = direction * copy.predict(sizes(SIZES))
        assert scores == pytest.approx([0, 2, 2, 5, 6], abs=1e-6)
        assert np.diff(scores).min() >= 0


@pytest.mark.parametrize("absent", SIZES)
def test_a_declared_level_without_rows_keeps_its_place_in_the_order(absent):
    seen = [size for size in SIZES if size != absent]
    model = fit(sizes(seen * 20), np.tile([0.0, 1, 2, 3], 20), monotone_constraints={"size": 1})
    assert np.diff(model.predict(sizes(SIZES))).min() >= 0


@pytest.mark.parametrize(
    ("name", "by_name", "by_position"),
    [
        ("monotone_constraints", {"c": -1, "a": 1}, [1, 0, -1]),
        ("monotone_constraints", pd.Series({"c": -1}), {2: -1}),
        ("interaction_constraints", [["c", "a"], ["b"]], [[0, 2], [1]]),
        ("feature_weights", {"b": 9}, np.array([1, 9, 1])),
    ],
)
def test_names_and_positions_mean_the_same(name, by_name, by_position):
    params = {"n_estimators": 9, "colsample_bynode": 0.7}
    named, placed, free = (
        fit(FRAME, PROBLEM.y, **params, **{name: value}) for value in (by_name, by_position, None)
    )
    assert named.fingerprint == placed.fingerprint != free.fingerprint
    for model in (named, placed):
        again = fit(FRAME, PROBLEM.y, **hr.load(model.to_bytes()).params)
        assert again.fingerprint == model.fingerprint


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"monotone_constraints": {"kind": 1}}, TypeError, "'kind'.* with no order"),
        ({"monotone_constraints": {"aa": 1}}, ValueError, "'aa', which X lacks"),
        ({"monotone_constraints": [1]}, ValueError, "1 items, but X has 4"),
        ({"monotone_constraints": {"a": 2}}, ValueError, "monotone_constraints"),
        ({"monotone_constraints": "(1,0,0,0)"}, TypeError, "a dict by column"),
        ({"monotone_constraints": {"a": 1, 0: -1}}, ValueError, "'a' twice"),
        ({"interaction_constraints": ["a", "b"]}, TypeError, "list of lists"),
        ({"interaction_constraints": [[0, 4]]}, ValueError, "4, which X lacks"),
        ({"feature_weights": [1] * 4}, ValueError, "no effect without colsample"),
        ({"feature_weights": [0] * 4, "colsample_bytree": 0.5}, ValueError, "all zero"),
    ],
)
def test_a_bad_constraint_is_named(params, error, message):
    with pytest.raises(error, match=message):
        fit(FRAME.assign(kind=["p", "q"] * 200), PROBLEM.y, **params)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("max_leaves", [None, 20])
def test_overlapping_groups_are_used_but_never_joined(method, max_leaves):
    params = {"tree_method": method, "max_leaves": max_leaves, "n_estimators": 20}
    model = fit(PROBLEM.X, PROBLEM.y, interaction_constraints=[[0, 1], [1, 2]], **params)
    assert {path for path in paths(model) if len(path) > 1} == {
        frozenset({0, 1}),
        frozenset({1, 2}),
    }
    assert {0, 1, 2} in paths(fit(PROBLEM.X, PROBLEM.y, **params))


@pytest.mark.parametrize("scope", ["colsample_bytree", "colsample_bylevel", "colsample_bynode"])
def test_features_are_drawn_in_proportion_to_their_weights(scope):
    X = np.random.default_rng(0).random((50, 4))
    params = {"n_estimators": 2000, "max_depth": 1, "learning_rate": 0, scope: 0.25}
    model = fit(X, X.sum(axis=1), feature_weights=[6, 3, 0, 1], **params)
    roots = np.bincount([tree["feature"][0] for tree in saved(model)["trees"]])
    assert roots / 2000 == pytest.approx([0.6, 0.3, 0, 0.1], rel=0.15)
