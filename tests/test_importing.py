"""XGBoost's and LightGBM's models score as they do with their makers."""

import json
import pickle
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost as xgb
from helpers import saved
from hypothesis import given
from hypothesis import strategies as st

import hedgerow as hr

FOREIGN = Path(__file__).parent / "foreign"
ROWS = 200


def table(rng):
    """Numbers with ties, gaps and zeros; a few codes; and many codes."""
    X = np.column_stack(
        [rng.normal(size=(ROWS, 3)).round(1), rng.integers([3, 40], size=(ROWS, 2))]
    )
    signal = X[:, 0] + np.sin(X[:, 4]) + (X[:, 3] == 1) + X[:, 1] * X[:, 2]
    X[:, 1::3][rng.random((ROWS, 2)) < 0.2] = np.nan
    X[rng.random(ROWS) < 0.4, 2] = 0
    return X, signal


def labels(objective, signal):
    if objective.startswith("multi"):
        return np.digitize(signal, [0, 1])
    is_binary = objective.startswith(("binary", "rank", "lambdarank", "cross", "reg:logistic"))
    return signal > 0.5 if is_binary else np.abs(signal) + 0.1


def awkward_rows(model, X, rng):
    """Values on thresholds and beside them, and codes that are not codes."""
    X, trees = np.tile(X, (2, 1)), saved(model)["trees"]
    for feature, column in enumerate(X.T):
        tests = [t for tree in trees for f, t in zip(tree["feature"], tree["test"]) if f == feature]  # noqa: B905
        on = np.array([float(test) for test in tests if not isinstance(test, list)])
        on = on[np.abs(on) < 1e30]
        beside = np.nextafter(on, -np.inf), np.nextafter(on.astype(np.float32), np.float32(-9))
        odd = [np.nan, 0, -0.0, 1e-36, -1e-35, -0.5, -1, 1.5, 77, 2**24, 1e30, np.inf, -np.inf]
        column[ROWS:] = rng.choice(np.concatenate([on, *beside, odd, odd]), ROWS)
    return X


def assert_margins_match(model, X, expected):
    """Within 1e-5 of the summed magnitudes of the intercept and the leaves."""
    document = saved(model)
    document["intercepts"] = np.abs(document["intercepts"]).tolist()
    for tree in document["trees"]:
        tree["value"] = np.abs(tree["value"]).tolist()
    sizes = hr.load(json.dumps(document).encode()).predict(X, output="margin")
    margins = model.predict(X, output="margin")
    assert margins.shape == expected.shape
    assert (np.abs(margins - expected) <= 1e-5 * sizes).all()


XGBOOST_OBJECTIVES = [
    *("reg:squarederror", "reg:squaredlogerror", "reg:logistic", "reg:pseudohubererror"),
    *("reg:absoluteerror", "reg:quantileerror", "reg:gamma", "reg:tweedie", "count:poisson"),
    *("binary:logistic", "binary:logitraw", "binary:hinge", "multi:softprob", "multi:softmax"),
    *("survival:cox", "survival:aft", "rank:pairwise", "rank:ndcg", "rank:map"),
]
XGBOOST_SHAPES = [
    {},
    {"tree_method": "exact", "gamma": 0.5},
    {"booster": "dart", "rate_drop": 0.5},
    {"num_parallel_tree": 3, "subsample": 0.7},
    {"grow_policy": "lossguide", "max_leaves": 20, "max_depth": 0},
    {"multi_strategy": "multi_output_tree"},
]


