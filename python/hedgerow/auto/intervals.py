"""Prediction intervals, by conformal prediction on held-out rows.

A small model learns how large a row's residual tends to be. An interval is the prediction, give or
take that size times a quantile of the held-out residuals over their own sizes.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..boosting.blend import trainer_for
from ..boosting.progress import Progress
from ..boosting.trainer import Trainer
from ..callbacks import schedules
from ..checks import Number
from ..data.dataset import Dataset
from ..data.folds import Fold
from ..data.repeatable import shuffled
from ..model import Model
from ..objectives import SquaredError
from ..params import OF_READING
from ..storage.loading import load
from ..task import Task

_PARTS = 3
_MOST_RATIOS = 1000
#: The parameters of the small model, and those that it takes from the fit.
_SIZES = {"learning_rate": 0.15, "max_depth": 4, "cat_smooth": 100.0, "min_child_weight": 20.0}
_SHARED = (*OF_READING, "random_state", "n_jobs")
_ROUNDS = 40


def has_intervals(task: Task) -> bool:
    return task.objective.labels == "numbers" and task.classes is None and task.outputs == 1


def out_of_fold(
    data: Dataset, task: Task, given: Mapping[str, Any], folds: Sequence[Fold]
) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    """The held-out rows' positions, and their predictions by fits that have not seen them."""
    predictions = []
    for is_training, test in folds:
        trainer = trainer_for(data, task, given, is_training)
        model = trainer.snapshot(Progress([trainer]).run(schedules(given.get("callbacks"))))
        predictions.append(data.predictions(model, task, test, given.get("n_jobs")))
    return np.concatenate([fold.test for fold in folds]), np.concatenate(predictions)


def calibrate(
    data: Dataset,
    given: Mapping[str, Any],
    positions: NDArray[np.uint32],
    predictions: NDArray[np.float64],
) -> dict[str, Any]:
    """What a model keeps, given the predictions of some held-out rows."""
    positions, firsts = np.unique(positions, return_index=True)
    errors = np.abs(data.y.numbers()[positions] - predictions[firsts])
    # The floor keeps a few exact hits from counting as endlessly easy.
    logs = np.log(errors + (0.1 * errors.mean() or 1.0))
    held = data.relabelled(positions, logs)
    params = _SIZES | {"n_estimators": _ROUNDS} | {n: given[n] for n in _SHARED if n in given}
    task, schema = Task(SquaredError()), data.schema(given)

    def learn(is_training: NDArray[np.bool_] | None) -> Model:
        trainer = Trainer(held, task, params, is_training=is_training, schema=schema)
        return trainer.snapshot(Progress([trainer]).run([]))

    parts, fitted = shuffled(len(logs), 0) % _PARTS, logs.copy()
    for part in np.unique(parts) if len(logs) > 1 else ():
        test = np.flatnonzero(parts == part).astype(np.uint32)
        model = learn(parts != part)
        fitted[test] = held.predictions(model, task, test, given.get("n_jobs"))
    ratios = np.sort(errors / np.exp(fitted))
    kept = np.ceil(np.linspace(0, len(ratios), min(len(ratios), _MOST_RATIOS) + 1)[1:]).astype(int)
    sizes = learn(None).to_bytes().decode()
    return {"sizes": sizes, "ratios": ratios[kept - 1].tolist(), "rows": len(ratios)}


class Intervals:
    """What `calibrate` left in a model, ready for use."""

    def __init__(self, note: Any) -> None:
        if note is None:
            raise ValueError(
                "this model has no intervals. They need one numeric target and held-out rows: "
                "fit with n_estimators='auto' on 10 rows or more, or with cv=5. "
                "slice, refit and init_model drop them"
            )
        try:
            self._sizes = load(note["sizes"].encode())
            self._ratios, self._rows = [*map(float, note["ratios"])], int(note["rows"])
            if not 0 < len(self._ratios) <= self._rows:
                raise ValueError("the ratios do not match the rows")
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"not a valid hedgerow model: bad intervals ({error!r})") from None

    def half_widths(
        self, X: Any, rows: int, coverage: float, n_jobs: int | None
    ) -> NDArray[np.float64]:
        if not 0 < Number()("coverage", coverage) < 1:
            raise ValueError(f"coverage must be above 0 and below 1, got {coverage!r}")
        rank = max(math.ceil(coverage * (self._rows + 1) - 1e-9), 1)
        place = math.ceil(rank * len(self._ratios) / self._rows) - 1
        ratio = self._ratios[place] if rank <= self._rows else math.inf
        offset = np.zeros(rows) if self._sizes.schema.requires_offset else None
        sizes: NDArray[np.float64] = np.exp(self._sizes.predict(X, offset=offset, n_jobs=n_jobs))
        return ratio * sizes
