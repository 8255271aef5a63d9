"""The state of a fit. Every training loop drives one of these."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, trace
from .dataset import Dataset
from .intercepts import solve_intercepts
from .metrics import METRICS
from .model import Model
from .objectives import Function
from .params import with_defaults
from .task import Task

# These say how a fit was watched and run, not what it made.
_NOT_IN_MODEL = ("eval_metric", "early_stopping_rounds", "n_jobs")


class Trainer:
    def __init__(
        self, data: Dataset, task: Task, given: Mapping[str, Any], eval_set: Sequence[Dataset] = ()
    ) -> None:
        self._task = task
        self._schema = schema = data.schema(given)
        labels = task.encode(data.y)
        targets = data.targets(labels, schema, task.outputs)
        self.params = with_defaults(given, targets.mean_weight())
        self.rounds = 0

        objective = task.objective
        self._link = trace.of_margin(objective.link)
        if isinstance(objective, Function):
            self._program = None
            self._labels = labels.view()
            self._labels.flags.writeable = False
        else:
            self._program = trace.of_label_and_margin(objective.derivatives)
        del labels  # the core has its own copy, and binning needs the room

        self._metrics = task.metric_names(self.params["eval_metric"]) if eval_set else []
        #: For each validation set, each metric's score after each round.
        self.history: list[dict[str, list[float]]] = [
            {name: [] for name in self._metrics} for _ in eval_set
        ]
        validations = [self._validation(other) for other in eval_set]
        intercepts = task.intercepts(self.params["base_score"], targets)
        if schema.requires_offset and self._program is not None and "base_score" not in given:
            intercepts = solve_intercepts(self._program, targets, intercepts, self.params["n_jobs"])
        self._core = _core.Trainer(
            data.bins(schema, self.params["max_bin"], self.params["n_jobs"]),
            targets,
            schema.core,
            intercepts,
            self._tree_params(),
            validations,
        )

    def step(self, gradients: tuple[Any, Any] | None = None) -> None:
        """Trains one round, on the given `(gradient, hessian)` or else on the objective's."""
        if gradients is None and self._program is not None:
            return self._run(self._program, 1)
        if gradients is None:
            gradients = self._task.objective.derivatives(self._labels, self.margins())
        return self._run(self._check_gradients(gradients), 1)

    def advance(self, most_rounds: int) -> None:
        """Trains between one and `most_rounds` rounds, sparing a call into the core for each."""
        if self._program is None:
            self.step()
        else:
            self._run(self._program, most_rounds)

    def margins(self) -> NDArray[np.float64]:
        """A read-only view of the training rows' margins, which later rounds leave alone."""
        margins = np.asarray(self._core.margins())
        return margins if self._task.outputs == 1 else margins.reshape(self._task.outputs, -1).T

    def first_cover(self) -> float:
        """The Hessians' sum in the first round's heaviest tree; infinite before that round."""
        return self._core.first_cover()

    def snapshot(self, rounds: int | None = None) -> Model:
        """The model of the first `rounds` rounds, or of all so far. It shares their trees."""
        rounds = self.rounds if rounds is None else rounds
        params = {**self.params, "objective": self._task.objective.name, "n_estimators": rounds}
        params = {n: value for n, value in params.items() if n not in _NOT_IN_MODEL}
        core = self._core.snapshot(rounds, self._link)
        return Model(core, self._schema, self._task.classes, params, self.history)

    def _run(self, source: Any, most_rounds: int) -> None:
        for losses_by_set in self._core.advance(source, most_rounds, self.params["n_jobs"]):
            self.rounds += 1
            for scores, losses in zip(self.history, losses_by_set, strict=True):
                for name, loss in zip(scores, losses, strict=True):
                    scores[name].append(METRICS[name].finish(loss))

    def _tree_params(self) -> str:
        params = {n: value for n, value in self.params.items() if n != "objective"}
        limits = {name: params[name] or None for name in ("max_depth", "max_delta_step")}
        return json.dumps(params | limits)

    def _validation(self, other: Dataset) -> _core.Validation:
        task = self._task
        if not len(other.y.values):
            raise ValueError("a set in eval_set has no rows")

        def losses(y: Any, margin: Any) -> list[Any]:
            return [METRICS[name].loss(y, task.objective.link(margin)) for name in self._metrics]

        targets = other.targets(task.encode(other.y), self._schema, task.outputs)
        matrix = other.matrix(self._schema)
        return _core.Validation(matrix, targets, trace.of_label_and_margin(losses))

    def _check_gradients(self, gradients: Any) -> tuple[NDArray[np.float64], ...]:
        if not isinstance(gradients, tuple | list) or len(gradients) != 2:
            found = type(gradients).__name__
            raise TypeError(f"the objective must return (gradient, hessian), got a {found}")
        shape = self.margins().shape
        arrays = [np.require(part, np.float64, ["ALIGNED"]) for part in gradients]
        for name, array in zip(("gradient", "hessian"), arrays, strict=True):
            if array.shape not in (shape, ()):
                raise ValueError(
                    f"the objective's {name} must have shape {shape}, got {array.shape}"
                )
        return tuple(np.broadcast_to(array, shape).reshape(shape[0], -1) for array in arrays)
