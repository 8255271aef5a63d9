"""The result of `Model.explain`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..checks import Integer, prefixed
from ..inputs.schema import Name, Schema
from ..model import Model
from .terms import feature_names, find_output, plain_value


class Reason(NamedTuple):
    """What one feature of one row adds to a margin."""

    feature: Name
    #: As the model read it: None if it is missing, or a level that the model does not know.
    value: Any
    contribution: float
    #: Whose margin: a class, the position of one of several outputs, or else None.
    output: Any


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """SHAP values on the margin scale. A row's base value and values sum to its margin.

    The arrays have no axis of outputs if there is just one, and none of rows in the explanation
    of one row, which `explain_row` and `explanation[row]` give.
    """

    #: (rows, features, outputs)
    values: NDArray[np.float64]
    #: (rows, outputs): the mean margin, plus the row's offset.
    base_values: NDArray[np.float64]
    #: (rows, features): what the model read. A level is its position, and a time is in seconds.
    data: NDArray[np.float64]
    #: (rows, features, features, outputs): symmetric, and summing to `values`; or None.
    interactions: NDArray[np.float64] | None
    schema: Schema
    #: For each output: the class that it scores, its position among several, or else None.
    outputs: tuple[Any, ...]

    @property
    def feature_names(self) -> Sequence[Name]:
        """Positions, if the training data had no names."""
        return feature_names(self.schema)

    @property
    def is_one_row(self) -> bool:
        return self.data.ndim == 1

    def __getitem__(self, rows: Any) -> Self:
        """The explanation of one row, or of those that a slice, a list or a mask picks."""
        if self.is_one_row or isinstance(rows, tuple) or rows is None or np.ndim(rows) > 1:
            raise TypeError(f"only the rows of a table's explanation can be picked, got {rows!r}")
        return self._take(rows, self.data[rows], self.outputs)

    def for_output(self, output: Any) -> Self:
        """The explanation of one of `outputs`."""
        position = find_output(output, self.outputs)
        if len(self.outputs) == 1:
            return self
        return self._take((..., position), self.data, (self.outputs[position],))

    def _take(self, index: Any, data: NDArray[np.float64], outputs: tuple[Any, ...]) -> Self:
        return replace(
            self,
            values=self.values[index],
            base_values=self.base_values[index],
            data=data,
            interactions=None if self.interactions is None else self.interactions[index],
            outputs=outputs,
        )

    def top(self, count: int = 3, *, output: Any = None) -> Any:
        """A row's reasons, the largest in size first; for a table, a list of those for each row.

        Features that add nothing are left out. Of several outputs, the default is the one with
        the row's highest margin, which is the class that is predicted.
        """
        count = Integer(0)("count", count)
        if output is not None:
            return self.for_output(output).top(count)
        data = np.atleast_2d(self.data)
        values = self.values.reshape(*data.shape, len(self.outputs))
        margins = values.sum(axis=1) + self.base_values.reshape(len(data), len(self.outputs))
        # Summing again rounds differently, which must not break a tie.
        slack = 1e-12 * (np.abs(values).sum(axis=1) + np.abs(margins)).max(axis=1, keepdims=True)
        highest = margins >= margins.max(axis=1, keepdims=True) - slack
        reasons = [
            self._reasons(data[row], values[row, :, position], self.outputs[position], count)
            for row, position in enumerate(highest.argmax(axis=1).tolist())
        ]
        return reasons[0] if self.is_one_row else reasons

    def _reasons(
        self, data: NDArray[np.float64], values: NDArray[np.float64], output: Any, count: int
    ) -> list[Reason]:
        names, columns = self.feature_names, self.schema.columns
        return [
            Reason(names[i], plain_value(columns[i], data[i]), float(values[i]), output)
            for i in np.argsort(-np.abs(values), kind="stable")[:count].tolist()
            if values[i]
        ]

    def to_shap(self) -> Any:
        """The values as a `shap.Explanation`, for shap's own plots."""
        import shap

        shown = self.data.astype(object)
        for position, column in enumerate(self.schema.columns):
            if column.kind != "number":
                cells = np.atleast_2d(shown)[:, position]
                plain = [plain_value(column, number) for number in cells]
                cells[:] = ["missing" if value is None else str(value) for value in plain]
        return shap.Explanation(
            self.values,
            base_values=self.base_values,
            data=self.data,
            display_data=shown,
            feature_names=list(map(str, self.feature_names)),
            output_names=list(map(str, self.outputs)) if len(self.outputs) > 1 else None,
        )

    def __repr__(self) -> str:
        facts = "one row" if self.is_one_row else f"{len(self.data)} rows"
        facts += f", {self.data.shape[-1]} features"
        if len(self.outputs) > 1:
            facts += f", {len(self.outputs)} outputs"
        elif self.outputs[0] is not None:
            facts += f", the margin of {self.outputs[0]!r}"
        return f"<hedgerow.Explanation: {facts}>"


def explain(
    model: Model,
    matrix: _core.Matrix,
    offsets: Any,
    has_interactions: bool,
    background: Any,
    n_jobs: int | None,
    *,
    is_one_row: bool,
) -> Explanation:
    if not isinstance(has_interactions, bool | np.bool_):
        raise TypeError(f"interactions must be True or False, got {has_interactions!r}")
    if has_interactions and background is not None:
        raise ValueError("interactions cannot be found against a background; pass one of them")
    others = None if background is None else _read_background(model, background)
    flat = model._explainer().explain(matrix, offsets, has_interactions, others, n_jobs)
    data, base_values, values, interactions = flat
    schema, outputs = model._schema, model._outputs()
    width = len(schema.columns)
    rows = () if is_one_row else (len(data) // width,)
    last = (len(outputs),) if len(outputs) > 1 else ()
    return Explanation(
        values.reshape(*rows, width, *last),
        base_values.reshape((*rows, *last))[()],
        data.reshape(*rows, width),
        None if interactions is None else interactions.reshape(*rows, width, width, *last),
        schema,
        outputs,
    )


def _read_background(model: Model, background: Any) -> _core.Matrix:
    try:
        return model._read_table(background, None, has_offsets=False)[0]
    except (TypeError, ValueError) as error:
        raise prefixed("background must be a table like X:", error) from None
