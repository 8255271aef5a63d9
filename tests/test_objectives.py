"""Objectives, metrics and the tracer."""

import numpy as np
import pytest
from helpers import fit, margins
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from strategies import ANY_SIZE, all_params, make_problem, problems

import hedgerow as hr
from hedgerow import trace
from hedgerow.objectives import OBJECTIVES

LOSSES = {
    "squared_error": lambda y, m: (y - m) ** 2 / 2,
    "logistic": lambda y, m: np.logaddexp(0, m) - y * m,
    "softmax": lambda y, m: np.logaddexp.reduce(m) - y @ m,
}
rows = st.lists(st.floats(-8, 8), min_size=3, max_size=3).map(np.array)


@pytest.mark.parametrize("name", LOSSES)
@given(margin=rows)
def test_derivatives_match_finite_differences(name, margin):
    y, step = np.array([1.0, 0, 0]), np.array([1e-3, 0, 0])
    below, at, above = (np.sum(LOSSES[name](y, margin + k * step)) for k in (-1, 0, 1))
    g, h = np.broadcast_arrays(*OBJECTIVES[name]().derivatives(y, margin))
    assert g[0] == pytest.approx((above - below) / 2e-3, abs=1e-6)
    factor = 2 if name == "softmax" else 1
    assert h[0] == pytest.approx(factor * (above - 2 * at + below) / 1e-6, abs=1e-6)


@given(problems())
def test_the_intercept_is_optimal(problem):
    model = fit(problem.X, problem.y, problem.weights, objective=problem.objective, n_estimators=0)
    y = np.eye(3)[problem.y] if problem.objective == "softmax" else problem.y[:, None]
    g, _ = OBJECTIVES[problem.objective]().derivatives(y, margins(model, problem.X))
    np.testing.assert_allclose(np.average(g, axis=0, weights=problem.weights), 0, atol=1e-12)


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_extreme_margins_give_probabilities(name):
    link = trace.of_margin(OBJECTIVES[name]().link)
    assert link.apply([-1e300, -800.0, 1e300]) == [0, 0, 1]


@pytest.mark.parametrize(
    "formula",
    [
        lambda m: np.sqrt(np.abs(m)) - np.log(np.square(m) + 1) / np.exp(-m),
        lambda m: np.where(m > 1, np.minimum(m, 3), np.maximum(m, -2)) * (m != 0),
        lambda m: m - np.max(m, axis=-1, keepdims=True) * np.sum(m, axis=-1, keepdims=True),
        lambda m: np.argmax(m, axis=-1, keepdims=True) + (m == 0) + (m < 2),
    ],
)
@given(margin=rows)
def test_a_traced_formula_equals_numpy(formula, margin):
    found = trace.of_margin(formula).apply(list(margin))
    np.testing.assert_allclose(found, formula(margin), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize(
    ("formula", "message"),
    [(np.sin, "np.sin"), (np.sum, "np.sum"), (lambda m: 1 if m > 0 else 0, "`if`")],
)
def test_what_cannot_be_traced_is_named(formula, message):
    with pytest.raises(TypeError, match=message):
        trace.of_margin(formula)


@given(problems(ANY_SIZE, ["squared_error"]), all_params)
def test_a_function_trains_the_same_trees_as_the_built_in(problem, params):
    models = [
        fit(problem.X, problem.y, problem.weights, objective=objective, base_score=0.25, **params)
        for objective in ("squared_error", lambda y, margin: (margin - y, np.ones_like(y)))
    ]
    assert models[0].fingerprint == models[1].fingerprint


def test_a_function_gets_read_only_views_that_it_may_keep():
    problem, seen = make_problem("softmax", 200, [None, 5]), []

    def softmax(y, margin):
        seen.append((y, margin, margin.copy()))
        return OBJECTIVES["softmax"]().derivatives(np.eye(3)[y.astype(int)], margin)

    ours = hr.Classifier(objective=softmax, n_estimators=4).fit(problem.X, problem.y)
    for y, margin, as_it_was in seen:
        assert not (y.flags.writeable | margin.flags.writeable | margin.flags.owndata)
        np.testing.assert_array_equal(margin, as_it_was)
    built_in = hr.Classifier(n_estimators=4, base_score=0).fit(problem.X, problem.y)
    np.testing.assert_allclose(*(margins(c.model_, problem.X) for c in (ours, built_in)), atol=1e-9)
    np.testing.assert_array_equal(ours.predict(problem.X), built_in.predict(problem.X))
    with pytest.raises(ValueError, match="margins, not probabilities"):
        ours.predict_proba(problem.X)


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (lambda y, m: m - y, r"must return \(gradient, hessian\)"),
        (lambda y, m: (m[:2], 1), r"gradient must have shape \(3,\), got \(2,\)"),
        (lambda y, m: (np.where(y == 1, np.nan, 0), 1), "row 1 the gradient NaN"),
        (lambda y, m: (m, 1 - y), "row 2 .* Hessian -1.0"),
    ],
)
def test_a_bad_function_is_reported(objective, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit([[0], [1], [2]], [0, 1, 2], objective=objective)


def error_rate(y, p, sample_weight):
    predicted = p > 0.5 if p.ndim == 1 else p.argmax(axis=1)
    return 1 - metrics.accuracy_score(y, predicted, sample_weight=sample_weight)


SCORERS = {
    "squared_error": {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error},
    "logistic": {"logloss": metrics.log_loss, "error": error_rate},
    "softmax": {"mlogloss": metrics.log_loss, "merror": error_rate},
}


@given(problems(ANY_SIZE))
def test_metrics_equal_scikit_learns(problem):
    X, y, weights, scorers = problem.X, problem.y, problem.weights, SCORERS[problem.objective]
    params = {"objective": problem.objective, "n_estimators": 3, "eval_metric": list(scorers)}
    model = fit(X, y, eval_set=[(X[::-1], y, weights)], **params)
    for name, scorer in scorers.items():
        expected = scorer(y, model.predict(X[::-1]), sample_weight=weights)
        assert model.history[0][name][-1] == pytest.approx(expected)
