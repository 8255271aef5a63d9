"""How each library is driven: the same trees, bins and threads, by its fastest ordinary route.

Each function fits from the array, frame or sparse matrix, binning included, and returns a function
that predicts.
"""

import importlib

import numpy as np


def hedgerow(hr, task, X, y, threads):
    return hr.train(
        hr.Dataset(X, y),
        objective=task.objective,
        n_estimators=task.rounds,
        learning_rate=task.learning_rate,
        max_depth=task.max_depth,
        max_bin=task.max_bin,
        n_jobs=threads,
    ).predict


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


def _xgboost_params(task, threads):
    objectives = {
        "logistic": "binary:logistic",
        "squared_error": "reg:squarederror",
        "softmax": "multi:softprob",
    }
    return _class_count(task, "num_class") | {
        "objective": objectives[task.objective],
        "tree_method": "hist",
        "eta": task.learning_rate,
        "max_depth": task.max_depth,
        "max_bin": task.max_bin,
        "nthread": threads,
    }


def xgboost(xgb, task, X, y, threads):
    data = xgb.QuantileDMatrix(X, y, max_bin=task.max_bin, nthread=threads, enable_categorical=True)
    return xgb.train(_xgboost_params(task, threads), data, task.rounds).inplace_predict


def hessboost(hb, task, X, y, threads):
    data = hb.DMatrix(X, y, copy=not isinstance(X, np.ndarray))
    return hb.train(_xgboost_params(task, threads), data, task.rounds).predict


def lightgbm(lgb, task, X, y, threads):
    params = {
        "objective": {"logistic": "binary", "squared_error": "l2", "softmax": "multiclass"}[
            task.objective
        ],
        "learning_rate": task.learning_rate,
        "max_depth": task.max_depth,
        "num_leaves": 2**task.max_depth,
        "max_bin": task.max_bin - 1,  # keeps its bins in one byte
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 1,
        "lambda_l2": 1,
        "num_threads": threads,
        "verbose": -1,
    } | _class_count(task, "num_class")
    return lgb.train(params, lgb.Dataset(X, y, params=params), task.rounds).predict


def bonsai(bonsai, task, X, y, threads):
    params = {
        "dispatch.objective_name": {
            "logistic": "logloss",
            "squared_error": "mse",
            "softmax": "softmax",
        }[task.objective],
        "dispatch.grower_name": "depthwise",
        "booster.n_iters": task.rounds,
        "booster.learning_rate": task.learning_rate,
        "tree.max_depth": task.max_depth,
        "tree.max_leaves": 2**task.max_depth,
        "tree.min_data_in_leaf": 1,
        "bin_mapper.max_bin": task.max_bin - 1,  # its default, which keeps bins in one byte
        "parallel.n_threads": threads,
    } | _class_count(task, "objective.n_classes")
    model = bonsai.train(params, _to_matrix(X), y)
    predict = model.predict_proba if task.objective == "softmax" else model.predict
    return lambda X: predict(_to_matrix(X))


def onedal(d4p, task, X, y, threads):
    d4p.daalinit(threads)
    params = {
        "fptype": "float",
        "splitMethod": "inexact",
        "maxIterations": task.rounds,
        "shrinkage": task.learning_rate,
        "maxTreeDepth": task.max_depth,
        "maxBins": task.max_bin,
        # It has no Hessian floor; a logistic Hessian of 1 takes four rows or more.
        "minObservationsInLeafNode": 1 if task.objective == "squared_error" else 4,
    }
    data = _to_matrix(X), y[:, np.newaxis]
    if task.objective == "squared_error":
        model = d4p.gbt_regression_training(**params).compute(*data).model
        scorer = d4p.gbt_regression_prediction(fptype="float")
        return lambda X: scorer.compute(_to_matrix(X), model).prediction
    model = d4p.gbt_classification_training(task.classes, **params).compute(*data).model
    scorer = d4p.gbt_classification_prediction(
        task.classes, fptype="float", resultsToEvaluate="computeClassProbabilities"
    )
    return lambda X: scorer.compute(_to_matrix(X), model).probabilities


FITS = {fit.__name__: fit for fit in (hedgerow, xgboost, lightgbm, hessboost, bonsai, onedal)}
WITHOUT_CATEGORIES = ("bonsai", "onedal")
# The names that each library is installed under.
PACKAGES = {library: [library] for library in FITS} | {
    "xgboost": ["xgboost", "xgboost-cpu"],
    "bonsai": ["bonsai-gbt"],
    "onedal": ["scikit-learn-intelex"],
}


def module_of(library):
    return importlib.import_module("daal4py" if library == "onedal" else library)
