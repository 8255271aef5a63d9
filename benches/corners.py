"""Looks for slow corners: each feature, through each interface, on each kind and size of table.

The tables differ from those of the other races. Each library has a process of its own, and they
take turns at each case. Rows are printed worst first.
"""

import argparse
import multiprocessing
import pickle
import re
import statistics
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import libraries
import numpy as np
from race import installed_versions
from tasks import Split, Task

#: Rows, columns and rounds.
SIZES = {"small": (1_500, 12, 60), "large": (120_000, 45, 20)}
KINDS = ("array", "frame", "sparse")
OURS = ("native", "estimator", "layer")
PLAIN = Task(None)
FITS = {
    "logistic": PLAIN,
    "regression": replace(PLAIN, objective="squared_error"),
    "12 classes": replace(PLAIN, objective="softmax", classes=12),
    "validation": replace(PLAIN, metric="logloss"),
    "auc": replace(PLAIN, metric="auc"),
    "poisson": replace(PLAIN, objective="poisson"),
    "median": replace(PLAIN, objective="absolute_error"),
    "ranking": replace(PLAIN, objective="ndcg"),
    "depth 2": replace(PLAIN, max_depth=2),
    "depth 12": replace(PLAIN, max_depth=12),
    "32 bins": replace(PLAIN, max_bin=32),
    "1,024 bins": replace(PLAIN, max_bin=1024),
    "63 leaves": replace(
        PLAIN, max_depth=0, options={"grow_policy": "lossguide", "max_leaves": 63}
    ),
    "sampled": replace(PLAIN, options={"subsample": 0.8, "colsample_bytree": 0.8}),
    "penalties": replace(PLAIN, options={"reg_alpha": 1.0, "max_delta_step": 1.0}),
    "exact": replace(PLAIN, options={"tree_method": "exact"}, max_bin=None),
    "approx": replace(PLAIN, options={"tree_method": "approx"}),
    "dart": replace(PLAIN, options={"rate_drop": 0.1}),
}


@cache
def table(kind, size):
    """Skewed, rounded and counted columns with gaps; in a frame, some are categories."""
    import pandas as pd
    import scipy.sparse

    (rows, columns, _), rng = SIZES[size], np.random.default_rng(1)
    rows += rows // 4
    X = rng.standard_t(4, (rows, columns * (8 if kind == "sparse" else 1)))
    X[:, 1::4], X[:, 2::4] = X[:, 1::4].round(1), rng.poisson(3, X[:, 2::4].shape)
    if kind == "sparse":
        X *= rng.random(X.shape) < 0.05
    signal = np.tanh(X[:, :24:2] * X[:, 1:24:2]).sum(axis=1) + np.sin(X[:, :40]).sum(axis=1)
    if kind == "sparse":
        return scipy.sparse.csr_matrix(X), signal / signal.std()
    X[:, 3::8] = np.where(rng.random(X[:, 3::8].shape) < 0.1, np.nan, X[:, 3::8])
    if kind == "frame":
        X = pd.DataFrame(X).add_prefix("x")
        for name, levels in zip(X.columns[2::4], [3, 12, 40] * columns, strict=False):
            codes = rng.zipf(1.3, rows) % levels
            X[name] = pd.Categorical.from_codes(codes, [f"level {i}" for i in range(levels)])
            signal = signal + rng.normal(size=levels)[codes] / 2
    return X, signal / signal.std()


