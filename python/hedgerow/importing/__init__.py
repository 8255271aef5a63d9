"""Making a Model of another library's trees, from what its file says and what the caller adds."""

import json
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core, trace
from ..checks import Choice, Integer, marker
from ..inputs.schema import Column, Schema
from ..model import Model
from . import lightgbm, xgboost
from .facts import Facts
from .levels import add_levels, plain_levels

_READERS = {"XGBoost": xgboost.read, "LightGBM": lightgbm.read}
_DAMAGE = AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError
_LABEL_TYPES = [{str}, {int}, {float}, {bool}]


def adopt(
    foreign: _core.Foreign,
    rounds: Any,
    categories: Any,
    missing: Any,
    requires_offset: Any,
    on_unknown: Any,
) -> Model:
    greatest_codes = foreign.greatest_codes()
    try:
        facts = _READERS[foreign.maker()](json.loads(foreign.facts()), set(greatest_codes))
        _check(facts, greatest_codes)
        link = trace.of_margin(facts.link)
    except _DAMAGE as error:
        reason = error if type(error) is ValueError else f"bad settings ({error!r})"
        raise ValueError(f"not a valid {foreign.maker()} model: {reason}") from None

    if requires_offset not in (None, True, False):
        raise TypeError(f"requires_offset must be True or False, got {requires_offset!r}")
    if categories is not None:
        add_levels(facts, categories, greatest_codes)
    schema = Schema(
        _columns(facts),
        facts.missing if missing is None else marker("missing", missing),
        Choice(("missing", "error"))("on_unknown", on_unknown or facts.on_unknown),  # type: ignore[arg-type]
        bool(requires_offset),
        conventions=facts.conventions,
        requires_categories=None in facts.levels.values() or facts.are_levels_unplaced,
    )
    is_replaced = requires_offset and facts.offset_replaces_intercept
    intercepts = [0.0 if is_replaced else intercept for intercept in facts.intercepts]
    try:
        core = foreign.assemble(schema.core, intercepts, link, facts.is_averaged)
    except ValueError as error:
        raise ValueError(f"not a valid {foreign.maker()} model: {error}") from None
    core = core.slice(_choose_rounds(rounds, facts, core.rounds()))
    classes = None if facts.classes is None else _labels(facts.classes)
    return Model(core, schema, classes, {"objective": facts.objective} | facts.params, [])


def _labels(classes: list[Any]) -> Any:
    return np.array(classes, object if isinstance(classes[0], str) else None)


def _check(facts: Facts, greatest_codes: dict[int, int]) -> None:
    """Checks what a file says against itself, and puts its levels in their plain form."""
    names = facts.names or []
    if facts.features == 0 or len(names) not in (0, facts.features):
        raise ValueError(f"it has {facts.features} features, and {len(names)} feature names")
    if len(set(names)) < len(names):
        raise ValueError(f"it has two features named {Counter(names).most_common(1)[0][0]!r}")
    if (last := max([*facts.levels, *facts.zero_is_missing], default=0)) >= facts.features:
        raise ValueError(f"it refers to feature {last} of {facts.features}")
    if facts.classes and {type(label) for label in facts.classes} not in _LABEL_TYPES:
        raise ValueError("its class labels are not all text or all numbers")
    facts.missing = None if facts.missing is None else marker("missing", facts.missing)
    for feature, levels in facts.levels.items():
        if levels:
            facts.levels[feature] = plain_levels(levels, feature, greatest_codes)


def _columns(facts: Facts) -> tuple[Column, ...]:
    if facts.names:
        columns = [Column(name, "number", facts.precision) for name in facts.names]
    else:
        columns = [Column(None, "number", facts.precision)] * facts.features
    for feature, levels in facts.levels.items():
        columns[feature] = replace(columns[feature], kind="code", levels=tuple(levels or ()))
    for feature in facts.zero_is_missing:
        columns[feature] = replace(columns[feature], zero_is_missing=True)
    return tuple(columns)


def _choose_rounds(rounds: Any, facts: Facts, last: int) -> int:
    best = facts.best_rounds
    if rounds == "best" and best not in (None, last) and not facts.is_best_certain:
        raise ValueError(
            f"this old file does not record num_parallel_tree; pass rounds={best} times that, "
            "which is 1 by default"
        )
    if rounds is None and best not in (None, last):
        raise ValueError(
            f"the model has {last} rounds, but was best after {best}. XGBoost's estimators score "
            "with rounds='best', and Booster.predict with rounds='last'; pass one of them"
        )
    if isinstance(rounds, str):
        rounds = best if Choice(("best", "last"))("rounds", rounds) == "best" else last
    return last if rounds is None else Integer(0, last)("rounds", rounds)
