"""A booster in XGBoost's model files."""

import base64
import json
import zlib
from dataclasses import dataclass, field, replace
from typing import Any

from .. import _core
from ..exporting import xgboost as exporting
from ..importers import adopt
from ..loading import load
from ..model import Model
from .configuration import objective_section, settings_in
from .errors import XGBoostError
from .scoring import with_core
from .tasks import objective_name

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
    return Model(model._core, model.schema, None, {"objective": ""}, [], model._notes).to_bytes()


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
        "objective": objective_section(settings),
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
    schema = replace(model.schema, columns=columns, missing=None, requires_categories=False)
    core = model._core.reframe(schema.core, model._core.intercepts(), model._core.link())
    learner = json.loads(foreign.facts())["learner"]
    sizes, outputs = learner["learner_model_param"], core.outputs()
    settings = settings_in({"objective": learner["objective"]})
    settings["num_class"] = int(sizes.get("num_class", 0))
    if outputs > 1 and (start := core.trees_of(min(core.rounds(), 1))[1]) and start < outputs:
        settings["multi_strategy"] = "multi_output_tree"
    elif core.rounds():
        settings["num_parallel_tree"] = max(core.trees_of(1)[1] // outputs, 1)
    names, types = (learner[key] or None for key in ("feature_names", "feature_types"))
    contents = Contents(
        with_core(model, core, schema), settings, learner["attributes"], names, types
    )
    if (exact := contents.attributes.pop(_EXACT, None)) is not None:
        _restore(contents, exact)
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
            contents.settings = {"num_parallel_tree": contents.settings.get("num_parallel_tree", 1)}
            contents.settings |= settings_in({n: exact[n] for n in ("objective", "num_class")})
    except (LookupError, TypeError, zlib.error) as error:
        raise XGBoostError(f"the model's attribute {_EXACT!r} is damaged ({error!r})") from None


def _most(text: str) -> int:
    """A bound on the size that a model inflates to, so that a small file cannot fill the memory."""
    return 2**24 + 200 * len(text)
