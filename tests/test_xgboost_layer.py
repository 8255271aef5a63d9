"""Where `hedgerow.xgboost` departs from XGBoost on purpose, and models that cross between them."""

import importlib
import json
import os
import pickle
import re
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import graphviz
import numpy as np
import pandas as pd
import pytest
import treelite
import xgboost as theirs
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.image import imsave
from strategies import problems

from hedgerow import xgboost as xgb

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3))
y = X[:, 0] + X[:, 1] ** 2
SHAPES = [{}, {"num_parallel_tree": 2}, {"booster": "dart", "rate_drop": 0.5}]
SHAPES.append({"multi_strategy": "multi_output_tree"})
OBJECTIVES = {
    "squared_error": {},
    "logistic": {"objective": "binary:logistic"},
    "softmax": {"objective": "multi:softmax", "num_class": 5},
}


def train(params=(), rounds=3, **info):
    return xgb.train(dict(params), xgb.DMatrix(X, y, **info), rounds)


@settings(max_examples=settings().max_examples // 5)
@given(problems(), st.sampled_from(SHAPES), st.sampled_from(["json", "ubj"]), st.booleans())
def test_models_cross_and_come_back(problem, shape, raw_format, starts_here):
    first, second = (xgb, theirs) if starts_here else (theirs, xgb)
    frame = pd.DataFrame(problem.X, dtype=np.float32).add_prefix("x")
    if starts_here or "multi_strategy" not in shape:  # XGBoost 3.2 cannot train on both
        frame["c"] = pd.Categorical.from_codes(np.arange(len(frame)) % 5, list("edcba"))
    params = OBJECTIVES[problem.objective] | shape | {"verbosity": 0, "n_jobs": 1}
    data = {kind: kind.DMatrix(frame, problem.y, enable_categorical=True) for kind in (xgb, theirs)}
    original = first.train(params, data[first], 3)
    original.set_attr(note="é")
    there = second.Booster(model_file=original.save_raw(raw_format))
    back = first.Booster(model_file=there.save_raw(raw_format))
    expected = original.predict(data[first], output_margin=True)
    for booster, kind in ((there, second), (back, first)):
        found = booster.predict(data[kind], output_margin=True)
        np.testing.assert_allclose(found, expected, rtol=2e-5, atol=2e-5, strict=True)
        assert booster.predict(data[kind]).shape == original.predict(data[first]).shape
        assert (booster.attr("note"), booster.feature_names) == ("é", list(frame))
    if starts_here:
        np.testing.assert_array_equal(found, expected)


def test_treelite_reads_a_saved_model(tmp_path):
    (booster := train()).save_model(tmp_path / "model.json")
    compiled = treelite.frontend.load_xgboost_model(tmp_path / "model.json")
    found = treelite.gtil.predict(compiled, np.float32(X), nthread=1).ravel()
    np.testing.assert_allclose(found, booster.inplace_predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "reg:expectileerror", "expectile_alpha": [0.2, 0.8]},
        {"objective": "reg:quantileerror", "quantile_alpha": np.array([0.2, 0.8])},
        {"objective": "reg:absoluteerror", "rate_drop": 0.5},
    ],
)
def test_a_saved_model_trains_on_as_if_it_had_not_stopped(params):
    data, rest = xgb.DMatrix(X, y), {"rate_drop": params.get("rate_drop")}
    expected = train(params, 4).predict(data)
    for earlier in (train(params, 2).save_raw(), pickle.loads(pickle.dumps(train(params, 2)))):
        found = xgb.train(rest, data, 2, xgb_model=earlier).predict(data)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_exact_copy_in_a_file_gives_way_to_changed_trees():
    file = json.loads(train().save_raw("json"))
    file["learner"]["learner_model_param"]["base_score"] = "[1E2]"
    edited = xgb.Booster(model_file=bytearray(json.dumps(file).encode()))
    assert edited.inplace_predict(X).min() > 90
    assert not edited.attributes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: train({"booster": "gblinear"}), "not support booster='gblinear'"),
        (lambda: train({"device": "cuda"}), "not support device='cuda'"),
        (lambda: train({"process_type": "update", "updater": "prune"}), "not support process_type"),
        (xgb.RabitTracker, "not support RabitTracker"),
        (lambda: train({"max_detph": 2}), "did you mean 'max_depth'"),
        (lambda: train({"Eval_Metrics": "mae"}), "did you mean 'eval_metric'"),
        (lambda: train({"objective": "reg:squarederror", "num_class": 2}), "num_class needs"),
        (lambda: train(base_margin=y).inplace_predict(X), "trained with base_margin"),
        (lambda: xgb.train({}, xgb.DMatrix(X, X.T)), "each of the 200 rows"),
        (lambda: xgb.train({}, xgb.DMatrix(X, X, base_margin=X.T)), "base_margin must have"),
        (lambda: xgb.cv({}, xgb.DMatrix(X, y, weight=[1, 2])), "each of the 200 rows"),
        (lambda: train().inplace_predict(X[:, :2]), "2 features, but Model is expecting 3"),
        (lambda: xgb.train({"base_score": 9}, xgb.DMatrix(X, y), xgb_model=train()), "model has"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(xgb.core.XGBoostError, match=message):
        call()


def test_spark_is_refused():
    with pytest.raises(ImportError, match="does not support"):
        importlib.import_module("hedgerow.xgboost.spark")


@pytest.mark.parametrize("name", ["verbose", "n_estimators", "gpu_id", "num_leaves", "lambda_l1"])
def test_a_stale_parameter_only_warns_but_is_never_silenced(name):
    with pytest.warns(UserWarning, match=f'"{name}" }} are not used'):
        booster = train({name: 1, "verbosity": 0, "silent": 1, "use_label_encoder": False})
    assert booster.get_dump() == train().get_dump()


def test_a_setting_of_another_objective_warns_unless_silenced():
    with pytest.warns(UserWarning, match="huber_slope: not used"):
        train({"huber_slope": 2})
    with xgb.config_context(verbosity=0):
        train({"huber_slope": 2})
    assert xgb.get_config()["verbosity"] == 1


@pytest.mark.parametrize("hold", [np.array, pd.DataFrame])
def test_a_matrix_does_not_follow_later_changes(hold):
    booster, data = train(), hold(X.copy())
    matrix = xgb.DMatrix(data)
    data *= 0
    np.testing.assert_array_equal(booster.predict(matrix), booster.inplace_predict(X))


def test_large_numbers_are_learned():
    seconds, labels = 1_700_000_000 + np.arange(40)[:, None], np.arange(40) // 20
    assert xgb.XGBClassifier(n_estimators=3).fit(seconds, labels).score(seconds, labels) == 1
    shifted = xgb.train({}, xgb.DMatrix(X, y + 1e9), 3)
    for booster in (shifted, xgb.Booster(model_file=shifted.save_raw())):
        found = booster.inplace_predict(X) - 1e9
        np.testing.assert_allclose(found, train().inplace_predict(X), atol=1e-5)


def test_weights_that_sum_to_one():
    weights = np.full(200, 1 / 200)
    found = train(weight=weights).inplace_predict(X)
    np.testing.assert_allclose(found, train().inplace_predict(X), atol=0.3)
    with pytest.warns(UserWarning, match="no split can pass"):
        train({"min_child_weight": 1}, weight=weights)


def test_columns_and_levels_are_never_misread():
    frame = pd.DataFrame({"a": X[:, 0], "c": pd.Categorical(10 + 10 * (X[:, 1] > 0))})
    model = xgb.XGBRegressor(n_estimators=3).fit(frame, y + (X[:, 1] > 0))
    found = model.predict(frame[["c", "a"]], validate_features=False)
    np.testing.assert_array_equal(found, model.predict(frame))
    with pytest.raises(ValueError, match="could be levels"):
        model.predict(frame.to_numpy())
    with pytest.raises(ValueError, match="not seen in training"):
        model.predict(frame.assign(c=pd.Categorical([30] * 200)))
    model.set_params(feature_types=["q", "c"]).fit(np.c_[X[:, 0], X[:, 1] > 0], y)
    with pytest.raises(ValueError, match="does not know their levels"):
        model.predict(frame)


def test_probabilities_are_never_margins():
    raw = xgb.XGBClassifier(n_estimators=3, objective="binary:logitraw").fit(X, y > 1)
    expected = 1 / (1 + np.exp(-raw.predict(X, output_margin=True)))
    np.testing.assert_allclose(raw.predict_proba(X)[:, 1], expected, rtol=1e-6)
    np.testing.assert_array_equal(raw.predict(X), expected > 0.5)
    with pytest.raises(ValueError, match="no probabilities"):
        raw.set_params(objective="reg:squarederror").fit(X, y > 1).predict_proba(X)


def test_an_early_stopping_serves_several_fits():
    model = xgb.XGBRegressor(callbacks=[xgb.callback.EarlyStopping(2)])
    fit = {"eval_set": [(X, y / 2)], "verbose": False}
    assert model.fit(X, y, **fit).best_iteration == model.fit(X, y, **fit).best_iteration
    values, bias = xgb.interpret.shap_values(model, X)
    np.testing.assert_allclose(values.sum(axis=1) + bias, model.predict(X), atol=1e-5)


def test_a_subclass_keeps_its_own_parameters():
    class Shifted(xgb.XGBRegressor):
        def __init__(self, shift=0, **kwargs):
            super().__init__(**kwargs)
            self.shift = shift

    params = Shifted(shift=2, n_estimators=1, eta=1).fit(X, y).get_params()
    assert (params["shift"], params["n_estimators"], params["eta"]) == (2, 1, 1)


def test_cuts():
    frame = pd.DataFrame({"a": [1, 3, 7], "c": pd.Categorical(list("xyx"))})
    starts, cuts = xgb.QuantileDMatrix(frame).get_quantile_cut()
    assert (starts.tolist(), cuts.tolist()) == ([0, 4, 6], [-np.inf, 2, 5, np.inf, 0, 1])


@given(st.floats(-(2.0**100), 2.0**100, width=32))
def test_dumps_print_numbers_as_c_does(label):
    params = {"eta": 1, "lambda": 0, "base_score": 0}
    booster = xgb.train(params, xgb.DMatrix(X[:1], [label]), 1)
    (leaf,) = booster.trees_to_dataframe()["Gain"]
    assert booster.get_dump() == [f"0:leaf={float(np.float32(leaf)):.9g}\n"]


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("q", "0:[f0<0.5] yes=1,no=2,missing="),
        ("int", "0:[f0<1] yes=1,no=2,missing="),
        ("i", "0:[f0] yes=2,no=1\n"),
    ],
)
def test_dumps_follow_the_types_of_features(kind, line):
    matrix = xgb.DMatrix(X[:, :1] > 0, X[:, 0], feature_types=[kind])
    assert xgb.train({}, matrix, 1).get_dump()[0].startswith(line)


