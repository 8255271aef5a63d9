"""A booster's training on one DMatrix under unchanged settings, by a native Trainer."""

from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...boosting.continuing import require_link
from ...boosting.judging import Judge
from ...boosting.progress import warn_if_too_light
from ...boosting.trainer import Trainer
from ...metrics import Metric
from ...model import Model
from ...task import Task
from .. import parameters, tasks
from ..dmatrix import DMatrix
from ..errors import XGBoostError, unsupported
from .datasets import Data, data_of, label_width
from .scoring import Scorer, base_scores, stacked


class Fit:
    """With `is_bare`, the caller supplies the gradients."""

    def __init__(
        self,
        source: DMatrix,
        settings: dict[str, Any],
        names: list[str] | None,
        earlier: Scorer | None,
        *,
        is_bare: bool,
    ) -> None:
        self.source, self.is_bare, self._derived = source, is_bare, source._derived
        self.task = task = _task_for(source, settings, is_bare=is_bare)
        self.metrics = tasks.metrics_of(settings, task.objective)
        is_scaled = not is_bare and tasks.takes_scale(settings)
        scale = settings.get("scale_pos_weight", 1.0) if is_scaled else 1.0
        if scale != 1 and task.width > 1:
            unsupported("scale_pos_weight with several columns of labels")
        given = parameters.for_trainer(settings, names, source.num_col())
        given |= {"eval_metric": self.metrics, "feature_weights": _feature_weights(source, given)}
        _settle_bins(source, given)
        model = earlier.model_for(source._info.get("base_margin")) if earlier else None
        given["base_score"] = self._base_score(given["base_score"], model, settings)
        self._is_light = _spare_light_rows(*self._weight(), given, settings)
        self._refreshed = model if parameters.is_refreshing(settings) else None
        if parameters.is_refreshing(settings) and not model:
            raise XGBoostError("process_type='update' needs a model to update")
        self.trainer = self._start(given, model, scale)
        self._watched: dict[DMatrix, tuple[Any, int]] = {}

    def _weight(self) -> tuple[float, int]:
        """The sum and the count of the positive weights."""
        data = data_of(self.source, self.task, is_bare=self.is_bare)
        count = len(data.y.values)
        return count if data.weights is None else data.weights.sum(), count

    def _start(self, given: dict[str, Any], earlier: Model | None, scale: float) -> Trainer:
        data = data_of(self.source, self.task, is_bare=self.is_bare).scaled(scale)
        return Trainer(data, self.task, given, earlier=earlier, refits=bool(self._refreshed))

    def snapshot(self) -> Model:
        return self.trainer.snapshot()

    def _base_score(self, given: Any, earlier: Model | None, settings: dict[str, Any]) -> Any:
        objective = self.task.objective
        if earlier is not None:
            require_link(earlier, self.task)
        if "base_margin" in self.source._info:  # it replaces the intercept
            return float(objective.link(0.0)) if objective.has_base_prediction else 0.0
        if earlier is not None:
            own = base_scores(earlier, objective)
            if given is not None and not np.allclose(given, own, 1e-5, 1e-6):
                raise XGBoostError(f"base_score is {given}, but the model has {own}")
            return own
        given = given[0] if isinstance(given, list) and len(given) == 1 else given
        is_fixed = self.is_bare or objective.name == "aft"
        is_fixed = is_fixed or not settings.get("boost_from_average", True)
        return 0.5 if given is None and is_fixed else given

    def serves(self, source: DMatrix, *, is_bare: bool) -> bool:
        return source._derived is self._derived and is_bare == self.is_bare

    def advance(self, most_rounds: int) -> None:
        """One round at least."""
        if self._refreshed is None:
            self.trainer.advance(most_rounds)
        elif self.trainer.rounds < self._refreshed.n_rounds:
            self.trainer.refit_round(self._refreshed)
        else:
            raise XGBoostError(f"there are only {self._refreshed.n_rounds} rounds to update")
        if self._is_light:
            self._is_light = False
            warn_if_too_light(self.trainer.lightness()[0], self.trainer.params)

    def step(self, gradient: Any, hessian: Any) -> None:
        rows, outputs = self.source.num_row(), self.task.outputs
        parts = [np.asarray(gradient), np.asarray(hessian)]
        shape = (rows, outputs) if outputs > 1 else (rows,)
        is_flat = (part.shape in ((rows * outputs,), (rows * outputs, 1)) for part in parts)
        if all(is_flat):
            parts = [part.reshape(shape) for part in parts]
        self.trainer.step((parts[0], parts[1]))

    def watch(self, source: DMatrix) -> int | None:
        """Its number among the trainer's validation sets; None if it cannot be one."""
        derived, number = self._watched.get(source, (None, None))
        if derived is source._derived:
            return number
        has_margin = "base_margin" in source._info
        if self._refreshed or has_margin != ("base_margin" in self.source._info):
            return None
        self.trainer.watch(_for_judging(source, self.task, self.metrics))
        self._watched[source] = source._derived, len(self.trainer.history) - 1
        return len(self.trainer.history) - 1

    def latest_scores(self, number: int) -> dict[str, float]:
        history = self.trainer.history[number]
        if all(history.values()):
            return {name: scores[-1] for name, scores in history.items()}
        return self.trainer.present_scores()[number]

    def predictions(self, source: DMatrix, *, are_margins: bool) -> NDArray[Any] | None:
        """Those that the trainer has at hand, if it has them for every row."""
        derived, number = self._watched.get(source, (None, 0))
        if derived is not source._derived:
            return None
        found = self.trainer.predictions(number, are_margins=are_margins)
        return found if len(found) == source.num_row() else None


