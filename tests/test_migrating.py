"""The same programs under `import xgboost` and `from hedgerow import xgboost`."""

import copy
import json
import pickle
import re
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost as theirs
from helpers import version_of
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error, ndcg_score
from sklearn.model_selection import GridSearchCV, KFold

from hedgerow import xgboost as ours

# Few distinct values and large nodes leave both libraries the same splits to choose from.
rng = np.random.default_rng(0)
ROWS = 600
X = rng.integers(1, 7, (ROWS, 4)).astype(np.float32)
NUMBER = X[:, 0] * X[:, 1] / 6 + np.sin(X[:, 2]) + rng.normal(size=ROWS) / 2
POSITIVE, BINARY = np.exp(NUMBER / 3), (NUMBER > 2).astype(int)
CLASS = np.digitize(NUMBER + rng.normal(size=ROWS), [1, 3])
WEIGHT, QID = rng.uniform(0.5, 2, ROWS), np.arange(ROWS) // 20
GAPPY = np.where(rng.random(X.shape) < 0.2, np.nan, X)
FRAME = pd.DataFrame(X, columns=list("abcd")).astype({"b": int})
FRAME["d"] = pd.Categorical.from_codes(X[:, 2].astype(int) - 1, list("zyxwvu"))
SMALL = {"max_depth": 2, "n_jobs": 1}
IS_NEW = version_of(theirs) >= (3, 4)


def assert_same(found, expected):
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=1e-5)
    elif isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_same(list(found.values()), list(expected.values()))
    elif isinstance(expected, list | tuple):
        assert type(found) is type(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray) and expected.dtype.kind != "U":
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=2e-5, strict=True)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5, nan_ok=True)
    else:
        np.testing.assert_equal(found, expected)


def by_theirs(program, *args):
    with warnings.catch_warnings(action="ignore"):
        return program(theirs, *args)


def compare(program, *args):
    assert_same(program(ours, *args), by_theirs(program, *args))


def trained(xgb, params=(), data=X, label=NUMBER, rounds=3, **info):
    matrix, log = xgb.DMatrix(data, label, enable_categorical=True, **info), {}
    options = {"evals": [(matrix, "train")], "evals_result": log, "verbose_eval": False}
    booster = xgb.train(SMALL | dict(params), matrix, rounds, **options)
    return SimpleNamespace(booster=booster, matrix=matrix, log=log)


def scores(xgb, *args, **info):
    run = trained(xgb, *args, **info)
    return run.log, *(run.booster.predict(run.matrix, output_margin=m) for m in (False, True))


FIXED = {"base_score": 0.5}
BOUNDS = {"label_lower_bound": POSITIVE, "label_upper_bound": np.where(BINARY, POSITIVE, np.inf)}


@pytest.mark.parametrize(
    ("params", "label", "info"),
    [
        ({}, NUMBER, {}),
        ({}, NUMBER, {"feature_weights": [0, 1, 1, 1]}),
        ({"eval_metric": ["mae", "mphe", "rmse"], "huber_slope": 2}, NUMBER, {"weight": WEIGHT}),
        ({"eta": "0.1", "lambda": 5, "alpha": 3, "min_split_loss": 9, "seed": -1}, NUMBER, {}),
        ({"tree_method": "exact", "max_delta_step": 0.5}, NUMBER, {}),
        ({"grow_policy": "lossguide", "max_leaves": 4, "max_depth": 0}, NUMBER, {}),
        ({"monotone_constraints": "(1,-1)", "interaction_constraints": "[[0,2]]"}, NUMBER, {}),
        ({"num_parallel_tree": 2}, NUMBER, {"base_margin": WEIGHT}),
        ({}, np.c_[NUMBER, POSITIVE], {}),
        ({"multi_strategy": "multi_output_tree"}, np.c_[NUMBER, POSITIVE], {}),
        ({"objective": "binary:logistic", "eval_metric": ["auc", "error@0.7"]}, BINARY, {}),
        ({"objective": "binary:logistic", "scale_pos_weight": 3} | FIXED, BINARY, {}),
        ({"objective": "binary:logistic"}, BINARY, {"base_margin": WEIGHT - 1}),
        ({"objective": "binary:logitraw", "eval_metric": "auc"}, BINARY, {}),
        ({"objective": "reg:logistic"}, POSITIVE / 20, {}),
        ({"eval_metric": "error"}, BINARY, {}),
        ({"objective": "multi:softprob", "num_class": 3}, CLASS, {}),
        ({"num_class": 3, "eval_metric": "merror"}, CLASS, {}),
        ({"objective": "count:poisson"}, POSITIVE.round(), {}),
        ({"objective": "reg:gamma"}, POSITIVE, {}),
        ({"objective": "reg:tweedie", "tweedie_variance_power": 1.2}, POSITIVE, {}),
        ({"objective": "reg:pseudohubererror"} | FIXED, NUMBER, {}),
        ({"objective": "reg:squaredlogerror"} | FIXED, POSITIVE, {}),
        ({"objective": "survival:cox"} | FIXED, POSITIVE * (2 * (X[:, 3] > 2) - 1), {}),
        ({"objective": "survival:aft", "aft_loss_distribution": "logistic"}, None, BOUNDS),
        ({"objective": "rank:ndcg"} | FIXED, CLASS, {"qid": QID}),
        ({"objective": "rank:map"} | FIXED, BINARY, {"group": [20] * 30, "weight": WEIGHT[:30]}),
    ],
)
def test_objectives_and_parameters(params, label, info):
    compare(lambda xgb: scores(xgb, params, label=label, **info))


