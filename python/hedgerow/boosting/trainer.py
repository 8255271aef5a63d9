"""The state of a fit. Every training loop drives one of these."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .. import _core, constraints, trace
from ..data.dataset import Dataset
from ..data.features import Features
from ..data.rows import Rows
from ..inputs.schema import Schema
from ..model import Model
from ..objectives import SquaredError
from ..objectives.base import Listwise
from ..objectives.custom import Function
from ..params import OF_OBJECTIVES, with_defaults
from ..task import Task
from .intercepts import for_labels, intercepts
from .judging import Judge

# These say how a fit was watched and run, not what it made.
_NOT_IN_MODEL = ("eval_metric", "early_stopping_rounds", "callbacks", "verbose", "n_jobs", "cv")
# Beyond this depth, most nodes are small.
_DEEP = 12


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
        rows, class_weights = data.weighted_rows(task, self._schema, given, is_training)
        self.params = with_defaults({**given, **task.objective.params}, rows.mean_weight())
        self._size = rows.count, replace(rows, weights=data.weights).mean_weight()
        if class_weights:
            self.params |= {"class_weight": class_weights, "scale_pos_weight": 1.0}
        self._n_jobs = n_jobs = self.params["n_jobs"]
        self.rounds = 0 if earlier is None or refits else earlier.n_rounds
        #: For each validation set, each metric's score after each round.
        self.history: list[dict[str, list[float]]] = []
        self.history_start = self.rounds
        self.judge = Judge(task, [])
        self._scorers: list[Callable[..., list[float]]] = []
        self._training_judges: dict[Any, tuple[Judge, Callable[..., list[float]]]] = {}

        targets = rows.for_core(task)
        self._link = (
            trace.of_margin(task.objective.link) if earlier is None else earlier._core.link()
        )
        self._source = self._gradient_source(rows, targets)
        starts = (
            earlier._core.intercepts()
            if earlier and not refits
            else intercepts(task, rows, targets, self.params["base_score"], n_jobs)
        )
        has_statistics = self.params["target_statistics"] or self.params["pair_statistics"]
        self._features = Features(data, task, rows, self.params) if has_statistics else None
        #: The size of the table, as a guide to the work of a round.
        self.cells = len(rows) * len(self._schema.columns) * task.outputs
        tree_params = self._tree_params(is_weighted=rows.weights is not None)
        del rows  # the core has its own copy, and binning needs the room
        self._start(targets, starts, tree_params, refits=refits)

    def training_rows(self) -> Rows:
        return self._data.weighted_rows(self._task, self._schema, self.params, self._is_training)[0]

    @property
    def calls_python(self) -> bool:
        return self._source is None or self.judge.calls_functions

    def _gradient_source(self, rows: Rows, targets: _core.Targets) -> Any:
        objective = self._task.objective
        if isinstance(objective, Function):
            # A function may compare rows, so every process shows it all of them.
            self._rows, self._labels = rows, rows.gather(rows.labels).view()
            self._labels.flags.writeable = False
            return None
        if not isinstance(objective, Listwise):
            return trace.record(for_labels(objective, rows).derivatives).program()
        if objective.labels == "relevance" and rows.queries is None:
            raise ValueError(f"objective={objective.name!r} needs qid, the query of each row")
        notes = self._earlier._notes if self._earlier and self.rounds else {}
        bias = json.dumps(notes.get("position_bias"))
        return _core.Listwise(json.dumps(objective.for_core()), targets, bias, self._n_jobs)

    def _start(
        self, targets: _core.Targets, starts: list[float], tree_params: str, *, refits: bool
    ) -> None:
        data, schema, params, earlier = self._data, self._schema, self.params, self._earlier
        self._drops_trees = bool(params["rate_drop"] or params["one_drop"])
        for_binning = self._matrix("training") if params["tree_method"] == "approx" else None
        for_scoring = self._matrix("scoring") if self._drops_trees or refits else None
        is_deep = not (0 < params["max_depth"] <= _DEEP or 0 < params["max_leaves"] <= 2**_DEEP)
        if refits:
            self._bins = _core.Bins.empty(len(data.y.values), len(schema.columns))
        elif self._features:
            schema, matrix = self._features.schema, self._features.matrix()
            self._bins = _core.Bins(matrix, params["max_bin"], is_deep, self._n_jobs)
        else:
            self._bins = data.bins(schema, params["max_bin"], is_deep, self._n_jobs)
        tables = for_binning, for_scoring
        self._core = _core.Trainer(self._bins, targets, schema.core, starts, tree_params, tables)
        if earlier and not refits:
            weights = earlier._notes.get("tree_weights", [])
            self._core.continue_from(
                earlier._core, weights, data.matrices(schema, "scoring"), self._n_jobs
            )

    def _tree_params(self, *, is_weighted: bool) -> str:
        params = {
            name: value
            for name, value in self.params.items()
            if name not in ("objective", *_NOT_IN_MODEL)
        }
        params |= {
            name: params[name] or None for name in ("max_depth", "max_leaves", "max_delta_step")
        }
        counts_rows = (
            type(self._task.objective) is SquaredError and params["sampling_method"] == "uniform"
        )
        if counts_rows and not is_weighted and params["min_samples_leaf"] > 1:
            # Every Hessian is 1, which spares a second set of histograms.
            least = max(params["min_child_weight"], params["min_samples_leaf"])
            params |= {"min_child_weight": least, "min_samples_leaf": 1}
        by_column = constraints.by_position(self.params, self._schema)
        by_feature = self._features.constraints(by_column) if self._features else by_column
        return json.dumps(params | by_feature)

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

    def _matrix(self, use: Literal["training", "scoring"], other: Dataset | None = None) -> Any:
        """The training rows' features, or another set's."""
        if self._features:
            return self._features.matrix(other)
        return (other or self._data).matrix(self._schema, use)

    def _route(self, other: Dataset) -> Any:
        """Bins serve if every tree is cut at their edges."""
        # Scoring takes codes that binning refuses.
        has_codes = other.is_whole and any(column.kind == "code" for column in self._schema.columns)
        if self.params["tree_method"] != "hist" or self._drops_trees or has_codes:
            return self._matrix("scoring", other)
        if self._features:
            return self._bins.alike(self._features.matrix(other), self._n_jobs)
        return other.bins_like(self._bins, self._schema, self._n_jobs)

    def step(self, gradients: tuple[Any, Any] | None = None) -> None:
        """Trains one round, on the given `(gradient, hessian)` or else on the objective's."""
        source = (
            self._next_source()
            if gradients is None
            else _check_gradients(gradients, self.margins().shape)
        )
        self._run(source, 1)

    def advance(self, most_rounds: int, n_jobs: int | None = None) -> None:
        """Trains between one and `most_rounds` rounds, sparing a call into the core for each."""
        self._run(self._next_source(), 1 if self.calls_python else most_rounds, n_jobs)

    def refit_round(self, model: Model) -> None:
        self._core.refit(model._core, self._next_source(), self._n_jobs)
        self.rounds += 1

    def _next_source(self) -> Any:
        if self._source is not None:
            return self._source
        margins = self._rows.gather(self.margins())
        gradients = self._task.objective.derivatives(self._labels, margins)
        return tuple(map(self._rows.own, _check_gradients(gradients, margins.shape)))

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
        rounds, objective = self.rounds if rounds is None else rounds, self._task.objective
        left_out = {*_NOT_IN_MODEL, *OF_OBJECTIVES.difference(objective.params)}
        params = {name: value for name, value in self.params.items() if name not in left_out}
        params |= {"objective": objective.name, "n_estimators": rounds}
        if self._earlier and self._earlier.objective == "multi:softmax":
            params["objective"] = self._earlier.objective  # its link still picks a class
        # JSON's keys are text, so a dict with integers among them is kept as a list.
        for name, listed in constraints.by_position(self.params, self._schema).items():
            if isinstance(params[name], dict) and not all(
                isinstance(key, str) for key in params[name]
            ):
                params[name] = listed or None
        notes: dict[str, Any] = (
            {"tree_weights": self._core.weights(rounds)} if self._drops_trees else {}
        )
        if getattr(objective, "lambdarank_unbiased", False):
            notes["position_bias"] = json.loads(self._source.bias())
        if self.history and self.history_start:
            notes["history_start"] = self.history_start
        if self._data.qid_column is not None:
            notes["qid_column"] = self._data.qid_column
        core = self._core.snapshot(rounds, self._link)
        if self._features:
            core = self._features.for_columns(core)
        schema = self._features.whole if self._features else self._schema
        return Model(core, schema, self._task.classes, params, self.history, notes)


def _check_gradients(gradients: Any, shape: tuple[int, ...]) -> tuple[NDArray[np.float64], ...]:
    if not isinstance(gradients, tuple | list) or len(gradients) != 2:
        found = type(gradients).__name__
        raise TypeError(f"the objective must return (gradient, hessian), got a {found}")
    arrays = [np.require(part, np.float64, ["ALIGNED"]) for part in gradients]
    for name, array in zip(("gradient", "hessian"), arrays, strict=True):
        if array.shape not in (shape, ()):
            raise ValueError(f"the objective's {name} must have shape {shape}, got {array.shape}")
    return tuple(np.broadcast_to(array, shape).reshape(shape[0], -1) for array in arrays)
