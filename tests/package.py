"""Builds the sdist and the wheels into dist/, and tries them as a user would: `make package`.

It runs on Linux, with maturin, cargo, git, python3.14t and actionlint on the path. It compiles the
extension three times, so it is not part of `.ci/run`. The install from git is of the last commit.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
MOST_WHEEL_BYTES = 5_000_000
IN_SDIST = ["Cargo.*", "LICENSE", "README.md", "pyproject.toml", "python/*", "rust/[bc]*"]

SERVING = """
import importlib.util, numpy as np, hedgerow as hr
assert not any(map(importlib.util.find_spec, ["scipy", "sklearn", "tqdm"]))
model, row = hr.load("cancer.json"), np.ones(30)
assert model.predict_row(row) == model.predict([row])[0]
e = model.explain_row(row)
assert np.isclose(e.base_values + e.values.sum(), model.predict_row(row, output="margin"))
"""

THREADS = """
import sys, numpy as np, hedgerow as hr
from concurrent.futures import ThreadPoolExecutor
X = np.random.default_rng(0).random((20_000, 8))
data, shared = hr.Dataset(X, X[:, 0] * X[:, 1]), hr.load("cancer.json")
rows = np.tile(X[:200], 4)[:, :30]

def work(seed):
    model = hr.train(data, n_estimators=10, subsample=0.8, random_state=seed)
    scores = [model.predict(X), shared.explain(rows).values, list(map(shared.predict_row, rows))]
    return model.fingerprint, np.concatenate(scores, axis=None).tobytes()

with ThreadPoolExecutor(16) as threads:
    together = list(threads.map(work, range(64)))
assert together == list(map(work, range(64)))
assert not sys._is_gil_enabled()
"""


def run(*command, cwd=ROOT):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def built(pattern):
    (path,) = DIST.glob(f"hedgerow-*{pattern}")
    return path


def committed(*paths):
    return set(run("git", "ls-files", *paths).splitlines())


def environment(work, *requirements, python=sys.executable):
    """A function that runs code in `work`, with nothing but the requirements installed."""
    folder = Path(tempfile.mkdtemp(dir=work))
    run(python, "-m", "venv", folder)
    isolated = folder / "bin/python", "-I"
    run(*isolated, "-m", "pip", "install", *requirements, cwd=work)
    return lambda code: run(*isolated, "-W", "error", "-c", code, cwd=work)


def run_readme(execute):
    """Leaves cancer.json behind, for the steps that serve it."""
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    assert float(execute(code).split()[0]) > 0.9


def the_workflow_passes_actionlint(work):
    subprocess.run(["actionlint"], cwd=ROOT, check=True)


def the_sdist_holds_the_sources_and_nothing_else(work):
    shutil.rmtree(DIST, ignore_errors=True)
    run("maturin", "sdist", "--out", DIST)
    with tarfile.open(built(".tar.gz")) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    wanted = {name for name in committed() if any(fnmatch(name, p) for p in IN_SDIST)}
    assert not (odd := names ^ (wanted | {"PKG-INFO"})), odd


def the_sdist_builds_small_and_whole_wheels(work):
    run("tar", "xf", built(".tar.gz"), cwd=work)
    (source,) = work.glob("hedgerow-*")
    for python in (sys.executable, "python3.14t"):
        run("maturin", "build", "--locked", "--interpreter", python, "--out", DIST, cwd=source)
    for path in built("-abi3-manylinux*"), built("-cp314t-manylinux*"):
        assert path.stat().st_size < MOST_WHEEL_BYTES
        with zipfile.ZipFile(path) as wheel:
            names = set(wheel.namelist())
        assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)
        sources = {f"python/{n}" for n in names if ".dist-info/" not in n and not n.endswith(".so")}
        assert not (odd := sources ^ committed("python")), odd


def the_wheel_runs_the_readme(work):
    run_readme(environment(work, built("-abi3-*")))


def the_wheel_serves_with_numpy_alone(work):
    environment(work, "--no-deps", "numpy", built("-abi3-*"))(SERVING)


def threads_fit_and_predict_at_once_without_the_gil(work):
    execute = environment(work, built("-cp314t-*"), python="python3.14t")
    run_readme(execute)
    execute(THREADS)


def an_install_from_git_runs_the_readme(work):
    run_readme(environment(work, "--no-cache-dir", f"git+{ROOT.as_uri()}"))


def the_core_crate_has_docs_and_an_example(work):
    os.environ["RUSTDOCFLAGS"] = "--deny warnings"
    run("cargo", "doc", "--locked", "--no-deps", "--package", "hedgerow")
    run("cargo", "run", "--locked", "--package", "hedgerow", "--example", "train")


STEPS = [
    the_workflow_passes_actionlint,
    the_sdist_holds_the_sources_and_nothing_else,
    the_sdist_builds_small_and_whole_wheels,
    the_wheel_runs_the_readme,
    the_wheel_serves_with_numpy_alone,
    threads_fit_and_predict_at_once_without_the_gil,
    an_install_from_git_runs_the_readme,
    the_core_crate_has_docs_and_an_example,
]


def main():
    with tempfile.TemporaryDirectory() as work:
        # A new folder each time: the sdist's files have old dates, so cargo would see no change.
        os.environ["CARGO_TARGET_DIR"] = f"{work}/target"
        for step in STEPS:
            step(Path(work))
            print("ok:", step.__name__.replace("_", " "), flush=True)
    for path in sorted(DIST.iterdir()):
        print(f"{path.stat().st_size / 1e6:.2f} MB  {path.name}")


if __name__ == "__main__":
    main()