@singledispatch
def start_fit(source: DMatrix, *args: Any, is_bare: bool) -> Fit:
    """A `Fit`, or the kind of one that is registered for this kind of DMatrix."""
    return Fit(source, *args, is_bare=is_bare)


def judge_once(
    scorer: Scorer, source: DMatrix, settings: dict[str, Any], n_jobs: int | None
) -> dict[str, float]:
    """The metrics on a DMatrix that no trainer watches."""
    task = tasks.task_of(settings, label_width(source) or 1)
    metrics = tasks.metrics_of(settings, task.objective)
    model = scorer.model_for(source._info.get("base_margin"))
    require_link(model, task)
    data, judge = _for_judging(source, task, metrics), Judge(task, metrics)
    rows = data.rows(task, model.schema)
    parts = [scorer.scores(*part, "margin", None, n_jobs) for part in source._parts()]
    margins = stacked(parts)[data.kept_rows]
    scores = judge.for_margins(rows, n_jobs)(margins.T.ravel())
    return {metric.name: score for metric, score in zip(judge.metrics, scores, strict=True)}


def _task_for(source: DMatrix, settings: dict[str, Any], *, is_bare: bool) -> Task:
    task = tasks.task_of(settings, max(label_width(source) or 1, settings.get("num_target", 1)))
    if isinstance(task.objective, tasks.ClassMargins) and not is_bare:
        raise XGBoostError("num_class needs multi:softprob, multi:softmax or your own objective")
    parameters.warn_of_unused(settings, tasks.settings_in_use(settings, task.objective))
    return task


def _for_judging(source: DMatrix, task: Task, metrics: list[Metric]) -> Data:
    return data_of(source, task, ranks=any(metric.judges == "a ranking" for metric in metrics))


def _feature_weights(source: DMatrix, given: dict[str, Any]) -> list[float] | None:
    """They only weigh draws, so without any a feature of weight 0 is still used."""
    weights = source._info.get("feature_weights")
    has_draws = any(share < 1 for name, share in given.items() if name.startswith("colsample"))
    return list(weights.tolist()) if weights is not None and has_draws else None


def _settle_bins(source: DMatrix, given: dict[str, Any]) -> None:
    wanted = source._derived["max_bin"] = given.get("max_bin")
    if source.max_bin not in (None, wanted):
        raise XGBoostError(
            f"Inconsistent `max_bin`: {source.max_bin} in the QuantileDMatrix, {wanted} in params"
        )


def _spare_light_rows(
    total: float, count: int, given: dict[str, Any], settings: dict[str, Any]
) -> bool:
    """Weights that sum to about 1 allow no split under XGBoost's defaults, so they get ours.

    Returns whether the rows are light.
    """
    if total >= count / 4:
        return False
    if total < 8:
        for name in {"min_child_weight", "reg_lambda"} - settings.keys():
            del given[name]
    return True