def split_for(objective, kind, size):
    (X, signal), rng = table(kind, size), np.random.default_rng(2)
    noisy = signal + rng.normal(size=len(signal)) / 2
    ranks = noisy.argsort().argsort() / len(noisy)
    labels = {"logistic": ranks > 0.7, "softmax": 12 * ranks // 1, "ndcg": 4 * ranks // 1}
    labels["poisson"] = rng.poisson(np.exp(signal / 2))
    extras = {"qid": np.arange(len(noisy)) // 30} if objective == "ndcg" else {}
    y = labels.get(objective, noisy).astype(np.float32)
    return Split.at(SIZES[size][0], X, y, **extras).read_only()


def fit_estimator(hr, task, split, threads):
    kinds = {"logistic": hr.Classifier, "softmax": hr.Classifier, "ndcg": hr.Ranker}
    estimator = kinds.get(task.objective, hr.Regressor)(**libraries.native_params(task, threads))
    watched = {"eval_set": [(split.X_test, split.y_test)]} if task.metric else {}
    return estimator.fit(split.X, split.y, **split.extras, **watched)


def fitting(entrant, feature, kind, size):
    task = FITS[feature]
    task = replace(task, rounds=SIZES[size][2] // (4 if task.classes > 2 else 1))
    split = split_for(task.objective, kind, size)
    fits = {"native": libraries.hedgerow, "estimator": fit_estimator, "layer": libraries.xgboost}
    fit, module = (fits | libraries.FITS)[entrant], module_of(entrant)
    if feature == "exact" and entrant == "xgboost" and kind == "frame":
        raise NotImplementedError("exact splits of categories")
    return lambda: fit(module, task, split, 2)


def native_uses(hr, split, path):
    params = {"objective": "logistic", "learning_rate": 0.1, "verbose": False}
    data = partial(hr.Dataset, split.X, split.y)
    model, X = hr.train(data(), n_estimators=100, **params), split.X_test
    model.save(path)
    return {
        "predict": lambda: model.predict(X),
        "predict 1 row": lambda one=X[:1]: model.predict(one),
        "leaves": lambda: model.predict(X, output="leaf"),
        "SHAP": lambda few=X[:200]: model.explain(few),
        "save": lambda: model.save(path),
        "load and predict": lambda one=X[:1]: hr.load(path).predict(one),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
        "importance": lambda: model.importance("gain"),
        "weights": lambda: hr.train(data(sample_weight=1 + split.y), n_estimators=20, **params),
        "continue": lambda: hr.train(data(), n_estimators=20, init_model=model, **params),
        "cv": lambda: hr.cv(data(), n_estimators=10, folds=3, **params),
        "own objective": lambda: hr.train(
            data(), n_estimators=20, **params | {"objective": squared_error}
        ),
    }


def squared_error(y, margin):
    return margin - y, np.ones_like(margin)


def estimator_uses(hr, split, _):
    estimator = hr.Classifier(n_estimators=100, learning_rate=0.1, verbose=False)
    estimator.fit(split.X, split.y)
    return {
        "predict": lambda: estimator.predict_proba(split.X_test),
        "predict 1 row": lambda one=split.X_test[:1]: estimator.predict_proba(one),
        "pickle": lambda: pickle.loads(pickle.dumps(estimator)),
    }


def xgboost_uses(xgb, split, path):
    is_hessboost = xgb.__name__ == "hessboost"
    options = {} if is_hessboost else {"enable_categorical": True}

    def matrix(X=split.X, **extras):
        return xgb.DMatrix(X, **extras, **options)

    def train(rounds, weight=None, **extras):
        given = {"eta": 0.1} if "obj" in extras else params
        return xgb.train(given, matrix(label=split.y, weight=weight), rounds, **extras)

    def scored(X):
        return X if is_hessboost else matrix(X)

    def predict(booster, X):
        return booster.predict(X) if is_hessboost else booster.inplace_predict(X)

    params, X = {"objective": "binary:logistic", "eta": 0.1}, split.X_test
    booster = train(100)
    booster.save_model(path)
    return {
        "predict": lambda: predict(booster, X),
        "predict 1 row": lambda one=X[:1]: predict(booster, one),
        "leaves": lambda: booster.predict(scored(X), pred_leaf=True),
        "SHAP": lambda few=X[:200]: booster.predict(scored(few), pred_contribs=True),
        "save": lambda: booster.save_model(path),
        "load and predict": lambda one=X[:1]: predict(xgb.Booster(model_file=path), one),
        "pickle": lambda: pickle.loads(pickle.dumps(booster)),
        "importance": lambda: booster.get_score(importance_type="gain"),
        "dump": None if is_hessboost else lambda: booster.get_dump(with_stats=True),
        "weights": lambda: train(20, 1 + split.y),
        "continue": lambda: train(20, xgb_model=booster),
        "cv": lambda: xgb.cv(params, matrix(label=split.y), 10, nfold=3),
        "own objective": lambda: train(20, obj=lambda margin, _: squared_error(split.y, margin)),
    }


USES = {"native": native_uses, "estimator": estimator_uses}
USES |= dict.fromkeys(("layer", "xgboost", "hessboost"), xgboost_uses)
USE_NAMES = (
    *("predict", "predict 1 row", "leaves", "SHAP", "save", "load and predict", "pickle"),
    *("importance", "dump", "weights", "continue", "cv", "own objective"),
)


@cache
def uses(entrant, kind, size, folder):
    split, path = split_for("logistic", kind, size), Path(folder, f"{entrant} {kind} {size}.json")
    return USES[entrant](module_of(entrant), split, path) if entrant in USES else {}


def module_of(entrant):
    names = {"native": "hedgerow", "estimator": "hedgerow", "layer": "hedgerow.xgboost"}
    return libraries.module_of(names.get(entrant, entrant))


def measure(entrant, feature, kind, size, folder):
    """The median seconds of the calls in 0.15 s; None if the library cannot."""
    warnings.simplefilter("ignore")
    try:
        is_fit = feature in FITS
        call = (
            fitting(entrant, feature, kind, size)
            if is_fit
            else uses(entrant, kind, size, folder).get(feature)
        )
        times = []
        while call and sum(times) < 0.15:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    except NotImplementedError:
        return None
    return statistics.median(times) if times else None


def race(case, processes, turns, folder):
    """Each entrant's least time. Only the two fastest rivals get more than one turn."""
    best, entrants = {}, list(processes)
    for _ in range(turns):
        for entrant in entrants:
            if seconds := processes[entrant].submit(measure, entrant, *case, folder).result():
                best[entrant] = min(seconds, best.get(entrant, seconds))
        rivals = sorted(best.keys() - OURS, key=best.get)
        entrants = [*filter(best.get, OURS), *rivals[:2]]
    return best, rivals[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of 'feature, kind, size'")
    parser.add_argument("--turns", type=int, default=2)
    args = parser.parse_args()
    cases = product(SIZES, KINDS, [*FITS, *USE_NAMES])
    cases = [case[::-1] for case in cases if re.search(args.pattern, ", ".join(case[::-1]))]
    rivals, rows = [rival for rival in PLAIN.rivals if rival in installed_versions()], []
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        spawn = multiprocessing.get_context("spawn")
        processes = {
            entrant: stack.enter_context(ProcessPoolExecutor(1, spawn))
            for entrant in (*OURS, *rivals)
        }
        for feature in ("logistic", "cv"):  # so that imports are not timed
            race((feature, "frame", "small"), processes, 1, folder)
        for case in cases:
            best, rival = race(case, processes, args.turns, folder)
            ratios = {entrant: best[rival] / best[entrant] for entrant in filter(best.get, OURS)}
            cells = [f"{ratios[entrant]:.2f}x" if entrant in best else "" for entrant in OURS]
            cells = [", ".join(case), f"{rival}, {1000 * best[rival]:.3g}", *cells]
            rows.append((min(ratios.values()), f"| {' | '.join(cells)} |"))
            print(rows[-1][1], file=sys.stderr, flush=True)
    print(
        "| Case | Fastest rival, ms | Native | Estimator | XGBoost layer |\n|---|---|--:|--:|--:|"
    )
    print(*(row for _, row in sorted(rows)), sep="\n")


if __name__ == "__main__":
    main()
