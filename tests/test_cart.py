"""Single decision trees, against brute force and scikit-learn, and as text."""

import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_partition
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from strategies import make_problem, problems

import hedgerow as hr


def tree_for(problem):
    return hr.CARTRegressor if problem.objective == "squared_error" else hr.CARTClassifier


def impurity(y, weights):
    """Gini for whole numbers, and otherwise the variance."""
    if y.dtype.kind == "i":
        return 1 - np.sum((np.bincount(y, weights) / weights.sum()) ** 2)
    return np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)


def candidates(column):
    """Every way for one split to part some values."""
    if column.dtype == "category":
        codes = column.cat.codes.to_numpy()
        for size in range(1, len(set(codes)) // 2 + 1):
            yield from (np.isin(codes, some) for some in itertools.combinations(set(codes), size))
        return
    x = column.to_numpy()
    for value in np.unique(x):
        yield from (x < value, (x < value) | np.isnan(x))


def rows_by_node(tree, X):
    """Which rows pass through each node, in the order of the text."""
    table = tree.model_.tree_table()
    leaves = tree.model_.predict(X, output="leaf")[:, 0]

    def walk(node):
        if table["left"][node] < 0:
            return [(leaves == node, None)]
        left, right = walk(table["left"][node]), walk(table["right"][node])
        return [(left[0][0] | right[0][0], left[0][0]), *left, *right]

    return walk(0)


@settings(max_examples=settings().max_examples // 2)
@given(problems(st.integers(8, 40)), st.sampled_from([1, 1, 4]), st.booleans())
def test_every_split_lowers_impurity_most_and_the_text_counts_it(problem, least, has_category):
    X, y = pd.DataFrame(problem.X), problem.y
    weights = np.ones(len(y)) if problem.weights is None else problem.weights
    # Sorting levels is sure to find the best set only with two classes or numbers, and no floor.
    if has_category and least == 1 and problem.objective != "softmax":
        X[0] = pd.Categorical(np.clip(np.round(2 * X[0]), -2, 2))
    tree = tree_for(problem)(min_samples_leaf=least).fit(X, y, problem.weights)

    def cost(rows, goes_left):
        sides = [np.flatnonzero(rows)[side] for side in (goes_left, ~goes_left)]
        if min(map(len, sides)) < least:
            return np.inf
        return sum(weights[side].sum() * impurity(y[side], weights[side]) for side in sides)

    lines = tree.to_text().splitlines()
    for line, (rows, left) in zip(lines, rows_by_node(tree, X), strict=True):
        own = impurity(y[rows], weights[rows])
        best = min((cost(rows, side) for c in X for side in candidates(X[c][rows])), default=np.inf)
        if left is None:
            assert best >= own * weights[rows].sum() - 1e-9
        else:
            assert cost(rows, left[rows]) == pytest.approx(best, abs=1e-9)
        count, shown = re.search(r"rows=(\d+), \w+=(.*?),", line).groups()
        assert (int(count), float(shown)) == (rows.sum(), pytest.approx(own, rel=5e-4))


@pytest.mark.parametrize("objective", ["squared_error", "logistic", "softmax"])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"max_depth": 4}, {"max_depth": 4}),
        ({"min_samples_leaf": 9}, {"min_samples_leaf": 9}),
        ({"max_leaves": 12}, {"max_leaf_nodes": 12}),
    ],
)
def test_trees_equal_scikit_learn(objective, seed, ours, theirs):
    # Weights keep gains from tying.
    problem = make_problem(objective, 400, [None, 9, None], is_weighted=True, seed=seed)
    data = X, *_ = problem.X.astype(np.float32), problem.y, problem.weights
    is_regression = objective == "squared_error"
    rival = DecisionTreeRegressor if is_regression else DecisionTreeClassifier
    tree, rival = tree_for(problem)(**ours).fit(*data), rival(random_state=0, **theirs).fit(*data)
    method = "predict" if is_regression else "predict_proba"
    np.testing.assert_allclose(getattr(tree, method)(X), getattr(rival, method)(X), atol=1e-12)
    # Rounding makes scikit-learn split some pure nodes, where every gain ties at zero.
    theirs = rival.apply(X)
    is_mixed = rival.tree_.impurity[theirs] > 1e-12
    assert is_mixed.any()
    assert_same_partition(tree.model_.predict(X[is_mixed], output="leaf"), theirs[is_mixed, None])


