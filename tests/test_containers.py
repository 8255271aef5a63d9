"""Law 1 across containers: the same values give the same model and the same scores."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from helpers import fit, peak_bytes
from hypothesis import given
from hypothesis import strategies as st
from strategies import ANY_SIZE, all_params, problems

import hedgerow as hr
from hedgerow.inputs import frames

EPOCH = dt.datetime(2020, 1, 1)
# For each kind of column: its value for a whole number, and its Arrow type.
KINDS = {
    "float": (lambda n: n / 10, pa.float64()),
    "integer": (int, pa.int16()),
    "flag": (lambda n: n % 2 == 0, pa.bool_()),
    "decimal": (lambda n: Decimal(n) / 100, pa.decimal128(9, 2)),
    "text": (lambda n: ["é", "ñu", "東京", "", "a b", "1"][n % 6], pa.string()),
    "date": (lambda n: EPOCH.date() + dt.timedelta(n), pa.date32()),
    "datetime": (lambda n: EPOCH + dt.timedelta(milliseconds=n), pa.timestamp("ms")),
    "instant": (
        lambda n: EPOCH.replace(tzinfo=dt.UTC) + dt.timedelta(microseconds=n),
        pa.timestamp("ns", "Asia/Tokyo"),
    ),
    "duration": (lambda n: dt.timedelta(seconds=n / 4), pa.duration("us")),
}


@st.composite
def mixed_tables(draw):
    """Rows as dicts, the same as an Arrow table, and labels."""
    rng, rows = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(20, 80))
    kinds = draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, unique=True))
    gaps = draw(st.sampled_from([0, 0.2]))
    columns = {
        kind: [
            None if rng.random() < gaps else KINDS[kind][0](n)
            for n in rng.integers(-9, 9, rows).tolist()
        ]
        for kind in kinds
    }
    table = pa.table({kind: pa.array(values, KINDS[kind][1]) for kind, values in columns.items()})
    dicts = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return dicts, table, rng.normal(size=rows)


def containers(dicts, table):
    chunked = pa.concat_tables([table[:1], table[1:1], table[1:11], table[11:]])
    plain, polars = pd.DataFrame(dicts), pl.from_arrow(chunked, rechunk=False)
    yield from (dicts, table, chunked, table.combine_chunks().to_batches()[0], polars, plain)
    yield from (plain.astype(object), plain.convert_dtypes(), table.to_pandas())
    yield table.to_pandas(types_mapper=pd.ArrowDtype)
    if "text" in plain:
        levels = ["unused", *sorted(plain["text"].dropna().unique(), reverse=True)]
        yield plain.astype({"text": pd.CategoricalDtype(levels, ordered=True)})
        yield plain.astype({"text": "string[python]"})
        yield polars.cast({"text": pl.Categorical})
        yield polars.cast({"text": pl.Enum(levels)})
        position = chunked.column_names.index("text")
        yield chunked.set_column(position, "text", chunked["text"].dictionary_encode())


@given(mixed_tables(), st.booleans())
def test_frames_and_rows(case, has_arrow):
    dicts, table, y = case
    model = fit(dicts, y, n_estimators=3)
    expected = model.predict(dicts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frames, "_has_arrow", lambda: has_arrow)
        for X in containers(dicts, table):
            np.testing.assert_array_equal(model.predict(X), expected)
            assert fit(X, y, n_estimators=3).fingerprint == model.fingerprint
            assert model.predict(X[3:4]) == expected[3]
            assert model.predict(X[:0]).shape == (0,)
    as_lists = [list(row.values()) for row in dicts]
    np.testing.assert_array_equal(hr.load(model.to_bytes()).predict(as_lists), expected)
    reversed_keys = [{"extra": [], **dict(reversed(row.items()))} for row in dicts]
    np.testing.assert_array_equal(model.predict(reversed_keys), expected)


def sparse_forms(X):
    csr = scipy.sparse.csr_array(X)
    yield from (csr, scipy.sparse.csc_matrix(X), scipy.sparse.coo_array(X))
    # Each entry as two halves, and so out of order too.
    twice = [
        np.tile(part, 2)
        for a, b in zip(csr.indptr, csr.indptr[1:], strict=False)
        for part in [np.arange(a, b)]
    ]
    order = np.concatenate(twice)
    yield scipy.sparse.csr_array((csr.data[order] / 2, csr.indices[order], csr.indptr * 2), X.shape)
    everything = scipy.sparse.csc_array(np.ones(X.shape))
    everything.data = X.T.ravel()
    yield everything


@given(
    problems(ANY_SIZE),
    all_params,
    st.sampled_from([0.02, 0.5]),
    st.sampled_from([{}, {"missing": 0}, {"categorical_features": [0]}]),
)
def test_dense_and_sparse(problem, params, density, reading):
    rng = np.random.default_rng(0)
    X = np.tile(problem.X.round(2), 8)
    X[rng.random(X.shape) > density] = 0
    params |= reading | {"objective": problem.objective}
    model = fit(X, problem.y, problem.weights, eval_set=[(X, problem.y)], **params)
    for same in sparse_forms(X) if len(X) < 1000 else [scipy.sparse.csr_array(X)]:
        np.testing.assert_array_equal(model.predict(same), model.predict(X))
        again = fit(same, problem.y, problem.weights, eval_set=[(same, problem.y)], **params)
        assert again.to_bytes() == model.to_bytes()


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_a_sparse_matrix_is_never_densified(method):
    rows, columns = 200_000, 100_000  # 160 GB if dense
    index = np.arange(rows)
    X = scipy.sparse.csr_array(
        (np.ones(rows), (index, np.where(index % 2, 7, index // 2))), (rows, columns)
    )
    model = fit(X, index % 2, n_estimators=1, learning_rate=1, tree_method=method)
    assert np.mean(np.abs(model.predict(X) - index % 2)) < 0.001


@pytest.mark.parametrize("dummies", [2, 200])
def test_a_frame_with_sparse_columns(dummies):
    rng = np.random.default_rng(0)
    dense = pd.get_dummies(rng.integers(dummies, size=500), prefix="is")
    rare = np.where(rng.random(500) < 0.1, rng.integers(1, 4, 500), 0)
    dense = dense.assign(id=rare * 2**60, gaps=np.where(rare, rare / 10, np.nan).astype("f4"))
    sparse = dense.astype({name: pd.SparseDtype(dtype) for name, dtype in dense.dtypes.items()})
    others = {"text": rng.choice(list("abc"), 500), "x": rng.random(500)}
    dense, sparse = dense.assign(**others), sparse.assign(**others)
    arguments = {"y": rng.random(500) + rare, "weights": rng.integers(3, size=500)}
    models = [
        fit(X, categorical_features=["id"], n_estimators=5, **arguments) for X in (dense, sparse)
    ]
    assert models[0].fingerprint == models[1].fingerprint
    np.testing.assert_array_equal(models[0].predict(sparse.iloc[:, ::-1]), models[0].predict(dense))


def test_a_dense_column_does_not_densify_the_sparse_ones():
    X = pd.get_dummies(np.arange(50_000) % 500, sparse=True, dtype=float).assign(x=1.5)
    assert peak_bytes(X, np.arange(50_000)) < 50_000 * 500


def test_a_damaged_sparse_matrix_is_refused():
    X = scipy.sparse.csr_array(np.eye(3))
    X.indices[1] = 10**6
    with pytest.raises(ValueError, match="damaged sparse matrix"):
        fit(X, [0, 1, 2])


@pytest.mark.parametrize(
    "hold",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).astype("Int32").mask(lambda frame: frame == 0),
        pl.DataFrame,
        lambda columns: pa.concat_tables([pa.table(columns)[:99], pa.table(columns)[99:]]),
    ],
)
def test_numeric_columns_are_not_copied(hold):
    rng = np.random.default_rng(0)
    X, y = (
        hold({f"x{i}": rng.integers(99, size=50_000, dtype="i4") for i in range(40)}),
        rng.random(50_000),
    )
    assert peak_bytes(X, y) < 50_000 * 40 * 4 / 4
