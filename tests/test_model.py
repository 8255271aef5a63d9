"""Predicting, saving and loading."""

import json
import os
import pickle
import re
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fit, run_python, saved
from strategies import make_problem

import hedgerow as hr

RELEASED = Path(__file__).parent / "released"
PROBLEM = make_problem("softmax", 100, [None, 4], 0.2)


@pytest.fixture(scope="module")
def model():
    params = {"n_estimators": 2, "max_depth": 2, "categorical_features": [1]}
    return fit(PROBLEM.X, PROBLEM.y, objective="softmax", **params)


def test_leaf_numbers_index_the_saved_nodes(model):
    total = np.tile(saved(model)["intercepts"], (100, 1))
    leaves = model.predict(PROBLEM.X, output="leaf")
    for number, tree in enumerate(saved(model)["trees"]):
        ids = [node for node, left in enumerate(tree["left"]) if left is None]
        values = dict(zip(ids, tree["value"], strict=True))
        total[:, number % 3] += [values[leaf] for leaf in leaves[:, number]]
    np.testing.assert_array_equal(total, model.predict(PROBLEM.X, output="margin"))


@pytest.mark.parametrize(("output", "width"), [("response", 3), ("margin", 3), ("leaf", 6)])
def test_an_empty_batch(model, output, width):
    assert model.predict(np.empty((0, 2)), output=output).shape == (0, width)


def test_wrong_columns_are_named(model):
    with pytest.raises(ValueError, match=r"X has 3 features, but .* expecting 2"):
        model.predict(np.zeros((1, 3)))
    frame = pd.DataFrame(PROBLEM.X, columns=["a", "b"])
    with pytest.raises(ValueError, match=r"lacks .*'b'"):
        fit(frame, PROBLEM.y).predict(frame.rename(columns={"b": "c"}))


def test_a_binary_model_names_the_class_that_it_scores():
    assert "scores class 'yes'" in repr(fit([[0], [1]], ["yes", "no"], objective="logistic"))


def test_an_infinite_threshold_and_score_survive_saving():
    X = [[np.finfo(float).max], [np.inf]]
    model = fit(X, [0, 1], n_estimators=2, learning_rate=1e100, eval_set=[(X, [0, 1])])
    copy = hr.load(model.to_bytes())
    assert copy.history[0]["rmse"][-1] == np.inf
    assert copy.predict(X).tolist() == model.predict(X).tolist()


def test_saving_keeps_links_and_permissions(model, tmp_path):
    target, link = tmp_path / "v1.json", tmp_path / "current.json"
    target.touch(mode=0o600)
    link.symlink_to(target)
    model.save(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert hr.load(str(target)).fingerprint == model.fingerprint


def test_a_failed_save_leaves_the_old_file_alone(model, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        model.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("folder", sorted(RELEASED.iterdir()), ids=lambda folder: folder.name)
def test_files_of_every_format_version_open(folder):
    """These were written by the release that introduced each version. Never rewrite them."""
    expected = json.loads((folder / "expected.json").read_text())
    frame = pd.DataFrame(expected["rows"])
    pickled_model, classifier = pickle.loads((folder / "pickles.pkl").read_bytes())
    for model in (hr.load(folder / "model.json"), pickled_model, classifier.model_):
        assert model.predict(frame).tolist() == expected["probabilities"]
        assert model.params.items() >= expected["params"].items()
        assert model.history == expected["history"]
    assert classifier.predict(frame).tolist() == expected["labels"]
    assert classifier.get_params()["max_depth"] == expected["params"].get("max_depth")


def test_a_fingerprint_outlasts_the_format_version():
    content = (RELEASED / "v1/model.json").read_bytes()
    hashed = re.sub(rb'"metadata":{"classes":({.*?}).*(,"link")', rb'"metadata":\1\2', content)
    assert hr.load(content).fingerprint == sha256(hashed).hexdigest()


def test_a_later_format_version_asks_for_an_upgrade(model):
    later = saved(model) | {"version": 99, "novelty": 1}
    with pytest.raises(ValueError, match=r"version is 99.*upgrade"):
        hr.load(json.dumps(later).encode())


def test_a_process_that_is_killed_while_saving_leaves_the_old_file(model, tmp_path):
    model.save(path := tmp_path / "model.json")
    code = f"""
import os, hedgerow as hr
os.fsync = lambda file: os._exit(9)
hr.load({str(path)!r}).slice(1).save({str(path)!r})
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert hr.load(path).fingerprint == model.fingerprint


def test_serving_imports_numpy_alone(model, tmp_path):
    model.save(tmp_path / "model.json")
    code = f"""
        import sys, hedgerow
        hedgerow.load({str(tmp_path / "model.json")!r}).predict([[1.0, 2.0]])
        print([name for name in ("sklearn", "scipy", "pandas", "polars") if name in sys.modules])
    """
    assert run_python(code) == "[]"
