"""The Rust engine. Settings, schemas and formulas cross as JSON."""

from collections.abc import Callable, Iterable
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

__version__: str
#: LightGBM takes anything this small for zero.
NEARLY_ZERO: float

Output: TypeAlias = Literal["response", "margin", "leaf"]
Rounds: TypeAlias = int | tuple[int, int] | range | slice | None

def instruction_set() -> str:
    """The vector instructions in use, such as "avx2"."""

def cores() -> int:
    """How many threads can run at once."""

@final
class Schema:
    def __new__(cls, json: str, repeats: list[int]) -> Schema:
        """Each column in the JSON stands for as many as `repeats` says."""
    def with_statistics(
        self, lookups: list[tuple[tuple[int, ...], NDArray[np.uint32], NDArray[np.float32]]]
    ) -> Schema:
        """Each lookup has its columns, a line of codes for each, and a line for each statistic."""
    def statistics(self) -> list[tuple[int, int]]:
        """The first and the last column of each feature that follows the columns."""
    def to_json(self) -> tuple[str, list[int]]: ...

@final
class Matrix:
    """A borrowed table, or the rows of it that are numbered in `kept`.

    `held` is a 2-D array, a list of each column's chunks, or the parts of a sparse matrix.
    """

    def __new__(cls, held: Any, schema: Schema, kept: NDArray[np.uint32] | None) -> Matrix: ...

@final
class Share:
    """The spans of a data set's rows that are in this process, which is one of `count`.

    `link` has `send(to, message)` and `receive(sender)`. Every process must make the same calls.
    """

    def __new__(
        cls, spans: list[tuple[int, int]], all_rows: int, link: Any, rank: int, count: int
    ) -> Share: ...
    @staticmethod
    def whole(rows: int) -> Share: ...
    @property
    def all_rows(self) -> int: ...
    def numbers(self) -> NDArray[np.uintp]:
        """Each row's number among all."""
    def subset(self, rows: int) -> Share:
        """So many of the rows here, and as many as each other process chooses of its own."""
    def total(self, values: NDArray[np.float64]) -> float:
        """The exact sum of every process's values."""
    def gather(self, values: NDArray[np.float64], columns: int) -> NDArray[np.float64]:
        """Every row's values, column by column."""

@final
class Bins:
    """Quantile bins, or with `max_bin=None` the sorted columns of the exact method."""

    def __new__(
        cls, matrix: Matrix, max_bin: int | None, deep: bool, n_jobs: int | None
    ) -> Bins: ...
    @staticmethod
    def empty(rows: int, features: int) -> Bins: ...
    @staticmethod
    def of_batches(
        read: Callable[[], Iterable[Matrix]],
        cuts: int | Bins,
        share: Share,
        folder: Path | None,
        n_jobs: int | None,
    ) -> Bins:
        """Calls `read` twice. `cuts` is `max_bin`, or the bins whose cuts to use."""
    def alike(self, matrix: Matrix, n_jobs: int | None) -> Bins:
        """Another table in the same bins."""
    def edges(self) -> list[list[float]]:
        """For each feature, the least value of each bin but the first."""

@final
class Targets:
    """Labels, with what they mean to the outputs; weights; and offsets."""

    def __new__(
        cls,
        labels: NDArray[np.float64],
        meaning: str,
        weights: NDArray[np.float64] | None,
        offsets: NDArray[np.float64] | None,
        outputs: int,
        queries: NDArray[np.uint32] | None,
        share: Share,
    ) -> Targets: ...
    def means(self) -> list[float]:
        """The weighted mean label, or each class's share of the weight."""
    def mean_results(
        self, program: Program, intercepts: list[float], n_jobs: int | None
    ) -> list[float]:
        """The weighted mean of each result for each output, before any tree."""

@final
class Program:
    def __new__(cls, json: str) -> Program: ...
    def to_json(self) -> str: ...
    def apply(self, margins: list[float]) -> list[float]:
        """Runs a formula of one argument on one row."""

@final
class Listwise:
    """A ranking or Cox loss for some targets, with any position bias that an earlier fit left."""

    def __new__(cls, loss: str, targets: Targets, bias: str, n_jobs: int | None) -> Listwise: ...
    def bias(self) -> str: ...

@final
class Metrics:
    """Its values are the means of its formulas, and then its measures."""

    def __new__(cls, json: str) -> Metrics: ...
    def of(
        self, margins: NDArray[np.float64], targets: Targets, n_jobs: int | None = None
    ) -> list[float]: ...
    def scores(
        self, margins: NDArray[np.float64], outputs: int, n_jobs: int | None
    ) -> NDArray[np.float64]: ...

