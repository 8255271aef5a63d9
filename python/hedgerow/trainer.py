"""The state of a fit. Every training loop drives one of these."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, constraints, trace
from .dataset import Dataset
from .intercepts import solve_intercepts
from .metrics import METRICS
from .model import Model
from .objectives import Function, SquaredError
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
        targets = data.targets(labels, schema, task)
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
        params, is_deep = self.params, not 0 < self.params["max_depth"] <= 12
        drops_trees = params["rate_drop"] or params["one_drop"]
        tree_params = self._tree_params(is_weighted=data.weights is not None)
        self._core = _core.Trainer(
            data.bins(schema, params["max_bin"], is_deep and not params["max_leaves"], params["n_jobs"]),
            targets,
            schema.core,
            intercepts,
            tree_params,
            validations,
            (
                data.matrix(schema, "training") if params["tree_method"] == "approx" else None,
                data.matrix(schema, "scoring") if drops_trees else None,
            ),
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
        margins = np.asarray(self._core.margins(self.params["n_jobs"]))
        return margins if self._task.outputs == 1 else margins.reshape(self._task.outputs, -1).T

    def first_cover(self) -> float:
        """The Hessians' sum in the first round's heaviest tree; infinite before that round."""
        return self._core.first_cover()

    def snapshot(self, rounds: int | None = None) -> Model:
        """The model of the first `rounds` rounds, or of all so far. It shares their trees."""
        rounds = self.rounds if rounds is None else rounds
        params = {**self.params, "objective": self._task.objective.name, "n_estimators": rounds}
        params = {n: value for n, value in params.items() if n not in _NOT_IN_MODEL}
        # JSON's keys are text, so a dict with integers among them is kept as a list.
        for name, listed in self._by_position().items():
            if isinstance(params[name], dict) and not all(isinstance(key, str) for key in params[name]):
                params[name] = listed or None
        core = self._core.snapshot(rounds, self._link)
        return Model(core, self._schema, self._task.classes, params, self.history)

    def _run(self, source: Any, most_rounds: int) -> None:
        for losses_by_set in self._core.advance(source, most_rounds, self.params["n_jobs"]):
            self.rounds += 1
            for scores, losses in zip(self.history, losses_by_set, strict=True):
                for name, loss in zip(scores, losses, strict=True):
                    scores[name].append(METRICS[name].finish(loss))

    def _tree_params(self, *, is_weighted: bool) -> str:
        params = {n: value for n, value in self.params.items() if n != "objective"}
        limits = {name: params[name] or None for name in ("max_depth", "max_leaves", "max_delta_step")}
        has_unit_hessians = params["sampling_method"] == "uniform" and not is_weighted
        if has_unit_hessians and type(self._task.objective) is SquaredError and params["min_samples_leaf"] > 1:
            # The Hessians count the rows, which spares a second set of histograms.
            least = max(params["min_child_weight"], params["min_samples_leaf"])
            limits |= {"min_child_weight": least, "min_samples_leaf": 1}
        return json.dumps(params | limits | self._by_position())

    def _by_position(self) -> dict[str, Any]:
        return constraints.by_position(self.params, self._schema.names, len(self._schema.columns))

    def _validation(self, other: Dataset) -> _core.Validation:
        task = self._task
        if not len(other.y.values):
            raise ValueError("a set in eval_set has no rows")

        def losses(y: Any, margin: Any) -> list[Any]:
            each = [METRICS[name].loss(y, task.objective.link(margin)) for name in self._metrics]
            if task.width == 1:
                return each
            return [np.sum(loss, axis=-1, keepdims=True) / task.width for loss in each]

        targets = other.targets(task.encode(other.y), self._schema, task)
        matrix = other.matrix(self._schema, "scoring")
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
