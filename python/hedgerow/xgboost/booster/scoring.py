"""A native model's predictions, in XGBoost's shapes and types."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ...inputs.offsets import read_offsets
from ...inputs.schema import Schema
from ...model import Model
from ...objectives import Objective
from ..errors import XGBoostError
from ..features import LARGE, Features


def with_core(model: Model, core: _core.Model, schema: Schema | None = None) -> Model:
    return Model(core, schema or model.schema, None, model._params, [], model._notes)


def base_scores(model: Model, objective: Objective) -> list[float]:
    intercepts = np.array(model._core.intercepts())
    scores = objective.link(intercepts) if objective.has_base_prediction else intercepts
    return list(scores.tolist())


def stacked(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def shaped_margin(margin: NDArray[Any], rows: int, outputs: int) -> NDArray[Any]:
    if margin.shape not in ((rows, outputs), (rows * outputs,)):
        raise XGBoostError(f"base_margin must have the shape {rows, outputs}, got {margin.shape}")
    return margin.reshape(rows, outputs)


class Scorer:
    """A model, and what is made from it to score with."""

    def __init__(self, model: Model) -> None:
        self.model, self.rounds = model, model.n_rounds
        intercepts = model._core.intercepts()
        self.outputs = len(intercepts)
        #: float32 would round away all that the trees add to a large intercept.
        self.dtype = np.float64 if max(map(abs, intercepts)) >= LARGE else np.float32
        self.knows_levels = all(c.levels for c in model.schema.columns if c.kind == "code")
        self._variants = {(model.schema.requires_offset, model.schema.missing): model}
        self._last_slice: tuple[Any, Model] = None, model

    def model_for(self, base_margin: Any, missing: float | None = None) -> Model:
        """The same trees, for a table's marker. A base margin takes the intercept's place."""
        if base_margin is None and self.model.schema.requires_offset:
            raise XGBoostError("the model was trained with base_margin, so it needs one")
        return self._variant(base_margin is not None, missing)

    def reading(self, missing: float | None) -> Model:
        return self._variant(self.model.schema.requires_offset, missing)

    def _variant(self, has_margin: bool, missing: float | None) -> Model:
        if (known := self._variants.get((has_margin, missing))) is None:
            old = self.model._core
            schema = replace(self.model.schema, requires_offset=has_margin, missing=missing)
            intercepts = [0.0] * self.outputs if has_margin else old.intercepts()
            known = with_core(self.model, old.reframe(schema.core, intercepts, old.link()), schema)
            self._variants[has_margin, missing] = known
        return known

    def span(self, iteration_range: tuple[int, int]) -> tuple[int, int] | None:
        """As the native `rounds`. An end of 0 is the last round."""
        start, stop = iteration_range
        if not start and (not stop or stop == self.rounds):
            return None
        if not 0 <= start <= (stop or self.rounds) <= self.rounds:
            raise XGBoostError(
                f"iteration_range {iteration_range} is out of range for {self.rounds} rounds"
            )
        return int(start), int(stop or self.rounds)

    def _read(self, features: Features, base_margin: Any) -> tuple[Model, _core.Matrix, Any]:
        table = features.table
        if not table.rows and self.model.schema.requires_offset:
            base_margin = np.empty(0)
        model = self.model_for(base_margin, features.missing)
        if base_margin is not None:
            base_margin = shaped_margin(np.asarray(base_margin), table.rows, self.outputs)
            base_margin = read_offsets(base_margin, table, model.schema, self.outputs)
        return model, features.matrix(model.schema, "scoring"), base_margin

    def scores(
        self, features: Features, base_margin: Any, output: Any, span: Any, n_jobs: int | None
    ) -> NDArray[Any]:
        model, matrix, offsets = self._read(features, base_margin)
        return model._core.predict(matrix, offsets, output, span, n_jobs)

    def leaves(
        self, features: Features, span: Any, n_jobs: int | None, *, is_strict: bool
    ) -> NDArray[np.float32]:
        model = self.reading(features.missing)
        matrix = features.matrix(model.schema, "scoring")
        leaves = model._core.predict(matrix, None, "leaf", span, n_jobs).astype(np.float32)
        if not is_strict:
            return leaves[:, 0] if leaves.shape[1] == 1 else leaves
        rounds = self.rounds if span is None else span[1] - span[0]
        per_round = leaves.shape[1] // max(rounds, 1)
        groups = 1 if per_round % self.outputs else self.outputs
        return leaves.reshape(len(leaves), rounds, groups, per_round // groups)

    def contributions(
        self, features: Features, base_margin: Any, kind: str, span: Any, n_jobs: int | None
    ) -> NDArray[Any]:
        """(rows, outputs, features + 1), with that last axis twice if `kind` is "interactions"."""
        model, matrix, offsets = self._read(features, base_margin)
        if span is not None:
            known, sliced = self._last_slice
            if known != (model, span):
                self._last_slice = (model, span), (sliced := model.slice(span))
            model = sliced
        rows, width = features.table.rows, len(model.schema.columns)
        if kind == "approximate":
            from ...explaining.paths import path_contributions

            base, values = path_contributions(model._core, width, matrix, offsets, n_jobs)
        else:
            has_pairs = kind == "interactions"
            _, base, values, pairs = model._explainer().explain(
                matrix, offsets, has_pairs, None, n_jobs
            )
            if has_pairs:
                found = np.zeros((rows, self.outputs, width + 1, width + 1), self.dtype)
                pairs = pairs.reshape(rows, width, width, self.outputs)
                found[..., :-1, :-1] = pairs.transpose(0, 3, 1, 2)
                found[..., -1, -1] = base.reshape(rows, self.outputs)
                return found
        found = np.empty((rows, self.outputs, width + 1), self.dtype)
        found[..., :-1] = values.reshape(rows, width, self.outputs).transpose(0, 2, 1)
        found[..., -1] = base.reshape(rows, self.outputs)
        return found
