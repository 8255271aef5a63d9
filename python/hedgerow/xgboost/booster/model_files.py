"""A booster in XGBoost's model files."""

import base64
import json
import zlib
from dataclasses import dataclass, field, replace
from typing import Any

from ... import _core
from ...checks import Integer
from ...exporting import xgboost as exporting
from ...importing import adopt
from ...model import Model
from ...storage.loading import load
from ..errors import XGBoostError
from ..tasks import objective_name
from .saved_config import objective_section, settings_in
from .scoring import with_core

#: The attribute that holds what XGBoost's format cannot: float64 numbers and vector leaves.
_EXACT = "hedgerow"


@dataclass
class Contents:
    model: Model
    settings: dict[str, Any]
    attributes: dict[str, str] = field(default_factory=dict)
    names: list[str] | None = None
    types: list[str] | None = None


def native_bytes(model: Model) -> bytes:
    """Without the record of how it was trained."""
    notes = {name: note for name, note in model._notes.items() if name != "history_start"}
    return Model(model._core, model.schema, None, {"objective": ""}, [], notes).to_bytes()


def write(contents: Contents, *, is_text: bool) -> bytes:
    model, settings = contents.model, contents.settings
    name = objective_name(settings)
    named = Model(model._core, model.schema, None, settings | {"objective": name}, [])
    document = exporting.document(named, lists_levels=True)
    learner = document["learner"]
    if name == "multi:softmax" or learner["objective"]["name"] == name:
        learner["objective"] = objective_section(settings)
    learner |= {"feature_names": contents.names or [], "attributes": dict(contents.attributes)}
    learner["feature_types"] = contents.types or learner["feature_types"]
    plain = exporting.to_bytes(document, is_text=is_text)
    if (fingerprint := read(plain).model.fingerprint) == model.fingerprint:
        return plain
    exact = {
        "stands_for": fingerprint,
        "objective": None if learner["objective"]["name"] == name else objective_section(settings),
        "num_class": settings.get("num_class", 0),
        "model": base64.b64encode(zlib.compress(native_bytes(model), 1)).decode(),
    }
    learner["attributes"][_EXACT] = json.dumps(exact)
    return exporting.to_bytes(document, is_text=is_text)


def read(content: bytes) -> Contents:
    foreign = _core.load(content)
    if not isinstance(foreign, _core.Foreign) or foreign.maker() != "XGBoost":
        raise XGBoostError("this is not one of XGBoost's model files; open it with hedgerow.load")
    model = adopt(foreign, "last", None, None, None, None)
    columns = model.schema.columns
    if model.schema.names:
        columns = tuple(replace(column, name=None) for column in columns)
    shared = {column: column for column in columns}  # as in a model that had no names
    columns = tuple(map(shared.__getitem__, columns))
    schema = replace(model.schema, columns=columns, missing=None, requires_categories=False)
    core = model._core.reframe(schema.core, model._core.intercepts(), model._core.link())
    learner = json.loads(foreign.facts())["learner"]
    settings = settings_in({"objective": learner["objective"]})
    settings["num_class"] = int(learner["learner_model_param"].get("num_class", 0))
    names, types = (learner[key] or None for key in ("feature_names", "feature_types"))
    contents = Contents(
        with_core(model, core, schema), settings, learner["attributes"], names, types
    )
    if (exact := contents.attributes.pop(_EXACT, None)) is not None:
        _restore(contents, exact)
    if (core := contents.model._core).rounds():
        is_shared = _core.nodes(core, 0)["value"].max() > 1
        trees = core.trees_of(1)[1] // (1 if is_shared else core.outputs())
        contents.settings["num_parallel_tree"] = max(trees, 1)
    return contents


def _restore(contents: Contents, text: str) -> None:
    """Takes the exact model, unless another program has changed the trees since."""
    try:
        exact = json.loads(text)
        if exact["stands_for"] == contents.model.fingerprint:
            inflater = zlib.decompressobj()
            contents.model = load(
                inflater.decompress(base64.b64decode(exact["model"]), _most(text))
            )
            if exact["objective"]:  # XGBoost 3.2 lacks it, so the file names another
                contents.settings = settings_in({"objective": exact["objective"]})
            contents.settings["num_class"] = Integer(0)("num_class", exact["num_class"])
    except (LookupError, TypeError, zlib.error) as error:
        raise XGBoostError(f"the model's attribute {_EXACT!r} is damaged ({error!r})") from None


def _most(text: str) -> int:
    """A bound on the size that a model inflates to, so that a small file cannot fill the memory."""
    return 2**24 + 200 * len(text)
