"""`n_estimators="auto"`, blends and intervals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import fit, saved
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hedgerow as hr
from hedgerow.auto.holdout import hold_out
from hedgerow.task import Task


def noisy(rows, seed):
    """The noise grows with the second column."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3)), columns=[*"abc"])
    X["kind"] = (kind := rng.integers(15, size=rows)).astype(str)
    return X, (3 * X.a + kind % 3 + (0.1 + 2 * X.b**2) * rng.normal(size=rows)).to_numpy()


X, Y = noisy(300, 0)
NEW, NEW_Y = noisy(4000, 1)
QUERIES = np.arange(300) // 10
MEMBERS = [
    {"weight": 0.75, "max_depth": 2, "target_statistics": True},
    {"weight": 0.5, "n_estimators": 3, "extra_trees": True, "pair_statistics": True},
]


@pytest.fixture(scope="module")
def regressor():
    return hr.Regressor().fit(*noisy(1500, 2))


@pytest.mark.parametrize(
    ("estimator", "y", "more"),
    [
        (hr.Regressor(), Y, {"sample_weight": np.arange(300) % 3 / 300, "offset": "c"}),
        (hr.Regressor(objective="cox"), np.c_[np.exp(Y), Y < 4], {}),
        (hr.Regressor(monotone_constraints={"a": 1}, tree_method="exact"), Y, {}),
        (hr.Classifier(class_weight="balanced", statistic_smoothing=2), Y > 4, {}),
        (hr.Classifier(random_state=7), np.digitize(Y, [2, 3]), {}),
        (hr.Ranker(), np.digitize(Y, [2, 3]), {"qid": QUERIES}),
    ],
    ids=["weights", "cox", "monotone", "balanced", "classes", "ranking"],
)
def test_params_refit_the_same_model_on_any_number_of_threads(estimator, y, more):
    model = estimator.fit(X, y, **more).model_
    assert estimator.params_["n_estimators"] == model.n_rounds
    for params in (estimator.params_, hr.load(model.to_bytes()).params):
        again = type(estimator)(**params, n_jobs=1).fit(X, y, **more)
        assert again.model_.fingerprint == model.fingerprint


def test_the_choice_does_not_depend_on_threads(regressor):
    alone = hr.Regressor(n_jobs=1).fit(*noisy(1500, 2))
    assert alone.model_.to_bytes() == regressor.model_.to_bytes()


def test_it_beats_plain_defaults_on_a_real_table():
    X, y = load_diabetes(return_X_y=True)
    auto, plain = (hr.Regressor(n_estimators=n).fit(X[::2], y[::2]) for n in ("auto", 100))
    assert auto.score(X[1::2], y[1::2]) > plain.score(X[1::2], y[1::2]) + 0.05
    low, high = auto.predict_interval(X[1::2]).T
    assert np.mean((low <= y[1::2]) & (y[1::2] <= high)) == pytest.approx(0.9, abs=0.06)


def test_every_row_is_trained_on():
    model = hr.Regressor(subsample=1.0).fit(X, Y).model_
    assert {tree["cover"][0] for tree in saved(model)["trees"]} == {300}


def test_settings_are_respected():
    given = {"max_depth": 2, "learning_rate": 0.2, "target_statistics": False, "random_state": 5}
    regressor = hr.Regressor(**given).fit(X, Y)
    assert regressor.params_.items() >= given.items()
    for member in regressor.params_["blend"] or ():
        assert member.keys().isdisjoint(given.keys() - {"random_state"})
    assert regressor.model_.tree_table()["depth"].max() == 2
    assert not regressor.model_.schema.statistics


def test_pairs_are_used_only_where_they_pay():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(15, size=(2, 1000)), rng.normal(size=(15, 15))
    frame, noise = pd.DataFrame(codes.T.astype(str)), 0.3 * rng.normal(size=1000)

    def has_pair(y, **params):
        regressor = hr.Regressor(max_depth=2, cv=2, **params).fit(frame, y + noise)
        return (0, 1) in regressor.model_.schema.statistics

    assert has_pair(effects[*codes])
    assert not has_pair(effects[0, codes].sum(axis=0))
    assert not has_pair(effects[*codes], interaction_constraints=[[0, 1]])


def test_an_eval_set_is_only_watched_unless_it_stops_the_fit():
    alone = hr.Regressor().fit(X, Y).model_
    watched = hr.Regressor().fit(X, Y, eval_set=[(NEW, -NEW_Y)]).model_
    assert watched.fingerprint == alone.fingerprint
    assert len(watched.history[0]["rmse"]) == alone.n_rounds
    stopped = hr.Regressor(early_stopping_rounds=9).fit(X, Y, eval_set=[(NEW, -NEW_Y)])
    assert stopped.model_.n_rounds < 9
    assert (
        hr.Regressor(**stopped.params_).fit(X, Y).model_.fingerprint == stopped.model_.fingerprint
    )
    assert np.isfinite(stopped.predict_interval(X)).all()


