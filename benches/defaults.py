"""Races the default estimators against default CatBoost, for test loss and fit time.

The folder holds `catalog.json` and a Parquet file for each table, as for `race.py`.
"""

import argparse
import json
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

import hedgerow as hr

MOST_ROWS = 40_000  # on each side, which keeps CatBoost to minutes
KINDS = {"binary": "Classifier", "multiclass": "Classifier", "regression": "Regressor"}


@dataclass
class Result:
    loss: float
    seconds: float
    cpu_seconds: float = np.nan
    trees: float = np.nan
    coverage: float = np.nan


def split(path, entry, number):
    """Split 0 keeps to a table's standard split, if it has one. The others are drawn."""
    frame = pd.read_parquet(path)
    X, y = frame.drop(columns=entry["special_columns"]), frame["target"].to_numpy()
    X = X.astype(dict.fromkeys(entry["categorical_columns"], "string"))
    rng, cut = np.random.default_rng(number), entry.get("standard_train_rows")
    if cut and number == 0:
        train, test = rng.permutation(cut), np.arange(cut, len(y))
    else:
        train, test = np.split(rng.permutation(len(y)), [cut or len(y) * 3 // 4])
    train, test = train[:MOST_ROWS], test[:MOST_ROWS]
    return X.iloc[train], y[train], X.iloc[test], y[test]


def measure(model, X, y, X_test, y_test):
    start, cpu_start = time.perf_counter(), time.process_time()
    model.fit(X, y)
    seconds = time.perf_counter() - start, time.process_time() - cpu_start
    if hasattr(model, "predict_proba"):
        return Result(
            log_loss(y_test, model.predict_proba(X_test), labels=model.classes_), *seconds
        )
    return Result(root_mean_squared_error(y_test, model.predict(X_test)), *seconds)


def fit_ours(entry, parts, seed, threads):
    model = getattr(hr, KINDS[entry["task"]])(random_state=seed, n_jobs=threads, verbose=False)
    result = measure(model, *parts)
    result.trees = model.model_.n_trees
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(parts[2], coverage=0.9).T
        result.coverage = np.mean((low <= parts[3]) & (parts[3] <= high))
    return result


def fit_catboost(entry, parts, threads):
    import catboost

    text, (X, y, X_test, y_test) = entry["categorical_columns"], parts
    X, X_test = (
        frame.assign(**{name: frame[name].fillna("").astype(object) for name in text})
        for frame in (X, X_test)
    )
    model = getattr(catboost, "CatBoost" + KINDS[entry["task"]])(
        cat_features=text, thread_count=threads or -1, verbose=0, allow_writing_files=False
    )
    return measure(model, X, y, X_test, y_test)


def mean(results):
    return Result(*np.mean([list(vars(result).values()) for result in results], axis=0))


def race(name, entry, options):
    """Our mean result, and CatBoost's."""
    ours, theirs = [], []
    for number in range(options.splits):
        parts = split(options.data / f"{name}.parquet", entry, number)
        ours += [fit_ours(entry, parts, seed, options.threads) for seed in range(options.seeds)]
        if options.catboost:
            theirs.append(Result(**json.loads(options.catboost.read_text())[name]["catboost"]))
        else:
            theirs.append(fit_catboost(entry, parts, options.threads))
    return mean(ours), mean(theirs)


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of tables")
    parser.add_argument("--tables", nargs="+", help="their names; all if left out")
    parser.add_argument("--seeds", type=int, default=1, help="our fits for each split")
    parser.add_argument("--splits", type=int, default=1, help="the splits of each table")
    parser.add_argument("--threads", type=int, help="for both; all if left out")
    parser.add_argument(
        "--catboost",
        type=Path,
        help='its results on split 0, as JSON: {table: {"catboost": {"loss", "seconds"}}}',
    )
    options = parser.parse_args()
    if options.catboost and options.splits > 1:
        parser.error("--catboost holds results for one split only")
    catalog = json.loads((options.data / "catalog.json").read_text())
    entries = {name: entry for name, entry in catalog.items() if entry["task"] in KINDS}
    if unknown := set(options.tables or ()) - set(entries):
        parser.error(f"there is no table {min(unknown)}; choose from {', '.join(entries)}")
    return options, {name: entries[name] for name in options.tables or entries}


def main():
    options, entries = read_options()
    print(
        "| Table | Loss | CatBoost's | Ratio | Seconds | CatBoost's | Ratio | CPU seconds | Trees "
        "| In 90% intervals |\n|---|" + "--:|" * 9
    )
    ratios = []
    for name, entry in entries.items():
        ours, theirs = race(name, entry, options)
        ratios.append((ours.loss / theirs.loss, ours.seconds / theirs.seconds))
        coverage = "" if np.isnan(ours.coverage) else f"{ours.coverage:.1%}"
        print(
            f"| {name} | {ours.loss:.5g} | {theirs.loss:.5g} | {ratios[-1][0]:.3f} "
            f"| {ours.seconds:.1f} | {theirs.seconds:.1f} | {ratios[-1][1]:.2f} "
            f"| {ours.cpu_seconds:.1f} | {ours.trees:.0f} | {coverage} |",
            flush=True,
        )
    loss, seconds = map(geometric_mean, zip(*ratios, strict=True))
    print(f"| geometric mean | | | {loss:.3f} | | | {seconds:.2f} | | | |")
    if options.catboost:
        print("\nCatBoost's seconds are from another run, so the ratios of time are only a guide.")


if __name__ == "__main__":
    main()
