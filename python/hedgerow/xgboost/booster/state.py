"""What a booster holds, and how that is changed, copied, saved and sliced."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from ... import trace
from ...model import Model
from ...storage.files import write_atomically
from ...storage.loading import load
from .. import parameters, tasks
from ..dmatrix import DMatrix
from ..errors import XGBoostError, as_xgboost_errors
from ..features import Categories
from .fitting import Fit, start_fit
from .scoring import Scorer, with_core


class State:
    """The model is in `_fit` while one is under way, and `_scorer` may then lag behind it."""

    def __init__(
        self, params: Any = None, cache: Sequence[DMatrix] | None = None, model_file: Any = None
    ) -> None:
        self.feature_names: list[str] | None = None
        self.feature_types: list[str] | None = None
        self._settings: dict[str, Any] = {}
        self._attributes: dict[str, str] = {}
        self._scorer: Scorer | None = None
        self._fit: Fit | None = None
        #: The matrices whose margins are worth keeping up to date.
        self._cache = list(cache or ())
        if isinstance(model_file, State):
            self._take_over(model_file)
        elif model_file is not None:
            self.load_model(model_file)
        for data in self._cache:
            self._adopt_features(data)
        self.set_param(params)

    def _take_over(self, other: "State") -> None:
        self._scorer, self._settings = other._current(), other._settings
        self._attributes = dict(other._attributes)
        self.feature_names = other.feature_names and list(other.feature_names)
        self.feature_types = other.feature_types and list(other.feature_types)

    def _adopt_features(self, data: DMatrix) -> None:
        if not isinstance(data, DMatrix):
            raise TypeError(f"expected a DMatrix, got a {type(data).__name__}")
        if self.feature_names is None:
            self.feature_names = data.feature_names
        if self.feature_types is None:
            self.feature_types = data.feature_types
        self._validate_features(data._names)

    def _validate_features(self, names: list[str] | None) -> None:
        if self.feature_names is None or self.feature_names == names:
            return
        if names is None:
            raise ValueError(
                f"data did not contain feature names; the model has {self.feature_names}"
            )
        absent = [name for name in self.feature_names if name not in set(names)]
        extra = [name for name in names if name not in set(self.feature_names)]
        cause = f"lacks {absent} and adds {extra}" if absent or extra else "has another order"
        raise ValueError(f"feature_names mismatch: the data {cause}; expected {self.feature_names}")

    def _current(self) -> Scorer | None:
        fit, scorer = self._fit, self._scorer
        if fit is not None and (scorer is None or scorer.rounds != fit.trainer.rounds):
            scorer = self._scorer = Scorer(fit.snapshot())
        return scorer

    def _fitted(self) -> Scorer:
        """Before any round, the model is the base score of the first matrix in the cache."""
        if (scorer := self._current()) is not None:
            return scorer
        if not self._cache:
            raise XGBoostError("the booster has no model; train it, or call load_model")
        with as_xgboost_errors:
            fit = start_fit(self._cache[0], self._settings, self.feature_names, None, is_bare=True)
        self._scorer = Scorer(fit.snapshot())
        return self._scorer

    def _end_fit(self) -> None:
        self._current()
        self._fit = None

    def reset(self) -> Self:
        """Lets go of the training data."""
        if self._cache:
            self._fitted()
        self._end_fit()
        self._cache = []
        return self

    def set_param(self, params: Any, value: Any = None) -> None:
        """Takes a dict, a list of pairs, or a name and a value."""
        params = [(params, value)] if isinstance(params, str) else params
        self._set_settings(parameters.updated(self._settings, params))

    def _set_settings(self, settings: dict[str, Any]) -> None:
        before, self._settings = self._settings, settings
        changed = {n for n in before | settings if before.get(n) != settings.get(n)}
        if self._fit is not None and changed == {"learning_rate"}:
            self._fit.trainer.set_learning_rate(settings.get("learning_rate", 0.3))
        elif changed:
            self._end_fit()
        if self._scorer and tasks.objective_name(before) != tasks.objective_name(settings):
            self._relink(self._scorer.model)

    def _relink(self, model: Model) -> None:
        link = trace.of_margin(tasks.objective_of(self._settings).link)
        with as_xgboost_errors:
            core = model._core.reframe(model.schema.core, model._core.intercepts(), link)
        self._scorer = Scorer(with_core(model, core))

    def save_config(self) -> str:
        from . import saved_config

        scorer = self._fitted() if self._cache else self._current()
        with as_xgboost_errors:
            return json.dumps(saved_config.write(self._settings, scorer), separators=(",", ":"))

    def load_config(self, config: str) -> None:
        from . import saved_config

        try:
            settings = saved_config.settings_in(json.loads(config)["learner"])
        except (AttributeError, LookupError, TypeError, json.JSONDecodeError) as error:
            raise XGBoostError(f"this is not a configuration from save_config: {error!r}") from None
        self._set_settings(settings)

    def attr(self, key: str) -> str | None:
        return self._attributes.get(key)

    def attributes(self) -> dict[str, str]:
        return dict(sorted(self._attributes.items()))

    def set_attr(self, **kwargs: Any) -> None:
        """Attributes are text, and are saved with the model. None removes one."""
        for key, value in kwargs.items():
            if value is None:
                self._attributes.pop(key, None)
            else:
                self._attributes[key] = str(value)

    def _of_early_stopping(self, key: str) -> str:
        if key not in self._attributes:
            raise AttributeError(f"there is no `{key}` unless early stopping is used")
        return self._attributes[key]

    @property
    def best_iteration(self) -> int:
        return int(self._of_early_stopping("best_iteration"))

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        return float(self._of_early_stopping("best_score"))

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)

    def num_boosted_rounds(self) -> int:
        if self._fit is not None:
            return self._fit.trainer.rounds
        return 0 if self._scorer is None else self._scorer.rounds

    def num_features(self) -> int:
        return len(self._fitted().model.schema.columns)

    def get_categories(self, export_to_arrow: bool = False) -> Categories:
        return Categories(self.feature_names, self._fitted().model.schema.columns, export_to_arrow)

    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        from . import model_files

        if raw_format not in ("json", "ubj"):
            raise XGBoostError(f"raw_format must be 'json' or 'ubj', got {raw_format!r}")
        parts = self._settings, self._attributes, self.feature_names, self.feature_types
        contents = model_files.Contents(self._fitted().model, *parts)
        with as_xgboost_errors:
            return bytearray(model_files.write(contents, is_text=raw_format == "json"))

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Writes XGBoost's JSON if the name ends in .json, and otherwise its UBJSON."""
        path = Path(fname).expanduser()
        content = self.save_raw("json" if path.suffix.lower() == ".json" else "ubj")
        try:
            write_atomically(path, bytes(content))
        except OSError as error:
            raise XGBoostError(f"cannot save the model: {error}") from None

    def load_model(self, fname: str | os.PathLike[str] | bytearray | bytes) -> None:
        from . import model_files

        try:
            is_content = isinstance(fname, bytearray | bytes)
            content = fname if is_content else Path(fname).expanduser().read_bytes()  # type: ignore[arg-type]
        except OSError as error:
            raise XGBoostError(f"cannot load the model: {error}") from None
        with as_xgboost_errors:
            found = model_files.read(bytes(content))  # type: ignore[arg-type]
        self._fit, self._scorer, self._attributes = None, Scorer(found.model), found.attributes
        self._settings = {n: value for n, value in self._settings.items() if n != "base_score"}
        self._settings |= found.settings
        self.feature_names, self.feature_types = found.names, found.types

    def __getstate__(self) -> dict[str, Any]:
        scorer = self._fitted() if self._cache else self._current()
        state: dict[str, Any] = self.__dict__ | {"_fit": None, "_cache": [], "_scorer": None}
        return state | {"_model": scorer and scorer.model.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if (content := self.__dict__.pop("_model")) is not None:
            self._scorer = Scorer(load(content))

    def copy(self) -> Self:
        """Models never change, so the two share one."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        State.__init__(other, model_file=self)
        return other

    __copy__ = copy

    def __deepcopy__(self, _: object) -> Self:
        return self.copy()

    def __getitem__(self, rounds: Any) -> Self:
        """The booster of one round, or of a slice of them. It has no best round."""
        model, numbers = self._fitted().model, self._numbers_of(rounds)
        part = self.copy()
        if numbers.step == 1:
            model = model.slice(numbers)
        else:
            model = Model(model._core.pick(list(numbers)), model.schema, None, model.params, [])
        part._scorer = Scorer(model)
        part.set_attr(best_iteration=None, best_score=None)
        return part

    def _numbers_of(self, rounds: Any) -> range:
        if isinstance(rounds, tuple):
            raise ValueError("a booster is sliced along one axis, its rounds")
        if isinstance(rounds, int | np.integer):
            rounds = slice(rounds, rounds + 1)
        rounds = slice(None) if rounds is ... else rounds
        if not isinstance(rounds, slice):
            raise TypeError(f"rounds are picked by an int or a slice, got {rounds!r}")
        count, step = self.num_boosted_rounds(), 1 if rounds.step is None else rounds.step
        start = 0 if rounds.start in (None, ...) else rounds.start
        stop = count if rounds.stop in (None, ...) or rounds.stop == start == 0 else rounds.stop
        if start < 0 or step < 1 or (stop < start and rounds.stop not in (None, ...)):
            raise XGBoostError(f"Invalid {rounds}: it needs stop > start >= 0, and a step >= 1")
        if stop > count or start >= count:
            raise IndexError(f"Layer index out of range: the booster has {count} rounds")
        if start == stop:
            raise XGBoostError(f"Empty slice: {rounds} has no rounds")
        return range(start, stop, step)

    def __iter__(self) -> Iterator[Self]:
        return (self[number] for number in range(self.num_boosted_rounds()))
