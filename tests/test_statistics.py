"""Target statistics: in training, and in a model that holds them."""

import itertools
import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost as xgb
from helpers import fit, saved
from hypothesis import given, settings
from hypothesis import strategies as st

import hedgerow as hr
from hedgerow.data.rows import Rows
from hedgerow.data.statistics import Statistician
from hedgerow.inputs.labels import Vector
from hedgerow.objectives import SquaredError
from hedgerow.task import Task

SINGLES = {"n_estimators": 8, "max_depth": 3, "target_statistics": True}
PAIRS = SINGLES | {"pair_statistics": [("shop", "item")]}


def shopping(rows, seed):
    """The target depends on the shop, on the shop and the item together, and on the price."""
    effects, rng = np.random.default_rng(0).normal(size=(12, 13)), np.random.default_rng(seed)
    shop, item, price = rng.integers(12, size=rows), rng.integers(12, size=rows), rng.random(rows)
    X = pd.DataFrame({"shop": shop.astype(str), "price": price, "item": item.astype(str)})
    X.loc[shop == 0, "shop"] = None
    return X, effects[shop, 12] + effects[shop, item] + price + 0.1 * rng.normal(size=rows)


X, Y = shopping(1500, 1)
NEW, NEW_Y = shopping(300, 2)
ODD = NEW.assign(item=NEW.item.where(NEW.index % 7 > 0, "unheard of"))


@pytest.fixture(scope="module")
def singles():
    return fit(X, Y, **SINGLES)


@pytest.fixture(scope="module")
def paired():
    return fit(X, Y, **PAIRS)


def means(codes, y, weights=None):
    rows = Rows(Vector("y", y), y, weights, None, None)
    return Statistician(Task(SquaredError()), rows, 1e-6, 0).look_up([codes]).by_row


