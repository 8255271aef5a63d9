"""A trained model."""

import json
import os
from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from .checks import thread_limit
from .inputs.schema import Name, Schema
from .inputs.shortcuts import as_one_row, read_plainly
from .storage import metadata

if TYPE_CHECKING:
    from .auto.intervals import Intervals
    from .explaining.dependence import PartialDependence
    from .explaining.explanation import Explanation

_SCALARS = {bool, int, float, str}


class Model(_core.RowScorer):
    """Trees, with all that is needed to score with them. It never changes, so threads may share it.

    Get one from `train`, `load` or an estimator's `model_`.
    """

    def __init__(
        self,
        core: _core.Model,
        schema: Schema,
        classes: NDArray[Any] | None,
        params: Mapping[str, Any],
        history: list[dict[str, list[float]]],
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        self._core = core
        self._schema = schema
        self._classes = classes
        self._params = _copied(params)
        self._history = metadata.map_scores(float, history)
        # What some ways of training leave behind, and no score depends on.
        self._notes = dict(notes or {})
        self._laid_out: _core.Explainer | None = None
        self._calibrated: Intervals | None = None

    @property
    def schema(self) -> Schema:
        """The columns that the model expects."""
        return self._schema

    @property
    def classes(self) -> NDArray[Any] | None:
        """The class labels, sorted; None for regression."""
        return None if self._classes is None else self._classes.copy()

    @property
    def objective(self) -> str:
        """The name of the loss; "function" for a plain function, and its maker's if imported."""
        return str(self._params["objective"])

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that train this model again, from the same data and with no eval_set."""
        return _copied(self._params)

    @property
    def history(self) -> list[dict[str, list[float]]]:
        """For each validation set, each metric's score after each round that was trained."""
        return deepcopy(self._history)

    @property
    def n_rounds(self) -> int:
        """The number of boosting rounds: after early stopping, those up to the best."""
        return self._core.rounds()

    @property
    def n_trees(self) -> int:
        """The number of trees, which the time of scoring goes with."""
        return self._core.trees()

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 hash of everything that predictions depend on."""
        from hashlib import sha256

        classes = json.dumps(metadata.classes_for_file(self._classes))
        return sha256(self._core.to_json(classes, is_for_hashing=True)).hexdigest()

    def predict(
        self,
        X: Any,
        *,
        offset: Any = None,
        output: "_core.Output" = "response",
        rounds: "_core.Rounds" = None,
        n_jobs: int | None = None,
    ) -> NDArray[Any]:
        """Scores each row of `X`.

        "response" is a number, the probability of `classes[1]`, or a column of probabilities for
        each class. "margin" is the same before the link. "leaf" has a column for each tree, with
        the number of the row's leaf among that tree's nodes.

        `rounds` keeps to the first so many rounds, or to those from `start` up to `stop`.

        A model that was trained with an `offset` needs one, unless `X` has the column that held it.
        """
        n_jobs = thread_limit("n_jobs", n_jobs)
        matrix, offsets = self._read_table(X, offset, has_offsets=output != "leaf")
        return self._core.predict(matrix, offsets, output, rounds, n_jobs)

    def _read_table(self, X: Any, offset: Any, *, has_offsets: bool) -> tuple[_core.Matrix, Any]:
        is_plain = offset is None and not self._schema.requires_offset
        values = read_plainly(X, self._schema, self._read_rows) if is_plain else None
        if values is not None:
            return _core.Matrix(values, self._schema.core, None), None
        # Plain rows and arrays never need these, and they would double the time of the import.
        from .inputs import encoding, offsets, tables

        matrix = encoding.encode(table := tables.to_table(X), self._schema, "scoring")
        if not has_offsets:
            return matrix, None
        return matrix, offsets.read_offsets(offset, table, self._schema, self._core.outputs())

    def _predict_any_row(self, row: Any, offset: Any, output: Any, rounds: Any) -> Any:
        """`predict_row`, for whatever the core does not read by itself."""
        X, offset = as_one_row(row), _as_one_offset(offset)
        score = self.predict(X, offset=offset, output=output, rounds=rounds)[0]
        return score if score.ndim else float(score)

    def explain(
        self,
        X: Any,
        *,
        offset: Any = None,
        interactions: bool = False,
        background: Any = None,
        n_jobs: int | None = None,
    ) -> "Explanation":
        """Exact SHAP values of each row's margin, and with `interactions` those of each pair.

        A feature that is left out goes both ways at a split, in proportion to the covers. Given a
        `background` table, it takes its values from those rows instead: the interventional form.
        """
        from .explaining.explanation import explain

        n_jobs = thread_limit("n_jobs", n_jobs)
        table = self._read_table(X, offset, has_offsets=True)
        return explain(self, *table, interactions, background, n_jobs, is_one_row=False)

    def explain_row(
        self, row: Any, *, offset: Any = None, interactions: bool = False, background: Any = None
    ) -> "Explanation":
        """Explains a row that `predict_row` takes. The result is `explain([row])[0]`."""
        from .explaining.explanation import explain

        if (values := self._read_row(row, offset)) is None:
            table = self._read_table(as_one_row(row), _as_one_offset(offset), has_offsets=True)
        else:
            width = len(self._schema.columns)
            offsets = values[np.newaxis, width:] if len(values) > width else None
            table = _core.Matrix(values[np.newaxis, :width], self._schema.core, None), offsets
        return explain(self, *table, interactions, background, 1, is_one_row=True)

    def _explainer(self) -> _core.Explainer:
        # Not a `cached_property`, which takes a lock in Python 3.11.
        if self._laid_out is None:
            self._laid_out = _core.Explainer(self._core)
        return self._laid_out

    def _intervals(self) -> "Intervals":
        from .auto.intervals import Intervals

        if self._calibrated is None:
            self._calibrated = Intervals(self._notes.get("intervals"))
        return self._calibrated

    def _outputs(self) -> tuple[Any, ...]:
        """For each output: the class that it scores, its position among several, or else None."""
        count = self._core.outputs()
        if self._classes is not None:
            return tuple(self._classes[-count:].tolist())
        return tuple(range(count)) if count > 1 else (None,)

    def importance(self, kind: str = "total_gain") -> dict[Name, float]:
        """For each feature: the "count" of its splits, their mean "gain" or "cover", or their
        "total_gain" or "total_cover".
        """
        from .explaining.trees import importance

        return importance(self._core, self._schema, kind)

    def partial_dependence(
        self, features: Any, *, n_jobs: int | None = None
    ) -> "PartialDependence":
        """The mean margin as some features vary, with the others averaged by the trees' covers.

        `features` is a name or position, a list of those, or a dict from those to the values to
        try. By default these are the levels, or numbers between the model's thresholds.
        """
        from .explaining.dependence import partial_dependence

        return partial_dependence(self, features, thread_limit("n_jobs", n_jobs))

    def tree_table(self, tree: int | None = None) -> dict[str, NDArray[Any]]:
        """The nodes of one tree or of all, as columns that `pandas.DataFrame` takes."""
        from .explaining.trees import table

        return table(self._core, self._schema, self._outputs(), tree)

    def slice(self, rounds: "_core.Rounds") -> "Model":
        """The model of the first so many rounds, or of those from `start` up to `stop`."""
        core = self._core.slice(rounds)
        params = self._params | {"n_estimators": core.rounds()}
        notes = {n: note for n, note in self._notes.items() if n in ("qid_column", "history_start")}
        start, stop = self._core.trees_of(rounds)
        if "tree_weights" in self._notes:
            notes["tree_weights"] = self._notes["tree_weights"][start:stop]
        # The scores of later rounds include the earlier trees.
        history = [] if start else self._history_until(core.rounds())
        return Model(core, self._schema, self._classes, params, history, notes)

    def _history_start(self) -> int:
        """The number of rounds before the first that was judged."""
        return int(self._notes.get("history_start", 0))

    def _history_until(self, rounds: int) -> list[dict[str, list[float]]]:
        count = max(rounds - self._history_start(), 0)
        return [{name: scores[:count] for name, scores in h.items()} for h in self._history]

    def _with_notes(self, notes: Mapping[str, Any]) -> "Model":
        parts = self._core, self._schema, self._classes, self._params, self._history
        return Model(*parts, self._notes | dict(notes))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as JSON. If that fails, a file already at `path` is left as it was."""
        from .storage.files import write_atomically

        write_atomically(path, self.to_bytes())

    def export(self, path: str | os.PathLike[str], format: str) -> None:
        """Writes the model for "onnx", "xgboost" or "treelite", or raises if it cannot be held.

        The last two are JSON if `path` ends in .json, and otherwise UBJSON.
        """
        from .exporting import export

        export(self, path, format)

    def to_bytes(self) -> bytes:
        """What `save` writes, and `load` reads."""
        return self._core.to_json(self._metadata(), is_for_hashing=False)

    def _metadata(self) -> str:
        return metadata.write(self._classes, self._params, self._history, self._notes)

    def __reduce__(self) -> tuple[Any, ...]:
        from .storage.loading import unpickle

        return unpickle, (self._core.to_msgpack(self._metadata()),)

    def __repr__(self) -> str:
        facts = f"{self.n_rounds} rounds, {len(self._schema.columns)} features"
        if self._classes is not None and self._core.outputs() == 1:
            facts += f", scores class {self._classes.item(1)!r}"
        elif self._classes is not None:
            facts += f", {len(self._classes)} classes"
        return f"<hedgerow.Model: {self.objective}, {facts}>"


def _copied(params: Mapping[str, Any]) -> dict[str, Any]:
    return {n: v if v is None or type(v) in _SCALARS else deepcopy(v) for n, v in params.items()}


def _as_one_offset(offset: Any) -> Any:
    """One row's offset as that of a table."""
    return offset if offset is None or isinstance(offset, str) else [offset]
