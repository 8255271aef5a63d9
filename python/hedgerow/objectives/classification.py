"""Losses for classes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .base import LARGEST_EXPONENT, LEAST_HESSIAN, LEAST_SHARE, Objective, Values

if TYPE_CHECKING:
    from ..inputs.labels import Vector


class Logistic(Objective):
    """−y·ln p − (1 − y)·ln(1 − p), where p = 1/(1 + exp(−margin)) and 0 ≤ y ≤ 1."""

    name = "logistic"
    labels = "probabilities"
    default_metric = "logloss"
    has_base_prediction = True

    def loss(self, y: Values, margin: Values) -> Values:
        return np.logaddexp(0, margin) - y * margin

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        p = _sigmoid(margin)
        return p - y, np.maximum(p * (1 - p), LEAST_HESSIAN)

    def link(self, margin: Values) -> Values:
        return _sigmoid(margin)

    def intercept(self, mean: Values) -> Values:
        return np.log(np.maximum(mean, LEAST_SHARE) / np.maximum(1 - mean, LEAST_SHARE))

    def read(self, y: "Vector") -> Values:
        numbers = y.numbers()
        y.require((numbers >= 0) & (numbers <= 1), f"{self.name} needs 0 ≤ y ≤ 1")
        return numbers


def _sigmoid(margin: Values) -> Values:
    return 1 / (1 + np.exp(-margin))


class LogisticRaw(Logistic):
    """The logistic loss, with the margin as the prediction."""

    name = "logistic_raw"
    default_metric = "loss"
    has_base_prediction = False

    def link(self, margin: Values) -> Values:
        return margin


class Exponential(Logistic):
    """AdaBoost's loss: exp(−margin) for a 1 and exp(margin) for a 0. The odds are exp(2·margin)."""

    name = "exponential"

    def loss(self, y: Values, margin: Values) -> Values:
        return self.derivatives(y, margin)[1]

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        rise = np.exp(np.clip(margin, -LARGEST_EXPONENT, LARGEST_EXPONENT))
        as_zero, as_one = (1 - y) * rise, y / rise
        return as_zero - as_one, as_zero + as_one

    def link(self, margin: Values) -> Values:
        return _sigmoid(2 * margin)

    def intercept(self, mean: Values) -> Values:
        return super().intercept(mean) / 2


class _OfSigns(Logistic):
    """A loss of the margin times the label's sign, for labels that are 0 or 1."""

    def read(self, y: "Vector") -> Values:
        numbers = y.numbers()
        y.require((numbers == 0) | (numbers == 1), f"{self.name} needs each y to be 0 or 1")
        return numbers


@dataclass(frozen=True, repr=False)
class Focal(_OfSigns):
    """−(1 − q)^γ·ln q, where q is the true class's probability and γ = `focal_gamma`.

    Far on the wrong side it is not convex, so the Hessian is at least a hundredth of the gradient.
    """

    focal_gamma: float = 2.0
    name = "focal"
    default_metric = "loss"
    solves_intercept = True

    def loss(self, y: Values, margin: Values) -> Values:
        lead = (2 * y - 1) * margin
        return _sigmoid(-lead) ** self.focal_gamma * np.logaddexp(0, -lead)

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        sign, gamma = 2 * y - 1, self.focal_gamma
        odds = np.exp(np.clip(sign * margin, -LARGEST_EXPONENT, LARGEST_EXPONENT))
        wrong = 1 / (1 + odds)
        right, focus = odds * wrong, wrong**gamma
        surprise = -np.log(right)
        pull = focus * (gamma * right * surprise + wrong)
        bend = gamma * surprise * (gamma * right - wrong) + (2 * gamma + 1) * wrong
        return -sign * pull, np.maximum(focus * right * bend, pull / 100)


class Hinge(_OfSigns):
    """max(0, 1 − t·margin) with t = ±1. The Hessian is 1 where that is not zero."""

    name = "hinge"
    default_metric = "error"
    has_base_prediction = False

    def loss(self, y: Values, margin: Values) -> Values:
        return np.maximum(0, 1 - (2 * y - 1) * margin)

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        is_short = np.where((2 * y - 1) * margin < 1, 1.0, 0.0)
        return (1 - 2 * y) * is_short, is_short

    def link(self, margin: Values) -> Values:
        return np.where(margin > 0, 1.0, 0.0)

    def intercept(self, mean: Values) -> Values:
        return np.sign(mean - 0.5)


class Softmax(Objective):
    """−ln p of the true class, where p is proportional to exp(margin).

    As in XGBoost the Hessian is twice the true diagonal, which bounds the full matrix.
    """

    name = "softmax"
    labels = "classes"
    default_metric = "mlogloss"

    def loss(self, y: Values, margin: Values) -> Values:
        gaps = margin - np.max(margin, axis=-1, keepdims=True)
        total = np.sum(np.exp(gaps), axis=-1, keepdims=True)
        return np.log(total) - np.sum(y * gaps, axis=-1, keepdims=True)

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        p = self.link(margin)
        return p - y, np.maximum(2 * p * (1 - p), LEAST_HESSIAN)

    def link(self, margin: Values) -> Values:
        odds = np.exp(margin - np.max(margin, axis=-1, keepdims=True))
        return odds / np.sum(odds, axis=-1, keepdims=True)

    def intercept(self, mean: Values) -> Values:
        return np.log(np.maximum(mean, LEAST_SHARE))


class Gini(Objective):
    """Squared error on one-hot labels, from zero: one unshrunk tree's leaves are class shares."""

    name = "gini"
    labels = "classes"

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        return margin - y, 1.0

    def intercept(self, mean: Values) -> Values:
        return 0.0