def test_several_outputs_equal_scikit_learn():
    problem = make_problem("squared_error", 300, [None, 9, None])
    X, y = problem.X.astype(np.float32), np.column_stack([problem.y, problem.X[:, 1] ** 2])
    tree, rival = (
        kind(max_depth=4).fit(X, y) for kind in (hr.CARTRegressor, DecisionTreeRegressor)
    )
    np.testing.assert_allclose(tree.predict(X), rival.predict(X), atol=1e-12)
    assert f"variance={rival.tree_.impurity[0]:.4g}," in tree.to_text(0)


@parametrize_with_checks([hr.CARTRegressor(), hr.CARTClassifier()])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@settings(max_examples=settings().max_examples * 3 // 10)
@given(problems())
def test_a_tree_is_the_same_when_saved_pickled_refitted_or_sparse(problem):
    kind, data = tree_for(problem), (problem.y, problem.weights)
    tree = kind(max_leaves=9).fit(problem.X, *data)
    loaded = kind.load(tree.model_.to_bytes())
    again = kind(**loaded.get_params()).fit(sparse.csr_array(problem.X), *data)
    for copy in (loaded, pickle.loads(pickle.dumps(tree)), again):
        assert copy.to_text() == tree.to_text()
        np.testing.assert_array_equal(copy.predict(problem.X), tree.predict(problem.X))


def test_the_text_of_a_classifier():
    X = pd.DataFrame({"sky": ["sun"] * 4 + ["rain", "snow"] * 3, "wind": [1, 2, 3, 9] + [2] * 6})
    tree = hr.CARTClassifier().fit(X, ["go"] * 3 + ["stay"] * 7)
    assert tree.to_text().splitlines() == [
        "all: rows=10, gini=0.42, class='stay' (70%)",
        "├─ sky in {'sun'}: rows=4, gini=0.375, class='go' (75%)",
        "│  ├─ wind < 6 or missing: rows=3, gini=0, class='go' (100%)",
        "│  └─ wind ≥ 6: rows=1, gini=0, class='stay' (100%)",
        "└─ sky not in {'sun'} or missing: rows=6, gini=0, class='stay' (100%)",
    ]
    assert tree.to_text(0) == "all: rows=10, gini=0.42, class='stay' (70%) …"
    with pytest.raises(ValueError, match="max_depth must be"):
        tree.to_text(-1)


@pytest.mark.parametrize(
    ("values", "test"),
    [
        ([1_800_000_000_001, 1_800_000_000_002], "x < 1800000000001.5"),
        (np.array([2**24, 2**24 + 2], np.float32), "x < 16777217"),
        (np.array([2.4, 2.5], np.float32), "x < 2.45"),
        ([np.nan, 1], "x is missing"),
        (pd.to_datetime(["2020-01-01", "2020-01-02"]), "x < 2020-01-01 12:00:00"),
        (pd.to_timedelta([1, 3], "min"), "x < 120 s"),
        (pd.Categorical(["low", "high"], ["low", "high"], ordered=True), "x < 'high'"),
    ],
)
def test_a_test_reads_in_the_terms_of_its_column(values, test):
    tree = hr.CARTRegressor(monotone_constraints=[1]).fit(pd.DataFrame({"x": values}), [0, 1])
    line = tree.to_text().splitlines()[1].replace(" or missing", "")
    assert line == f"├─ {test}: rows=1, variance=0, mean=0"


def test_a_constrained_leaf_shows_its_mean_and_its_prediction():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 6, 20, 4]
    tree = hr.CARTRegressor(monotone_constraints=[1, 0]).fit(X, y)
    lines = hr.CARTRegressor.load(tree.model_.to_bytes()).to_text().splitlines()
    assert tree.predict(X).tolist() == [0, 6, 20, 7.5]
    assert lines[0] == "all: rows=4, variance=56.75, mean=7.5"
    assert lines[-1].endswith("rows=1, variance=0, mean=4, prediction=7.5")
    assert sum("prediction" in line for line in lines) == 1


def test_a_classifier_takes_no_monotone_constraint():
    with pytest.raises(ValueError, match="CARTClassifier has no parameter 'monotone_constraints'"):
        hr.CARTClassifier(monotone_constraints=[1])


def test_a_very_deep_tree_has_its_text():
    X, y = np.arange(1200.0)[:, None], np.arange(1200) % 2
    tree = hr.CARTClassifier().fit(X, y)
    assert tree.score(X, y) == 1
    assert len(tree.to_text().splitlines()) == 2 * 1200 - 1
