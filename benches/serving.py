"""Races scoring and loading, with every library on the same model file, and prints a table.

Each library runs in a process of its own. They take turns, and the median of the turns counts.
"""

import argparse
import importlib.util
import multiprocessing
import os
import pickle
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scorers import SCORERS
from tasks import synthetic, table_task

BATCHES = (10, 100, 1000, 100_000)
SECONDS_PER_CASE = 0.4


def train_xgboost(path, X, y, rounds, **params):
    import xgboost as xgb

    data = xgb.QuantileDMatrix(X, y, enable_categorical=True)
    booster = xgb.train({"objective": "binary:logistic", "eta": 0.1} | params, data, rounds)
    booster.save_model(path)


def train_lightgbm(path, X, y, rounds, **params):
    import lightgbm as lgb

    params = {"objective": "binary", "verbose": -1} | params
    lgb.train(params, lgb.Dataset(X, y), rounds).save_model(path)


BEST_FIRST = {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 255}
DEPTH_6 = partial(train_xgboost, rounds=500, max_depth=6)
# Each is a file name, how it is trained, and the real table that it is trained on, if any.
MODELS = {
    "depth_6": ("model.ubj", DEPTH_6, None),
    "depth_6_json": ("model.json", DEPTH_6, None),
    "depth_10": ("model.ubj", partial(train_xgboost, rounds=200, max_depth=10), None),
    "leaves_255": ("model.ubj", partial(train_xgboost, rounds=200, **BEST_FIRST), None),
    "lightgbm_31": ("model.txt", partial(train_lightgbm, rounds=500), None),
    "lightgbm_255": ("model.txt", partial(train_lightgbm, rounds=200, num_leaves=255), None),
    "adult": ("model.ubj", DEPTH_6, "adult"),
    "flights": ("model.ubj", DEPTH_6, "flights_delayed"),
    "lightgbm_adult": ("model.txt", partial(train_lightgbm, rounds=500), "adult"),
}


def array_cases(X):
    """Each case is the name of a call, and the inputs that it is given in turn."""
    X = np.ascontiguousarray(X)
    X.setflags(write=False)
    cases = {
        f"{rows:,} rows": ("batch", [X[i : i + rows] for i in range(0, len(X), rows)][:100])
        for rows in BATCHES
    }
    rows = list(X[:2000])
    return cases | {"one row": ("row", rows), "one row, estimator": ("estimator", rows[:100])}


def frame_cases(frame):
    levels = {
        name: column.cat.categories for name, column in frame.select_dtypes("category").items()
    }
    text = frame.astype(
        {name: "str" if v.dtype.kind == "O" else v.dtype for name, v in levels.items()}
    )
    cases = {"one dict": ("dict", text[:2000].to_dict("records"))}
    for kind, table in (("text", text), ("categories", frame)):
        cases[f"{len(table):,} rows, {kind}"] = (kind, [table])
        cases[f"one-row frame, {kind}"] = (kind, [table[i : i + 1].copy() for i in range(50)])
    return cases


def seconds_per_call(call, inputs):
    passes, end = [], time.perf_counter() + SECONDS_PER_CASE
    while len(passes) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        for item in inputs:
            call(*item)
        passes.append((time.perf_counter() - start) / len(inputs))
    return statistics.median(passes)


def measure(library, path, threads, only_load):
    """For each case that the library has, its seconds and its first score."""
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    X = pickle.loads(path.with_name("X").read_bytes())
    is_frame = hasattr(X, "columns")
    dtypes = X.select_dtypes("category").dtypes.to_dict() if is_frame else {}
    calls = SCORERS[library](path, threads, dtypes)
    cases = {} if only_load else frame_cases(X) if is_frame else array_cases(X)
    results = {}
    for case, (name, inputs) in cases.items():
        if name in calls:
            score = np.ravel(calls[name](inputs[0]))[-1]
            results[case] = seconds_per_call(calls[name], [(item,) for item in inputs]), score
    if "load" in calls and not is_frame:
        results["load"] = seconds_per_call(calls["load"], [()]), 0.0
    return results


def race(name, folder, libraries, threads, turns):
    file_name, train, table = MODELS[name]
    split = table_task(folder, table).draw(0) if table else synthetic(100_000, 28, 0)
    results = {library: [] for library in libraries}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, file_name)
        train(path, split.X, split.y)
        path.with_name("X").write_bytes(pickle.dumps(split.X_test))
        for library in libraries * turns:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                turn = process.submit(measure, library, path, threads, name.endswith("json"))
                results[library].append(turn.result())
    for case, (_, expected) in results["hedgerow"][0].items():
        found = {library: r for library, r in results.items() if case in r[0]}
        for library, (first, *_) in found.items():
            assert abs(first[case][1] - expected) < 1e-4, f"{library} differs on {name}, {case}"
        report(name, case, {k: statistics.median(t[case][0] for t in r) for k, r in found.items()})


def report(name, case, seconds):
    cells = [
        f"{1e6 * seconds[k]:,.{2 * (seconds[k] < 1e-5)}f}" if k in seconds else "" for k in SCORERS
    ]
    rivals = [s for library, s in seconds.items() if library != "hedgerow"]
    ratio = f"{min(rivals) / seconds['hedgerow']:.1f}x" if rivals else ""
    print(f"| {name} | {case} | {' | '.join(cells)} | {ratio} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(MODELS)}; all by default")
    parser.add_argument("--data", type=Path, help="a folder of real tables, as Parquet files")
    parser.add_argument("--rivals", nargs="*", choices=SCORERS, help="all installed by default")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()

    installed = [k for k in SCORERS if importlib.util.find_spec(k.replace("onedal", "daal4py"))]
    libraries = list(
        dict.fromkeys(["hedgerow", *(installed if args.rivals is None else args.rivals)])
    )
    print(f"| Model | Microseconds for | {' | '.join(SCORERS)} | Against the fastest |")
    print("|---|---|" + "--:|" * (len(SCORERS) + 1))
    for name in args.models or [name for name in MODELS if args.data or not MODELS[name][2]]:
        race(name, args.data, libraries, args.threads, args.turns)


if __name__ == "__main__":
    main()
