"""Objectives that are derived from the caller's loss."""

import math
import pickle
from functools import partial

import numpy as np
import pytest
from helpers import fit, margins, run_python
from scipy.special import expit

import hedgerow as hr
from hedgerow import _core, trace
from hedgerow.objectives import from_loss
from hedgerow.trace import derive

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3))
Y = X[:, 0] + 0.3 * RANDOM.normal(size=400)
IS_HIGH = (Y > 0) * 1.0
COUNTS = RANDOM.poisson(np.exp(Y / 2)) * 1.0


def in_core(formula, y, margin):
    """The results that the core finds for one label, at each margin."""
    row = _core.Targets(np.array([[y]]), '"shared"', None, None, 1, None, _core.Share.whole(1))
    program = trace.record(formula).program()
    return np.transpose([row.mean_results(program, [m], None) for m in margin])


def sigmoid(m):
    return 1 / (1 + np.exp(-m))


def logistic(y, m):
    return np.logaddexp(0, m) - y * m


def add_in_place(y, m):
    total = 2 * m
    total += y
    return total * m


OPERATIONS = {
    "arithmetic": lambda y, m: (y - m) * (m + 2) / (y + m * m) - y / (4 + m) + -m,
    "whole powers": lambda y, m: (y - m) ** 3 + (m + 4) ** -2 + np.square(m),
    "other powers": lambda y, m: (m + 4) ** 2.5 + (m + 4) ** 0.3 + (m + 4) ** y + y**m + 2**m,
    "both vary": lambda y, m: (m + 4) ** (m / 4),
    "exp": lambda y, m: y * np.exp(-m) + np.expm1(m / 2) + np.exp2(m),
    "log": lambda y, m: y * np.log(m + 4) + np.log2(m + 5) + np.log10(m + 6),
    "log1p": lambda y, m: np.log1p((y - m) ** 2),
    "logaddexp": lambda y, m: np.logaddexp(y * m, m * m) + np.logaddexp(y, m),
    "sqrt": lambda y, m: np.sqrt(y + m * m) + np.hypot(y, m),
    "tanh": lambda y, m: np.tanh(y * m) + np.sinh(m / 2) + np.cosh(m / 2),
    "log cosh": lambda y, m: np.log(np.cosh(y - m)),
    "abs": lambda y, m: abs(y - m) ** 1.5 + np.abs(m) + np.sign(m - y) * m,
    "minimum": lambda y, m: np.minimum(y, m * m) + np.minimum(m, 1),
    "maximum": lambda y, m: np.maximum(y, m * m) + np.maximum(0, 1 - y * m) ** 2,
    "clip": lambda y, m: np.clip(m, -1, y) ** 2 + np.clip(m, 0, None) + np.clip(m, None, 1),
    "where": lambda y, m: np.where(y > m, y, m * m) + np.where(y > 1, m**3, y),
    "logic": lambda y, m: m * m * ((y >= m) & ~(m < -1) | (m > 2)).astype(float),
    "expit": lambda y, m: (y - expit(m)) ** 2 + sigmoid(y * m),
    "in place": add_in_place,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_derivatives_match_finite_differences(name):
    loss, y, m, step = OPERATIONS[name], 1.7, np.linspace(-2.63, 2.71, 14), 1e-4
    below, at, above = (loss(y, m + k * step) for k in (-1, 0, 1))
    np.testing.assert_allclose(from_loss(loss).loss(np.full(14, y), m), at, rtol=1e-12, atol=1e-14)
    traced = trace.record(lambda y, m: [loss(y, m)], is_for_core=False)
    derivatives = partial(derive.derivatives, traced)
    for g, h in in_core(derivatives, y, m), derivatives(np.full(14, y), m):
        np.testing.assert_allclose(g, (above - below) / (2 * step), atol=1e-6)
        np.testing.assert_allclose(h, (above - 2 * at + below) / step**2, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "loss", "link", "y"),
    [
        ("squared_error", lambda y, m: (y - m) ** 2 / 2, None, Y),
        ("logistic", logistic, sigmoid, IS_HIGH),
        ("gamma", lambda y, m: y * np.exp(-m) + m, np.exp, 1e6 * np.exp(Y)),
        ("huber", lambda y, m: np.sqrt(1 + (y - m) ** 2), None, Y + 1000),
    ],
)
def test_it_trains_the_model_of_the_built_in(name, loss, link, y):
    weights = 1 + np.abs(X[:, 1])
    ours, built_in = (
        fit(X, y, weights, objective=objective, n_estimators=5, max_depth=3)
        for objective in (from_loss(loss, link), name)
    )
    np.testing.assert_allclose(ours.predict(X), built_in.predict(X), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("size", [1e-3, 1, 1e3, 1e9])
@pytest.mark.parametrize(
    ("loss", "link", "best"),
    [
        (lambda y, m: np.exp(m) - y * m, None, np.log),
        (lambda y, m: np.exp(m) - y * m, np.exp, np.log),
        (lambda y, m: (y - np.exp(m)) ** 2, np.exp, np.log),
        (lambda y, m: m - y * np.log(m), None, float),
        (lambda y, m: (y - m) ** 2, None, float),
    ],
)
def test_the_intercept_is_found_on_any_scale(loss, link, best, size):
    model = fit(X, size * COUNTS, objective=from_loss(loss, link), n_estimators=0)
    assert margins(model, X)[0, 0] == pytest.approx(best(size * COUNTS.mean()), rel=1e-9)


@pytest.mark.parametrize("size", [1e-20, 1, 1e20])
def test_a_loss_without_curvature_learns_its_quantile_on_any_scale(size):
    pinball = from_loss(lambda y, m: np.maximum(0.8 * (y - m), 0.2 * (m - y)))
    start, model = (
        fit(X, size * Y, objective=pinball, n_estimators=n, max_depth=2) for n in (0, 60)
    )
    for fitted, slack in (start, 0.005), (model, 0.05):
        assert np.mean(fitted.predict(X) >= size * Y) == pytest.approx(0.8, abs=slack)
    assert pinball.loss(Y, model.predict(X) / size).mean() < 0.1


def cauchy(y, m):
    return np.log1p((y - m) ** 2)


def huber(y, m):
    return np.where(np.abs(y - m) < 1, (y - m) ** 2 / 2, np.abs(y - m) - 0.5)


@pytest.mark.parametrize("loss", [cauchy, huber])
@pytest.mark.parametrize("link", [None, np.exp])
def test_without_positive_curvature_the_newton_step_is_the_reach(loss, link):
    m = np.array([-30.0, -3, 4, 50])
    g, h = in_core(from_loss(loss, link).derivatives, 1.0, m)
    # For one row, the typical residual is its own.
    np.testing.assert_allclose(-g / h, np.sign(1 - m) if link else 2 * (1 - m))


@pytest.mark.parametrize(
    ("loss", "link", "y"),
    [
        (lambda y, m: (y - np.exp(m)) ** 2, np.exp, 1e4 * np.exp(Y)),
        (lambda y, m: np.sqrt((y - m) ** 2), None, COUNTS + 0.1),
        (lambda y, m: (y - sigmoid(m)) ** 2, sigmoid, IS_HIGH),
    ],
)
def test_a_loss_whose_curvature_passes_through_zero_falls(loss, link, y):
    model = fit(X, y, objective=from_loss(loss, link), n_estimators=30, eval_set=[(X, y)])
    losses = model.history[0]["loss"]
    assert losses[-1] < 0.7 * losses[0] < loss(y, 0).mean()


def test_a_loss_whose_best_intercept_is_infinite_learns_from_a_base_score():
    model = fit(
        X, IS_HIGH, objective=from_loss(lambda y, m: sigmoid((1 - 2 * y) * m)), base_score=0
    )
    assert np.mean((model.predict(X) > 0) == IS_HIGH) > 0.9


def test_a_loss_that_is_not_convex_ignores_outliers():
    y = np.where(np.arange(400) % 10, Y, 1e4)
    model = fit(X, y, objective=from_loss(cauchy), max_depth=3)
    assert np.median(np.abs(model.predict(X) - X[:, 0])) < 0.2


@pytest.mark.parametrize(
    "loss",
    [
        logistic,
        lambda y, m: np.log(1 + np.exp(m)) - y * m,
        lambda y, m: np.log1p(np.exp(-(2 * y - 1) * m)),
        lambda y, m: -y * np.log(sigmoid(m)) - (1 - y) * np.log(1 - sigmoid(m)),
        lambda y, m: np.log(np.cosh(m - y)) / 2 + (1 - 2 * y) * m / 2,
    ],
)
@pytest.mark.parametrize("y", [0.0, 1.0])
def test_usual_spellings_survive_extreme_margins(loss, y):
    g, h = in_core(from_loss(loss, sigmoid).derivatives, y, [-1e4, 1e4])
    np.testing.assert_allclose(g, [-y, 1 - y], atol=1e-12)
    assert ((h >= 0) & (h <= 1)).all()
    # It counts as convex, so the Hessian is the curvature.
    assert in_core(from_loss(loss, sigmoid).derivatives, y, [-5.0, 5.0])[1].max() < 0.01


def test_the_loss_is_the_default_metric():
    loss, weights = OPERATIONS["log cosh"], np.abs(X[:, 2])
    model = fit(X, Y, objective=from_loss(loss), n_estimators=3, eval_set=[(-X, Y, weights)])
    expected = np.average(loss(Y, model.predict(-X)), weights=weights)
    assert model.history[0]["loss"][-1] == pytest.approx(expected, rel=1e-12)


def test_serving_needs_none_of_the_callers_code(tmp_path):
    objective = from_loss(lambda y, m: (y - m) ** 2, lambda m: 2 + np.tanh(m))
    model = fit(X, Y, objective=pickle.loads(pickle.dumps(objective)), n_estimators=3)
    np.testing.assert_allclose(model.predict(X), 2 + np.tanh(margins(model, X)[:, 0]), rtol=1e-12)
    model.save(path := tmp_path / "model.json")
    code = f"import hedgerow; print(hedgerow.load({str(path)!r}).predict_row([1.0, 0.0, 0.0]))"
    assert float(run_python(code)) == model.predict([[1.0, 0.0, 0.0]])[0]


def test_each_column_of_y_gets_its_own_output():
    objective = from_loss(lambda y, m: (y - m) ** 2 / 2)
    ours, built_in = (
        fit(X, np.c_[Y, 1e3 + COUNTS], objective=o, n_estimators=3) for o in (objective, None)
    )
    np.testing.assert_allclose(ours.predict(X), built_in.predict(X), atol=1e-6)


def test_a_classifier_gives_probabilities_or_an_error():
    labels = np.where(IS_HIGH, "yes", "no")
    linked, raw, built_in = (
        hr.Classifier(objective=objective, n_estimators=3).fit(X, labels)
        for objective in (from_loss(logistic, expit), from_loss(logistic), None)
    )
    np.testing.assert_allclose(linked.predict_proba(X), built_in.predict_proba(X), atol=1e-6)
    np.testing.assert_array_equal(raw.predict(X), built_in.predict(X))
    with pytest.raises(ValueError, match="margins, not probabilities"):
        raw.predict_proba(X)


@pytest.mark.parametrize(
    ("loss", "named"),
    [
        (lambda y, m: np.sin(m), "np.sin"),
        (lambda y, m: np.mean((y - m) ** 2), "np.mean"),
        (lambda y, m: (y - m).sum(), r"\.sum"),
        (lambda y, m: m if y > 0 else -m, "`if`"),
        (lambda y, m: max(y, m), "max"),
        (lambda y, m: math.exp(m), "math"),
        (lambda y, m: m[0], "indexing"),
        (lambda y, m: m * Y, "ndarray"),
        (lambda y, m: m.astype(int), "astype"),
        (lambda y, m: np.sum(m, axis=-1, keepdims=True), "across outputs"),
    ],
)
def test_what_cannot_be_traced_is_named_with_the_way_out(loss, named):
    with pytest.raises(TypeError, match=f"{named}.*cannot be traced.*plain function"):
        from_loss(loss)


@pytest.mark.parametrize(
    ("loss", "message"),
    [(lambda y, m: y * y, "does not depend"), (lambda y, m: (m > 0) != y, "same slope")],
)
def test_a_loss_with_nothing_to_follow_is_refused(loss, message):
    with pytest.raises(ValueError, match=message):
        from_loss(loss)
