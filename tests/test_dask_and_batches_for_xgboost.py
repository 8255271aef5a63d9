"""In `hedgerow.xgboost`, rows in batches or on a cluster give the booster of one DMatrix."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from hedgerow import xgboost as xgb
from hedgerow.xgboost import dask as dxgb

rng = np.random.default_rng(0)
X = np.where(rng.random((600, 3)) < 0.1, -9, rng.normal(size=(600, 3)))
y = X[:, 0].clip(-2) + rng.normal(size=600)
CLASS, QID = np.digitize(y, [-1, 1]), np.arange(600) // 20
WEIGHT = rng.integers(0, 3, 600) / 2
FRAME = pd.DataFrame({"a": X[:, 0], "c": pd.Categorical.from_codes((QID + CLASS) % 5, [*"edcba"])})
CASES = {
    "weights": ({"subsample": 0.7}, {"data": X, "label": y, "weight": WEIGHT}),
    "frame": ({"objective": "multi:softprob", "num_class": 3}, {"data": FRAME, "label": CLASS}),
    "margins": (
        {"objective": "binary:logistic", "scale_pos_weight": 3, "eval_metric": ["auc", "error"]},
        {"data": X, "label": y > 0, "base_margin": X[:, 1] / 9},
    ),
    "ranking": ({"objective": "rank:ndcg"}, {"data": X, "label": CLASS, "qid": QID}),
    "survival": (
        {"objective": "survival:aft"},
        {"data": X, "label_lower_bound": np.exp(y), "label_upper_bound": np.exp(y) + CLASS},
    ),
}
LOCAL = {
    "sparse": ({}, {"data": sparse.csr_matrix(X.clip(0)), "label": np.c_[y, -y]}),
    "codes": ({}, {"data": np.c_[QID % 7, y], "label": y * (QID % 7)}),
}


class Batches(xgb.DataIter):
    def __init__(self, info, cache_prefix=None, ends=(0, 130, 130, 410, 600), **same):
        self.info, self.ends, self.same, self.done = info, ends, same, 0
        super().__init__(cache_prefix=cache_prefix)

    def reset(self):
        self.done = 0

    def next(self, input_data):
        if self.done + 1 == len(self.ends):
            return False
        rows = slice(*self.ends[self.done :][:2])
        input_data(**{name: values[rows] for name, values in self.info.items()}, **self.same)
        self.done += 1
        return True


def fit(params, data, other, **options):
    log = {}
    evals = [(other, "other")]
    return xgb.train(params, data, 3, evals, evals_result=log, verbose_eval=False, **options), log


def assert_same(found, expected):
    assert found.get_dump(with_stats=True) == expected.get_dump(with_stats=True)
    assert (found.attributes(), found.save_config()) == (
        expected.attributes(),
        expected.save_config(),
    )


@pytest.mark.parametrize("case", CASES | LOCAL)
def test_batches(case, tmp_path):
    params, info = (CASES | LOCAL)[case]
    same = {"feature_types": ["c", "q"]} if case == "codes" else {}
    whole = xgb.DMatrix(**info, **same, missing=-9)
    data = xgb.ExtMemQuantileDMatrix(Batches(info, str(tmp_path / "cache"), **same), missing=-9)
    other = xgb.QuantileDMatrix(Batches(info, **same), missing=-9, ref=data)
    (found, log), (expected, expected_log) = fit(params, data, other), fit(params, whole, whole)
    assert_same(found, expected)
    assert (log, found.eval(other)) == (expected_log, expected.eval(whole))
    for options in ({}, {"pred_leaf": True}, {"pred_contribs": True}):
        assert_array_equal(found.predict(data, **options), expected.predict(whole, **options))
    assert_array_equal(data.get_quantile_cut()[1], whole.get_quantile_cut()[1])
    assert data.num_nonmissing() == whole.num_nonmissing()
    found, expected = (fit(params, d, d, xgb_model=found)[0] for d in (data, whole))
    assert_same(found, expected)


def test_batches_may_each_have_their_own_levels():
    class Own(Batches):
        def next(self, input_data):
            return super().next(
                lambda data, label: input_data(data=data.astype("category"), label=label)
            )

    frame = pd.DataFrame({"c": -QID})
    data, whole = xgb.DMatrix(Own({"data": frame, "label": y})), frame.astype("category")
    assert_same(xgb.train({}, data), xgb.train({}, xgb.DMatrix(whole, y)))


def test_what_batches_refuse(tmp_path):
    data = xgb.QuantileDMatrix(batches := Batches({"data": X, "label": y}))
    with pytest.raises(xgb.XGBoostError, match="need the whole table"):
        xgb.train({"tree_method": "exact"}, data)
    with pytest.raises(xgb.XGBoostError, match="cv on"):
        xgb.cv({}, data)
    with pytest.raises(xgb.XGBoostError, match="not a directory"):
        xgb.DMatrix(Batches(batches.info, str(tmp_path / "absent/cache")))
    booster, batches.info["data"] = xgb.train({}, data), -X
    with pytest.raises(xgb.XGBoostError, match="batches have changed"):
        booster.predict(data)


def spread(values):
    if isinstance(values, pd.DataFrame):
        return dd.from_pandas(values, 3)
    return da.from_array(values, (200, *values.shape[1:]))


@pytest.mark.parametrize("case", CASES)
def test_a_cluster(case, client):
    params, info = CASES[case]
    whole = xgb.DMatrix(**info, missing=-9)
    data = dxgb.DaskQuantileDMatrix(client, **{n: spread(v) for n, v in info.items()}, missing=-9)
    earlier = xgb.train(params, whole, 1, [(whole, "w")]) if case == "weights" else None
    options = {"xgb_model": earlier, "early_stopping_rounds": 2}
    options["callbacks"] = [xgb.callback.LearningRateScheduler([0.1] * 3)] * (case == "frame")
    output = dxgb.train(client, params, data, 3, evals=[(data, "other")], **options)
    expected, log = fit(params, whole, whole, **options)
    assert_same(output["booster"], expected)
    assert output["history"] == log
    asked = {"pred_contribs": case == "frame"}
    found = dxgb.predict(client, output, data, **asked).compute()
    assert_array_equal(found, expected.predict(whole, **asked), strict=True)


def test_estimators_on_a_cluster(client):
    options = {"n_estimators": 40, "learning_rate": 1, "early_stopping_rounds": 2}
    local = xgb.XGBClassifier(**options).fit(FRAME, CLASS, eval_set=[(FRAME, CLASS[::-1])])
    frame, model = spread(FRAME), dxgb.DaskXGBClassifier(**options)
    model.client = client
    model.fit(frame, spread(CLASS), eval_set=[(frame, spread(CLASS[::-1]))])
    assert model.evals_result() == local.evals_result()
    assert model.get_booster().num_boosted_rounds() == local.best_iteration + 3 < 40
    model = pickle.loads(pickle.dumps(model))
    assert_array_equal(model.predict(frame).compute(), local.predict(FRAME))
    assert_array_equal(model.predict_proba(frame).compute(), local.predict_proba(FRAME))
    found = dxgb.inplace_predict(client, model.get_booster(), frame, predict_type="margin")
    assert_array_equal(
        found.compute(), local.get_booster().inplace_predict(FRAME, (0, 0), "margin")
    )


@pytest.mark.parametrize("name", ["XGBRFRegressor", "XGBRanker"])
def test_other_estimators_on_a_cluster(name, client):
    frame = FRAME.assign(qid=QID)
    local = getattr(xgb, name)(n_estimators=2).fit(frame, CLASS)
    model = getattr(dxgb, f"Dask{name}")(n_estimators=2).fit(spread(frame), spread(CLASS))
    assert_same(model.get_booster(), local.get_booster())
    assert_array_equal(model.apply(spread(frame)).compute(), local.apply(frame))


def test_what_a_cluster_refuses(client):
    data = dxgb.DaskDMatrix(client, spread(X), spread(y))
    with pytest.raises(xgb.XGBoostError, match="own objective or metric"):
        dxgb.train(client, {}, data, custom_metric=print)
    with pytest.raises(xgb.XGBoostError, match="'approx' needs all the rows"):
        dxgb.train(client, {"tree_method": "approx"}, data)
    with pytest.raises(TypeError, match="expected a DMatrix"):
        xgb.train({}, data)
