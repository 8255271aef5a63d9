"""Tables of every kind of column, and settings, for fits that meet the rows in parts."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

OPTIONS = [
    {},
    {"subsample": 0.6, "colsample_bytree": 0.7, "colsample_bynode": 0.7},
    {"subsample": 0.4, "sampling_method": "gradient_based"},
    {"max_leaves": 12, "grow_policy": "lossguide", "max_depth": 0},
    {"max_depth": 9, "max_bin": 400},
    {"min_samples_leaf": 7, "reg_alpha": 0.3},
    {"monotone_constraints": {"x": 1}, "interaction_constraints": [["x", "gaps"]]},
    {"reg_lambda": 0, "min_child_weight": 0},
    {"num_parallel_tree": 2, "extra_trees": True},
    {"missing": 0.0, "categorical_features": ["few"]},
]
OBJECTIVES = [
    {"objective": "squared_error"},
    {"objective": "logistic", "class_weight": "balanced", "eval_metric": ["auc", "logloss"]},
    {"objective": "softmax"},
    {"objective": "softmax", "multi_strategy": "multi_output_tree"},
    {"objective": "poisson", "eval_metric": "poisson-nloglik"},
    {"objective": "quantile", "quantile_alpha": [0.2, 0.8]},
    {"objective": "aft"},
    {"objective": "ndcg", "lambdarank_pair_method": "mean"},
]
QUERY_ROWS = 5


def table(rows, seed=0):
    """A frame, and a signal in it. Some columns change from its start to its end."""
    rng, place = np.random.default_rng(seed), np.linspace(0, 1, rows)
    city = rng.integers(0, 300, rows)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=rows).astype(np.float32),
            "gaps": np.where(place < 0.5, np.nan, rng.normal(size=rows)),
            "few": rng.integers(0, 3, rows) + (place > 0.9),
            "flag": rng.random(rows) < 0.3,
            "rare": rng.normal(size=rows) * (rng.random(rows) < 0.02),
            "city": [f"city {n}" for n in city],
            "plan": pd.array(np.where(place < 0.3, None, rng.choice(list("abcdef"), rows)), "str"),
            "constant": 1.0,
        }
    )
    signal = X["x"] + X["gaps"].fillna(1) * X["flag"] + np.sin(city) + X["few"] / 2 + X["rare"]
    return X, signal.to_numpy() + (X["plan"] == "c").to_numpy() + rng.normal(size=rows)


def fields(rows, objective, seed=0, *, is_weighted=False, has_offset=False, spread=0):
    """The arguments of a Dataset."""
    (X, signal), rng = table(rows, seed), np.random.default_rng(seed + 1)
    grades = np.digitize(signal, [0.5, 2])
    labels = {"logistic": signal > 1, "softmax": np.array(["low", "mid", "top"])[grades]}
    labels |= {"poisson": grades, "ndcg": grades, "aft": np.exp(signal / 3)}
    found, queries = {"X": X, "y": labels.get(objective, signal)}, np.arange(rows) // QUERY_ROWS
    if is_weighted:
        weights = rng.random(rows) * (np.arange(rows) % 7 != 3)
        weights *= 10 ** rng.uniform(-spread, spread, rows)
        found["sample_weight"] = weights[queries] if objective == "ndcg" else weights
    if has_offset and objective not in ("softmax", "quantile"):
        found["offset"] = rng.normal(size=rows) / 3
    return found | ({"qid": -queries} if objective == "ndcg" else {})


def cut(whole, shares):
    """Into parts that end at these shares of the rows, between queries."""
    rows = len(whole["y"])
    ends = [int(share * rows) // QUERY_ROWS * QUERY_ROWS for share in sorted(shares)]
    spans = zip([0, *ends], [*ends, rows], strict=True)
    return [{name: values[start:end] for name, values in whole.items()} for start, end in spans]


@st.composite
def fits(draw):
    """Parameters, a training set and a validation set, and where to cut those."""
    objective, seed = draw(st.sampled_from(OBJECTIVES)), draw(st.integers(0, 99))
    extras = {"is_weighted": draw(st.booleans()), "has_offset": draw(st.booleans())}
    extras["spread"] = draw(st.sampled_from([0, 0, 8]))  # enough to need several limbs
    rows = draw(st.sampled_from([60, 900, 900, 6000]))
    sets = [fields(n, objective["objective"], seed + n, **extras) for n in (rows, 80)]
    params = objective | draw(st.sampled_from(OPTIONS)) | {"n_estimators": 3}
    return params, sets, draw(st.lists(st.integers(0, 20).map(lambda n: n / 20), max_size=6))
