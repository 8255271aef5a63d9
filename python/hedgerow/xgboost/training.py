"""`train` and `cv`."""

from collections.abc import Callable, Sequence
from typing import Any

from .booster import Booster, Evals
from .callback import CallbackContainer, EarlyStopping, EvaluationMonitor, TrainingCallback
from .dmatrix import DMatrix
from .errors import as_xgboost_errors
from .folds import CVPack, PackedBooster, make_folds

__all__ = ["CVPack", "cv", "train"]


def train(
    params: Any,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    evals: Evals | None = None,
    obj: Callable[..., Any] | None = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    evals_result: dict[str, Any] | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: Any = None,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Callable[..., Any] | None = None,
) -> Booster:
    """The booster has every round that was trained, even those after the best."""
    evals = list(evals or ())
    booster = Booster(params, [dtrain, *(data for data, _ in evals)], xgb_model)
    wanted = _all_callbacks(
        callbacks, evals and verbose_eval, False, early_stopping_rounds, maximize
    )
    container = CallbackContainer(wanted, custom_metric, output_margin=callable(obj))
    booster = container.before_training(booster)
    if not _train_in_strides(booster, dtrain, num_boost_round, evals, obj, container):
        _train_by_rounds(booster, dtrain, num_boost_round, evals, obj, container)
    trained: Booster = container.after_training(booster)
    if evals_result is not None:
        evals_result.update(container.history)
    return trained.reset()


def _all_callbacks(
    given: Any, verbose: Any, show_stdv: bool, patience: int | None, maximize: bool | None
) -> list[TrainingCallback]:
    found = list(given or ())
    if verbose:
        found.append(EvaluationMonitor(period=int(verbose), show_stdv=show_stdv))
    if patience:
        found.append(EarlyStopping(patience, maximize=maximize))
    return found


def _train_by_rounds(
    model: Any, dtrain: DMatrix, rounds: int, evals: Any, obj: Any, container: CallbackContainer
) -> bool:
    """Returns whether a callback stopped it."""
    for epoch in range(rounds):
        if container.before_iteration(model, epoch, dtrain, evals):
            return True
        model.update(dtrain, epoch, obj)
        if container.after_iteration(model, epoch, dtrain, evals):
            return True
    return False


def _train_in_strides(
    booster: Booster, dtrain: DMatrix, rounds: int, evals: Evals, obj: Any, hooks: CallbackContainer
) -> bool:
    """Runs many rounds a call, if callbacks need only their scores. Returns whether it could."""
    is_plain = all(type(c) in (EarlyStopping, EvaluationMonitor) for c in hooks.callbacks)
    if obj or hooks.metric or not is_plain or rounds < 1 or not booster._reports_metrics():
        return False
    fit = booster._fit_on(dtrain, is_bare=False)
    with as_xgboost_errors:
        numbers = [fit.watch(data) for data, _ in evals]
    if None in numbers or not all(isinstance(name, str) for _, name in evals):
        return False
    streams = [
        (hooks.scores_of(name, metric), scores)
        for (_, name), number in zip(evals, numbers, strict=True)
        for metric, scores in fit.trainer.history[number or 0].items()
    ]
    stoppers = [c for c in hooks.callbacks if isinstance(c, EarlyStopping)]
    first, done = fit.trainer.rounds, 0
    while done < rounds:
        with as_xgboost_errors:
            fit.advance(
                max(1, min([rounds - done, *(s.rounds - s.current_rounds for s in stoppers)]))
            )
        epochs = range(done, done := fit.trainer.rounds - first)
        for epoch in epochs if streams or stoppers else ():
            for log, scores in streams:
                log.append(scores[epoch])
            if hooks.notify(booster, epoch):
                return True
    return True


def cv(
    params: Any,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    nfold: int = 3,
    stratified: bool = False,
    folds: Any = None,
    metrics: str | Sequence[str] = (),
    obj: Callable[..., Any] | None = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    fpreproc: Callable[..., Any] | None = None,
    as_pandas: bool = True,
    verbose_eval: bool | int | None = None,
    show_stdv: bool = True,
    seed: int = 0,
    callbacks: Sequence[TrainingCallback] | None = None,
    shuffle: bool = True,
    custom_metric: Callable[..., Any] | None = None,
) -> Any:
    """Each round's mean and standard deviation over the folds, up to the best if it stops early."""
    parts = make_folds(dtrain, nfold, stratified, folds, seed, shuffle)
    model = PackedBooster.of(parts, params, metrics, fpreproc)
    wanted = _all_callbacks(callbacks, verbose_eval, show_stdv, early_stopping_rounds, maximize)
    container = CallbackContainer(wanted, custom_metric, callable(obj), is_cv=True)
    container.before_training(model)
    has_stopped = _train_by_rounds(model, dtrain, num_boost_round, None, obj, container)
    end = model.best_iteration + 1 if has_stopped and model.attr("best_iteration") else None
    container.after_training(model)
    results = {
        f"{data}-{metric}-{statistic}": [pair[place] for pair in scores[:end]]
        for (data, metric), scores in container.streams.items()
        for place, statistic in enumerate(("mean", "std"))
    }
    try:
        import pandas as pd
    except ImportError:  # XGBoost documents a dict in this case
        return results
    return pd.DataFrame(results) if as_pandas else results
