"""A fit on a crew, which is driven as a `Trainer` is."""

import time
from dataclasses import replace
from typing import Any

from ..boosting.judging import Judge
from ..inputs.schema import Schema
from ..model import Model
from .crew import Crew
from .member import Job

#: Callbacks, progress bars and interrupts get a turn about this often.
_STRIDE_SECONDS = 2.0
#: A fit that loses a worker so many times in a row, without getting further, gives up.
_MOST_LOSSES = 4


class RemoteTrainer:
    """A fit is deterministic. So if a worker is lost, a new crew repeats the calls made so far."""

    def __init__(self, crew: Crew, schema: Schema, job: Job) -> None:
        self._crew, self._schema, self._stride = crew, schema, 1
        self._calls: list[tuple[Any, ...]] = []
        # These stay with the client.
        own = {name: job.given.get(name) for name in ("callbacks", "n_jobs")}
        given = {name: value for name, value in job.given.items() if name != "callbacks"}
        params, state = self._change("start", replace(job, given=given))
        self.params: dict[str, Any] = params | own
        self.rounds: int = state.rounds
        self.history: list[dict[str, list[float]]] = state.history
        has_sets = bool(self.history)
        self.judge = (
            Judge.of_fit(job.task, params["eval_metric"]) if has_sets else Judge(job.task, [])
        )

    def _call(self, *request: Any) -> Any:
        for losses in range(_MOST_LOSSES + 1):
            try:
                if losses or not self._crew.is_mustered:
                    self._crew.muster(self._schema)
                    for earlier in self._calls:
                        self._crew.call(*earlier)
                return self._crew.call(*request)
            except ConnectionError as error:
                cause = error
                time.sleep(losses)  # for the scheduler to notice, and a nanny to restart it
        raise ConnectionError(f"the fit lost a worker {_MOST_LOSSES + 1} times in a row: {cause}")

    def _change(self, *request: Any) -> Any:
        result = self._call(*request)
        self._calls.append(request)
        return result

    def advance(self, most_rounds: int) -> None:
        rounds, start = min(most_rounds, self._stride), time.monotonic()
        state = self._change("advance", rounds)
        fitting = int(rounds * _STRIDE_SECONDS / max(time.monotonic() - start, 1e-3))
        self.rounds, self._stride = state.rounds, max(1, min(fitting, 8 * self._stride))
        for history, news in zip(self.history, state.history, strict=True):
            for name, scores in news.items():
                history[name] += scores

    def set_learning_rate(self, rate: float) -> None:
        self._change("ask", "set_learning_rate", rate)

    def training_score(self, metric: Any) -> tuple[float, bool]:
        return self._call("ask", "training_score", metric)  # type: ignore[no-any-return]

    def lightness(self) -> tuple[float, int, float]:
        return self._call("ask", "lightness")  # type: ignore[no-any-return]

    def snapshot(self, rounds: int | None = None) -> Model:
        return self._call("ask", "snapshot", rounds)  # type: ignore[no-any-return]
