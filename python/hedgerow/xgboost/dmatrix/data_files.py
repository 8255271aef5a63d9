"""The files that a DMatrix is read from: LIBSVM, CSV, and its own."""

import json
import os
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import numpy as np

from ...inputs.columns import Coded, Numbers, Raw
from ...inputs.schema import Schema
from ...inputs.tables import Table, to_table
from ...storage.files import write_atomically
from ..errors import XGBoostError
from ..features import Features


def read(uri: str | os.PathLike[str]) -> tuple[Table, dict[str, Any]]:
    """The features, and the arguments of `set_info`."""
    name, _, query = os.fspath(uri).partition("?")
    path, options = Path(name).expanduser(), dict(parse_qsl(query))
    if "#" in query:
        raise XGBoostError("hedgerow does not support a cache for external memory")
    if not path.is_file():
        raise XGBoostError(f"there is no file {name!r}")
    kind = options.pop("format", None)
    if kind is None and zipfile.is_zipfile(path):
        return _read_own(path)
    known = {"libsvm": {"indexing_mode"}, "csv": {"label_column", "weight_column", "delimiter"}}
    if kind not in known or options.keys() - known[kind]:
        raise XGBoostError(
            f"{os.fspath(uri)!r} must end in ?format=libsvm or ?format=csv, with no other options "
            f"than {known}, or be from hedgerow's save_binary; XGBoost's binary files are not read"
        )
    return _read_csv(path, options) if kind == "csv" else _read_libsvm(path, options)


def _read_libsvm(path: Path, options: dict[str, str]) -> tuple[Table, dict[str, Any]]:
    from sklearn.datasets import load_svmlight_file

    is_zero_based = {"1": False, "-1": "auto"}.get(options.get("indexing_mode", ""), True)
    X, y, qid = load_svmlight_file(path, zero_based=is_zero_based, query_id=True)
    return to_table(X), {"label": y, "qid": qid if len(qid) else None}


def _read_csv(path: Path, options: dict[str, str]) -> tuple[Table, dict[str, Any]]:
    delimiter = options.pop("delimiter", ",")
    cells = np.loadtxt(path, delimiter=delimiter, converters=lambda s: s.strip() or "nan", ndmin=2)
    places = {name.removesuffix("_column"): int(place) for name, place in options.items()}
    info = {name: cells[:, place] for name, place in places.items()}
    return to_table(np.delete(cells, list(places.values()), axis=1)), info


def write(path: Path, features: Features, schema: Schema, info: dict[str, Any]) -> None:
    """An archive of NumPy arrays. Lists of text go into it as JSON."""
    matrix, table = features.present(schema), features.table
    arrays = {name: value for name, value in info.items() if isinstance(value, np.ndarray)}
    facts: dict[str, Any] = {
        "info": {name: value for name, value in info.items() if name not in arrays},
        "shape": matrix.shape,
        "is_sparse": table.sparse is not None,
        "levels": [column.levels for column in schema.columns] if table.names else None,
    }
    arrays |= {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
    np.savez(content := BytesIO(), facts=json.dumps(facts), **arrays)  # type: ignore[arg-type]
    write_atomically(path, content.getvalue())


def _read_own(path: Path) -> tuple[Table, dict[str, Any]]:
    from scipy import sparse

    with np.load(path) as file:
        arrays = dict(file)
    if "facts" not in arrays:
        raise XGBoostError(f"{path} is not from save_binary")
    facts = json.loads(arrays.pop("facts").item())
    parts = tuple(arrays.pop(name) for name in ("data", "indices", "indptr"))
    table, info = to_table(sparse.csr_array(parts, facts["shape"])), facts["info"] | arrays
    if facts["is_sparse"]:
        return table, info
    stored, dense = table.sparse.tocoo(), np.full(facts["shape"], np.nan)
    dense[stored.row, stored.col] = stored.data
    if not facts["levels"]:
        return to_table(dense), info

    def column(position: int) -> Raw:
        values, levels = dense[:, position], facts["levels"][position]
        if not levels:
            return Numbers.of(values)
        return Coded(np.nan_to_num(values, nan=-1).astype(np.intp), levels, is_category=True)

    return Table(facts["shape"], range(table.width), column), info
