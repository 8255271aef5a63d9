"""How each library opens an XGBoost file and explains rows, by its fastest ordinary route.

Each function returns the calls that the library has, by name. "values" and "interactions" take an
array, "row" one row of it, and "background" an array and a background. All give one value for each
feature, or pair of features.
"""

from functools import cache

import numpy as np


def _booster(path, threads):
    import xgboost as xgb

    return xgb.Booster({"nthread": threads}, model_file=path)


def _with_row(calls):
    return calls | {"row": lambda row: calls["values"](row[np.newaxis])[0]}


def _from_predict(predict):
    """For libraries that put the base value after the features."""
    return _with_row(
        {
            "values": lambda X: predict(X, pred_contribs=True)[:, :-1],
            "interactions": lambda X: predict(X, pred_interactions=True)[:, :-1, :-1],
        }
    )


def hedgerow(path, threads):
    import hedgerow as hr

    model = hr.load(path)
    return {
        "values": lambda X: model.explain(X, n_jobs=threads).values,
        "interactions": lambda X: model.explain(X, interactions=True, n_jobs=threads).interactions,
        "row": lambda row: model.explain_row(row).values,
        "background": lambda X, others: model.explain(X, background=others, n_jobs=threads).values,
    }


def xgboost(path, threads):
    import xgboost as xgb

    booster = _booster(path, threads)
    return _from_predict(lambda X, **kind: booster.predict(xgb.DMatrix(X, nthread=threads), **kind))


def hessboost(path, threads):
    import hessboost as hb

    return _from_predict(hb.Booster(path).predict)


def onedal(path, threads):
    import daal4py as d4p

    d4p.daalinit(threads)
    return _from_predict(d4p.mb.convert_model(_booster(path, threads)).predict)


def shap(path, threads):
    """Without a background, shap only calls XGBoost."""
    from shap import TreeExplainer, maskers

    booster, backgrounds = _booster(path, threads), {}

    @cache
    def explainer(rows):
        return TreeExplainer(booster, maskers.Independent(backgrounds[rows], max_samples=rows))

    def against(X, others):
        backgrounds[len(others)] = others
        return explainer(len(others)).shap_values(X, check_additivity=False)

    return {"background": against}


def woodelf(path, threads):
    import pandas as pd
    from woodelf import WoodelfExplainer

    booster = _booster(path, threads)
    booster.feature_names = names = [f"f{i}" for i in range(booster.num_features())]
    plain = WoodelfExplainer(booster)

    def frame(X):
        return pd.DataFrame(X, columns=names)

    def against(X, others):
        return WoodelfExplainer(booster, frame(others)).shap_values(frame(X), verbose=False)

    return {
        "values": lambda X: plain.shap_values(frame(X), verbose=False),
        "interactions": lambda X: plain.shap_interaction_values(frame(X), verbose=False),
        "background": against,
    }


EXPLAINERS = {f.__name__: f for f in (hedgerow, xgboost, hessboost, onedal, shap, woodelf)}
