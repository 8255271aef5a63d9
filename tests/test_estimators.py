"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import run_python
from hypothesis import given
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from strategies import all_params, make_problem, methods, problems
from workflows import CASES

import hedgerow as hr

PROBLEM = make_problem("logistic", 200, [None, 6])


def estimator_for(problem):
    return hr.Regressor if problem.objective == "squared_error" else hr.Classifier


@parametrize_with_checks(
    [kind(learning_rate=0.5, max_depth=2) for kind in (hr.Regressor, hr.Classifier)]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@given(problems(is_binned=True), methods)
def test_a_whole_weight_equals_repeating_the_row(problem, method):
    counts = np.random.default_rng(0).integers(1, 4, len(problem.y))
    # Regression has no tied gains, which rounding could break either way.
    y = problem.y + np.random.default_rng(1).normal(size=len(counts))
    regressor = hr.Regressor(n_estimators=3, tree_method=method)
    weighted = regressor.fit(problem.X, y, counts).predict(problem.X)
    repeated = regressor.fit(problem.X.repeat(counts, axis=0), y.repeat(counts)).predict(problem.X)
    np.testing.assert_allclose(weighted, repeated, atol=1e-9)


@given(problems(), all_params)
def test_params_refit_the_same_model(problem, params):
    data = problem.X, problem.y, problem.weights
    first = estimator_for(problem)(early_stopping_rounds=1, **params).fit(*data, eval_set=[data])
    again = estimator_for(problem)(**first.params_).fit(*data)
    assert again.model_.fingerprint == first.model_.fingerprint


@pytest.mark.parametrize(
    "classes",
    [["no", "yes"], ["é", "ñu", "東京"], [1, 2, 3], [-1, 1], [0.0, 2.0, 4.0], [False, True]],
)
@pytest.mark.parametrize("hold", [np.array, pd.Series, lambda y: np.array(y, dtype=object)])
def test_labels_come_back_unchanged(classes, hold, tmp_path):
    X, y = np.arange(len(classes)).repeat(20)[:, None], [c for c in classes for _ in range(20)]
    classifier = hr.Classifier().fit(X, hold(y))
    classifier.save(tmp_path / "model.json")
    copies = hr.Classifier.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(classifier))
    for copy in (classifier, *copies):
        assert repr(copy.predict(X).tolist()) == repr(y)
        assert copy.classes_.dtype == classifier.classes_.dtype
        np.testing.assert_array_equal(copy.predict_proba(X), classifier.predict_proba(X))


def test_a_misspelt_parameter_gets_a_suggestion():
    with pytest.raises(ValueError, match="did you mean 'max_depth'"):
        hr.Classifier(max_dept=3)
    with pytest.raises(ValueError, match="did you mean 'max_depth'"):
        hr.Classifier().set_params(max_dept=3)


def test_the_objective_must_suit_the_estimator():
    with pytest.raises(ValueError, match="use Regressor"):
        hr.Classifier(objective="squared_error").fit(PROBLEM.X, PROBLEM.y)
    with pytest.raises(ValueError, match="use Classifier"):
        hr.Regressor(objective="softmax").fit(PROBLEM.X, PROBLEM.y)
    with pytest.raises(ValueError, match=r"use Classifier\.load"):
        hr.Regressor.load(hr.Classifier().fit(PROBLEM.X, PROBLEM.y).model_.to_bytes())


def test_grid_search_on_a_frame():
    frame = pd.DataFrame(PROBLEM.X, columns=["a", "b"])
    search = GridSearchCV(hr.Classifier(), {"n_estimators": [0, 20]}).fit(frame, PROBLEM.y)
    assert search.best_params_ == {"n_estimators": 20}
    assert list(search.feature_names_in_) == ["a", "b"]


def test_grid_search_in_other_processes_gives_the_same_scores():
    code = """
        import numpy as np, hedgerow as hr
        from sklearn.model_selection import GridSearchCV
        X = np.random.default_rng(0).random((200, 3))
        schedule = hr.callbacks.LearningRate(lambda rounds: 0.5 / (1 + rounds))
        base = hr.Classifier(n_estimators=9, callbacks=[schedule], early_stopping_rounds=2)
        searches = [GridSearchCV(base, {"max_depth": [1, 3]}, n_jobs=n) for n in (1, 2)]
        for search in searches:
            search.fit(X, X.sum(axis=1) > 1.5, eval_set=[(X[:50], X[:50].sum(axis=1) > 1.5)])
            print(search.cv_results_["mean_test_score"].tolist())
    """
    alone, together = run_python(code).splitlines()
    assert alone == together
    assert "nan" not in alone


