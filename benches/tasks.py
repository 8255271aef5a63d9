"""The work that every library is given: synthetic shapes, and real tables from a folder."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

SYNTHETIC_TEST_ROWS = 100_000


@dataclass(frozen=True)
class Split:
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    @classmethod
    def at(cls, cut, X, y):
        return cls(X[:cut], y[:cut], X[cut:], y[cut:])

    def read_only(self):
        """A row-major copy that cannot be written, which hessboost borrows instead of copying."""
        X = self.X.copy(order="C")
        X.setflags(write=False)
        return replace(self, X=X, X_test=np.ascontiguousarray(self.X_test))


@dataclass(frozen=True)
class Task:
    """One fit. `draw` gives the data for a seed; small tasks are averaged over several."""

    draw: Callable[[int], Split]
    objective: str = "logistic"
    max_depth: int = 6
    seeds: int = 1
    rounds: int = 100
    learning_rate: float = 0.1
    max_bin: int = 256

    def loss(self, y, predicted):
        """Log loss or RMSE."""
        predicted = np.asarray(predicted, np.float64).ravel()
        if self.objective == "squared_error":
            return float(np.sqrt(np.mean((predicted - y) ** 2)))
        likelihood = np.where(y == 1, predicted, 1 - predicted)
        return float(-np.mean(np.log(np.maximum(likelihood, 1e-15))))


def synthetic(rows, columns, seed):
    """Normal and log-normal features; a noisy label from interactions among the first 24."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows + SYNTHETIC_TEST_ROWS, columns), dtype=np.float32)
    X[:, 1::3] = np.exp(X[:, 1::3] / 2)
    logit = np.zeros(len(X))
    for _ in range(30):
        smooth, wavy, gate = X[:, rng.integers(min(columns, 24), size=3)].T
        strength, slope, shift, phase = rng.normal(size=4)
        is_on = gate > rng.choice([-np.inf, 0.3])
        logit += strength * np.tanh(slope * smooth + shift / 2) * np.sin(wavy + phase) * is_on
    logit = 2 * (logit - logit.mean()) / logit.std()
    y = (rng.logistic(size=len(X)) < logit).astype(np.float32)
    return Split.at(rows, X, y)


def table(path, seed):
    """The numeric columns of a Parquet file with a `target` column, split three to one."""
    import pandas as pd

    frame = pd.read_parquet(path).sample(frac=1, random_state=seed)
    y = frame.pop("target").to_numpy(np.float32)
    return Split.at(len(y) * 3 // 4, frame.select_dtypes("number").to_numpy(np.float32), y)


def all_tasks(folder: Path | None):
    tasks = {
        "tall": Task(partial(synthetic, 1_000_000, 28)),
        "wide": Task(partial(synthetic, 50_000, 500)),
        "deep": Task(partial(synthetic, 300_000, 28), max_depth=10),
        "small": Task(partial(synthetic, 5_000, 20), seeds=8),
    }
    if folder:
        for name, objective in [("higgs_7k", "logistic"), ("california_housing", "squared_error")]:
            tasks[name] = Task(partial(table, folder / f"{name}.parquet"), objective, seeds=8)
    return tasks
