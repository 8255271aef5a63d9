"""Adds small models from the installed XGBoost to this folder, with the scores that it gives."""

import json
import sys
from pathlib import Path

import numpy as np
import xgboost as xgb

MULTICLASS = {"objective": "multi:softprob", "num_class": 3}
MODELS = {
    "logistic": {"objective": "binary:logistic", "base_score": 0.3},
    "logitraw": {"objective": "binary:logitraw", "base_score": 0.3},
    "pruned": {"objective": "count:poisson", "tree_method": "exact", "gamma": 1, "max_depth": 4},
    "dart": MULTICLASS | {"booster": "dart", "one_drop": 1},
    "forest": MULTICLASS | {"num_parallel_tree": 2, "subsample": 0.7},
    "vector": MULTICLASS | {"multi_strategy": "multi_output_tree"},
    "categories": {"max_cat_to_onehot": 1},
    "quantiles": {"objective": "reg:quantileerror", "quantile_alpha": [0.48, 0.5, 0.52]},
    "expectiles": {"objective": "reg:expectileerror", "expectile_alpha": [0.2, 0.5, 0.9]},
}

folder, rng = Path(__file__).parent, np.random.RandomState(0)
X = np.column_stack([rng.normal(size=(200, 2)).round(2), rng.randint(6, size=200)])
signal = X[:, 0] + X[:, 1] ** 2 + X[:, 2] % 2
X[::5, 1] = np.nan
listing = folder / "expected.json"
expected = json.loads(listing.read_text()) if listing.exists() else {"rows": X[:12].tolist()}
for name in sys.argv[1:]:  # such as dart.json
    kind = name.split(".")[0]
    params = {"tree_method": "hist", "max_depth": 2} | MODELS[kind]
    y = np.digitize(signal, [1, 2]) if "num_class" in params or kind == "pruned" else signal
    types = {"feature_types": ["q", "q", "c"], "enable_categorical": True}
    types = types if kind == "categories" else {}
    booster = xgb.train(params, xgb.DMatrix(X, y > 1 if "logi" in kind else y, **types), 2)
    path, rows = folder / f"xgboost-{xgb.__version__}-{name}", xgb.DMatrix(X[:12], **types)
    booster.save_model(str(path))
    margin, response = (booster.predict(rows, output_margin=raw).tolist() for raw in (True, False))
    expected[path.name] = {"margin": margin, "response": response}
listing.write_text(json.dumps(expected))
