"""The boosting loop, its parameters and its input."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import fit, peak_bytes, run_python, saved
from hypothesis import given
from hypothesis import strategies as st
from partitions import fields
from strategies import make_problem, problems

import hedgerow as hr
from hedgerow.boosting.trainer import Trainer
from hedgerow.task import Task

X, Y = np.arange(8.0).reshape(4, 2), np.array([0.0, 1, 0, 1])


@given(problems(st.integers(60, 200)), st.integers(1, 5))
def test_early_stopping_keeps_the_best_round(problem, patience):
    train, check = (problem.X[::2], problem.y[::2]), (problem.X[1::2], problem.y[1::2])
    params = {"objective": problem.objective, "n_estimators": 30, "eval_set": [train, check]}
    (scores,) = fit(*train, **params).history[1].values()
    ends = (n for n in range(1, 31) if n - 1 - np.argmin(scores[:n]) >= patience)
    scores = scores[: next(ends, 30)]
    model = fit(*train, early_stopping_rounds=patience, **params)
    assert list(model.history[1].values()) == [scores]
    assert model.n_rounds == np.argmin(scores) + 1
    assert fit(*train, **model.params).fingerprint == model.fingerprint


def test_a_validation_set_is_matched_by_column_name_and_class():
    frame, y = pd.DataFrame({"a": [1, 2, 3, 4], "b": [9, 9, 0, 0]}), ["x", "x", "y", "y"]
    params = {"objective": "logistic", "min_child_weight": 0, "n_estimators": 3}
    model = fit(frame, y, eval_set=[(frame[2:], y[2:]), (frame[["b", "a"]][2:], y[2:])], **params)
    assert model.history[0] == model.history[1]
    assert model.history[0]["logloss"][-1] < 0.5
    with pytest.raises(ValueError, match="'z' in row 1; the classes in training"):
        fit(frame, y, eval_set=[(frame, ["x", "z", "x", "x"])], **params)


def test_a_snapshot_does_not_change_as_training_goes_on():
    data = hr.Dataset(X, Y)
    trainer = Trainer(data, Task.regression({}, data.y), {})
    trainer.step()
    first = trainer.snapshot()
    trainer.step((trainer.margins() - Y, 1))
    assert first.fingerprint == hr.train(data, n_estimators=1).fingerprint
    assert trainer.snapshot().fingerprint == hr.train(data, n_estimators=2).fingerprint


def test_a_dataset_serves_many_fits():
    problem = make_problem("logistic", 500, [None, None])
    data = hr.Dataset(problem.X, problem.y)
    for params in [{}, {"max_bin": 4}, {"tree_method": "exact"}, {"objective": "softmax"}, {}]:
        assert (
            hr.train(data, **params).fingerprint == fit(problem.X, problem.y, **params).fingerprint
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("view", [np.asarray, np.asfortranarray, lambda X: X[::-2, ::2]])
def test_float_arrays_are_not_copied(dtype, view):
    table = view(np.random.default_rng(0).random((4000, 400)).astype(dtype))
    assert peak_bytes(table, table[:, 0]) < table.nbytes / 4


def test_labels_and_weights_may_be_fields_of_a_packed_record():
    records = np.zeros(4, [("id", "i4"), ("y", "f8"), ("weight", "f8")])
    records["y"], records["weight"] = Y, 2
    assert fit(X, records["y"], records["weight"]).to_bytes() == fit(X, Y, [2] * 4).to_bytes()


def test_logistic_takes_probabilities_as_labels():
    model = fit(X, [0.2, 0.2, 0.9, 0.9], objective="logistic", min_child_weight=0, reg_lambda=0)
    assert model.classes is None
    np.testing.assert_allclose(model.predict(X), [0.2, 0.2, 0.9, 0.9], atol=1e-3)


def test_base_score_is_a_probability_for_logistic():
    model = fit(X, Y, objective="logistic", base_score=0.2, n_estimators=0)
    np.testing.assert_allclose(model.predict(X), 0.2)


def test_weights_too_light_for_an_explicit_min_child_weight_warn():
    with pytest.warns(UserWarning, match="min_child_weight=1.*sample_weight") as warnings:
        model = fit(X, Y, np.full(4, 0.25), min_child_weight=1)
    assert len(warnings) == 1
    assert not saved(model)["trees"][0]["feature"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_dept": 3}, "no parameter 'max_dept'; did you mean 'max_depth'"),
        ({"booster": "dart"}, "For booster='dart', set rate_drop"),
        ({"eta": 0.1}, "did you mean 'learning_rate'"),
        ({"objective": "logistik"}, "did you mean 'logistic'"),
        ({"max_depth": 2.5}, "max_depth must be an integer .* got 2.5"),
        ({"subsample": 0}, r"subsample must be a number in \(0, 1\], got 0"),
        ({"reg_lambda": np.nan}, "reg_lambda .* got nan"),
        ({"n_jobs": 0}, "n_jobs .* got 0"),
        ({"max_bin": 16, "tree_method": "exact"}, "max_bin has no effect"),
        ({"early_stopping_rounds": 3}, "no effect without an eval_set"),
        ({"eval_set": (X, Y)}, "eval_set must be a list"),
        ({"eval_set": [(X, Y)], "eval_metric": "logloss"}, "judges a probability"),
        ({"eval_set": [(X, Y)], "objective": lambda y, m: (m, 1)}, "needs an eval_metric"),
        ({"eval_set": [(X[:, :1], Y)]}, "X has 1 features, but .* expecting 2"),
        ({"objective": "logistic", "base_score": 1}, "base_score must be a probability"),
        ({"objective": "logistic", "y": [0, 1, 2, 1]}, "3 classes"),
        ({"objective": "logistic", "y": [0, 0.5, 1.5, 1]}, "y is 1.5 in row 2"),
        ({"objective": "softmax", "y": ["a", "b", np.nan, "a"]}, "y is nan in row 2"),
        ({"objective": "softmax", "y": ["a", "b", 1, "a"]}, "y is 1 in row 2"),
        ({"y": [0, 1, 2, np.nan], "weights": [0, 1, 1, 1]}, "y is nan in row 3"),
        ({"y": [0, np.inf, 2, 3]}, "y is inf in row 1"),
        ({"y": list("abcd")}, "y is 'a' in row 0; it must be a number"),
        ({"y": Y[:3]}, r"each of the 4 rows of X, got shape \(3,\)"),
        ({"weights": [1, -1, 1, 1]}, "sample_weight is -1 in row 1"),
        ({"weights": [1, 1, np.nan, 1]}, "sample_weight is nan in row 2"),
        ({"weights": np.zeros(4)}, "zero in every row"),
        ({"gamma": 10**400}, "gamma must be"),
        ({"y": [10**400] * 4}, "y is 1000.* in row 0"),
        ({"X": X[:, 0]}, "must be 2-D"),
        ({"X": pd.DataFrame(X, columns=["a", "a"])}, "more than one column named 'a'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(**{"X": X, "y": Y} | arguments)


@pytest.mark.parametrize(
    "params", ["n_estimators=10**9", "n_estimators=1, max_depth=0, tree_method='exact', n_jobs=1"]
)
def test_ctrl_c_stops_a_fit_within_a_second(params):
    # The signal comes from another Python thread, which also shows that the GIL is released.
    code = f"""
        import os, signal, threading, time, numpy as np, hedgerow as hr
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((500_000, 21), dtype=np.float32)
        data = hr.Dataset(X[:, 1:], X[:, 0])
        threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        start = time.monotonic()
        try:
            hr.train(data, {params})
        except KeyboardInterrupt:
            print(time.monotonic() - start - 1.5)
        assert hr.train(hr.Dataset(X[:9000], X[:9000, 0]), n_estimators=3).n_rounds == 3
    """
    assert float(run_python(code)) < 1


def test_more_fits_at_once_than_the_pool_has_threads():
    problem, callers = make_problem("logistic", 20_000, [None, 9]), os.cpu_count() + 2

    def fingerprint(_):
        return fit(problem.X, problem.y, objective="logistic").fingerprint

    with ThreadPoolExecutor(callers) as threads:
        assert set(threads.map(fingerprint, range(callers))) == {fingerprint(None)}


def test_a_validation_set_without_its_offset_is_named():
    with pytest.raises(ValueError, match="a set in eval_set needs its offset"):
        hr.train(hr.Dataset(X, Y, offset=Y), eval_set=[(X, Y)])


@pytest.mark.parametrize(
    "params",
    [
        {"subsample": 0.7, "class_weight": "balanced"},
        {"tree_method": "exact"},
        {"tree_method": "approx"},
        {"rate_drop": 0.5},
        {"target_statistics": ["city"]},
    ],
)
def test_the_training_set_is_judged_as_a_copy_of_it_is(params):
    whole = fields(900, "logistic", is_weighted=True, has_offset=True)
    data, params = hr.Dataset(**whole), params | {"objective": "logistic", "n_estimators": 4}
    own, copied = hr.train(data, eval_set=[data, hr.Dataset(**whole)], **params).history
    assert own == copied
