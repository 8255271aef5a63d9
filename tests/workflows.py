"""One small fit of each kind, for the laws that every way of training must keep."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

import hedgerow as hr

ROWS = 300


@dataclass
class Case:
    X: object
    y: np.ndarray
    params: dict = field(default_factory=dict)
    #: The other arguments of Dataset.
    columns: dict = field(default_factory=dict)

    def dataset(self, y=None):
        return hr.Dataset(self.X, self.y if y is None else y, **self.columns)

    def part(self, rows):
        X = self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows]
        columns = {n: c if isinstance(c, str) else c[rows] for n, c in self.columns.items()}
        return Case(X, self.y[rows], self.params, columns)

    def predict(self, model, **arguments):
        offset = self.columns.get("offset")
        return model.predict(
            self.X, offset=None if isinstance(offset, str) else offset, **arguments
        )


def _cases():
    rng = np.random.default_rng(0)
    X, level = rng.integers(-2, 3, (ROWS, 4)).astype(float), rng.integers(7, size=ROWS)
    y = X[:, 0] * (X[:, 1] > 0) / 2 + level % 3 / 2 + rng.normal(size=ROWS) / 2
    grade, offset, qid = np.digitize(y, [0, 1]), rng.random(ROWS), rng.integers(30, size=ROWS)
    weights = rng.integers(3, size=ROWS) * rng.random(ROWS)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": np.array(list("pqrstuv"))[level]})
    counts, softmax = rng.poisson(np.exp(y)), {"objective": "softmax"}
    return {
        "plain": Case(X, y),
        "exact": Case(X, y, {"tree_method": "exact", "min_samples_leaf": 9}),
        "approx": Case(X, y > 0, {"tree_method": "approx", "objective": "logistic"}),
        "frame": Case(frame, y, {"monotone_constraints": {"a": 1}}),
        "sparse": Case(sparse.csr_array(X), y, {"min_samples_leaf": 9}),
        "weights": Case(X, y, {}, {"sample_weight": weights}),
        "offset": Case(X, counts, {"objective": "poisson"}, {"offset": offset}),
        "offset column": Case(
            frame.assign(o=offset), y, {}, {"offset": "o", "sample_weight": weights}
        ),
        "classes": Case(
            frame, np.array(list("xyz"))[grade], softmax | {"class_weight": "balanced"}
        ),
        "vector leaves": Case(X, grade, softmax | {"multi_strategy": "multi_output_tree"}),
        "forest": Case(X, grade, softmax | {"num_parallel_tree": 3}),
        "two targets": Case(X, np.column_stack([y, offset])),
        "quantiles": Case(X, y, {"objective": "quantile", "quantile_alpha": [0.2, 0.8]}),
        "absolute": Case(X, y, {"objective": "absolute_error"}),
        "cox": Case(X, np.exp(y) * np.where(offset < 0.3, -1, 1), {"objective": "cox"}),
        "ranking": Case(frame.assign(q=qid), grade, {"objective": "ndcg"}, {"qid": "q"}),
        "drawn pairs": Case(
            X, grade, {"objective": "pairwise", "lambdarank_pair_method": "mean"}, {"qid": qid}
        ),
        "clicks": Case(
            X, (y > 1) * 1, {"objective": "ndcg", "lambdarank_unbiased": True}, {"qid": qid}
        ),
    }


CASES = _cases()
