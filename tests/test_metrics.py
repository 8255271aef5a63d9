"""Metrics equal scikit-learn's or XGBoost's, and callers can add their own."""

from functools import partial

import numpy as np
import pytest
import xgboost as xgb
from helpers import fit
from sklearn import metrics as sk

import hedgerow as hr
from hedgerow.metrics import Metric, from_function
from hedgerow.objectives import AFT, Expectile, Huber, Quantile

ROWS = 300
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(ROWS, 3))
Y = X[:, 0] + RANDOM.normal(size=ROWS)
WEIGHTS = RANDOM.uniform(0.5, 2, ROWS)
BINARY, CLASSES, SIZES = (Y > 0.5) * 1, np.digitize(Y, [-1, 0.5]), np.exp(Y / 2)
TWO_LABELS = np.c_[BINARY, X[:, 1] + Y > 0]
BOUNDS = SIZES[:, None] * np.array([[1, 1], [1, np.inf], [0, 1], [0.7, 1.5]])[np.arange(ROWS) % 4]
weighted_or_not = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])


def judged(metric, objective, y, weights=None, qid=None):
    """The last score of a model whose predictions have ties, and the model."""
    held = hr.Dataset(X, y, sample_weight=weights, qid=qid)
    params = {"n_estimators": 3, "max_depth": 2, "eval_set": [held], "eval_metric": metric}
    model = fit(X, y, objective=objective, **params)
    (scores,) = model.history[0].values()
    return scores[-1], model


def pinball(y, p, sample_weight):
    each = partial(sk.mean_pinball_loss, y, sample_weight=sample_weight)
    return (each(p[:, 0], alpha=0.2) + each(p[:, 1], alpha=0.7)) / 2


def expectile(y, p, sample_weight):
    r = p - y[:, None]
    each = np.where(r < 0, [0.2, 0.7], [0.8, 0.3]) * r**2
    return np.average(each.mean(axis=1), weights=sample_weight)


@weighted_or_not
@pytest.mark.parametrize(
    ("metric", "objective", "y", "theirs"),
    [
        ("rmsle", "gamma", SIZES, sk.root_mean_squared_log_error),
        ("mape", "gamma", SIZES, sk.mean_absolute_percentage_error),
        ("mae", None, np.c_[Y, SIZES], sk.mean_absolute_error),
        ("gamma_deviance", "gamma", SIZES, sk.mean_gamma_deviance),
        ("quantile", Quantile([0.2, 0.7]), Y, pinball),
        ("expectile", Expectile([0.2, 0.7]), Y, expectile),
        ("logloss", "exponential", BINARY, sk.log_loss),
        ("loss", "logistic", BINARY, sk.log_loss),
        ("loss", "softmax", CLASSES, sk.log_loss),
        ("auc", "logistic", BINARY, sk.roc_auc_score),
        ("auc", "logistic_raw", BINARY, sk.roc_auc_score),
        ("auc", "logistic", TWO_LABELS, sk.roc_auc_score),
        (
            "auc",
            "softmax",
            CLASSES,
            partial(sk.roc_auc_score, multi_class="ovr", average="weighted"),
        ),
    ],
)
def test_metrics_equal_scikit_learns(metric, objective, y, theirs, weights):
    score, model = judged(metric, objective, y, weights)
    assert score == pytest.approx(theirs(y, model.predict(X), sample_weight=weights), rel=1e-10)


def xgboosts(metric, params, margin, **labels):
    matrix = xgb.DMatrix(X, base_margin=margin, **labels)
    booster = xgb.train({**params, "eval_metric": metric, "nthread": 1}, matrix, 0)
    return float(booster.eval(matrix).rpartition(":")[2])


@weighted_or_not
@pytest.mark.parametrize(
    ("metric", "objective", "y", "theirs"),
    [
        ("rmse", None, np.c_[Y, SIZES], "reg:squarederror"),
        ("mphe", Huber(2.0), Y, "reg:pseudohubererror"),
        ("poisson-nloglik", "poisson", np.floor(SIZES), "count:poisson"),
        ("gamma-nloglik", "gamma", SIZES, "reg:gamma"),
        ("tweedie-nloglik@1.2", "tweedie", np.floor(SIZES), "reg:tweedie"),
        *[(m, "logistic", BINARY, "binary:logistic") for m in ("error@0.3", "error@3e-1", "aucpr")],
        *[(m, "logistic", TWO_LABELS, "binary:logistic") for m in ("error", "logloss")],
        ("aft-nloglik", AFT(), BOUNDS, "survival:aft"),
        ("interval-regression-accuracy", AFT(), BOUNDS, "survival:aft"),
    ],
)
def test_metrics_equal_xgboosts(metric, objective, y, theirs, weights):
    score, model = judged(metric, objective, y, weights)
    bounds = y is BOUNDS and {"label_lower_bound": y[:, 0], "label_upper_bound": y[:, 1]}
    params = {"objective": theirs, **getattr(objective, "params", {})}
    margin = model.predict(X, output="margin")
    expected = xgboosts(metric, params, margin, weight=weights, **bounds or {"label": y})
    assert score == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("metric", "objective", "y", "theirs"),
    [
        ("cox-nloglik", "cox", np.where(X[:, 2] > 1, -SIZES, SIZES), "survival:cox"),
        ("ams@0.15", "logistic", BINARY, "binary:logistic"),
    ],
)
def test_metrics_of_an_order_without_ties_equal_xgboosts(metric, objective, y, theirs):
    data = hr.Dataset(X, y, offset=X[:, 0])
    model = hr.train(data, objective=objective, n_estimators=1, eval_set=[data], eval_metric=metric)
    margin = model.predict(X, offset=X[:, 0], output="margin")
    expected = xgboosts(metric, {"objective": theirs}, margin, label=y)
    assert model.history[0][metric] == pytest.approx([expected], rel=1e-5)


