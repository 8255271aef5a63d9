"""XGBoost's model file."""

import json
import struct
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import trace
from ..importing.xgboost import LINKS, OURS, intercepts_of
from ..inputs.schema import Column, Schema
from .trees import LARGEST, Node, Tree, describe, file_of, level_numbers, refuse, rounds_of

if TYPE_CHECKING:
    from ..model import Model

_VERSION = (3, 2, 0)
_NO_PARENT = 2**31 - 1
_INT64 = 15
# XGBoost keeps a bit for each number up to a level, at every split.
_LARGEST_LEVEL = 100_000
# One for each link, for a model whose own objective XGBoost 3.2 lacks.
_STAND_INS = (
    *("reg:squarederror", "binary:logistic", "count:poisson", "multi:softprob", "binary:hinge"),
    *("multi:softmax", "reg:quantileerror", "reg:expectileerror"),
)
# By the start of an objective's name: where its settings go, and their defaults.
_SETTINGS: dict[tuple[str, ...], tuple[str, dict[str, Any]]] = {
    ("reg:squarederror", "reg:logistic", "reg:gamma", "binary:logi"): (
        "reg_loss_param",
        {"scale_pos_weight": 1},
    ),
    ("reg:pseudohuber",): ("pseudo_huber_param", {"huber_slope": 1}),
    ("reg:quantile",): ("quantile_loss_param", {"quantile_alpha": None}),
    ("reg:expectile",): ("expectile_loss_param", {"expectile_alpha": None}),
    ("reg:tweedie",): ("tweedie_regression_param", {"tweedie_variance_power": 1.5}),
    ("count:",): ("poisson_regression_param", {"max_delta_step": 0.7}),
    ("multi:",): ("softmax_multiclass_param", {"num_class": None}),
    ("survival:aft",): (
        "aft_loss_param",
        {"aft_loss_distribution": "normal", "aft_loss_distribution_scale": 1},
    ),
    ("rank:",): ("lambdarank_param", {"lambdarank_pair_method": "topk"}),
}
_UBJSON_TYPES = {"float32": b"d", "int8": b"i", "uint8": b"U", "int32": b"l", "int64": b"L"}


def to_bytes(content: dict[str, Any], *, is_text: bool) -> bytes:
    if is_text:
        return json.dumps(
            content, ensure_ascii=False, separators=(",", ":"), default=np.ndarray.tolist
        ).encode()
    return _ubjson(content)


def document(model: "Model", *, lists_levels: bool) -> dict[str, Any]:
    schema, objective = model.schema, _objective_name(model)
    if schema.missing is not None or any(column.zero_is_missing for column in schema.columns):
        refuse(
            "XGBoost's files cannot say that a number means missing; train with NaN in its place"
        )
    rounds, outputs = rounds_of(model, file_of(model)), model._core.outputs()
    is_multiclass = objective.startswith("multi:")
    sizes = {
        "base_score": _place_intercepts(model, objective, rounds[0]),
        "boost_from_average": 0,
        "num_class": outputs * is_multiclass,
        "num_feature": len(schema.columns),
        "num_target": 1 if is_multiclass else outputs,
    }
    kinds = ["c" if column.is_categorical else "float" for column in schema.columns]
    learner = {
        "attributes": {},
        "feature_names": [str(name) for name in schema.names or ()],
        "feature_types": kinds if schema.names or "c" in kinds else [],
        "gradient_booster": {
            "name": "gbtree",
            "model": _forest(rounds, outputs, schema)
            | {"cats": _categories(schema, lists_levels=lists_levels)},
        },
        "learner_model_param": _as_text(sizes),
        "objective": _objective(objective, model.params, outputs),
    }
    return {"learner": learner, "version": list(_VERSION)}


def _as_text(settings: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in settings.items()}


