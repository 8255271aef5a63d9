"""Things to do between rounds, as XGBoost names them."""

import math
import os
import pickle
from abc import ABC
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ..storage.files import write_atomically
from .booster import Booster
from .collective import communicator_print

__all__ = [
    "CallbackContainer",
    "EarlyStopping",
    "EvaluationMonitor",
    "LearningRateScheduler",
    "TrainingCallback",
    "TrainingCheckPoint",
]

#: For each set, each metric's scores. In `cv` a score is a mean and a standard deviation.
Log: TypeAlias = dict[str, dict[str, list[Any]]]

_MAXIMIZED = ("auc", "pre", "map", "ndcg", "ams@", "interval-regression-accuracy")


class TrainingCallback(ABC):  # noqa: B024, as other packages give subclasses an ABCMeta
    """The first two return the model. The others return True to stop the training."""

    EvalsLog: TypeAlias = Log

    def before_training(self, model: Any) -> Any:
        return model

    def after_training(self, model: Any) -> Any:
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        return False


class CallbackContainer:
    """Judges the model after each round, keeps the `history`, and calls the callbacks."""

    def __init__(
        self,
        callbacks: Iterable[TrainingCallback],
        metric: Callable[..., Any] | None = None,
        output_margin: bool = True,
        is_cv: bool = False,
    ) -> None:
        self.callbacks = list(dict.fromkeys(callbacks))
        if not all(isinstance(callback, TrainingCallback) for callback in self.callbacks):
            raise TypeError("each callback must be a `TrainingCallback`")
        if metric is not None and not callable(metric):
            raise TypeError("a custom metric must be callable; name a built-in one in eval_metric")
        self.metric, self._output_margin, self.is_cv = metric, output_margin, is_cv
        self.history: Log = OrderedDict()
        #: The same lists by set and metric, in the order in which they were first scored.
        self.streams: dict[tuple[str, str], list[Any]] = {}

    def before_training(self, model: Any) -> Any:
        return self._pass_along("before_training", model)

    def after_training(self, model: Any) -> Any:
        return self._pass_along("after_training", model)

    def _pass_along(self, method: str, model: Any) -> Any:
        for callback in self.callbacks:
            model = getattr(callback, method)(model=model)
            if not hasattr(model, "cvfolds" if self.is_cv else "predict"):
                raise TypeError(f"{type(callback).__name__}.{method} must return the model")
        return model

    def before_iteration(self, model: Any, epoch: int, dtrain: Any, evals: Any) -> bool:
        return any(c.before_iteration(model, epoch, self.history) for c in self.callbacks)

    def after_iteration(self, model: Any, epoch: int, dtrain: Any, evals: Any) -> bool:
        for data, metric, score in model._scores(evals or (), self.metric, self._output_margin):
            self.scores_of(data, metric).append(score)
        return self.notify(model, epoch)

    def scores_of(self, data: str, metric: str) -> list[Any]:
        if data not in self.history:
            self.history[data] = OrderedDict()
        self.streams[data, metric] = scores = self.history[data].setdefault(metric, [])
        return scores

    def notify(self, model: Any, epoch: int) -> bool:
        for callback in self.callbacks:
            if callback.after_iteration(model, epoch, self.history):
                return True
        return False


class LearningRateScheduler(TrainingCallback):
    """After round `epoch` it sets that round's rate, so the first round has the parameter's."""

    def __init__(self, learning_rates: Callable[[int], float] | Sequence[float]) -> None:
        if not callable(learning_rates) and not isinstance(learning_rates, Sequence):
            raise TypeError(f"learning_rates must be a list or a function, got {learning_rates!r}")
        self.learning_rates = (
            learning_rates if callable(learning_rates) else learning_rates.__getitem__
        )

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        model.set_param("learning_rate", self.learning_rates(epoch))
        return False


