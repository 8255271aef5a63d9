"""What a fit predicts: an objective together with the meaning of its labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .inputs.labels import Vector
from .objectives import OBJECTIVES, Objective
from .objectives.custom import FromLoss, Function
from .params import DECLARED, OF_OBJECTIVES

if TYPE_CHECKING:
    from .data.rows import Rows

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
        own = getattr(OBJECTIVES[objective], "__dataclass_fields__", ())
        objective = OBJECTIVES[objective](**{name: given[name] for name in own if name in given})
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

    @classmethod
    def regression(cls, given: Mapping[str, Any], y: Vector) -> Self:
        objective = resolve(given, "squared_error")
        if objective.labels in ("classes", "relevance"):
            what, other = (
                ("classes", "Classifier")
                if objective.labels == "classes"
                else ("an order", "Ranker")
            )
            raise ValueError(f"objective={objective.name!r} predicts {what}; use {other}")
        return cls._of_numbers(objective, y)

    @classmethod
    def ranking(cls, given: Mapping[str, Any], y: Vector) -> Self:
        objective = resolve(given, "ndcg")
        if objective.labels != "relevance" and not isinstance(objective, Function):
            raise ValueError(
                f"objective={objective.name!r} does not rank; choose from ndcg, map, pairwise"
            )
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
        if objective.labels not in ("probabilities", "classes") and not isinstance(
            objective, Function | FromLoss
        ):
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
                f"y has {y.width} columns, which objective={objective.name!r} cannot classify"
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
            return ["anything", "class scores", "a score"] + ["class probabilities"] * (
                objective.labels == "classes"
            )
        if objective.labels == "times":
            return ["anything", "a hazard" if objective.name == "cox" else "a time"]
        is_probability = objective.name == "probability_loss" or (
            objective.labels == "probabilities" and objective.name != "logistic_raw"
        )
        offered = ["anything", "a number", "a score"] + ["a ranking", "one score"] * (
            self.outputs == 1
        )
        return offered + ["a probability"] * is_probability

    def class_weights(self, given: Mapping[str, Any], rows: "Rows") -> list[float] | None:
        """Each class's weight, by `class_weight` and `scale_pos_weight`; None without either."""
        chosen, scale = given.get("class_weight"), given.get("scale_pos_weight", 1.0)
        if chosen is None and scale == 1:
            return None
        if self.classes is None or (scale != 1 and len(self.classes) > 2):
            name, count = ("class_weight", "") if scale == 1 else ("scale_pos_weight", "two ")
            raise ValueError(f"{name} needs one column of {count}classes; use sample_weight")
        classes = self.classes.tolist()
        if chosen == "balanced":
            totals = rows.class_totals(len(classes))
            chosen = np.divide(
                totals.sum() / np.count_nonzero(totals),
                totals,
                np.ones(len(classes)),
                where=totals > 0,
            ).tolist()
        elif isinstance(chosen, dict):
            if unknown := [label for label in chosen if label not in classes]:
                raise ValueError(f"class_weight has {unknown[0]!r}, but the classes are {classes}")
            chosen = [chosen.get(label, 1.0) for label in classes]
        chosen = list(chosen or [1.0] * len(classes))
        if len(chosen) != len(classes):
            raise ValueError(
                f"class_weight has {len(chosen)} weights, but there are {len(classes)} classes"
            )
        return [chosen[0], chosen[1] * scale, *chosen[2:]]
