"""Fitting, and looking inside models through their documented file format."""

import json
import os
import subprocess
import sys
import textwrap
import tracemalloc

import numpy as np
from reference import Node, Rule

import hedgerow as hr


def version_of(library):
    return tuple(map(int, library.__version__.split(".")[:2]))


def fit(X, y, weights=None, **params):
    return hr.train(hr.Dataset(X, y, sample_weight=weights), **params)


def margins(model, X):
    """With a column for each output."""
    return model.predict(X, output="margin").reshape(len(X), -1)


def saved(model):
    return json.loads(model.to_bytes())


def trees(model):
    """The model's trees as reference nodes."""
    return [_tree(tree) for tree in saved(model)["trees"]]


def _tree(tree):
    nodes = [Node() for _ in tree["left"]]
    values = iter(tree["value"])
    branches = zip(*(tree[k] for k in ("feature", "test", "missing_left", "gain")), strict=True)
    for node, left in zip(nodes, tree["left"], strict=True):
        if left is None:
            node.value = next(values)
        else:
            feature, test, missing_left, node.gain = next(branches)
            node.rule = (
                Rule(feature, np.nan, missing_left, test)
                if isinstance(test, list)
                else Rule(feature, float(test), missing_left)
            )
            node.children = nodes[left], nodes[left + 1]
    return nodes[0]


def assert_same_partition(leaves, other_leaves):
    """Each column groups the rows alike, whatever numbers it gives the groups."""
    for a, b in zip(leaves.T, other_leaves.T, strict=True):
        assert len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


def peak_bytes(X, y):
    """The most that Python and NumPy allocate during a fit and a prediction."""
    fit(X[:9], y[:9], n_estimators=1)  # so that imports are not counted
    tracemalloc.start()
    fit(X, y, n_estimators=1).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run_python(code, **environment):
    """What the code prints in a new interpreter."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
