"""Things to do between rounds. None keeps state of its own, so one may serve any number of fits."""

import math
import os
import sys
import time
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .checks import Integer, Number, suggestion

if TYPE_CHECKING:
    from .boosting.progress import Progress

__all__ = ["Callback", "Checkpoint", "EarlyStopping", "LearningRate", "Log", "TargetLoss"]

_COUNT = Integer(1)


class Callback:
    """The base of all callbacks. A plain function of `progress` counts as an `after_round`."""

    def start(self, progress: "Progress") -> bool | None:
        """Before the first round. Returning True stops the fit."""

    def before_round(self, progress: "Progress") -> None:
        """Before a round."""

    def after_round(self, progress: "Progress") -> bool | None:
        """After a round. Returning True stops the fit."""

    def finish(self, progress: "Progress") -> None:
        """At the end, even after an error."""

    def rounds_to_wait(self, progress: "Progress") -> int:
        """How many rounds may pass before this is called again. Waiting spares Python calls."""
        return 1


@dataclass(frozen=True)
class AfterRound(Callback):
    function: Callable[["Progress"], bool | None]

    def after_round(self, progress: "Progress") -> bool | None:
        result = self.function(progress)  # a lambda returns whatever `write` or the like did
        return isinstance(result, bool | np.bool_) and bool(result)


@dataclass(frozen=True)
class EarlyStopping(Callback):
    """Stops when a metric has not improved by more than `min_delta` for so many rounds.

    The model keeps the trees up to the best round. By default it watches the last metric on the
    last validation set.
    """

    rounds: int
    metric: str | None = None
    eval_set: int = -1
    min_delta: float = 0.0

    def __post_init__(self) -> None:
        _COUNT("rounds", self.rounds)
        Number(0)("min_delta", self.min_delta)

    def start(self, progress: "Progress") -> bool:
        if not progress.history:
            raise ValueError("early stopping needs an eval_set")
        count = len(progress.history)
        history = progress.history[Integer(-count, count - 1)("eval_set", self.eval_set)]
        name = self.metric or list(history)[-1]
        if name not in history:
            raise ValueError(
                f"early stopping watches {name!r}, which is not an eval_metric; "
                f"{suggestion(name, history)}"
            )
        progress.memory[id(self)] = _Watch(
            name, history[name], -1 if progress.maximize[name] else 1
        )
        return self.after_round(progress)

    def after_round(self, progress: "Progress") -> bool:
        watch = progress.memory[id(self)]
        for position in range(watch.seen, len(watch.scores)):
            loss = watch.sign * watch.scores[position]
            if watch.best is None and math.isnan(loss):
                raise ValueError(
                    f"early stopping watches {watch.name}, which is not defined on these rows"
                )
            if watch.best is None or loss < watch.sign * watch.scores[watch.best] - self.min_delta:
                watch.best = position
        watch.seen = len(watch.scores)
        others = (w for w in progress.memory.values() if isinstance(w, _Watch))
        if watch.best is not None and not any(other.has_stopped for other in others):
            progress.best_rounds = progress.rounds - watch.seen + watch.best + 1
        watch.has_stopped = self.rounds_to_wait(progress) <= 0
        return bool(watch.has_stopped)

    def rounds_to_wait(self, progress: "Progress") -> int:
        watch = progress.memory[id(self)]
        return int((watch.best or 0) + 1 + self.rounds - watch.seen)


@dataclass
class _Watch:
    name: str
    scores: list[float]
    sign: int
    seen: int = 0
    best: int | None = None
    has_stopped: bool = False


@dataclass(frozen=True)
class TargetLoss(Callback):
    """Stops once a metric on the training rows, by default the objective's, reaches `target`."""

    target: float
    metric: Any = None

    def __post_init__(self) -> None:
        Number()("target", self.target)
        if isinstance(self.metric, list | tuple):
            raise TypeError(f"metric must be one name, Metric or function, got {self.metric!r}")

    def start(self, progress: "Progress") -> bool:
        return progress.rounds > 0 and self.after_round(progress)

    def after_round(self, progress: "Progress") -> bool:
        score, maximize = progress.training_score(self.metric)
        return score >= self.target if maximize else score <= self.target


