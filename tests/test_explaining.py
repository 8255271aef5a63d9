"""Explanations equal their definitions, and those of the libraries that made the models."""

import datetime as dt
import json
import pickle
from itertools import combinations
from math import comb

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import shap
import xgboost as xgb
from helpers import fit, margins, run_python, saved
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import make_problem
from test_importing import FOREIGN, awkward_rows, table
from test_predicting import forests, random_tree

import hedgerow as hr

NUMBER = {"name": None, "kind": "number", "precision": "float64"}
FEW = settings(max_examples=max(25, settings().max_examples // 4))


def model_of(trees, columns, outputs=1):
    """Each tree is a round, and names its output."""
    schema = {"missing": None, "on_unknown": "missing", "requires_offset": False}
    document = {
        "format": "hedgerow",
        "version": 2,
        "schema": schema | {"columns": columns, "offset_column": None},
        "metadata": {"classes": None, "params": {"objective": "function"}, "history": []},
        "link": {"steps": ["margin"], "results": [0]},
        "intercepts": [0] * outputs,
        "trees": [{"output": 0} | tree for tree in trees],
        "round_ends": list(range(1, len(trees) + 1)),
    }
    return hr.load(json.dumps(document).encode())


def chain(features, tests, values):
    """A tree whose left children are all leaves."""
    depth = len(features)
    return {
        "left": [1, *(left for i in range(1, depth) for left in (None, 2 * i + 1)), None, None],
        "cover": [depth + 1, *(cover for i in range(depth) for cover in (1, depth - i))],
        "feature": list(features),
        "test": list(tests),
        "missing_left": [True] * depth,
        "gain": [1] * depth,
        "value": list(values),
    }


@st.composite
def small_models(draw):
    """A model, rows for it, and the scale of its leaves. Its covers do not add up; some are 0."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    columns = [NUMBER | {"kind": "category", "levels": list(range(4))}]
    columns += [NUMBER] * draw(st.integers(0, 4))
    outputs, scale = draw(st.sampled_from([1, 1, 3])), draw(st.sampled_from([1, 1e-50, 1e50]))
    trees, thresholds = [], rng.normal(size=4)
    for leaves in draw(st.lists(st.integers(1, 24), min_size=1, max_size=3)):
        width = rng.choice([1, outputs])
        tree = random_tree(rng, columns, thresholds, leaves, rng.integers(2), width)
        tree["value"] = [value * scale for value in tree["value"]]
        tree["cover"][2:] = [cover * (rng.random() > 0.2) for cover in tree["cover"][2:]]
        trees.append(tree | {"output": int(rng.integers(outputs - width + 1))})
    X = rng.choice([*thresholds, -9], (draw(st.sampled_from([1, 7, 40])), len(columns)))
    X[:, 0] = rng.integers(4, size=len(X))
    X[rng.random(X.shape) < 0.15] = np.nan
    return model_of(trees, columns, outputs), X, scale


def mean_margins(document, X, known):
    """With the features that are not `known` going both ways, in proportion to the covers."""
    total = np.tile(np.array(document["intercepts"], float), (len(X), 1))
    for number, tree in enumerate(document["trees"]):
        flows, branch, leaves = {0: np.ones(len(X))}, 0, []
        for node, left in enumerate(tree["left"]):
            if left is None:
                leaves.append(flows[node])
                continue
            feature, test = tree["feature"][branch], tree["test"][branch]
            covers, values = np.array(tree["cover"][left : left + 2]), X[:, feature]
            parts = covers / covers.sum() if covers.any() else [0.5, 0.5]
            if feature in known:
                goes_left = np.isin(values, test) if type(test) is list else values < float(test)
                goes_left = np.where(np.isnan(values), tree["missing_left"][branch], goes_left)
                parts = goes_left, ~goes_left
            flows[left], flows[left + 1] = (flows[node] * part for part in parts)
            branch += 1
        means = np.transpose(leaves) @ np.reshape(tree["value"], (len(leaves), -1))
        first = tree.get("output", number % total.shape[1])
        total[:, first : first + means.shape[1]] += means
    return total


def subsets(features):
    return [frozenset(s) for size in range(len(features) + 1) for s in combinations(features, size)]


def shapley(game, players):
    """Each player's value, by the definition. `game` maps each set of players to its worth."""
    count = len(players)
    return {
        player: sum(
            (game[others | {player}] - game[others]) / (count * comb(count - 1, len(others)))
            for others in subsets(players - {player})
        )
        for player in sorted(players)
    }


def assert_close(found, expected, scale=1):
    assert_allclose(np.reshape(found, np.shape(expected)), expected, rtol=0, atol=1e-12 * scale)


def assert_is_shapley(e, game, scale):
    values = shapley(game, set(range(e.data.shape[1])))
    assert_close(e.values, np.stack([*values.values()], axis=1), scale)
    assert_close(e.base_values, game[frozenset()], scale)


def assert_sums_to_the_margin(e, margins, scale=1):
    assert_close(e.values.sum(axis=1) + e.base_values, margins, scale)


def assert_same(e, other):
    for name in ("values", "base_values", "data", "interactions"):
        assert_array_equal(getattr(e, name), getattr(other, name), strict=True)


@given(small_models())
def test_values_and_interactions_equal_brute_force(case):
    model, X, scale = case
    players, document = set(range(X.shape[1])), saved(model)
    game = {known: mean_margins(document, X, known) for known in subsets(players)}
    assert_is_shapley(model.explain(X), game, scale)
    e = model.explain(X, interactions=True)
    for feature in players:
        rest = players - {feature}
        effects = {known: game[known | {feature}] - game[known] for known in subsets(rest)}
        for other, interaction in shapley(effects, rest).items():
            assert_close(e.interactions[:, feature, other], interaction / 2, scale)


@given(small_models(), st.integers(1, 9))
def test_interventional_values_equal_brute_force(case, count):
    model, X, scale = case
    rng, features = np.random.default_rng(count), range(X.shape[1])
    background = rng.permuted(X[rng.integers(len(X), size=count)], axis=0)
    game = {}
    for known in subsets(features):
        mixed = [np.where(np.isin(features, [*known]), X, other) for other in background]
        game[known] = np.mean([margins(model, rows) for rows in mixed], axis=0)
    assert_is_shapley(model.explain(X, background=background), game, scale)


@FEW
@given(forests())
def test_large_models_sum_to_the_margin_and_give_the_same_bits_every_way(forest):
    document, X = forest
    model, X = hr.load(json.dumps(document).encode()), X[:70]
    for options in ({}, {"background": X[::-3]}):
        e = model.explain(X, **options)
        assert_sums_to_the_margin(e, margins(model, X))
        assert_same(model.explain(scipy.sparse.csr_array(X), n_jobs=1, **options), e)
        assert_same(model.explain(X[:3], **options), e[:3])
        assert_same(model.explain_row(X[-1], **options), e[-1])
    e = model.explain(X[: 20 if X.shape[1] < 50 else 2], interactions=True)
    assert_array_equal(e.values, model.explain(X[: len(e.values)]).values)
    assert_array_equal(e.interactions, e.interactions.swapaxes(1, 2))
    assert_close(e.interactions.sum(axis=2), e.values)
    assert_same(model.explain_row(X[0], interactions=True), e[0])


def test_every_instruction_set_gives_the_same_bits(tmp_path):
    problem = make_problem("logistic", 3000, [None] * 12, 0.2)
    fit(problem.X, problem.y, n_estimators=3, max_depth=12).save(tmp_path / "model")
    code = f"""
        import hashlib, numpy as np, hedgerow as hr
        model, X = hr.load({str(tmp_path / "model")!r}), np.sin(np.arange(480)).reshape(40, 12)
        for e in (model.explain(X), model.explain_row(X[0]), model.explain(X, background=X)):
            print(hashlib.sha256(e.values).hexdigest())
        print(hashlib.sha256(model.explain(X, interactions=True).interactions).hexdigest())
    """
    assert len({run_python(code, HEDGEROW_SIMD=cap) for cap in ("scalar", "avx2", "avx512")}) == 1


def test_a_tree_may_be_a_chain_of_any_length():
    depth = 50_000
    tree = chain([i % 2 for i in range(depth)], range(depth), np.linspace(0, 1, depth + 1))
    model, X = model_of([tree], [NUMBER] * 2), np.linspace([0, depth], [depth, 0], 7)
    for options in ({}, {"interactions": True}, {"background": X[:2]}):
        assert_sums_to_the_margin(model.explain(X, **options), margins(model, X))
    assert_same(model.explain_row(X[3]), model.explain(X)[3])
    assert model.tree_table()["depth"].max() == depth


@pytest.mark.parametrize("count", [9, 17, 150])
def test_a_path_may_have_any_number_of_features(count):
    """The last leaf needs every feature, and in an even tree they share it evenly."""
    tree = chain(range(count), [0] * count, [0] * count + [1]) | {"cover": [1] * (2 * count + 1)}
    model, X = model_of([tree], [NUMBER] * count), np.ones((9, count))
    assert_close(model.explain(X).values, X * (1 - 0.5**count) / count)
    assert_close(model.explain_row(X[0]).values, X[0] * (1 - 0.5**count) / count)
    assert_close(model.explain(X, background=-X).values, X / count)
    pairs = model.explain_row(X[0], interactions=True).interactions
    assert_close(pairs[0, 1:], X[0, 1:] * (1 - 0.5 ** (count - 1)) / (count - 1) / 4)


def assert_contributions(e, expected):
    """Other libraries put the outputs first, and the base value after the features."""
    expected = np.moveaxis(expected.reshape(len(expected), len(e.outputs), -1), 1, 2)
    assert_allclose(e.values.reshape(expected[:, :-1].shape), expected[:, :-1], atol=1e-5)
    assert_allclose(e.base_values.reshape(expected[:, -1].shape), expected[:, -1], atol=1e-5)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_depth": 12, "min_child_weight": 0},
        {"booster": "dart", "rate_drop": 0.5},
        {"num_parallel_tree": 2, "subsample": 0.7},
        {"objective": "multi:softprob", "num_class": 3},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*dart:UserWarning")
def test_xgboost_gives_the_same(params):
    X, signal = table(np.random.default_rng(0))
    y = np.digitize(signal, [0, 1])
    data = xgb.DMatrix(X, y, feature_types=[*"qqqcc"], enable_categorical=True)
    booster = xgb.train(params | {"nthread": 1}, data, 6)
    model = hr.load(bytes(booster.save_raw()))
    e = model.explain(X, interactions=True)
    assert_contributions(e, booster.predict(data, pred_contribs=True))
    pairs = booster.predict(data, pred_interactions=True)[..., :-1, :-1]
    assert_allclose(
        e.interactions, np.moveaxis(pairs, 1, 3) if pairs.ndim > 3 else pairs, atol=1e-5
    )
    for kind in ("count", "gain", "cover", "total_gain", "total_cover"):
        theirs = booster.get_score(importance_type=kind.replace("count", "weight"))
        expected = [theirs.get(f"f{feature}", 0) for feature in range(5)]
        assert_allclose([*model.importance(kind).values()], expected, rtol=1e-5)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"zero_as_missing": True},
        {"boosting": "dart"},
        {"boosting": "rf", "bagging_fraction": 0.7, "bagging_freq": 1},
        {"objective": "multiclass", "num_class": 3},
    ],
    ids=str,
)
def test_lightgbm_gives_the_same(params):
    X, signal = table(rng := np.random.default_rng(0))
    data = lgb.Dataset(X, np.digitize(signal, [0, 1]), categorical_feature=[3, 4])
    small = {"min_data_in_leaf": 3, "min_data_per_group": 3, "cat_smooth": 1}
    booster = lgb.train(params | small | {"verbose": -1, "num_threads": 1}, data, 6)
    model = hr.load(booster.model_to_string().encode())
    X = awkward_rows(model, X, rng)
    assert_contributions(model.explain(X), booster.predict(X, pred_contrib=True))


