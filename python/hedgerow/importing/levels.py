"""The levels that an imported model's codes stand for: from its file, or from `categories=`."""

from collections.abc import Mapping
from typing import Any

from ..checks import Integer, suggestion
from ..inputs.columns import plain
from .facts import Facts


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


def add_levels(facts: Facts, categories: Any, greatest_codes: dict[int, int]) -> None:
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
