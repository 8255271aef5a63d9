"""From the core's positions and numbers to the caller's names, levels and classes, and back."""

import datetime as dt
import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ..checks import suggestion
from ..inputs.schema import Column, Name, Schema

_ORIGINS = {
    "instant": dt.datetime(1970, 1, 1, tzinfo=dt.UTC),
    "datetime": dt.datetime(1970, 1, 1),
    "duration": dt.timedelta(0),
}


def feature_names(schema: Schema) -> Sequence[Name]:
    """The columns' names, or their positions if they have none."""
    return schema.names or range(len(schema.columns))


def find_feature(argument: str, feature: object, schema: Schema) -> int:
    """The position of a feature that is given by name or, failing that, by position."""
    if isinstance(feature, bool) or not isinstance(feature, str | Integral):
        raise TypeError(f"{argument} must be a feature's name or position, got {feature!r}")
    names = feature_names(schema)
    if feature in names:
        return names.index(feature)
    if isinstance(feature, Integral) and 0 <= int(feature) < len(names):
        return int(feature)
    if isinstance(feature, str) and schema.names:
        hint = suggestion(feature, list(map(str, names)))
    else:
        hint = f"positions run from 0 to {len(names) - 1}"
    raise ValueError(f"{argument} cannot be {feature!r}; {hint}")


def find_output(output: object, outputs: Sequence[Any]) -> int:
    """The position of an output, which need not be named if it is the only one."""
    if output is None and len(outputs) == 1:
        return 0
    if np.ndim(output) or output not in outputs:  # type: ignore[arg-type]
        raise ValueError(f"output must be one of {list(outputs)}, got {output!r}")
    return outputs.index(output)


def plain_value(column: Column, number: float) -> Any:
    """A number that the model read as a level, a time or a number; None if it is missing."""
    if math.isnan(number):
        return None
    if 0 <= number < len(column.levels):
        return column.levels[int(number)]
    if column.kind in _ORIGINS:
        try:
            return _ORIGINS[column.kind] + dt.timedelta(seconds=number)  # type: ignore[operator]
        except OverflowError:
            return float(number)
    # The shortest decimal that rounds to the same float32: 0.1, and not 0.10000000149.
    is_single = column.precision == "float32" and abs(number) < 3.4e38
    return float(str(np.float32(number))) if is_single else float(number)