def test_shap_gives_the_same_against_a_background():
    problem = make_problem("squared_error", 500, [None] * 8, 0.2)
    X = problem.X.astype(np.float32)
    booster = xgb.train({"tree_method": "exact", "nthread": 1}, xgb.DMatrix(X, problem.y), 8)
    explainer = shap.TreeExplainer(booster, X[:100], feature_perturbation="interventional")
    e = hr.load(bytes(booster.save_raw())).explain(X[100:], background=X[:100])
    assert_allclose(e.values, explainer.shap_values(X[100:]), atol=1e-5)
    assert_allclose(e.base_values, explainer.expected_value, atol=1e-5)


def test_a_model_without_covers_needs_a_background():
    model = hr.load(FOREIGN / "xgboost-2.0.3-vector.json")
    X = np.random.default_rng(0).normal(size=(9, len(model.schema.columns)))
    for call in (lambda: model.explain(X), lambda: model.partial_dependence(0)):
        with pytest.raises(ValueError, match="tree 0 has no covers"):
            call()
    with pytest.raises(ValueError, match="has no covers"):
        model.importance("cover")
    assert_sums_to_the_margin(model.explain(X, background=X), margins(model, X))


@pytest.fixture(scope="module")
def churn():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.choice([20.1, 40.1, 60.1, np.nan], 400).astype(np.float32),
            "plan": rng.choice(["basic", "pro", "team"], 400),
            "since": pd.to_datetime(rng.choice(["2020-01-01", "2024-01-01"], 400)),
            "unused": 1.0,
        }
    )
    score = 2.0 * (X["plan"] == "pro") + (X["age"] > 30) + (X["since"] > "2022") / 2
    y = np.where(score + rng.normal(size=400) / 2 > 1.5, "yes", "no")
    return X, hr.Classifier(n_estimators=10).fit(X, y)