@pytest.mark.parametrize("rows", [2, 9, 20])
def test_tiny_tables_and_a_class_of_one_in_a_pipeline(rows):
    x, y = np.arange(rows)[:, None], np.where(np.arange(rows) < rows // 2, "low", "high")
    y[-1] = "one"
    pipeline = make_pipeline(StandardScaler(), hr.Classifier()).fit(x, y)
    assert pipeline.predict_proba(x).shape == (rows, len(set(y)))
    assert rows < 20 or pipeline.score(x, y) >= 0.9


def test_held_out_rows_are_stratified_and_groups_stay_together():
    y = np.r_[np.zeros(279), np.ones(20), 2]
    data = hr.Dataset(X, y)
    task = Task.classification({}, data.y)
    assert {(y[test] == 1).sum() for _, test in hold_out(data, task, {}, None)} == {4}
    assert all(train[-1] for train, _ in hold_out(data, task, {}, None))
    ranked = hr.Dataset(X, y, qid=QUERIES)
    for folds in (
        hold_out(data, task, {}, QUERIES),
        hold_out(data, task, {"cv": GroupKFold(3)}, QUERIES),
        hold_out(ranked, Task.ranking({}, ranked.y), {}, None),
    ):
        assert {np.isin(QUERIES[train], QUERIES[test]).any() for train, test in folds} == {False}


def test_groups_keep_it_from_learning_repeated_noise():
    rng = np.random.default_rng(0)
    x, y = rng.random((30, 3))[QUERIES], rng.normal(size=30)[QUERIES]
    assert hr.Regressor().fit(x, y).score(x, y) > 0.95
    assert hr.Regressor().fit(x, y, groups=QUERIES).score(x, y) < 0.8


def test_a_splitter_shows_that_the_past_is_no_guide():
    x, y = X[["a"]], np.where(np.arange(300) < 200, 1, -1) * (X.a - 0.5)
    ordered = hr.Regressor(cv=TimeSeriesSplit(2, test_size=50)).fit(x, y)
    assert np.ptp(ordered.predict(x)) < 0.5 * np.ptp(hr.Regressor().fit(x, y).predict(x))


def test_with_nothing_to_validate_by_it_trains_plain_rounds():
    def objective(y, margin):
        return margin - y, 1.0

    assert hr.Regressor(objective=objective).fit(X, Y).model_.n_rounds == 100
    assert hr.Regressor(objective=objective, eval_metric="rmse").fit(X, Y).score(NEW, NEW_Y) > 0.4
    earlier = fit(X, Y, n_estimators=2)
    assert hr.Regressor().fit(X, Y, init_model=earlier).model_.n_rounds == 102


def test_a_chosen_blend_takes_more_rounds_if_asked(regressor):
    assert regressor.params_["blend"]
    rounds = regressor.model_.n_rounds + 5
    longer = hr.Regressor(**regressor.params_ | {"n_estimators": rounds}).fit(X, Y)
    assert longer.model_.n_rounds == rounds


def test_a_model_that_lost_its_intervals_says_how(regressor):
    sliced = hr.Regressor.load(regressor.model_.slice(3).to_bytes())
    with pytest.raises(ValueError, match="slice, refit and init_model drop them"):
        sliced.predict_interval(X)


def test_a_blend_is_the_weighted_sum_of_its_members():
    def error(y, predicted):
        return float(np.abs(y - predicted).mean())

    frame, new = (f.assign(other=f.kind.str[-1]) for f in (X, NEW))
    watching = {"eval_set": [(new, NEW_Y)], "eval_metric": ["rmse", error]}
    model, expected = fit(frame, Y, n_estimators=5, blend=MEMBERS, **watching), Y.mean()
    for member in MEMBERS:
        params = {"n_estimators": 5} | {n: v for n, v in member.items() if n != "weight"}
        expected += member["weight"] * (fit(frame, Y, **params).predict(new) - Y.mean())
    np.testing.assert_allclose(model.predict(new), expected, atol=1e-12)
    assert (model.n_rounds, model.n_trees) == (5, 8)
    assert model.history[0]["error"][-1] == pytest.approx(error(NEW_Y, expected))
    assert fit(frame, Y, **model.slice(2).params).fingerprint == model.slice(2).fingerprint
    target = hr.callbacks.TargetLoss(np.std(model.predict(frame, rounds=2) - Y) + 0.01)
    assert fit(frame, Y, n_estimators=5, blend=MEMBERS, callbacks=[target]).n_rounds == 2


@pytest.mark.parametrize("method", ["hist", "exact"])
@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_extra_trees_draw_their_thresholds(method, strategy):
    x = np.arange(400.0)[:, None]
    params = {"tree_method": method, "multi_strategy": strategy, "learning_rate": 0}
    model = fit(x, np.c_[x, -x], n_estimators=100, max_depth=1, extra_trees=True, **params)
    thresholds = model.tree_table()["threshold"][::3]
    np.testing.assert_allclose(np.quantile(thresholds, [0.1, 0.5, 0.9]), [40, 200, 360], atol=40)


def test_extra_trees_keep_to_constraints_and_to_one_model_in_any_container():
    from scipy.sparse import csr_array

    x = np.where(X[[*"abc"]] < 0.3, 0, X[[*"abc"]].round(2))
    x[::9, 0] = np.nan
    params = {"n_estimators": 30, "extra_trees": True, "monotone_constraints": [-1, 0, 0]}
    model = fit(x, Y, **params)
    assert fit(csr_array(x), Y, **params).fingerprint == model.fingerprint
    assert (np.diff([model.predict_row([a, 0.5, 0.5]) for a in np.linspace(0, 1)]) <= 0).all()


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_easy_rows_and_hard_ones(regressor, coverage):
    low, high = regressor.predict_interval(NEW, coverage).T
    is_inside, is_hard = (low <= NEW_Y) & (high >= NEW_Y), NEW.b > 0.5
    assert is_inside.mean() == pytest.approx(coverage, abs=0.03)
    assert is_inside[is_hard].mean() == pytest.approx(coverage, abs=0.07)
    assert (high - low)[is_hard].mean() > 2 * (high - low)[~is_hard].mean()


def test_intervals_are_saved(regressor):
    for copy in (
        hr.Regressor.load(regressor.model_.to_bytes()),
        pickle.loads(pickle.dumps(regressor)),
    ):
        np.testing.assert_array_equal(copy.predict_interval(NEW), regressor.predict_interval(NEW))


def test_intervals_for_a_number_of_rounds_need_cv():
    plain, offset = hr.Regressor(n_estimators=9), np.arange(300.0)
    with pytest.raises(ValueError, match="cv=5"):
        plain.fit(X, Y + offset, offset=offset).predict_interval(X, offset=offset)
    calibrated = hr.Regressor(n_estimators=9, cv=3).fit(X, Y + offset, offset=offset)
    assert calibrated.model_.fingerprint == plain.model_.fingerprint
    low, high = calibrated.predict_interval(NEW, offset=np.full(4000, 50)).T - 50
    assert np.mean((low <= NEW_Y) & (high >= NEW_Y)) == pytest.approx(0.9, abs=0.05)
    assert np.isinf(calibrated.predict_interval(X, 0.999, offset=offset)).all()
    with pytest.raises(ValueError, match="coverage must be above 0 and below 1, got 90"):
        calibrated.predict_interval(X, 90, offset=offset)


@pytest.mark.parametrize(
    ("params", "more", "message"),
    [
        ({"n_estimators": "Auto"}, {}, "did you mean 'auto'"),
        ({"n_estimators": 5, "cv": 3}, {}, "cv has no effect"),
        ({"n_estimators": 5}, {"groups": QUERIES}, "groups has no effect"),
        ({}, {"groups": QUERIES[1:]}, "groups must have one value"),
        ({}, {"groups": 0 * QUERIES}, "one group"),
        ({"cv": 1}, {}, "cv must be an integer"),
        ({"cv": []}, {}, "cv has no folds"),
        ({"blend": MEMBERS}, {}, "chooses the blend"),
        ({"n_estimators": 5, "blend": [{"weight": 1, "max_dept": 2}]}, {}, "mean 'max_depth'"),
    ],
)
def test_bad_settings(params, more, message):
    with pytest.raises(ValueError, match=message):
        hr.Classifier(**params).fit(X, Y > 3, **more)


def test_small_rates_are_learned():
    rates = np.exp(Y / 3) / 1000
    assert (
        hr.Regressor(objective="poisson").fit(X, rates).score(NEW, np.exp(NEW_Y / 3) / 1000) > 0.3
    )


def test_cv_cannot_hold_out_the_only_query():
    with pytest.raises(ValueError, match="cv can hold no row out"):
        hr.Ranker(cv=3).fit(X, Y > 2, qid=np.zeros(len(Y)))
