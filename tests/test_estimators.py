"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks
from strategies import all_params, make_problem, methods, problems

import hedgerow as hr

PROBLEM = make_problem("logistic", 200, [None, 6])


def estimator_for(problem):
    return hr.Regressor if problem.objective == "squared_error" else hr.Classifier


@parametrize_with_checks([hr.Regressor(), hr.Classifier()])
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