def test_reasons_are_in_the_callers_terms(churn):
    model = churn[1].model_
    row = {"plan": "pro", "age": 40.1, "since": "2024-01-01", "unused": None}
    e = model.explain_row(row)
    reasons = [(reason.feature, reason.value, reason.output) for reason in e.top(9)]
    since = dt.datetime(2024, 1, 1)
    assert reasons == [("plan", "pro", "yes"), ("age", 40.1, "yes"), ("since", since, "yes")]
    assert e.top(1)[0].contribution == e.values[1]
    assert model.explain([row, row]).top(2) == [e.top(2)] * 2
    assert repr(e) == "<hedgerow.Explanation: one row, 4 features, the margin of 'yes'>"
    for other in (model.explain_row(pd.Series(row)), pickle.loads(pickle.dumps(e))):
        assert_same(other, e)
    assert model.explain([]).values.shape == (0, 4)
    assert model.explain([]).top() == []


def test_several_outputs_give_reasons_for_the_predicted_class():
    problem = make_problem("softmax", 300, [None] * 3)
    classifier = hr.Classifier(n_estimators=5).fit(problem.X, np.array([*"abc"])[problem.y])
    e = classifier.model_.explain(problem.X)
    assert [first.output for (first,) in e.top(1)] == classifier.predict(problem.X).tolist()
    assert_array_equal(e.for_output("b").values, e.values[..., 1])
    assert e[0].top(output="b") == e.for_output("b").top()[0]
    assert_array_equal(e.to_shap()[:, :, "b"].values, e.values[..., 1])