@given(st.integers(0, 2**32))
@settings(max_examples=settings().max_examples // 5)
def test_no_row_sees_its_own_label_or_a_held_out_one(seed):
    rng = np.random.default_rng(seed)
    codes, y = rng.integers(30, size=200), rng.normal(size=200)
    weights, row, other = np.ones(200), 0, np.flatnonzero(codes != codes[0])[0]
    weights[-20:] = 0
    swapped = y.copy()  # a swap leaves the overall mean alone
    swapped[[row, other]], swapped[-20:] = y[[other, row]], 100
    before, after = means(codes, y, weights), means(codes, swapped, weights)
    np.testing.assert_allclose(after[:, row], before[:, row], atol=1e-5)
    assert not np.allclose(after, before)


def test_a_column_of_identifiers_teaches_nothing():
    ids = pd.DataFrame({"id": np.arange(500).astype(str)})
    assert np.ptp(fit(ids, Y[:500], **SINGLES).predict(ids)) == 0


def test_the_model_holds_smoothed_means_and_counts(singles):
    lookup = saved(singles)["statistics"][1]
    assert (lookup["columns"], lookup["codes"]) == ([2], [list(range(1, 13))])
    centred = pd.Series(Y - Y.mean())
    groups = (centred / centred.abs().mean()).groupby(X.item)
    expected = [groups.sum() / (groups.size() + 5), groups.size()]
    np.testing.assert_allclose(lookup["values"], expected, rtol=1e-5)


def test_pairs_find_what_shallow_trees_on_columns_miss(singles):
    picked = fit(X, Y, **SINGLES, pair_statistics=True)
    assert np.std(picked.predict(NEW) - NEW_Y) < 0.6 * np.std(singles.predict(NEW) - NEW_Y)


def test_one_row_one_score(paired):
    scores = paired.predict(ODD).tolist()
    assert [paired.predict_row(row) for row in ODD.to_dict("records")] == scores
    assert paired.predict(ODD[:5]).tolist() == scores[:5]
    assert paired.predict(ODD[["item", "shop", "price"]]).tolist() == scores
    for copy in (hr.load(paired.to_bytes()), pickle.loads(pickle.dumps(paired))):
        assert (copy.predict(ODD).tolist(), copy.fingerprint) == (scores, paired.fingerprint)


def test_sparse_tables_and_a_marker_that_equals_a_count():
    codes = np.random.default_rng(0).integers(40, size=(200, 2)).astype(float)
    params = SINGLES | {"categorical_features": [0, 1], "pair_statistics": True, "missing": 4}
    model = fit(codes, Y[:200], **params)
    assert fit(scipy.sparse.csr_array(codes), Y[:200], **params).fingerprint == model.fingerprint
    blanked = np.where(codes == 4, np.nan, codes)
    unmarked = fit(blanked, Y[:200], **params | {"missing": None}).predict(blanked)
    np.testing.assert_array_equal(model.predict(scipy.sparse.csr_array(codes)), unmarked)


@pytest.mark.parametrize(
    "more", [{}, {"tree_method": "exact"}, {"tree_method": "approx"}, {"rate_drop": 0.3}]
)
def test_a_validation_set_is_judged_as_it_is_scored(more):
    weights = np.arange(len(Y)) % 3
    model = fit(X, Y, weights, **PAIRS, **more, eval_set=[(ODD, NEW_Y)])
    error = np.sqrt(np.mean((model.predict(ODD) - NEW_Y) ** 2))
    assert model.history[0]["rmse"][-1] == pytest.approx(error)
    kept = weights > 0
    assert fit(X[kept], Y[kept], weights[kept], **model.params).fingerprint == model.fingerprint


def test_each_fold_has_its_own_statistics():
    folds = [(np.arange(1000), np.arange(1000, 1500))]
    spoilt = np.r_[Y[:1000], -Y[1000:]]
    first, second = (hr.cv(hr.Dataset(X, y), folds=folds, **PAIRS) for y in (Y, spoilt))
    assert saved(first.models[0])["statistics"] == saved(second.models[0])["statistics"]


def test_scale_does_not_matter(paired):
    scaled = fit(X, Y * 2.0**-160, **PAIRS)
    np.testing.assert_allclose(scaled.predict(NEW) * 2.0**160, paired.predict(NEW), atol=1e-9)


def test_a_column_and_its_statistics_are_one_player(singles):
    background, row = ODD[:20], ODD.iloc[21]

    def worth(known):
        return singles.predict(background.assign(**{name: row[name] for name in known})).mean()

    orders = [*itertools.permutations(X)]
    expected = [
        sum(worth(o[: o.index(name) + 1]) - worth(o[: o.index(name)]) for o in orders) / len(orders)
        for name in X
    ]
    found = singles.explain(ODD[21:22], background=background).values[0]
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_columns_of_a_pair_share_its_credit():
    model = fit(X, Y, n_estimators=1, max_depth=1, pair_statistics=[("item", "shop")])
    assert model.tree_table()["feature"][0] == ("shop", "item")
    explanation = model.explain(ODD, interactions=True)
    half = (model.predict(ODD) - explanation.base_values) / 2
    np.testing.assert_allclose(explanation.values, np.c_[half, 0 * half, half])
    np.testing.assert_allclose(explanation.interactions[:, 0, 2], half / 2)
    assert model.importance("count") == {"shop": 0.5, "price": 0, "item": 0.5}
    grid = model.partial_dependence({"shop": ["3"], "item": ["5"]}).values
    assert grid.item() == pytest.approx(model.predict_row(["3", 0.0, "5"]))


def test_explanations_add_up_and_trees_are_drawn(paired):
    explanation = paired.explain(ODD, interactions=True)
    total = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(total, paired.predict(ODD))
    np.testing.assert_allclose(explanation.interactions.sum(axis=2), explanation.values, atol=1e-12)
    np.testing.assert_array_equal(paired.explain_row(ODD.iloc[0]).values, explanation.values[0])
    axes = hr.plot.tree(paired)
    assert any("shop × item" in text.get_text() for text in axes.texts)
    pytest.importorskip("matplotlib.pyplot").close(axes.figure)


def test_a_column_exports_as_sets_of_levels_and_a_pair_is_refused(singles, paired, tmp_path):
    table = singles.tree_table()
    assert all(levels is not None for levels in table["levels"][table["feature"] == "shop"])
    singles.export(path := tmp_path / "m.json", format="xgboost")
    frame = NEW.astype({"shop": "category", "item": "category", "price": np.float32})
    found = xgb.Booster(model_file=path).inplace_predict(frame)
    np.testing.assert_allclose(found, singles.predict(frame), atol=1e-5)
    for format in ("xgboost", "onnx"):
        with pytest.raises(ValueError, match="pair_statistics=False"):
            paired.export(path, format=format)


def test_constraints_follow_a_column_to_its_statistics():
    model = fit(X, Y, **SINGLES, monotone_constraints={"price": -1})
    assert (model.predict(NEW.assign(price=0.1)) >= model.predict(NEW.assign(price=0.9))).all()
    model = fit(X, Y, **SINGLES, interaction_constraints=[["item", "price"]])
    assert not model.explain(NEW, interactions=True).interactions[:, 0, 1:].any()
    model = fit(X, Y, **PAIRS, feature_weights={"shop": 0}, colsample_bynode=0.9)
    assert model.importance()["shop"] == 0


def test_going_on_and_refitting_keep_the_statistics(paired):
    data = hr.Dataset(NEW, NEW_Y + 3)
    longer = hr.train(data, init_model=paired, n_estimators=20, eval_set=[data])
    np.testing.assert_array_equal(longer.predict(ODD, rounds=8), paired.predict(ODD))
    for model in (longer, hr.refit(paired, data)):
        assert np.mean(model.predict(NEW) - NEW_Y) == pytest.approx(3, abs=0.1)


def visits(seed, kind):
    """Every shop has the same number of rows in each table, so counts tell nothing."""
    rng, shop = np.random.default_rng(seed), np.arange(600) % 150
    y = np.sin(shop) + rng.normal(size=600)
    labels = {"squared_error": y, "logistic": y > 0, "softmax": np.digitize(y, [-0.5, 0.5])}[kind]
    return pd.DataFrame({"shop": shop.astype(str), "y": labels, "weight": 0.1 + rng.random(600)})


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "squared_error", "blend": [{"weight": 0.5, "statistic_smoothing": 2}]},
        {"objective": "logistic", "class_weight": "balanced"},
        {"objective": "softmax"},
    ],
)
def test_refit_refuses_the_rows_that_the_statistics_came_from(params):
    def dataset(table):
        return hr.Dataset(table[["shop"]], table.y, sample_weight=table.weight)

    old, new = (visits(seed, params["objective"]) for seed in (0, 1))
    model = hr.load(hr.train(dataset(old), **SINGLES, **params).to_bytes())
    for table in (old, old[::-1], old[:530], pd.concat([new[:70], old])):
        with pytest.raises(ValueError, match="refit on rows that it has not seen"):
            hr.refit(model, dataset(table))
    assert hr.refit(model, dataset(new)).n_rounds == 8


