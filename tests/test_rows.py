"""`predict_row`, and the other short cuts, give what the general input path gives."""

import datetime as dt
import sys
from collections import OrderedDict, namedtuple
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import fit
from hypothesis import given, settings
from hypothesis import strategies as st

import hedgerow as hr

RNG = np.random.default_rng(0)
DAY = dt.datetime(2024, 1, 1)
FRAME = pd.DataFrame(
    {
        "size": RNG.choice([0.1, 0.3, 2, -999], 400).astype(np.float32),
        "plan": RNG.choice(["a", "é", "(1, 2]", None], 400),
        "zip": RNG.choice([0, 1, 7, 2**40, 2**60 + 1], 400),
        "day": pd.to_datetime(DAY) + pd.to_timedelta(RNG.integers(3, size=400), "D"),
        "wait": pd.to_timedelta(RNG.integers(3, size=400), "s"),
    }
)
ROW = {"size": 0.3, "plan": "é", "zip": 7, "day": DAY, "wait": dt.timedelta(seconds=1)}
ODD_VALUES = [
    *(None, np.nan, pd.NA, pd.NaT, True, np.True_, 0, 1.0, 0.1, 7, 7.5, -999, -999.0, np.inf),
    *(2**40, 2.0**40, 2**60 + 1, 2.0**60, 2**64, 10**400, Decimal(7), 1j, [1], b"a"),
    *(np.float32(0.3), np.float32(2**40), np.float16(7), np.int8(7), np.uint64(2**60 + 1)),
    *("a", "new", "7", "", "(1.0, 2.0]", np.str_("a"), "\ud800", "2024-01-02", "2024-01-02T00Z"),
    *(DAY.date(), DAY.replace(tzinfo=dt.UTC), pd.Timestamp("2024-01-01 12:00:00.000000001")),
    *(np.datetime64("2024-01-02"), np.timedelta64(1, "s"), pd.Timedelta(1.5, "s")),
]


@cache
def model_with(objective="logistic", **params):
    y = RNG.integers(2 + (objective == "softmax"), size=400)
    return fit(FRAME, y, objective=objective, categorical_features=["zip"], **params)


def outcome(score, *args):
    try:
        return np.ravel(score(*args)).tolist()
    except (TypeError, ValueError):
        return "refused"


@settings(max_examples=5 * settings().max_examples)
@given(
    st.dictionaries(st.sampled_from(list(ROW)), st.sampled_from(ODD_VALUES), max_size=2),
    st.sampled_from([{}, {"missing": -999}, {"on_unknown": "error", "objective": "softmax"}]),
)
def test_any_value_scores_or_fails_as_in_a_table(changes, params):
    model, row = model_with(**params), ROW | changes
    expected = outcome(model.predict, [OrderedDict(row)])  # no short cut takes one of these
    assert outcome(model.predict_row, {"extra": object()} | row) == expected
    assert outcome(model.predict, [row]) == expected
    values = list(row.values())
    assert outcome(model.predict_row, values) == outcome(model.predict_row, tuple(values))
    assert outcome(model.predict_row, values) == expected


@pytest.mark.parametrize("dtype", [None, "category", "object", "convert"])
def test_a_short_frame_scores_as_part_of_a_long_one(dtype):
    frame = FRAME.convert_dtypes() if dtype == "convert" else FRAME.astype(dtype or FRAME.dtypes)
    model, frame = model_with(missing=-999), frame[frame.columns[::-1]]
    expected = model.predict(frame).tolist()
    for rows in (1, 2, 20):
        parts = [model.predict(frame[i : i + rows]) for i in range(0, 40, rows)]
        assert np.concatenate(parts).tolist() == expected[:40]


def test_every_kind_of_row():
    X = RNG.integers(9, size=(300, 3)).astype(float)
    model = fit(pd.DataFrame(X, columns=list("abc")), X @ [1, 2, 3])
    row, named = X[0], dict(zip("cba", X[0, ::-1], strict=True))
    rows = [row, row.astype(np.float32), row.astype(np.int16), row.astype(">f8"), list(row)]
    rows += [np.asfortranarray(X)[0], row.astype(object), np.ma.array(row), named]
    rows += [OrderedDict(named), pd.Series(named), namedtuple("Row", "c b a")(**named)]
    rows += [pd.DataFrame([named]).to_records(index=False)[0]]
    for row in rows:
        assert type(score := model.predict_row(row)) is float
        assert score == model.predict(X)[0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, 2], r"2 features.* 5"),
        (np.zeros(6), r"6 features.* 5"),
        ({"size": 1}, "lacks.*'plan'"),
        (ROW | {"zip": "7"}, "'zip'.*'7'"),
        (np.zeros((1, 5)), r"1-D array, got shape \(1, 5\)"),
        (FRAME[:1], "use predict"),
        ("abcde", "got a str"),
        (None, "got a NoneType"),
    ],
)
def test_a_bad_row_is_named(row, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model_with().predict_row(row)


def test_offsets():
    frame = pd.DataFrame({"x": RNG.normal(size=99), "prior": RNG.normal(size=99)})
    model = hr.train(hr.Dataset(frame, frame["x"], offset="prior"))
    row, expected = frame.to_dict("records")[0], model.predict(frame)[0]
    assert model.predict_row(row) == expected
    assert model.predict_row([row["x"]], offset=row["prior"]) == expected
    assert model.predict_row({"x": row["x"], "other": row["prior"]}, offset="other") == expected
    for bad in ({"x": 0}, {"x": 0, "prior": None}, {"x": 0, "prior": np.inf}):
        with pytest.raises(ValueError, match="offset"):
            model.predict_row(bad)
    with pytest.raises(ValueError, match="without an offset"):
        model_with().predict_row(ROW, offset=1.0)


@pytest.mark.parametrize(
    "row",
    [ROW, [*ROW.values()], dict.fromkeys(ROW), ROW | {"plan": "new", "day": "2024-01-02"}],
    ids=["dict", "list", "gaps", "json"],
)
def test_no_python_frame_is_entered(row):
    model, frames = model_with(), []
    model.predict_row(row)
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))
    model.predict_row(row)
    sys.setprofile(None)
    assert frames == []
