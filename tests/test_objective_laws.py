"""What holds for every objective."""

import pickle

import numpy as np
import pytest
import xgboost as xgb
from helpers import fit, margins, version_of
from scipy import stats

import hedgerow as hr
from hedgerow import objectives as o

ROWS = 300
RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 6, (ROWS, 3)) * 1.0
Y = (X[:, 0] - X[:, 1]) / 3 + RANDOM.normal(size=ROWS) / 2
WEIGHTS = RANDOM.integers(1, 4, ROWS) * 1.0
OFFSETS = RANDOM.normal(size=(ROWS, 3)) / 4
BINARY, CLASSES, SIZES = (Y > 0.3) * 1.0, np.digitize(Y, [-0.5, 0.7]), np.exp(Y / 2)
COUNTS = RANDOM.poisson(SIZES) * 1.0
# Exact, then censored on the right, on the left and on both sides.
BOUNDS = SIZES[:, None] * np.array([[1, 1], [1, np.inf], [0, 1], [0.7, 1.5]])[np.arange(ROWS) % 4]
EVENTS = np.c_[np.ceil(4 * SIZES), np.arange(ROWS) % 4 > 0]

SMOOTH = {
    "squared_error": (o.SquaredError(), Y),
    "squared_log_error": (o.SquaredLogError(), SIZES),
    "huber": (o.Huber(1.5), Y),
    "expectile": (o.Expectile(0.8), Y),
    "expectiles": (o.Expectile([0.1, 0.5, 0.8]), Y),
    "poisson": (o.Poisson(), COUNTS),
    "gamma": (o.Gamma(), SIZES),
    "tweedie": (o.Tweedie(1.3), COUNTS),
    "tweedie at 1": (o.Tweedie(1.0), COUNTS),
    "logistic": (o.Logistic(), BINARY),
    "logistic_raw": (o.LogisticRaw(), BINARY),
    "exponential": (o.Exponential(), BINARY),
    "focal": (o.Focal(), BINARY),
    "mild focal": (o.Focal(0.7), BINARY),
    "softmax": (o.Softmax(), CLASSES),
    **{f"aft {d}": (o.AFT(d, 1.2), BOUNDS) for d in ("normal", "logistic", "extreme")},
    "from_loss": (o.from_loss(lambda y, m: np.logaddexp(y - m, 2 * (m - y))), Y),
}
BY_ROW = SMOOTH | {
    "absolute_error": (o.AbsoluteError(), Y),
    "quantile": (o.Quantile(0.8), Y),
    "quantiles": (o.Quantile([0.1, 0.5, 0.8]), Y),
    "hinge": (o.Hinge(), BINARY),
}
ALL = BY_ROW | {"cox": (o.Cox(), EVENTS)}


def as_formulas_take(objective, y):
    if objective.name == "aft":
        with np.errstate(divide="ignore"):
            return np.log(y)
    return np.eye(3)[y] if objective.name == "softmax" else y[:, None]


def outputs(objective):
    return 3 if objective.name == "softmax" else objective.outputs


def at(formula, objective, y, margin):
    """A formula's results for margins with a column for each output."""
    return formula(as_formulas_take(objective, y), margin[:, 0] if y.ndim == 2 else margin)


def test_every_objective_is_covered():
    covered = {objective.name for objective, _ in ALL.values()}
    assert set(o.OBJECTIVES) - covered == {"ndcg", "map", "pairwise"}  # see test_ranking.py


