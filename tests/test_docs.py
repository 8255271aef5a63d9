"""The documentation is true, and the wheel runs the README."""

import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from hedgerow.params import DECLARED

ROOT = Path(__file__).parent.parent


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_abi3_wheel_runs_the_readme_in_a_clean_environment(tmp_path):
    run(sys.executable, "-m", "maturin", "build", "--release", "--out", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("hedgerow-*-cp311-abi3-*.whl")
    venv.create(tmp_path / "clean", with_pip=True)
    python = tmp_path / "clean/bin/python"
    run(python, "-m", "pip", "install", wheel, cwd=tmp_path)
    code = examples(ROOT / "README.md") + "\nprint(hr.__file__)"
    accuracy, *_, location = run(python, "-I", "-c", code, cwd=tmp_path).splitlines()
    assert float(accuracy) > 0.9
    assert Path(location).is_relative_to(tmp_path)


@pytest.mark.parametrize("page", [p for p in ROOT.glob("docs/*.md") if examples(p)], ids=str)
def test_examples_in_the_manual_run(page, tmp_path):
    run(sys.executable, "-W", "error", "-c", examples(page), cwd=tmp_path)


def test_the_demo(tmp_path):
    assert "test accuracy: 0.9" in run(sys.executable, ROOT / "examples/demo.py", cwd=tmp_path)


def parameter_table():
    return "\n".join(
        f"| `{name}` | {'' if p['default'] is None else p['default']} | {p['doc']} |"
        for name, p in DECLARED.items()
    )


def test_the_parameter_page_matches_the_declarations():
    assert parameter_table() in (ROOT / "docs/parameters.md").read_text()
