"""The folds of `cv`, drawn as XGBoost draws them, and their boosters as one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from . import parameters
from .booster import Booster
from .dmatrix import DMatrix
from .errors import XGBoostError


def make_folds(
    data: DMatrix, count: int, stratified: bool, folds: Any, seed: int, shuffle: bool
) -> Iterator[tuple[DMatrix, ...]]:
    """Each fold's training and test rows. Groups stay whole."""
    if folds is None and stratified:
        from sklearn.model_selection import StratifiedKFold

        folds = StratifiedKFold(count, shuffle=shuffle, random_state=seed if shuffle else None)
    if folds is not None:
        labels = data.get_label()
        for fold in folds.split(labels, labels) if hasattr(folds, "split") else folds:
            yield data.slice(fold[0]), data.slice(fold[1])
        return
    units = len(data.get_group()) or data.num_row()
    if not 2 <= count <= units:
        raise XGBoostError(f"nfold must be from 2 to {units}, got {count}")
    order = np.random.RandomState(seed).permutation(units) if shuffle else np.arange(units)
    parts = np.array_split(order, count)
    for number, test in enumerate(parts):
        train = np.concatenate(parts[:number] + parts[number + 1 :])
        yield tuple(_part(data, chosen) for chosen in (train, test))


def _part(data: DMatrix, chosen: Any) -> DMatrix:
    """The chosen rows, or groups if it has those."""
    ends, sizes = data.get_uint_info("group_ptr"), data.get_group()
    if not len(sizes):
        return data.slice(chosen)
    rows = np.concatenate([np.arange(ends[group], ends[group + 1]) for group in chosen])
    part = data.slice(rows, allow_groups=True)
    part.set_group(sizes[chosen])
    if len(weights := data._info.get("weight", np.empty(0))) == len(sizes):
        part.set_weight(weights[chosen])
    return part


class CVPack:
    """One fold. Its booster is `bst`."""

    def __init__(self, dtrain: DMatrix, dtest: DMatrix, param: Any) -> None:
        self.dtrain, self.dtest = dtrain, dtest
        self.watchlist = [(dtrain, "train"), (dtest, "test")]
        self.bst = Booster(param, [dtrain, dtest])

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "bst"), name)


@dataclass
class PackedBooster:
    """The model that callbacks see in `cv`."""

    cvfolds: list[CVPack]

    @classmethod
    def of(
        cls, parts: Iterable[Any], params: Any, metrics: Any, prepare: Callable[..., Any] | None
    ) -> Self:
        given = list(parameters.pairs(params))
        others = {name: value for name, value in given if name != "eval_metric"}
        wanted = [("eval_metric", metrics)] if metrics else [p for p in given if p[0] not in others]
        packs = []
        for train, test in parts:
            train, test, own = (
                prepare(train, test, dict(others)) if prepare else (train, test, others)
            )
            packs.append(CVPack(train, test, [*own.items(), *wanted]))
        return cls(packs)

    def update(self, _: DMatrix, iteration: int, obj: Any) -> None:
        for fold in self.cvfolds:
            fold.bst.update(fold.dtrain, iteration, obj)

    def _scores(self, _: Any, feval: Any, output_margin: bool) -> Iterator[tuple[str, str, Any]]:
        by_fold = [fold.bst._scores(fold.watchlist, feval, output_margin) for fold in self.cvfolds]
        values = np.array([[score for *_, score in scores] for scores in by_fold])
        for (data, metric, _), *pair in zip(by_fold[0], values.mean(0), values.std(0), strict=True):
            yield data, metric, tuple(pair)

    def set_param(self, params: Any, value: Any = None) -> None:
        for fold in self.cvfolds:
            fold.bst.set_param(params, value)

    def set_attr(self, **kwargs: Any) -> None:
        for fold in self.cvfolds:
            fold.bst.set_attr(**kwargs)

    def attr(self, key: str) -> str | None:
        return self.cvfolds[0].bst.attr(key)

    def num_boosted_rounds(self) -> int:
        return self.cvfolds[0].bst.num_boosted_rounds()

    @property
    def best_iteration(self) -> int:
        return self.cvfolds[0].bst.best_iteration

    @property
    def best_score(self) -> float:
        return self.cvfolds[0].bst.best_score