@pytest.mark.filterwarnings("ignore:.*deprecated")
@given(
    st.sampled_from(XGBOOST_OBJECTIVES),
    st.sampled_from(XGBOOST_SHAPES),
    st.sampled_from(["json", "ubj"]),
    st.integers(0, 2**32),
)
def test_xgboost(objective, shape, file_format, seed):
    rng = np.random.default_rng(seed)
    X, signal = table(rng)
    y, params = labels(objective, signal), shape | {"objective": objective, "nthread": 1}
    if objective.startswith("multi"):
        params["num_class"] = 3
    elif objective == "reg:quantileerror":
        params |= {"quantile_alpha": [0.4, 0.5], "multi_strategy": "one_output_per_tree"}
    elif objective in ("reg:squarederror", "binary:logistic") and seed % 2:
        y = np.column_stack([y, y[::-1]])
    is_plain = "tree_method" in shape or "multi_strategy" in shape
    types = ["q"] * 5 if is_plain else list("qqqcc")
    bounds = {"label_lower_bound": y, "label_upper_bound": y} if "aft" in objective else {}
    data = xgb.DMatrix(X, y, feature_types=types, enable_categorical=True, **bounds)
    booster = xgb.train(params, data, 4)

    model = hr.load(booster.save_raw(file_format))
    X = awkward_rows(model, X, rng)
    for rows in (X, scipy.sparse.csr_matrix(X)):
        assert_margins_match(model, rows, booster.inplace_predict(rows, predict_type="margin"))
    np.testing.assert_allclose(model.predict(X), booster.inplace_predict(X), 1e-4, 1e-5)
    middle = booster.inplace_predict(X, predict_type="margin", iteration_range=(1, 3))
    assert_margins_match(model.slice((1, 3)), X, middle)
    leaves = booster.predict(xgb.DMatrix(X[:ROWS]), pred_leaf=True)
    np.testing.assert_array_equal(model.predict(X[:ROWS], output="leaf"), leaves)
    assert_survives_saving(model, X)


def assert_survives_saving(model, X):
    copy = pickle.loads(pickle.dumps(model))
    assert copy.schema == model.schema
    for output in ("response", "leaf"):
        singly = [copy.predict_row(row, output=output) for row in X[-40:]]
        np.testing.assert_array_equal(singly, model.predict(X, output=output)[-40:])


LIGHTGBM_OBJECTIVES = [
    *("regression", "regression_l1", "huber", "fair", "poisson", "quantile", "mape", "gamma"),
    *("tweedie", "binary", "multiclass", "multiclassova", "cross_entropy"),
    *("cross_entropy_lambda", "lambdarank", "rank_xendcg"),
]
LIGHTGBM_SHAPES = [
    {},
    {"zero_as_missing": True},
    {"use_missing": False},
    {"boosting": "dart", "drop_rate": 0.5},
    {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7},
    {"reg_sqrt": True, "sigmoid": 0.7},
    {"min_data_in_leaf": ROWS},
]
QUIET = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 3, "min_data_per_group": 3}


@given(
    st.sampled_from(LIGHTGBM_OBJECTIVES), st.sampled_from(LIGHTGBM_SHAPES), st.integers(0, 2**32)
)
def test_lightgbm(objective, shape, seed):
    rng = np.random.default_rng(seed)
    X, signal = table(rng)
    params = QUIET | shape | {"objective": objective, "cat_smooth": 1, "feature_pre_filter": False}
    params["num_class"] = 3 if objective.startswith("multi") else 1
    data = lgb.Dataset(X, labels(objective, signal), categorical_feature=[3, 4], group=[20] * 10)
    text = lgb.train(params, data, 4).model_to_string()
    booster = lgb.Booster(model_str=text)

    model = hr.load(text.replace("\n", "\r\n" if seed % 2 else "\n").encode())
    X = awkward_rows(model, X, rng)
    # LightGBM takes a tiny value for zero unless it is stored in a sparse matrix. We always do.
    sparse = scipy.sparse.csr_matrix(np.where(np.abs(X) < 2e-35, 0, X))
    for rows in (X, X.astype(np.float32), sparse):
        assert_margins_match(model, rows, booster.predict(rows, raw_score=True))
    np.testing.assert_allclose(model.predict(X), booster.predict(X), 1e-12, 1e-15)
    np.testing.assert_allclose(model.predict(X, rounds=1), booster.predict(X, 0, 1), 1e-12, 1e-15)
    np.testing.assert_array_equal(
        model.predict(X, output="leaf"), booster.predict(X, pred_leaf=True)
    )
    assert_survives_saving(model, X)


