"""Making a Model of another library's trees, from what its file says and what the caller adds."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core, trace
from ..checks import Choice, Integer, marker, suggestion
from ..inputs.columns import plain
from ..inputs.schema import Column, Schema
from ..model import Model
from . import lightgbm, xgboost
from .facts import Facts

_READERS = {"XGBoost": xgboost.read, "LightGBM": lightgbm.read}
_DAMAGE = AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError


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
        _add_levels(facts, categories, greatest_codes)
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


_LABEL_TYPES = [{str}, {int}, {float}, {bool}]


def plain_levels(levels: Any, feature: int, greatest_codes: dict[int, int]) -> list[Any]:
    found: list[tuple[str, Any]] = [plain(level) or ("missing", None) for level in levels]
    kinds, values = {kind for kind, _ in found}, [value for _, value in found]
    if kinds not in ({"text"}, {"number"}) or len(set(values)) < len(values):
        raise ValueError(f"feature {feature} needs distinct levels, all text or all numbers")
    if greatest_codes.get(feature, 0) >= len(values):
        code = greatest_codes[feature]
        raise ValueError(f"feature {feature} has {len(values)} levels, but a split on code {code}")
    if kinds == {"text"}:
        "".join(values).encode()  # refuses lone surrogates, which a model file cannot hold
        return values
    if not all(abs(value) < 2**63 for value in values):
        raise ValueError(f"feature {feature} has a level that needs more than 64 bits")
    return [int(value) if value == int(value) else value for value in values]


def _add_levels(facts: Facts, categories: Any, greatest_codes: dict[int, int]) -> None:
    if isinstance(categories, str) and categories == "codes":
        facts.levels, facts.are_levels_unplaced = {feature: [] for feature in facts.levels}, False
        return
    if not isinstance(categories, Mapping):
        found = type(categories).__name__
        raise TypeError(
            f"categories must map columns to their levels, or be 'codes'; got a {found}"
        )
    given = {_position(column, facts): levels for column, levels in categories.items()}
    if facts.level_lists:  # what the caller says replaces what was worked out
        facts.levels = dict.fromkeys(facts.levels)
    for feature, levels in given.items():
        name = facts.names[feature] if facts.names else feature
        if isinstance(levels, str | set | frozenset | Mapping):
            raise TypeError(
                f"categories[{name!r}] must list the levels in the order of their codes"
            )
        levels = plain_levels(levels, feature, greatest_codes) if len(levels) else []
        if (stored := facts.levels.get(feature)) and levels and stored != levels:
            raise ValueError(f"categories[{name!r}] differs from the file's levels, {stored[:10]}")
        facts.levels[feature] = levels
    if unknown := [feature for feature, levels in facts.levels.items() if levels is None]:
        names = [facts.names[feature] if facts.names else feature for feature in sorted(unknown)]
        raise ValueError(
            f"categories lacks the levels of {names}; [] means that they are the codes"
        )
    if len(given) < facts.level_lists:
        raise ValueError(
            f"categories has {len(given)} columns, but the model was trained on "
            f"{facts.level_lists} categories, counting ordered ones"
        )
    facts.are_levels_unplaced = False


def _position(column: Any, facts: Facts) -> int:
    """Integers are names if the model has such names, and otherwise positions."""
    names = facts.names or []
    for name in (str(column), str(column).replace(" ", "_")):
        if name in names:
            return names.index(name)
    if isinstance(column, str):
        hint = suggestion(column, names) if names else "its columns have no names; use positions"
        raise ValueError(f"categories has {column!r}, which the model lacks; {hint}")
    return Integer(0, facts.features - 1)("a position in categories", column)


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