@pytest.mark.parametrize(
    ("metric", "y"),
    [
        *[(metric, CLASSES) for metric in ("ndcg", "ndcg@3")],
        *[(m, BINARY) for m in ("ndcg@3", "ndcg@3-", "map", "map@2", "map-", "pre@3", "pre@9")],
    ],
)
def test_ranking_metrics_equal_xgboosts(metric, y):
    qid = np.arange(ROWS) // 5
    score, model = judged(metric, None, y, qid=qid)
    expected = xgboosts(metric, {"objective": "rank:ndcg"}, model.predict(X), label=y, qid=qid)
    assert score == pytest.approx(expected, rel=1e-6)


def test_auc_with_queries_is_the_mean_of_each_querys():
    score, model = judged("auc", "logistic", BINARY, qid=np.arange(ROWS) % 3)
    each = [sk.roc_auc_score(BINARY[i::3], model.predict(X[i::3])) for i in range(3)]
    assert score == pytest.approx(np.mean(each))


def test_auc_of_grades_counts_each_pair_and_half_of_each_tie():
    grades = np.arange(ROWS) % 4 + BINARY
    score, model = judged("auc", "squared_error", grades, qid=np.zeros(ROWS))
    scores = model.predict(X)
    orders = np.sign(np.subtract.outer(scores, scores))[np.greater.outer(grades, grades)]
    assert (orders == 0).any()
    assert score == pytest.approx((1 + orders.mean()) / 2)


def test_auc_of_several_classes_ignores_queries():
    with_queries, _ = judged("auc", "softmax", CLASSES, qid=np.arange(ROWS) // 10)
    assert with_queries == judged("auc", "softmax", CLASSES)[0]


@weighted_or_not
def test_a_function_and_a_formula_equal_the_built_in(weights):
    kinds = "mae", sk.mean_absolute_error, Metric(lambda y, p: np.abs(y - p))
    built_in, *own = (judged(metric, "gamma", SIZES, weights)[0] for metric in kinds)
    assert own == pytest.approx([built_in] * 2, rel=1e-12)


@pytest.mark.parametrize(("objective", "y"), [("aft", BOUNDS), ("cox", np.c_[SIZES, BINARY])])
def test_a_function_gets_times_as_they_were_given(objective, y):
    assert judged(lambda seen, _: np.array_equal(seen, y), objective, y)[0] == 1


def test_a_function_may_ask_for_the_queries():
    assert judged(lambda y, p, qid: len(set(qid)), None, Y, qid=np.arange(ROWS) % 7)[0] == 7


@pytest.mark.parametrize(
    ("metric", "best"),
    [
        ("auc", np.argmax),
        ("mape", np.argmin),
        (sk.r2_score, np.argmax),
        (sk.mean_squared_error, np.argmin),
        (from_function(lambda y, p: -np.abs(y - p).mean(), maximize=True), np.argmax),
    ],
)
def test_early_stopping_knows_which_way_is_better(metric, best):
    y = BINARY if metric == "auc" else Y + 9
    params = {"eval_set": [(X[200:], y[200:])], "eval_metric": metric, "early_stopping_rounds": 5}
    model = fit(X[:200], y[:200], **params)
    (scores,) = model.history[0].values()
    assert model.n_rounds == best(scores) + 1 < len(scores)


@pytest.mark.parametrize(
    ("metric", "bad"),
    [
        ("rmsle", -1),
        ("mape", 0),
        ("gamma-deviance", 0),
        *[(metric, -1) for metric in ("poisson-nloglik", "gamma-nloglik", "tweedie-nloglik")],
        *[(metric, 2) for metric in ("auc", "aucpr", "ams@0.1")],
    ],
)
def test_a_label_that_a_metric_cannot_judge_is_named(metric, bad):
    with pytest.raises(ValueError, match=f"in row 4; {metric} needs"):
        judged(metric, None, np.where(np.arange(ROWS) < 4, 1, bad))


@pytest.mark.parametrize(
    ("metric", "objective", "y", "message"),
    [
        ("rmsee", None, Y, "did you mean 'rmse'"),
        ("logloss", None, Y, "judges a probability"),
        ("rmse", "softmax", CLASSES, "choose from mlogloss"),
        ("ams@0.1", "softmax", CLASSES, "judges one score"),
        ("ndcg", None, CLASSES, "needs a qid"),
        ("error@7", "logistic", BINARY, r"in \[0, 1\]"),
        ("ams@-1", "logistic", BINARY, r"in \[0, 1\]"),
        (lambda y, p: 0, None, Y, "must take sample_weight"),
        (lambda y, p, sample_weight: ("name", 0), None, Y, "one number, not tuple"),
        (lambda y, p, sample_weight: y - p, None, Y, "one number, not ndarray"),
    ],
)
def test_a_metric_that_does_not_fit_is_explained(metric, objective, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        judged(metric, objective, y, WEIGHTS)