@pytest.mark.parametrize(
    ("data", "info"),
    [
        (X.tolist(), {}),
        (X.astype(object), {}),
        (GAPPY, {}),
        (np.nan_to_num(GAPPY, nan=-999), {"missing": -999}),
        (np.nan_to_num(GAPPY, nan=np.inf), {"missing": np.inf}),
        (sparse.csr_matrix(np.nan_to_num(GAPPY)), {}),
        (sparse.csc_matrix(np.nan_to_num(GAPPY)), {"missing": 3}),
        (X - 1, {"feature_types": ["q", "c", "c", "q"], "feature_names": list("abcd")}),
        (FRAME, {}),
        (FRAME.a, {}),
        (pd.DataFrame(GAPPY).astype("Int64"), {"missing": 2}),
        (pl.DataFrame(GAPPY), {}),
        (pa.table({"a": X[:, 0], "b": X[:, 1].astype(int)}), {}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_containers(data, info):
    def program(xgb):
        run, rows = trained(xgb, data=data, **info), [5, 3, 3]
        matrix, predict = run.matrix, run.booster.predict
        facts = (
            matrix.feature_names,
            matrix.feature_types,
            matrix.num_col(),
            matrix.num_nonmissing(),
        )
        more = xgb.train(SMALL, matrix, 1, xgb_model=run.booster)
        part = matrix.slice(rows)
        results = predict(matrix), predict(part), more.predict(matrix), part.get_label()
        return facts, run.log, results, matrix.get_data().toarray(), float(more.eval(part)[14:])

    compare(program)


@pytest.mark.parametrize("params", [{}, {"num_class": 3, "num_parallel_tree": 2}])
@pytest.mark.parametrize("strict_shape", [False, True])
def test_kinds_of_prediction(params, strict_shape):
    def program(xgb):
        run = trained(xgb, params, X, CLASS, missing=-1)
        kinds = [
            *({kind: True} for kind in ("pred_leaf", "pred_contribs", "pred_interactions")),
            {"pred_contribs": True, "approx_contribs": True},
            {"pred_contribs": True, "iteration_range": (0, 2)},
            {"output_margin": True, "iteration_range": (1, 0)},
            {},
        ]
        offset = np.ones((ROWS, params.get("num_class", 1)))
        in_place = [{}, {"missing": -1}, {"predict_type": "margin", "base_margin": offset}]
        return (
            [run.booster.predict(run.matrix, strict_shape=strict_shape, **kind) for kind in kinds],
            [
                run.booster.inplace_predict(X, strict_shape=strict_shape, **kind)
                for kind in in_place
            ],
        )

    compare(program)


def test_frames_are_recoded():
    recoded = FRAME.assign(d=FRAME.d.cat.reorder_categories(list("uvwxyz")))

    def program(xgb):
        booster = trained(xgb, data=FRAME[["a", "d"]]).booster
        levels = booster.get_categories(export_to_arrow=True).to_arrow()[1][1].to_pylist()
        return booster.inplace_predict(recoded[["a", "d"]]), levels

    compare(program)


def squared_error(margins, matrix):
    return margins - matrix.get_label(), np.ones_like(margins)


def softmax(margins, matrix):
    p = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
    return p - np.eye(3)[matrix.get_label().astype(int)], 2 * p * (1 - p)


@pytest.mark.parametrize(
    ("params", "obj", "label"),
    [
        ({}, squared_error, NUMBER),
        ({"objective": "binary:logistic"}, squared_error, BINARY),
        ({"objective": "binary:logistic"}, None, BINARY),
        ({"num_class": 3, "disable_default_eval_metric": True}, softmax, CLASS),
        ({"num_class": 3}, None, CLASS),
    ],
)
def test_own_objectives_and_metrics(params, obj, label):
    def program(xgb):
        matrix, log = xgb.DMatrix(X, label, weight=WEIGHT * (X[:, 3] > 1)), {}
        booster = xgb.train(
            SMALL | params,
            matrix,
            3,
            obj=obj,
            custom_metric=lambda p, _: [("mean", p.mean()), ("axes", p.ndim)],
            evals=[(matrix, "weighted"), (xgb.DMatrix(X, label), "plain")],
            evals_result=log,
            verbose_eval=False,
        )
        return log, booster.predict(matrix)

    compare(program)


@pytest.mark.parametrize("has_callbacks", [False, True])
def test_early_stopping_and_its_log(has_callbacks, capsys, tmp_path):
    def program(xgb):
        (folder := tmp_path / xgb.__name__).mkdir()
        callbacks = [
            xgb.callback.LearningRateScheduler(lambda epoch: 0.9**epoch),
            xgb.callback.TrainingCheckPoint(folder, interval=2),
            xgb.callback.EarlyStopping(rounds=2, min_delta=0.01, save_best=True),
        ]
        dtrain, other = xgb.DMatrix(X, NUMBER), xgb.DMatrix(X, 1 + NUMBER / 2)
        booster = xgb.train(
            SMALL,
            dtrain,
            50,
            evals=[(dtrain, "train"), (other, "test")],
            early_stopping_rounds=None if has_callbacks else 3,
            callbacks=callbacks if has_callbacks else None,
            verbose_eval=3,
        )
        lines, files = capsys.readouterr().out, sorted(path.name for path in folder.iterdir())
        facts = booster.best_iteration, booster.best_score, booster.num_boosted_rounds()
        return facts, re.sub(r"(\.\d{3})\d\d", r"\1", lines), files, booster.predict(other)

    compare(program)


@pytest.mark.parametrize(
    ("options", "info"),
    [
        ({"seed": 3, "metrics": ["mae", "rmse"]}, {}),
        ({"stratified": True, "as_pandas": False}, {"weight": WEIGHT}),
        ({"folds": KFold(2), "obj": squared_error}, {}),
        ({"early_stopping_rounds": 1, "maximize": True}, {}),
        ({"fpreproc": lambda a, b, params: (a, b, params | {"eta": 1})}, {}),
        ({"metrics": "ndcg@5"}, {"qid": QID}),
    ],
)
def test_cv(options, info):
    compare(lambda xgb: xgb.cv(SMALL, xgb.DMatrix(X, CLASS, **info), 3, **options))


def test_a_booster_by_hand(tmp_path):
    def program(xgb):
        matrix = xgb.DMatrix(FRAME[["a", "b"]], NUMBER)
        booster = xgb.Booster(SMALL | FIXED, [matrix])
        seen = [booster.predict(matrix)]
        booster.update(matrix, 0)
        booster.set_param("max_depth", 1)
        booster.boost(matrix, 1, grad=-NUMBER, hess=WEIGHT)
        matrix.set_label(POSITIVE)
        booster.update(matrix, 2)
        booster.set_attr(note=1, gone="x")
        booster.set_attr(gone=None)
        booster.save_model(tmp_path / "model.json")
        copies = [copy.copy(booster), pickle.loads(pickle.dumps(booster)), booster[1:3], *booster]
        copies += [xgb.Booster(model_file=f) for f in (tmp_path / "model.json", booster.save_raw())]
        refresh = {"process_type": "update", "updater": "refresh"}
        copies.append(xgb.train(refresh, matrix, 2, xgb_model=booster))
        facts = [(c.attributes(), c.feature_names, c.num_boosted_rounds()) for c in copies]
        return seen, facts, [c.predict(matrix) for c in copies]

    compare(program)


def test_descriptions_of_one_model(tmp_path):
    raw = by_theirs(lambda xgb: trained(xgb, {"max_depth": 3}, FRAME[["a", "b", "d"]])).booster
    (fmap := tmp_path / "fmap.txt").write_text("0\tfirst\tq\n1\tsecond\tint\n2\tthird\tc\n")

    def program(xgb):
        booster = xgb.Booster(model_file=raw.save_raw())
        booster.dump_model(tmp_path / "dump.txt", fmap)
        frame = booster.trees_to_dataframe()
        numbers = frame[["Tree", "Node", "Split", "Gain", "Cover"]].astype(float).to_numpy()
        texts = frame[["ID", "Feature", "Yes", "No", "Missing"]].fillna("").to_numpy().tolist()
        kinds = "weight", "gain", "cover", "total_gain", "total_cover"
        return (
            [booster.get_dump("", stats, kind) for stats in (0, 1) for kind in ("text", "json")],
            (tmp_path / "dump.txt").read_text(),
            [booster.get_score(importance_type=kind) for kind in kinds],
            booster.get_split_value_histogram("a"),
            (numbers, texts, frame.dtypes.astype(str).to_dict() if IS_NEW else None),
        )

    compare(program)


def test_configurations_pass_both_ways():
    params = {"objective": "reg:tweedie", "tweedie_variance_power": 1.25, "eta": 0.5, "alpha": 2}

    def program(xgb, other):
        source, booster = trained(other, params, label=POSITIVE), xgb.Booster()
        booster.load_model(source.booster.save_raw())
        booster.load_config(source.booster.save_config())
        learner = json.loads(booster.save_config())["learner"]
        of_trees = learner["gradient_booster"]["tree_train_param"]
        return learner["objective"], [of_trees[name] for name in ("eta", "reg_alpha", "max_depth")]

    assert_same(program(ours, theirs), by_theirs(program, theirs))
    assert_same(program(ours, ours), by_theirs(program, theirs))


@pytest.mark.parametrize(
    ("kind", "params", "y", "extras"),
    [
        ("XGBRegressor", {"eta": 0.5}, NUMBER, {"sample_weight": WEIGHT}),
        ("XGBRegressor", {"eval_metric": mean_absolute_error}, np.c_[NUMBER, POSITIVE], {}),
        ("XGBRegressor", {"objective": lambda y, m: (m - y, np.ones_like(y))}, NUMBER, {}),
        ("XGBClassifier", {"early_stopping_rounds": 1, "eval_metric": "error"}, BINARY, {}),
        ("XGBClassifier", {"importance_type": "cover"}, CLASS, {}),
        ("XGBClassifier", {"objective": "multi:softmax"}, CLASS, {}),
        ("XGBClassifier", {}, np.c_[BINARY, CLASS > 0], {}),
        ("XGBRFRegressor", {"subsample": 1, "colsample_bynode": 1}, NUMBER, {}),
        ("XGBRFClassifier", {"subsample": 1, "colsample_bynode": 1}, BINARY, {}),
        ("XGBRanker", FIXED, CLASS, {"qid": QID, "eval_qid": [QID]}),
    ],
)
def test_estimators(kind, params, y, extras, tmp_path):
    def program(xgb):
        frame, make = FRAME[["a", "b", "c"]], getattr(xgb, kind)
        model = clone(make(n_estimators=4, **SMALL, **params))
        model.fit(frame, y, eval_set=[(frame, y)], verbose=False, **extras)
        model.save_model(tmp_path / "model.ubj")
        (loaded := make()).load_model(tmp_path / "model.ubj")
        names = "n_features_in_", "feature_names_in_", "feature_importances_", "intercept_"
        facts = [getattr(model, name, None) for name in (*names, "classes_", "best_iteration")]
        methods = [name for name in ("predict", "predict_proba", "apply") if hasattr(model, name)]
        results = [getattr(m, name)(frame) for m in (model, loaded) for name in methods]
        return facts, results, model.evals_result(), sorted(model.get_params()), loaded.objective

    compare(program)


def test_estimators_in_scikit_learn():
    def program(xgb):
        search = GridSearchCV(xgb.XGBClassifier(n_estimators=2, **SMALL), {"eta": [0.1, 1]}, cv=2)
        ranker = xgb.XGBRanker(
            n_estimators=2, eval_metric=lambda *a: ndcg_score(*np.c_[a].T[:, None])
        )
        frame = FRAME[["a", "b"]].assign(qid=QID)
        ranker.set_params(**SMALL).fit(frame, CLASS)
        return search.fit(X, BINARY).cv_results_["mean_test_score"], ranker.score(frame, CLASS)

    compare(program)


def test_data_files(tmp_path):
    (tmp_path / "a.svm").write_text("1 qid:1 0:1.5 3:2\n0 qid:1 1:4\n2 qid:5 2:1\n")
    (tmp_path / "a.csv").write_text("1,2,3\n0,5,7\n")

    def program(xgb):
        uris = "a.svm?format=libsvm", "a.csv?format=csv&label_column=0"
        matrices = [xgb.DMatrix(f"{tmp_path}/{uri}") for uri in uris]
        matrices.append(xgb.DMatrix(FRAME, NUMBER, weight=WEIGHT, enable_categorical=True))
        for matrix in list(matrices):
            matrix.save_binary(tmp_path / "saved")
            matrices.append(xgb.DMatrix(tmp_path / "saved"))
        return [
            (m.get_data().toarray(), m.get_label(), m.get_weight(), m.get_group(), m.feature_types)
            for m in matrices
        ]

    compare(program)


def test_a_libsvm_file_may_lack_the_last_columns(tmp_path):
    (tmp_path / "a.svm").write_text("1 0:1 1:2\n0 1:4\n")
    uri = f"{tmp_path}/a.svm?format=libsvm"
    compare(lambda xgb: trained(xgb, data=GAPPY).booster.predict(xgb.DMatrix(uri)))


MISTAKES = {
    "flat data": lambda xgb: xgb.DMatrix(NUMBER),
    "odd data": lambda xgb: xgb.DMatrix(object()),
    "no file": lambda xgb: xgb.DMatrix("absent?format=libsvm"),
    "text": lambda xgb: xgb.DMatrix(FRAME.astype({"d": object})),
    "category": lambda xgb: xgb.DMatrix(FRAME, enable_categorical=False),
    "NaN label": lambda xgb: xgb.DMatrix(X, GAPPY[:, 0]),
    "short label": lambda xgb: xgb.DMatrix(X, NUMBER[1:]),
    "weight": lambda xgb: xgb.DMatrix(X, weight=-WEIGHT),
    "names": lambda xgb: xgb.DMatrix(X, feature_names=list("aabc")),
    "qid": lambda xgb: xgb.DMatrix(X, qid=QID[::-1]),
    "no label": lambda xgb: trained(xgb, label=None),
    "range": lambda xgb: trained(xgb, {"subsample": 2}),
    "objective": lambda xgb: trained(xgb, {"objective": "squared"}),
    "metric": lambda xgb: trained(xgb, {"eval_metric": "rms"}),
    "domain": lambda xgb: trained(xgb, {"objective": "binary:logistic"}),
    "num_class": lambda xgb: trained(xgb, {"objective": "multi:softprob"}, label=CLASS),
    "class": lambda xgb: trained(xgb, {"num_class": 2}, label=CLASS),
    "groups": lambda xgb: trained(xgb, {"objective": "rank:ndcg"}, label=CLASS, group=[5]),
    "max_bin": lambda xgb: xgb.train({}, xgb.QuantileDMatrix(X, NUMBER, max_bin=9)),
    "no evals": lambda xgb: xgb.train({}, xgb.DMatrix(X, NUMBER), early_stopping_rounds=1),
    "array": lambda xgb: trained(xgb).booster.predict(X),
    "order": lambda xgb: trained(xgb, data=FRAME).booster.inplace_predict(FRAME.iloc[:, ::-1]),
    "rounds": lambda xgb: trained(xgb).booster.inplace_predict(X, iteration_range=(0, 9)),
    "slice": lambda xgb: trained(xgb).booster[:9],
    "best": lambda xgb: trained(xgb).booster.best_iteration,
    "importance": lambda xgb: trained(xgb).booster.get_score(importance_type="size"),
    "damage": lambda xgb: xgb.Booster(model_file=bytearray(b'{"learner": 1}')),
    "no model": lambda xgb: xgb.Booster(model_file="absent.json"),
    "unfitted": lambda xgb: xgb.XGBClassifier().predict(X),
    "classes": lambda xgb: xgb.XGBClassifier().fit(X, CLASS + 1),
    "queries": lambda xgb: xgb.XGBRanker().fit(X, CLASS),
    "forest": lambda xgb: xgb.XGBRFRegressor(early_stopping_rounds=1),
    "config": lambda xgb: xgb.set_config(verbose=1),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_raise_alike(name):
    def program(xgb):
        with pytest.raises(Exception) as caught:  # noqa: PT011, as its type is the result
            MISTAKES[name](xgb)
        return caught.type.__name__

    compare(program)
