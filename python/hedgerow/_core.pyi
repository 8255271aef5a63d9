"""The Rust engine. Settings, schemas and formulas cross as JSON."""

from datetime import date, timedelta
from typing import Any, Literal, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__version__: str

Output: TypeAlias = Literal["response", "margin", "leaf"]
Rounds: TypeAlias = int | tuple[int, int] | range | slice | None

def instruction_set() -> str:
    """The vector instructions in use, such as "avx2"."""

@final
class Schema:
    def __new__(cls, json: str, repeats: list[int]) -> Schema:
        """Each column in the JSON stands for as many as `repeats` says."""
    def to_json(self) -> str: ...

@final
class Matrix:
    """A borrowed table, or the rows of it that are numbered in `kept`.

    `held` is a 2-D array, a list of each column's chunks, or the parts of a sparse matrix.
    """

    def __new__(cls, held: Any, schema: Schema, kept: NDArray[np.uint32] | None) -> Matrix: ...

@final
class Bins:
    """Quantile bins, or with `max_bin=None` the sorted columns of the exact method."""

    def __new__(cls, matrix: Matrix, max_bin: int | None, n_jobs: int | None) -> Bins: ...

@final
class Targets:
    """Labels and weights. With several outputs, a label is the number of a class."""

    def __new__(
        cls,
        labels: NDArray[np.float64],
        weights: NDArray[np.float64] | None,
        offsets: NDArray[np.float64] | None,
        outputs: int,
    ) -> Targets: ...
    def means(self) -> list[float]:
        """The weighted mean label, or each class's share of the weight."""
    def mean_results(
        self, program: Program, intercepts: list[float], n_jobs: int | None
    ) -> list[float]:
        """The weighted mean of each result for each output, before any tree."""
    def mean_weight(self) -> float: ...

@final
class Program:
    def __new__(cls, json: str) -> Program: ...
    def apply(self, margins: list[float]) -> list[float]:
        """Runs a formula of one argument on one row."""

@final
class Validation:
    def __new__(cls, matrix: Matrix, targets: Targets, metrics: Program) -> Validation: ...

@final
class Trainer:
    def __new__(
        cls,
        bins: Bins,
        targets: Targets,
        schema: Schema,
        intercepts: list[float],
        params: str,
        validations: list[Validation],
    ) -> Trainer: ...
    def advance(
        self,
        source: Program | tuple[NDArray[np.float64], NDArray[np.float64]],
        most_rounds: int,
        n_jobs: int | None,
    ) -> list[list[list[float]]]:
        """Trains at least one round. Returns mean losses by round, validation set and metric."""
    def margins(self) -> Any:
        """An array interface to the training margins, output by output."""
    def first_cover(self) -> float: ...
    def snapshot(self, rounds: int, link: Program) -> Model: ...

@final
class Model:
    def to_json(self, metadata: str, is_for_hashing: bool) -> bytes: ...
    def schema(self) -> Schema: ...
    def rounds(self) -> int: ...
    def outputs(self) -> int: ...
    def slice(self, rounds: Rounds) -> Model: ...
    def predict(
        self,
        matrix: Matrix,
        offsets: NDArray[np.float64] | None,
        output: Output,
        rounds: Rounds,
        n_jobs: int | None,
    ) -> NDArray[Any]: ...

@final
class Explainer:
    def __new__(cls, model: Model) -> Explainer: ...
    def explain(
        self,
        matrix: Matrix,
        offsets: NDArray[np.float64] | None,
        has_interactions: bool,
        background: Matrix | None,
        n_jobs: int | None,
    ) -> tuple[Any, ...]:
        """Flat arrays of the data, the base values, the values, and the interactions or None."""
    def dependence(
        self, features: list[int], grid: NDArray[np.float64], n_jobs: int | None
    ) -> NDArray[np.float64]:
        """The mean margins at each row of `grid`, flat."""

def nodes(model: Model, tree: int | None) -> dict[str, NDArray[Any]]:
    """Columns of nodes, with −1 or NaN for none.

    "levels" and "value" count each node's entries in "all_levels" and "all_values".
    """

@final
class Foreign:
    """Another library's trees."""

    def maker(self) -> str: ...
    def facts(self) -> str:
        """The rest of what its file says."""
    def rounds(self) -> int: ...
    def greatest_codes(self) -> dict[int, int]:
        """For each feature that is split by sets of codes."""
    def assemble(
        self, schema: Schema, intercepts: list[float], link: Program, is_averaged: bool
    ) -> Model: ...

def load(file: bytes) -> tuple[Model, str] | Foreign:
    """One of our models with its metadata, or another library's trees."""

class RowScorer:
    """Its subclass must have `_predict_any_row`, for the rows that are not plain."""

    def __new__(cls, model: Model, *_others: Any) -> Self: ...
    def predict_row(
        self, row: Any, *, offset: Any = None, output: Output = "response", rounds: Rounds = None
    ) -> Any:
        """Scores one row: a dict, list, tuple or 1-D array. The result is `predict([row])[0]`."""
    def _read_row(self, row: Any, offset: Any) -> NDArray[np.float64] | None: ...
    def _read_rows(self, rows: list[Any], are_matched: bool) -> NDArray[np.float64] | None: ...

def plain_time(value: date | timedelta) -> tuple[Literal["instant", "datetime", "duration"], float]:
    """Its kind and its seconds."""