@pytest.mark.parametrize("objective", ["logistic", "softmax", "hinge"])
@pytest.mark.parametrize("ensemble", [True, False])
def test_calibration(objective, ensemble):
    frame, y = CASES["frame"].X, np.where(CASES["frame"].y > 0.5, "yes", "no")
    classifier = hr.Classifier(objective=objective, n_estimators=9, max_depth=2)
    calibrated = CalibratedClassifierCV(classifier, ensemble=ensemble).fit(frame, y)
    chances = calibrated.predict_proba(frame)[:, 1]
    assert chances.mean() == pytest.approx(np.mean(y == "yes"), abs=0.03)
    assert chances[y == "yes"].mean() > chances[y == "no"].mean() + 0.2


def test_weights_and_offsets_are_routed_through_a_pipeline():
    case, weights = CASES["offset"], CASES["weights"].columns["sample_weight"]
    X, y, offset = case.X, case.y, case.columns["offset"]
    regressor, both = hr.Regressor(objective="poisson", n_estimators=5), ("sample_weight", "offset")
    with config_context(enable_metadata_routing=True):
        regressor.set_fit_request(**dict.fromkeys(both, True))
        regressor.set_score_request(**dict.fromkeys(both, True))
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), regressor)
        params = {"sample_weight": weights, "offset": offset}
        scores = cross_validate(pipeline, X, y, cv=3, params=params)["test_score"]
    for score, (train, test) in zip(scores, KFold(3).split(X), strict=True):
        fitted = clone(regressor).fit(X[train], y[train], weights[train], offset=offset[train])
        predictions = fitted.predict(X[test], offset=offset[test])
        assert score == pytest.approx(r2_score(y[test], predictions, sample_weight=weights[test]))


def test_queries_are_routed_or_read_from_a_column():
    case, grid = CASES["ranking"], {"max_depth": [1, 3]}
    qid, ranker = case.X.q.to_numpy(), hr.Ranker(n_estimators=3)
    by_column = GridSearchCV(ranker, grid, cv=GroupKFold(3))
    by_column.fit(case.X, case.y, groups=qid, qid="q")
    with config_context(enable_metadata_routing=True):
        routed = clone(by_column)
        routed.estimator.set_fit_request(qid=True).set_score_request(qid=True)
        routed.fit(case.X.drop(columns="q"), case.y, groups=qid, qid=qid)
    assert routed.best_score_ == by_column.best_score_ > 0.8


def test_an_estimator_goes_on_only_from_its_own_kind():
    regressor = hr.Regressor(n_estimators=2).fit(PROBLEM.X, PROBLEM.y)
    assert clone(regressor).fit(PROBLEM.X, PROBLEM.y, init_model=regressor).model_.n_rounds == 4
    with pytest.raises(ValueError, match="is not for Classifier"):
        hr.Classifier().fit(PROBLEM.X, PROBLEM.y, init_model=regressor)


def test_params_keep_a_schedule():
    schedule = hr.callbacks.LearningRate([0.9, 0.1])
    first = hr.Regressor(n_estimators=2, callbacks=[schedule]).fit(PROBLEM.X, PROBLEM.y)
    again = hr.Regressor(**first.params_).fit(PROBLEM.X, PROBLEM.y)
    assert again.model_.fingerprint == first.model_.fingerprint


def test_a_ranker_ranks_whatever_it_goes_on_from():
    case = CASES["drawn pairs"]
    X, y, qid = case.X, case.y > 0, case.columns["qid"]
    watched = {"eval_set": [(X, y)], "eval_qid": qid[np.newaxis]}
    for earlier, objective in [(hr.Regressor(), "ndcg"), (hr.Ranker(objective="map"), "map")]:
        earlier.set_params(n_estimators=1).fit(X, y, **{"qid": qid} if objective == "map" else {})
        ranker = hr.Ranker(n_estimators=1).fit(X, y, qid=qid, init_model=earlier, **watched)
        assert ranker.model_.objective == objective


def test_margins_never_take_the_place_of_probabilities():
    X, y = np.eye(4), [0, 1, 0, 1]
    assert not hasattr(hr.Classifier().fit(X, y), "decision_function")
    hinge = hr.Classifier(objective="hinge").fit(X, y)
    np.testing.assert_array_equal(hinge.decision_function(X) > 0, y)
