"""How each library is driven: the same trees, bins and threads, by its fastest ordinary route.

Each function fits from the array, frame or sparse matrix, binning included, and returns a function
that predicts the test rows. It raises NotImplementedError if the library lacks something.
"""

import importlib

import numpy as np


def _named(names, *keys):
    """A library's own words for some of ours."""
    if not all(key in names for key in keys):
        raise NotImplementedError(keys)
    return [names[key] for key in keys]


def _translated(options, table):
    """`table` gives each option's name in a library, or the settings for a value of it."""
    params = {}
    for name, value in options.items():
        (word,) = _named(table, name)
        if isinstance(word, dict):
            params |= _named(word, value)[0]
        else:
            params |= word(value) if callable(word) else {word: value}
    return params


def _class_count(task, name):
    return {name: task.classes} if task.objective == "softmax" else {}


def _to_matrix(X):
    """For the libraries without categorical splits, which get each level's code as a number."""
    if isinstance(X, np.ndarray):
        return X
    if not hasattr(X, "columns"):
        raise NotImplementedError("sparse input")
    codes = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    return np.ascontiguousarray(X.assign(**codes).to_numpy(np.float32))


def native_params(task, threads):
    params = {
        "objective": task.objective,
        "n_estimators": task.rounds,
        "learning_rate": task.learning_rate,
        "max_depth": task.max_depth,
        "max_bin": task.max_bin,
        "eval_metric": task.metric,
        "n_jobs": threads,
        "verbose": False,
    }
    return params | task.options


def hedgerow(hr, task, split, threads):
    if task.is_one_tree:
        tree = hr.CARTClassifier(max_depth=task.max_depth, n_jobs=threads).fit(split.X, split.y)
        return lambda: tree.predict_proba(split.X_test)
    params = native_params(task, threads)
    if task.formulas:
        params["objective"] = hr.objectives.from_loss(*task.formulas)
    if task.metric:
        params["eval_set"] = [hr.Dataset(split.X_test, split.y_test, **split.test_extras)]
    model = hr.train(hr.Dataset(split.X, split.y, **split.extras), **params)
    return lambda: model.predict(split.X_test, offset=split.test_extras.get("offset"))


_XGBOOST_OBJECTIVES = {
    "logistic": "binary:logistic",
    "hinge": "binary:hinge",
    "softmax": "multi:softprob",
    "squared_error": "reg:squarederror",
    "squared_log_error": "reg:squaredlogerror",
    "absolute_error": "reg:absoluteerror",
    "huber": "reg:pseudohubererror",
    "quantile": "reg:quantileerror",
    "expectile": "reg:expectileerror",
    "poisson": "count:poisson",
    "gamma": "reg:gamma",
    "tweedie": "reg:tweedie",
    **{name: f"survival:{name}" for name in ("cox", "aft")},
    **{name: f"rank:{name}" for name in ("ndcg", "map", "pairwise")},
}


def _like_xgboost(module, task, split, threads, make_matrix):
    params = _class_count(task, "num_class") | {
        "objective": _named(_XGBOOST_OBJECTIVES, task.objective)[0],
        "tree_method": "hist",
        "eta": task.learning_rate,
        "max_depth": task.max_depth,
        "nthread": threads,
    }
    params |= task.options | ({"max_bin": task.max_bin} if task.max_bin else {})
    if "rate_drop" in params and module.__name__ == "hessboost":
        params["booster"] = "dart"
    if "monotone_constraints" in params:
        params["monotone_constraints"] = tuple(params["monotone_constraints"])
    if "interaction_constraints" in params and module.__name__ != "hessboost":
        params["interaction_constraints"] = str(params["interaction_constraints"])

    def matrix(X, y, extras, reference):
        bounds = (
            {"label_lower_bound": y[:, 0], "label_upper_bound": y[:, 1]}
            if task.objective == "aft"
            else {}
        )
        given = {"base_margin": extras.get("offset"), "qid": extras.get("qid")}
        return make_matrix(X, reference, **given, **bounds or {"label": y})

    data, watched = matrix(split.X, split.y, split.extras, None), []
    if task.metric:
        params["eval_metric"] = task.metric
        watched = [(matrix(split.X_test, split.y_test, split.test_extras, data), "test")]
    return module.train(params, data, task.rounds, evals=watched, verbose_eval=False)