def test_a_json_dump_is_json_for_any_name_and_gain():
    matrix = xgb.DMatrix(X[:, :1], 1e20 * X[:, 0], feature_names=["caf\udce9"])
    root = json.loads(xgb.train({}, matrix, 1).get_dump("", True, "json")[0])
    assert (root["split"], 1e40 < root["gain"] < 1e43) == ("caf\udce9", True)


def test_pictures_keep_names_as_text(monkeypatch):
    booster = train(feature_names=['say "$x^$"', "back\\", "c"])
    ax = xgb.plot_importance(booster, ax=Figure().subplots(), max_num_features=2)
    ax.figure.savefig(BytesIO())
    assert {label.get_text() for label in ax.get_yticklabels()} == {'say "$x^$"', "back\\"}
    assert json.loads(booster.get_dump(dump_format="json")[0])["split"] in booster.feature_names
    source = xgb.to_graphviz(booster, rankdir="LR", leaf_node_params={"shape": "box"}).source
    for part in ('rankdir="LR"', 'shape="box"', r'label="say \"$x^$\"<', r'label="back\\<'):
        assert part in source

    imsave(picture := BytesIO(), np.zeros((3, 5)))  # Graphviz's program may not be installed
    monkeypatch.setattr(graphviz.Source, "pipe", lambda *_, **__: picture.getvalue())
    assert xgb.plot_tree(booster, ax=Figure().subplots()).images[0].get_array().shape[:2] == (3, 5)


