"""The boosting loop, and what callbacks see of it."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ..callbacks import Callback, all_callbacks
from ..checks import Integer, Number
from ..model import Model
from .request import Request
from .trainer import Trainer

if TYPE_CHECKING:
    from ..dask.trainer import RemoteTrainer
    from .blend import Blend

    AnyTrainer: TypeAlias = Trainer | Blend | RemoteTrainer

_RATE = Number(0, 1e100)
# With fewer rows, it is no surprise if they are too light to split.
_MANY_ROWS = 200


class Progress:
    """A fit under way; or in `cv` the fits of all folds, whose scores are then averaged."""

    def __init__(self, trainers: Sequence["AnyTrainer"]) -> None:
        self._trainers, self._first = trainers, trainers[0]
        #: The number of rounds before this fit, and at its end unless a callback stops it.
        self.first_round = self.rounds
        self.last_round: int = self.rounds + self._first.params["n_estimators"]
        #: If a callback sets it, the model keeps only so many rounds.
        self.best_rounds: int | None = None
        #: Whether higher is better, for each metric.
        self.maximize = {metric.name: metric.maximize for metric in self._first.judge.metrics}
        #: For each validation set, each metric's scores: the last one is for the latest round.
        self.history = self._first.history
        if len(trainers) > 1:
            self.history = [{name: [] for name in self.maximize}]
        #: Room for what a callback keeps from round to round, by its `id`.
        self.memory: dict[int, Any] = {}

    @property
    def rounds(self) -> int:
        """The number of rounds so far."""
        return self._first.rounds

    def model(self) -> Model:
        """The model so far."""
        if len(self._trainers) > 1:
            raise ValueError("cv has a model for each fold, so a callback cannot take just one")
        return self._first.snapshot()

    def training_score(self, metric: Any = None) -> tuple[float, bool]:
        """A metric, or the objective's own, on the training rows; and whether higher is better."""
        scores, maximize = zip(*(t.training_score(metric) for t in self._trainers), strict=True)
        return sum(scores) / len(scores), maximize[0]

    def set_learning_rate(self, rate: float) -> None:
        for trainer in self._trainers:
            trainer.set_learning_rate(_RATE("the learning rate", rate))

    def run(self, callbacks: Sequence[Callback]) -> int:
        """Trains until it is time to stop, and returns the number of rounds to keep."""
        try:
            is_done = any([callback.start(self) for callback in callbacks])  # noqa: C419, as all must run
            while not is_done and self.rounds < self.last_round:
                for callback in callbacks:
                    callback.before_round(self)
                waits = (callback.rounds_to_wait(self) for callback in callbacks)
                self._advance(max(1, min([self.last_round - self.rounds, *waits])))
                is_done = any([callback.after_round(self) for callback in callbacks])  # noqa: C419
        finally:
            for callback in callbacks:
                callback.finish(self)
        kept = self.rounds if self.best_rounds is None else self.best_rounds
        return Integer(0, self.rounds)("best_rounds", kept)

    def _advance(self, most_rounds: int) -> None:
        self._first.advance(most_rounds)
        for trainer in self._trainers[1:]:
            while trainer.rounds < self.rounds:
                trainer.advance(self.rounds - trainer.rounds)
        if len(self._trainers) > 1:
            for name, means in self.history[0].items():
                folds = (trainer.history[0][name][len(means) :] for trainer in self._trainers)
                means += [sum(scores) / len(scores) for scores in zip(*folds, strict=True)]


def complete(trainer: "AnyTrainer", request: Request) -> Model:
    """Runs a fit to its end."""
    model = trainer.snapshot(Progress([trainer]).run(all_callbacks(trainer.params)))
    cover, rows, mean_weight = trainer.lightness()
    if mean_weight < 1 or (request.earlier is None and rows >= _MANY_ROWS):
        warn_if_too_light(cover, request.given if mean_weight < 1 else trainer.params)
    return model


def warn_if_too_light(root_cover: float, given: Mapping[str, Any]) -> None:
    least = given.get("min_child_weight", 0)
    if root_cover < 2 * least:
        warnings.warn(
            f"no split can pass min_child_weight={least:g}: the Hessians of all rows, times their "
            f"sample_weight, sum to {root_cover:g}",
            stacklevel=5,
        )
