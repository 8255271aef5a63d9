"""Losses for numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..trace import by_output, mean_over_rows
from .base import LARGEST_EXPONENT, LEAST_SHARE, Objective, Values

if TYPE_CHECKING:
    from ..inputs.labels import Vector


# Beyond these, true Hessians are under 0.02: too light for any split, or wild as Newton steps.
_WIDE_SLOPES = 4
_LARGE_LABEL = 10


def typical_size(residual: Values) -> Values:
    """A scale for the residuals that outliers barely move: the square of their mean root."""
    return np.maximum(np.square(mean_over_rows(np.sqrt(np.abs(residual)))), 1e-100)


def _some(y: Values) -> Values:
    """Enough labels to judge their scale by."""
    return y[:: len(y) // 4096 + 1]


def _quantiles(y: Values, weights: Values, offsets: Values, alphas: Sequence[float]) -> list[float]:
    """For each column of `y`, the value that minimises each alpha's pinball loss."""
    y = y.reshape(len(y), -1)
    residuals = y if offsets is None else y - offsets
    found = []
    for output in range(max(len(alphas), residuals.shape[1])):
        values, alpha = residuals[:, output % residuals.shape[1]], alphas[output % len(alphas)]
        if weights is None:
            found.append(float(np.quantile(values, alpha, method="inverted_cdf")))
        else:
            order = np.flatnonzero(weights)[np.argsort(values[weights > 0])]
            reached = np.cumsum(weights[order])
            found.append(float(values[order[np.searchsorted(reached, alpha * reached[-1])]]))
    return found


class SquaredError(Objective):
    """½(y − margin)². The ½ makes the Hessian 1, as in XGBoost."""

    name = "squared_error"
    default_metric = "rmse"

    def loss(self, y: Values, margin: Values) -> Values:
        return np.square(margin - y) / 2

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        return margin - y, 1.0


class SquaredLogError(Objective):
    """½(ln(1 + margin) − ln(1 + y))². As in XGBoost, the Hessian is kept above 1e-6."""

    name = "squared_log_error"
    default_metric = "rmsle"
    solves_intercept = True

    def loss(self, y: Values, margin: Values) -> Values:
        return np.square(np.log(self._above_zero(margin) / (1 + y))) / 2

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        inverse = 1 / self._above_zero(margin)
        gap = -np.log(inverse * (1 + y))
        return gap * inverse, np.maximum((1 - gap) * inverse * inverse, 1e-6)

    def for_labels(self, y: Values) -> Objective:
        positive = _some(y)[_some(y) > 0]
        typical = 1 + float(np.median(positive)) if len(positive) else 1
        return (
            _LargeLogError(typical)
            if typical > _LARGE_LABEL and type(self) is SquaredLogError
            else self
        )

    def intercept(self, mean: Values) -> Values:
        return 0.0

    def read(self, y: "Vector") -> Values:
        y.require((numbers := y.numbers()) > -1, f"{self.name} needs y > -1")
        return numbers

    def _above_zero(self, margin: Values) -> Values:
        return np.maximum(1 + margin, 1e-6)


@dataclass(frozen=True, repr=False)
class _LargeLogError(SquaredLogError):
    """The same loss, scaled to Hessians of about 1, with steps that cannot overshoot −1."""

    typical: float

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        shifted = self._above_zero(margin)
        gap, ratio = np.log(shifted / (1 + y)), self.typical / shifted
        return gap * ratio * self.typical, (1 + np.abs(gap)) * ratio * ratio


@dataclass(frozen=True, repr=False)
class Huber(Objective):
    """The pseudo-Huber loss δ²(√(1 + r²/δ²) − 1), with r = margin − y and δ = `huber_slope`."""

    huber_slope: float = 1.0
    name = "huber"
    default_metric = "mphe"
    solves_intercept = True

    def loss(self, y: Values, margin: Values) -> Values:
        return np.square(margin - y) / (1 + self._stretch(y, margin))

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        inverse = 1 / self._stretch(y, margin)
        return (margin - y) * inverse, inverse * inverse * inverse

    def for_labels(self, y: Values) -> Objective:
        gaps = np.abs(_some(y) - np.median(_some(y), axis=0))
        is_wide = gaps.any() and np.median(gaps[gaps > 0]) > _WIDE_SLOPES * self.huber_slope
        return _WideHuber(self.huber_slope) if is_wide and type(self) is Huber else self

    def _stretch(self, y: Values, margin: Values) -> Values:
        return np.sqrt(1 + np.square((margin - y) * (1 / self.huber_slope)))


class _WideHuber(Huber):
    """Each round minimises the quadratic that touches the loss from above, scaled to Hessians of
    about 1.
    """

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        scale = np.maximum(typical_size(margin - y) / self.huber_slope, 1)
        hessian = scale / self._stretch(y, margin)
        return (margin - y) * hessian, hessian


