"""The README, the docs and the examples work as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hylord_dist

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(sh|python)\n((?s:.*?))^```", re.MULTILINE)
LINK = re.compile(r"\]\((?!https://)([^)#]*)(?:#([^)]+))?\)")


def code_of(page, language):
    blocks = BLOCK.findall(page.read_text())
    return "".join(code for excuse, kind, code in blocks if kind == language and not excuse)


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "demo"
    hylord_dist.demo(folder)
    return folder


@pytest.fixture
def run(demo_folder, tmp_path):
    shutil.copytree(demo_folder, tmp_path / "demo")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg"}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path / "demo", env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if code_of(page, "sh") or code_of(page, "python")],
    ids=lambda page: page.name,
)
def test_the_code_of_a_page_runs(run, page):
    run("bash", "-euo", "pipefail", "-c", code_of(page, "sh"))
    run(sys.executable, "-c", code_of(page, "python"))


@pytest.mark.parametrize(
    "script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name
)
def test_an_example_runs_and_prints_numbers(run, script):
    printed = run(sys.executable, script)
    assert re.search(r"0\.\d{3}", printed)
    assert "nan" not in printed.lower()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in LINK.findall(page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
