"""Features that a caller's iterator yields, a batch at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ...inputs.schema import Column
from ...inputs.tables import to_table
from ..errors import XGBoostError, unsupported
from ..features import Features
from ..frames import as_table
from .outline import Outline


class DataIter(ABC):
    """Bins are kept in the directory of `cache_prefix`, if there is one. The other arguments tune
    XGBoost's use of memory, and have no effect.
    """

    cache_prefix: str | None = None

    def __init__(
        self,
        cache_prefix: str | None = None,
        release_data: bool = True,
        on_host: bool = True,
        min_cache_page_bytes: int | None = None,
    ) -> None:
        self.cache_prefix, self.on_host = cache_prefix, on_host

    @abstractmethod
    def reset(self) -> None:
        """Goes back to the first batch."""

    @abstractmethod
    def next(self, input_data: Callable[..., None]) -> bool:
        """Passes a batch to `input_data`, by the keywords of `DMatrix`; or returns False."""


def _one_pass(iterator: DataIter) -> Iterator[dict[str, Any]]:
    """Each batch's keywords."""
    given: list[dict[str, Any]] = []

    def input_data(*unnamed: Any, **info: Any) -> None:
        if unnamed or "data" not in info:
            raise TypeError("Keyword arguments are required, as in input_data(data=X, label=y)")
        given.append(info)

    iterator.reset()
    while iterator.next(input_data):
        if len(given) != 1:
            raise XGBoostError(f"`next` must call input_data once, not {len(given)} times")
        yield given.pop()
    if given:
        raise XGBoostError("`next` gave a batch, so it must return True")
    iterator.reset()


def _cache_dir(iterator: DataIter) -> Path | None:
    if not iterator.cache_prefix:
        return None
    directory = Path(f"{iterator.cache_prefix}.page").expanduser().absolute().parent
    if not directory.is_dir():
        raise XGBoostError(f"cache_prefix is in {str(directory)!r}, which is not a directory")
    return directory


@dataclass
class Batches:
    """It stands in for a DMatrix's `Features`, and reads them again whenever they are needed."""

    iterator: DataIter
    missing: float | None
    outline: Outline
    #: Each batch's `Features.fingerprint`.
    fingerprints: list[int]
    cache_dir: Path | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.outline.rows, len(self.outline.columns)

    def parts(self) -> Iterator[Features]:
        tables = (to_table(as_table(batch["data"])) for batch in _one_pass(self.iterator))
        for table, fingerprint in zip_longest(tables, self.fingerprints):
            part = table and Features.of(table, self.missing)
            if not part or part.fingerprint() != fingerprint:
                raise XGBoostError(
                    "the iterator's batches have changed; it must give the same ones in the same "
                    "order for as long as its DMatrix is in use"
                )
            if table.rows:
                yield part

    def columns(self, types: list[str] | None) -> tuple[Column, ...]:
        if types == self.outline.types:
            return self.outline.columns
        return tuple(
            column if (column.kind == "code") == (kind == "c") else _retyped(kind)
            for column, kind in zip_longest(self.outline.columns, types or ())
        )

    def take(self, rows: NDArray[np.intp]) -> NoReturn:
        unsupported("slicing, or cv on, a DMatrix of batches")


def _retyped(kind: str | None) -> Column:
    return Column(None, "code" if kind == "c" else "number", "float32")


def read_batches(
    iterator: DataIter, read: Callable[..., Any], missing: float | None
) -> tuple[Batches, dict[str, Any]]:
    """Also gives the arguments of `set_info` for all rows. `read` makes a DMatrix of one batch."""
    cache_dir, outlines, fingerprints, infos = _cache_dir(iterator), [], [], []
    for given in _one_pass(iterator):
        # Queries are read at the end, since one may go on into the next batch.
        queries = {name: given.pop(name, None) for name in ("group", "qid")}
        batch = read(**given)
        batch._info |= {name: np.array(v).ravel() for name, v in queries.items() if v is not None}
        outlines.append(batch._outline())
        fingerprints.append(batch._features.fingerprint())
        infos += [batch._info] if batch.num_row() else []
    batches = Batches(iterator, missing, Outline.of_all(outlines), fingerprints, cache_dir)
    info = {field: np.concatenate([part[field] for part in infos]) for field in infos[0]}
    return batches, info | {field: infos[0][field] for field in info.keys() & {"feature_weights"}}