@pytest.mark.parametrize("case", SMOOTH)
def test_derivatives_match_finite_differences(case):
    objective, y = SMOOTH[case]
    margin = np.random.default_rng(1).uniform(-0.8, 2, (ROWS, outputs(objective)))
    step = 1e-5 * np.eye(outputs(objective))[0]

    def slope(formula):
        below, above = (at(formula, objective, y, margin + k * step) for k in (-1, 1))
        return ((above - below) / 2e-5).reshape(ROWS, -1)[:, 0]

    found = np.broadcast_arrays(*at(objective.derivatives, objective, y, margin))
    g, h = (part.reshape(ROWS, -1)[:, 0] for part in found)
    curve = slope(lambda y, m: objective.derivatives(y, m)[0])
    surrogates = {
        "softmax": 2 * curve,
        "poisson": np.exp(0.7) * curve,
        "squared_log_error": np.maximum(curve, 1e-6),
        "focal": np.maximum(curve, np.abs(g) / 100),
    }
    np.testing.assert_allclose(g, slope(objective.loss), rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(h, surrogates.get(objective.name, curve), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("case", ["absolute_error", "quantile", "hinge"])
def test_a_loss_with_a_corner_follows_its_documented_surrogate(case):
    objective, y = BY_ROW[case]
    r = (margin := 2 * OFFSETS[:, 0] + X[:, 2] - 2) - y
    size, sign = np.mean(np.sqrt(np.abs(r))) ** 2, 2 * y - 1
    x = r / (0.04 * size)
    expected = {
        "absolute_error": (r * size / np.hypot(size, r), size / np.hypot(size, r)),
        "quantile": (size * (np.tanh(x) - 0.6) / 2, 12.5 * np.maximum(np.tanh(x) / x, 3e-4)),
        "hinge": (-sign * (sign * margin < 1), sign * margin < 1),
    }
    np.testing.assert_allclose(objective.derivatives(y, margin), expected[case], rtol=1e-12)


def dataset(case, rows=slice(None), *, weights=None, has_offset=False):
    objective, y = ALL[case]
    offset = OFFSETS[rows, : outputs(objective)] if has_offset else None
    return hr.Dataset(X[rows], y[rows], sample_weight=weights, offset=offset)


@pytest.mark.parametrize("case", BY_ROW)
def test_a_leaf_is_the_newton_step_of_the_weighted_formulas(case):
    objective, y = BY_ROW[case]
    weights = WEIGHTS if case in SMOOTH else None
    data = hr.Dataset(X[:, :1] > 2, y, sample_weight=weights)
    model = hr.train(data, objective=objective, n_estimators=2, learning_rate=0.1)
    before, after = (
        model.predict(X[:, :1] > 2, output="margin", rounds=n).reshape(ROWS, -1) for n in (1, 2)
    )
    derivatives = np.broadcast_arrays(*at(objective.derivatives, objective, y, before))
    leaf = (X[:, 0] > 2) * (1 if weights is None else weights)
    g, h = (leaf @ part for part in derivatives)
    np.testing.assert_allclose((after - before)[leaf > 0][0], -0.1 * g / (h + 1), atol=1e-7)


@pytest.mark.parametrize("case", BY_ROW)
def test_a_weight_equals_repeating_the_row(case):
    repeated = dataset(case, np.repeat(np.arange(ROWS), WEIGHTS.astype(int)))
    models = [
        hr.train(data, objective=ALL[case][0], n_estimators=3, max_depth=2)
        for data in (dataset(case, weights=WEIGHTS), repeated)
    ]
    np.testing.assert_allclose(*(margins(model, X) for model in models), atol=1e-6)


@pytest.mark.parametrize("has_offset", [False, True])
@pytest.mark.parametrize("case", BY_ROW)
def test_the_intercept_is_optimal(case, has_offset):
    objective, y = BY_ROW[case]
    data = dataset(case, weights=WEIGHTS, has_offset=has_offset)
    offset = OFFSETS[:, : outputs(objective)] if has_offset else None
    model = hr.train(data, objective=objective, n_estimators=0)
    margin = model.predict(X, offset=offset, output="margin").reshape(ROWS, -1)
    least = np.sum(WEIGHTS @ at(objective.loss, objective, y, margin))
    for step in np.r_[1e-4 * np.eye(margin.shape[1]), -1e-4 * np.eye(margin.shape[1])]:
        assert np.sum(WEIGHTS @ at(objective.loss, objective, y, margin + step)) > least - 1e-10


@pytest.mark.parametrize("size", [50, 800, 1e40])
@pytest.mark.parametrize("case", ALL)
@pytest.mark.filterwarnings("ignore:no split can pass")
def test_extreme_margins_stay_finite(case, size):
    objective, y = ALL[case]
    offset = size * np.sign(OFFSETS[:, : outputs(objective)])
    model = hr.train(hr.Dataset(X, y, offset=offset), objective=objective, n_estimators=3)
    assert np.isfinite(model.predict(X, offset=offset, output="margin")).all()
    assert not np.isnan(model.predict(X, offset=offset)).any()


def link_of(name):
    if name in ("poisson", "gamma", "tweedie", "cox", "aft"):
        return np.exp
    return {
        "logistic": stats.logistic.cdf,
        "focal": stats.logistic.cdf,
        "exponential": lambda m: stats.logistic.cdf(2 * m),
        "hinge": lambda m: m > 0,
        "softmax": lambda m: np.exp(m) / np.exp(m).sum(axis=1, keepdims=True),
    }.get(name, np.sort)


@pytest.mark.parametrize("case", ALL)
def test_a_saved_model_keeps_its_link_and_its_parameters(case):
    objective, y = ALL[case]
    model = fit(X, y, objective=objective, n_estimators=4)
    loaded = hr.load(model.to_bytes())
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    expected = link_of(objective.name)(margins(model, X))
    np.testing.assert_allclose(loaded.predict(X).reshape(ROWS, -1), expected, rtol=1e-12)
    np.testing.assert_array_equal(loaded.predict_row(X[0]), model.predict(X)[0])
    own = {"objective": pickle.loads(pickle.dumps(objective))} if case == "from_loss" else {}
    assert fit(X, y, **loaded.params | own).fingerprint == model.fingerprint


@pytest.mark.parametrize("case", ALL)
def test_results_do_not_depend_on_n_jobs(case):
    rows = np.random.default_rng(2).integers(0, ROWS, 40_000)
    data = dataset(case, rows, weights=SIZES[rows], has_offset=True)
    one, many = (
        hr.train(
            data,
            objective=ALL[case][0],
            n_estimators=2,
            max_depth=3,
            eval_set=[data],
            n_jobs=n_jobs,
        )
        for n_jobs in (1, 4)
    )
    assert (one.fingerprint, one.history) == (many.fingerprint, many.history)
    ((first, second),) = one.history[0].values()
    assert second <= first


@pytest.mark.parametrize(
    ("name", "y", "bad"),
    [
        ("squared_error", Y, np.inf),
        ("squared_log_error", SIZES, -1),
        *[(name, Y, np.nan) for name in ("huber", "absolute_error", "quantile", "expectile")],
        ("poisson", COUNTS, -1),
        ("tweedie", COUNTS, -1),
        ("gamma", SIZES, 0),
        *[(name, BINARY, 1.5) for name in ("logistic", "logistic_raw", "exponential")],
        *[(name, BINARY, 0.5) for name in ("hinge", "focal", "softmax")],
        ("cox", SIZES, 0),
        *[("cox", EVENTS, bad) for bad in ([-1, 1], [1, 2])],
        *[("aft", SIZES, bad) for bad in (0, np.inf)],
        *[("aft", BOUNDS, bad) for bad in ([2, 1], [-1, 1], [0, 0], [np.inf] * 2, [1, np.nan])],
    ],
)
def test_a_bad_target_names_its_first_row(name, y, bad):
    y = y.copy()
    y[[0, 7, 9]] = bad
    with pytest.raises(ValueError, match=r"y is \S+ in row 7;"):
        fit(X, y, np.arange(ROWS) > 2, objective=name)


@pytest.mark.parametrize(
    ("y", "params", "message"),
    [
        (["a"] * ROWS, {"objective": "aft"}, "row 0; it must be a number"),
        (-SIZES, {"objective": "cox"}, "every time in y is censored"),
        (Y, {"objective": "quantile", "quantile_alpha": [0.9, 0.1]}, "must ascend"),
        (Y, {"objective": o.Huber(-1)}, "huber_slope must be"),
        (Y, {"huber_slope": 2}, "huber_slope has no effect"),
        (COUNTS, {"objective": o.Poisson(), "max_delta_step": 0.1}, "max_delta_step has no effect"),
        (Y, {"class_weight": "balanced"}, "needs one column of classes"),
        (CLASSES, {"objective": "softmax", "scale_pos_weight": 2}, "two classes"),
        (CLASSES, {"objective": "softmax", "class_weight": {3: 2}}, "class_weight has 3"),
    ],
)
def test_a_mistake_is_explained(y, params, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y, **params)


SMOOTHS_CORNERS = pytest.mark.skipif(version_of(xgb) < (3, 4), reason="needs XGBoost 3.4")


@pytest.mark.parametrize(
    ("case", "theirs"),
    [
        ("squared_error", "reg:squarederror"),
        ("squared_log_error", "reg:squaredlogerror"),
        ("huber", "reg:pseudohubererror"),
        ("poisson", "count:poisson"),
        ("gamma", "reg:gamma"),
        ("tweedie", "reg:tweedie"),
        ("logistic", "binary:logistic"),
        ("logistic_raw", "binary:logitraw"),
        ("hinge", "binary:hinge"),
        ("softmax", "multi:softprob"),
        *[(f"aft {d}", "survival:aft") for d in ("normal", "logistic", "extreme")],
        ("cox", "survival:cox"),
        pytest.param("absolute_error", "reg:absoluteerror", marks=SMOOTHS_CORNERS),
        pytest.param("quantiles", "reg:quantileerror", marks=SMOOTHS_CORNERS),
        pytest.param("expectile", "reg:expectileerror", marks=SMOOTHS_CORNERS),
    ],
)
def test_the_first_trees_are_xgboosts(case, theirs):
    objective, y = ALL[case]
    y, weights = (SIZES * (2 * EVENTS[:, 1] - 1), None) if case == "cox" else (y, WEIGHTS)
    bounds = {"label_lower_bound": y[:, 0], "label_upper_bound": y[:, 1]} if y.ndim == 2 else {}
    matrix = xgb.DMatrix(X, None if bounds else y, weight=weights, **bounds)
    shared = {"max_depth": 2, "base_score": 0.4, **objective.params}
    classes = {"num_class": 3} if case == "softmax" else {}
    booster = xgb.train({"objective": theirs, "nthread": 1, **shared, **classes}, matrix, 3)
    model = fit(X, y, weights, objective=objective.name, n_estimators=3, **shared)
    np.testing.assert_allclose(model.predict(X), booster.predict(matrix), rtol=2e-5, atol=2e-5)


def partial_likelihood(margin):
    """Its negative log, weighted, with Breslow's rule for ties."""
    time, is_event = EVENTS.T
    at_risk = (time >= time[:, None]) @ (WEIGHTS * np.exp(margin))
    return np.sum(WEIGHTS * is_event * (np.log(at_risk) - margin))


def test_cox_matches_finite_differences_with_ties_weights_and_offsets():
    side, margin = X[:, :1] > 2, OFFSETS[:, 0]
    data = hr.Dataset(side, EVENTS, sample_weight=WEIGHTS, offset=margin)
    model = hr.train(data, objective="cox", n_estimators=1, learning_rate=1, eval_set=[data])
    below, above = (
        np.array([partial_likelihood(margin + step) for step in k * np.eye(ROWS)[side[:, 0]]])
        for k in (-1e-2, 1e-2)
    )
    g = np.sum(above - below) / 2e-2
    h = np.sum(above + below - 2 * partial_likelihood(margin)) / 1e-4
    after = model.predict(side, offset=margin, output="margin")
    np.testing.assert_allclose((after - margin)[side[:, 0]], -g / (h + 1), rtol=1e-4)
    expected = partial_likelihood(after) / (WEIGHTS @ EVENTS[:, 1])
    assert model.history[0]["cox-nloglik"] == pytest.approx([expected], rel=1e-12)


@pytest.mark.parametrize("unit", [1, 1e15])
@pytest.mark.parametrize(
    ("name", "noise"),
    [("normal", stats.norm), ("logistic", stats.logistic), ("extreme", stats.gumbel_l)],
)
def test_the_aft_metric_is_the_likelihood_in_any_unit_of_time(name, noise, unit):
    objective, y = o.AFT(name, 1.2), unit * BOUNDS
    model = fit(X, y, objective=objective, n_estimators=2, eval_set=[(X, y)])
    lower, upper = as_formulas_take(objective, y).T
    logs = noise(margins(model, X)[:, 0], 1.2)
    chance = np.where(lower == upper, logs.pdf(upper.clip(max=99)) / y[:, 1], 0)
    expected = -np.log(chance + (logs.cdf(upper) - logs.cdf(lower))).mean()
    assert model.history[0]["aft-nloglik"][-1] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("kind", [o.Quantile, o.Expectile])
@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_levels_never_cross(kind, strategy):
    model = fit(X, Y, objective=kind([0.45, 0.5, 0.55]), multi_strategy=strategy, n_estimators=30)
    assert (np.diff(margins(model, X)) < 0).any()
    assert (np.diff(model.predict(X)) >= 0).all()
    assert all((np.diff(model.predict_row(row)) >= 0).all() for row in X)


@pytest.mark.parametrize("size", [1e-30, 1, 1e30])
def test_quantiles_cover_their_share_on_any_scale(size):
    model = fit(X, size * Y, objective=o.Quantile([0.1, 0.5, 0.9]), max_depth=2, n_estimators=40)
    covered = np.mean(size * Y[:, None] <= model.predict(X), axis=0)
    np.testing.assert_allclose(covered, [0.1, 0.5, 0.9], atol=0.03)
    assert np.mean(np.abs(model.predict(X)[:, 1] / size - Y)) < 0.45


def test_an_offset_of_log_exposure_equals_a_rate_weighted_by_exposure():
    exposure, params = np.exp(OFFSETS[:, 0]), {"objective": "poisson", "n_estimators": 5}
    counts = hr.Regressor(**params).fit(X, COUNTS, offset=np.log(exposure))
    rates = hr.Regressor(**params).fit(X, COUNTS / exposure, sample_weight=exposure)
    expected = rates.predict(X) * exposure
    np.testing.assert_allclose(counts.predict(X, offset=np.log(exposure)), expected, rtol=1e-6)
    with pytest.raises(ValueError, match="trained with an offset; pass offset="):
        counts.predict(X)


@pytest.mark.parametrize(
    ("y", "params", "by_class"),
    [
        (BINARY, {"scale_pos_weight": 3}, [1, 3]),
        (BINARY, {"scale_pos_weight": 3, "class_weight": {"a": 2}}, [2, 3]),
        (BINARY, {"scale_pos_weight": 0.125, "objective": "focal"}, [1, 0.125]),
        (CLASSES, {"class_weight": [2, 1, 0.5]}, [2, 1, 0.5]),
        (CLASSES, {"class_weight": "balanced"}, WEIGHTS.sum() / 3 / np.bincount(CLASSES, WEIGHTS)),
    ],
)
def test_class_weights_multiply_sample_weights(y, params, by_class):
    labels, by_row = np.take(list("abc"), y.astype(int)), np.take(by_class, y.astype(int))
    shared = {"n_estimators": 3, "objective": params.get("objective")}
    ours = hr.Classifier(**params | shared).fit(X, labels, WEIGHTS).model_
    by_hand = hr.Classifier(**shared).fit(X, labels, WEIGHTS * by_row).model_
    assert ours.fingerprint == by_hand.fingerprint
    assert fit(X, labels, WEIGHTS, **ours.params).fingerprint == ours.fingerprint


@pytest.mark.parametrize("name", ["logistic_raw", "hinge"])
def test_margins_are_never_given_as_probabilities(name):
    classifier = pickle.loads(pickle.dumps(hr.Classifier(objective=name).fit(X, BINARY)))
    np.testing.assert_array_equal(classifier.predict(X), margins(classifier.model_, X)[:, 0] > 0)
    assert not hasattr(classifier, "predict_proba")
    with pytest.raises(ValueError, match="margins, not probabilities"):
        classifier.predict_proba(X)


@pytest.mark.parametrize("scale", [30, 1e3, 1e7])
@pytest.mark.parametrize("objective", ["huber", "squared_log_error"])
def test_large_labels_are_learned(objective, scale):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1000, 3))
    labels = scale * np.exp(features[:, 0] + rng.normal(size=1000) / 10)
    predictions = fit(features, labels, objective=objective).predict(features)
    assert np.median(np.abs(predictions / labels - 1)) < 0.1
