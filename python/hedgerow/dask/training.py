"""Fitting a model on a cluster."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from distributed import get_client

from ..auto.search import can_search
from ..boosting.progress import Progress, complete
from ..boosting.request import Request, read_eval_set
from ..callbacks import EarlyStopping
from ..inputs.schema import Schema
from ..model import Model
from ..params import OF_SCHEMA
from ..task import Task
from .crew import Crew
from .dataset import Dataset
from .member import Job
from .trainer import RemoteTrainer

_NEED_ONE_PROCESS = (
    *("rate_drop", "one_drop", "lambdarank_unbiased"),
    *("target_statistics", "pair_statistics", "blend", "cv"),
)
_LEAST_UNITS = 100
_PLENTY_OF_ROWS = 200_000
_MOST_ROUNDS, _PATIENCE = 2000, 30


def train(
    data: Dataset,
    *,
    eval_set: Sequence[Any] | None = None,
    init_model: Any = None,
    client: Any = None,
    **params: Any,
) -> Model:
    """As `hedgerow.train`, on the workers of `client` or else of the current one."""
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a hedgerow.dask.Dataset, got a {type(data).__name__}")
    sets = read_eval_set(eval_set, data, kind=Dataset)
    return fit(Request(data, Task.infer, params, sets, init_model, None), client)


def fit(request: Request, client: Any = None) -> Model:
    given, plain, earlier = request.given, request.plain, request.earlier
    refuse_local_settings(plain | given, request.groups)
    reading = {name: plain[name] for name in OF_SCHEMA if name in plain}
    with Crew(client or get_client(), [request.data, *request.validation_sets], reading) as crew:
        schema = crew.censuses[0].schema() if earlier is None else earlier.schema
        task = request.task(crew.censuses[0].labels())
        if earlier is None and can_search(task, given):
            plain = plain | _choose(crew, schema, task, given)
        return complete(RemoteTrainer(crew, schema, Job(task, plain, earlier)), request)


def refuse_local_settings(given: Mapping[str, Any], groups: Any) -> None:
    names = [name for name in _NEED_ONE_PROCESS if given.get(name)]
    names += ["groups"] * (groups is not None)
    if given.get("tree_method", "hist") != "hist":
        names.append(f"tree_method={given['tree_method']!r}")
    if names:
        raise ValueError(f"{names[0]} needs all the rows in one process, so not Dask")


def _choose(crew: Crew, schema: Schema, task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
    """Settings by the size of the data, and the rounds after which held-out rows stop gaining."""
    census = crew.censuses[0]
    usual = {
        "learning_rate": 0.1,
        "max_depth": min(max(round(math.log2(census.rows) / 2), 3), 12),
        "colsample_bynode": 0.5,
        "cat_smooth": 50.0,
    }
    settings = {name: value for name, value in usual.items() if name not in given}
    if (census.queries or census.rows) < _LEAST_UNITS:
        return settings
    trial = {**given, **settings, "n_estimators": _MOST_ROUNDS}
    held_share = min(0.2, max(0.01, _PLENTY_OF_ROWS / census.rows))
    trainer = RemoteTrainer(crew, schema, Job(task, trial, held_share=held_share))
    stopping = EarlyStopping(given.get("early_stopping_rounds", _PATIENCE))
    return settings | {"n_estimators": Progress([trainer]).run([stopping])}
