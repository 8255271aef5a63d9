"""A pickle names classes by their modules, so moving one would break pickles that users have."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hedgerow as hr
from hedgerow import callbacks, objectives
from hedgerow import xgboost as xgb

#: What `objects` gave in the release that introduced format version 3. Never rewrite it.
RELEASED = Path(__file__).parent / "pickles/objects.pkl"
X = pd.DataFrame({"size": np.arange(40.0), "kind": pd.Categorical(list("abcd") * 10)})
Y = np.arange(40) // 7 % 2


def objects():
    watching = [callbacks.LearningRate([0.3, 0.2]), callbacks.TargetLoss(0), callbacks.Log(9)]
    blend = [{"weight": 0.5}, {"weight": 0.5, "target_statistics": ["kind"]}]
    loss = objectives.from_loss(lambda y, margin: (y - margin) ** 2)
    model = hr.train(data := hr.Dataset(X, Y), n_estimators=2)
    matrix = xgb.DMatrix(X, Y)
    hooks = [xgb.callback.EvaluationMonitor(), xgb.callback.LearningRateScheduler([0.3, 0.2])]
    estimators = [
        hr.Regressor(n_estimators=2, objective=loss, callbacks=watching, blend=blend, cv=2),
        hr.Classifier(n_estimators=2, objective=objectives.Focal(1)),
        hr.CARTClassifier(),
        hr.CARTRegressor(),
        xgb.XGBClassifier(n_estimators=2, callbacks=hooks),
        xgb.XGBRFRegressor(n_estimators=2, feature_types=matrix.get_categories()),
    ]
    ranker = hr.Ranker(n_estimators=2).fit(X, Y, qid=np.arange(40) // 10)
    return {
        "estimators": [ranker, *(estimator.fit(X, Y) for estimator in estimators)],
        "booster": xgb.train({"eta": 0.5}, matrix, 2),
        "cv": hr.cv(data, folds=2, n_estimators=2),
        "explanation": model.explain(X),
        "dependence": model.partial_dependence("kind"),
        "settings": [
            *(kind() for kind in objectives.OBJECTIVES.values()),
            *(callbacks.EarlyStopping(3), callbacks.Checkpoint("model.json")),
            *(hr.metrics.METRICS["auc"], model.explain(X)[0].top(1)),
            *(xgb.callback.EarlyStopping(3), xgb.XGBoostError("bad")),
        ],
    }


def results(objects):
    fitted = objects["estimators"]
    return [
        *(estimator.predict(X) for estimator in fitted),
        fitted[1].predict_interval(X),
        fitted[1].objective.loss(Y, 0.25),
        objects["booster"].inplace_predict(X),
        objects["cv"].oof,
        objects["cv"].models[0].predict(X),
        [reason.contribution for reason in objects["explanation"][0].top()],
        objects["dependence"].values,
    ]


@pytest.fixture(scope="module")
def released():
    return pickle.loads(RELEASED.read_bytes())


def test_released_pickles_give_the_results_that_they_gave(released):
    old, expected = released
    for found, wanted in zip(results(old), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_they_hold_todays_classes(released):
    old, new = released[0], objects()
    for group in ("estimators", "settings"):
        assert set(map(type, old[group])) <= set(map(type, new[group]))
