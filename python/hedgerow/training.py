"""Fitting a model, from the start or from an earlier one."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from .auto import intervals
from .auto.holdout import hold_out
from .auto.search import can_search, search
from .boosting.blend import Blend, trainer_for
from .boosting.continuing import as_model, inherit
from .boosting.progress import Progress
from .boosting.trainer import Trainer
from .callbacks import all_callbacks
from .data.dataset import Dataset
from .inputs.labels import Vector
from .model import Model
from .params import OF_OBJECTIVES, check
from .task import Task

if TYPE_CHECKING:
    from .boosting.progress import AnyTrainer

ChooseTask: TypeAlias = Callable[[Mapping[str, Any], Vector], Task]

# The parameters that bear on a leaf's value.
_OF_LEAVES = (
    *("learning_rate", "reg_lambda", "reg_alpha", "max_delta_step", "monotone_constraints"),
    *("class_weight", "scale_pos_weight", "base_score", "random_state"),
)
_OF_REFITS = {*_OF_LEAVES, *OF_OBJECTIVES, "objective", "n_jobs", "missing", "categorical_features"}
# With fewer rows, it is no surprise if they are too light to split.
_MANY_ROWS = 200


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
    return fit(data, Task.infer, params, sets, init_model, groups)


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
    trainer = Trainer(data, task, given, earlier=model, refits=True)
    while trainer.rounds < model.n_rounds:
        trainer.refit_round(model)
    trainer.params |= {n: value for n, value in model.params.items() if n not in _OF_REFITS}
    return trainer.snapshot()


def require_dataset(data: Dataset) -> Dataset:
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a Dataset, got {type(data)}; use hedgerow.Dataset(X, y)")
    return data


def fit(
    data: Dataset,
    choose_task: ChooseTask,
    params: Mapping[str, Any],
    validation_sets: Sequence[Dataset] = (),
    init_model: Any = None,
    groups: Any = None,
) -> Model:
    given = data.with_settings(check(params, has_eval_set=bool(validation_sets)))
    if init_model is not None:
        earlier = as_model(init_model)
        inherited, task = going_on(earlier, given, groups, bool(validation_sets))
        trainer = watch_all(
            Trainer(data, task, inherited, earlier=earlier), validation_sets, earlier
        )
        return complete(trainer, given, earlier)
    task, is_auto = choose_task(given, data.y), given.get("n_estimators") == "auto"
    may_search, has_intervals = is_auto and can_search(task, given), intervals.has_intervals(task)
    if not (may_search or (has_intervals and "cv" in given)):
        _refuse_folds(given, groups, "unless n_estimators='auto' chooses, or intervals are made")
    folds = hold_out(data, task, given, groups) if may_search or "cv" in given else []
    choice = search(data, task, given, folds) if may_search and folds else None
    chosen = without_search(given, bool(validation_sets)) | (choice.settings if choice else {})
    model = complete(watch_all(trainer_for(data, task, chosen, None), validation_sets), given)
    if not (has_intervals and folds):
        return model
    if choice and model.n_rounds == chosen["n_estimators"]:
        held = choice.positions, choice.predictions
    else:
        held = intervals.out_of_fold(data, task, chosen | {"n_estimators": model.n_rounds}, folds)
    return model._with_notes({"intervals": intervals.calibrate(data, given, *held)})


def without_search(given: Mapping[str, Any], has_eval_set: bool) -> dict[str, Any]:
    """Without what only a search has a use for."""
    unused = {"cv"} if has_eval_set else {"cv", "eval_metric", "early_stopping_rounds"}
    if given.get("n_estimators") == "auto":
        unused.add("n_estimators")
    return {name: value for name, value in given.items() if name not in unused}


def _refuse_folds(given: Mapping[str, Any], groups: Any, when: str) -> None:
    if "cv" in given or groups is not None:
        raise ValueError(
            f"{'cv' if 'cv' in given else 'groups'} has no effect {when}; leave it out"
        )


def going_on(
    earlier: Model, given: Mapping[str, Any], groups: Any, has_eval_set: bool
) -> tuple[dict[str, Any], Task]:
    """The parameters for adding to a model. No row is held out, since it may have seen any."""
    _refuse_folds(given, groups, "with init_model")
    for name in ("blend", "target_statistics", "pair_statistics"):
        if given.get(name):
            raise ValueError(f"{name} cannot be used with init_model; leave it out")
    if given.get("base_score", start := earlier.params.get("base_score")) != start:
        raise ValueError(f"base_score is {given['base_score']}, but the model has {start}")
    return inherit(earlier, without_search(given, has_eval_set))


def watch_all(
    trainer: Trainer | Blend, validation_sets: Sequence[Dataset], earlier: Model | None = None
) -> Trainer | Blend:
    for other in validation_sets:
        other.require_settings(trainer.params)
        trainer.watch(other)
    if earlier is not None and isinstance(trainer, Trainer):
        _carry_history(earlier, trainer)
    return trainer


def complete(
    trainer: "AnyTrainer", given: Mapping[str, Any], earlier: Model | None = None
) -> Model:
    """Runs a fit to its end."""
    model = trainer.snapshot(Progress([trainer]).run(all_callbacks(trainer.params)))
    cover, rows, mean_weight = trainer.lightness()
    if mean_weight < 1 or (earlier is None and rows >= _MANY_ROWS):
        warn_if_too_light(cover, given if mean_weight < 1 else trainer.params)
    return model


def _carry_history(earlier: Model, trainer: Trainer) -> None:
    """Goes on with the earlier scores if these sets repeat the last, so early stopping does too."""
    before = earlier._history_until(earlier.n_rounds)
    if list(map(list, before)) != list(map(list, trainer.history)):
        return
    if all(
        # DART's scores are rounded differently when they are worked out afresh.
        scores[name] and math.isclose(scores[name][-1], score, rel_tol=1e-9)
        for scores, present in zip(before, trainer.present_scores(), strict=True)
        for name, score in present.items()
    ):
        trainer.history, trainer.history_start = before, earlier._history_start()


def read_eval_set(
    eval_set: Any, data: Any, queries: Sequence[Any] | None = None, kind: type = Dataset
) -> list[Any]:
    """Unless `queries` has their qid, plain sets take it from the column that `data` does."""
    if eval_set is None:
        return []
    if not isinstance(eval_set, list | tuple) or not all(
        _is_validation_set(item, kind) for item in eval_set
    ):
        raise TypeError(
            "eval_set must be a list of Datasets like the training set, (X, y) or "
            "(X, y, sample_weight), such as eval_set=[(X_val, y_val)]"
        )
    if queries is not None and len(queries) != len(eval_set):
        raise ValueError(
            f"eval_qid must list a qid for each of the {len(eval_set)} sets in eval_set"
        )
    queries = [data.qid_column] * len(eval_set) if queries is None else queries
    return [
        item if isinstance(item, kind) else kind(*item[:2], sample_weight=(*item, None)[2], qid=qid)
        for item, qid in zip(eval_set, queries, strict=True)
    ]


def _is_validation_set(item: object, kind: type) -> bool:
    return isinstance(item, kind) or (isinstance(item, tuple | list) and len(item) in (2, 3))


def warn_if_too_light(root_cover: float, given: Mapping[str, Any]) -> None:
    least = given.get("min_child_weight", 0)
    if root_cover < 2 * least:
        warnings.warn(
            f"no split can pass min_child_weight={least:g}: the Hessians of all rows, times their "
            f"sample_weight, sum to {root_cover:g}",
            stacklevel=5,
        )
