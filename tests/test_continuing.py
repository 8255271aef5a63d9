"""Going on from a model, refitting its leaves, and slicing it."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from helpers import fit
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from strategies import all_params, make_problem, problems
from workflows import CASES

import hedgerow as hr
from hedgerow.callbacks import Checkpoint, LearningRate

P = make_problem("squared_error", 400, [None, None, 9], 0.1)
X, Y = P.X, P.y
TRAIN, CHECK = hr.Dataset(X[:200], Y[:200]), [(X[200:], Y[200:])]


@given(problems(), all_params, st.integers(0, 3))
def test_two_fits_in_a_row_equal_one(problem, params, first):
    data = hr.Dataset(problem.X, problem.y, sample_weight=problem.weights)
    params |= {"objective": problem.objective}
    earlier = hr.train(data, **params | {"n_estimators": first})
    whole = hr.train(data, **params | {"n_estimators": first + params["n_estimators"]})
    assert hr.train(data, init_model=earlier, **params).to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("name", CASES)
def test_a_resumed_fit_equals_the_uninterrupted_one(name, tmp_path):
    case = CASES[name]
    data = case.dataset()
    params = case.params | {"subsample": 0.7, "colsample_bynode": 0.7, "eval_set": [data]}
    whole = hr.train(data, n_estimators=7, callbacks=[Checkpoint(tmp_path / "m", 4)], **params)
    resumed = hr.train(data, n_estimators=3, init_model=tmp_path / "m", **params)
    assert resumed.fingerprint == whole.fingerprint
    assert resumed.history == whole.history
    assert resumed.params == whole.params


@pytest.mark.parametrize("first", [0, 2])
def test_early_stopping_and_schedules_resume_from_every_checkpoint(first, tmp_path):
    schedule = LearningRate(lambda rounds: 0.5 * 0.97**rounds)
    params = {"eval_set": CHECK, "early_stopping_rounds": 4, "subsample": 0.8}
    callbacks = [schedule, Checkpoint(tmp_path / "{rounds}", 1)]
    start = hr.train(TRAIN, n_estimators=first, learning_rate=0.1)
    whole = hr.train(TRAIN, init_model=start, callbacks=callbacks, **params)
    paths = list(tmp_path.iterdir())
    assert len(paths) == whole.n_rounds - first + 4
    for path in paths:
        resumed = hr.train(TRAIN, init_model=path, callbacks=[schedule], **params)
        assert resumed.to_bytes() == whole.to_bytes()


def test_dart_resumes_up_to_rounding(tmp_path):
    params = {"rate_drop": 0.3, "sample_type": "weighted", "eval_set": CHECK}
    callbacks = [Checkpoint(tmp_path / "{rounds}", 1)]
    whole = hr.train(TRAIN, n_estimators=12, callbacks=callbacks, **params)
    for done in range(1, 12):
        resumed = hr.train(TRAIN, n_estimators=12 - done, init_model=tmp_path / str(done), **params)
        np.testing.assert_allclose(resumed.predict(X), whole.predict(X), atol=1e-6)
        np.testing.assert_allclose(resumed.history[0]["rmse"], whole.history[0]["rmse"], 1e-6)


def test_scores_on_other_rows_are_not_carried_on():
    earlier = hr.train(TRAIN, n_estimators=5, eval_set=[TRAIN])
    model = hr.train(TRAIN, n_estimators=2, init_model=earlier, eval_set=CHECK)
    assert (
        model.history[0]["rmse"]
        == (hr.train(TRAIN, n_estimators=7, eval_set=CHECK).history[0]["rmse"][5:])
    )


def test_a_model_with_no_rounds_keeps_its_intercept():
    earlier = hr.train(TRAIN, n_estimators=0, base_score=5)
    assert hr.train(TRAIN, n_estimators=0, init_model=earlier).predict(X[:1]) == 5


def test_the_objective_and_its_settings_are_inherited():
    data, params = hr.Dataset(X, np.exp(Y)), {"objective": "tweedie", "tweedie_variance_power": 1.2}
    model = hr.train(data, n_estimators=2, init_model=hr.train(data, n_estimators=2, **params))
    assert model.to_bytes() == hr.train(data, n_estimators=4, **params).to_bytes()


def tables():
    dense = np.nan_to_num(X) * (np.random.default_rng(0).random(X.shape) < 0.7)
    levels = pd.Categorical(np.array(list("pqrstu"))[np.digitize(Y, [-1, -0.5, 0, 0.5, 1])])
    return {
        "array": X,
        "beyond float32": 1 + X * 1e-7,
        "sparse": sparse.csr_matrix(dense),
        "frame": pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": levels}),
    }


IMPORTED = [
    ("reg:squarederror", Y),
    ("binary:logistic", (Y > 0) * 1),
    ("multi:softprob", np.digitize(Y, [-0.5, 0.5])),
    ("count:poisson", np.round(np.exp(Y))),
    ("reg:tweedie", np.exp(Y)),
    ("regression", Y),
    ("binary", (Y > 0) * 1),
    ("multiclass", np.digitize(Y, [-0.5, 0.5])),
    ("gamma", np.exp(Y)),
]


def imported(objective, table, y, offset=None, **params):
    params |= {"objective": objective} | ({"num_class": 3} if "multi" in objective else {})
    if ":" in objective:
        data = xgb.DMatrix(table, y, enable_categorical=True, base_margin=offset)
        content = xgb.train(params | {"nthread": 1}, data, 3).save_raw()
    else:
        data = lgb.Dataset(table, y, init_score=offset)
        booster = lgb.train(params | {"verbose": -1, "num_threads": 1}, data, 3)
        content = booster.model_to_string().encode()
    return hr.load(content, requires_offset=offset is not None)


def assert_goes_on(earlier, table, y, offset=None, **params):
    """The trainer's view of the rows, old trees and new, is the saved model's."""
    seen, data = [], hr.Dataset(table, y, offset=offset)

    def spy(y, prediction):
        seen.append(prediction.copy())
        return 0.0

    def look(progress):
        progress.training_score(spy)

    params |= {"eval_set": [data], "eval_metric": spy, "callbacks": [look]}
    model = hr.load(hr.train(data, n_estimators=3, init_model=earlier, **params).to_bytes())
    assert model.n_rounds == earlier.n_rounds + 3
    np.testing.assert_array_equal(
        model.predict(table, offset=offset, rounds=earlier.n_rounds),
        earlier.predict(table, offset=offset),
    )
    for prediction in seen[-2:]:
        np.testing.assert_allclose(prediction, model.predict(table, offset=offset), atol=1e-9)


@pytest.mark.parametrize("kind", tables())
@pytest.mark.parametrize(("objective", "y"), IMPORTED, ids=[name for name, _ in IMPORTED])
def test_an_imported_model_goes_on(objective, y, kind):
    table = tables()[kind]
    assert_goes_on(imported(objective, table, y), table, y)


@pytest.mark.parametrize("method", ["exact", "approx"])
@pytest.mark.parametrize("kind", tables())
def test_an_imported_model_goes_on_by_any_method(kind, method):
    table = tables()[kind]
    assert_goes_on(imported("reg:squarederror", table, Y), table, Y, tree_method=method)


@pytest.mark.parametrize("objective", ["reg:squarederror", "regression"])
def test_an_imported_model_goes_on_with_offsets(objective):
    offset = np.linspace(0, 1, len(Y))
    earlier = imported(objective, X, Y + 5, offset)
    assert_goes_on(earlier, X, Y + 5, offset)
    refitted = hr.refit(earlier, hr.Dataset(X, Y + 9, offset=offset), learning_rate=0.3)
    assert refitted.predict(X, offset=offset).mean() == pytest.approx(Y.mean() + 9, abs=0.05)


def test_an_imported_objective_keeps_its_settings():
    earlier = imported("reg:tweedie", X, np.exp(Y), tweedie_variance_power=1.2)
    model = fit(X, np.exp(Y), init_model=earlier, n_estimators=1)
    assert np.float32(model.params["tweedie_variance_power"]) == np.float32(1.2)  # as in the file


def test_new_levels_and_another_column_order():
    frame = tables()["frame"].astype({"c": str})
    earlier = fit(frame[frame.c != "u"], Y[frame.c != "u"], n_estimators=2)
    assert_goes_on(earlier, frame[["c", "b", "a"]], Y)


def test_new_rows_may_lack_a_class():
    y = np.array(list("abc"))[np.digitize(Y, [-0.5, 0.5])]
    earlier = hr.Classifier(n_estimators=2).fit(X, y)
    later = hr.Classifier(n_estimators=9).fit(X[y != "a"], y[y != "a"], init_model=earlier)
    assert list(later.classes_) == list("abc")
    assert later.score(X[y != "a"], y[y != "a"]) > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"objective": "poisson"}, "does not have the outputs and the link"),
        ({"missing": -1}, "missing is -1.*but the model has None"),
        ({"base_score": 3}, "base_score is 3.*but the model has None"),
        ({"X": X[:, :2]}, "X has 2 features"),
        ({"init_model": 3}, "a Model, a fitted estimator, a path or bytes, got a int"),
        ({"init_model": xgb.XGBRegressor()}, "got a XGBRegressor"),
        ({"init_model": hr.Regressor()}, "not fitted"),
        ({"init_model": fit(X, Y, objective=lambda y, m: (m - y, 1))}, "passed as objective="),
    ],
)
def test_what_cannot_go_on_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(**{"X": X, "y": abs(Y), "init_model": fit(X, Y, n_estimators=1)} | arguments)


def test_offsets_must_be_as_they_were():
    plain, shifted = hr.Dataset(X, Y), hr.Dataset(X, Y, offset=Y / 2)
    for first, second in [(plain, shifted), (shifted, plain)]:
        with pytest.raises(ValueError, match="offset"):
            hr.train(second, init_model=hr.train(first, n_estimators=1))


@pytest.mark.parametrize("name", CASES)
def test_refitting_on_the_same_rows_changes_nothing(name):
    case = CASES[name]
    model = hr.train(case.dataset(), n_estimators=4, max_depth=3, **case.params)
    again = hr.refit(model, case.dataset())
    np.testing.assert_allclose(case.predict(again), case.predict(model), rtol=1e-6, atol=1e-6)
    assert again.params == model.params


def test_refitted_leaves_are_those_of_the_new_rows():
    model = hr.train(TRAIN, n_estimators=1, max_depth=2, learning_rate=1, reg_lambda=0)
    leaves, y = model.predict(X, output="leaf")[:, 0], 3 - Y
    means = pd.Series(y).groupby(leaves).transform("mean")
    np.testing.assert_allclose(hr.refit(model, hr.Dataset(X, y)).predict(X), means, atol=1e-6)


def test_refitting_keeps_a_monotone_constraint():
    model = fit(X, Y, monotone_constraints=[1, 0, 0], n_estimators=5)
    grid = np.column_stack([np.linspace(-3, 3, 99), np.ones(99), np.ones(99)])
    assert (np.diff(hr.refit(model, hr.Dataset(X, -Y)).predict(grid)) >= 0).all()


def test_parameters_of_a_refit_replace_the_models():
    data = hr.Dataset(X, Y > 0)
    model = hr.train(data, objective="logistic", scale_pos_weight=3, n_estimators=2)
    assert hr.refit(model, data, scale_pos_weight=2).params["class_weight"] == [1, 2]
    median = fit(X, Y, objective="quantile", n_estimators=9, max_depth=2)
    upper = hr.refit(median, hr.Dataset(X, Y), quantile_alpha=0.9)
    assert (upper.predict(X) > Y).mean() == pytest.approx(0.9, abs=0.05)
    with pytest.raises(ValueError, match="max_depth has no effect on leaves"):
        hr.refit(model, data, max_depth=2)


def test_refitting_an_imported_model_needs_its_learning_rate():
    model, data = imported("reg:squarederror", X, Y), hr.Dataset(X, Y)
    with pytest.raises(ValueError, match="learning_rate; pass one"):
        hr.refit(model, data)
    again = hr.refit(model, data, learning_rate=0.3)
    np.testing.assert_allclose(again.predict(X), model.predict(X), atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_a_slice_is_the_shorter_fit(name):
    case = CASES[name]
    model = hr.train(case.dataset(), n_estimators=5, **case.params)
    short = hr.train(case.dataset(), n_estimators=2, **case.params)
    assert (model.slice(2).fingerprint, model.slice(2).params) == (short.fingerprint, short.params)
    middle = hr.load(model.slice((1, 4)).to_bytes())
    np.testing.assert_array_equal(case.predict(middle), case.predict(model, rounds=(1, 4)))


def test_a_slice_has_the_history_of_its_own_rounds():
    model = hr.train(TRAIN, n_estimators=5, eval_set=CHECK)
    assert model.slice(2).history == hr.train(TRAIN, n_estimators=2, eval_set=CHECK).history
    assert model.slice((1, 4)).history == []


@pytest.mark.parametrize("rounds", [6, -1, (3, 2), 1.5, "all"])
def test_a_bad_slice_is_named(rounds):
    with pytest.raises((TypeError, ValueError), match="rounds"):
        hr.train(TRAIN, n_estimators=5).slice(rounds)


def test_a_slice_of_dart_goes_on_as_the_whole_does():
    params = {"rate_drop": 0.3, "sample_type": "weighted", "n_estimators": 9}
    model = hr.train(TRAIN, **params)
    whole, sliced = (hr.train(TRAIN, init_model=m, **params) for m in (model, model.slice(9)))
    assert sliced.fingerprint == whole.fingerprint


def test_a_leaf_that_no_row_reaches_does_not_repeat_the_intercept():
    # LightGBM holds the mean in its first tree's leaves, and a refit moves it to the intercept.
    model = imported("regression", X, Y + 100)
    again = hr.refit(model, hr.Dataset(X[X[:, 0] > 0], Y[X[:, 0] > 0] + 100), learning_rate=0.3)
    assert np.abs(again.predict(X) - 100).max() < 5