class EarlyStopping(TrainingCallback):
    """Stops once a metric, by default the last on the last set, has not improved for `rounds`."""

    def __init__(
        self,
        rounds: int,
        metric_name: str | None = None,
        data_name: str | None = None,
        maximize: bool | None = None,
        save_best: bool = False,
        min_delta: float | None = 0.0,
    ) -> None:
        self.rounds, self.metric_name, self.data = rounds, metric_name, data_name
        self.maximize, self.save_best, self._min_delta = maximize, save_best, min_delta or 0.0
        if self._min_delta < 0:
            raise ValueError(f"min_delta cannot be negative, got {min_delta}")
        self._forget(0)

    def _forget(self, starting_round: int) -> None:
        self.starting_round, self.current_rounds = starting_round, 0
        self.stopping_history: Log = {}
        self.best_scores: Log = {}

    def before_training(self, model: Any) -> Any:
        if self.save_best and not isinstance(model, Booster):
            raise ValueError("`save_best` has no effect in `cv`, which returns no model")
        self._forget(model.num_boosted_rounds())
        return model

    def _choose(self, evals_log: Log) -> None:
        if not evals_log:
            raise ValueError("early stopping needs at least 1 validation dataset")
        if (data := self.data or list(evals_log)[-1]) not in evals_log:
            raise ValueError(f"No dataset named: {data}")
        if (metric := self.metric_name or list(evals_log[data])[-1]) not in evals_log[data]:
            raise ValueError(f"No metric named: {metric}")
        is_usually_maximized = metric.startswith(_MAXIMIZED) and metric != "mape"
        self._sign = -1 if (is_usually_maximized if self.maximize is None else self.maximize) else 1
        self._watched, self._least_loss = (data, metric), math.inf
        self.stopping_history, self.best_scores = {data: {metric: []}}, {data: {metric: []}}

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        if is_first := not self.stopping_history:
            self._choose(evals_log)
        data, metric = self._watched
        self.stopping_history[data][metric].append(entry := evals_log[data][metric][-1])
        score = entry[0] if isinstance(entry, tuple) else entry
        if is_first and math.isnan(score):
            raise ValueError(f"early stopping watches {metric}, which is not defined on {data}")
        self.current_rounds += 1
        if is_first or self._sign * score < self._least_loss - self._min_delta:
            self._least_loss, self.current_rounds = self._sign * score, 0
            self.best_scores[data][metric].append(entry)
            model.set_attr(best_score=score, best_iteration=self.starting_round + epoch)
        return self.current_rounds >= self.rounds

    def after_training(self, model: Any) -> Any:
        if not self.save_best:
            return model
        best = model[: model.best_iteration + 1]
        best.set_attr(best_iteration=model.best_iteration, best_score=model.best_score)
        return best


class EvaluationMonitor(TrainingCallback):
    """Prints the scores of every `period`th round, and of the last."""

    def __init__(
        self,
        rank: int = 0,
        period: int = 1,
        show_stdv: bool = False,
        logger: Callable[[str], None] = communicator_print,
    ) -> None:
        if period < 1:
            raise ValueError(f"period must be 1 or more, got {period}")
        self.printer_rank, self.period, self.show_stdv = rank, period, show_stdv
        self._logger = logger
        self._unprinted: tuple[int, list[tuple[str, str, Any]]] | None = None

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        latest = [(d, m, scores[-1]) for d, log in evals_log.items() for m, scores in log.items()]
        self._unprinted = (epoch, latest) if latest and not self.printer_rank else None
        if epoch % self.period == 0:
            self._print()
        return False

    def after_training(self, model: Any) -> Any:
        self._print()
        return model

    def _print(self) -> None:
        if self._unprinted is not None:
            (epoch, latest), self._unprinted = self._unprinted, None
            parts = (f"\t{data}-{metric}:{self._text(score)}" for data, metric, score in latest)
            self._logger(f"[{epoch}]{''.join(parts)}\n")

    def _text(self, score: Any) -> str:
        if not isinstance(score, tuple):
            return f"{score:.5f}"
        return f"{score[0]:.5f}+{score[1]:.5f}" if self.show_stdv else f"{score[0]:.5f}"


class TrainingCheckPoint(TrainingCallback):
    """Saves `name_<round>.ubj`, or `.pkl`, after every `interval`th round but the first."""

    default_format = "ubj"

    def __init__(
        self,
        directory: str | os.PathLike[str],
        name: str = "model",
        as_pickle: bool = False,
        interval: int = 100,
    ) -> None:
        self._directory, self._name = Path(directory), name
        self._as_pickle, self._interval, self._start = as_pickle, interval, 0

    def before_training(self, model: Any) -> Any:
        self._start = model.num_boosted_rounds()
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        if epoch and epoch % self._interval == 0:
            stem = self._directory / f"{self._name}_{self._start + epoch}"
            if self._as_pickle:
                write_atomically(f"{stem}.pkl", pickle.dumps(model))
            else:
                model.save_model(f"{stem}.{self.default_format}")
        return False
