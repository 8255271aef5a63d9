"""Several targets or labels for each row, with a tree for each or with vector leaves."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import assert_same_partition, fit, saved
from scipy.sparse import csr_array
from strategies import METHODS, make_problem

import hedgerow as hr
from hedgerow.xgboost import XGBClassifier, XGBRegressor

PROBLEM = make_problem("squared_error", 300, [9, 12, 20], 0.2, is_weighted=True)
X, WEIGHTS = PROBLEM.X, PROBLEM.weights
NOISE = np.random.default_rng(1).normal(size=(300, 3))
TARGETS = np.nan_to_num(X) + PROBLEM.y[:, None] * [1, -2, 0] + NOISE
LABELS = {"squared_error": TARGETS, "logistic": (TARGETS > 0).astype(int)}
STRATEGIES = ["one_output_per_tree", "multi_output_tree"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("objective", ["squared_error", "logistic", "absolute_error", "huber"])
def test_a_tree_for_each_output_equals_a_model_for_each(objective, method):
    y = LABELS.get(objective, TARGETS)
    params = {"objective": objective, "tree_method": method, "n_estimators": 5}
    apart = np.column_stack([fit(X, column, WEIGHTS, **params).predict(X) for column in y.T])
    np.testing.assert_allclose(fit(X, y, WEIGHTS, **params).predict(X), apart, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [300, 9000])
def test_vector_leaves_on_mirrored_targets_equal_one_target(rows, method):
    problem = make_problem("squared_error", rows, [None, 12, None], 0.2)
    frame = pd.DataFrame(problem.X).assign(kind=pd.Categorical(np.round(problem.X[:, 0] * 2)))
    params = {"tree_method": method, "n_estimators": 3, "max_depth": 3, "min_child_weight": 5}
    y = problem.y[:, None] * [1, -1]
    both = fit(frame, y, multi_strategy="multi_output_tree", **params)
    assert len(saved(both)["trees"]) == 3
    expected = fit(frame, problem.y, **params).predict(frame)[:, None] * [1, -1]
    np.testing.assert_allclose(both.predict(frame), expected, atol=1e-9)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    ("ours", "theirs"), [("squared_error", "reg:squarederror"), ("logistic", "binary:logistic")]
)
def test_several_outputs_equal_xgboost(ours, theirs, strategy):
    params = {"multi_strategy": strategy, "max_depth": 3, "base_score": 0.5, "min_child_weight": 0}
    model = fit(X, LABELS[ours], WEIGHTS, objective=ours, n_estimators=3, **params)
    table = xgboost.DMatrix(X, LABELS[ours], weight=WEIGHTS)
    booster = xgboost.train(params | {"objective": theirs, "nthread": 1}, table, 3)
    assert_same_partition(model.predict(X, output="leaf"), booster.predict(table, pred_leaf=True))
    np.testing.assert_allclose(model.predict(X), booster.predict(table), atol=1e-5)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("kind", [hr.Regressor, hr.Classifier])
def test_estimators_score_save_and_explain_every_output(kind, strategy):
    y = LABELS["squared_error" if kind is hr.Regressor else "logistic"]
    fitted = kind(multi_strategy=strategy, n_estimators=9).fit(
        X, pd.DataFrame(y), eval_set=[(X, y)]
    )
    model, predicted = fitted.model_, fitted.predict(X)
    assert predicted.shape == y.shape
    for copy in (kind.load(model.to_bytes()), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(copy.predict(X), predicted)
    scores = model.predict(X)
    np.testing.assert_array_equal([model.predict_row(row) for row in X], scores)
    explanation = model.explain(X)
    total = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(total, model.predict(X, output="margin"), atol=1e-9)
    (history,) = model.history[0].values()
    if kind is hr.Regressor:
        assert history[-1] == pytest.approx(np.sqrt(np.mean((scores - y) ** 2)))
    else:
        assert history[-1] == pytest.approx(-np.log(np.where(y, scores, 1 - scores)).mean())
        np.testing.assert_array_equal(fitted.predict_proba(X), scores)
        np.testing.assert_array_equal(predicted, scores > 0.5)


def test_a_level_that_matters_to_any_output_is_found():
    levels = np.arange(8).repeat(30)
    y = np.column_stack([levels / 100, np.isin(levels, [1, 4, 6])])
    params = {"multi_strategy": "multi_output_tree", "n_estimators": 1, "max_depth": 1}
    model = fit(levels[:, None], y, categorical_features=[0], **params)
    assert_same_partition(model.predict(levels[:, None], output="leaf"), y[:, 1:])


def test_bad_labels_are_named():
    with pytest.raises(ValueError, match="each label must be 0 or 1"):
        hr.Classifier().fit(X, 2 * LABELS["logistic"])
    with pytest.raises(ValueError, match=r"2 column\(s\), but 3 in training"):
        hr.Regressor().fit(X, TARGETS, eval_set=[(X, TARGETS[:, :2])])
    with pytest.raises(ValueError, match="takes one column of y"):
        hr.Regressor(objective="quantile", quantile_alpha=[0.1, 0.9]).fit(X, TARGETS)


def test_sparse_labels_are_as_dense_ones():
    labels = np.column_stack([X[:, 0] > X[:, 1], X[:, 1] > X[:, 2]]) * 1
    models = [fit(X, y, objective="logistic", n_estimators=2) for y in (labels, csr_array(labels))]
    assert models[0].fingerprint == models[1].fingerprint


@pytest.mark.parametrize("kind", [hr.Classifier, hr.Regressor, XGBClassifier, XGBRegressor])
def test_sparse_labels_give_what_dense_ones_do(kind):
    labels = LABELS["logistic"]
    dense, sparse = (kind(n_estimators=2).fit(X, y) for y in (labels, csr_array(labels)))
    np.testing.assert_array_equal(sparse.predict(X), dense.predict(X))
    if kind is not XGBRegressor:  # whose score is scikit-learn's own
        assert sparse.score(X, csr_array(labels)) == dense.score(X, labels)


def test_one_tree_says_what_takes_several_labels():
    with pytest.raises(ValueError, match=r"y has 3 columns.* use Classifier"):
        hr.CARTClassifier().fit(X, csr_array(LABELS["logistic"]))
