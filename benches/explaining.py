"""Races SHAP values, with every library on the same model file, and prints a table.

Each library runs each case in a process of its own. They take turns, and the median of the turns
counts. A cell that starts with ">" ran out of time, and one with "!" gave other values than ours.
"""

import argparse
import importlib.util
import multiprocessing
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from explainers import EXPLAINERS
from serving import SECONDS_PER_CASE, seconds_per_call, train_xgboost
from tasks import synthetic

MODELS = {"depth_6": {"rounds": 500, "max_depth": 6}, "depth_10": {"rounds": 200, "max_depth": 10}}
# Each is the name of a call, its rows, and those of any background.
CASES = {
    "one row": ("row", 20, 0),
    "1,000 rows": ("values", 1000, 0),
    "20,000 rows": ("values", 20_000, 0),
    "interactions, 500 rows": ("interactions", 500, 0),
    "100 rows against 100": ("background", 100, 100),
    "10,000 rows against 1,000": ("background", 10_000, 1000),
}


def inputs_of(case, X):
    name, rows, others = CASES[case]
    if name == "row":
        return [(row,) for row in X[:rows]]
    return [(X[:rows], X[-others:]) if others else (X[:rows],)]


def measure(sender, library, path, case, threads):
    """Sends whether the library has the call, that it has answered, and its time and first row."""
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    X = np.load(path.with_name("X.npy"))
    X.setflags(write=False)
    call, inputs = EXPLAINERS[library](path, threads).get(CASES[case][0]), inputs_of(case, X)
    sender.send(call is not None)
    if call is None:
        return
    start = time.perf_counter()
    values = np.asarray(call(*inputs[0]))
    seconds = time.perf_counter() - start
    sender.send("answered")
    if seconds < 10 * SECONDS_PER_CASE:
        seconds = seconds_per_call(call, inputs)
    sender.send((seconds, values if values.ndim == 1 else values[0]))


def take_turn(library, path, case, args):
    """The seconds and the values, which are None if time ran out; or None for no such call."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=measure, args=(sender, library, path, case, args.threads))
    process.start()
    sender.close()
    try:
        if not receiver.recv():
            return None
        if not receiver.poll(args.patience):
            return args.patience, None
        receiver.recv()
        return receiver.recv()
    except EOFError:  # it has failed, and said why
        return None
    finally:
        process.join(timeout=3)
        process.kill()
        process.join()


def race(path, case, libraries, args):
    turns, waiting = {}, list(libraries)
    for _ in range(args.turns):
        for library in list(waiting):
            turn = take_turn(library, path, case, args)
            if turn is not None:
                turns.setdefault(library, []).append(turn)
            if turn is None or turn[1] is None:
                waiting.remove(library)
    return turns


def report(model, case, turns):
    expected, cells, seconds = turns["hedgerow"][0][1], dict.fromkeys(EXPLAINERS, ""), {}
    for library, results in turns.items():
        seconds[library], values = statistics.median(s for s, _ in results), results[-1][1]
        mark = ">" if values is None else "" if np.allclose(values, expected, atol=1e-4) else "!"
        cells[library] = f"{mark}{1e3 * seconds[library]:,.{3 * (seconds[library] < 0.1)}f}"
    ours = seconds.pop("hedgerow")
    ratio = f"{min(seconds.values()) / ours:.1f}x" if seconds else ""
    print(f"| {model} | {case} | {' | '.join(cells.values())} | {ratio} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(MODELS)}; all by default")
    parser.add_argument("--cases", nargs="*", choices=CASES, default=CASES)
    parser.add_argument("--rivals", nargs="*", choices=EXPLAINERS, help="all installed by default")
    parser.add_argument("--rounds", type=int, help="fewer rounds, for a quick look")
    parser.add_argument("--patience", type=float, default=120, help="seconds for one call")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()

    installed = [k for k in EXPLAINERS if importlib.util.find_spec(k.replace("onedal", "daal4py"))]
    libraries = dict.fromkeys(["hedgerow", *(installed if args.rivals is None else args.rivals)])
    print(f"| Model | Milliseconds for | {' | '.join(EXPLAINERS)} | Against the fastest |")
    print("|---|---|" + "--:|" * (len(EXPLAINERS) + 1))
    split = synthetic(100_000, 28, 0)
    for model in args.models or MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "model.ubj")
            fewer = {"rounds": args.rounds} if args.rounds else {}
            train_xgboost(path, split.X, split.y, **MODELS[model] | fewer)
            np.save(path.with_name("X.npy"), np.ascontiguousarray(split.X_test))
            for case in args.cases:
                report(model, case, race(path, case, libraries, args))


if __name__ == "__main__":
    main()
