"""LambdaMART, and the reading of queries."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost as xgb
from helpers import run_python
from sklearn.metrics import ndcg_score

import hedgerow as hr

ROWS = 600
RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 6, (ROWS, 3)) * 1.0
GRADES = np.digitize(X[:, 0] - X[:, 1] + RANDOM.normal(size=ROWS), [0.5, 2, 3.5])
CLICKS = (GRADES > 0) * 1
QID = np.arange(ROWS) // 12
OFFSETS = RANDOM.normal(size=ROWS)
FRAME = pd.DataFrame(X, columns=list("abc"))
every_objective = pytest.mark.parametrize("name", ["ndcg", "map", "pairwise"])


def ranker(**params):
    return hr.Ranker(**{"n_estimators": 3, "max_depth": 2} | params)


@every_objective
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"lambdarank_num_pair_per_sample": 3},
        {"lambdarank_normalization": False},
        {"lambdarank_score_normalization": False},
        {"ndcg_exp_gain": False},
        {"lambdarank_unbiased": True},
    ],
    ids=str,
)
def test_the_first_trees_are_xgboosts(name, params):
    y = CLICKS if name == "map" or "lambdarank_unbiased" in params else GRADES
    matrix = xgb.DMatrix(X, y, qid=QID, base_margin=OFFSETS)
    settings = {"objective": f"rank:{name}", "max_depth": 2, "nthread": 1, **params}
    expected = xgb.train(settings, matrix, 3).predict(matrix)
    ours = ranker(objective=name, **params).fit(X, y, qid=QID, offset=OFFSETS)
    np.testing.assert_allclose(ours.predict(X, offset=OFFSETS), expected, atol=1e-5)


def metric_of(name, y):
    """Of one query's labels, in ranked order."""
    ranks = np.arange(1, len(y) + 1)
    if name == "map":
        return np.sum(y * np.cumsum(y) / ranks) / y.sum()
    return np.sum((2**y - 1) / np.log2(ranks + 1)) / np.sum(
        (2 ** np.sort(y)[::-1] - 1) / np.log2(ranks + 1)
    )


@every_objective
def test_a_pair_weighs_as_much_as_swapping_it_changes_the_metric(name):
    y, g, h = CLICKS if name == "map" else GRADES, np.zeros(ROWS), np.zeros(ROWS)
    for query in range(QID.max() + 1):
        rows = 12 * query + np.argsort(-OFFSETS[query == QID])
        for i, j in np.argwhere(y[rows, None] > y[rows]):
            swapped = y[rows]
            swapped[[i, j]] = swapped[[j, i]]
            change = abs(metric_of(name, swapped) - metric_of(name, y[rows]))
            weight = (1 + query % 3) * (1 if name == "pairwise" else change)
            wrong = 1 / (1 + np.exp(OFFSETS[rows[i]] - OFFSETS[rows[j]]))
            g[rows[[i, j]]] += [-weight * wrong, weight * wrong]
            h[rows[[i, j]]] += 2 * weight * wrong * (1 - wrong)
    plain = {"lambdarank_normalization": False, "lambdarank_score_normalization": False}
    side = X[:, 0] > 2
    ours = ranker(objective=name, n_estimators=1, learning_rate=1, **plain)
    ours.fit(side[:, None], y, 1 + QID % 3, qid=QID, offset=OFFSETS)
    expected = -g[side].sum() / (h[side].sum() + 1)
    assert ours.predict([[True]], offset=[0.0]) == pytest.approx([expected], rel=1e-6)


