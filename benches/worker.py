"""What a web worker pays: the import, a row as an array and as a dict, and a second thread.

It needs only NumPy, so that it runs on free-threaded Python too.
"""

import json
import pickle
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tasks import synthetic

import hedgerow as hr

TIME_IMPORT = """
import time, numpy
start = time.perf_counter()
import hedgerow
print(time.perf_counter() - start)
"""


def seconds_per_row(model, rows, threads):
    def work(_):
        own = pickle.loads(pickle.dumps(rows))  # requests share no objects
        start = time.perf_counter()
        for _ in range(50):
            for row in own:
                model.predict_row(row)
        return time.perf_counter() - start

    with ThreadPoolExecutor(threads) as pool:
        runs = [max(pool.map(work, range(threads))) for _ in range(7)]
    return statistics.median(runs) / (50 * len(rows) * threads)


def main():
    imports = [
        float(subprocess.check_output([sys.executable, "-c", TIME_IMPORT])) for _ in range(9)
    ]
    print(f"import, beyond NumPy's: {1000 * statistics.median(imports):.1f} ms")

    split, names = synthetic(100_000, 28, 0), [f"feature_{i}" for i in range(28)]
    data = hr.Dataset(np.rec.fromarrays(split.X.T, names=names), split.y)
    model = hr.train(data, objective="logistic", n_estimators=500, learning_rate=0.1)
    arrays = list(split.X_test[:2000])
    dicts = [json.loads(json.dumps(dict(zip(names, row.tolist(), strict=True)))) for row in arrays]
    for kind, rows in (("array", arrays), ("dict", dicts)):
        one, two = (seconds_per_row(model, rows, threads) for threads in (1, 2))
        print(f"one {kind}: {1e6 * one:.2f} µs; two threads score {one / two:.2f}x as many")


if __name__ == "__main__":
    main()
