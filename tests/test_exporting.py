"""Exported models score as we do, in the programs that they are for."""

import json

import lightgbm as lgb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import treelite
import xgboost as xgb
from helpers import fit, saved
from hypothesis import given
from hypothesis import strategies as st
from strategies import all_params, make_problem, problems

import hedgerow as hr

FILES = {"m.json": "xgboost", "m.ubj": "xgboost", "m.onnx": "onnx"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


def in_onnx(model, folder, X, **offset):
    model.export(path := folder / "m.onnx", format="onnx")
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(None, {"input": X} | offset)


def in_xgboost(model, folder, name="m.ubj"):
    model.export(folder / name, format="xgboost")
    return xgb.Booster(model_file=folder / name)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=2e-6)


def assert_all_agree(model, folder, X, expected=None):
    X = np.asarray(X, np.float32)
    expected = model.predict(X) if expected is None else expected
    assert_close(in_onnx(model, folder, X)[0], expected)
    for name in ("m.json", "m.ubj"):
        booster = in_xgboost(model, folder, name)
        assert_close(booster.inplace_predict(X, validate_features=False), expected)
        assert_close(hr.load(folder / name).predict(X), expected)
        if {column.kind for column in model.schema.columns} != {"number"}:
            model.export(folder / name, format="treelite")
        compiled = treelite.frontend.load_xgboost_model(folder / name)
        assert_close(
            treelite.gtil.predict(compiled, X, nthread=1).reshape(expected.shape), expected
        )


def on_thresholds(model, X):
    """Rows with the float32 values on both sides of each threshold."""
    rows = [X.astype(np.float32)]
    for tree in saved(model)["trees"]:
        for feature, test in zip(tree["feature"], tree["test"], strict=True):
            if isinstance(test, float):
                rows.append(np.array(X[:3], np.float32))
                near = np.float32(test)
                rows[-1][:, feature] = np.nextafter(near, np.float32([-np.inf, near, np.inf]))
    return np.concatenate(rows)


SHAPES = [{}, {"num_parallel_tree": 2}, {"rate_drop": 0.5}, {"multi_strategy": "multi_output_tree"}]


@given(problems(), all_params, st.sampled_from(SHAPES), st.booleans())
def test_exports_agree_with_us(folder, problem, params, shape, is_empty):
    params |= shape | ({"n_estimators": 0} if is_empty and not shape else {})
    model = fit(problem.X, problem.y, problem.weights, objective=problem.objective, **params)
    assert_all_agree(model, folder, on_thresholds(model, problem.X))


