"""What a fit predicts: an objective together with the meaning of its labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _core, trace
from .inputs.labels import Vector
from .metrics import METRICS
from .objectives import Function, Objective, resolve

_MOST_CLASSES = 10_000


@dataclass(frozen=True)
class Task:
    objective: Objective
    #: None if labels are numbers.
    classes: NDArray[Any] | None
    #: The number of columns in `y`.
    width: int = 1

    @classmethod
    def regression(cls, objective: Any, y: Vector) -> Self:
        resolved = resolve(objective or "squared_error")
        if resolved.labels == "classes":
            raise ValueError(f"objective={resolved.name!r} predicts classes; use Classifier")
        return cls(resolved, None, y.width)

    @classmethod
    def classification(cls, objective: Any, y: Vector) -> Self:
        if y.width > 1:
            return cls._multi_label(resolve(objective or "logistic"), y)
        classes = y.classes()
        count = len(classes)
        if not 2 <= count <= _MOST_CLASSES:
            raise ValueError(f"y must have 2 to {_MOST_CLASSES} classes, got {count} class(es)")
        resolved = resolve(objective or ("logistic" if count == 2 else "softmax"))
        if resolved.labels == "numbers" and not isinstance(resolved, Function):
            raise ValueError(f"objective={resolved.name!r} predicts numbers; use Regressor")
        if resolved.labels == "probabilities" and count > 2:
            raise ValueError(
                f"objective={resolved.name!r} takes two classes, or numbers from 0 to 1, but y "
                f"has {count} classes: {classes}; use 'softmax'"
            )
        return cls(resolved, classes)

    @classmethod
    def _multi_label(cls, objective: Objective, y: Vector) -> Self:
        if objective.labels != "probabilities":
            raise ValueError(f"y has {y.width} columns, which objective={objective.name!r} cannot classify")
        y.require((y.values == 0) | (y.values == 1), "with several columns, each label must be 0 or 1")
        return cls(objective, None, y.width)

    @classmethod
    def infer(cls, objective: Any, y: Vector) -> Self:
        """The task that the objective implies."""
        resolved = resolve(objective or "squared_error")
        if resolved.labels == "numbers" or (resolved.labels == "probabilities" and y.width > 1):
            return cls(resolved, None, y.width)
        if resolved.labels == "probabilities" and y.values.dtype.kind in "biuf":
            if ((y.values == 0) | (y.values == 1)).all():
                return cls(resolved, np.array([0, 1], y.values.dtype))
            if (y.values != np.floor(y.values, dtype=np.float64)).any():
                return cls(resolved, None)
        return cls.classification(resolved, y)

    @property
    def outputs(self) -> int:
        """The number of margins for each row."""
        if self.classes is None:
            return self.width
        return 1 if len(self.classes) == 2 and self.objective.labels != "classes" else len(self.classes)

    @property
    def meaning(self) -> str:
        """What a row's labels are to its outputs."""
        if self.classes is None:
            return "per_output" if self.width > 1 else "shared"
        return "one_hot" if self.outputs > 1 else "shared"

    def encode(self, y: Vector) -> NDArray[np.float64]:
        """The labels as the core takes them."""
        if y.width != self.width:
            raise ValueError(f"y has {y.width} column(s), but {self.width} in training")
        if self.classes is not None:
            return y.positions(self.classes)
        numbers = y.numbers()
        if self.objective.labels == "probabilities":
            y.require((numbers >= 0) & (numbers <= 1), f"{self.objective.name} needs 0 ≤ y ≤ 1")
        return numbers

    def intercepts(
        self, base_score: float | list[float] | None, targets: _core.Targets
    ) -> list[float]:
        to_margins = trace.of_margin(self.objective.intercept).apply
        if base_score is None:
            return to_margins(targets.means())
        scores = base_score if isinstance(base_score, list) else [base_score] * self.outputs
        if len(scores) != self.outputs:
            raise ValueError(f"base_score must have {self.outputs} value(s), got {base_score}")
        if self.objective.labels != "probabilities":
            return scores
        if not all(0 < score < 1 for score in scores):
            raise ValueError(f"base_score must be a probability in (0, 1), got {base_score}")
        return to_margins(scores)

    def metric_names(self, given: list[str] | None) -> list[str]:
        """The metrics to report, checked against what this task predicts."""
        if self.meaning == "one_hot":
            offered = ["class scores"] + ["class probabilities"] * (
                self.objective.labels == "classes"
            )
        else:
            offered = ["a number"] + ["a probability"] * (self.objective.labels == "probabilities")
        fitting = [name for name, metric in METRICS.items() if metric.judges in offered]
        for name in given or ():
            if name not in fitting:
                raise ValueError(
                    f"eval_metric={name!r} judges {METRICS[name].judges}, which objective="
                    f"{self.objective.name!r} does not give here; choose from {', '.join(fitting)}"
                )
        if given:
            return given
        if self.objective.default_metric is None:
            raise ValueError(f"this objective needs an eval_metric, from {', '.join(fitting)}")
        return [self.objective.default_metric]
