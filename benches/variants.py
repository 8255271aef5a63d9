"""Tasks for each way to grow a tree, and for each objective."""

from dataclasses import replace
from functools import partial

import numpy as np
from tasks import Split, Task, features_and_signal, read_table, synthetic, table_task

ROWS, TEST_ROWS, QUERY_ROWS = 200_000, 50_000, 100
EXACT = {
    "options": {"tree_method": "exact"},
    "max_bin": None,
    "rivals": ("xgboost", "hessboost", "onedal"),
}
METRICS = {
    "squared_error": "rmse",
    "squared_log_error": "rmsle",
    "absolute_error": "mae",
    "huber": "mphe",
    "quantile": "quantile",
    "expectile": "expectile",
    "poisson": "poisson-nloglik",
    "gamma": "gamma-nloglik",
    "tweedie": "tweedie-nloglik@1.5",
    "logistic": "auc",
    "hinge": "error",
    "softmax": "mlogloss",
    "cox": "cox-nloglik",
    "aft": "aft-nloglik",
    "ndcg": "ndcg@10",
    "map": "map",
    "pairwise": "ndcg@10",
}


def _survival(objective, times, events):
    if objective == "cox":
        return np.where(events, times, -times)
    return np.column_stack([times, np.where(events, times, np.inf)])


def labelled(kind, seed):
    """The synthetic features, with labels for an objective, or several "outputs"."""
    rng = np.random.default_rng(seed)
    X, signal = features_and_signal(ROWS + TEST_ROWS, 28, rng)
    noisy, rate = signal + rng.normal(size=len(X)), np.exp(signal / 4)
    draws = {
        ("squared_log_error", "gamma"): lambda: rng.gamma(2, rate / 2),
        ("poisson",): lambda: rng.poisson(rate),
        ("tweedie",): lambda: rng.gamma(rng.poisson(rate)),
        ("logistic", "hinge", "map"): lambda: noisy > 0,
        ("softmax", "ndcg", "pairwise"): lambda: np.digitize(noisy, [0, 1, 2, 3]),
        ("cox", "aft"): lambda: _survival(kind, np.exp(noisy / 2), rng.random(len(X)) < 0.7),
        ("outputs",): lambda: noisy[:, np.newaxis] + X[:, :4],
    }
    y = next((draw() for kinds, draw in draws.items() if kind in kinds), noisy)
    extras = {"qid": np.arange(len(X)) // QUERY_ROWS} if kind in ("ndcg", "map", "pairwise") else {}
    return Split.at(ROWS, X, y.astype(np.float32), **extras)


def special_table(folder, name, objective, seed):
    """A real table with its exposures, queries or events."""
    X, special = read_table(folder, name, seed)
    y, cut, extras = special["target"].to_numpy(np.float32), len(X) * 3 // 4, {}
    if "exposure" in special:
        # With the mean rate, since the rivals fit no intercept beside an offset.
        exposure = special["exposure"].to_numpy()
        extras["offset"] = np.log(exposure * y[:cut].sum() / exposure[:cut].sum())
    if "event" in special:
        y = _survival(objective, y, special["event"].to_numpy() == 1)
    if "qid" in special:
        order = np.argsort(queries := special["qid"].factorize()[0], kind="stable")
        X, y, extras["qid"] = X.iloc[order], y[order], queries[order]
        cut = np.searchsorted(extras["qid"], queries.max() * 3 // 4)
    return Split.at(cut, X, y, **extras)


def logistic_loss(y, margin):
    return np.logaddexp(0, margin) - y * margin


def sigmoid(margin):
    return 1 / (1 + np.exp(-margin))


def tree_tasks(folder):
    plain, tall = (Task(partial(synthetic, rows, 28)) for rows in (ROWS, 1_000_000))
    outputs = Task(partial(labelled, "outputs"), "squared_error", rounds=30)

    def option(task=plain, **options):
        return replace(task, options=options, rivals=("xgboost",))

    def best_first(leaves):
        return replace(
            plain, max_depth=0, options={"grow_policy": "lossguide", "max_leaves": leaves}
        )

    tasks = {
        "exact_100k": Task(partial(synthetic, 100_000, 28), rounds=30, **EXACT),
        "exact_1m": replace(tall, rounds=10, **EXACT),
        "leaves_31": best_first(31),
        "leaves_255": best_first(255),
        "subsample": option(tall, subsample=0.5),
        "colsample": option(tall, colsample_bytree=0.5),
        "approx": option(replace(plain, rounds=20), tree_method="approx"),
        "monotone": option(monotone_constraints=[1, 0, 0, -1] * 7),
        "interaction": option(interaction_constraints=[list(range(i, i + 14)) for i in (0, 7, 14)]),
        "gradient_based": option(subsample=0.3, sampling_method="gradient_based"),
        "forest": option(
            replace(plain, rounds=10), num_parallel_tree=10, subsample=0.8, colsample_bynode=0.5
        ),
        "dart": option(rate_drop=0.1),
        "tree_per_output": option(outputs),
        "vector_leaves": option(outputs, multi_strategy="multi_output_tree"),
    }
    if folder:
        numeric = partial(table_task, folder, is_numeric=True)
        tasks["exact_higgs"] = replace(numeric("higgs_7k", seeds=4), **EXACT)
        tasks["exact_california"] = replace(numeric("california_housing", seeds=4), **EXACT)
        tasks["cart"] = replace(
            numeric("covertype"), max_depth=0, is_one_tree=True, rivals=("sklearn",)
        )
    return tasks


def objective_tasks(folder):
    tasks = {}
    for name, metric in METRICS.items():
        options = {f"{name}_alpha": 0.8} if name in ("quantile", "expectile") else {}
        classes, rounds = (5, 10) if name == "softmax" else (2, 50)
        task = Task(partial(labelled, name), name, rounds=rounds, classes=classes, options=options)
        tasks |= {name: task, f"{name}_watched": replace(task, metric=metric)}
    tasks["from_loss"] = replace(tasks["logistic"], formulas=(logistic_loss, sigmoid), rivals=())
    real = {
        "fremtpl2_freq": ("fremtpl2_freq", "poisson", 3, {}),
        "mq2008": ("mq2008", "ndcg", 20, {}),
        "support2_cox": ("support2", "cox", 10, {}),
        "support2_aft": ("support2", "aft", 10, {}),
        "diamonds_quantiles": ("diamonds", "quantile", 4, {"quantile_alpha": [0.1, 0.5, 0.9]}),
    }
    for key, (name, objective, seeds, options) in real.items() if folder else ():
        draw = partial(special_table, folder, name, objective)
        tasks[key] = Task(
            draw, objective, seeds=seeds, options=options, has_categories=name != "mq2008"
        )
    return tasks
