"""An ONNX graph: markers of missing values, the trees, any offset, and the link."""

import json
from collections import defaultdict
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from ..inputs.schema import Schema, markers
from .trees import Tree, rounds_of

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("format='onnx' needs onnx: pip install onnx") from error

if TYPE_CHECKING:
    from ..model import Model

_OPSETS = {"": 17, "ai.onnx.ml": 3}
_IR_VERSION = 8
_ELEMENTWISE = {
    **{"negative": "Neg", "absolute": "Abs", "sqrt": "Sqrt", "exp": "Exp", "log": "Log"},
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div"},
    **{"minimum": "Min", "maximum": "Max"},
}
_OF_NODES = (
    *("treeids", "nodeids", "featureids", "modes", "values"),
    *("missing_value_tracks_true", "truenodeids", "falsenodeids"),
)
_OF_LEAVES = "treeids", "nodeids", "ids", "weights"


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []

    def add(
        self, operator: str, *inputs: Any, name: str = "", spares: int = 0, **settings: Any
    ) -> str:
        """An input is a value's name, or a constant. Returns the name of the first output."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        name = name or f"{operator}_{len(self.nodes)}"
        outputs = [name, *(f"{name}_{spare}" for spare in range(spares))]
        self.nodes.append(helper.make_node(operator, names, outputs, **settings))
        return name

    def constant(self, value: Any) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def double(self, value: str) -> str:
        return self.add("Cast", value, to=TensorProto.DOUBLE)


def to_bytes(model: "Model") -> bytes:
    schema, graph = model.schema, _Graph()
    outputs, trees = model._core.outputs(), list(chain.from_iterable(rounds_of(model)))
    rows = graph.double(_with_gaps(graph, schema))
    sums = graph.add(
        "TreeEnsembleRegressor", rows, domain="ai.onnx.ml", n_targets=outputs, **_ensemble(trees)
    )
    margin = graph.add("Add", graph.double(sums), model._core.intercepts())
    inputs = [_declare("input", len(schema.columns), is_flat=False)]
    if schema.requires_offset:
        inputs.append(_declare("offset", outputs))
        margin = graph.add(
            "Add", margin, graph.add("Reshape", graph.double("offset"), [-1, outputs])
        )
    width = len(model._core.link().apply([0.0] * outputs))
    results = {
        "prediction": (
            _link(graph, json.loads(model._core.link().to_json()), margin, outputs),
            width,
        ),
        "margin": (margin, outputs),
    }
    for name, (value, columns) in results.items():
        shaped = graph.add("Reshape", value, [-1, columns] if columns > 1 else [-1])
        graph.add("Cast", shaped, to=TensorProto.FLOAT, name=name)
    declared = [_declare(name, columns) for name, (_, columns) in results.items()]
    whole = helper.make_model(
        helper.make_graph(graph.nodes, "hedgerow", inputs, declared),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="hedgerow",
        producer_version=_core.__version__,
    )
    helper.set_model_props(
        whole, {name: json.dumps(value) for name, value in _metadata(model).items()}
    )
    return bytes(whole.SerializeToString())


def _declare(name: str, columns: int, *, is_flat: bool = True) -> Any:
    shape: list[Any] = ["rows"] if is_flat and columns == 1 else ["rows", columns]
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _metadata(model: "Model") -> dict[str, Any]:
    return {
        "columns": [
            {"name": c.name, "kind": c.kind, "levels": c.levels} for c in model.schema.columns
        ],
        "classes": None if model.classes is None else model.classes.tolist(),
    }


def _with_gaps(graph: _Graph, schema: Schema) -> str:
    """The input, with NaN for whatever means missing."""
    rows, gap = "input", np.float32("nan")
    if schema.missing is not None:
        # A text level's position is no marker, and nor is a number that only rounds to it.
        found = [
            np.nan
            if any(isinstance(level, str) for level in c.levels[:1])
            else markers(schema.missing, c.precision == "float32")[-1]
            for c in schema.columns
        ]
        with np.errstate(over="ignore"):
            exact = np.where(np.array(found, "f4") == np.array(found), found, np.nan).astype(
                np.float32
            )
        rows = graph.add("Where", graph.add("Equal", rows, exact), gap, rows)
    if any(column.zero_is_missing for column in schema.columns):
        limits = np.array(
            [_core.NEARLY_ZERO if c.zero_is_missing else -1 for c in schema.columns], "f4"
        )
        rows = graph.add(
            "Where", graph.add("LessOrEqual", graph.add("Abs", rows), limits), gap, rows
        )
    return rows


def _ensemble(trees: list[Tree]) -> dict[str, Any]:
    lists = defaultdict(list)
    for number, tree in enumerate(trees):
        # A set of levels becomes a chain of tests, so a node may need several numbers.
        ids = np.cumsum([0, *(len(members or [0]) for members in tree.members)]).tolist()
        for node, own in enumerate(ids[:-1]):
            for place, test in enumerate(_tests(tree, node, ids), own):
                for key, value in zip(_OF_NODES, (number, place, *test), strict=True):
                    lists[f"nodes_{key}"].append(value)
            if tree.first[node] < 0:
                leaf = number, own, tree.output, tree.value[node]
                for key, value in zip(_OF_LEAVES, leaf, strict=True):
                    lists[f"target_{key}"].append(value)
    doubles = {
        name: np.array(lists.pop(name), np.float64) for name in ("nodes_values", "target_weights")
    }
    return lists | {f"{name}_as_tensor": numpy_helper.from_array(v) for name, v in doubles.items()}


def _tests(tree: Tree, node: int, ids: list[int]) -> list[tuple[Any, ...]]:
    if (child := tree.first.item(node)) < 0:
        return [(0, "LEAF", 0, 0, 0, 0)]
    first, second = ids[child], ids[child + 1]
    feature, is_missing_first = tree.feature.item(node), int(tree.is_missing_first[node])
    if not (members := tree.members[node]):
        return [(feature, "BRANCH_LT", tree.threshold[node], is_missing_first, first, second)]
    otherwise = [*range(ids[node] + 1, ids[node + 1]), first]
    return [
        (feature, "BRANCH_EQ", np.float32(member), 1 - is_missing_first, second, after)
        for member, after in zip(members, otherwise, strict=True)
    ]


def _link(graph: _Graph, link: Any, margin: str, outputs: int) -> str:
    values: list[str] = []
    shape = graph.add("Shape", margin)
    for step in link["steps"]:
        ((name, given),) = [(step, [])] if isinstance(step, str) else step.items()
        if name in ("constant", "constants", "output"):
            values.append(
                graph.constant(np.array(range(outputs) if name == "output" else given, float))
            )
        else:
            operands = [values[position] for position in np.ravel(given)]
            values.append(
                margin if name == "margin" else _step(graph, name, operands, shape, outputs)
            )
    result = link["results"][0]
    is_class = isinstance(link["steps"][result], dict) and "argmax" in link["steps"][result]
    return values[result] if is_class else graph.add("Expand", values[result], shape)


def _step(graph: _Graph, name: str, operands: list[str], shape: str, outputs: int) -> str:
    if name in _ELEMENTWISE:
        return graph.add(_ELEMENTWISE[name], *operands)
    if name in ("less", "equal"):
        return graph.double(graph.add(name.title(), *operands))
    if name == "where":
        return graph.add("Where", graph.add("Equal", operands[0], 0.0), operands[2], operands[1])
    whole = graph.add("Expand", operands[0], shape)
    across_outputs = {
        "max": lambda: graph.add("ReduceMax", whole, axes=[1]),
        "sum": lambda: graph.add("ReduceSum", whole, [1]),
        "argmax": lambda: graph.double(graph.add("ArgMax", whole, axis=1)),
        "sort": lambda: graph.add("TopK", whole, [outputs], largest=0, spares=1),
        "cumsum": lambda: graph.add("CumSum", whole, 1),
    }
    return across_outputs[name]()