def xgboost(xgb, task, split, threads):
    def matrix(X, reference, **given):
        given |= {"nthread": threads, "enable_categorical": True}
        if "tree_method" in task.options:
            return xgb.DMatrix(X, **given)
        return xgb.QuantileDMatrix(X, max_bin=task.max_bin, ref=reference, **given)

    model = _like_xgboost(xgb, task, split, threads, matrix)
    return lambda: model.inplace_predict(split.X_test, base_margin=split.test_extras.get("offset"))


def hessboost(hb, task, split, threads):
    def matrix(X, _, **given):
        can_borrow = isinstance(X, np.ndarray) and X.dtype == np.float32
        return hb.DMatrix(X, copy=not can_borrow, **given)

    model = _like_xgboost(hb, task, split, threads, matrix)
    return lambda: model.predict(split.X_test, base_margin=split.test_extras.get("offset"))


_LIGHTGBM_OBJECTIVES = {
    "logistic": "binary",
    "squared_error": "l2",
    "absolute_error": "l1",
    "softmax": "multiclass",
    "ndcg": "lambdarank",
    **{name: name for name in ("huber", "quantile", "poisson", "gamma", "tweedie")},
}
_LIGHTGBM_METRICS = {
    "logloss": "binary_logloss",
    "mlogloss": "multi_logloss",
    "mphe": "huber",
    "ndcg@10": "ndcg",
    "poisson-nloglik": "poisson",
    "gamma-nloglik": "gamma",
    "tweedie-nloglik@1.5": "tweedie",
    **{name: name for name in ("auc", "rmse", "mae", "quantile")},
}


def _one_level(name):
    def setting(level):
        if np.ndim(level):
            raise NotImplementedError("several quantiles")
        return {name: level}

    return setting


def lightgbm(lgb, task, split, threads):
    options = {
        "grow_policy": {"lossguide": {}},
        "max_leaves": "num_leaves",
        "subsample": lambda share: {"bagging_fraction": share, "bagging_freq": 1},
        "colsample_bytree": "feature_fraction",
        "reg_alpha": "lambda_l1",
        "max_delta_step": "max_delta_step",
        "quantile_alpha": _one_level("alpha"),
    }
    params = _translated(task.options, options) | _class_count(task, "num_class")
    params = {
        "objective": _named(_LIGHTGBM_OBJECTIVES, task.objective)[0],
        "metric": _named(_LIGHTGBM_METRICS, task.metric)[0] if task.metric else "None",
        "eval_at": 10,
        "learning_rate": task.learning_rate,
        "max_depth": task.max_depth,
        "num_leaves": 2**task.max_depth,
        "max_bin": task.max_bin - 1,  # keeps its bins in one byte
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 1,
        "lambda_l2": 1,
        "num_threads": threads,
        "verbose": -1,
    } | params

    def dataset(X, y, extras, reference=None):
        if y.ndim > 1:
            raise NotImplementedError("several outputs")
        sizes = np.unique(extras["qid"], return_counts=True)[1] if "qid" in extras else None
        return lgb.Dataset(
            X, y, reference, group=sizes, init_score=extras.get("offset"), params=params
        )

    data = dataset(split.X, split.y, split.extras)
    watched = [dataset(split.X_test, split.y_test, split.test_extras, data)] if task.metric else []
    model = lgb.train(params, data, task.rounds, valid_sets=watched)
    return lambda: model.predict(split.X_test) * np.exp(split.test_extras.get("offset", 0))


