"""Fitting the intercepts when rows have offsets, for which there is no formula."""

import numpy as np

from . import _core

_MOST_STEPS = 200


def solve_intercepts(
    derivatives: _core.Program, targets: _core.Targets, start: list[float], n_jobs: int | None
) -> list[float]:
    """The intercepts at which the mean gradient is zero, by Newton's method.

    Far from them a Hessian can be tiny, so a step is kept within a radius, which grows while
    steps go on in the same direction and halves when they turn back.
    """
    intercepts = np.array(start)
    radius, last = np.ones_like(intercepts), np.zeros_like(intercepts)
    for _ in range(_MOST_STEPS):
        means = targets.mean_results(derivatives, intercepts.tolist(), n_jobs)
        gradient, hessian = np.reshape(means, (2, -1))
        newton = -gradient / np.maximum(hessian, 1e-200)
        radius = np.where(newton * last < 0, np.abs(last) / 2, 1.5 * radius)
        step = np.clip(newton, -radius, radius)
        if (np.abs(newton) <= 1e-12 * np.abs(intercepts)).all() or not step.any():
            break
        intercepts, last = intercepts + step, step
    return list(map(float, intercepts))
