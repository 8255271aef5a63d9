"""The documentation is true, and the wheel runs the README."""

import json
import re
import runpy
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from PIL import Image

from hedgerow.params import DECLARED

ROOT = Path(__file__).parent.parent
PARAMETERS = ROOT / "docs/parameters.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    """Blocks marked `py` are slow, and test_xgboost_layer.py runs them."""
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


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, text, link):
    """Whether the file exists, has the heading, and defines the name that the text gives."""
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        return False
    if target.suffix in (".py", ".rs") and (name := re.fullmatch(r"`(\w+)`", text)):
        return bool(re.search(rf"\b(class|def|enum|fn|struct) {name[1]}\b", target.read_text()))
    return not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r"\[([^][]*)\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, *link)] == []


def test_the_chart_shows_the_benchmarks():
    script = runpy.run_path(ROOT / "docs/images/speed.py")
    with Image.open(script["CHART"]) as chart:
        drawn = json.loads(chart.text["Description"])
    assert drawn == script["figures"](), "run docs/images/speed.py"


def parameter_page():
    head, rule, _ = PARAMETERS.read_text().partition("|---|---|---|\n")
    rows = (
        f"| `{name}` | {'' if p['default'] is None else p['default']} | {p['doc']} |\n"
        for name, p in DECLARED.items()
    )
    return head + rule + "".join(rows)


def test_the_parameter_page_matches_the_declarations():
    assert PARAMETERS.read_text() == parameter_page(), "run tests/test_docs.py"


if __name__ == "__main__":
    PARAMETERS.write_text(parameter_page())