def test_an_offset_is_part_of_the_base_value():
    problem = make_problem("squared_error", 200, [None] * 3)
    X = pd.DataFrame(problem.X, columns=["a", "b", "exposure"])
    model = hr.train(hr.Dataset(X, problem.y, offset="exposure"), n_estimators=5)
    for options in ({}, {"background": X[["a", "b"]]}):
        e = model.explain(X, **options)
        assert_sums_to_the_margin(e, margins(model, X))
        assert_same(model.explain_row(X.iloc[5].to_dict(), **options), e[5])
        assert_same(model.explain_row(problem.X[5, :2], offset=problem.X[5, 2], **options), e[5])
    with pytest.raises(ValueError, match="offset"):
        model.explain_row([1, 2])


@given(small_models(), st.data())
def test_partial_dependence_is_the_mean_margin(case, data):
    model, X, scale = case
    every = st.integers(0, X.shape[1] - 1)
    features = data.draw(st.lists(every, min_size=1, max_size=2, unique=True))
    for asked in (features, {feature: X[:4, feature] for feature in features}):
        found = model.partial_dependence(asked)
        points = np.meshgrid(*(np.array(axis, float) for axis in found.grid), indexing="ij")
        rows = np.zeros((points[0].size, X.shape[1]))
        rows[:, features] = np.reshape(points, (len(features), -1)).T
        assert found.values.shape[: len(features)] == points[0].shape
        assert_close(found.values, mean_margins(saved(model), rows, features), scale)


