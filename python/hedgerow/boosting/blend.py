"""Several fits to the same rows, whose margins are summed with weights."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..data.dataset import Dataset
from ..data.rows import Rows
from ..inputs.schema import Schema
from ..model import Model
from ..params import with_defaults
from ..task import Task
from .judging import Judge
from .side_by_side import side_by_side
from .trainer import Trainer

# So many rounds pass between calls of Python, unless a round is judged.
_STRIDE = 50


class Blend:
    """It is driven as a `Trainer` is. A round adds the trees of each member that has not ended."""

    def __init__(
        self,
        data: Dataset,
        task: Task,
        given: Mapping[str, Any],
        is_training: NDArray[np.bool_] | None = None,
    ) -> None:
        self._task, self._weights = task, [member["weight"] for member in given["blend"]]
        shared = {name: value for name, value in given.items() if name != "blend"}
        self._members = [
            Trainer(data, task, shared | _settings(member), is_training=is_training)
            for member in given["blend"]
        ]
        first = self._members[0]
        self._rows, self._starts = first.training_rows(), first.snapshot(0)._core.intercepts()
        usual = with_defaults({**given, **task.objective.params}, self._rows.mean_weight())
        self._own = {n: usual[n] for n in ("blend", "n_estimators", *_settings(given["blend"][0]))}
        self.params = first.params | self._own
        self.rounds = 0
        self.history: list[dict[str, list[float]]] = []
        self.judge = Judge(task, [])
        self._scorers: list[Callable[[], list[float]]] = []

    def watch(self, other: Dataset | NDArray[np.uint32]) -> None:
        if not self._scorers:
            self.judge = Judge.of_fit(self._task, self.params["eval_metric"])
        rows, *_ = [member.follow(other) for member in self._members]
        self._scorers.append(self._scorer(self.judge, rows, len(self._scorers)))
        self.history.append({metric.name: [] for metric in self.judge.metrics})

    def _scorer(self, judge: Judge, rows: Rows, number: int | None) -> Callable[[], list[float]]:
        score = judge.for_margins(rows, self.params["n_jobs"])
        start = rows.starts(self._starts)
        return lambda: score(
            blended(start, [member.margins_of(number) for member in self._members], self._weights)
        )

    def advance(self, most_rounds: int) -> None:
        self.rounds += 1 if self._scorers else min(most_rounds, _STRIDE)
        goals = {m: min(self.rounds, m.params["n_estimators"]) for m in self._members}
        side_by_side({m: goal for m, goal in goals.items() if m.rounds < goal})
        for history, scorer in zip(self.history, self._scorers, strict=True):
            for scores, score in zip(history.values(), scorer(), strict=True):
                scores.append(score)

    def training_score(self, metric: Any) -> tuple[float, bool]:
        judge = Judge.of_fit(self._task, metric and [metric])
        return self._scorer(judge, self._rows, None)()[0], judge.metrics[0].maximize

    def set_learning_rate(self, rate: float) -> None:
        for member in self._members:
            member.set_learning_rate(rate)

    def lightness(self) -> tuple[float, int, float]:
        return self._members[0].lightness()

    def snapshot(self, rounds: int | None = None) -> Model:
        rounds = self.rounds if rounds is None else rounds
        models = [member.snapshot(min(rounds, member.rounds)) for member in self._members]
        core = _core.Model.blend([(m._core, w) for m, w in zip(models, self._weights, strict=True)])
        first = models[0]
        params = first.params | self._own | {"n_estimators": core.rounds()}
        notes = {name: note for name, note in first._notes.items() if name != "tree_weights"}
        schema = Schema.from_core(core.schema())
        return Model(core, schema, first.classes, params, self.history, notes)


def _settings(member: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in member.items() if name != "weight"}


def blended(
    start: NDArray[np.float64], margins: list[NDArray[np.float64]], weights: list[float]
) -> NDArray[np.float64]:
    """The start, plus the weighted sum of what each member's trees add to it."""
    return sum((w * (own - start) for own, w in zip(margins, weights, strict=True) if w), start)


def trainer_for(
    data: Dataset, task: Task, given: Mapping[str, Any], is_training: NDArray[np.bool_] | None
) -> Trainer | Blend:
    kind = Blend if "blend" in given else Trainer
    return kind(data, task, given, is_training=is_training)
