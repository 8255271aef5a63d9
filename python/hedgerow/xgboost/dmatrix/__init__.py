"""Features, with all that is known of their rows."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ...checks import Choice
from ...inputs.names import is_from
from ...inputs.schema import Schema
from ...inputs.tables import to_table
from ..errors import XGBoostError, as_xgboost_errors, unsupported
from ..features import Categories, Features
from ..frames import as_table, names_of, types_of
from .batches import Batches, DataIter, read_batches
from .outline import Outline

_OF_ROWS = ("label", "weight", "base_margin", "label_lower_bound", "label_upper_bound")
_FIELDS = (*_OF_ROWS, "feature_weights")
_FLOATS = Choice(_FIELDS)
_LARGEST = float(np.finfo(np.float32).max)
_TYPES = Choice(("float", "int", "i", "q", "c"))


class DMatrix:
    """It copies `data`, as XGBoost's does. `silent` has no effect, and `nthread` none either:
    the work is done when a booster reads it, on that booster's threads.
    """

    #: The bins that it is meant for, if it is a `QuantileDMatrix`.
    max_bin: int | None = None
    _features: Features | Batches

    def __init__(
        self,
        data: Any,
        label: Any = None,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: Any = None,
        nthread: int | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
        data_split_mode: int = 0,
    ) -> None:
        if group is not None and qid is not None:
            raise ValueError("pass either `group` or `qid`, not both")
        if data_split_mode:
            unsupported("data that is split by column")
        self.missing = np.nan if missing is None else missing
        self.nthread, self.silent = -1 if nthread is None else nthread, silent
        self._info: dict[str, NDArray[Any]] = {}
        self._names: list[str] | None = None
        self._types: list[str] | None = None
        self._categories = feature_types if isinstance(feature_types, Categories) else None
        #: What has been made from it. A change replaces this dict.
        self._derived: dict[Any, Any] = {}
        if type(data) is np.ndarray or not isinstance(data, str | os.PathLike | DataIter):
            self._read(self._hold(as_table(data)), feature_names, enable_categorical)
        elif isinstance(data, DataIter):
            self._read_batches(data, enable_categorical)
        else:
            self._read_file(data)
        if feature_types is not None and not self._categories:
            self.feature_types = feature_types
        if feature_names is not None:
            self.feature_names = feature_names
        floats = label, weight, base_margin, label_lower_bound, label_upper_bound, feature_weights
        self._set_rows(floats, group, qid)

    def _hold(self, data: Any) -> Any:
        """What the caller's later changes cannot reach. An Arrow table never changes."""
        if isinstance(data, np.ndarray):
            return data.copy("K")
        if is_from(data, "polars", "DataFrame"):
            return data.clone()
        return data.copy() if hasattr(data, "copy") else data

    def _read(self, data: Any, given_names: Any, enable_categorical: bool) -> None:
        self._features = Features.of(to_table(data), self.missing)
        if (names := names_of(data)) is not None:
            self._types = types_of(data, names) or None
            if "c" in (self._types or ()) and not enable_categorical:
                raise ValueError("data has category columns, which need `enable_categorical=True`")
            self.feature_names = names if given_names is None else None

    def _read_file(self, uri: str | os.PathLike[str]) -> None:
        from . import data_files

        with as_xgboost_errors:
            table, info = data_files.read(uri)
        self._features = features = Features.of(table, self.missing)
        features.is_open = "format=libsvm" in os.fspath(uri)
        self.set_info(**info)

    def _read_batches(self, iterator: DataIter, enable_categorical: bool) -> None:
        read = partial(Borrowed, missing=self.missing, enable_categorical=enable_categorical)
        self._features, info = read_batches(iterator, read, self.missing)
        self._names, self._types = self._features.outline.names, self._features.outline.types
        self.set_info(**info)

    def _outline(self) -> Outline:
        columns, fields = self._schema().columns, frozenset(self._info)
        return Outline(self.num_row(), self._names, self._types, columns, fields)

    def _parts(self) -> Iterator[tuple[Features, NDArray[Any] | None]]:
        """The features a batch at a time, with any base margins."""
        margin, start = self._info.get("base_margin"), 0
        if margin is not None and len(margin) != self.num_row():
            raise XGBoostError(f"base_margin must have {self.num_row()} rows, got {margin.shape}")
        for part in self._features.parts():
            yield part, None if margin is None else margin[start : start + part.table.rows]
            start += part.table.rows

    def set_info(
        self,
        label: Any = None,
        weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        feature_weights: Any = None,
    ) -> None:
        """Sets whatever is not None."""
        floats = label, weight, base_margin, label_lower_bound, label_upper_bound, feature_weights
        self._set_rows(floats, group, qid)
        if feature_names is not None:
            self.feature_names = feature_names
        if feature_types is not None:
            self.feature_types = feature_types

    def _set_rows(self, floats: tuple[Any, ...], group: Any, qid: Any) -> None:
        for position, values in enumerate(floats):
            if values is not None:
                self.set_float_info(_FIELDS[position], values)
        if group is not None:
            self.set_group(group)
        if qid is not None:
            self.set_uint_info("qid", qid)

    def set_float_info(self, field: str, data: Any) -> None:
        """They are kept as float64, so that large labels lose nothing."""
        with as_xgboost_errors:
            _FLOATS("field", field)
        values = self._shaped(field, _numbers(field, data))
        if field == "label" and not (is_held := np.abs(values) <= _LARGEST).all():
            row = np.argwhere(~is_held)[0, 0]
            raise XGBoostError(f"Label contains NaN, infinity or a value too large, in row {row}")
        if field.endswith(("weight", "weights")) and not (values >= 0).all():
            raise XGBoostError(f"{field} is negative or NaN at {np.argmin(values >= 0)}")
        self._store(field, values)

    set_float_info_npy2d = set_float_info

    def _shaped(self, field: str, values: NDArray[np.float64]) -> NDArray[np.float64]:
        rows, may_be_wide = self.num_row(), field in ("label", "base_margin")
        if values.ndim > 1 + may_be_wide and values.shape[1:] != (1,):
            raise ValueError(f"{field} has too many dimensions: its shape is {values.shape}")
        if not (may_be_wide and values.size):
            return values.ravel()
        if not rows or values.size % rows:
            raise XGBoostError(f"{field} has the shape {values.shape}, but there are {rows} rows")
        if values.ndim == 2 and values.size > rows:
            return values  # if it is transposed, whatever reads it says so
        return values.ravel() if values.size == rows else values.reshape(rows, -1)

    def set_uint_info(self, field: str, data: Any) -> None:
        with as_xgboost_errors:
            Choice(("group", "group_ptr", "qid"))("field", field)
        values = np.ravel(data)
        if field == "qid":
            if len(values) != self.num_row() or (values[1:] < values[:-1]).any():
                raise XGBoostError("qid must have a value for each row, in non-decreasing order")
            values = np.r_[0, np.flatnonzero(values[1:] != values[:-1]) + 1, len(values)]
        elif field == "group":
            values = np.r_[0, np.cumsum(values)]
        self._store("group_ptr", values.astype(np.uint32)[: len(values) * (len(values) > 1)])

    def _store(self, field: str, values: NDArray[Any]) -> None:
        self._info = {name: v for name, v in (self._info | {field: values}).items() if v.size}
        self._derived = {}

    def get_float_info(self, field: str) -> NDArray[np.float32]:
        with as_xgboost_errors:
            return self._info.get(_FLOATS("field", field), np.empty(0)).astype(np.float32)

    def get_uint_info(self, field: str) -> NDArray[np.uint32]:
        with as_xgboost_errors:
            return np.array(self._info.get(Choice(["group_ptr"])("field", field), ()), np.uint32)

    def set_label(self, label: Any) -> None:
        self.set_float_info("label", label)

    def set_weight(self, weight: Any) -> None:
        """One for each row, or for ranking one for each group."""
        self.set_float_info("weight", weight)

    def set_base_margin(self, margin: Any) -> None:
        self.set_float_info("base_margin", margin)

    def set_group(self, group: Any) -> None:
        self.set_uint_info("group", group)

    def get_label(self) -> NDArray[np.float32]:
        return self.get_float_info("label")

    def get_weight(self) -> NDArray[np.float32]:
        return self.get_float_info("weight")

    def get_base_margin(self) -> NDArray[np.float32]:
        return self.get_float_info("base_margin")

    def get_group(self) -> NDArray[np.uint32]:
        return np.diff(self.get_uint_info("group_ptr"))

    @property
    def feature_names(self) -> list[str] | None:
        return self._names and list(self._names)

    @feature_names.setter
    def feature_names(self, given: Sequence[str] | None) -> None:
        names = self._for_each_feature("feature_names", given)
        if len(set(names)) < len(names):
            repeated = [name for name, count in Counter(names).items() if count > 1]
            raise ValueError(f"feature_names must be unique. Duplicates found: {repeated}")
        if not all(isinstance(name, str) for name in names) or set("[]<") & set("".join(names)):
            raise ValueError("feature_names must be strings without [, ] or <, for XGBoost's dumps")
        self._names = names or None

    @property
    def feature_types(self) -> list[str] | None:
        return self._types and list(self._types)

    @feature_types.setter
    def feature_types(self, given: Sequence[str] | None) -> None:
        given = [given] * self.num_col() if isinstance(given, str) and len(given) == 1 else given
        types = self._for_each_feature("feature_types", given)
        with as_xgboost_errors:
            self._types = [_TYPES("a feature type", kind) for kind in types] or None
        self._derived = {}

    def _for_each_feature(self, name: str, given: Sequence[str] | None) -> list[str]:
        if given is not None and not isinstance(given, Sequence):
            raise TypeError(f"{name} must be a list of strings, got a {type(given).__name__}")
        if given is not None and len(given) != self.num_col():
            raise ValueError(
                f"{name} has {len(given)} items, but data has {self.num_col()} columns"
            )
        return list(given or ())

    def _schema(self) -> Schema:
        """The contract of a model that is trained on it. The booster keeps the names."""
        if "schema" not in (derived := self._derived):
            known = self._categories
            is_known = known is not None and not known.empty()
            derived["schema"] = Schema(
                known.columns if known and is_known else self._features.columns(self._types),
                on_unknown="error",
                requires_offset="base_margin" in self._info,
                conventions="xgboost",
            )
        return derived["schema"]  # type: ignore[no-any-return]

    def num_row(self) -> int:
        return self._features.shape[0]

    def num_col(self) -> int:
        return self._features.shape[1]

    def num_nonmissing(self) -> int:
        return int(self.get_data().nnz)

    def get_data(self) -> Any:
        """The numbers and codes that are not missing, as a CSR matrix."""
        from scipy import sparse

        with as_xgboost_errors:
            parts = [part.present(self._schema()) for part in self._features.parts()]
        return sparse.vstack(parts, "csr", np.float32)

    def get_categories(self, export_to_arrow: bool = False) -> Categories:
        return Categories(self.feature_names, self._schema().columns, export_to_arrow)

    def get_quantile_cut(self) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
        """Where each feature's cuts start, and the cuts: a category's codes, or its bins' ends."""
        schema, cuts = self._schema(), []
        max_bin = self._derived.get("max_bin", self.max_bin) or 256

        def read() -> Iterator[_core.Matrix]:
            return (part.matrix(schema, "training") for part in self._features.parts())

        with as_xgboost_errors:
            share = _core.Share.whole(self.num_row())
            bins = _core.Bins.of_batches(read, max_bin, share, None, None)
        for column, edges in zip(schema.columns, bins.edges(), strict=True):
            inner = [edge for edge in edges if edge > -np.inf]
            cuts.append(edges if column.kind == "code" else [-np.inf, *inner, np.inf])
        return np.cumsum([0, *map(len, cuts)], dtype="u8"), np.concatenate(cuts, dtype="f4")

    def slice(self, rindex: Any, allow_groups: bool = False) -> "DMatrix":
        """Some of its rows. Groups, and their weights, must be set again."""
        rows, info = np.asarray(rindex), self._info
        if "group_ptr" in info and not allow_groups:
            raise XGBoostError("a DMatrix with groups is sliced only with allow_groups=True")
        if rows.size and (rows.dtype == bool or rows.min() < 0 or rows.max() >= self.num_row()):
            raise XGBoostError(f"rindex must hold row numbers from 0 to {self.num_row() - 1}")
        rows, part = rows.astype(np.intp), copy(self)
        part._features, part._derived = self._features.take(rows), {}
        fields = info.keys() & _OF_ROWS
        if "group_ptr" in info and len(info.get("weight", ())) != self.num_row():
            fields.discard("weight")
        if odd := [field for field in fields if len(info[field]) != self.num_row()]:
            raise XGBoostError(f"{odd[0]} must have a value for each of the {self.num_row()} rows")
        part._info = {field: info[field][rows] for field in fields}
        part._info |= {name: info[name] for name in info.keys() & {"feature_weights"}}
        return part

    def save_binary(self, fname: str | os.PathLike[str], silent: bool = True) -> None:
        """Writes a file that `DMatrix` here reads, and XGBoost's does not."""
        from . import data_files

        if not isinstance(self._features, Features):
            unsupported("save_binary on a DMatrix of batches")
        info: dict[str, Any] = {n: values for n, values in self._info.items() if n != "group_ptr"}
        info |= {"feature_names": self._names, "feature_types": self._types}
        info["group"] = self.get_group()
        data_files.write(Path(fname).expanduser(), self._features, self._schema(), info)