def test_the_default_grid_has_each_level_and_each_stretch(churn):
    model = model_of([chain([0] * 3, [1, 2, 4], [5, 6, 7, 8])], [NUMBER])
    assert model.partial_dependence(0).grid == ([0.5, 1.5, 3, 5],)
    assert model.partial_dependence(0).values.tolist() == [5, 6, 7, 8]
    assert churn[1].model_.partial_dependence("plan").grid == (["basic", "pro", "team"],)


def test_the_table_leads_a_row_to_its_leaves(churn):
    X, classifier = churn
    model, rows = classifier.model_, X[:20].assign(since=X["since"].map(pd.Timestamp.timestamp))
    nodes = pd.DataFrame(model.tree_table()).set_index(["tree", "node"])
    leaves = model.predict(X, output="leaf")
    for (number, row), tree in zip(rows.iterrows(), [*range(10)] * 2, strict=True):
        node = nodes.loc[tree, 0]
        while node["left"] >= 0:
            value = row[node["feature"]]
            passes = value in node["levels"] if node["levels"] else value < node["threshold"]
            goes_left = node["missing_left"] if pd.isna(value) else passes
            node = nodes.loc[tree, node["left" if goes_left else "right"]]
        assert node.name == (tree, leaves[number, tree])
    assert nodes.loc[3, "value"].dropna().tolist() == saved(model)["trees"][3]["value"]
    assert model.tree_table(3)["cover"].tolist() == saved(model)["trees"][3]["cover"]
    gains = nodes.groupby("feature")["gain"].sum().reindex(X.columns, fill_value=0)
    assert_close(classifier.feature_importances_, gains / gains.sum())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X: m.explain(X, interactions="yes"), "interactions must be"),
        (lambda m, X: m.explain(X, interactions=True, background=X), "interactions cannot"),
        (lambda m, X: m.explain(X, background=X[:0]), "background must have"),
        (lambda m, X: m.explain(X, background=X[["age"]]), "background must be .* lacks"),
        (lambda m, X: m.explain(X, n_jobs=0), "n_jobs"),
        (lambda m, X: m.explain_row(X), "row must be"),
        (lambda m, X: m.explain(X).top(-1), "count"),
        (lambda m, X: m.explain(X).top(output="no"), r"output must be one of \['yes'\]"),
        (lambda m, X: m.explain(X)[:, 0], "only the rows"),
        (lambda m, X: m.importance("weight"), "kind cannot be 'weight'"),
        (lambda m, X: m.tree_table(10), "tree must be below 10, got 10"),
        (lambda m, X: m.partial_dependence("agee"), "did you mean 'age'"),
        (lambda m, X: m.partial_dependence(["age", 0]), "each once"),
        (lambda m, X: m.partial_dependence({"age": []}), "features must give 'age'"),
        (lambda m, X: m.partial_dependence({"age": ["old"]}), "'age'.*'old'"),
        (
            lambda m, X: model_of([chain([0], [0], [1e308, -1e308])], [NUMBER]).explain([[1]]),
            "leaf",
        ),
    ],
)
def test_bad_input_is_named(churn, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(churn[1].model_, churn[0])


def test_a_tie_between_classes_is_explained_as_it_is_predicted():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (60, 3))
    tree = hr.CARTClassifier().fit(X, rng.choice(["n", "y"], 60))
    for reasons, label in zip(tree.model_.explain(X).top(1), tree.predict(X), strict=True):
        assert reasons[0].output == label


def test_each_node_of_a_lightgbm_tree_has_its_own_number():
    X = np.random.default_rng(0).normal(size=(300, 2))
    theirs = lgb.train({"num_leaves": 6, "verbose": -1}, lgb.Dataset(X, X.sum(axis=1)), 2)
    table = hr.load(theirs.model_to_string().encode()).tree_table(1)
    assert sorted(table["node"]) == list(range(11))
    children = np.concatenate([table["left"], table["right"]])
    assert sorted(children[children >= 0]) == sorted(table["node"][1:])
    assert set(table["node"][table["left"] < 0]) == set(theirs.predict(X, pred_leaf=True)[:, 1])
