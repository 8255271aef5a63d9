"""The laws in docs/architecture.md. The third, that greedy means greedy, is in test_trees.py."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_partition, fit, run_python
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from strategies import ANY_SIZE, LARGE, all_params, make_problem, methods, problems

import hedgerow as hr
from hedgerow.params import DECLARED


def fit_problem(problem, X=None, **params):
    X = problem.X if X is None else X
    return fit(X, problem.y, problem.weights, objective=problem.objective, **params)


def layouts(X):
    """The same values, held in every way that NumPy has."""
    read_only = X.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)
    in_records = np.zeros(len(X), [("x", X.dtype, X.shape[1:]), ("pad", "u2")])
    in_records["x"] = X
    return [
        np.asfortranarray(X),
        X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
        X[::-1, ::-1].copy()[::-1, ::-1],
        X.astype(X.dtype.newbyteorder()),
        np.ma.masked_array(np.nan_to_num(X), np.isnan(X)),
        read_only,
        unaligned,
        in_records["x"],
    ]


class TestOneRowOneScore:
    @given(problems(), all_params, st.sampled_from([np.float32, np.float64]))
    def test_in_any_container_and_alone(self, problem, params, dtype):
        X = problem.X.astype(dtype)
        model = fit_problem(problem, X, **params)
        expected = model.predict(X)
        for same in [*layouts(X), X.astype(np.float64), X.tolist(), pd.DataFrame(X)]:
            np.testing.assert_array_equal(model.predict(same), expected)
        alone = np.concatenate([model.predict(row[None]) for row in X])
        np.testing.assert_array_equal(alone, expected)

    @given(problems(), all_params)
    def test_after_saving_and_pickling(self, problem, params):
        model = fit_problem(problem, **params)
        for copy in (hr.load(model.to_bytes()), pickle.loads(pickle.dumps(model))):
            assert copy.to_bytes() == model.to_bytes()
            np.testing.assert_array_equal(copy.predict(problem.X), model.predict(problem.X))

    @given(problems(), st.randoms())
    def test_in_any_column_order(self, problem, random):
        frame = pd.DataFrame(problem.X).add_prefix("x")
        model = fit_problem(problem, frame, n_estimators=3)
        shuffled = frame.assign(extra=1.0)
        shuffled = shuffled[random.sample(list(shuffled), shuffled.shape[1])]
        np.testing.assert_array_equal(model.predict(shuffled), model.predict(problem.X))

    @given(st.floats(-1e6, 1e6, width=32), st.floats(0, 1))
    def test_a_float64_request_meets_a_float32_column(self, low, between):
        X = np.array([[low], [np.nextafter(np.float32(low), np.float32(np.inf))]], np.float32)
        model = fit(X, [0, 1], n_estimators=1)
        request = np.array([[low + between * (float(X[1, 0]) - low)]])
        assert model.predict(request) == model.predict(request.astype(np.float32))


class TestOneDataSetOneModel:
    @given(problems(ANY_SIZE), all_params)
    def test_at_any_thread_count(self, problem, params):
        one, every = (fit_problem(problem, n_jobs=n, **params) for n in (1, -1))
        assert one.to_bytes() == every.to_bytes()

    @given(problems(), all_params, st.sampled_from([np.float32, np.float64]))
    def test_in_any_layout(self, problem, params, dtype):
        X = problem.X.astype(dtype)
        models = [fit_problem(problem, same, **params) for same in [X, *layouts(X)]]
        assert len({model.fingerprint for model in models}) == 1

    def test_on_any_instruction_set(self):
        code = """
            import hashlib, numpy as np, hedgerow as hr
            rng = np.random.default_rng(0)
            X = rng.random((20_000, 7))
            y = (3 * X[:, 0] * X[:, 1] + rng.random(20_000)).astype(int)
            X[X < 0.1] = np.nan
            for objective, labels in [("squared_error", y), ("logistic", y > 0), ("softmax", y)]:
                for params in [{}, {"tree_method": "exact"}, {"reg_alpha": 1, "subsample": 0.5}]:
                    data = hr.Dataset(X, labels)
                    params |= {"objective": objective, "n_estimators": 3}
                    model = hr.train(data, eval_set=[data], **params)
                    print(hashlib.sha256(model.to_bytes() + model.predict(X).tobytes()).hexdigest())
        """
        assert len({run_python(code, HEDGEROW_SIMD=c) for c in ("scalar", "avx2", "avx512")}) == 1

    def test_the_instruction_set_can_be_capped(self):
        code = "import hedgerow; print(hedgerow.instruction_set())"
        assert run_python(code, HEDGEROW_SIMD="scalar") in ("scalar", "neon")
        with pytest.raises(AssertionError, match="HEDGEROW_SIMD must be"):
            run_python(code, HEDGEROW_SIMD="avx")


class TestScaleDoesNotMatter:
    @given(problems(ANY_SIZE, ["squared_error"]), methods, st.sampled_from([(1e-8, 0), (1, 1e9)]))
    def test_for_targets(self, problem, method, change):
        factor, shift = change
        params = {"n_estimators": 5, "max_depth": 3, "tree_method": method}
        tidy = fit(problem.X, problem.y, **params).predict(problem.X)
        moved = fit(problem.X, problem.y * factor + shift, **params).predict(problem.X)
        errors = [np.std(p - problem.y) for p in (tidy, (moved - shift) / factor)]
        assert errors[1] == pytest.approx(errors[0], rel=1e-3)

    @given(problems(ANY_SIZE), methods)
    def test_for_features(self, problem, method):
        seconds = np.round(problem.X * 100)
        leaves = [
            fit_problem(problem, X, n_estimators=2, tree_method=method).predict(X, output="leaf")
            for X in (seconds, seconds + 1_800_000_000)
        ]
        assert_same_partition(*leaves)

    @given(problems(ANY_SIZE, is_weighted=True), all_params)
    def test_rows_of_weight_zero_are_dropped(self, problem, params):
        rows = len(problem.y)
        places = np.arange(0, rows, 3)
        X, y = np.insert(problem.X, places, 1e9, axis=0), np.insert(problem.y, places, 77)
        padded = fit(
            X, y, np.insert(problem.weights, places, 0), objective=problem.objective, **params
        )
        assert padded.to_bytes() == fit_problem(problem, **params).to_bytes()

    @given(problems(ANY_SIZE), st.integers(1, 60))
    def test_light_weights_learn_as_unit_weights_do(self, problem, halvings):
        weights = np.full(len(problem.y), 0.5**halvings)
        params = {"objective": problem.objective, "n_estimators": 3}
        light, unit = (fit(problem.X, problem.y, w, **params) for w in (weights, None))
        np.testing.assert_allclose(light.predict(problem.X), unit.predict(problem.X), atol=1e-12)


class TestAModelNeverChanges:
    @given(problems(LARGE))
    def test_threads_get_the_serial_answers(self, problem):
        model = fit_problem(problem, n_estimators=3)
        batches = np.array_split(problem.X, 8)
        with ThreadPoolExecutor(8) as threads:
            answers = np.concatenate(list(threads.map(model.predict, batches)))
        np.testing.assert_array_equal(answers, model.predict(problem.X))

    def test_what_it_hands_out_is_a_copy(self):
        problem = make_problem("logistic", 50, [None])
        model = fit_problem(problem, eval_set=[(problem.X, problem.y)])
        before = model.to_bytes()
        model.classes[:] = 7
        model.params.clear()
        model.history[0]["logloss"].clear()
        assert model.to_bytes() == before

    def test_it_works_after_fork(self):
        code = """
            import os, numpy as np, hedgerow as hr
            X = np.random.default_rng(0).random((50_000, 5))
            def work():
                return hr.train(hr.Dataset(X, X[:, 0]), n_estimators=5).predict(X).sum()
            expected = work()
            for _ in range(2):
                if child := os.fork():
                    os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
                assert work() == expected
            print("ok", flush=True)
        """
        assert run_python(code) == "ok"


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
) | hnp.arrays(hnp.scalar_dtypes(), hnp.array_shapes(min_dims=0, max_dims=3, min_side=0))


class TestNothingKillsTheInterpreter:
    @given(st.sampled_from(["X", "y", "weights", *DECLARED, "eval_set"]), junk)
    def test_any_argument(self, name, value):
        arguments = {"X": [[1.0], [2.0], [3.0]], "y": [0, 1, 1], "n_estimators": 2}
        if name == "n_estimators" and isinstance(value, int):
            value = min(value, 3)
        try:
            model = fit(**arguments | {name: value})
        except (TypeError, ValueError, UserWarning):
            return
        assert isinstance(model, hr.Model)

    @given(hnp.arrays(np.float64, (12, 2)), methods)
    def test_any_floats_are_told_apart(self, X, method):
        y = np.unique(X[:, 0] + 0, return_inverse=True)[1].astype(float)
        params = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0, "max_depth": 0}
        model = hr.load(fit(X, y, tree_method=method, **params).to_bytes())
        np.testing.assert_allclose(model.predict(X), y, atol=1e-9)

    def test_a_very_deep_tree(self):
        X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
        params = {"max_depth": 0, "n_estimators": 1, "learning_rate": 1, "reg_lambda": 0}
        model = hr.load(fit(X, y, tree_method="exact", **params).to_bytes())
        np.testing.assert_allclose(model.predict(X), y, atol=1e-9)

    def test_an_impossible_allocation(self):
        model = fit([[0.0], [1.0]], [0, 1])
        with pytest.raises(MemoryError):
            model.predict(np.broadcast_to(0.0, (2**45, 1)))

    def test_writing_to_the_table_during_a_fit(self):
        X = np.random.default_rng(0).integers(9, size=(100_000, 4)).astype(float)
        with ThreadPoolExecutor(1) as thread:
            fits = thread.map(
                lambda m: fit(X, np.arange(len(X)), tree_method=m, n_estimators=2),
                ["hist", "exact"],
            )
            for value in [np.nan, 1e300, -5, 3] * 50:
                X[::2] = value
            assert [model.n_rounds for model in fits] == [2, 2]