def test_training_imports_neither_scikit_learn_nor_pandas():
    code = (
        "import sys; from hedgerow import xgboost as xgb;"
        "xgb.train({}, xgb.DMatrix([[0], [1]], [0, 1])).inplace_predict([[0]]);"
        "assert not {'sklearn', 'pandas', 'scipy', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_recipes_for_shap_optuna_and_mlflow(tmp_path):
    page = (Path(__file__).parent.parent / "docs/migrating.md").read_text()
    code = "\n".join(re.findall(r"```py(?:thon)?\n(.*?)```", page, re.DOTALL))
    offline = {
        "MLFLOW_TRACKING_URI": (tmp_path / "runs").as_uri(),
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path, env=os.environ | offline)


def test_a_slice_may_skip_rounds():
    booster, margins = train({"base_score": 0}), []
    for part in (booster[::2], booster[0], booster[2]):
        margins.append(part.inplace_predict(X))
    np.testing.assert_allclose(margins[0], margins[1] + margins[2], atol=1e-6)


def test_it_does_not_stand_in_once_xgboost_is_imported():
    with pytest.raises(RuntimeError, match="already imported"):
        xgb.stand_in()


@pytest.mark.parametrize(
    "both", [{"learning_rate": 0.5, "eta": 0.1}, {"min_split_loss": 30, "gamma": 0}]
)
def test_of_two_names_it_heeds_the_one_that_xgboost_does(both):
    steps = X.round()
    expected = theirs.train(both | {"max_depth": 2, "nthread": 1}, theirs.DMatrix(steps, y), 2)
    with pytest.warns(UserWarning, match="is the same parameter"):
        found = xgb.train(both | {"max_depth": 2}, xgb.DMatrix(steps, y), 2)
    np.testing.assert_allclose(*(b.inplace_predict(steps) for b in (found, expected)), atol=1e-5)


def test_the_columns_of_cv_are_in_xgboosts_order():
    options = {"metrics": ["mae", "rmse"], "custom_metric": lambda *_: ("own", 0)}
    with theirs.config_context(nthread=1):
        found, expected = (k.cv({}, k.DMatrix(X, y), 1, **options) for k in (xgb, theirs))
    assert list(found) == list(expected)


def test_an_estimator_uses_the_rounds_that_it_adds_after_an_early_stop():
    first = xgb.XGBRegressor(early_stopping_rounds=1).fit(X, y, eval_set=[(X, -y)], verbose=False)
    second = xgb.XGBRegressor(n_estimators=3).fit(X, y, xgb_model=first)
    np.testing.assert_array_equal(second.predict(X), second.get_booster().inplace_predict(X))
    assert first.best_iteration == 0


@pytest.mark.parametrize("wanted", [None, ["ndcg", "map-", "pre"]])
def test_ranking_metrics_are_cut_off_where_xgboosts_are(wanted):
    params = {"objective": "rank:ndcg", "lambdarank_pair_method": "mean", "eval_metric": wanted}
    scores = []
    for kind in (xgb, theirs):
        data = kind.DMatrix(X, y > 1, group=[100, 100], base_margin=X[:, 0], nthread=1)
        line = kind.train(params | {"eta": 0, "nthread": 1}, data, 1).eval(data)
        scores.append({name: float(value) for name, value in re.findall(r"(\S+):(\S+)", line)})
    assert scores[0] == pytest.approx(scores[1])


def test_no_rows_need_no_base_margin():
    booster = train(base_margin=y)
    assert booster.predict(xgb.DMatrix(X[:0], base_margin=y[:0])).shape == (0,)
    assert booster.inplace_predict(X[:0]).shape == (0,)