@pytest.mark.parametrize("path", sorted(FOREIGN.glob("xgboost-*")), ids=lambda path: path.name)
def test_files_from_other_releases(path):
    expected = json.loads((FOREIGN / "expected.json").read_text())
    X, scores = np.array(expected["rows"], float), expected[path.name]
    model = hr.load(path)
    assert_margins_match(model, X, np.array(scores["margin"]))
    np.testing.assert_allclose(model.predict(X), scores["response"], 1e-5, 1e-6)
    assert model.n_rounds == 2


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "home town": pd.Categorical(rng.choice([*"abcdef", None], 600), [*"fdbace"]),
            "spend": rng.normal(size=600),
            "zip": pd.Categorical(rng.choice([2, 1, 30, 40, 50], 600)),
        }
    )
    signal = frame["home town"].isin(["a", "d"]) * 2 + frame["spend"] - frame["zip"].isin([1, 40])
    return frame, signal + rng.normal(size=600) > 0


def xgboost_file(X, y, **params):
    classifier = xgb.XGBClassifier(n_estimators=5, enable_categorical=True, **params).fit(X, y)
    return classifier, bytes(classifier.get_booster().save_raw("json"))


def lightgbm_file(X, y, **options):
    booster = lgb.train(QUIET | {"objective": "binary"}, lgb.Dataset(X, y, **options), 5)
    return booster, booster.model_to_string().encode()


def without_levels(file):
    """As XGBoost wrote it before 3.1."""
    document = json.loads(file)
    del document["learner"]["gradient_booster"]["model"]["cats"]
    return json.dumps(document, indent=1, sort_keys=True).encode()


def levels_of(frame):
    return {name: column.cat.categories for name, column in frame.select_dtypes("category").items()}


def codes_of(frame):
    codes = {name: frame[name].cat.codes.replace(-1, np.nan) for name in levels_of(frame)}
    return frame.assign(**codes)


@pytest.mark.parametrize("source", ["xgboost", "old xgboost", "lightgbm"])
def test_levels_are_looked_up_by_value(customers, source):
    frame, y = customers
    maker, file = (lightgbm_file if source == "lightgbm" else xgboost_file)(frame, y)
    expected = maker.predict(frame) if source == "lightgbm" else maker.predict_proba(frame)[:, 1]
    if source == "old xgboost":
        file = without_levels(file)
        for rows in (frame, frame[:1], frame.to_dict("records"), codes_of(frame)):
            with pytest.raises(ValueError, match="categories="):
                hr.load(file).predict(rows)
    model = hr.load(file, categories=levels_of(frame) if source == "old xgboost" else None)
    plain = frame.astype(object)[["zip", "spend", "home town"]]
    for scores in (
        model.predict(frame),
        pickle.loads(pickle.dumps(model)).predict(plain),
        [model.predict_row(row) for row in plain.to_dict("records")],
        hr.load(file, categories="codes").predict(codes_of(frame)),
        hr.load(file, categories="codes").predict(codes_of(frame).to_numpy()),
    ):
        np.testing.assert_allclose(scores, expected, 1e-5)
    # A 1 in the last column could be the level 1, or the code of the level 2.
    for score, rows in ((model.predict, np.ones((1, 3))), (model.predict_row, [1, 1, 1])):
        with pytest.raises(ValueError, match="levels, such as 1, or their codes"):
            score(rows)


def test_an_array_holds_the_codes_of_text_levels(customers):
    frame, y = customers[0].drop(columns="zip"), customers[1]
    model = hr.load(xgboost_file(frame, y)[1])
    assert model.predict(codes_of(frame).to_numpy()).tolist() == model.predict(frame).tolist()
    assert model.predict_row([1, 0.5]) == model.predict_row(["d", 0.5])
    with pytest.raises(TypeError, match="levels are text"):
        model.predict_row({"home town": 1, "spend": 0.5})


