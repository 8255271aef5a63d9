"""What a caller asks of a fit, checked. It is the same in one process and on Dask."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from ..data.dataset import Dataset
from ..inputs.labels import Vector
from ..params import check
from ..task import Task
from .continuing import as_model, go_on

ChooseTask: TypeAlias = Callable[[Mapping[str, Any], Vector], Task]


class Request:
    """`data` and `validation_sets` are Datasets, all local or all on Dask."""

    def __init__(
        self,
        data: Any,
        choose_task: ChooseTask,
        params: Mapping[str, Any],
        validation_sets: Sequence[Any],
        init_model: Any,
        groups: Any,
    ) -> None:
        self.data, self.validation_sets, self.groups = data, validation_sets, groups
        self.given = data.with_settings(check(params, has_eval_set=bool(validation_sets)))
        #: What a trainer takes: without what only a search uses, and with what `earlier` settles.
        self.plain = _without_search(self.given, bool(validation_sets))
        self.earlier = None if init_model is None else as_model(init_model)
        self._choose_task, self._task = choose_task, None
        if self.earlier is not None:
            self.refuse_folds("with init_model")  # which may have seen any row
            self.plain, self._task = go_on(self.earlier, self.plain)
        for other in validation_sets:
            other.require_settings(self.plain)

    def task(self, y: Vector) -> Task:
        return self._task or self._choose_task(self.given, y)

    def refuse_folds(self, when: str) -> None:
        if "cv" in self.given or self.groups is not None:
            name = "cv" if "cv" in self.given else "groups"
            raise ValueError(f"{name} has no effect {when}; leave it out")


def _without_search(given: Mapping[str, Any], has_eval_set: bool) -> dict[str, Any]:
    unused = {"cv"} if has_eval_set else {"cv", "eval_metric", "early_stopping_rounds"}
    if given.get("n_estimators") == "auto":
        unused.add("n_estimators")
    return {name: value for name, value in given.items() if name not in unused}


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
