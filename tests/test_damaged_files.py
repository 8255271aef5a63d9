"""A model file is untrusted input: it loads and scores, or it raises ValueError, and quickly."""

import json
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pytest
import scipy.sparse
from helpers import run_python
from hypothesis import given, settings
from hypothesis import strategies as st

import hedgerow as hr

TESTS = Path(__file__).parent


def lightgbm_text():
    X = np.random.default_rng(0).integers(5, size=(200, 3))
    data = lgb.Dataset(X, X[:, 0] + X[:, 2] % 2 * 3, categorical_feature=[2])
    params = {"verbose": -1, "num_leaves": 4, "min_data_per_group": 1}
    return lgb.train(params, data, 2).model_to_string().encode()


FILES = {
    "hedgerow": (TESTS / "released/v1/model.json").read_bytes(),
    "hedgerow, imported": hr.load(TESTS / "foreign/xgboost-3.4.1-vector.json").to_bytes(),
    "xgboost": (TESTS / "foreign/xgboost-1.6.2-categories.json").read_bytes(),
    "xgboost, vector": (TESTS / "foreign/xgboost-3.4.1-vector.json").read_bytes(),
    "ubjson": (TESTS / "foreign/xgboost-3.4.1-dart.ubj").read_bytes(),
    "lightgbm": lightgbm_text(),
}
JSON_FILES = [name for name in FILES if name.startswith(("hedgerow", "xgboost"))]


def is_refused(content):
    try:
        model = hr.load(content)
    except ValueError:
        return True
    width = len(model.schema.columns)
    offset = np.zeros((20, len(json.loads(model.to_bytes())["intercepts"])))
    try:
        X = np.full((20, width), np.nan) if width < 1000 else scipy.sparse.csr_array((20, width))
        scores = model.predict(X, offset=offset if model.schema.requires_offset else None)
    except ValueError:
        return True
    assert len(scores) == len(model.predict(X, output="leaf")) == 20
    return False


@pytest.mark.parametrize("name", FILES)
def test_every_truncation_is_refused(name):
    content = FILES[name].rstrip()
    loaded = [end for end in range(len(content)) if not is_refused(content[:end])]
    # LightGBM's trailer is optional, so a file may end where a part of that would begin.
    assert all(content[:end].rstrip().endswith((b"of trees", b"of parameters")) for end in loaded)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=3 * settings().max_examples)
@given(data=st.data())
def test_changed_bytes_are_refused_or_harmless(name, data):
    content = bytearray(FILES[name])
    words = st.sampled_from([b"-1", b"0", b"99999999999", b"NaN", b"1e999", b"\xff" * 4, b"[", b""])
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        content[start : start + data.draw(st.integers(0, 4))] = data.draw(
            words | st.binary(max_size=4)
        )
    assert is_refused(bytes(content)) in (True, False)


def places(node):
    """Every `(container, key)` in a JSON document, but for the later items of long lists."""
    keys = (
        node if isinstance(node, dict) else range(len(node))[:3] if isinstance(node, list) else ()
    )
    for key in keys:
        yield node, key
        yield from places(node[key])


@pytest.mark.parametrize("name", JSON_FILES)
@pytest.mark.parametrize("value", [None, -1, 0, 2, 2**31, 1e308, "x", "0", "-5", True, [], {}])
def test_a_changed_value_is_refused_or_harmless(name, value):
    document, refused = json.loads(FILES[name]), 0
    for container, key in list(places(document)):
        original, container[key] = container[key], value
        refused += is_refused(json.dumps(document).encode())
        container[key] = original
    assert refused > 20


def xgboost_with(**changes):
    document = json.loads(FILES["xgboost"])
    for container, key in list(places(document)):
        if key in changes:
            change = changes[key]
            container[key] = [change] * len(container[key]) if change != str(change) else change
    return json.dumps(document).encode()


def lightgbm_with(key, value):
    lines = FILES["lightgbm"].decode().split("\n")
    return "\n".join(f"{key}={value}" if s.startswith(f"{key}=") else s for s in lines).encode()


def ubjson_count(count):
    return b"{L" + (7).to_bytes(8) + b"learner[#L" + count.to_bytes(8, signed=True)


BAD_FILES = [
    (xgboost_with(left_children=0), "reached twice, by a cycle"),
    (xgboost_with(right_children=99), "links to node 99"),
    (xgboost_with(split_indices=3), "feature 3 of 3"),
    (xgboost_with(split_conditions=np.nan), "not finite"),
    (xgboost_with(split_conditions=np.inf), "not finite"),
    (xgboost_with(categories_sizes=2**40), "bad indices"),
    (xgboost_with(num_nodes=str(2**40)), "num_nodes"),
    (xgboost_with(num_trees=str(2**40)), "num_trees"),
    (xgboost_with(num_feature=str(2**31 - 1)), "num_feature.*limit"),
    (xgboost_with(num_class=str(2**31 - 1)), "num_class.*limit"),
    (xgboost_with(size_leaf_vector=str(2**40)), "bad indices, type or values"),
    (xgboost_with(base_score="NaN"), "base_score"),
    (b'{"learner":{"objective":' + b"[" * 10**6, "recursion limit"),
    (b'{"metadata":' + b"[" * 10**6, "recursion limit"),
    (b"{U\x01x" + b"[" * 10**6, "nests too deeply"),
    (b"{U\x01x[$Z#U\x01 ", "array of nothing"),
    (ubjson_count(2**60), "count in it is too large"),
    (ubjson_count(-1), "count in it is too large"),
    (lightgbm_with("left_child", "0 0 0"), "reached twice"),
    (lightgbm_with("leaf_value", "nan 0 0 0"), "not finite"),
    (lightgbm_with("num_leaves", 2**31), "leaf_value"),
    (lightgbm_with("max_feature_idx", 2**31), "max_feature_idx.*limit"),
    (lightgbm_with("num_tree_per_iteration", 2**31), "num_tree_per_iteration.*limit"),
    (lightgbm_with("cat_boundaries", f"0 {2**40}"), "cat_"),
    (b"", "nor is it"),
]


@pytest.mark.parametrize(("content", "message"), BAD_FILES, ids=[m for _, m in BAD_FILES])
def test_the_fault_is_named(content, message):
    with pytest.raises(ValueError, match=f"not a valid .* model: .*{message}"):
        hr.load(content)


def test_no_bad_file_takes_much_memory(tmp_path):
    for number, (content, _) in enumerate(BAD_FILES):
        (tmp_path / str(number)).write_bytes(content)
    code = f"""
        import contextlib, pathlib, resource, hedgerow
        pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 10**8,) * 2)
        for path in pathlib.Path({str(tmp_path)!r}).iterdir():
            with contextlib.suppress(ValueError):
                print(hedgerow.load(path))
    """
    assert run_python(code) == ""


def test_one_long_label_is_not_padded_for_every_class():
    file = json.loads(hr.Classifier().fit([[0], [1]], ["a", "b"]).model_.to_bytes())
    file["metadata"]["classes"] = {"dtype": "str", "values": ["x" * 50_000, *[""] * 30_000]}
    with pytest.raises(ValueError, match="labels are too long"):
        hr.load(json.dumps(file).encode())
