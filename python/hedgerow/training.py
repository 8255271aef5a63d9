"""Fitting a model, from the start or from an earlier one."""

from collections.abc import Sequence
from typing import Any

from .auto import intervals
from .auto.holdout import hold_out
from .auto.search import can_search, search
from .boosting.blend import trainer_for
from .boosting.continuing import as_model, carry_history, inherit
from .boosting.progress import complete
from .boosting.request import Request, read_eval_set
from .boosting.trainer import Trainer
from .data.dataset import Dataset, require_dataset
from .data.folds import Fold
from .data.leakage import has_training_rows
from .model import Model
from .params import OF_OBJECTIVES, check
from .task import Task

# The parameters that bear on a leaf's value.
_OF_LEAVES = (
    *("learning_rate", "reg_lambda", "reg_alpha", "max_delta_step", "monotone_constraints"),
    *("class_weight", "scale_pos_weight", "base_score", "random_state"),
)
_OF_REFITS = {*_OF_LEAVES, *OF_OBJECTIVES, "objective", "n_jobs", "missing", "categorical_features"}


def train(
    data: Dataset,
    *,
    eval_set: Sequence[Any] | None = None,
    init_model: Any = None,
    groups: Any = None,
    **params: Any,
) -> Model:
    """Fits a model.

    `eval_set` lists validation sets, each a Dataset, `(X, y)` or `(X, y, sample_weight)`.
    `init_model` is a model, an estimator or a file, to which `n_estimators` rounds are added.
    Rows that share one of `groups` are held out together.
    `docs/parameters.md` lists the parameters.
    """
    sets = read_eval_set(eval_set, require_dataset(data))
    return fit(Request(data, Task.infer, params, sets, init_model, groups))


def refit(model: Any, data: Dataset, **params: Any) -> Model:
    """A model with the same splits, whose intercepts and leaves are fitted to `data`.

    Parameters that are left out are the model's own.
    """
    model = as_model(model)
    given = require_dataset(data).with_settings(check(params, has_eval_set=False))
    for name in given.keys() - _OF_REFITS:
        raise ValueError(f"{name} has no effect on leaves; leave it out")
    before = {name: value for name, value in model.params.items() if value is not None}
    if "learning_rate" not in before | given:
        raise ValueError("an imported model does not record its learning_rate; pass one")
    if "scale_pos_weight" in given:
        before.pop("class_weight", None)  # which is how the model records its own
    given, task = inherit(model, {n: before[n] for n in _OF_LEAVES if n in before} | given)
    if has_training_rows(model, data, task):
        raise ValueError(
            "the model's target statistics hold the labels of these rows, so leaves that are "
            "fitted to them would overfit; refit on rows that it has not seen, or train again"
        )
    trainer = Trainer(data, task, given, earlier=model, refits=True)
    while trainer.rounds < model.n_rounds:
        trainer.refit_round(model)
    trainer.params |= {n: value for n, value in model.params.items() if n not in _OF_REFITS}
    return trainer.snapshot()


def fit(request: Request) -> Model:
    data, given, earlier = request.data, request.given, request.earlier
    task = request.task(data.y)
    if earlier is not None:
        trainer = Trainer(data, task, request.plain, earlier=earlier)
        for other in request.validation_sets:
            trainer.watch(other)
        carry_history(earlier, trainer)
        return complete(trainer, request)
    folds = _folds(request, task)
    found = search(data, task, given, folds) if folds and can_search(task, given) else None
    chosen = request.plain | (found.settings if found else {})
    final = trainer_for(data, task, chosen, None)
    for other in request.validation_sets:
        final.watch(other)
    model = complete(final, request)
    if not (folds and intervals.has_intervals(task)):
        return model
    if found and model.n_rounds == chosen["n_estimators"]:
        held = found.positions, found.predictions
    else:
        held = intervals.out_of_fold(data, task, chosen | {"n_estimators": model.n_rounds}, folds)
    return model._with_notes({"intervals": intervals.calibrate(data, given, *held)})


def _folds(request: Request, task: Task) -> list[Fold]:
    """The rows to hold out, for a search or for intervals."""
    given = request.given
    if can_search(task, given) or ("cv" in given and intervals.has_intervals(task)):
        return hold_out(request.data, task, given, request.groups)
    request.refuse_folds("unless n_estimators='auto' chooses, or intervals are made")
    return []
