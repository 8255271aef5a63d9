"""The input contract: names, levels, times, the missing marker and offsets."""

import datetime as dt
import pickle
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import fit, margins, saved
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV
from strategies import problems

import hedgerow as hr
from hedgerow.objectives import OBJECTIVES

EXACT_FIT = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0}


def memorise(values, **params):
    """A model of one column, `x`, that predicts each value's position."""
    return fit(pd.DataFrame({"x": values}), np.arange(len(values)), **EXACT_FIT | params)


def score(model, *values):
    return model.predict([{"x": value} for value in values]).round(9).tolist()


def test_levels_are_looked_up_by_value_not_by_code():
    model = memorise(pd.Categorical(["a", "b", "c"]))
    assert model.predict(pd.DataFrame({"x": pd.Categorical(["b"])})) == 1
    numbered = memorise(pd.Categorical([3, 1, 2]))
    assert numbered.predict(np.array([[1.0], [2.0], [3.0]])).tolist() == [1, 2, 0]


def test_unseen_levels_score_as_missing_or_raise():
    values = ["b", "d", None, "f"]
    assert score(memorise(values), "a", "c", "z", None, "d") == [2, 2, 2, 2, 1]
    strict = hr.load(memorise(values, on_unknown="error").to_bytes())
    assert score(strict, None, "d") == [2, 1]
    assert strict.predict(pd.DataFrame({"x": pd.Categorical(["d"], ["z", "d"])})) == 1
    with pytest.raises(ValueError, match=r"column 'x'.*'z', a level not seen"):
        score(strict, "z")


def test_a_level_only_in_rows_of_weight_zero_is_unseen():
    model = fit([{"x": "a"}, {"x": "b"}, {"x": "c"}], [0, 1, 2], [1, 0, 1])
    assert model.schema.columns[0].levels == ("a", "c")


def test_large_identifiers_stay_distinct():
    ids = [2**60, 2**60 + 1, 2**60 + 2]
    model = hr.load(memorise(ids, categorical_features=["x"]).to_bytes())
    assert score(model, *ids) == [0, 1, 2]
    with pytest.raises(ValueError, match="too large to be exact"):
        score(model, float(2**60))


def test_a_float32_category_meets_a_float64_request():
    model = memorise(np.array([0.1, 0.2, 0.3], "f4"), categorical_features=[0])
    assert score(model, 0.3, 0.1) == [2, 0]


def test_intervals_are_levels():
    model = memorise(pd.cut([1, 5, 9], [0, 3, 6, 10]))
    assert model.predict(pd.DataFrame({"x": pd.cut([8.0, 2.0], [0.0, 3, 6, 10])})).tolist() == [
        2,
        0,
    ]


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT])
@pytest.mark.parametrize("known", [1.5, "a", dt.date(2020, 1, 1), dt.timedelta(1)])
def test_every_kind_of_gap_is_missing(gap, known):
    model = memorise([known, None])
    assert score(model, known, gap) == [0, 1]
    assert model.predict(pd.DataFrame([{"x": gap}])) == 1


@pytest.mark.parametrize("names", [["a[0]", "b, <c>", "é è"], [2, 0, 1]])
def test_names_are_kept_unchanged(names):
    model = fit(pd.DataFrame(np.eye(3), columns=names), [0, 1, 2])
    assert list(hr.load(model.to_bytes()).schema.names) == names


@pytest.mark.parametrize("dtype", ["int64", "float64", "datetime64[s]"])
def test_consecutive_unix_seconds(dtype):
    X, y = (1_800_000_000 + np.arange(40)).astype(dtype)[:, None], np.arange(40) >= 20
    np.testing.assert_array_equal(hr.Classifier().fit(X, y).predict(X), y)


