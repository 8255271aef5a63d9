"""A data set that is read in batches gives the model of the whole table."""

import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
import pytest
import scipy.sparse
from helpers import run_python
from hypothesis import given, settings
from partitions import cut, fields, fits, table

import hedgerow as hr


def same(a, b):
    return a.to_bytes() == b.to_bytes()


def both(whole, shares=(0.2, 0.7), **options):
    return hr.Dataset(**whole), hr.Dataset.from_batches(cut(whole, shares), **options)


@settings(max_examples=settings().max_examples // 2)
@given(fits())
def test_batches_give_the_same_model_and_scores(fit):
    params, sets, shares = fit
    training, validation = (both(whole, shares) for whole in sets)
    assert same(
        *(hr.train(a, eval_set=[b], **params) for a, b in zip(training, validation, strict=True))
    )


@pytest.mark.parametrize("is_cached", [False, True])
def test_cuts_from_a_sample_are_the_same_and_files_leave_no_trace(tmp_path, is_cached):
    whole = fields(70_000, "squared_error", is_weighted=True)
    whole["X"].loc[69_999, "few"] = 9  # which the sample misses
    local, batched = both(whole, cache_dir=tmp_path if is_cached else None)
    assert same(hr.train(local, n_estimators=3), hr.train(batched, n_estimators=3))
    assert not list(tmp_path.iterdir())


def test_parquet_files_with_named_columns(tmp_path):
    X, signal = table(900)
    rng = np.random.default_rng(0)
    frame = X.assign(late=signal > 1, weight=rng.random(900), exposure=rng.random(900))
    for number, start in enumerate(range(0, 900, 300)):
        part = pa.Table.from_pandas(frame[start:][:300], preserve_index=False)
        pa.parquet.write_table(part, tmp_path / f"{number}.parquet", row_group_size=128)
    names = {"y": "late", "sample_weight": "weight", "offset": "exposure"}
    batched = hr.Dataset.from_batches(pa.dataset.dataset(tmp_path), **names)
    features = frame.drop(columns=["late", "weight"])
    local = hr.Dataset(features, frame["late"], sample_weight=frame["weight"], offset="exposure")
    assert same(
        *(hr.train(data, objective="logistic", n_estimators=4) for data in (local, batched))
    )


def test_sparse_batches():
    X = scipy.sparse.random(3000, 200, 0.02, "csr", random_state=0)
    datasets = both({"X": X, "y": X @ np.arange(200.0)})
    assert same(*(hr.train(data, n_estimators=4) for data in datasets))


def test_continuing_cv_and_auto():
    whole = fields(600, "squared_error")
    whole["X"] = whole["X"].drop(columns="city")  # whose target statistics need a whole table
    local, batched = both(whole)
    first = hr.train(local, n_estimators=3)
    assert same(
        *(hr.train(d, init_model=first, eval_set=[d], n_estimators=2) for d in (local, batched))
    )
    np.testing.assert_array_equal(
        *(hr.cv(d, folds=3, n_estimators=3).oof for d in (local, batched))
    )
    assert same(*(hr.train(data, n_estimators="auto") for data in (local, batched)))


def test_only_one_batch_is_held_and_its_arrays_may_be_reused():
    rng, alive, most = np.random.default_rng(0), weakref.WeakValueDictionary(), []
    X, y, labels = rng.normal(size=(800, 4)), rng.normal(size=800), np.empty(100)

    def source():
        for start in range(0, 800, 100):
            most.append(len(alive))
            alive[start] = part = X[start:][:100].copy()
            labels[:] = y[start:][:100]
            yield part, labels

    batched = hr.train(hr.Dataset.from_batches(source), n_estimators=2)
    assert same(batched, hr.train(hr.Dataset(X, y), n_estimators=2))
    assert max(most) <= 1


def test_batches_may_differ_in_column_order_and_in_the_type_of_gaps():
    X, y = table(300)
    first = X[:50].assign(plan=np.nan)
    batches = [(first, y[:50]), (X[50:][X.columns[::-1]], y[50:])]
    assert same(
        *(hr.train(d, n_estimators=3) for d in (hr.Dataset(X, y), hr.Dataset.from_batches(batches)))
    )


def test_rows_of_no_weight_need_no_label():
    whole = fields(90, "squared_error", is_weighted=True)
    whole["y"][whole["sample_weight"] == 0] = np.nan
    assert same(*(hr.train(data, n_estimators=2) for data in both(whole)))


def test_a_validation_set_finds_the_offset_column_that_training_named():
    whole = fields(90, "squared_error", is_weighted=True)
    data = hr.Dataset(**whole, offset="x")
    assert same(*(hr.train(data, eval_set=[other], n_estimators=2) for other in both(whole)))


ONE, LABELS = pd.DataFrame({"a": [1.0, 2.0]}), [0.0, 1.0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (iter([(ONE, LABELS)]), "read several times"),
        (ONE, "read several times"),
        ([], "no rows"),
        ([ONE], "no labels"),
        ([{"X": ONE, "label": LABELS}], "it needs X"),
        ([(ONE, LABELS), (ONE, LABELS, LABELS)], "only some batches have.*sample_weight"),
        ([(ONE, LABELS), (ONE.assign(b=1), LABELS)], r"only some have \['b'\]"),
        ([(ONE, LABELS), (ONE.assign(a=["x", "y"]), LABELS)], "column 'a' of X cannot be read"),
        ([(ONE, LABELS), (ONE.astype("category"), LABELS)], "a category of numbers in another"),
        ([(ONE, LABELS), (ONE, [0.0, np.nan])], "y is nan in row 3"),
        ([(np.eye(2), LABELS), (scipy.sparse.eye(2), LABELS)], "all dense, or all sparse"),
    ],
)
def test_bad_sources_are_refused(source, message):
    with pytest.raises((TypeError, ValueError), match=message):
        hr.train(hr.Dataset.from_batches(source))


@pytest.mark.parametrize("later", [slice(1, None), slice(None, -1), slice(None, None, -1)])
def test_a_source_that_changes_is_refused(later):
    batches = cut(fields(90, "squared_error"), [0.3, 0.6])
    data = hr.Dataset.from_batches(batches)
    batches[:] = batches[later]
    with pytest.raises(ValueError, match="same rows in the same order"):
        hr.train(data)


@pytest.mark.parametrize(
    "params",
    [
        {"tree_method": "exact"},
        {"tree_method": "approx"},
        {"rate_drop": 0.1},
        {"target_statistics": True},
    ],
)
def test_settings_that_need_the_whole_table_are_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))}.*whole table"):
        hr.train(both(fields(60, "squared_error"))[1], **params)


def test_a_file_that_cannot_be_written_is_an_error_and_leaves_nothing(tmp_path):
    pytest.importorskip("resource")
    printed = run_python(f"""
        import resource, numpy as np, hedgerow as hr
        X = np.random.default_rng(0).normal(size=(100_000, 3))
        data = hr.Dataset.from_batches([(X, X[:, 0])], cache_dir={str(tmp_path)!r})
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        try:
            hr.train(data)
        except OSError as error:
            print(error)
    """)
    assert f"cannot write bins to cache_dir {tmp_path}" in printed
    assert not list(tmp_path.iterdir())
