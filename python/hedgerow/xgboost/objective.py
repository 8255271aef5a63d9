"""A caller's own objective, as a class."""

from abc import ABC, abstractmethod
from typing import Any


class Objective(ABC):
    @abstractmethod
    def __call__(self, iteration: int, y_pred: Any, dtrain: Any) -> tuple[Any, Any]:
        """The gradient and the Hessian at the margins `y_pred`."""


class TreeObjective(Objective):
    def split_grad(self, iteration: int, grad: Any, hess: Any) -> tuple[Any, Any] | None:
        """Must return None: splits and leaves cannot have different gradients."""
        return None
