"""How each library is driven: the same trees, bins and threads, by its fastest ordinary route.

Each function fits from arrays, binning included, and returns a function that predicts.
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


def _xgboost_params(task, threads):
    objectives = {"logistic": "binary:logistic", "squared_error": "reg:squarederror"}
    return {
        "objective": objectives[task.objective],
        "tree_method": "hist",
        "eta": task.learning_rate,
        "max_depth": task.max_depth,
        "max_bin": task.max_bin,
        "nthread": threads,
    }


def xgboost(xgb, task, X, y, threads):
    data = xgb.QuantileDMatrix(X, y, max_bin=task.max_bin, nthread=threads)
    return xgb.train(_xgboost_params(task, threads), data, task.rounds).inplace_predict


def hessboost(hb, task, X, y, threads):
    data = hb.DMatrix(X, y, copy=False)
    return hb.train(_xgboost_params(task, threads), data, task.rounds).predict


def lightgbm(lgb, task, X, y, threads):
    params = {
        "objective": {"logistic": "binary", "squared_error": "l2"}[task.objective],
        "learning_rate": task.learning_rate,
        "max_depth": task.max_depth,
        "num_leaves": 2**task.max_depth,
        "max_bin": task.max_bin - 1,  # keeps its bins in one byte
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 1,
        "lambda_l2": 1,
        "num_threads": threads,
        "verbose": -1,
    }
    return lgb.train(params, lgb.Dataset(X, y, params=params), task.rounds).predict


def bonsai(bonsai, task, X, y, threads):
    params = {
        "dispatch.objective_name": {"logistic": "logloss", "squared_error": "mse"}[task.objective],
        "dispatch.grower_name": "depthwise",
        "booster.n_iters": task.rounds,
        "booster.learning_rate": task.learning_rate,
        "tree.max_depth": task.max_depth,
        "tree.max_leaves": 2**task.max_depth,
        "tree.min_data_in_leaf": 1,
        "bin_mapper.max_bin": task.max_bin - 1,  # its default, which keeps bins in one byte
        "parallel.n_threads": threads,
    }
    return bonsai.train(params, X, y).predict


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
        "minObservationsInLeafNode": 4 if task.objective == "logistic" else 1,
    }
    if task.objective == "squared_error":
        model = d4p.gbt_regression_training(**params).compute(X, y[:, np.newaxis]).model
        return lambda X: d4p.gbt_regression_prediction(fptype="float").compute(X, model).prediction
    model = d4p.gbt_classification_training(2, **params).compute(X, y[:, np.newaxis]).model
    scorer = d4p.gbt_classification_prediction(
        2, fptype="float", resultsToEvaluate="computeClassProbabilities"
    )
    return lambda X: scorer.compute(X, model).probabilities[:, 1]


FITS = {fit.__name__: fit for fit in (hedgerow, xgboost, lightgbm, hessboost, bonsai, onedal)}
# The names that each library is installed under.
PACKAGES = {library: [library] for library in FITS} | {
    "xgboost": ["xgboost", "xgboost-cpu"],
    "bonsai": ["bonsai-gbt"],
    "onedal": ["scikit-learn-intelex"],
}


def module_of(library):
    return importlib.import_module("daal4py" if library == "onedal" else library)