def test_an_instant_is_the_same_in_any_unit_and_zone():
    times = pd.Series(pd.date_range("2024-03-31", periods=5, freq="h", tz="Europe/Paris"))
    model = memorise(times)
    for zone, unit in [("UTC", "s"), ("America/Los_Angeles", "ms"), ("Asia/Tokyo", "ns")]:
        same = pd.DataFrame({"x": times.dt.tz_convert(zone).dt.as_unit(unit)})
        assert model.predict(same).round(9).tolist() == [0, 1, 2, 3, 4]
    assert score(model, "2024-03-31T01:00:00Z", "2024-03-31T03:00:00+02:00") == [2, 2]
    assert score(memorise([dt.date(2024, 1, day) for day in (1, 2)]), "2024-01-02") == [1]


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        (pd.Categorical([5411, 7011]), "5411", "'5411', but its levels are numbers"),
        (["5411", "7011"], 5411, "5411, but its levels are text"),
        ([1.0, 2.0], "1.5", "'1.5', but the model was trained on numbers"),
        ([dt.date(2020, 1, 1)], 1577836800, "trained on dates"),
        ([dt.date(2020, 1, 1)], "01/02/2020", "isoformat"),
        ([dt.datetime(2020, 1, 1)], "2020-01-01T00:00Z", "without a time zone"),
        ([dt.datetime(2020, 1, 1, tzinfo=dt.UTC)], "2020-01-01", "with a time zone"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(trained, given, message):
    with pytest.raises((TypeError, ValueError), match=f"column 'x'.*{message}"):
        score(memorise(trained), given)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"x": [[1], [2]]}), "column 'x' .* type list.*convert or drop"),
        (pd.DataFrame({"x": pd.period_range("2020", periods=2, freq="M")}), "'x' .* type Period"),
        (pd.DataFrame({"x": [1j, 2j]}), "'x' .* type complex128"),
        (pl.DataFrame({"x": [[1], [2]]}), "'x' .* type List"),
        (pa.table({"x": [b"a", b"b"]}), "'x' .* type binary"),
        ([{"x": 1}, {"x": "n/a"}], "'x'.* mixes 1 with 'n/a'"),
        ([{"x": 1}, {"x": 2, "z": 3}], "row 0 of X lacks the key 'z'"),
        ([{"x": "a"}, {"x": "\ud800"}], "column 'x'.*surrogates"),
        (pl.LazyFrame({"x": [1, 2]}), "collect"),
    ],
)
def test_an_unusable_column_is_refused_by_name(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(X, [0, 1])


def test_an_unknown_categorical_feature_gets_a_suggestion():
    with pytest.raises(ValueError, match="'zipp', which X lacks; did you mean 'zip'"):
        fit([{"zip": 1}], [0], categorical_features=["zipp"])


@given(problems(), st.sampled_from([-999, -999.9, 0]), st.sampled_from(["f4", "f8"]), st.booleans())
def test_the_missing_marker_is_saved_with_the_model(problem, marker, dtype, is_category):
    X = problem.X.astype(dtype)
    marked, params = np.nan_to_num(X, nan=marker), {"categorical_features": [0] * is_category}
    expected = fit(X, problem.y, n_estimators=3, **params).predict(X)
    model = pickle.loads(
        pickle.dumps(fit(marked, problem.y, n_estimators=3, missing=marker, **params))
    )
    for same in (X, marked, np.nan_to_num(X.astype("f8"), nan=marker)):
        np.testing.assert_array_equal(model.predict(same), expected)


def test_a_dataset_may_hold_the_settings_but_not_contradict_them():
    X, y, settings = [[1, -9], [2, 3]], [0, 1], {"missing": -9, "categorical_features": [0]}
    data = hr.Dataset(X, y, **settings)
    assert hr.train(data).to_bytes() == fit(X, y, **settings).to_bytes()
    with pytest.raises(ValueError, match=r"missing is 0\.0, but the Dataset"):
        hr.train(data, missing=0)


@given(problems(), st.sampled_from([0, -30, 1000]))
def test_the_intercept_is_fitted_with_the_offset(problem, shift):
    is_softmax = problem.objective == "softmax"
    offset = shift + np.random.default_rng(0).normal(size=(len(problem.y), 3 if is_softmax else 1))
    data = hr.Dataset(problem.X, problem.y, sample_weight=problem.weights, offset=offset)
    model = hr.train(data, objective=problem.objective, n_estimators=0)
    margin = model.predict(problem.X, offset=offset, output="margin").reshape(offset.shape)
    np.testing.assert_array_equal(margin, saved(model)["intercepts"] + offset)
    y = np.eye(3)[problem.y] if is_softmax else problem.y[:, None]
    g, _ = OBJECTIVES[problem.objective]().derivatives(y, margin)
    np.testing.assert_allclose(np.average(g, axis=0, weights=problem.weights), 0, atol=1e-7)


def test_an_offset_by_name_is_not_a_feature_and_is_required():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200), "base": rng.normal(size=200)})
    y = X["x"] ** 2 + X["base"]
    regressor = hr.Regressor(n_estimators=5).fit(X, y, offset="base", eval_set=[(X, y)])
    model = hr.load(regressor.model_.to_bytes())
    without = margins(fit(X[["x"]], y - X["base"], n_estimators=5), X)[:, 0]
    np.testing.assert_allclose(model.predict(X), without + X["base"], atol=1e-9)
    np.testing.assert_array_equal(model.predict(X[["x"]], offset=X["base"]), regressor.predict(X))
    assert model.history[0]["rmse"][-1] == pytest.approx(
        np.sqrt(np.mean((model.predict(X) - y) ** 2))
    )
    with pytest.raises(ValueError, match="pass offset=, or a column named 'base'"):
        model.predict(X[["x"]])
    with pytest.raises(ValueError, match="offset is nan in row 0"):
        model.predict([{"x": 1.0, "base": None}])
    with pytest.raises(ValueError, match="trained without an offset"):
        fit(X, y).predict(X, offset=X["base"])
    assert GridSearchCV(regressor, {"max_depth": [2, 3]}).fit(X, y, offset="base").best_score_ > 0.5