class QuantileDMatrix(DMatrix):
    """Every DMatrix is binned once, and validation sets always get the training set's bins."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        *args: Any,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        max_quantile_batches: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(data, label, *args, **kwargs)
        self.max_bin, self.ref = max_bin, ref
        if ref is not None:
            require_like(ref, self)
            self._categories = self._categories or ref.get_categories()

    def get_quantile_cut(self) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
        return super().get_quantile_cut() if self.ref is None else self.ref.get_quantile_cut()


class ExtMemQuantileDMatrix(QuantileDMatrix):
    """Its bins are kept where the iterator's `cache_prefix` says."""

    def __init__(self, data: DataIter, *, cache_host_ratio: Any = None, **kwargs: Any) -> None:
        if not isinstance(data, DataIter):
            raise TypeError(f"data must be a DataIter, got a {type(data).__name__}")
        super().__init__(data, **kwargs)


class Borrowed(QuantileDMatrix):
    """One that is done with before the caller can change its data."""

    def _hold(self, data: Any) -> Any:
        return data


def require_like(ref: Any, data: Any) -> None:
    if ref.num_col() != data.num_col():
        raise XGBoostError(
            f"ref has {ref.num_col()} features, but data has {data.num_col()} features."
        )
    if None not in (data.max_bin, ref.max_bin) and data.max_bin != ref.max_bin:
        raise XGBoostError(f"Inconsistent `max_bin`: {data.max_bin}, and {ref.max_bin} in ref")


def _numbers(field: str, data: Any) -> NDArray[np.float64]:
    if not isinstance(data, list | tuple) and not hasattr(data, "__array__"):
        if not hasattr(data, "collect") and not hasattr(data, "toarray"):
            raise TypeError(f"{field} cannot be a {type(data).__name__}")
        data = data.collect() if hasattr(data, "collect") else data.toarray()
    if is_from(data, "pandas", "Series", "DataFrame"):
        return np.array(data.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(data).astype(np.float64)
