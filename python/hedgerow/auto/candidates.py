"""What is worth trying, given the shape of the data."""

import os
from collections.abc import Mapping
from typing import Any

from .. import features
from ..params import with_defaults
from .trials import Panel, Trial

K = eval(os.environ.get("K", "{}")).get

Settings = dict[str, Any]

#: From this many rows times columns times outputs on, the search saves on rounds and candidates.
_HEAVY = 8_000_000
#: Below this many rows, every tree needs them all.
_FEW_ROWS = 100


class Plan:
    """Candidates for one table. None of them has a setting that the user gave."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._given = panel, panel.given
        self._schema = panel.data.schema(self._given)
        self._rows = panel.data.rows(panel.task, self._schema)
        self._unit = min(self._rows.mean_weight(), 1.0)
        self.is_heavy = len(self._rows) * len(self._schema.columns) * panel.task.outputs >= _HEAVY
        #: The rounds that a trial should take, and that a member of the final model may.
        self.trial_rounds, self.final_rounds = (
            (K("htr", 80), K("hfr", 150)) if self.is_heavy else (K("tr", 120), K("fr", 400))
        )
        #: See `Trial.lags`.
        self.hope = K("hh", 0.5) if self.is_heavy else K("h", 3.0)
        self.most_members = K("hm", 2) if self.is_heavy else K("m", 3)
        self.most_rounds = K("hmr", 200) if self.is_heavy else 1000
        if "learning_rate" in self._given:
            self.most_rounds = min(int(100 / max(self._given["learning_rate"], 0.01)) + 100, 5000)

    def pilots(self) -> list[Settings]:
        """The same trees on each way of presenting the categories."""
        base = self._base() | {"learning_rate": 0.2 if self.is_heavy else 0.1}
        return self._own([base | encoding for encoding in self._encodings()])

    def challengers(self, best: Trial) -> list[Settings]:
        """Unlike trees on the best pilot's features, at a rate that takes about `trial_rounds`."""
        is_hungry = bool(best.trainers) and best.rounds == best.trained
        rate = best.rate * best.rounds / self.trial_rounds * (1.5 if is_hungry else 1)
        base = best.settings | {
            "learning_rate": round(
                min(max(rate, 0.04), K("hl", 0.3) if self.is_heavy else K("ll", 0.12)), 3
            )
        }
        u = self._unit
        deep = {
            "max_depth": 9,
            "reg_lambda": K("dl", 20) * u,
            "min_child_weight": K("dm", 10)
            * self._base()["min_child_weight"]
            * (3 if self._base()["min_child_weight"] < u else 1),
        }
        shapes = K("shapes") or [
            deep | {"extra_trees": True},
            *[deep] * K("deep", 0),
            {"max_depth": 5, "extra_trees": True},
            {"max_depth": 3},
        ]
        if self.is_heavy and is_hungry:
            shapes = K("hshapes") or [{"max_depth": 12}, {"max_depth": 8, "extra_trees": True}]
        return self._own([base | shape for shape in shapes], best.settings)

    def _base(self) -> Settings:
        task, width = self._panel.task, len(self._schema.columns)
        is_classes = task.objective.labels in ("classes", "probabilities")
        settings = {
            "max_depth": 6,
            "extra_trees": False,
            "subsample": 1.0 if len(self._rows) < _FEW_ROWS else 0.8,
            "colsample_bytree": round(min(1.0, max(100 / width, 0.1)), 2),
            "colsample_bynode": 0.5,
            "reg_lambda": (K("cl", 1.0) if task.outputs > 1 else K("l", 3.0)) * self._unit,
            "min_child_weight": (0.1 if is_classes else 1.0) * self._unit,
            "cat_smooth": K("cs", 30.0),
        }
        if task.meaning == "one_hot":
            settings["multi_strategy"] = "multi_output_tree"
        return settings | K("base", {})

    def _encodings(self) -> list[Settings]:
        given, schema = self._given, self._schema
        if self._panel.data.is_sparse:
            return [{}]
        many = features.categories(schema, given, features.MANY_LEVELS)
        found: list[Settings] = [{"target_statistics": True}, {}] if many else [{}]
        if many and "pair_statistics" not in given and (pairs := self._pairs()):
            found.append(found[0] | {"pair_statistics": pairs})
        return found

    def _pairs(self) -> list[list[Any]]:
        if features.is_constrained(self._given):
            return []
        panel, names = self._panel, self._schema.names or range(len(self._schema.columns))
        rows, params = self._rows.times(panel.folds[0][0]), with_defaults(self._given, 1.0)
        pairs = features.promising_pairs(panel.data, panel.task, rows, params)
        return [[names[column] for column in pair] for pair in pairs]

    def _own(self, candidates: list[Settings], *tried: Mapping[str, Any]) -> list[Settings]:
        """Without what the user gave, and without any that then repeat another."""
        found: list[Settings] = []
        for candidate in candidates:
            own = {name: value for name, value in candidate.items() if name not in self._given}
            if own not in found and own not in tried:
                found.append(own)
        return found
