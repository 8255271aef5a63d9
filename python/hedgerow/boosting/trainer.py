"""The state of a fit. Every training loop drives one of these."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..data.dataset import Dataset
from ..data.features import features_for
from ..data.rows import Rows
from ..inputs.schema import Schema
from ..model import Model
from ..params import with_defaults
from ..task import Task
from . import settings
from .gradients import FromFunction, check_gradients, gradient_source
from .intercepts import intercepts
from .judging import Judge


class Trainer:
    """It goes on from `earlier`, or with `refits` gives that model's trees new leaves.

    If `is_training` is given, the other rows are held out. A `schema` replaces the data's own.
    """

    def __init__(
        self,
        data: Dataset,
        task: Task,
        given: Mapping[str, Any],
        *,
        earlier: Model | None = None,
        refits: bool = False,
        is_training: NDArray[np.bool_] | None = None,
        schema: Schema | None = None,
    ) -> None:
        self._data, self._task, self._earlier = data, task, earlier
        self._schema = schema or (data.schema(given) if earlier is None else earlier.schema)
        self._is_training = is_training
        goes_on_from = None if refits else earlier
        rows, class_weights = data.weighted_rows(task, self._schema, given, is_training)
        self.params = with_defaults({**given, **task.objective.params}, rows.mean_weight())
        self._size = rows.count, replace(rows, weights=data.weights).mean_weight()
        if class_weights:
            self.params |= {"class_weight": class_weights, "scale_pos_weight": 1.0}
        self._n_jobs = n_jobs = self.params["n_jobs"]
        self.rounds = goes_on_from.n_rounds if goes_on_from else 0
        #: For each validation set, each metric's score after each round.
        self.history: list[dict[str, list[float]]] = []
        self.history_start = self.rounds
        self.judge = Judge(task, [])
        self._scorers: list[Callable[..., list[float]]] = []
        self._training_judges: dict[Any, tuple[Judge, Callable[..., list[float]]]] = {}

        targets = rows.for_core(task)
        self._link = task.link.program() if earlier is None else earlier._core.link()
        bias = earlier._notes.get("position_bias") if earlier and self.rounds else None
        self._source: Any = gradient_source(task.objective, rows, targets, bias, n_jobs)
        self._calls_objective = isinstance(self._source, FromFunction)
        starts = (
            goes_on_from._core.intercepts()
            if goes_on_from
            else intercepts(task, rows, targets, self._source, self.params["base_score"], n_jobs)
        )
        self._features = features_for(data, self._schema, task, rows, self.params)
        #: The size of the table, as a guide to the work of a round.
        self.cells = len(rows) * len(self._schema.columns) * task.outputs
        by_feature, is_weighted = self._features.constraints(self.params), rows.weights is not None
        tree_params = settings.for_core(self.params | by_feature, task.objective, is_weighted)
        del rows  # the core has its own copy, and binning needs the room
        self._start(targets, starts, tree_params, refits=refits)
        if goes_on_from:
            weights = goes_on_from._notes.get("tree_weights", [])
            matrices = data.matrices(self._schema, "scoring")
            self._core.continue_from(goes_on_from._core, weights, matrices, n_jobs)

    def _start(
        self, targets: _core.Targets, starts: list[float], tree_params: str, *, refits: bool
    ) -> None:
        features, params = self._features, self.params
        self._drops_trees = bool(params["rate_drop"] or params["one_drop"])
        for_binning = features.matrix("training") if params["tree_method"] == "approx" else None
        for_scoring = features.matrix("scoring") if self._drops_trees or refits else None
        if refits:
            self._bins = _core.Bins.empty(len(self._data.y.values), len(self._schema.columns))
        else:
            self._bins = features.bins(params["max_bin"], settings.is_deep(params), self._n_jobs)
        schema, tables = features.schema.core, (for_binning, for_scoring)
        self._core = _core.Trainer(self._bins, targets, schema, starts, tree_params, tables)

    def training_rows(self) -> Rows:
        return self._data.weighted_rows(self._task, self._schema, self.params, self._is_training)[0]

    @property
    def calls_python(self) -> bool:
        return self._calls_objective or self.judge.calls_functions

    def watch(self, other: Dataset | NDArray[np.uint32]) -> None:
        """Judges a validation set, or some held-out rows, after every round."""
        if not self._scorers:
            self.judge = Judge.of_fit(self._task, self.params["eval_metric"])
        self._scorers.append(self.judge.for_rows(self.follow(other)))
        self.history.append({metric.name: [] for metric in self.judge.metrics})

    def follow(self, other: Dataset | NDArray[np.uint32]) -> Rows:
        """Keeps their margins up to date. A fit watches all of its sets, or none."""
        task, schema = self._task, self._schema
        earlier: Iterable[_core.Matrix] = ()
        if isinstance(other, Dataset):
            if not len(other.y.values) and other.share is None:
                raise ValueError("a set in eval_set has no rows")
            if schema.requires_offset and not schema.offset_column and other._offset is None:
                raise ValueError("a set in eval_set needs its offset; pass Dataset(X, y, offset=)")
            rows = other.rows(task, schema)
            held = self._route(other) if len(rows) else []
            earlier = other.matrices(schema, "scoring") if self.rounds and len(rows) else ()
        else:
            rows, held = self._data.rows(task, schema).take(other), other.tolist()
        self._core.watch(held, rows.for_core(task), earlier, self._n_jobs)
        return rows

    def _route(self, other: Dataset) -> Any:
        """The training rows need none. Bins serve if every tree is cut at their edges."""
        if self._features.are_those_of(other) and not self._drops_trees:
            return None
        # Scoring takes codes that binning refuses.
        has_codes = other.is_whole and any(column.kind == "code" for column in self._schema.columns)
        if self.params["tree_method"] != "hist" or self._drops_trees or has_codes:
            return self._features.matrix("scoring", other)
        return self._features.bins_like(self._bins, other, self._n_jobs)

    def step(self, gradients: tuple[Any, Any] | None = None) -> None:
        """Trains one round, on the given `(gradient, hessian)` or else on the objective's."""
        if gradients is None:
            self.advance(1)
        else:
            self._run(check_gradients(gradients, self.margins().shape), 1)

    def advance(self, most_rounds: int, n_jobs: int | None = None) -> None:
        """Trains between one and `most_rounds` rounds, sparing a call into the core for each."""
        self._run(self._next_source(), 1 if self.calls_python else most_rounds, n_jobs)

    def refit_round(self, model: Model) -> None:
        self._core.refit(model._core, self._next_source(), self._n_jobs)
        self.rounds += 1

    def _next_source(self) -> Any:
        return self._source.at(self.margins()) if self._calls_objective else self._source

    def _run(self, source: Any, most_rounds: int, n_jobs: int | None = None) -> None:
        n_jobs = n_jobs or self._n_jobs
        for by_set in self._core.advance(source, self.judge.core, most_rounds, n_jobs):
            self.rounds += 1
            for number, values in enumerate(by_set if self.history else ()):
                for name, score in self._scores(number, values).items():
                    self.history[number][name].append(score)

    def _scores(self, number: int, values: list[float]) -> dict[str, float]:
        scores = self._scorers[number](values, lambda: self._predictions(number, self.judge))
        return dict(zip(self.history[number], scores, strict=True))

    def present_scores(self) -> list[dict[str, float]]:
        sets = range(len(self.history))
        return [self._scores(n, self._core.judge(n, self.judge.core, self._n_jobs)) for n in sets]

    def _predictions(self, number: int | None, judge: Judge) -> NDArray[np.float64]:
        return self._task.by_row(self._core.scores(number, judge.core, self._n_jobs))

    def margins_of(self, number: int | None) -> NDArray[np.float64]:
        """Those of a set, or of the training rows, output by output."""
        return self._core.margins_of(number)

    def predictions(self, number: int, *, are_margins: bool) -> NDArray[np.float64]:
        """A validation set's, after the last round."""
        if are_margins:
            return self._task.by_row(self.margins_of(number))
        return self._predictions(number, self.judge)

    def training_score(self, metric: Any) -> tuple[float, bool]:
        """A metric, or the objective's own, on the training rows; and whether higher is better."""
        if metric not in self._training_judges:
            judge = Judge.of_fit(self._task, metric and [metric])
            self._training_judges[metric] = judge, judge.for_rows(self.training_rows())
        judge, scorer = self._training_judges[metric]
        values = self._core.judge(None, judge.core, self._n_jobs)
        return scorer(values, lambda: self._predictions(None, judge))[0], judge.metrics[0].maximize

    def set_learning_rate(self, rate: float) -> None:
        self._core.set_learning_rate(rate)

    def margins(self) -> NDArray[np.float64]:
        """A read-only view of the training rows' margins, which later rounds leave alone."""
        return self._task.by_row(np.asarray(self._core.margins(self._n_jobs)))

    def lightness(self) -> tuple[float, int, float]:
        """The Hessians' sum in the first round's heaviest tree, which is infinite before that
        round; the number of rows; and their mean `sample_weight`.
        """
        return self._core.first_cover(), *self._size

    def snapshot(self, rounds: int | None = None) -> Model:
        """The model of the first `rounds` rounds, or of all so far. It shares their trees."""
        rounds, features = self.rounds if rounds is None else rounds, self._features
        params = settings.for_model(self.params, self._task.objective, self._schema)
        params["n_estimators"] = rounds
        if self._earlier and self._earlier.objective == "multi:softmax":
            params["objective"] = self._earlier.objective  # its link still picks a class
        core = features.for_columns(self._core.snapshot(rounds, self._link))
        classes, notes = self._task.classes, self._notes(rounds)
        return Model(core, features.model_schema, classes, params, self.history, notes)

    def _notes(self, rounds: int) -> dict[str, Any]:
        notes: dict[str, Any] = {}
        if self._drops_trees:
            notes["tree_weights"] = self._core.weights(rounds)
        if getattr(self._task.objective, "lambdarank_unbiased", False):
            notes["position_bias"] = json.loads(self._source.bias())
        if self.history and self.history_start:
            notes["history_start"] = self.history_start
        if self._data.qid_column is not None:
            notes["qid_column"] = self._data.qid_column
        return notes
