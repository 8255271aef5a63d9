"""The booster's methods that describe its trees."""

import os
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ...checks import Choice
from ..config import threads
from ..errors import as_xgboost_errors
from .state import State

if TYPE_CHECKING:
    from .dumps import Legend

File: TypeAlias = str | os.PathLike[str]

_IMPORTANCES = Choice(("weight", "gain", "cover", "total_gain", "total_cover"))


class Inspection(State):
    """`fmap` is a file with the number, name and type of each feature."""

    def _legend(self, fmap: File) -> "Legend":
        from .dumps import Legend

        return Legend.of(self.num_features(), self.feature_names, self.feature_types, fmap)

    def get_dump(
        self, fmap: File = "", with_stats: bool = False, dump_format: str = "text"
    ) -> list[str]:
        """Each tree as "text", "json" or "dot"."""
        from .dumps import dump

        model, legend = self._fitted().model, self._legend(fmap)
        return dump(model, legend, dump_format, with_stats, threads(self._settings))

    def dump_model(
        self, fout: Any, fmap: File = "", with_stats: bool = False, dump_format: str = "text"
    ) -> None:
        trees = self.get_dump(fmap, with_stats, dump_format)
        if dump_format == "json":
            text = "[\n" + ",\n".join(trees) + "\n]"
        else:
            text = "".join(f"booster[{number}]:\n{tree}" for number, tree in enumerate(trees))
        if isinstance(fout, str | os.PathLike):
            Path(fout).expanduser().write_text(text, "utf-8")
        else:
            fout.write(text)

    def trees_to_dataframe(self, fmap: File = "") -> Any:
        from .dumps import as_frame

        return as_frame(self._fitted().model, self._legend(fmap))

    def get_score(self, fmap: File = "", importance_type: str = "weight") -> dict[str, float]:
        """The importance of each feature that has a split."""
        model, names = self._fitted().model, self._legend(fmap).names
        with as_xgboost_errors:
            kind = _IMPORTANCES("importance_type", importance_type)
            counts = model.importance("count")
            scores = counts if kind == "weight" else model.importance(kind)
        singles = np.array([*scores.values()], np.float32).tolist()
        return dict(compress(zip(names, singles, strict=False), counts.values()))

    def get_fscore(self, fmap: File = "") -> dict[str, float]:
        return self.get_score(fmap)

    def get_split_value_histogram(
        self, feature: str, fmap: File = "", bins: int | None = None, as_pandas: bool = True
    ) -> Any:
        """The upper end and the count of each bin that holds some of a feature's thresholds."""
        from .dumps import thresholds

        tests = thresholds(self._fitted().model, self._legend(fmap), feature)
        distinct = len(set(tests))
        counts, edges = np.histogram(
            tests, max(distinct if bins is None else min(bins, distinct), 1)
        )
        rows = np.column_stack([edges[1:], counts])[counts > 0]
        if not as_pandas:
            return rows
        import pandas as pd

        return pd.DataFrame(rows, columns=["SplitValue", "Count"])