def _objective_name(model: "Model") -> str:
    """XGBoost's name for the objective, or else for another with the same link."""
    own = [name for name in LINKS if model.objective in (name, OURS.get(name))]
    own = [name for name in own if name not in ("reg:linear", "reg:expectileerror")]
    sizes = np.geomspace(1e-3, 1e9, 80)
    rows = (
        np.random.default_rng(0)
        .permuted(np.tile([*sizes, *-sizes], (model._core.outputs(), 1)), axis=1)
        .T.tolist()
    )
    expected = np.array([model._core.link().apply(row) for row in rows])
    for name in (*own, *_STAND_INS):
        link = trace.of_margin(LINKS[name])
        found = np.array([link.apply(row) for row in rows])
        if found.shape == expected.shape and np.allclose(found, expected, 1e-9, 1e-12):
            return name
    return refuse(
        f"XGBoost lacks the link of its objective, {model.objective!r}; use format='onnx'"
    )


def _objective(name: str, params: dict[str, Any], outputs: int) -> dict[str, Any]:
    levels = params.get("quantile_alpha", params.get("expectile_alpha"))
    levels = np.linspace(0, 1, outputs + 2)[1:-1] if levels is None else np.ravel(levels)
    given = params | dict.fromkeys(("quantile_alpha", "expectile_alpha"), levels.tolist())
    given |= {"num_class": outputs, "scale_pos_weight": 1}
    key, defaults = objective_settings(name)
    settings = {setting: given.get(setting, usual) for setting, usual in defaults.items()}
    return {"name": name} | ({key: _as_text(settings)} if key else {})


def objective_settings(name: str) -> tuple[str, dict[str, Any]]:
    """The key that an objective's settings go under, or "" if it has none; and their defaults."""
    return next((group for starts, group in _SETTINGS.items() if name.startswith(starts)), ("", {}))


def _place_intercepts(model: "Model", objective: str, first_round: list[Tree]) -> str:
    """Returns `base_score`. What that cannot hold goes into the first leaves.

    An offset replaces `base_score` in XGBoost, so then it holds nothing.
    """
    intercepts = np.array(model._core.intercepts())
    if np.abs(intercepts).max() > LARGEST:
        refuse("its intercept is too large for float32")
    scores = np.zeros_like(intercepts) if model.schema.requires_offset else intercepts
    if objective.endswith(":logistic") or LINKS[objective] is np.exp or "expectile" in objective:
        is_logistic = objective.endswith(":logistic")  # float32 has few digits near 1
        scores = LINKS[objective](scores.clip(-10, 3) if is_logistic else scores.clip(-80, 80))
    text = f"[{','.join(f'{score:.9E}' for score in np.float32(scores))}]"  # type: ignore[attr-defined]
    rests = intercepts - intercepts_of(text, objective, len(intercepts), _VERSION)
    for output in np.flatnonzero(np.abs(rests) > np.clip(1e-6 * np.abs(intercepts), 1e-12, 1e-3)):
        tree = next(tree for tree in first_round if tree.output == output)
        for node in tree.nodes:
            node.value += rests[output]
    return text