def test_rows_that_carry_names_are_matched_by_them():
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["a", "b"])
    model, swapped = fit(frame, frame["a"]), frame[["b", "a"]]
    for rows in (list(swapped.itertuples()), [row for _, row in swapped.iterrows()]):
        np.testing.assert_array_equal(model.predict(rows), model.predict(frame))
    with pytest.raises(TypeError, match="have no names"):
        fit(frame.to_numpy(), frame["a"]).predict([{"b": 1, "a": 2}])


def test_integer_names_are_names():
    frame = pd.DataFrame(np.eye(2), columns=[1, 2])
    model = fit(frame, [0, 1], categorical_features=[1])
    assert [column.kind for column in model.schema.columns] == ["category", "number"]
    np.testing.assert_array_equal(
        model.predict(pl.from_pandas(frame[[2, 1]])), model.predict(frame)
    )
    with pytest.raises(ValueError, match="has 0, which X lacks"):
        fit(frame, [0, 1], categorical_features=[0])


def test_a_validation_set_cannot_have_a_marker_of_its_own():
    with pytest.raises(ValueError, match="validation set has missing=-9"):
        fit([[1]], [0], eval_set=[hr.Dataset([[-9]], [0], missing=-9)])


@pytest.mark.parametrize("edges", [[-1, 3, 6, 10], [-1, 2.05, 6, np.inf]])
def test_intervals_survive_text_and_arrow(edges):
    frame = pd.DataFrame({"x": pd.cut([1, 5, 9], edges)})
    model = memorise(frame["x"])
    for same in (frame.astype(str), pa.Table.from_pandas(frame)):
        assert model.predict(same).round(9).tolist() == [0, 1, 2]


def test_a_float32_request_meets_a_float64_marker_and_levels():
    request = np.array([[0.2], [-999.9]], "f4")
    for params in ({}, {"categorical_features": ["x"]}):
        model = memorise([0.1, 0.2, -999.9], missing=-999.9, **params)
        assert model.predict(request).round(9).tolist() == [1, 2]


def test_the_repeated_hour_of_autumn_is_two_instants():
    first = dt.datetime(2024, 11, 3, 1, 30, tzinfo=ZoneInfo("America/New_York"))
    model = memorise([first.astimezone(dt.UTC) + dt.timedelta(hours=h) for h in (0, 1)])
    assert score(model, first, first.replace(fold=1)) == [0, 1]


@pytest.mark.parametrize("dtype", ["i8", "f4", "M8[ns]", "m8[ns]"])
def test_masked_entries_are_missing(dtype):
    X = np.ma.masked_array((np.arange(3) * 10**9).astype(dtype), [0, 0, 1])[:, None]
    model = fit(X, [0, 1, 2], **EXACT_FIT)
    assert model.predict(list(X)).round(9).tolist() == [0, 1, 2]
    assert model.predict(list(X.data[:2])).round(9).tolist() == [0, 1]
    assert model.predict([[None]]) == pytest.approx(2)


@pytest.mark.parametrize("hold", [list, pa.Table.from_pylist, pl.DataFrame])
def test_identifiers_stay_exact_as_decimals_and_beside_floats(hold):
    rows = [{"x": Decimal(2**60 + i), "other": 0.5} for i in range(3)]
    model = fit(hold(rows), [0, 1, 2], categorical_features=["x"], **EXACT_FIT)
    assert model.predict([[2**60 + i, 0.5] for i in range(3)]).round(9).tolist() == [0, 1, 2]


def test_the_marker_in_a_float32_offset_column_is_missing():
    X = pd.DataFrame({"x": [1.0, 2.0], "base": np.array([0.5, -999.9], "f4")})
    with pytest.raises(ValueError, match="offset is nan in row 1"):
        hr.Regressor(missing=-999.9).fit(X, [0, 1], offset="base")