@pytest.mark.parametrize("name", sorted(hr.objectives.OBJECTIVES.keys() - {"exponential"}))
def test_each_objective_keeps_its_link(folder, name):
    problem = make_problem("logistic", 200, [None, 5], 0.2)
    y = problem.y + (name in ("gamma", "cox", "aft"))
    is_ranking = name in ("ndcg", "map", "pairwise")
    data = hr.Dataset(problem.X, y, qid=np.arange(200) // 20 if is_ranking else None)
    assert_all_agree(hr.train(data, objective=name, n_estimators=3), folder, problem.X)


@pytest.mark.parametrize(
    "objective",
    [
        "exponential",
        hr.objectives.from_loss(
            lambda y, m: (y - m) ** 2, lambda m: np.where(m > 0.5, np.sqrt(m), -m)
        ),
    ],
)
def test_other_links_are_only_for_onnx(folder, objective):
    problem = make_problem("logistic", 200, [None, 5])
    model, X = fit(problem.X, problem.y, objective=objective, n_estimators=3), np.float32(problem.X)
    assert_close(in_onnx(model, folder, X), [model.predict(X), model.predict(X, output="margin")])
    with pytest.raises(ValueError, match="lacks the link"):
        in_xgboost(model, folder)


def test_several_quantiles_stay_sorted(folder):
    problem = make_problem("squared_error", 200, [None, 5])
    model = fit(problem.X, problem.y, objective="quantile", quantile_alpha=[0.49, 0.5, 0.51])
    X = np.float32(problem.X)
    assert_close(in_onnx(model, folder, X)[0], model.predict(X))
    assert_close(np.sort(in_xgboost(model, folder).inplace_predict(X)), model.predict(X))


@given(st.integers(0, 2**32), st.integers(2, 90), st.booleans())
def test_categories(folder, seed, levels, is_ordered):
    rng = np.random.default_rng(seed)
    codes = np.where(rng.random((900, 2)) < 0.1, -1, rng.integers(levels, size=(900, 2)))
    words, numbers = [f"w{i}" for i in rng.permutation(levels)], 3 * rng.permutation(levels) + 2
    frame = pd.DataFrame(
        {
            "word": pd.Categorical.from_codes(codes[:, 0], words, ordered=is_ordered),
            "number": pd.Categorical.from_codes(codes[:, 1], numbers, ordered=is_ordered),
        }
    )
    y = rng.normal(size=levels + 1)[codes].sum(axis=1)
    constraints = {"word": 1, "number": -1} if is_ordered else None
    model = fit(frame, y, n_estimators=3, monotone_constraints=constraints)
    assert_close(in_xgboost(model, folder).inplace_predict(frame), model.predict(frame))

    frame = frame.astype({"number": float})
    frame.loc[:50, "number"] = 1  # never seen
    positions = frame.word.astype(object).map(model.schema.columns[0].level_positions)
    X = np.column_stack([positions.astype(float), frame.number])
    assert_all_agree(model, folder, X, model.predict(frame))


@pytest.mark.parametrize("objective", ["poisson", "softmax"])
def test_offsets_add_to_the_intercept(folder, objective):
    problem = make_problem("softmax", 200, [None, 5])
    X, shape = np.float32(problem.X), (200, 3) if objective == "softmax" else 200
    offset = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    model = hr.train(hr.Dataset(X, problem.y, offset=offset), objective=objective, n_estimators=3)
    expected = model.predict(X, offset=offset)
    assert_close(in_onnx(model, folder, X, offset=offset)[0], expected)
    assert_close(in_xgboost(model, folder).inplace_predict(X, base_margin=offset), expected)


def test_an_intercept_that_base_score_cannot_hold(folder):
    model = fit([[0], [1]], [0, 1], [1, 1e9], objective="logistic", n_estimators=1)
    found = in_xgboost(model, folder).inplace_predict(np.eye(1), predict_type="margin")
    assert_close(found, model.predict(np.eye(1), output="margin"))


@given(problems(), st.sampled_from([{}, {"num_parallel_tree": 2}]))
def test_xgboost_models_come_back(folder, problem, params):
    kind = xgb.XGBRegressor if problem.objective == "squared_error" else xgb.XGBClassifier
    X = (
        pd.DataFrame(problem.X)
        .add_prefix("x")
        .assign(c=pd.Categorical(np.arange(len(problem.y)) % 5 * 2))
    )
    original = (
        kind(n_estimators=3, enable_categorical=True, **params).fit(X, problem.y).get_booster()
    )
    again, data = (
        in_xgboost(hr.load(bytes(original.save_raw())), folder),
        xgb.DMatrix(X, enable_categorical=True),
    )
    assert_close(again.predict(data), original.predict(data))
    assert_close(
        again.predict(data, pred_contribs=True), original.predict(data, pred_contribs=True)
    )
    assert again.num_boosted_rounds() == 3


@pytest.mark.parametrize(
    "params", [{}, {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7}]
)
def test_lightgbm_models(folder, params):
    problem = make_problem("logistic", 400, [None, 5], 0.2)
    X = np.column_stack([problem.X, (problem.y * 3 + np.arange(400)) % 7]).astype(np.float32)
    data = lgb.Dataset(X, problem.y, categorical_feature=[2])
    original = lgb.train(
        params | {"objective": "binary", "verbose": -1, "min_data_per_group": 5}, data, 4
    )
    assert_all_agree(hr.load(original.model_to_string().encode()), folder, X, original.predict(X))


def test_markers_of_missing_values_are_only_for_onnx(folder):
    problem = make_problem("squared_error", 300, [None, 5], 0.3, seed=1)
    X = np.nan_to_num(problem.X).astype(np.float32)
    theirs = lgb.train({"zero_as_missing": True, "verbose": -1}, lgb.Dataset(X, problem.y), 3)
    for model in (fit(X, problem.y, missing=0), hr.load(theirs.model_to_string().encode())):
        assert_close(in_onnx(model, folder, X)[0], model.predict(X))
        with pytest.raises(ValueError, match="means missing"):
            in_xgboost(model, folder)


def test_onnx_names_its_columns_and_classes(folder):
    frame = pd.DataFrame({"town": ["Århus", "Oslo"] * 5})
    hr.Classifier().fit(frame, ["no", "yes"] * 5).model_.export(folder / "m.onnx", "onnx")
    found = {p.key: json.loads(p.value) for p in onnx.load(folder / "m.onnx").metadata_props}
    column = {"name": "town", "kind": "category", "levels": ["Oslo", "Århus"]}
    assert found == {"columns": [column], "classes": ["no", "yes"]}


@pytest.mark.parametrize("name", FILES)
def test_what_float32_cannot_hold_is_refused_and_no_file_is_written(tmp_path, name):
    X, y = pd.DataFrame({"time": 1.7e9 + np.arange(40.0)}), np.arange(40.0)
    cases = {
        "'time' has the thresholds": fit(X, y),
        "'time' has the levels": fit(X, y, categorical_features=["time"]),
        "too large for float32": fit(y[:, None], 1e45 * y),
    }
    for message, model in cases.items():
        with pytest.raises(ValueError, match=message):
            model.export(tmp_path / name, FILES[name])
    assert not list(tmp_path.iterdir())
