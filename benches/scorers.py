"""How each library opens a model file and scores with it, by its fastest ordinary route.

Each function returns the calls that the library has, by name: "batch" takes an array, "row" one
row of it, "categories" and "text" a pandas frame with such columns, and "load" nothing.
"""

from functools import cache

import numpy as np


def _is_lightgbm(path):
    return path.suffix == ".txt"


def _one_row(batch):
    return lambda row: batch(row[np.newaxis])


def _frames(predict, dtypes):
    """Rivals take categories, not text, so text is converted as their users must."""
    return {"categories": predict, "text": lambda frame: predict(frame.astype(dtypes))}


def hedgerow(path, threads, dtypes):
    import hedgerow as hr

    model = hr.load(path)

    def predict(X):
        return model.predict(X, n_jobs=threads)

    calls = {"batch": predict, "categories": predict, "text": predict, "row": model.predict_row}
    calls |= {"dict": model.predict_row, "load": lambda: hr.load(path)}
    if model.classes is not None:
        calls["estimator"] = _one_row(hr.Classifier.load(path).predict_proba)
    return calls


def xgboost(path, threads, dtypes):
    import xgboost as xgb

    if _is_lightgbm(path):
        return {}
    predict = xgb.Booster({"nthread": threads}, model_file=path).inplace_predict
    calls = {"batch": predict, "row": _one_row(predict)} | _frames(predict, dtypes)
    classifier = xgb.XGBClassifier(n_jobs=1)
    classifier.load_model(path)
    calls["estimator"] = _one_row(classifier.predict_proba)
    return calls | {"load": lambda: xgb.Booster(model_file=path)}


def lightgbm(path, threads, dtypes):
    import lightgbm as lgb

    if not _is_lightgbm(path):
        return {}
    booster = lgb.Booster(model_file=path)

    def predict(X):
        return booster.predict(X, num_threads=threads)

    calls = {"batch": predict, "row": _one_row(predict)} | _frames(predict, dtypes)
    return calls | {"load": lambda: lgb.Booster(model_file=path)}


def hessboost(path, threads, dtypes):
    import hessboost as hb

    if _is_lightgbm(path):
        return {}
    booster = hb.Booster(path)
    return {"batch": booster.predict, "row": booster.predict_row} | _frames(booster.predict, dtypes)


def _maker_model(path):
    if _is_lightgbm(path):
        import lightgbm as lgb

        return lgb.Booster(model_file=path)
    import xgboost as xgb

    return xgb.Booster(model_file=path)


def onedal(path, threads, dtypes):
    import daal4py as d4p

    if dtypes:
        return {}
    d4p.daalinit(threads)
    model = d4p.mb.convert_model(_maker_model(path)).daal_model_

    @cache  # a scorer keeps the shape of its first result
    def scorer(rows):
        wanted = "computeClassProbabilities"
        return d4p.gbt_classification_prediction(2, fptype="float", resultsToEvaluate=wanted)

    def predict(X):
        return scorer(len(X)).compute(X, model).probabilities[:, 1]

    return {"batch": predict, "row": _one_row(predict)}


def onnxruntime(path, threads, dtypes):
    import onnxmltools
    import onnxruntime as ort
    from onnxmltools.convert.common.data_types import FloatTensorType

    if dtypes or _is_lightgbm(path):
        return {}
    booster = _maker_model(path)
    shape = FloatTensorType([None, booster.num_features()])
    graph = onnxmltools.convert_xgboost(booster, initial_types=[("X", shape)])
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = ort.InferenceSession(graph.SerializeToString(), options)

    def predict(X):
        return session.run(["probabilities"], {"X": X})[0][:, 1]

    return {"batch": predict, "row": _one_row(predict)}


SCORERS = {f.__name__: f for f in (hedgerow, xgboost, lightgbm, hessboost, onedal, onnxruntime)}
