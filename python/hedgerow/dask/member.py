"""One worker's part in a fit: its partitions as a data set, and the ordinary trainer on that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..boosting.continuing import carry_history
from ..boosting.trainer import Trainer
from ..data.batched import Batched
from ..data.dataset import Dataset
from ..data.repeatable import hashed
from ..data.rows import Rows
from ..inputs.batches import read_batch
from ..inputs.offsets import read_offsets
from ..inputs.schema import Schema
from ..model import Model
from ..task import Task
from .census import Census
from .link import Address, Link


@dataclass(frozen=True)
class Job:
    """What every member needs to start the same fit."""

    task: Task
    given: Mapping[str, Any]
    earlier: Model | None = None
    #: The share of rows, or of queries, to hold out and judge in place of any validation sets.
    held_share: float = 0.0


@dataclass(frozen=True)
class State:
    """What the client follows of a fit."""

    rounds: int
    history: list[dict[str, list[float]]]


class Member:
    """`partitions` are, for the training set and then each validation set, those here by number."""

    def __init__(
        self, partitions: list[dict[int, Any]], link: Link, rank: int, threads: int
    ) -> None:
        self._partitions, self.link, self._rank, self._threads = partitions, link, rank, threads

    def load(
        self, addresses: Sequence[Address], censuses: Sequence[Census], schema: Schema
    ) -> None:
        self.link.addresses = addresses
        self._sets = [
            self._dataset(own, census, schema)
            for own, census in zip(self._partitions, censuses, strict=True)
        ]

    def _dataset(self, own: Mapping[int, Any], census: Census, schema: Schema) -> Dataset:
        places = [(census.places[number], census.summaries[number]) for number in own]
        spans = [(place.kept, place.kept + summary.kept) for place, summary in places]
        count = len(self.link.addresses)
        share = _core.Share(spans, census.rows, self.link, self._rank, count)
        if not own:
            return _Nothing(census, share)
        batches = [read_batch(parts) for parts in own.values()]
        data = Batched(lambda: batches, {}, schema=schema)
        data.share = share
        # Errors and random draws go by the numbers that rows and queries have among all.
        rows = np.concatenate([np.arange(p.row, p.row + s.rows) for p, s in places])
        data.y = replace(data.y, kept=rows[data.kept_rows].astype(np.uint32))
        if data.queries is not None:
            numbers = [p.query + np.arange(len(s.queries)) for p, s in places]  # type: ignore[arg-type]
            data.queries = np.concatenate(numbers).astype(np.uint32)[data.queries]
        return data

    def start(self, job: Job) -> tuple[dict[str, Any], State]:
        data, *sets = self._sets
        n_jobs = min(job.given.get("n_jobs") or self._threads, self._threads)
        given = {**job.given, "n_jobs": n_jobs}
        is_held = self._is_held(data, job) if job.held_share else None
        is_training = None if is_held is None else ~is_held
        trainer = Trainer(data, job.task, given, earlier=job.earlier, is_training=is_training)
        for other in sets if is_held is None else [np.flatnonzero(is_held).astype(np.uint32)]:
            trainer.watch(other)
        if job.earlier is not None:
            carry_history(job.earlier, trainer)
        self._trainer = trainer
        return trainer.params, State(trainer.rounds, trainer.history)

    def _is_held(self, data: Dataset, job: Job) -> NDArray[np.bool_]:
        units = data.y.kept if data.queries is None else data.queries
        return hashed(units, job.given.get("random_state", 0)) < job.held_share * 2.0**64  # type: ignore[arg-type]

    def advance(self, rounds: int) -> State:
        """Trains so many rounds, and returns their scores."""
        trainer, goal = self._trainer, self._trainer.rounds + rounds
        while trainer.rounds < goal:
            trainer.advance(goal - trainer.rounds)
        news = [{name: scores[-rounds:] for name, scores in h.items()} for h in trainer.history]
        return State(goal, news)

    def ask(self, method: str, *args: Any) -> Any:
        return getattr(self._trainer, method)(*args)


class _Nothing(Dataset):
    """The rows of a validation set on a worker that has none, but must still take part."""

    def __init__(self, census: Census, share: _core.Share) -> None:
        first = next(iter(census.summaries.values()))
        has_offset = first.schema is not None and first.schema.requires_offset
        self._examples, offset = census.labels(), np.empty(0) if has_offset else None
        super().__init__(np.empty((0, 0)), self._examples.values[:0], offset=offset)
        self.share = share
        self.weights = np.empty(0) if first.is_weighted else None
        self.queries = None if first.queries is None else np.empty(0, np.uint32)

    def rows(self, task: Task, schema: Schema) -> Rows:
        """An objective is never asked to read no labels."""
        offsets = read_offsets(self._offset, self._table, schema, task.outputs)
        labels = task.encode(self._examples)[:0]
        return Rows(self.y, labels, self.weights, offsets, self.queries, self.share)
