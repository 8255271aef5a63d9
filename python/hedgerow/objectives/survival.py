"""Losses for times to an event, some of them censored."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..trace import column
from .base import LEAST_HESSIAN, Listwise, Objective, Values

if TYPE_CHECKING:
    from ..inputs.labels import Vector


class Cox(Listwise):
    """Proportional hazards. It predicts a hazard ratio.

    `y` has the columns time and event, or is one column in which a censored time is negative.
    """

    name = "cox"
    labels = "times"
    default_metric = "cox-nloglik"
    has_base_prediction = True

    def for_core(self) -> Any:
        return "cox"

    def link(self, margin: Values) -> Values:
        return np.exp(margin)

    def intercept(self, mean: Values) -> Values:
        return np.log(mean)

    def read(self, y: "Vector") -> Values:
        if not ((times := self._signed_times(y)) > 0).any():
            raise ValueError("cox needs an event, but every time in y is censored")
        return times

    def _signed_times(self, y: "Vector") -> Values:
        numbers = y.numbers()
        if y.width == 1:
            y.require(
                numbers != 0, "a time cannot be 0, since its sign says whether it is censored"
            )
            return numbers
        _require_two_columns(y, "time and event")
        time, event = numbers.T
        is_good = np.column_stack([time >= 0, (event == 0) | (event == 1)])
        y.require(is_good, "cox needs a time of 0 or more, and an event that is 0 or 1")
        return np.maximum(time, np.finfo(float).tiny) * (2 * event - 1)


def _require_two_columns(y: "Vector", meaning: str) -> None:
    if y.width != 2:
        raise ValueError(f"y must have one column, or two for {meaning}; it has {y.width}")


class _Point(NamedTuple):
    """A distribution at one value."""

    pdf: Values
    cdf: Values
    survival: Values
    #: The first two derivatives of −ln pdf.
    slope: Values
    curve: Values


# Survival/pdf of the normal distribution is t times this polynomial in 2t − 1, with t = 4/(4 + z).
# It interpolates at Chebyshev points, and is within 4e-12.
_MILLS = (
    *(4.134478163746462e-08, -3.254477850057649e-07, -2.164967672395868e-07),
    *(3.215845357280202e-06, 3.0285032300008205e-07, -2.1590214134368164e-05),
    *(-1.1237880316936828e-06, 0.00014459561988295112, 8.35404545484661e-05),
    *(-0.0010218988031944697, -0.0021805706068513003, 0.004725102492765327),
    *(0.03784794035115497, 0.11688524147414059, 0.2426023887216664),
    *(0.38094272768994997, 0.47330476582712033),
)


def _symmetric(z: Values, pdf: Values, tail: Values, slope: Values, curve: Values) -> _Point:
    return _Point(
        pdf, np.where(z < 0, tail, 1 - tail), np.where(z < 0, 1 - tail, tail), slope, curve
    )


def _normal(z: Values) -> _Point:
    pdf, t = np.exp(-0.5 * z * z) * (1 / math.sqrt(2 * math.pi)), 4 / (4 + np.abs(z))
    ratio = t * reduce(lambda total, coefficient: total * (2 * t - 1) + coefficient, _MILLS)
    return _symmetric(z, pdf, pdf * ratio, z, 1.0)


def _logistic(z: Values) -> _Point:
    odds = np.exp(-np.abs(z))
    pdf = (tail := odds / (1 + odds)) * (1 - tail)
    return _symmetric(z, pdf, tail, np.sign(z) * (1 - 2 * tail), 2 * pdf)


def _extreme(z: Values) -> _Point:
    survival = np.exp(-(hazard := np.exp(z)))
    return _Point(hazard * survival, -np.expm1(-hazard), survival, hazard - 1, hazard)


# Each with the z up to which its upper tail has digits, and the range where it is a normal float.
DISTRIBUTIONS: dict[str, tuple[Callable[[Values], _Point], float, tuple[float, float]]] = {
    "normal": (_normal, 20.0, (-25.0, 25.0)),
    "logistic": (_logistic, 20.0, (-300.0, 300.0)),
    "extreme": (_extreme, 5.0, (-300.0, 5.7)),
}
_LARGEST_DERIVATIVE = 15.0
_LEAST_LIKELIHOOD = 1e-12


@dataclass(frozen=True, repr=False)
class AFT(Objective):
    """Accelerated failure time: ln time = margin + scale·z. It predicts a time.

    `y` has each time's lower and upper bound, which may be 0 and ∞, or is one column of times.
    """

    aft_loss_distribution: str = "normal"
    aft_loss_distribution_scale: float = 1.0
    name = "aft"
    labels = "times"
    default_metric = "aft-nloglik"
    solves_intercept = True
    has_base_prediction = True

    def loss(self, y: Values, margin: Values) -> Values:
        lower, _, chance, is_exact = self._bounds(y, margin)
        # The floor comes before the unit of time, which would otherwise decide where it bites.
        unit = np.where(is_exact, column(y, 0) + math.log(self.aft_loss_distribution_scale), 0)
        return unit - np.log(np.maximum(np.where(is_exact, lower.pdf, chance), _LEAST_LIKELIHOOD))

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        """As in XGBoost, both are at most 15 in size."""
        lower, upper, chance, is_exact = self._bounds(y, margin)
        inverse, scale = 1 / np.where(is_exact, 1, chance), self.aft_loss_distribution_scale
        g = np.where(is_exact, -lower.slope, (upper.pdf - lower.pdf) * inverse)
        bend = (upper.pdf * upper.slope - lower.pdf * lower.slope) * inverse
        h = np.where(is_exact, lower.curve, g * g + bend)
        g = np.clip(g * (1 / scale), -_LARGEST_DERIVATIVE, _LARGEST_DERIVATIVE)
        return g, np.clip(h * (1 / scale**2), LEAST_HESSIAN, _LARGEST_DERIVATIVE)

    def _bounds(self, y: Values, margin: Values) -> tuple[_Point, _Point, Values, Values]:
        """The distribution at each bound, the chance between them, and whether they are one."""
        at, reach, extent = DISTRIBUTIONS[self.aft_loss_distribution]
        least, most, scale = column(y, 0), column(y, 1), self.aft_loss_distribution_scale
        margin = np.clip(margin, least - reach * scale, most + 20 * scale)
        z = [np.clip((bound - margin) * (1 / scale), *extent) for bound in (least, most)]
        return *self._between(at, *z), most - least < 1e-7 * scale

    def _between(
        self, at: Callable[[Values], _Point], low: Values, high: Values
    ) -> tuple[_Point, _Point, Values]:
        lower, upper = at(low), at(high)
        return (
            lower,
            upper,
            np.where(low > 0, lower.survival - upper.survival, upper.cdf - lower.cdf),
        )

    def for_labels(self, y: Values) -> Objective:
        has_no_intervals = ((y[:, 0] == y[:, 1]) | (y[:, 1] == np.inf)).all()
        return _RightCensored(**self.params) if has_no_intervals and type(self) is AFT else self

    def link(self, margin: Values) -> Values:
        return np.exp(margin)

    def intercept(self, mean: Values) -> Values:
        return np.log(mean)

    def fit_intercepts(self, y: Values, weights: Values, offsets: Values) -> list[float]:
        return [float(np.median(y[np.isfinite(y)])) if np.isfinite(y).any() else 0.0]

    def read(self, y: "Vector") -> Values:
        """The logs of the bounds."""
        if y.width > 1:
            _require_two_columns(y, "lower and upper bounds")
        is_open = y.values == np.inf
        numbers = (
            replace(y, values=np.where(is_open, 1, y.values)) if is_open.any() else y
        ).numbers()
        lower, upper = np.broadcast_to(
            np.where(is_open, np.inf, numbers).reshape(len(numbers), -1).T, (2, len(numbers))
        )
        by_bound = [(lower >= 0) & (lower < np.inf), (upper >= lower) & (upper > 0)]
        is_good = np.column_stack(by_bound) if y.width > 1 else by_bound[0] & by_bound[1]
        y.require(is_good, "aft needs bounds with 0 ≤ lower ≤ upper, upper > 0 and lower < ∞")
        with np.errstate(divide="ignore"):
            return np.log(np.column_stack([lower, upper]))


class _RightCensored(AFT):
    """Where each time is exact or has no upper bound, which halves the work."""

    def _between(
        self, at: Callable[[Values], _Point], low: Values, high: Values
    ) -> tuple[_Point, _Point, Values]:
        return (lower := at(low)), _Point(0.0, 1.0, 0.0, 0.0, 0.0), lower.survival
