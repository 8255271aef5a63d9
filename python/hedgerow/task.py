"""What a fit predicts: an objective together with the meaning of its labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import trace
from .inputs.labels import Vector
from .objectives import OBJECTIVES, Objective, configured, names_for
from .objectives.custom import FromLoss, Function
from .params import DECLARED, OF_OBJECTIVES

MOST_CLASSES = 10_000
#: The objectives for classes whose predictions are not probabilities, ours and XGBoost's.
WITHOUT_PROBABILITIES = {
    *("function", "loss", "logistic_raw", "hinge"),
    *("binary:logitraw", "binary:hinge", "multi:softmax"),
}


def resolve(given: Mapping[str, Any], default: str) -> Objective:
    """The objective that some checked parameters stand for."""
    objective = given.get("objective", default)
    if isinstance(objective, str):
        objective = configured(objective, given)
    elif not isinstance(objective, Objective):
        objective = Function(objective)
    elif type(objective) in OBJECTIVES.values():
        checked = {
            n: v if v is None else DECLARED[n]["check"](n, v) for n, v in objective.params.items()
        }
        objective = type(objective)(**checked)
    for name in OF_OBJECTIVES.union(objective.params).intersection(given):
        if objective.params.get(name) != given[name]:
            raise ValueError(f"{name} has no effect with the objective {objective!r}; leave it out")
    return objective  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Task:
    objective: Objective
    #: None if labels are numbers.
    classes: NDArray[Any] | None = None
    #: The number of labels of a row that each have their own output.
    width: int = 1

    @cached_property
    def link(self) -> trace.Formula:
        """Traced once, for all the trainers and judges of a fit."""
        return trace.record(lambda _, margin: [self.objective.link(margin)])

    @classmethod
    def regression(cls, given: Mapping[str, Any], y: Vector) -> Self:
        objective = resolve(given, "squared_error")
        if objective.labels == "classes":
            raise ValueError(f"objective={objective.name!r} predicts classes; use Classifier")
        if objective.labels == "relevance":
            raise ValueError(f"objective={objective.name!r} predicts an order; use Ranker")
        return cls._of_numbers(objective, y)

    @classmethod
    def ranking(cls, given: Mapping[str, Any], y: Vector) -> Self:
        objective = resolve(given, "ndcg")
        if objective.labels != "relevance" and not isinstance(objective, Function):
            names = ", ".join(names_for("relevance"))
            raise ValueError(f"objective={objective.name!r} does not rank; choose from {names}")
        return cls._of_numbers(objective, y)

    @classmethod
    def classification(cls, given: Mapping[str, Any], y: Vector) -> Self:
        if y.width > 1:
            return cls._multi_label(resolve(given, "logistic"), y)
        classes = y.classes()
        count = len(classes)
        if not 2 <= count <= MOST_CLASSES:
            raise ValueError(f"y must have 2 to {MOST_CLASSES} classes, got {count} class(es)")
        objective = resolve(given, "logistic" if count == 2 else "softmax")
        is_custom = isinstance(objective, Function | FromLoss)
        if objective.labels not in ("probabilities", "classes") and not is_custom:
            raise ValueError(f"objective={objective.name!r} predicts numbers; use Regressor")
        if (objective.labels == "probabilities" or isinstance(objective, FromLoss)) and count > 2:
            raise ValueError(
                f"objective={objective.name!r} takes two classes, or numbers from 0 to 1, but y "
                f"has {count} classes: {classes}; use 'softmax'"
            )
        return cls(objective, classes)

    @classmethod
    def infer(cls, given: Mapping[str, Any], y: Vector) -> Self:
        """The task that the objective implies."""
        objective = resolve(given, "squared_error")
        is_binary = objective.labels == "probabilities"
        if objective.labels != "classes" and (not is_binary or y.width > 1):
            return cls._of_numbers(objective, y)
        if is_binary and y.values.dtype.kind in "biuf":
            if ((y.values == 0) | (y.values == 1)).all():
                return cls(objective, np.array([0, 1], y.values.dtype))
            if (y.values != np.floor(y.values, dtype=np.float64)).any():
                return cls(objective)
        return cls.classification(given, y)

    @classmethod
    def _of_numbers(cls, objective: Objective, y: Vector) -> Self:
        if objective.labels == "times":
            return cls(objective)
        if y.width > 1 and (objective.outputs > 1 or objective.labels == "relevance"):
            raise ValueError(f"{objective!r} takes one column of y, got {y.width}")
        return cls(objective, None, y.width)

    @classmethod
    def _multi_label(cls, objective: Objective, y: Vector) -> Self:
        if objective.labels != "probabilities":
            raise ValueError(
                f"y has {y.width} columns, which objective={objective.name!r} cannot classify; "
                "pass one column of classes, or use Classifier with objective='logistic'"
            )
        y.require(
            (y.values == 0) | (y.values == 1), "with several columns, each label must be 0 or 1"
        )
        return cls(objective, None, y.width)

    @property
    def outputs(self) -> int:
        """The number of margins for each row."""
        if self.classes is None:
            return self.width * self.objective.outputs
        count = len(self.classes)
        return 1 if count == 2 and self.objective.labels != "classes" else count

    @property
    def meaning(self) -> str:
        """What a row's labels are to its outputs."""
        if self.classes is None:
            return "per_output" if self.width > 1 else "shared"
        return "one_hot" if self.outputs > 1 else "shared"

    def encode(self, y: Vector) -> NDArray[np.float64]:
        """The labels as the core takes them."""
        if y.width != self.width and self.objective.labels != "times":
            raise ValueError(f"y has {y.width} column(s), but {self.width} in training")
        return self.objective.read(y) if self.classes is None else y.positions(self.classes)

    def by_row(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """From the core's order, which is output by output."""
        return values if self.outputs == 1 else values.reshape(self.outputs, -1).T

    def offers(self) -> list[str]:
        """What its predictions can be judged as."""
        objective = self.objective
        if self.meaning == "one_hot":
            offered = ["anything", "class scores", "a score"]
            return offered + ["class probabilities"] * (objective.labels == "classes")
        if objective.labels == "times":
            return ["anything", "a hazard" if objective.name == "cox" else "a time"]
        is_probability = objective.name == "probability_loss" or (
            objective.labels == "probabilities" and objective.name != "logistic_raw"
        )
        offered = ["anything", "a number", "a score"]
        offered += ["a ranking", "one score"] * (self.outputs == 1)
        return offered + ["a probability"] * is_probability