_BONSAI_OBJECTIVES = {
    "logistic": "logloss",
    "squared_error": "mse",
    "absolute_error": "mae",
    **{name: name for name in ("softmax", "huber", "quantile", "poisson")},
}


def bonsai(bonsai, task, split, threads):
    options = {
        "grow_policy": {"lossguide": {"dispatch.grower_name": "leafwise"}},
        "max_leaves": "tree.max_leaves",
        "quantile_alpha": _one_level("objective.quantile_alpha"),
    }
    if split.extras or split.y.ndim > 1 or task.metric == "auc":
        raise NotImplementedError("offsets, queries, several outputs and AUC")
    params = _translated(task.options, options) | _class_count(task, "objective.n_classes")
    params = {
        "dispatch.objective_name": _named(_BONSAI_OBJECTIVES, task.objective)[0],
        "dispatch.grower_name": "depthwise",
        "booster.n_iters": task.rounds,
        "booster.learning_rate": task.learning_rate,
        "tree.max_depth": task.max_depth or 64,
        "tree.max_leaves": 2**task.max_depth,
        "tree.min_data_in_leaf": 1,
        "bin_mapper.max_bin": task.max_bin - 1,  # its default, which keeps bins in one byte
        "parallel.n_threads": threads,
    } | params
    watched = (_to_matrix(split.X_test), split.y_test) if task.metric else None
    model = bonsai.train(params, _to_matrix(split.X), split.y, eval_set=watched)
    predict = model.predict_proba if task.objective == "softmax" else model.predict
    return lambda: predict(_to_matrix(split.X_test))


def onedal(d4p, task, split, threads):
    if (
        task.objective not in ("squared_error", "logistic", "softmax")
        or task.metric
        or split.y.ndim > 1
    ):
        raise NotImplementedError("other objectives, validation and several outputs")
    d4p.daalinit(threads)
    params = {
        "fptype": "float",
        "splitMethod": "inexact",
        "maxIterations": task.rounds,
        "shrinkage": task.learning_rate,
        "maxTreeDepth": task.max_depth,
        "maxBins": task.max_bin or 256,
        # It has no Hessian floor; a logistic Hessian of 1 takes four rows or more.
        "minObservationsInLeafNode": 1 if task.objective == "squared_error" else 4,
    } | _translated(task.options, {"tree_method": {"exact": {"splitMethod": "exact"}}})
    data = _to_matrix(split.X), split.y[:, np.newaxis]
    if task.objective == "squared_error":
        model = d4p.gbt_regression_training(**params).compute(*data).model
        scorer = d4p.gbt_regression_prediction(fptype="float")
        return lambda: scorer.compute(_to_matrix(split.X_test), model).prediction
    model = d4p.gbt_classification_training(task.classes, **params).compute(*data).model
    scorer = d4p.gbt_classification_prediction(
        task.classes, fptype="float", resultsToEvaluate="computeClassProbabilities"
    )
    return lambda: scorer.compute(_to_matrix(split.X_test), model).probabilities


def sklearn(trees, task, split, _):
    tree = trees.DecisionTreeClassifier(max_depth=task.max_depth or None).fit(split.X, split.y)
    return lambda: tree.predict_proba(split.X_test)


FITS = {f.__name__: f for f in (hedgerow, xgboost, lightgbm, hessboost, bonsai, onedal, sklearn)}
WITHOUT_CATEGORIES = ("bonsai", "onedal")
# The names that each library is installed under.
PACKAGES = {library: [library] for library in FITS} | {
    "xgboost": ["xgboost", "xgboost-cpu"],
    "bonsai": ["bonsai-gbt"],
    "onedal": ["scikit-learn-intelex"],
    "sklearn": ["scikit-learn"],
}


def module_of(library):
    modules = {"onedal": "daal4py", "sklearn": "sklearn.tree"}
    return importlib.import_module(modules.get(library, library))
