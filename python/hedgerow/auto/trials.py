"""Training candidates on the folds until they stop improving."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..boosting.judging import Judge
from ..boosting.side_by_side import side_by_side
from ..boosting.trainer import Trainer
from ..data.dataset import Dataset
from ..data.folds import Fold
from ..task import Task

#: Progress is a fall in loss of this share of all the fall so far.
_LEAST_PROGRESS = 1e-4
#: Before this many rounds, no trial is given up for lagging.
_GRACE = 20


class Jury:
    """The held-out rows of all the folds, which judge margins together."""

    def __init__(
        self, data: Dataset, task: Task, given: Mapping[str, Any], folds: Sequence[Fold]
    ) -> None:
        self.data, self.task, self.given, self.folds = data, task, given, folds
        self.positions = np.concatenate([fold.test for fold in folds])
        rows = data.rows(task, data.schema(given)).take(self.positions)
        metrics = given.get("eval_metric")
        self.judge = Judge.of_fit(task, metrics and metrics[-1:])
        self._score = self.judge.for_margins(rows, given.get("n_jobs"))

    def loss(self, margins: NDArray[np.float64]) -> float:
        """Lower is better, whatever the metric. It is infinite if that is not defined."""
        (score,), (metric,) = self._score(margins), self.judge.metrics
        return math.inf if math.isnan(score) else -score if metric.maximize else score


class Trial:
    """One candidate, with a fit for each fold."""

    def __init__(self, jury: Jury, settings: dict[str, Any], seed: int) -> None:
        self._jury, self.settings = jury, settings
        given = {**jury.given, **settings, "random_state": seed}
        self.trainers = [
            Trainer(jury.data, jury.task, given, is_training=train) for train, _ in jury.folds
        ]
        for trainer, fold in zip(self.trainers, jury.folds, strict=True):
            trainer.follow(fold.test)
        self.rate: float = given["learning_rate"]
        self.start = self._margins()
        #: The loss after each number of rounds at which it was judged.
        self.curve = {0: jury.loss(self.start)}
        #: The best number of rounds, with its loss and the held-out rows' margins.
        self.rounds, self.loss, self.margins = 0, math.inf, self.start
        self._last_progress = 0

    @property
    def trained(self) -> int:
        return next(reversed(self.curve))

    def _margins(self) -> NDArray[np.float64]:
        outputs = self._jury.task.outputs
        return np.hstack([t.margins_of(0).reshape(outputs, -1) for t in self.trainers]).ravel()

    def judge(self) -> None:
        rounds, margins = self.trainers[0].rounds, self._margins()
        self.curve[rounds] = loss = self._jury.loss(margins)
        if loss < self.loss or not self.rounds:
            self.rounds, self.loss, self.margins = rounds, loss, margins
        if loss < self.curve[self._last_progress] - _LEAST_PROGRESS * abs(self.curve[0] - loss):
            self._last_progress = rounds
        usual = max(min(1.5 / max(self.rate, 1e-9), 200), self._last_progress / 6)
        if rounds - self._last_progress >= self._jury.given.get("early_stopping_rounds", usual):
            self.trainers = []

    def best_until(self, rounds: float) -> float:
        return min(loss for judged, loss in self.curve.items() if judged <= rounds)

    def lags(self, other: "Trial", hope: float) -> bool:
        """Whether `hope` times the fall in the last half of its rounds would leave it behind."""
        fall = self.best_until(self.trained / 2) - self.loss
        # A lower rate takes more rounds to get as far.
        share = self.rate / other.rate if self.rate < other.rate else 1
        goal = other.best_until(share * self.trained)
        return self.trained >= _GRACE and self.loss - hope * fall > goal


def race(trials: Sequence[Trial], most_rounds: int, hope: float) -> None:
    """Trains the trials in step, until each has stopped, lags or has `most_rounds`."""
    rounds = 0
    while rounds < most_rounds and any(trial.trainers for trial in trials):
        rounds += min(max(2, rounds // 6), 50)
        running = [trial for trial in trials if trial.trainers and trial.trained < rounds]
        side_by_side({trainer: rounds for trial in running for trainer in trial.trainers})
        for trial in running:
            trial.judge()
        for trial in running:
            if any(trial.lags(other, hope) for other in trials):
                trial.trainers = []
