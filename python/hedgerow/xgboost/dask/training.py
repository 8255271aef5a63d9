"""The layer's `train`, with its callbacks on the client and its trainer on the workers."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import dask
import numpy as np

from ...dask.crew import Crew
from ...dask.member import Job
from ...dask.trainer import RemoteTrainer
from ...dask.training import refuse_local_settings
from ...model import Model
from ...task import Task
from .. import training
from ..booster.datasets import labels_of, scales
from ..booster.fitting import Fit, start_fit
from ..booster.scoring import Scorer, shaped_margin, with_core
from ..callback import TrainingCallback
from ..dmatrix import DMatrix
from ..errors import XGBoostError, unsupported
from .dmatrix import DaskDMatrix, Proxy, client_or_current, local_matrix


def train(
    client: Any,
    params: Any,
    dtrain: DaskDMatrix,
    num_boost_round: int = 10,
    *,
    evals: Sequence[tuple[DaskDMatrix, str]] | None = None,
    obj: Any = None,
    early_stopping_rounds: int | None = None,
    xgb_model: Any = None,
    verbose_eval: bool | int | None = True,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Any = None,
    coll_cfg: Any = None,
) -> dict[str, Any]:
    """The "booster" and its "history". `coll_cfg` tunes XGBoost's sockets, and has no effect."""
    if obj is not None or custom_metric is not None:
        unsupported("your own objective or metric on Dask")
    history: dict[str, Any] = {}
    named = [(Proxy(data), name) for data, name in evals or ()]
    with ExitStack() as crews:
        booster = training.train(
            params,
            _Training(dtrain, [data for data, _ in named], client_or_current(client), crews),
            num_boost_round,
            named,
            early_stopping_rounds=early_stopping_rounds,
            evals_result=history,
            verbose_eval=verbose_eval,
            xgb_model=xgb_model,
            callbacks=callbacks,
        )
    return {"booster": booster, "history": history}


class _Training(Proxy):
    """With all else that a crew must know from its start. `crews` closes the crew."""

    def __init__(self, data: DaskDMatrix, sets: list[Proxy], client: Any, crews: ExitStack) -> None:
        super().__init__(data)
        self.sets, self.client, self.crews = sets, client, crews
        if math.isinf(self.missing):
            unsupported("an infinite `missing` in training on Dask")
        for other in sets:
            if not np.array_equal(other.missing, self.missing, equal_nan=True):
                unsupported("validation sets with another `missing` on Dask")
            if ("base_margin" in other._info) != ("base_margin" in self._info):
                raise XGBoostError("on Dask, either every set has a base_margin or none has")


class _RemoteFit(Fit):
    source: _Training

    def _weight(self) -> tuple[float, int]:
        sums, counts = zip(*(s.weight for s in self.source.spread._summaries), strict=True)
        return sum(sums), sum(counts)

    def _start(self, given: dict[str, Any], earlier: Model | None, scale: float) -> Any:
        source, task = self.source, self.task
        if self._refreshed:
            unsupported("process_type='update' on Dask")
        refuse_local_settings(given | task.objective.params, None)
        missing = None if math.isnan(source.missing) else float(source.missing)
        if earlier:  # without its scores, which a native fit would go on from
            earlier = Scorer(with_core(earlier, earlier._core)).reading(missing)
        schema = earlier.schema if earlier else replace(source._schema(), missing=missing)
        sets = [_Native(source, task, scale), *(_Native(s, task, 1.0) for s in source.sets)]
        source.crews.close()
        crew = source.crews.enter_context(Crew(source.client, sets, {}))  # type: ignore[arg-type]
        return RemoteTrainer(crew, schema, Job(task, given, earlier))

    def snapshot(self) -> Model:
        return Scorer(super().snapshot()).reading(None)

    def watch(self, source: DMatrix) -> int:
        return self.source.sets.index(source)  # type: ignore[arg-type]


start_fit.register(_Training, _RemoteFit)


class _Native:
    """What a crew reads of a `hedgerow.dask.Dataset`."""

    def __init__(self, source: Proxy, task: Task, scale: float) -> None:
        translate, spread = dask.delayed(_translate), source.spread
        self.partitions = [
            translate(part, spread._options, dask.delayed(task, traverse=False), scale)
            for part, summary in zip(spread._partitions, spread._summaries, strict=True)
            if summary.outline.rows
        ]


def _translate(parts: dict[str, Any], options: Any, task: Task, scale: float) -> dict[str, Any]:
    matrix = local_matrix(parts, options)
    labels, weights = labels_of(matrix, task), matrix._info.get("weight")
    if scale != 1:
        weights = scales(labels, scale) * (1.0 if weights is None else weights)
    if (margin := matrix._info.get("base_margin")) is not None:
        shaped_margin(margin, matrix.num_row(), task.outputs)
    fields = {"y": labels, "sample_weight": weights, "offset": margin, "qid": parts.get("qid")}
    return {"X": parts["X"]} | {name: part for name, part in fields.items() if part is not None}