@pytest.mark.parametrize("label", [lambda row: row % 150 % 7, lambda row: row < 150])
def test_refit_takes_rows_whose_sums_any_table_would_repeat(label):
    """Labels that follow from the level, and one winner in each level."""
    data = hr.Dataset(visits(0, "logistic")[["shop"]], label(np.arange(600)) * 1.0)
    assert hr.refit(hr.train(data, **SINGLES), data).n_rounds == 8


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"target_statistics": ["price"]}, "'price', which is not a category"),
        ({"target_statistics": ["shops"]}, "did you mean 'shop'"),
        ({"pair_statistics": [("shop", "shop")]}, "with itself"),
        ({"pair_statistics": [("shop",)]}, "list of pairs"),
        ({"pair_statistics": True, "monotone_constraints": {"price": 1}}, "cannot be used with"),
        ({"statistic_smoothing": 3}, "no effect without target_statistics"),
    ],
)
def test_bad_settings(params, message):
    with pytest.raises(ValueError, match=message):
        fit(X, Y, **params)


@pytest.mark.parametrize(
    "damage",
    [
        *({"columns": columns} for columns in ([], [1], [9], [0, 2], [0, 1, 2])),
        *({"codes": codes} for codes in ([], [[1]], [[1] * 12])),
        *({"values": values} for values in ([[1.0]], [[math.pow(10, 300)] * 12] * 2, [])),
    ],
)
def test_damaged_statistics_are_refused(paired, damage):
    file = saved(paired)
    file["statistics"][0] |= damage
    with pytest.raises(ValueError, match="not a valid hedgerow model"):
        hr.load(json.dumps(file).encode())