class AbsoluteError(Objective):
    """|r|, smoothed within S, the typical size of r = margin − y in that round.

    Each round minimises the quadratic that touches S·√(S² + r²) from above, as XGBoost 3.4 does.
    """

    name = "absolute_error"
    default_metric = "mae"

    def loss(self, y: Values, margin: Values) -> Values:
        return np.abs(margin - y)

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        size = typical_size(residual := margin - y)
        hessian = size / np.hypot(size, residual)
        return residual * hessian, hessian

    def fit_intercepts(self, y: Values, weights: Values, offsets: Values) -> list[float]:
        return _quantiles(y, weights, offsets, [0.5])


class _AtLevels(Objective):
    """A loss with an output for each of some levels. Predictions are sorted, so never cross."""

    @property
    def alphas(self) -> list[float]:
        return list(map(float, np.ravel(*self.params.values())))

    @property
    def outputs(self) -> int:
        return len(self.alphas)

    def link(self, margin: Values) -> Values:
        return margin if self.outputs == 1 else np.sort(margin, axis=-1)

    def _asymmetry(self, y: Values, margin: Values) -> Values:
        alpha = by_output(self.alphas, margin)
        return np.where(margin < y, alpha, 1 - alpha)


@dataclass(frozen=True, repr=False)
class Quantile(_AtLevels):
    """The pinball loss, smoothed within 0.04·S and scaled by S, as in XGBoost 3.4."""

    quantile_alpha: float | Sequence[float] = 0.5
    name = "quantile"
    default_metric = "quantile"

    def loss(self, y: Values, margin: Values) -> Values:
        return self._asymmetry(y, margin) * np.abs(margin - y)

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        size = typical_size(residual := margin - y)
        side = np.tanh(x := residual / (0.04 * size))
        gradient = (side + (1 - 2 * by_output(self.alphas, margin))) * (size / 2)
        return gradient, 12.5 * np.maximum(np.where(x == 0, 1, side / np.where(x == 0, 1, x)), 3e-4)

    def fit_intercepts(self, y: Values, weights: Values, offsets: Values) -> list[float]:
        return _quantiles(y, weights, offsets, self.alphas)


@dataclass(frozen=True, repr=False)
class Expectile(_AtLevels):
    """½r², times α where the margin is too low and 1 − α elsewhere."""

    expectile_alpha: float | Sequence[float] = 0.5
    name = "expectile"
    default_metric = "expectile"
    solves_intercept = True

    def loss(self, y: Values, margin: Values) -> Values:
        return self._asymmetry(y, margin) * np.square(margin - y) / 2

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        hessian = self._asymmetry(y, margin)
        return hessian * (margin - y), hessian


class _LogLink(Objective):
    """The prediction is exp(margin)."""

    has_base_prediction = True

    def link(self, margin: Values) -> Values:
        return np.exp(margin)

    def intercept(self, mean: Values) -> Values:
        return np.log(np.where(mean > 0, mean, LEAST_SHARE))

    def read(self, y: "Vector") -> Values:
        y.require((numbers := y.numbers()) >= 0, f"{self.name} needs y ≥ 0")
        return numbers

    def _power(self, margin: Values, exponent: float) -> Values:
        return np.exp(np.minimum(exponent * margin, LARGEST_EXPONENT))


@dataclass(frozen=True, repr=False)
class Poisson(_LogLink):
    """p − y·ln p. As in XGBoost the Hessian is p·exp(`max_delta_step`): a bound over a step."""

    max_delta_step: float = 0.7
    name = "poisson"
    default_metric = "poisson-nloglik"

    def loss(self, y: Values, margin: Values) -> Values:
        return np.exp(margin) - y * margin

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        p = self._power(margin, 1)
        return p - y, p * float(np.exp(min(self.max_delta_step, LARGEST_EXPONENT)))


class Gamma(_LogLink):
    """y/p + ln p."""

    name = "gamma"
    default_metric = "gamma-deviance"

    def loss(self, y: Values, margin: Values) -> Values:
        return y * np.exp(-margin) + margin

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        ratio = y * self._power(margin, -1)
        return 1 - ratio, ratio

    def read(self, y: "Vector") -> Values:
        y.require((numbers := y.numbers()) > 0, "gamma needs y > 0")
        return numbers


@dataclass(frozen=True, repr=False)
class Tweedie(_LogLink):
    """p^(2 − ρ)/(2 − ρ) − y·p^(1 − ρ)/(1 − ρ), with ρ = `tweedie_variance_power`."""

    tweedie_variance_power: float = 1.5
    name = "tweedie"
    default_metric = "tweedie-nloglik"

    def loss(self, y: Values, margin: Values) -> Values:
        rho = self.tweedie_variance_power
        gain = margin if rho == 1 else np.exp((1 - rho) * margin) / (1 - rho)
        return np.exp((2 - rho) * margin) / (2 - rho) - y * gain

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        rho = self.tweedie_variance_power
        observed, expected = y * self._power(margin, 1 - rho), self._power(margin, 2 - rho)
        return expected - observed, (rho - 1) * observed + (2 - rho) * expected