def test_unknown_levels_follow_the_maker(customers):
    row = {"home town": "z", "spend": 0.0, "zip": 1}
    file = xgboost_file(*customers)[1]
    with pytest.raises(ValueError, match="'z', a level not seen"):
        hr.load(file).predict_row(row)
    for model in (hr.load(file, on_unknown="missing"), hr.load(lightgbm_file(*customers)[1])):
        assert model.predict_row(row) == model.predict_row(row | {"home town": None})


def test_levels_that_are_not_ascii_are_right_or_asked_for(customers):
    frame, y = customers
    names = {"a": "München", "b": "Zürich"}
    frame = frame.assign(**{"home town": frame["home town"].cat.rename_categories(names)})
    classifier, file = xgboost_file(frame, y)
    scores = hr.load(file, categories=levels_of(frame)).predict(frame)
    np.testing.assert_allclose(scores, classifier.predict_proba(frame)[:, 1], 1e-5)
    assert hr.load(file).schema.columns[0].levels in ((), tuple(levels_of(frame)["home town"]))


def test_lightgbm_does_not_say_which_columns_were_ordered(customers):
    frame, y = customers
    frame = frame.assign(zip=frame["zip"].cat.as_ordered())
    booster, file = lightgbm_file(frame, y)
    with pytest.raises(ValueError, match="categories="):
        hr.load(file).predict(frame)
    with pytest.raises(ValueError, match="2 categories, counting ordered"):
        hr.load(file, categories={"home town": [*"fdbace"]})
    scores = hr.load(file, categories=levels_of(frame)).predict(frame.astype(object))
    np.testing.assert_allclose(scores, booster.predict(frame))


@pytest.mark.parametrize("declared", ["auto", ["shop"]])
def test_lightgbm_levels_are_not_given_to_another_column(declared):
    rng = np.random.default_rng(0)
    stars = pd.Categorical(rng.integers(1, 4, 600), ordered=declared == "auto")
    frame = pd.DataFrame({"stars": stars, "same": 1.0, "shop": rng.integers(3, size=600)})
    y = (stars.codes + frame["shop"]) % 2
    booster, file = lightgbm_file(frame, y, categorical_feature=declared)
    with pytest.raises(ValueError, match="categories="):
        hr.load(file).predict_row({"stars": 1, "same": 1.0, "shop": 0})
    model = hr.load(file, categories={"stars": [1, 2, 3], "shop": []})
    np.testing.assert_allclose(model.predict(frame), booster.predict(frame))


def test_lightgbm_knows_a_category_that_it_did_not_use(customers):
    frame = customers[0].assign(same=1.0, kind=pd.Categorical(["a"] * 600))
    booster, file = lightgbm_file(frame, customers[1])
    np.testing.assert_allclose(hr.load(file).predict(frame), booster.predict(frame))


def test_a_level_may_equal_the_marker(customers):
    frame, y = (
        customers[0].assign(zip=customers[0]["zip"].cat.rename_categories({1: -9})),
        customers[1],
    )
    classifier, file = xgboost_file(frame, y, missing=-9)
    scores = hr.load(file, missing=-9).predict(frame)
    np.testing.assert_allclose(scores, classifier.predict_proba(frame)[:, 1], 1e-5)


def test_features_that_a_file_does_not_list_stay_unlisted():
    X = scipy.sparse.csr_matrix(([1.0, 2.0], ([0, 1], [5, 5])), shape=(2, 100_000))
    booster = xgb.train({"min_child_weight": 0}, xgb.DMatrix(X, [0, 1]), 1)
    content = hr.load(booster.save_raw()).to_bytes()
    assert len(content) < 1000
    assert_margins_match(hr.load(content), X, booster.inplace_predict(X))


