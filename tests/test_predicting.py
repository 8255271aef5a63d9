"""Every way to score gives the bits of a plain walk down the trees."""

import json

import numpy as np
import pytest
import scipy.sparse
from helpers import fit
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import make_problem

import hedgerow as hr


def random_tree(rng, columns, thresholds, leaves, lopsided, width):
    """In the file's layout. A lopsided tree mostly splits its newest leaves."""
    tips = [root := {}]
    for _ in range(leaves - 1):
        node = tips.pop(-rng.integers(1, 3) if lopsided and tips[1:] else rng.integers(len(tips)))
        node["children"] = [{}, {}]
        tips += node["children"]
    tree = {key: [] for key in ("left", "feature", "test", "missing_left", "gain", "value")}
    for node in (order := [root]):
        tree["left"].append(len(order) if node else None)
        if not node:
            tree["value"] += rng.normal(size=width).tolist()
            continue
        order += node["children"]
        feature = int(rng.integers(len(columns)))
        levels = len(columns[feature].get("levels", ()))
        listed = rng.choice(levels, rng.integers(min(levels, 60) + 1), replace=False)
        tree["test"].append(sorted(listed.tolist()) if levels else float(rng.choice(thresholds)))
        tree["feature"].append(feature)
        tree["missing_left"].append(bool(rng.integers(2)))
        tree["gain"].append(1.0)
    return tree | {"cover": (rng.random(len(order)) ** rng.choice([0, 9])).tolist()}


def walk(tree, X):
    """Each row's node, and its position among the leaves."""
    nodes, branch = np.zeros(len(X), int), 0
    for node, left in enumerate(tree["left"]):
        if left is not None:
            values, test = X[:, tree["feature"][branch]], tree["test"][branch]
            goes_left = np.isin(values, test) if isinstance(test, list) else values < test
            goes_left = np.where(np.isnan(values), tree["missing_left"][branch], goes_left)
            nodes, branch = np.where(nodes == node, left + ~goes_left, nodes), branch + 1
    return nodes, np.cumsum([left is None for left in tree["left"]])[nodes] - 1


@st.composite
def forests(draw):
    """A model file as a dict, and rows for it, many of them exactly on thresholds."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    levels = draw(st.lists(st.sampled_from([3, 100, 700]), max_size=2))
    number = {"name": None, "kind": "number", "precision": "float64"}
    columns = [number | {"kind": "category", "levels": list(range(n))} for n in levels]
    columns += [number] * draw(st.sampled_from([1, 12, 40, 90, 300]))
    thresholds = rng.normal(size=draw(st.sampled_from([3, 255, 256, 900])))
    outputs, rounds = draw(st.sampled_from([(1, 1), (1, 7), (1, 70), (3, 2), (3, 25)]))
    width = draw(st.sampled_from([1, outputs]))
    most_leaves, lopsided = draw(st.sampled_from([2, 12, 60, 300])), draw(st.booleans())
    sizes = rng.integers(1, most_leaves + 1, rounds * outputs // width)
    trees = [random_tree(rng, columns, thresholds, size, lopsided, width) for size in sizes]
    document = {
        "format": "hedgerow",
        "version": 2,
        "schema": {
            "columns": columns,
            "missing": None,
            "on_unknown": "missing",
            "requires_offset": False,
            "offset_column": None,
        },
        "metadata": {"classes": None, "params": {"objective": "function"}, "history": []},
        "link": {"steps": ["margin"], "results": [0]},
        "intercepts": rng.normal(size=outputs).tolist(),
        "trees": [tree | ({"output": 0} if width > 1 else {}) for tree in trees],
        "round_ends": list(range(outputs // width, len(trees) + 1, outputs // width)),
    }
    rows = draw(st.sampled_from([1, 10, 17, 65, 256, 700]))
    values = [*thresholds, *np.nextafter(thresholds, -np.inf), np.inf, -np.inf]
    X = rng.choice(values, (rows, len(columns)))
    X[:, : len(levels)] = rng.integers(levels, size=(rows, len(levels)))
    X[rng.random(X.shape) < 0.1], X[rng.random(X.shape) < 0.3] = np.nan, 0
    return document, X


@settings(max_examples=max(60, settings().max_examples // 2))
@given(forests(), st.data())
def test_every_kernel_agrees_with_a_plain_walk(forest, data):
    document, X = forest
    model, outputs = hr.load(json.dumps(document).encode()), len(document["intercepts"])
    ends = [0, *document["round_ends"]]
    start = data.draw(st.sampled_from([0, 0, len(ends) // 3]))
    stop = data.draw(st.sampled_from([len(ends) - 1, (start + len(ends)) // 2]))
    margins, leaves = np.tile(document["intercepts"], (len(X), 1)), []
    for number in range(ends[start], ends[stop]):
        tree = document["trees"][number]
        nodes, positions = walk(tree, X)
        leaves.append(nodes)
        if "output" in tree:
            margins += np.reshape(tree["value"], (-1, outputs))[positions]
        else:
            margins[:, number % outputs] += np.take(tree["value"], positions)

    margins = margins[:, 0] if outputs == 1 else margins
    for output, expected in (("margin", margins), ("leaf", np.transpose(leaves))):
        options = {"output": output, "rounds": (start, stop)}
        for table in (X, scipy.sparse.csr_array(X)):
            np.testing.assert_array_equal(model.predict(table, **options), expected)
        singly = [model.predict_row(row, **options) for row in X[:30]]
        np.testing.assert_array_equal(singly, expected[:30])
    assert hr.load(model.to_bytes()).predict(X).tolist() == model.predict(X).tolist()


@pytest.fixture(scope="module")
def fitted():
    problem = make_problem("logistic", 9000, [None, None, 5], 0.2)
    return problem, fit(problem.X, problem.y, objective="logistic", n_estimators=40, max_depth=9)


@pytest.mark.parametrize("rounds", [15, (0, 15), [0, 15], range(15), slice(15), np.int64(15)])
def test_the_first_rounds_are_the_model_of_a_shorter_fit(fitted, rounds):
    problem, model = fitted
    shorter = fit(problem.X, problem.y, objective="logistic", n_estimators=15, max_depth=9)
    assert model.predict(problem.X, rounds=rounds).tolist() == shorter.predict(problem.X).tolist()
    assert model.slice(rounds).to_bytes() == shorter.to_bytes()


@pytest.mark.parametrize("rounds", [41, -1, (5, 4), (0, 0), 1.5, True, "all", range(0, 9, 2)])
def test_bad_rounds_are_refused(fitted, rounds):
    problem, model = fitted
    for score, X in ((model.predict, problem.X), (model.predict_row, problem.X[0])):
        with pytest.raises((ValueError, TypeError), match="rounds"):
            score(X, rounds=rounds)


def test_a_tree_may_be_a_chain_of_any_length():
    depth = 50_000
    document = json.loads(fit([[0.0], [1.0]], [0, 0], n_estimators=1).to_bytes())
    document["trees"][0] = {
        "left": [1, *(left for i in range(1, depth) for left in (None, 2 * i + 1)), None, None],
        "cover": [1] * (2 * depth + 1),
        "feature": [0] * depth,
        "test": list(range(1, depth + 1)),
        "missing_left": [True] * depth,
        "gain": [1] * depth,
        "value": list(range(depth + 1)),
    }
    model, values = hr.load(json.dumps(document).encode()), np.linspace(0, depth, 26)
    assert model.predict(values[:, np.newaxis]).tolist() == values.tolist()
    assert model.predict_row([depth]) == depth
