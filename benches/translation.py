"""What `hedgerow.xgboost` adds to the native calls: `make bench RACE=translation`.

Each pair does the same work on one thread, in turns. A figure is the least CPU time of a call.
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd

import hedgerow as hr
from hedgerow import xgboost as xgb

SHARED = {"max_depth": 6, "n_jobs": 1}


def table(rows, width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, width)).astype(np.float32)
    return X, (X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) > rng.normal(size=rows) / 2).astype(int)


def named(X):
    return pd.DataFrame(X).add_prefix("x")


def fits(rows, width, rounds):
    X, y = table(rows, width)
    watched = [(X[::4].copy(), y[::4])]
    stopping = {"early_stopping_rounds": rounds}

    def estimator(kind, settings, X=X, **given):
        return lambda: kind(n_estimators=rounds, **SHARED, **settings).fit(X, y, **given)

    yield "fit", estimator(hr.Classifier, {}), estimator(xgb.XGBClassifier, {})
    frame = named(X)
    yield "fit, frame", estimator(hr.Classifier, {}, frame), estimator(xgb.XGBClassifier, {}, frame)
    yield (
        "fit, early stopping",
        estimator(hr.Classifier, stopping, eval_set=watched),
        estimator(xgb.XGBClassifier, stopping, eval_set=watched, verbose=False),
    )
    yield (
        "DMatrix and train",
        lambda: hr.train(hr.Dataset(X, y), objective="logistic", n_estimators=rounds, **SHARED),
        lambda: xgb.train(SHARED | {"objective": "binary:logistic"}, xgb.DMatrix(X, y), rounds),
    )


def scores(rows, ours, theirs):
    X = table(rows, ours.n_features_in_)[0]
    model, booster = ours.model_, theirs.get_booster()
    data = xgb.DMatrix(X, feature_names=booster.feature_names)
    predict, frame = partial(model.predict, X, n_jobs=1), named(X)
    yield "predict_proba", partial(ours.predict_proba, X), partial(theirs.predict_proba, X)
    yield (
        "predict_proba, frame",
        partial(ours.predict_proba, frame),
        partial(theirs.predict_proba, frame),
    )
    yield "inplace_predict", predict, partial(booster.inplace_predict, X)
    yield "predict", predict, partial(booster.predict, data)
    yield (
        "DMatrix and predict",
        predict,
        lambda: booster.predict(xgb.DMatrix(X), validate_features=False),
    )
    if rows <= 1_000:
        explain = partial(model.explain, X, n_jobs=1)
        yield "SHAP", explain, partial(booster.predict, data, pred_contribs=True)


def seconds(call, count):
    start = time.process_time()
    for _ in range(count):
        call()
    return (time.process_time() - start) / count


def report(size, pairs, turns):
    for name, *calls in pairs:
        count = int(0.01 / max(*(seconds(call, 1) for call in calls * 2), 1e-5)) + 1
        times = [[seconds(call, count) for call in calls] for _ in range(turns)]
        native, layer = np.min(times, axis=0) * 1e6
        added = f"{layer - native:+,.1f} | {layer / native - 1:+.1%}"
        verdict = "yes" if layer - native <= max(10, native / 10) else "no"
        print(f"| {name} | {size} | {native:,.1f} | {added} | {verdict} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--large", type=int, default=100_000, help="the rows of the large table")
    options = parser.parse_args()
    print("| Call | Size | Native, µs | Added, µs | Added | Within 10% or 10 µs |")
    print("|---|---|--:|--:|--:|---|")
    for rows, width, rounds in ((200, 10, 10), (1_000, 20, 100), (options.large, 28, 50)):
        report(f"{rows:,} × {width}, {rounds} rounds", fits(rows, width, rounds), options.turns)
    X, y = table(20_000, 28)
    fitted = [
        kind(n_estimators=100, **SHARED).fit(named(X), y)
        for kind in (hr.Classifier, xgb.XGBClassifier)
    ]
    for rows in (1, 1_000, options.large):
        report(f"{rows:,} rows", scores(rows, *fitted), options.turns)


if __name__ == "__main__":
    main()
