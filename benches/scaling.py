"""Races training from Parquet files, and on Dask workers, against XGBoost.

Every measurement runs in a process of its own.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from race import resident_megabytes
from tasks import synthetic

COLUMNS, FILE_ROWS, GROUP_ROWS = 28, 1_000_000, 125_000
NAMES = [f"f{i}" for i in range(COLUMNS)]
OURS = {"objective": "logistic", "learning_rate": 0.1, "max_depth": 6, "verbose": False}
THEIRS = {"objective": "binary:logistic", "eta": 0.1, "max_depth": 6, "tree_method": "hist"}


def write_files(folder, rows):
    import pyarrow as pa
    import pyarrow.parquet

    split = synthetic(rows, COLUMNS, 0)
    for start in range(0, rows, FILE_ROWS):
        X, y = (values[start:][:FILE_ROWS] for values in (split.X, split.y))
        table = pa.table([*np.ascontiguousarray(X.T), y], [*NAMES, "y"])
        path = folder / f"{start:010}.parquet"
        pa.parquet.write_table(table, path, GROUP_ROWS, use_dictionary=["y"])
    return split.X_test, split.y_test


def batches(folder):
    import pyarrow.dataset

    return pyarrow.dataset.dataset(folder)


def hedgerow_batches(folder, rounds, *, is_cached=False):
    import hedgerow as hr

    start, cache = time.perf_counter(), tempfile.gettempdir() if is_cached else None
    data = hr.Dataset.from_batches(batches(folder), y="y", cache_dir=cache)
    model = hr.train(data, n_estimators=rounds, n_jobs=2, **OURS)
    return time.perf_counter() - start, model.predict, ""


def xgboost_batches(folder, rounds):
    import pyarrow.parquet
    import xgboost as xgb

    class Batches(xgb.DataIter):
        def reset(self):
            files = map(pyarrow.parquet.ParquetFile, sorted(folder.iterdir()))
            self.rest = (batch for file in files for batch in file.iter_batches(GROUP_ROWS))

        def next(self, input_data):
            if (batch := next(self.rest, None)) is not None:
                X = np.column_stack([batch[name].to_numpy() for name in NAMES])
                input_data(data=X, label=batch["y"].to_numpy())
            return batch is not None

    start, source = time.perf_counter(), Batches()
    source.reset()
    booster = xgb.train(THEIRS | {"nthread": 2}, xgb.QuantileDMatrix(source, nthread=2), rounds)
    return time.perf_counter() - start, booster.inplace_predict, ""


def read_file(path):
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(path)
    return np.column_stack([table[name].to_numpy() for name in NAMES]), table["y"].to_numpy()


def hedgerow_local(folder, rounds):
    import hedgerow as hr

    X, y = map(np.concatenate, zip(*map(read_file, sorted(folder.iterdir())), strict=True))
    start = time.perf_counter()
    model = hr.train(hr.Dataset(X, y), n_estimators=rounds, n_jobs=2, **OURS)
    return time.perf_counter() - start, model.predict, ""


def on_cluster(fit, folder, rounds):
    """The clock starts once the partitions are in the workers' memory."""
    import dask
    import dask.array as da
    from distributed import Client, wait

    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": None}
    with Client(dashboard_address=None, **options) as client:
        parts = [dask.delayed(read_file)(path) for path in sorted(folder.iterdir())]
        X, y = dask.persist(
            *(
                da.concatenate([da.from_delayed(part[i], shape, np.float32) for part in parts])
                for i, shape in enumerate([(FILE_ROWS, COLUMNS), (FILE_ROWS,)])
            )
        )
        wait([X, y])
        fit(client, X[::500], y[::500], 1)  # so that imports are not timed
        client.run(count_messages)
        start = time.perf_counter()
        predict = fit(client, X, y, rounds)
        seconds = time.perf_counter() - start
        count, size = max(client.run(lambda dask_worker: dask_worker.sent).values())
    traffic = f"{count / rounds:.1f} messages, {size / rounds / 1e6:.1f} MB" if count else ""
    return seconds, predict, traffic


def count_messages(dask_worker):
    from hedgerow.dask.link import Link

    send, dask_worker.sent = Link.send, np.zeros(2, int).tolist()

    def counted(self, to, message):
        dask_worker.sent[:] = dask_worker.sent[0] + 1, dask_worker.sent[1] + len(message)
        send(self, to, message)

    Link.send = counted


def hedgerow_dask(client, X, y, rounds):
    import hedgerow as hr

    return hr.dask.train(hr.dask.Dataset(X, y), n_estimators=rounds, **OURS).predict


def xgboost_dask(client, X, y, rounds):
    from xgboost import dask as xgb

    data = xgb.DaskQuantileDMatrix(client, X, y)
    return xgb.train(client, THEIRS, data, rounds)["booster"].inplace_predict


RACES = {
    "batches": (
        20_000_000,
        {
            "hedgerow": hedgerow_batches,
            "hedgerow, cache_dir": partial(hedgerow_batches, is_cached=True),
            "xgboost": xgboost_batches,
        },
    ),
    "dask": (
        10_000_000,
        {
            "hedgerow": partial(on_cluster, hedgerow_dask),
            "hedgerow, local": hedgerow_local,
            "xgboost": partial(on_cluster, xgboost_dask),
        },
    ),
}


def measure(fit, folder, rounds, X, y):
    seconds, predict, traffic = fit(folder, rounds)
    megabytes, p = resident_megabytes("VmHWM") * 2**20 / 1e6, predict(X)
    return seconds, megabytes, -np.mean(np.log(np.where(y == 1, p, 1 - p))), traffic


def apart(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", help=f"of {list(RACES)}; all by default")
    parser.add_argument("--millions", type=int, help="rows, in place of each race's own")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--alone", action="store_true", help="leave XGBoost out")
    args = parser.parse_args()
    print("| Race | Library | Seconds | Process's peak MB | Test loss | Sent for each tree |")
    print("|---|---|--:|--:|--:|--:|")
    for race in args.races or RACES:
        rows, entrants = RACES[race]
        with tempfile.TemporaryDirectory() as name:
            test = apart(write_files, Path(name), args.millions * 10**6 if args.millions else rows)
            for library, fit in entrants.items():
                if not (args.alone and library == "xgboost"):
                    found = apart(measure, fit, Path(name), args.rounds, *test)
                    cells = "{:.1f} | {:.0f} | {:.5f} | {}".format(*found)
                    print(f"| {race} | {library} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
