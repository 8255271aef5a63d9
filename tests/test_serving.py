"""Threads, forks, memory and a real web server."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fit, run_python

import hedgerow as hr

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"age": RNG.normal(size=3000), "plan": RNG.choice([*"abcdef"], 3000)})
ROWS = FRAME.to_dict("records")
MODELS = [fit(FRAME, FRAME["age"] * sign + (FRAME["plan"] < "c")) for sign in (1, -1)]
SETUP = """
        import os, sys, threading, numpy as np, hedgerow as hr
        X = np.random.default_rng(0).random((50_000, 5))
        model = hr.train(hr.Dataset(X, X[:, 0]), n_estimators=20, n_jobs=1)
"""


def test_threads_that_share_a_new_model_get_the_serial_answers():
    model, expected = hr.load(MODELS[0].to_bytes()), MODELS[0].predict(FRAME).tolist()

    def score(number):
        if number % 2:
            return [model.predict_row(row) for row in ROWS[number::16]]
        return model.predict(FRAME[number::16], n_jobs=[None, 1, 2][number % 3]).tolist()

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(score, range(16))) == [expected[i::16] for i in range(16)]


def test_a_fork_in_the_middle_of_other_threads_calls():
    code = f"""{SETUP}
        expected = model.predict(X).sum()
        def busy():
            while True:
                model.slice(20).predict(X), model.predict_row(X[0])
        for _ in range(2):
            threading.Thread(target=busy, daemon=True).start()
        for _ in range(20):
            if not os.fork():
                again = hr.train(hr.Dataset(X, X[:, 0]), n_estimators=20)
                is_right = model.predict(X).sum() == again.predict(X).sum() == expected
                os._exit(not (is_right and model.predict_row(X[0]) == again.predict_row(X[0])))
            assert os.wait()[1] == 0
        print("ok", flush=True)
        os._exit(0)
    """
    assert run_python(code) == "ok"


@pytest.mark.parametrize("cores", [1, 2])
def test_the_pool_keeps_to_the_cores_that_are_allowed(cores):
    code = f"""
        import os
        allowed = sorted(os.sched_getaffinity(0))[:{cores}]
        os.sched_setaffinity(0, allowed){SETUP}
        model.predict(X, n_jobs=1), model.predict(X, n_jobs=64)
        names = [open(f"/proc/self/task/{{t}}/comm").read() for t in os.listdir("/proc/self/task")]
        print(1 <= sum(name.startswith("hedgerow-") for name in names) <= len(allowed))
    """
    assert run_python(code) == "True"


def test_memory_stays_flat():
    code = f"""{SETUP}
        def pages_after_many_calls():
            for i in range(200_000):
                model.predict_row([i / 7, i + 0.5, None, i, 0.5])
            for i in range(20_000):
                model.predict(X[i : i + 3].copy()), model.predict_row(X[i], output="leaf")
            return int(open("/proc/self/statm").read().split()[1])
        before = pages_after_many_calls()
        print(pages_after_many_calls() - before)
    """
    assert int(run_python(code)) < 64


def test_importing_leaves_the_gil_as_it_was():
    code = """
        import sys
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)
        before = has_gil()
        import hedgerow
        print(has_gil() == before)
    """
    assert run_python(code) == "True"


@pytest.fixture
def server(tmp_path):
    """The model file of a running example app, and a function that posts to it."""
    MODELS[0].save(path := tmp_path / "model.json")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "gunicorn", "--preload", "--workers", "3", "serve:app"]
        command += ["-k", "uvicorn_worker.UvicornWorker", "--bind", f"fd://{listener.fileno()}"]
        process = subprocess.Popen(
            command,
            cwd=Path(__file__).parent.parent / "examples",
            env=os.environ | {"MODEL": str(path), "HOME": str(tmp_path)},
            pass_fds=[listener.fileno()],
        )
        address = listener.getsockname()

    def post(route, body):
        with closing(HTTPConnection(*address, timeout=60)) as connection:
            connection.request(
                "POST", route, json.dumps(body), {"Content-Type": "application/json"}
            )
            response = connection.getresponse()
            return response.status, json.load(response)

    yield path, post
    process.terminate()
    process.wait(60)


def test_the_example_app_swaps_its_model_under_load(server):
    path, post = server
    expected = {model.fingerprint: model.predict(FRAME) for model in MODELS}

    def ask(i):
        is_batch = i % 10 == 0
        status, answer = post("/scores", ROWS[i:]) if is_batch else post("/score", ROWS[i])
        assert status == 200
        assert (
            answer["score"] == expected[answer["model"]][slice(i, None) if is_batch else i].tolist()
        )
        return answer["model"]

    with ThreadPoolExecutor(8) as clients:
        assert set(clients.map(ask, range(100))) == {MODELS[0].fingerprint}
        during = clients.map(ask, range(400))
        path.write_text("{ half a file")
        time.sleep(0.3)
        MODELS[1].save(path)
        assert set(during) <= set(expected)
        deadline = time.monotonic() + 60
        while set(clients.map(ask, range(100))) != {MODELS[1].fingerprint}:
            assert time.monotonic() < deadline
    status, answer = post("/score", {"age": "old", "plan": "a"})
    assert (status, "'age'" in answer["detail"]) == (422, True)
