"""Objectives made from the caller's own code."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import trace
from ..trace import derive
from .base import Objective, Values
from .regression import typical_size

_CORNERS = ("absolute", "minimum", "maximum", "where")
_ACROSS_ROWS_OR_OUTPUTS = ("max", "sum", "argmax", "sort", "cumsum")
# The labels and the margins at which a loss is tried for negative curvature.
_SOME_LABELS = np.array([[0.0], [0.3], [1.0]])
_SOME_MARGINS = np.outer([-1.1, 1.1], 1.5 ** np.arange(-20, 35)).ravel()


class Function(Objective):
    """A plain function `(y, margin) -> (gradient, hessian)`, called on arrays each round."""

    name = "function"

    def __init__(self, function: Callable[[Values, Values], tuple[Values, Values]]) -> None:
        self._function = function

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        return self._function(y, margin)

    def intercept(self, mean: Values) -> Values:
        return 0.0


class FromLoss(Objective):
    """What `from_loss` makes. It holds traced formulas, so it pickles without the caller's code."""

    default_metric = "loss"
    solves_intercept = True

    def __init__(self, loss: trace.Formula, link: trace.Formula) -> None:
        self._loss, self._link = loss, link
        with np.errstate(all="ignore"):
            ends = np.broadcast_to(self.link(np.array([-1e3, -3, 0, 3, 1e3])), 5)
            curves = derive.derivatives(loss, _SOME_LABELS, _SOME_MARGINS)[1]
        self._is_convex = not np.any(curves < 0)
        self._is_linked = link.steps != (("margin", None),)
        is_probability = (
            ends[0] >= 0 and ends[-1] <= 1 and ends[1] < ends[3] and (np.diff(ends) >= 0).all()
        )
        self.name = "probability_loss" if is_probability else "loss"

    def loss(self, y: Values, margin: Values) -> Values:
        return self._loss(y, margin)[0]

    def link(self, margin: Values) -> Values:
        return self._link(None, margin)[0]

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        """Where the curvature is not positive, it is the one whose Newton step is `reach`.

        A loss that is not convex has points of nearly no curvature, so no step may be longer.
        """
        gradient, curve = derive.derivatives(self._loss, y, margin)
        if self._is_linked:
            size = reach = 1.0
        else:
            is_curved = self._is_convex and not self._loss.uses(*_CORNERS)
            size = 1e-100 if is_curved else typical_size(margin - y)
            reach = np.abs(margin - y) + size
        if isinstance(curve, float) and curve == 0:
            # This keeps the Hessians near 1 at any scale, as `reg_lambda` expects.
            return gradient * size, np.abs(gradient) * size / reach
        least = np.abs(gradient) / reach
        return gradient, np.where(curve > (0 if self._is_convex else least), curve, least)


def from_loss(
    loss: Callable[[Any, Any], Any], link: Callable[[Any], Any] | None = None
) -> Objective:
    """The objective that minimises `loss(y, margin)`, a formula in NumPy for each row.

    Its derivatives are worked out for you, and run in the core as a built-in's do. `link(margin)`
    gives the prediction, and is saved with the model.
    """
    formulas = [
        lambda y, margin: [loss(y, margin)],
        lambda _, margin: [link(margin) if link else margin],
    ]
    traced = [trace.record(formula, is_for_core=False) for formula in formulas]
    for formula, what in zip(traced, ("loss", "link"), strict=True):
        if formula.uses(*_ACROSS_ROWS_OR_OUTPUTS):
            trace.refuse(f"a {what} that looks across outputs")
        if not formula.uses("margin"):
            raise ValueError(f"the {what} does not depend on the margin")
    slope = trace.record(lambda y, margin: derive.derivatives(traced[0], y, margin)[:1])
    if not slope.uses("label", "margin"):
        raise ValueError("the loss has the same slope everywhere, so it has no minimum to follow")
    return FromLoss(*traced)
