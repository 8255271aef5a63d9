"""What happens between rounds."""

import io
import itertools
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from strategies import make_problem

import hedgerow as hr
from hedgerow.callbacks import Callback, Checkpoint, EarlyStopping, LearningRate, Log, TargetLoss

P = make_problem("squared_error", 400, [None, None, 9])
X, Y = P.X[:200], P.y[:200]
DATA, CHECK = hr.Dataset(X, Y), [(P.X[200:], P.y[200:])]


def train(*callbacks, **params):
    return hr.train(DATA, callbacks=callbacks, **params)


@pytest.mark.parametrize("min_delta", [0, 0.02])
def test_early_stopping_watches_the_chosen_metric_and_set(min_delta):
    params = {"eval_set": [*CHECK, DATA], "eval_metric": ["mae", "rmse"]}
    scores, best = train(**params).history[0]["mae"], 0
    for position, score in enumerate(scores):
        best = position if score < scores[best] - min_delta else best
        if position - best == 3:
            break
    model = train(EarlyStopping(3, "mae", 0, min_delta), **params)
    assert (model.n_rounds, model.history[0]["mae"]) == (best + 1, scores[: best + 4])


@pytest.mark.parametrize("order", [1, -1])
def test_the_early_stopping_that_stops_the_fit_picks_the_round(order):
    both = [EarlyStopping(3, eval_set=0), EarlyStopping(3, eval_set=1)]
    alone = train(both[0], eval_set=[*CHECK, DATA])
    assert train(*both[::order], eval_set=[*CHECK, DATA]).n_rounds == alone.n_rounds


def test_early_stopping_with_dart_keeps_the_trees_as_they_were():
    model = train(EarlyStopping(5), eval_set=CHECK, rate_drop=0.3)
    assert model.fingerprint == train(rate_drop=0.3, n_estimators=model.n_rounds).fingerprint


@pytest.mark.parametrize("metric", [None, "mae", lambda y, p: np.abs(y - p).max() / 3])
def test_a_target_loss_stops_at_the_first_round_that_reaches_it(metric):
    (scores,) = train(eval_set=[DATA], eval_metric=metric).history[0].values()
    assert train(TargetLoss(0.2, metric)).n_rounds == np.argmax(np.less(scores, 0.2)) + 1 > 1


@pytest.mark.parametrize("metric", ["auc", hr.metrics.resolve("auc", hr.objectives.Logistic())])
def test_a_target_may_be_a_score_to_rise_to(metric):
    data, params = hr.Dataset(X, Y > 0), {"objective": "logistic", "max_depth": 2}
    stop = TargetLoss(0.95, metric)
    model = hr.train(data, callbacks=[stop], eval_set=[data], eval_metric="auc", **params)
    *_, before, last = model.history[0]["auc"]
    assert before < 0.95 <= last


@pytest.mark.parametrize("hold", [list, np.array, lambda rates: rates.__getitem__])
def test_a_schedule_equals_a_fit_for_each_rate(hold):
    rates, model = [0.5, 0.1, 0.9], None
    for rate in rates:
        model = train(n_estimators=1, learning_rate=rate, init_model=model)
    assert train(LearningRate(hold(rates)), n_estimators=3).fingerprint == model.fingerprint


def test_checkpoints_are_the_shorter_fits(tmp_path):
    train(Checkpoint(tmp_path / "{rounds}.json", 3), n_estimators=8)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        f"{rounds}.json": train(n_estimators=rounds).to_bytes() for rounds in (3, 6)
    }


def test_a_checkpoint_in_no_directory_fails_before_training(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        train(Checkpoint(tmp_path / "nowhere/model.json"), n_estimators=1)


def test_logging(capsys):
    scores = train(Log(2), n_estimators=5, eval_set=CHECK).history[0]["rmse"]
    assert (
        capsys.readouterr().out == f"round 2 rmse={scores[1]:.6g}\nround 4 rmse={scores[3]:.6g}\n"
    )


@pytest.mark.parametrize(("result", "rounds"), [(True, 1), (np.True_, 1), (None, 3), (17, 3)])
def test_only_true_stops_a_fit(result, rounds):
    assert train(lambda progress: result, n_estimators=3).n_rounds == rounds


def test_hooks_run_in_order_and_finish_after_an_error():
    calls = []

    class Spy(Callback):
        def start(self, progress):
            calls.append("start")

        def before_round(self, progress):
            calls.append(progress.rounds)

        def after_round(self, progress):
            calls.append(1 / (2 - progress.rounds))

        def finish(self, progress):
            calls.append("finish")

    with pytest.raises(ZeroDivisionError):
        train(Spy())
    assert calls == ["start", 0, 1.0, 1, "finish"]


@pytest.mark.parametrize(
    ("place", "seconds", "verbose", "is_shown"),
    [
        ("terminal", 0.4, True, True),
        ("notebook", 0.4, True, True),
        ("pipe", 0.4, True, False),
        ("terminal", 0.01, True, False),
        ("terminal", 0.4, False, False),
    ],
)
def test_the_bar_is_for_slow_fits_that_someone_sees(place, seconds, verbose, is_shown, monkeypatch):
    screen, clock = io.StringIO(), itertools.count(0, seconds)
    screen.isatty = lambda: place == "terminal"
    shell = SimpleNamespace(kernel=1) if place == "notebook" else None
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setattr(hr.callbacks, "time", SimpleNamespace(monotonic=clock.__next__))
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)  # no thread is left behind
    train(Callback(), n_estimators=9, eval_set=CHECK, verbose=verbose)
    shown = screen.getvalue()
    assert ("3/9" in shown and "rmse=" in shown) if is_shown else not shown


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: EarlyStopping(0), "rounds must be"),
        (lambda: EarlyStopping(3, "rsme"), "did you mean 'rmse'"),
        (lambda: EarlyStopping(3, eval_set=1), "eval_set must be"),
        (lambda: EarlyStopping, "list of callbacks"),
        (lambda: TargetLoss(np.nan), "target must be"),
        (lambda: TargetLoss(1, "rsme"), "did you mean 'rmse'"),
        (lambda: TargetLoss(1, ["rmse"]), "metric must be"),
        (lambda: LearningRate([0.1]), "1 rates for 100 rounds"),
        (lambda: LearningRate(0.1), "schedule must be a list or a function"),
        (lambda: LearningRate(lambda rounds: -1), "learning rate must be"),
        (lambda: Log(0), "every must be"),
        (lambda: lambda progress: setattr(progress, "best_rounds", 999), "best_rounds must be"),
    ],
)
def test_bad_callbacks_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train(make(), eval_set=CHECK)


def test_a_model_that_has_reached_the_target_gets_no_more_rounds():
    model = train(TargetLoss(0.2))
    assert train(TargetLoss(0.2), init_model=model).fingerprint == model.fingerprint