@dataclass(frozen=True)
class LearningRate(Callback):
    """Sets each round's learning rate, from a list or a function of the rounds before it."""

    schedule: Sequence[float] | Callable[[int], float]

    def __post_init__(self) -> None:
        if not callable(self.schedule) and not isinstance(self.schedule, Sized):
            raise TypeError(f"schedule must be a list or a function, got {self.schedule!r}")

    def start(self, progress: "Progress") -> None:
        if not callable(self.schedule) and len(self.schedule) < progress.last_round:
            raise ValueError(
                f"the schedule has {len(self.schedule)} rates for {progress.last_round} rounds"
            )

    def before_round(self, progress: "Progress") -> None:
        schedule, number = self.schedule, progress.rounds
        progress.set_learning_rate(schedule(number) if callable(schedule) else schedule[number])


class _Periodic(Callback):
    """Acts after every so many rounds."""

    every: int

    def __post_init__(self) -> None:
        _COUNT("every", self.every)

    def rounds_to_wait(self, progress: "Progress") -> int:
        return self.every - progress.rounds % self.every


@dataclass(frozen=True)
class Checkpoint(_Periodic):
    """Saves the model so far, atomically. `{rounds}` in the path becomes their number."""

    path: str | os.PathLike[str]
    every: int = 100

    def start(self, progress: "Progress") -> None:
        progress.model()  # raises in cv
        if not (folder := Path(self.path).parent).is_dir():
            raise FileNotFoundError(f"there is no directory {str(folder)!r} for checkpoints")

    def after_round(self, progress: "Progress") -> None:
        if progress.rounds % self.every == 0:
            progress.model().save(os.fspath(self.path).replace("{rounds}", str(progress.rounds)))


def _latest(progress: "Progress") -> str:
    named = (
        f"{name}{f'[{number}]' if len(progress.history) > 1 else ''}={scores[-1]:.6g}"
        for number, history in enumerate(progress.history)
        for name, scores in history.items()
    )
    return " ".join(named)


@dataclass(frozen=True)
class Log(_Periodic):
    """Gives `write` a line with the validation scores. It may be a logger's `info`."""

    every: int = 1
    write: Callable[[str], object] = print

    def after_round(self, progress: "Progress") -> None:
        if progress.rounds % self.every == 0:
            self.write(f"round {progress.rounds} {_latest(progress)}".rstrip())


class ProgressBar(Callback):
    """Appears after a second, in terminals and notebooks only."""

    def start(self, progress: "Progress") -> None:
        progress.memory[id(self)] = {"due": time.monotonic() + 1}

    def after_round(self, progress: "Progress") -> None:
        state = progress.memory[id(self)]
        if "bar" not in state and time.monotonic() > state["due"]:
            state["bar"] = self._open(progress) if progress.rounds < progress.last_round else None
        if state.get("bar") is not None:
            state["bar"].set_postfix_str(_latest(progress), refresh=False)
            state["bar"].update(progress.rounds - state["bar"].n)

    def _open(self, progress: "Progress") -> Any:
        shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
        if not (hasattr(shell, "kernel") or (sys.stderr is not None and sys.stderr.isatty())):
            return None
        from tqdm import tqdm

        latest = _latest(progress)
        return tqdm(
            total=progress.last_round,
            initial=progress.rounds,
            unit="round",
            leave=False,
            postfix=latest,
        )

    def finish(self, progress: "Progress") -> None:
        if (bar := progress.memory.get(id(self), {}).get("bar")) is not None:
            bar.close()

    def rounds_to_wait(self, progress: "Progress") -> int:
        return progress.last_round


def all_callbacks(params: Any) -> list[Callback]:
    """Those that some checked parameters ask for."""
    found = [c if isinstance(c, Callback) else AfterRound(c) for c in params["callbacks"] or ()]
    if params["early_stopping_rounds"]:
        found.append(EarlyStopping(params["early_stopping_rounds"]))
    return found + [ProgressBar()] * params["verbose"]


def schedules(callbacks: Sequence[Any] | None) -> list[LearningRate]:
    """The callbacks that change what a round trains."""
    return [callback for callback in callbacks or () if isinstance(callback, LearningRate)]
