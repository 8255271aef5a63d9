"""Opening a model file of any format."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from .. import _core
from ..inputs.schema import Schema
from ..model import Model
from . import metadata


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    categories: Mapping[Any, Sequence[Any]] | Literal["codes"] | None = None,
    rounds: int | Literal["best", "last"] | None = None,
    missing: float | None = None,
    requires_offset: bool | None = None,
    on_unknown: Literal["missing", "error"] | None = None,
) -> Model:
    """Opens a model from its path or its bytes: ours, XGBoost's JSON or UBJSON, or LightGBM's text.

    `rounds` keeps the first so many. It is required if the file's best and last rounds differ.

    The others say what XGBoost's and LightGBM's files do not record. `categories` maps a column's
    name or position to its levels in the order of their codes, or is "codes" if your rows hold the
    codes themselves. `missing` is a number that meant missing in training. `requires_offset` is
    True if the model was trained with `base_margin` or `init_score`.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        content = bytes(source)
    else:
        with open(os.fspath(source), "rb") as file:  # noqa: PTH123, as pathlib is slow to import
            content = file.read()
    facts = {
        "categories": categories,
        "missing": missing,
        "requires_offset": requires_offset,
        "on_unknown": on_unknown,
    }
    loaded = _core.load(content)
    if isinstance(loaded, _core.Foreign):
        from ..importing import adopt

        return adopt(loaded, rounds, **facts)
    for name, value in facts.items():
        if value is not None:
            raise ValueError(f"{name} is for other libraries' files; a hedgerow model records it")
    model = _restore(*loaded)
    return model if rounds in (None, "best", "last") else model.slice(rounds)


def _restore(core: _core.Model, text: str) -> Model:
    try:
        return Model(core, Schema.from_core(core.schema()), *metadata.read(text, core.outputs()))
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(
            f"not a valid hedgerow model: bad schema or metadata ({error!r})"
        ) from None


# Pickles name this function, so they name it by its public path.
load.__module__ = "hedgerow"