def _forest(rounds: list[list[Tree]], outputs: int, schema: Schema) -> dict[str, Any]:
    trees = list(chain.from_iterable(rounds))
    counts = {"num_parallel_tree": max(len(rounds[0]) // outputs, 1), "num_trees": len(trees)}
    return {
        "gbtree_model_param": _as_text(counts),
        "iteration_indptr": [0, *accumulate(map(len, rounds))],
        "tree_info": [tree.output for tree in trees],
        "trees": [
            _tree(tree.nodes, len(schema.columns)) | {"id": i} for i, tree in enumerate(trees)
        ],
    }


def _tree(nodes: list[Node], features: int) -> dict[str, Any]:
    left = np.array([-1 if node.first is None else node.first for node in nodes], np.int32)
    listing = [position for position, node in enumerate(nodes) if node.members]
    sizes = np.array([len(nodes[position].members) for position in listing], np.int64)
    conditions = [n.value if n.first is None else 0 if n.members else n.threshold for n in nodes]
    counts = {
        "num_deleted": 0,
        "num_feature": features,
        "num_nodes": len(nodes),
        "size_leaf_vector": 1,
    }
    return {
        "base_weights": np.array([node.value for node in nodes], np.float32),
        "categories": np.array([m for node in nodes for m in sorted(node.members)], np.int32),
        "categories_nodes": np.array(listing, np.int32),
        "categories_segments": np.cumsum(sizes) - sizes,
        "categories_sizes": sizes,
        "default_left": np.array([node.is_missing_first for node in nodes], np.uint8),
        "left_children": left,
        "loss_changes": np.array([node.gain for node in nodes], np.float32),
        "parents": np.array([_NO_PARENT, *np.flatnonzero(left >= 0).repeat(2)], np.int32),
        "right_children": left + (left >= 0),
        "split_conditions": np.clip(conditions, -LARGEST, LARGEST).astype(np.float32),
        "split_indices": np.array([node.feature for node in nodes], np.int32),
        "split_type": np.array([bool(node.members) for node in nodes], np.uint8),
        "sum_hessian": np.array([node.cover for node in nodes], np.float32),
        "tree_param": _as_text(counts),
    }


def _categories(schema: Schema, *, lists_levels: bool) -> dict[str, Any]:
    """The levels by which XGBoost recodes frames."""
    lists = [_levels(column, feature) for feature, column in enumerate(schema.columns)]
    if not all(levels for levels, c in zip(lists, schema.columns, strict=True) if c.kind == "code"):
        lists = []  # it has the levels of every column, or of none
    lists = lists if lists_levels and any(lists) else []
    orders = (sorted(range(len(levels)), key=levels.__getitem__) for levels in lists)
    return {
        "enc": [_encoded(levels) for levels in lists],
        "feature_segments": np.array([0, *accumulate(map(len, lists))] if lists else [], np.int32),
        "sorted_idx": np.array(list(chain.from_iterable(orders)), np.int32),
    }


def _levels(column: Column, feature: int) -> list[Any]:
    """In the order of their codes. A number is its own code, so that arrays and frames agree."""
    if any(isinstance(level, str) for level in column.levels):
        return list(column.levels)
    for level in level_numbers(column):
        is_in_range = column.kind == "code" or 0 <= level <= _LARGEST_LEVEL
        if level != int(level) or not is_in_range:
            refuse(
                f"{describe(column, feature)} has the level {level!r}, and XGBoost needs text or "
                f"whole numbers from 0 to {_LARGEST_LEVEL:,}; make the column text"
            )
    if column.kind == "code":
        return list(column.levels)
    return list(range(int(max(column.levels, default=-1)) + 1))


def _encoded(levels: list[Any]) -> dict[str, Any]:
    if levels and not isinstance(levels[0], str):
        return {"type": _INT64, "values": np.array(levels, np.int64)}
    texts = [level.encode() for level in levels]
    offsets = [0, *accumulate(map(len, texts))] if texts else []
    return {
        "offsets": np.array(offsets, np.int32),
        "values": np.frombuffer(b"".join(texts), np.int8),
    }


def _ubjson(value: Any) -> bytes:
    def counted(count: int) -> bytes:
        return struct.pack(">cq", b"L", count)

    def text(string: str) -> bytes:
        return counted(len(string.encode())) + string.encode()

    if isinstance(value, dict):
        return b"{" + b"".join(text(key) + _ubjson(item) for key, item in value.items()) + b"}"
    if isinstance(value, list):
        return b"[#" + counted(len(value)) + b"".join(map(_ubjson, value))
    if isinstance(value, np.ndarray):
        head = b"[$" + _UBJSON_TYPES[value.dtype.name] + b"#" + counted(len(value))
        return head + value.astype(value.dtype.newbyteorder(">")).tobytes()
    return b"S" + text(value) if isinstance(value, str) else counted(value)
