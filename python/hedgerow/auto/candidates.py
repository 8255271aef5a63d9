"""What is worth trying, given the shape of the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..data import features
from ..data.statistics import Statistician
from ..params import with_defaults
from .trials import Jury, Trial

Settings: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Budget:
    pilot_rate: float
    pilot_rounds: int
    #: The rounds that a challenger is meant to take, the highest rate for that, and its limit.
    usual_rounds: int
    highest_rate: float
    most_rounds: int
    #: Members share these rounds by weight. One that needs fewer learns more slowly.
    final_rounds: int
    most_members: int


_AMPLE = Budget(0.1, 60, 120, 0.12, 800, 900, 3)
_TIGHT = Budget(0.2, 40, 70, 0.3, 120, 250, 2)
#: The work of a round from which the budget is tight: in rows times columns times outputs.
_HEAVY = 6_000_000
#: Searching a tree's nodes takes as long as summing about this many rows.
_SEARCH_IN_ROWS = 8000
#: A tree draws about this many columns of a wide table.
_TREE_WIDTH = 100
#: With fewer rows, a tree needs them all.
_FEW_ROWS = 100
#: Fewer counts than this, in all, are taken to be on some other scale.
_LEAST_EVENTS = 100
#: With fewer rows, fine bins gain nothing.
_SOME_ROWS = 3000
#: With fewer rows, great depth gains nothing, and nor does sampling by gradient.
_MANY_ROWS = 10_000
#: A node keeps a histogram for each class that shares its tree.
_MOST_SHARING_CLASSES = 32
_BY_GRADIENT = {"subsample": 0.6, "sampling_method": "gradient_based"}


class Plan:
    """Candidates for one table. None of them has a setting that the user gave."""

    def __init__(self, jury: Jury) -> None:
        self._jury, self._given = jury, jury.given
        self._schema = jury.data.schema(self._given)
        self._rows = jury.data.rows(jury.task, self._schema)
        cells = (len(self._rows) + _SEARCH_IN_ROWS) * min(len(self._schema.columns), _TREE_WIDTH)
        is_heavy = cells * len(jury.folds) * jury.task.outputs >= _HEAVY
        self.budget = _TIGHT if is_heavy else _AMPLE
        self._is_classes = jury.task.objective.labels in ("classes", "probabilities")
        is_large = len(self._rows) >= _MANY_ROWS
        self._by_gradient = is_large and self._given.keys().isdisjoint(_BY_GRADIENT)
        # As for the plain defaults, weights that sum to 1 must not bar every split.
        self._unit = min(self._rows.mean_weight(), 1.0)
        if jury.task.objective.name == "poisson":
            # Nor must rates, whose Hessians add up to their own small sum.
            events = self._rows.mean(self._rows.labels) * self._rows.mean_weight() * len(self._rows)
            self._unit = min(self._unit, events / _LEAST_EVENTS or 1.0)

    def pilots(self) -> list[Settings]:
        """The same trees on each way of presenting the categories."""
        return self._own([self._base() | encoding for encoding in self._encodings()])

    def most_rounds(self) -> int:
        """Large tables bear many rounds, and a low rate that the user gave needs them."""
        rate = max(self._given.get("learning_rate", 1), 0.001)
        most = max(self.budget.most_rounds, min(len(self._rows) // 400, 1000), int(100 / rate))
        return min(most, 10_000)

    def is_hungry(self, pilot: Trial) -> bool:
        """Whether rounds are dear, and yet the pilot was still improving at its last."""
        return self.budget is _TIGHT and pilot.rounds == pilot.trained

    def challengers(self, pilot: Trial) -> list[Settings]:
        """Unlike trees on the best pilot's features."""
        budget, drawn = self.budget, {"extra_trees": True}
        rate = pilot.rate * pilot.rounds / budget.usual_rounds
        rate = min(max(rate, 0.04), budget.highest_rate)
        if pilot.rounds == pilot.trained:
            rate = budget.highest_rate
        shapes = [self._deep() | drawn, self._shallow(5, 1.5 * rate) | drawn]
        shapes.append(self._shallow(3, 2 * rate))
        if self.is_hungry(pilot):
            shapes = [self._deepest(), drawn] if len(self._rows) >= _MANY_ROWS else [drawn]
        base = pilot.settings | {"learning_rate": round(rate, 3)}
        return self._own([base | shape for shape in shapes], pilot.settings)

    def _shallow(self, depth: int, rate: float) -> Settings:
        """Such trees learn slowly, and drawing rows by gradient would double their cost."""
        every_row = {"subsample": 1.0, "sampling_method": "uniform"} if self._by_gradient else {}
        return {"max_depth": depth, "learning_rate": round(min(rate, 0.3), 3), **every_row}

    def _deep(self) -> Settings:
        least_weight = self._least_weight(30 if self._is_classes else 10)
        return {"max_depth": 9, "reg_lambda": 20 * self._unit, "min_child_weight": least_weight}

    def _deepest(self) -> Settings:
        coarse = self._coarse() if self._jury.task.outputs > 1 else {}
        return {"max_depth": 12, "min_child_weight": self._least_weight(5)} | coarse

    def _least_weight(self, rows: float) -> float:
        """The Hessians of about so many rows."""
        return rows * self._unit / (10 if self._is_classes else 1)

    def _coarse(self) -> Settings:
        return {} if self._given.get("tree_method") == "exact" else {"max_bin": 64}

    def _base(self) -> Settings:
        task, rows, given = self._jury.task, len(self._rows), self._given
        settings: Settings = {
            "learning_rate": self.budget.pilot_rate,
            "max_depth": 6,
            "extra_trees": False,
            "subsample": 1.0 if rows < _FEW_ROWS and "sampling_method" not in given else 0.8,
            "colsample_bytree": round(min(max(_TREE_WIDTH / len(self._schema.columns), 0.1), 1), 2),
            "colsample_bynode": 0.5,
            "reg_lambda": (1.0 if task.outputs > 1 else 3.0) * self._unit,
            "min_child_weight": self._least_weight(1),
            "cat_smooth": 30.0,
        }
        is_small = rows < (_MANY_ROWS if task.outputs > 1 else _SOME_ROWS)
        settings |= self._coarse() if is_small else {"colsample_bynode": 0.7}
        if self._by_gradient:
            settings |= _BY_GRADIENT
        if task.meaning == "one_hot" and task.outputs <= _MOST_SHARING_CLASSES:
            settings["multi_strategy"] = "multi_output_tree"
        return settings

    def _encodings(self) -> list[Settings]:
        many = features.categories(self._schema, self._given, features.MANY_LEVELS)
        statistics: Settings = {"target_statistics": True}
        if "statistic_smoothing" in self._given:
            return [statistics]
        is_allowed = self._given.get("target_statistics") is not False
        if not (many and is_allowed and self._jury.data.suits_statistics):
            return [{}]
        may_pair = "pair_statistics" not in self._given and not features.is_constrained(self._given)
        pairs = self._pairs() if may_pair else []
        paired = statistics | {"pair_statistics": pairs}
        if len(pairs) > len(self._schema.columns):
            paired["colsample_bytree"] = 0.5  # many pairs say much the same
        return [statistics, {}, paired] if pairs else [statistics, {}]

    def _pairs(self) -> list[list[Any]]:
        jury, names = self._jury, self._schema.names or range(len(self._schema.columns))
        rows, params = self._rows.times(jury.folds[0].is_training), with_defaults(self._given, 1.0)
        statistician = Statistician.of_fit(jury.task, rows, params)
        pairs = features.promising_pairs(jury.data, self._schema, statistician, params)
        return [[names[column] for column in pair] for pair in pairs]

    def _own(self, candidates: list[Settings], *tried: Mapping[str, Any]) -> list[Settings]:
        """Without what the user gave, and without any that then repeat another."""
        found: list[Settings] = []
        for candidate in candidates:
            own = {name: value for name, value in candidate.items() if name not in self._given}
            if own not in found and own not in tried:
                found.append(own)
        return found
