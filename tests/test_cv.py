"""Cross-validation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, RepeatedKFold, TimeSeriesSplit
from workflows import CASES, ROWS

import hedgerow as hr
from hedgerow.callbacks import Checkpoint, EarlyStopping, LearningRate, TargetLoss

X, Y = CASES["plain"].X, CASES["plain"].y
DATA, ALL = hr.Dataset(X, Y), np.arange(ROWS)


def halves(case):
    qid = case.columns.get("qid", ALL)
    is_odd = np.asarray(case.X[qid] if isinstance(qid, str) else qid) % 2 == 1
    return [(ALL[is_odd], ALL[~is_odd]), (ALL[~is_odd], ALL[is_odd])]


def held_out(result, X):
    """For each row, the fold whose model gave its prediction."""
    matches = np.array([model.predict(X) == result.oof for model in result.models])
    assert (matches.sum(axis=0) == 1).all()
    return matches.argmax(axis=0)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("extra", [{}, {"subsample": 0.7, "sampling_method": "gradient_based"}])
def test_held_out_labels_do_not_reach_a_folds_model(name, extra):
    case = CASES[name]
    folds = halves(case)[:1]
    y, test = case.y.copy(), folds[0][1]
    y[test] = y[test[::-1]] if y.dtype.kind != "f" else 1e6 * y[test[::-1]]
    params = case.params | extra | {"folds": folds, "callbacks": [keep_all], "n_estimators": 4}
    first, second = (hr.cv(case.dataset(labels), **params).models[0] for labels in (case.y, y))
    assert first.fingerprint == second.fingerprint


def keep_all(progress):
    progress.best_rounds = progress.rounds


@pytest.mark.parametrize("name", CASES)
def test_a_fold_is_a_fit_on_its_rows(name):
    case = CASES[name]
    params = case.params | {"n_estimators": 3, "max_depth": 2}
    result = hr.cv(case.dataset(), folds=halves(case), callbacks=[keep_all], **params)
    is_kept = case.columns.get("sample_weight", np.ones(ROWS)) > 0
    assert np.isnan(result.oof[~is_kept]).all()
    for model, (train, test) in zip(result.models, halves(case), strict=True):
        held = case.part(test[is_kept[test]])
        np.testing.assert_array_equal(result.oof[test[is_kept[test]]], held.predict(model))
        if name != "drawn pairs":  # draws are keyed by the row's number
            alone = hr.train(case.part(train).dataset(), eval_set=[held.dataset()], **params)
            np.testing.assert_allclose(held.predict(model), held.predict(alone), atol=1e-5)
            np.testing.assert_allclose(*model.history[0].values(), *alone.history[0].values(), 1e-5)
    (means,), folds = result.history.values(), [[*m.history[0].values()] for m in result.models]
    np.testing.assert_allclose(means, np.mean(folds, axis=0)[0])


@pytest.mark.parametrize("method", ["hist", "exact", "approx"])
@pytest.mark.parametrize("extra", [{}, {"rate_drop": 0.3}, {"subsample": 0.5}])
def test_a_folds_score_is_that_of_its_saved_model(method, extra):
    rng = np.random.default_rng(1)
    rare = rng.integers(150, size=ROWS).astype(str)
    frame = pd.DataFrame({"a": np.where(Y > 2, np.nan, Y + rng.normal(size=ROWS)), "id": rare})
    folds = halves(CASES["plain"])
    result = hr.cv(hr.Dataset(frame, Y), folds=folds, n_estimators=6, tree_method=method, **extra)
    errors = [np.sqrt(np.mean((result.oof - Y)[test] ** 2)) for _, test in folds]
    assert result.best_score == pytest.approx(np.mean(errors), rel=1e-9)


def test_early_stopping_watches_the_mean():
    full = hr.cv(DATA, n_estimators=40).history["rmse"]
    result = hr.cv(DATA, n_estimators=40, early_stopping_rounds=5)
    best = result.best_n_estimators
    assert result.history["rmse"] == full[: best + 5] != full
    assert result.best_score == full[best - 1] == min(result.history["rmse"])
    assert [model.n_rounds for model in result.models] == [best] * 5


def test_the_best_score_is_the_last_metrics():
    data, params = hr.Dataset(X, Y > 0.5), {"objective": "logistic", "n_estimators": 20}
    result = hr.cv(data, eval_metric=["logloss", "auc"], **params)
    assert result.best_score == max(result.history["auc"])
    stop = EarlyStopping(3, "logloss")
    result = hr.cv(data, eval_metric=["logloss", "auc"], callbacks=[stop], **params)
    assert result.best_n_estimators == np.argmin(result.history["logloss"]) + 1


def test_callbacks_reach_every_fold():
    by_schedule = hr.cv(DATA, n_estimators=5, callbacks=[LearningRate([0.1] * 5)])
    assert by_schedule.history == hr.cv(DATA, n_estimators=5, learning_rate=0.1).history
    assert 1 < len(hr.cv(DATA, callbacks=[TargetLoss(0.65)]).history["rmse"]) < 20


def test_a_function_as_the_objective():
    params = {"n_estimators": 5, "base_score": 0, "eval_metric": "rmse"}
    result = hr.cv(DATA, objective=lambda y, margin: (margin - y, 1), **params)
    np.testing.assert_allclose(result.oof, hr.cv(DATA, **params).oof, atol=1e-6)


def test_classes_are_stratified():
    y = np.where(ALL < 10, "rare", "common")
    result = hr.cv(hr.Dataset(X, y, sample_weight=1 + ALL), objective="logistic", n_estimators=2)
    assert np.bincount(held_out(result, X)[:10]).tolist() == [2] * 5


@pytest.mark.parametrize("folds", [3, GroupKFold(3)])
@pytest.mark.parametrize("objective", ["squared_error", "logistic"])
def test_groups_stay_together(folds, objective):
    groups = pd.Series([f"g{row % 20}" for row in ALL])
    data = hr.Dataset(X, Y > 0.5, sample_weight=1 + ALL)
    result = hr.cv(data, folds=folds, groups=groups, objective=objective, n_estimators=2)
    assert (pd.Series(held_out(result, X)).groupby(groups).nunique() == 1).all()


def test_queries_stay_together():
    case = CASES["ranking"]
    result = hr.cv(case.dataset(), objective="ndcg", n_estimators=2)
    assert (pd.Series(held_out(result, case.X)).groupby(case.X.q).nunique() == 1).all()
    with pytest.raises(ValueError, match="fold 0 splits a query"):
        hr.cv(case.dataset(), objective="ndcg", folds=[(ALL[:99], ALL[99:])])


def test_rows_tested_never_or_twice():
    assert np.isnan(hr.cv(DATA, folds=TimeSeriesSplit(2)).oof).tolist() == (ALL < 100).tolist()
    splitter = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    result, total = hr.cv(DATA, folds=splitter, n_estimators=3), np.zeros(ROWS)
    for model, (_, test) in zip(result.models, splitter.split(X), strict=True):
        total[test] += model.predict(X[test])
    np.testing.assert_allclose(result.oof, total / 2)


def test_only_the_seed_changes_the_folds():
    first, same, other = (
        hr.cv(DATA, n_estimators=2, **params).history
        for params in ({}, {"n_jobs": 1}, {"random_state": 1})
    )
    assert first == same != other


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 1}, "folds must be an integer"),
        ({"folds": 2.5}, "folds must be a number, a splitter or a list"),
        ({"folds": "five"}, "folds must be a number, a splitter or a list"),
        ({"folds": []}, "folds is empty"),
        ({"folds": [(ALL, ALL)]}, "no row twice"),
        ({"folds": [(ALL[:9], [ROWS])]}, "fold 0 is not"),
        ({"folds": [(ALL[:9], ALL[9:])], "groups": ALL}, "groups has no effect"),
        ({"groups": ALL[1:]}, "groups"),
        ({"stratified": True}, "need classes"),
        ({"n_estimators": 0}, "n_estimators of 1 or more"),
        ({"max_dept": 3}, "did you mean 'max_depth'"),
        ({"n_estimators": 2, "callbacks": [Checkpoint("m")]}, "a model for each fold"),
        ({"eval_metric": lambda y, p: np.nan}, "not defined on some fold"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        hr.cv(DATA, **arguments)
