"""The work that every library is given: synthetic shapes, and real tables from a folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

SYNTHETIC_TEST_ROWS = 100_000


@dataclass(frozen=True)
class Split:
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    #: Any "offset" and "qid".
    extras: dict[str, np.ndarray]
    test_extras: dict[str, np.ndarray]

    @classmethod
    def at(cls, cut, X, y, **extras):
        parts = ({k: v[rows] for k, v in extras.items()} for rows in (slice(cut), slice(cut, None)))
        return cls(X[:cut], y[:cut], X[cut:], y[cut:], *parts)

    def head(self, rows):
        """The first training rows, half of them for testing."""
        extras = {name: values[:rows] for name, values in self.extras.items()}
        return self.at(rows // 2, self.X[:rows], self.y[:rows], **extras)

    def read_only(self):
        """A row-major copy that cannot be written, which hessboost borrows instead of copying."""
        if not isinstance(self.X, np.ndarray):
            return self
        X, X_test = self.X.copy(order="C"), self.X_test.copy(order="C")
        X.flags.writeable = X_test.flags.writeable = False
        return replace(self, X=X, X_test=X_test)


@dataclass(frozen=True)
class Task:
    """One fit. `draw` gives the data for a seed; small tasks are averaged over several."""

    draw: Callable[[int], Split]
    objective: str = "logistic"
    max_depth: int = 6
    seeds: int = 1
    rounds: int = 100
    learning_rate: float = 0.1
    max_bin: int | None = 256
    classes: int = 2
    has_categories: bool = False
    #: More parameters, by our names.
    options: dict[str, Any] = field(default_factory=dict)
    #: What the test rows are judged by after each round.
    metric: str | None = None
    #: The arguments of `from_loss`, in place of the objective.
    formulas: tuple[Callable[..., Any], ...] = ()
    is_one_tree: bool = False
    rivals: tuple[str, ...] = ("xgboost", "lightgbm", "hessboost", "bonsai", "onedal")


def features_and_signal(rows, columns, rng):
    """Normal and log-normal features, and interactions among the first 24."""
    X = rng.standard_normal((rows, columns), dtype=np.float32)
    X[:, 1::3] = np.exp(X[:, 1::3] / 2)
    logit = np.zeros(len(X))
    for _ in range(30):
        smooth, wavy, gate = X[:, rng.integers(min(columns, 24), size=3)].T
        strength, slope, shift, phase = rng.normal(size=4)
        is_on = gate > rng.choice([-np.inf, 0.3])
        logit += strength * np.tanh(slope * smooth + shift / 2) * np.sin(wavy + phase) * is_on
    return X, 2 * (logit - logit.mean()) / logit.std()


def synthetic(rows, columns, seed):
    rng = np.random.default_rng(seed)
    X, logit = features_and_signal(rows + SYNTHETIC_TEST_ROWS, columns, rng)
    y = (rng.logistic(size=len(X)) < logit).astype(np.float32)
    return Split.at(rows, X, y)


def sparse(rows, columns, is_binary, seed):
    """One entry in a thousand is stored. A tenth of the columns bear on the label."""
    import scipy.sparse

    rng = np.random.default_rng(seed)
    shape = rows + SYNTHETIC_TEST_ROWS // 4, columns
    X = scipy.sparse.csr_matrix(scipy.sparse.random_array(shape, density=1e-3, rng=rng, dtype="f4"))
    X.data = np.ones_like(X.data) if is_binary else X.data + np.float32(0.01)
    logit = X @ (rng.normal(0, 2, columns) * (rng.random(columns) < 0.1))
    return Split.at(rows, X, (rng.logistic(size=len(logit)) < logit).astype(np.float32))


def catalog(folder):
    return json.loads((folder / "catalog.json").read_text())


def read_table(folder, name, seed):
    """A real table's features and its other columns, shuffled."""
    import pandas as pd

    entry, frame = catalog(folder)[name], pd.read_parquet(folder / f"{name}.parquet")
    frame = frame.sample(frac=1, random_state=seed).reset_index(drop=True)
    X = frame.drop(columns=entry["special_columns"])
    return X.astype(dict.fromkeys(entry["categorical_columns"], "category")), frame[
        entry["special_columns"]
    ]


def table(folder, name, is_numeric, seed):
    """A real table as a pandas frame, or its numeric columns as an array, split three to one."""
    X, special = read_table(folder, name, seed)
    is_regression = catalog(folder)[name]["task"] == "regression"
    y = special["target"] if is_regression else special["target"].factorize(sort=True)[0]
    X = X.select_dtypes("number").to_numpy(np.float32) if is_numeric else X
    return Split.at(len(y) * 3 // 4, X, np.asarray(y, np.float32))


def table_task(folder, name, seeds=1, rounds=100, is_numeric=False):
    entry = catalog(folder)[name]
    objectives = {"regression": "squared_error", "binary": "logistic", "multiclass": "softmax"}
    draw = partial(table, folder, name, is_numeric)
    classes = len(entry.get("classes", ()))
    return Task(
        draw,
        objectives[entry["task"]],
        seeds=seeds,
        rounds=rounds,
        classes=classes,
        has_categories=bool(entry["categorical_columns"]) and not is_numeric,
    )


def plain_tasks(folder: Path | None):
    tasks = {
        "tall": Task(partial(synthetic, 1_000_000, 28)),
        "wide": Task(partial(synthetic, 50_000, 500)),
        "deep": Task(partial(synthetic, 300_000, 28), max_depth=10),
        "small": Task(partial(synthetic, 5_000, 20), seeds=8),
        "sparse": Task(partial(sparse, 200_000, 50_000, False), rounds=20),
        "sparse_binary": Task(partial(sparse, 200_000, 50_000, True)),
    }
    tables = {
        "higgs_7k": {"seeds": 8, "is_numeric": True},
        "california_housing": {"seeds": 8, "is_numeric": True},
        "covertype": {"rounds": 20},
        "flights_delayed": {},
        "blog_feedback": {"seeds": 4},
        "mnist_5k": {"rounds": 50},
        "adult": {"seeds": 4},
        "diabetes_readmission": {},
        "diamonds": {"seeds": 4},
    }
    if folder:
        tasks |= {name: table_task(folder, name, **options) for name, options in tables.items()}
    return tasks