@pytest.mark.parametrize(
    "qid",
    [
        2**62 - QID,
        QID / 7,
        [f"q{i}" for i in QID],
        [uuid.UUID(int=int(i)) for i in QID],
        pd.Categorical(-QID),
        pd.array(2**62 + QID, dtype="Int64"),
        QID.astype("datetime64[s]"),
        pd.Series([int(i) // 2 if i % 2 else str(i // 2) for i in QID]),
    ],
)
def test_qid_may_be_of_any_type_and_may_be_a_column(qid):
    expected = ranker().fit(X, GRADES, qid=QID).predict(X)
    np.testing.assert_array_equal(ranker().fit(X, GRADES, qid=qid).predict(X), expected)
    by_name = ranker().fit(FRAME.assign(q=qid), GRADES, qid="q")
    for table in FRAME, FRAME.assign(q=qid):
        np.testing.assert_array_equal(by_name.predict(table), expected)


@every_objective
@pytest.mark.parametrize("method", ["topk", "mean"])
def test_queries_may_be_interleaved(name, method):
    models = [
        ranker(objective=name, lambdarank_pair_method=method).fit(
            X[rows], CLICKS[rows], qid=QID[rows]
        )
        for rows in (np.arange(ROWS), np.argsort(np.arange(ROWS) % 12, kind="stable"))
    ]
    assert models[0].model_.fingerprint == models[1].model_.fingerprint


@every_objective
@pytest.mark.parametrize(
    "params", [{}, {"lambdarank_pair_method": "mean"}, {"lambdarank_unbiased": True}], ids=str
)
def test_a_model_ranks_well_on_any_threads_and_survives_saving(name, params):
    rows = np.random.default_rng(1).integers(0, ROWS, 20_000)
    data = hr.Dataset(X[rows], CLICKS[rows], qid=np.arange(20_000) % 1500)
    one, many = (
        hr.train(data, objective=name, n_estimators=3, eval_set=[data], n_jobs=n_jobs, **params)
        for n_jobs in (1, 4)
    )
    assert one.to_bytes() == many.to_bytes()
    loaded = hr.Ranker.load(one.to_bytes())
    np.testing.assert_array_equal(loaded.predict(X), one.predict(X))
    assert loaded.score(X, CLICKS, qid=QID) > 0.95


@every_objective
@pytest.mark.parametrize("size", [800, 1e40])
@pytest.mark.parametrize("is_unbiased", [False, True])
@pytest.mark.filterwarnings("ignore:no split can pass")
def test_extreme_margins_stay_finite(name, size, is_unbiased):
    ours = ranker(objective=name, lambdarank_unbiased=is_unbiased)
    ours.fit(X, CLICKS, qid=QID, offset=size * OFFSETS)
    assert np.isfinite(hr.load(ours.model_.to_bytes()).predict(X, offset=OFFSETS)).all()


def test_debiasing_discounts_a_feature_that_only_tells_the_position():
    random, position = np.random.default_rng(2), np.arange(20_000) % 10
    quality = random.random(20_000)
    clicks = random.random(20_000) < quality / (1 + position)
    data = hr.Dataset(np.c_[quality, position], clicks, qid=np.arange(20_000) // 10)

    def lead_of_the_top(**params):
        model = hr.train(data, objective="ndcg", n_estimators=30, max_depth=2, **params)
        top, bottom, good, bad = model.predict([[0.5, 0], [0.5, 9], [0.9, 4], [0.1, 4]])
        assert good > bad
        return (top - bottom) / (good - bad)

    assert lead_of_the_top(lambdarank_unbiased=True) < 0.75 * lead_of_the_top()


def test_the_score_is_scikit_learns_ndcg():
    features = X + RANDOM.normal(size=X.shape)
    ours = ranker(n_estimators=60, max_depth=4).fit(X + OFFSETS[:, None], GRADES, qid=QID)
    # Our ties keep the order of the rows.
    scores = (ours.predict(features) - 1e-12 * np.arange(ROWS)).reshape(-1, 12)
    expected = ndcg_score(2 ** GRADES.reshape(-1, 12) - 1, scores, sample_weight=np.arange(1, 51))
    assert ours.score(features, GRADES, QID + 1, qid=QID) == pytest.approx(expected)


def test_the_score_takes_an_offset():
    ours = ranker().fit(X, GRADES, qid=QID, offset=OFFSETS)
    assert ours.score(X, GRADES, qid=QID, offset=1e3 * GRADES) == pytest.approx(1)


@pytest.mark.parametrize("eval_qid", [[QID], np.array([QID])], ids=["list", "array"])
def test_validation_sets_take_their_queries_from_eval_qid_or_the_column(eval_qid):
    listed = ranker().fit(X, GRADES, qid=QID, eval_set=[(X, GRADES)], eval_qid=eval_qid)
    table = FRAME.assign(q=QID)
    named = ranker().fit(table, GRADES, qid="q", eval_set=[(table, GRADES)])
    assert listed.model_.history == named.model_.history
    assert named.model_.history[0]["ndcg@32"][-1] == named.score(table, GRADES)


def with_bad(values, bad):
    return np.where(np.arange(ROWS) == 7, bad, values)


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({}, {"qid": None}, "needs qid"),
        ({}, {"qid": "q"}, "no column of that name"),
        ({}, {"qid": with_bad(QID, np.nan)}, "qid is nan in row 7"),
        ({}, {"qid": pd.Series([[i] for i in QID])}, "qid cannot hold a list"),
        ({}, {"y": with_bad(GRADES, -1)}, "row 7; relevance cannot be negative"),
        ({}, {"y": with_bad(GRADES, 32)}, "row 7; .* ndcg_exp_gain=False"),
        ({"objective": "map"}, {"y": with_bad(CLICKS, 2)}, "row 7; map needs"),
        ({}, {"sample_weight": with_bad(1, 2)}, "row 7; .* share one weight"),
        ({}, {"eval_set": [(X, GRADES)]}, "needs a qid"),
        ({"objective": "poisson"}, {}, "does not rank"),
        ({"lambdarank_bias_norm": 2}, {}, "no effect without lambdarank_unbiased"),
    ],
)
def test_a_mistake_is_explained(params, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ranker(**params).fit(X, **{"y": GRADES, "qid": QID} | arguments)


def test_many_sampled_pairs_need_no_memory():
    code = """
        import resource, hedgerow as hr
        def peak(pairs):
            data = hr.Dataset([[0], [1]], [0, 1], qid=[0, 0])
            hr.train(data, objective=hr.objectives.NDCG("mean", pairs), n_estimators=1)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        before = peak(1)
        print(peak(10**7) / before)
    """
    assert float(run_python(code)) < 1.2


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("hold", [pd.DataFrame, pl.from_pandas, pa.table])
def test_queries_that_are_nanoseconds_apart_stay_apart(hold, zone):
    times = pd.Timestamp("2026-01-01", tz=zone) + pd.to_timedelta(QID, "ns")
    frame, expected = hold(FRAME.assign(at=times)), ranker().fit(FRAME, GRADES, qid=QID).model_
    for data in (
        hr.Dataset(frame, GRADES, qid="at"),
        hr.Dataset(FRAME, GRADES, qid=frame["at"]),
        hr.Dataset.from_batches([(frame, GRADES)], qid="at"),
    ):
        model = hr.train(data, objective="ndcg", n_estimators=3, max_depth=2)
        assert model.fingerprint == expected.fingerprint