def test_lightgbm_integer_categories_are_their_own_codes(customers):
    frame = customers[0].drop(columns="home town").astype({"zip": int})
    booster, file = lightgbm_file(frame, customers[1], categorical_feature=["zip"])
    np.testing.assert_allclose(hr.load(file).predict(frame), booster.predict(frame))
    for rows in (frame, frame[:1]):
        with pytest.raises(TypeError, match="would read by its codes"):
            hr.load(file).predict(rows.astype({"spend": "category"}))


@pytest.mark.parametrize(
    ("categories", "message"),
    [
        ({"zip": [1, 2, 30, 40, 50]}, "lacks the levels of .'home town'"),
        ({"zap": [1]}, "did you mean 'zip'"),
        ({"zip": [1]}, "1 levels, but a split on code"),
        ({"zip": [1, 1, 2, 3, 4]}, "distinct"),
        ({"zip": {1, 2, 30, 40, 50}}, "in the order"),
        (["a"], "must map"),
    ],
)
def test_bad_categories(customers, categories, message):
    with pytest.raises((TypeError, ValueError), match=message):
        hr.load(without_levels(xgboost_file(*customers)[1]), categories=categories)


def test_best_and_last_rounds_must_be_chosen_between():
    X, signal = table(np.random.default_rng(0))
    regressor = xgb.XGBRegressor(early_stopping_rounds=3)
    regressor.fit(X[:99], signal[:99], eval_set=[(X[99:], signal[99:])], verbose=False)
    booster = regressor.get_booster()
    with pytest.raises(ValueError, match=f"best after {booster.best_iteration + 1}.*rounds="):
        hr.load(booster.save_raw())
    for rounds, predict in (("best", regressor.predict), ("last", booster.inplace_predict)):
        assert_margins_match(hr.load(booster.save_raw(), rounds=rounds), X, predict(X))
    assert hr.load(booster.save_raw(), rounds=2).n_rounds == 2


def test_a_marker_and_an_offset_are_taken_on_trust():
    X, signal = table(np.random.default_rng(0))
    X, offset = np.nan_to_num(X, nan=-999.9), np.linspace(-1, 1, ROWS)
    data = xgb.DMatrix(X, signal > 0, missing=-999.9, base_margin=offset)
    booster = xgb.train({"objective": "binary:logistic"}, data, 5)
    model = hr.load(booster.save_raw(), missing=-999.9, requires_offset=True)
    np.testing.assert_allclose(model.predict(X, offset=offset), booster.predict(data), 1e-5)
    with pytest.raises(ValueError, match="pass offset="):
        model.predict_row(X[0])
    with pytest.raises(ValueError, match="missing is for other libraries"):
        hr.load(model.to_bytes(), missing=0)


@pytest.mark.parametrize("objective", ["binary:logistic", "binary:logitraw", "multi:softmax"])
def test_a_classifier_loads_an_imported_model(objective):
    X, signal = table(np.random.default_rng(0))
    y = labels(objective, signal)
    classifier = hr.Classifier.load(xgboost_file(X, y, objective=objective)[1])
    assert classifier.score(X, y) > 0.9
    if objective == "binary:logistic":
        assert classifier.predict_proba(X[:1]).sum() == pytest.approx(1)
    else:
        with pytest.raises(ValueError, match="not probabilities"):
            classifier.predict_proba(X)


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_what_cannot_be_honoured_is_refused_by_name():
    X, signal = table(np.random.default_rng(0))
    file = xgboost_file(X, signal > 0)[1]
    linear = lgb.train(QUIET | {"linear_tree": True}, lgb.Dataset(X, signal), 2)
    for content, name in (
        (xgb.train({"booster": "gblinear"}, xgb.DMatrix(X, signal), 2).save_raw(), "gblinear"),
        (linear.model_to_string().encode(), "linear_tree"),
        (file.replace(b"binary:logistic", b"binary:novel"), "binary:novel"),
        (file.replace(b'"tree_info"', b'"tree_scale":[2],"tree_info"'), "tree_scale"),
        (pickle.dumps(linear), "pickle"),
    ):
        with pytest.raises(ValueError, match=name):
            hr.load(content)
