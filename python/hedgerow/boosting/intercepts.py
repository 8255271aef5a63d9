"""The constant margins that a fit starts from."""

from typing import Any

import numpy as np

from .. import _core, trace
from ..data.rows import Rows
from ..objectives.base import Listwise, Objective
from ..objectives.custom import FromLoss
from ..task import Task
from .gradients import Source

_MOST_STEPS = 400
_BLIND = Objective.fit_intercepts, Listwise.fit_intercepts


def intercepts(
    task: Task,
    rows: Rows,
    targets: _core.Targets,
    source: Source,
    base_score: Any,
    n_jobs: int | None,
) -> list[float]:
    objective = task.objective
    if base_score is not None:
        return _from_base_score(task, base_score)
    # Labels travel between processes only if the objective looks at them.
    looks = type(objective).fit_intercepts not in _BLIND
    parts = rows.labels, rows.weights, rows.offsets
    fitted = objective.fit_intercepts(*(map(rows.gather, parts) if looks else parts))
    start = fitted or trace.of_margin(objective.intercept).apply(targets.means())
    if isinstance(objective, FromLoss):
        start = _or_zero(trace.record(lambda y, m: [objective.loss(y, m)]), targets, start, n_jobs)
    is_guess = objective.solves_intercept or (rows.offsets is not None and not fitted)
    if is_guess and isinstance(source, _core.Program):
        return _solve(source, targets, start, n_jobs)
    return start


def _from_base_score(task: Task, base_score: Any) -> list[float]:
    objective = task.objective
    scores = base_score if isinstance(base_score, list) else [base_score] * task.outputs
    if len(scores) != task.outputs:
        raise ValueError(f"base_score must have {task.outputs} value(s), got {base_score}")
    if not objective.has_base_prediction:
        return scores
    is_probability = objective.labels == "probabilities"
    if not all(0 < score < (1 if is_probability else np.inf) for score in scores):
        what = "a probability in (0, 1)" if is_probability else "a prediction above 0"
        raise ValueError(f"base_score must be {what}, got {base_score}")
    return trace.of_margin(objective.intercept).apply(scores)


def _or_zero(
    loss: trace.Formula, targets: _core.Targets, means: list[float], n_jobs: int | None
) -> list[float]:
    """The labels' means where their loss is below that of zero. Margins may be on either scale."""
    at_means, at_zero = (
        np.array(targets.mean_results(loss.program(), start, n_jobs))
        for start in (means, [0.0] * len(means))
    )
    is_better = np.isfinite(at_means) & ((at_means < at_zero) | ~np.isfinite(at_zero))
    return list(map(float, np.where(is_better, means, 0.0)))


def _solve(
    derivatives: _core.Program, targets: _core.Targets, start: list[float], n_jobs: int | None
) -> list[float]:
    """The intercepts at which the mean gradient is zero, by Newton's method.

    Far from them a Hessian can be tiny, so a step is kept within a radius, which grows while
    steps go on in the same direction and halves when they turn back.
    """
    found = np.array(start)
    radius, last = np.ones_like(found), np.zeros_like(found)
    longest = np.zeros_like(found)
    for _ in range(_MOST_STEPS):
        means = targets.mean_results(derivatives, found.tolist(), n_jobs)
        gradient, hessian = np.reshape(means, (2, -1))
        if not np.isfinite(means).all():
            if not last.any():
                break  # the first round will name the row
            found, last = found - last / 2, last / 2
            continue
        newton = -gradient / np.maximum(hessian, np.abs(gradient) * 1e-100 + 1e-300)
        radius = np.where(newton * last < 0, np.abs(last) / 2, np.minimum(1.5 * radius, 1e100))
        step = np.clip(newton, -radius, radius)
        longest = np.maximum(longest, np.abs(step))
        if (np.abs(step) <= 1e-12 * np.maximum(np.abs(found), longest)).all():
            break
        found, last = found + step, step
    return list(map(float, found))
