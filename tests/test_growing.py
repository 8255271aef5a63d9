"""The ways to grow trees: the laws under any mix of them, what each does, and XGBoost's trees."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import reference
import xgboost
from helpers import assert_same_partition, fit, margins, run_python, saved, version_of
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.ensemble import GradientBoostingRegressor
from strategies import (
    ANY_SIZE,
    METHODS,
    growing_params,
    make_problem,
    methods,
    problems,
    shape_params,
    tree_params,
)

import hedgerow as hr

PROBLEM = make_problem("squared_error", 1000, [None, 12, None], 0.2)


def fit_problem(problem, X=None, **params):
    X = problem.X if X is None else X
    return fit(X, problem.y, problem.weights, objective=problem.objective, **params)


def with_category(X):
    """As a frame whose last column is a category."""
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(**{frame.columns[-1]: pd.Categorical(np.round(3 * X[:, -1]))})


class TestTheLaws:
    @given(problems(), st.booleans(), st.data())
    def test_one_row_one_score(self, problem, has_category, data):
        params = data.draw(growing_params(problem.X.shape[1]))
        X = with_category(problem.X) if has_category else pd.DataFrame(problem.X).add_prefix("x")
        if has_category and "monotone_constraints" in params:
            params["monotone_constraints"][-1] = 0
        model = fit_problem(problem, X, **params)
        expected = model.predict(X)
        for copy in (hr.load(model.to_bytes()), pickle.loads(pickle.dumps(model))):
            assert copy.to_bytes() == model.to_bytes()
            np.testing.assert_array_equal(copy.predict(X[X.columns[::-1]]), expected)
        alone = [model.predict_row(row) for row in X.to_dict("records")]
        np.testing.assert_array_equal(alone, expected)

    @given(problems(ANY_SIZE), st.data())
    def test_one_data_set_one_model(self, problem, data):
        params = data.draw(growing_params(problem.X.shape[1]))
        one, every = (fit_problem(problem, n_jobs=n, **params) for n in (1, -1))
        assert one.to_bytes() == every.to_bytes()

    @settings(max_examples=settings().max_examples // 2)
    @given(problems(), st.data())
    def test_one_model_from_dense_and_sparse(self, problem, data):
        params = data.draw(growing_params(problem.X.shape[1]))
        X = problem.X * (np.random.default_rng(0).random(problem.X.shape) < 0.15)
        models = [fit_problem(problem, same, **params) for same in (X, sparse.csr_array(X))]
        assert models[0].fingerprint == models[1].fingerprint

    def test_one_model_on_any_instruction_set(self):
        code = """
            import numpy as np, hedgerow as hr
            rng = np.random.default_rng(0)
            X = rng.random((6000, 4))
            y = (3 * X[:, 0] * X[:, 1] + rng.random(6000)).astype(int)
            X[X < 0.1] = np.nan
            for method in ("hist", "approx", "exact"):
                for params in [
                    {"multi_strategy": "multi_output_tree", "min_samples_leaf": 9},
                    {"monotone_constraints": [1, -1, 0, 1], "rate_drop": 0.5},
                    {"sampling_method": "gradient_based", "subsample": 0.3, "max_leaves": 9},
                ]:
                    params |= {"objective": "softmax", "n_estimators": 3, "tree_method": method}
                    print(hr.train(hr.Dataset(X, y), **params).fingerprint)
        """
        assert len({run_python(code, HEDGEROW_SIMD=c) for c in ("scalar", "avx2", "avx512")}) == 1

    @given(problems(is_binned=True), tree_params, st.sampled_from(METHODS), st.data())
    def test_greedy_means_greedy(self, problem, plain, method, data):
        options = data.draw(shape_params(problem.X.shape[1]))
        model = fit_problem(problem, tree_method=method, **plain, **options)
        weights = np.ones(len(problem.y)) if problem.weights is None else problem.weights
        margin = np.tile(saved(model)["intercepts"], (len(weights), 1))
        width = margin.shape[1] if "multi_strategy" in options else 1
        for number, tree in enumerate(saved(model)["trees"]):
            first = number * width % margin.shape[1]
            if first == 0:
                pairs = reference.derivatives(problem.objective, problem.y, margin)
            g, h = (part[:, first : first + width] * weights[:, None] for part in pairs)
            search = Search(reference.Booster(**plain), options, problem.X, g, h)
            margin[:, first : first + width] += search.check(tree)
        np.testing.assert_array_equal(margin, margins(model, problem.X))

    @settings(max_examples=settings().max_examples // 2)
    @given(problems(), st.data())
    def test_the_model_scores_as_training_and_explanations_say(self, problem, data):
        params = data.draw(growing_params(problem.X.shape[1]))
        seen = []

        def mean(y, prediction):
            seen.append(np.array(prediction))
            return 0.0

        model = fit_problem(problem, eval_set=[(problem.X, problem.y)], eval_metric=mean, **params)
        np.testing.assert_allclose(seen[-1], model.predict(problem.X), atol=1e-12)
        explanation = model.explain(problem.X)
        total = explanation.values.sum(axis=1) + explanation.base_values
        np.testing.assert_allclose(total, model.predict(problem.X, output="margin"), atol=1e-9)


class Search:
    """Tries every split that the options allow. `g` and `h` have a column for each output."""

    def __init__(self, booster, options, X, g, h):
        self.booster, self.X, self.g, self.h = booster, X, g, h
        self.directions = options.get("monotone_constraints", [0] * X.shape[1])
        self.groups = options.get("interaction_constraints", [range(X.shape[1])])
        self.least_rows = options.get("min_samples_leaf", 1)
        self.max_leaves = options.get("max_leaves")

    def weigh(self, rows, bounds):
        """The weights and score of a set of rows, or of each of several."""
        G, H, b = rows @ self.g, rows @ self.h, self.booster
        with np.errstate(divide="ignore", invalid="ignore"):
            w = np.clip(b.weight(G, H), *bounds)
        return w, -(2 * G * w + (H + b.reg_lambda) * w**2 + 2 * b.reg_alpha * abs(w)).sum(axis=-1)

    def gain(self, rows, goes_left, feature, bounds, slack=0.0):
        sides = rows & goes_left, rows & ~goes_left
        (low, left), (high, right) = (self.weigh(side, bounds) for side in sides)
        is_allowed = ((high - low) * self.directions[feature] >= -slack).all(axis=-1)
        is_allowed |= (sides[0] == rows & np.isnan(self.X[:, feature])).all(axis=-1)
        for side in sides:
            is_allowed &= side.sum(axis=-1) >= self.least_rows
            is_allowed &= side @ self.h.mean(axis=1) >= self.booster.min_child_weight
        return np.where(is_allowed, left + right - self.weigh(rows, bounds)[1], -np.inf)

    def best_gain(self, rows, path, bounds):
        best = 0.0
        for feature, x in enumerate(self.X.T):
            joined = path | {feature}
            if len(joined) == 1 or any(joined <= set(group) for group in self.groups):
                below = x < np.unique(x[rows])[:, None]
                candidates = np.vstack([below, below | np.isnan(x)])
                best = max(best, self.gain(rows, candidates, feature, bounds).max())
        return best

    def check(self, tree):
        """Checks every node, and returns what the tree adds to the margins."""
        booster, added = self.booster, np.zeros_like(self.g)
        values = iter(np.reshape(tree["value"], (-1, added.shape[1])))
        rules = zip(tree["feature"], map(float, tree["test"]), tree["missing_left"], strict=True)
        nodes = [(np.ones(len(added), bool), 0, set(), (-np.inf, np.inf))]
        is_full = tree["left"].count(None) == self.max_leaves
        # `exact` spends leaves on splits that `gamma` then prunes.
        may_stop = is_full or (self.max_leaves and booster.gamma)
        for left, (rows, depth, path, bounds) in zip(tree["left"], nodes, strict=False):
            best = self.best_gain(rows, path, bounds)
            if left is None:
                added[rows] = value = next(values)
                expected = booster.learning_rate * self.weigh(rows, bounds)[0]
                np.testing.assert_allclose(value, expected, atol=1e-9)
                assert may_stop or depth == booster.max_depth or best <= booster.gamma + 1e-9
                continue
            rule = reference.Rule(*next(rules))
            goes_left, direction = rule.goes_left(self.X), self.directions[rule.feature]
            assert self.gain(rows, goes_left, rule.feature, bounds, 1e-12) >= best - 1e-9
            sides = rows & goes_left, rows & ~goes_left
            low, high = (self.weigh(side, bounds)[0] for side in sides)
            rises = low <= high if rule.threshold == -np.inf else direction > 0
            for side, is_lower in zip(sides, (rises, np.logical_not(rises)), strict=True):
                half = (
                    np.where(is_lower, bounds[0], (low + high) / 2),
                    np.where(is_lower, (low + high) / 2, bounds[1]),
                )
                nodes.append(
                    (side, depth + 1, path | {rule.feature}, half if direction else bounds)
                )
        return added


@given(problems(st.integers(60, 300), is_binned=True, is_weighted=True), methods, st.data())
def test_best_first_and_constrained_trees_equal_xgboost(problem, method, data):
    params = data.draw(shape_params(problem.X.shape[1]))
    for name in ("min_samples_leaf", "multi_strategy"):
        params.pop(name, None)
    X, y, weights = (a.astype(np.float32) for a in (problem.X, problem.y, problem.weights))
    # XGBoost's `exact` has no limit on leaves.
    method = "hist" if {"max_leaves", "grow_policy"} & set(params) else method
    params["tree_method"] = method
    params |= {"max_depth": 4, "base_score": 0.5, "gamma": 1e-3, "min_child_weight": 0.7137}
    model = fit(X, y, weights, objective=problem.objective, n_estimators=2, **params)
    # A split that only sets gaps apart has them on the other side in XGBoost. That decides which
    # child gets the last leaf of a level, and under `exact` what a constraint allows.
    is_by_level = "max_leaves" in params and params.get("grow_policy") != "lossguide"
    sides_matter = is_by_level or (method == "exact" and "monotone_constraints" in params)
    assume(not sides_matter or -np.inf not in model.tree_table()["threshold"])

    names = {"squared_error": "reg:squarederror", "logistic": "binary:logistic"}
    params |= {"objective": names.get(problem.objective, "multi:softprob")}
    params |= {"num_class": 3} if problem.objective == "softmax" else {}
    for name, spell in [("monotone_constraints", tuple), ("interaction_constraints", str)]:
        params |= {name: spell(params[name])} if name in params else {}
    table = xgboost.DMatrix(X, y, weight=weights)
    booster = xgboost.train(params | {"nthread": 1}, table, 2)
    their_leaves = booster.predict(table, pred_leaf=True).reshape(len(y), -1)
    assert_same_partition(model.predict(X, output="leaf"), their_leaves)
    expected = booster.predict(table, output_margin=True)
    np.testing.assert_allclose(model.predict(X, output="margin"), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"max_depth": 3}, {"max_depth": 3}),
        ({"min_samples_leaf": 17}, {"max_depth": 6, "min_samples_leaf": 17}),
        (
            {"max_depth": 0, "max_leaves": 11, "grow_policy": "lossguide"},
            {"max_depth": None, "max_leaf_nodes": 11, "criterion": "squared_error"},
        ),
    ],
)
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.filterwarnings("ignore:.*criterion:FutureWarning")
def test_squared_error_without_a_penalty_equals_scikit_learn(ours, theirs, is_weighted):
    problem = make_problem("squared_error", 300, [None, 9, None], is_weighted=is_weighted)
    X, shared = problem.X.astype(np.float32), {"n_estimators": 10, "learning_rate": 0.3}
    model = fit_problem(problem, X, tree_method="exact", reg_lambda=0, **shared, **ours)
    rival = GradientBoostingRegressor(random_state=0, **shared, **theirs)
    expected = rival.fit(X, problem.y, problem.weights).predict(X)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("policy", ["depthwise", "lossguide"])
def test_max_leaves_goes_to_the_shallowest_or_the_best_splits(policy, method):
    params = {"n_estimators": 1, "max_depth": 0, "tree_method": method}
    (whole,) = saved(fit_problem(PROBLEM, **params))["trees"]
    branches = [node for node, left in enumerate(whole["left"]) if left is not None]
    gains, waiting, made = dict(zip(branches, whole["gain"], strict=True)), {0}, []
    for max_leaves in range(2, 40):
        node = max(waiting, key=gains.get) if policy == "lossguide" else min(waiting)
        waiting ^= {node, whole["left"][node], whole["left"][node] + 1} & gains.keys()
        made.append(gains[node])
        model = fit_problem(PROBLEM, max_leaves=max_leaves, grow_policy=policy, **params)
        assert sorted(saved(model)["trees"][0]["gain"]) == sorted(made)


@pytest.mark.parametrize("params", [{"grow_policy": "lossguide"}, {"max_leaves": 10**9}])
def test_a_limit_that_is_never_reached_changes_nothing(params):
    models = [fit_problem(PROBLEM, n_estimators=3, **p) for p in ({}, params)]
    assert models[0].fingerprint == models[1].fingerprint


@settings(max_examples=settings().max_examples * 2 // 5)
@given(problems(ANY_SIZE), st.sampled_from(METHODS), st.integers(2, 30), st.booleans())
def test_min_samples_leaf_counts_rows(problem, method, least, has_category):
    X = with_category(problem.X) if has_category else problem.X
    params = {"tree_method": method, "n_estimators": 2, "max_depth": 8, "min_child_weight": 0}
    model = fit_problem(problem, X, min_samples_leaf=least, **params)
    for leaves in model.predict(X, output="leaf").T:
        assert np.unique(leaves, return_counts=True)[1].min() >= min(least, len(X))


def test_approx_puts_its_cuts_where_the_hessians_are():
    x = np.linspace(0, 1, 4000)

    def cuts(method, heavy_end):
        """The thresholds of two rounds, whose Hessians lie at opposite ends."""
        ends = iter([heavy_end, ~heavy_end])

        def objective(y, margin):
            hessian = np.where(next(ends), 1000.0, 1.0)
            return -y * hessian, hessian

        params = {"max_bin": 8, "n_estimators": 2, "reg_lambda": 0, "max_depth": 0}
        model = fit(x[:, None], x, objective=objective, tree_method=method, **params)
        return np.sort([tree["test"] for tree in saved(model)["trees"]])

    eighths = np.arange(1, 8) / 8
    np.testing.assert_allclose(cuts("hist", x < 0.5), [eighths, eighths], atol=0.01)
    np.testing.assert_allclose(cuts("approx", x < 0.5), [eighths / 2, 0.5 + eighths / 2], atol=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_gradient_based_sampling_keeps_large_gradients_and_is_unbiased(method):
    X, y = np.zeros((5000, 1)), np.random.default_rng(0).normal(size=5000)
    X[:10], y[:10] = 1, 1000
    params = {"n_estimators": 100, "learning_rate": 0, "subsample": 0.2, "tree_method": method}

    def covers(sampling):
        grown = saved(fit(X, y, sampling_method=sampling, base_score=0, **params))["trees"]
        return np.array([[*tree["cover"], 0, 0][:3] for tree in grown]).T

    (everything, _, outliers), (sampled, _, few) = covers("gradient_based"), covers("uniform")
    assert (outliers == 10).all()
    assert everything.mean() == pytest.approx(5000, rel=0.02)
    assert everything.std() > 10
    assert (sampled.mean(), few.mean()) == pytest.approx((1000, 2), rel=0.2)


def test_a_forest_shares_its_learning_rate_and_draws_each_tree_apart():
    single, forest = (fit_problem(PROBLEM, n_estimators=3, num_parallel_tree=n) for n in (1, 4))
    assert (forest.n_rounds, len(saved(forest)["trees"])) == (3, 12)
    np.testing.assert_allclose(forest.predict(PROBLEM.X), single.predict(PROBLEM.X), atol=1e-12)
    sampled = fit_problem(PROBLEM, n_estimators=1, num_parallel_tree=4, subsample=0.5)
    assert len({tuple(tree["value"]) for tree in saved(sampled)["trees"]}) == 4


@pytest.mark.parametrize("normalize", ["tree", "forest"])
@pytest.mark.parametrize("method", METHODS)
def test_dropping_every_tree_regrows_the_first_with_known_weights(normalize, method):
    params = {"base_score": 0, "tree_method": method}
    first, total = fit_problem(PROBLEM, n_estimators=1, **params).predict(PROBLEM.X), 1
    for k in range(1, 4):
        total = (k * total + 1) / (k + 0.3) if normalize == "tree" else (total + 1) / 1.3
    model = fit_problem(PROBLEM, n_estimators=4, rate_drop=1, normalize_type=normalize, **params)
    np.testing.assert_allclose(model.predict(PROBLEM.X), total * first, atol=1e-9)


@pytest.mark.parametrize("objective", ["squared_error", "softmax"])
@pytest.mark.parametrize("normalize", ["tree", "forest"])
@pytest.mark.skipif(
    version_of(xgboost) > (3, 2),
    reason="later versions weigh a round of several trees otherwise",
)
def test_forests_with_dropout_equal_xgboost(objective, normalize):
    problem = make_problem(objective, 300, [9, 12, 20], is_weighted=True)
    params = {"rate_drop": 1, "normalize_type": normalize, "num_parallel_tree": 2}
    params |= {"base_score": 0.5, "max_depth": 2}
    model = fit_problem(problem, n_estimators=4, **params)
    params |= {"objective": "multi:softprob", "num_class": 3} if objective == "softmax" else {}
    table = xgboost.DMatrix(problem.X, problem.y, weight=problem.weights)
    booster = xgboost.train(params | {"booster": "dart", "nthread": 1}, table, 4)
    expected = booster.predict(table, output_margin=True)
    np.testing.assert_allclose(model.predict(problem.X, output="margin"), expected, atol=1e-5)


def test_each_dropout_setting_changes_the_model_and_skipping_all_undoes_it():
    def fingerprint(**params):
        return fit_problem(PROBLEM, n_estimators=12, max_depth=2, **params).fingerprint

    changes = {"one_drop": True, "skip_drop": 0.5, "sample_type": "weighted", "random_state": 1}
    changed = {fingerprint(rate_drop=0.3, **{name: value}) for name, value in changes.items()}
    assert len(changed | {fingerprint(rate_drop=0.3), fingerprint()}) == len(changes) + 2
    assert fingerprint(rate_drop=0.3, skip_drop=1) == fingerprint()


def test_early_stopping_with_dropout_gives_the_model_of_the_best_round():
    X, y, params = PROBLEM.X, PROBLEM.y, {"rate_drop": 0.2, "learning_rate": 1}
    model = fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], early_stopping_rounds=5, **params)
    assert model.n_rounds < 100
    shorter = fit(X[:200], y[:200], n_estimators=model.n_rounds, **params)
    assert model.fingerprint == shorter.fingerprint


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    "params", [{}, {"max_leaves": 800}, {"grow_policy": "lossguide", "max_leaves": 800}], ids=str
)
def test_deep_trees_on_wide_data_keep_few_histograms(params):
    code = f"""
        import pathlib, numpy as np, hedgerow as hr
        def peak():
            status = pathlib.Path("/proc/self/status").read_text()
            return int(status.split("VmHWM:")[1].split()[0]) // 1024
        X = np.random.default_rng(0).random((2000, 600), np.float32)
        data = hr.Dataset(X, X[:, :12].sum(axis=1))
        before = peak()
        model = hr.train(data, n_estimators=1, max_depth=0, reg_lambda=0, n_jobs=2, **{params})
        print(np.sum(model.tree_table()["left"] < 0), peak() - before)
    """
    leaves, megabytes = map(int, run_python(code).split())
    # A histogram takes 2.4 MB, so one for each leaf would take 1.9 GB.
    assert leaves >= 800
    assert megabytes < 300