Source: TypeAlias = Program | Listwise | tuple[NDArray[np.float64], NDArray[np.float64]]

@final
class Trainer:
    """`tables` are the training table for binning and for scoring, if the settings need them.

    A `set` is the number of a validation set, or None for the training rows.
    """

    def __new__(
        cls,
        bins: Bins,
        targets: Targets,
        schema: Schema,
        intercepts: list[float],
        params: str,
        tables: tuple[Matrix | None, Matrix | None],
    ) -> Trainer: ...
    def continue_from(
        self, model: Model, weights: list[float], batches: Iterable[Matrix], n_jobs: int | None
    ) -> None: ...
    def watch(
        self,
        held: Matrix | Bins | list[int] | None,
        targets: Targets,
        batches: Iterable[Matrix],
        n_jobs: int | None,
    ) -> None:
        """Adds a validation set: a table, bins, or some of the training rows, or with None all.

        `batches` are its table, if there are trees already.
        """
    def advance(
        self, source: Source, metrics: Metrics, most_rounds: int, n_jobs: int | None
    ) -> list[list[list[float]]]:
        """Trains at least one round. Returns the metrics' values by round and validation set."""
    def refit(self, model: Model, source: Source, n_jobs: int | None) -> None:
        """Adds the model's next round, with new leaves."""
    def set_learning_rate(self, rate: float) -> None: ...
    def margins(self, n_jobs: int | None) -> Any:
        """An array interface to the margins that the next gradients are for, output by output."""
    def margins_of(self, set: int | None) -> NDArray[np.float64]:
        """A copy of the margins after the last round, output by output."""
    def scores(
        self, set: int | None, metrics: Metrics, n_jobs: int | None
    ) -> NDArray[np.float64]: ...
    def judge(self, set: int | None, metrics: Metrics, n_jobs: int | None) -> list[float]: ...
    def first_cover(self) -> float: ...
    def weights(self, rounds: int) -> list[float]:
        """The trees' DART weights after so many rounds."""
    def snapshot(self, rounds: int, link: Program) -> Model: ...

@final
class Model:
    def to_json(self, metadata: str, is_for_hashing: bool) -> bytes: ...
    def to_msgpack(self, metadata: str) -> bytes: ...
    @staticmethod
    def from_msgpack(bytes: bytes) -> tuple[Model, str]: ...
    def split_totals(self) -> NDArray[np.float64]:
        """For each feature in turn: the number of its splits, their gain and their cover."""
    def schema(self) -> Schema: ...
    def rounds(self) -> int: ...
    def outputs(self) -> int: ...
    def intercepts(self) -> list[float]: ...
    def link(self) -> Program: ...
    def is_averaged(self) -> bool: ...
    def slice(self, rounds: Rounds) -> Model: ...
    def renumbered(self, schema: Schema, features: list[int]) -> Model: ...
    @staticmethod
    def blend(members: list[tuple[Model, float]]) -> Model: ...
    def with_level_sets(self, tree: int | None) -> Model:
        """With thresholds on a column's statistics as sets of levels, in one tree or in all."""
    def trees(self) -> int: ...
    def pick(self, rounds: list[int]) -> Model:
        """The model of the rounds with these numbers."""
    def reframe(self, schema: Schema, intercepts: list[float], link: Program) -> Model:
        """Another model of the same trees."""
    def trees_of(self, rounds: Rounds) -> tuple[int, int]: ...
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

def dump(
    model: Model, legend: list[tuple[str, str]], format: str, with_stats: bool, n_jobs: int | None
) -> list[str]:
    """Each tree as XGBoost prints it. `legend` has each feature's escaped name and its type."""

#: The feature, the threshold, the codes, the children for yes, no and missing, and the gain.
_Branch: TypeAlias = tuple[int, float | None, list[int] | None, list[int], float]

def questions(
    model: Model, types: list[str]
) -> list[tuple[int, int, int | None, float, list[float], _Branch | None]]:
    """Each node's tree, number, output, cover, values and split, in XGBoost's terms."""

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
    def greatest_codes(self) -> dict[int, int]:
        """For each feature that is split by sets of codes."""
    def assemble(
        self, schema: Schema, intercepts: list[float], link: Program, is_averaged: bool
    ) -> Model: ...

def is_tidy(starts: NDArray[Any], indices: NDArray[Any], shape: tuple[int, int]) -> bool:
    """Whether these make a CSR matrix in which each row's indices ascend."""

def ubjson_to_json(file: bytes) -> bytes: ...
def load(file: bytes) -> tuple[Model, str] | Foreign:
    """One of our models with its metadata, or another library's trees."""

@disjoint_base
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
