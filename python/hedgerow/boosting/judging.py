"""Working out some metrics for a task, in the core where it can."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core, metrics, trace
from ..data.rows import Rows
from ..metrics import Metric
from ..objectives.ranking import require_relevance
from ..task import Task


class Judge:
    def __init__(self, task: Task, wanted: Sequence[Any]) -> None:
        self._task = task
        self.metrics: list[Metric] = []
        for metric in (metrics.resolve(item, task.objective) for item in wanted):
            self._check(metric)
            is_taken = any(metric.name == other.name for other in self.metrics)
            self.metrics.append(
                replace(metric, name=f"{metric.name} {len(self.metrics)}") if is_taken else metric
            )
        # Every fit starts with a judge of nothing, which is spared the time of tracing.
        formulas = {
            "means": trace.record(self._losses if wanted else lambda *_: []).for_core(),
            "measures": [metric.measure for metric in self.metrics if metric.measure],
            "link": task.link.for_core(),
        }
        self.core = _core.Metrics(json.dumps(formulas))
        self.calls_functions = any(metric.function for metric in self.metrics)

    @classmethod
    def of_fit(cls, task: Task, wanted: Sequence[Any] | None) -> Self:
        """Of the objective's own metric, unless others are wanted."""
        if not wanted and task.objective.default_metric is None:
            raise ValueError("this objective needs an eval_metric, such as 'rmse' or a function")
        return cls(task, wanted or [task.objective.default_metric])

    def _check(self, metric: Metric) -> None:
        if metric.judges not in (offered := self._task.offers()):
            named = (metrics.resolve(name, self._task.objective) for name in metrics.NAMES[:-1])
            fitting = ", ".join(other.name for other in named if other.judges in offered)
            raise ValueError(
                f"eval_metric={metric.name!r} judges {metric.judges}, which objective="
                f"{self._task.objective.name!r} does not give here; choose from {fitting}"
            )

    def _losses(self, y: Any, margin: Any) -> list[Any]:
        task, prediction = self._task, self._task.objective.link(margin)
        each = [m.loss(y, margin if m.takes_margin else prediction) for m in self.metrics if m.loss]
        if task.outputs == 1 or task.meaning == "one_hot":
            return each
        return [np.sum(loss, axis=-1, keepdims=True) / task.outputs for loss in each]

    def for_rows(
        self, rows: Rows
    ) -> Callable[[list[float], Callable[[], NDArray[Any]]], list[float]]:
        """A function from the core's values, and a way to get the predictions, to the scores."""
        for metric in self.metrics:
            self._check_labels(metric, rows)
        labels = weights = queries = None
        if self.calls_functions:
            # The core takes times as logs or with signs, which a function should not see.
            is_times = self._task.objective.labels == "times"
            own = rows.y.values.astype(float) if is_times else rows.labels
            labels, weights, queries = map(rows.shown, (own, rows.weights, rows.queries))
        constants = [
            rows.mean(m.constant(rows.labels).reshape(rows.labels.shape)) if m.constant else 0.0
            for m in self.metrics
        ]
        gather = rows.gather if self.calls_functions else None  # which would keep the rows alive
        count = sum(metric.loss is not None for metric in self.metrics)

        def scores(values: list[float], predict: Callable[[], NDArray[Any]]) -> list[float]:
            means, measures = iter(values[:count]), iter(values[count:])
            return [
                metric.function(labels, gather(predict()), weights, queries)
                if metric.function and gather
                else metric.finish(next(means if metric.loss else measures) + constant)
                for metric, constant in zip(self.metrics, constants, strict=True)
            ]

        return scores

    def for_margins(
        self, rows: Rows, n_jobs: int | None
    ) -> Callable[[NDArray[np.float64]], list[float]]:
        """A function from the rows' margins, output by output, to the scores."""
        scores, targets, task = self.for_rows(rows), rows.for_core(self._task), self._task
        return lambda margins: scores(
            self.core.of(margins, targets, n_jobs),
            lambda: task.by_row(self.core.scores(margins, task.outputs, n_jobs)),
        )

    def _check_labels(self, metric: Metric, rows: Rows) -> None:
        labels, y = rows.labels, rows.y
        if metric.judges == "a ranking":
            if rows.queries is None:
                raise ValueError(
                    f"eval_metric={metric.name!r} needs a qid for each row that it judges"
                )
            settings = metric.measure["relevance"]
            require_relevance(
                y, labels, is_exponential=settings["kind"] == "ndcg" and settings["is_exponential"]
            )
        elif metric.needs and self._task.meaning != "one_hot":
            counts_pairs = metric.measure == "auc" and rows.queries is not None
            if not counts_pairs:
                y.require(
                    metrics.DOMAINS[metric.needs](labels), f"{metric.name} needs {metric.needs}"
                )
