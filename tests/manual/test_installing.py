"""Installs into new environments, which needs a package index and a few minutes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NEWEST_PYTHON = os.environ.get("HYLORD_DIST_NEWEST_PYTHON")

pytestmark = pytest.mark.skipif(
    not (NEWEST_PYTHON or os.environ.get("CI")),
    reason="set HYLORD_DIST_NEWEST_PYTHON to a second Python",
)


def call(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_wheel_and_a_git_url_run_on_two_pythons_and_share_their_stores(tmp_path):
    assert NEWEST_PYTHON, "CI must name a second Python"
    call(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    setups = {"wheel": (sys.executable, wheel), "git": (NEWEST_PYTHON, f"git+{ROOT.as_uri()}")}
    for name, (python, package) in setups.items():
        call(python, "-m", "venv", name, cwd=tmp_path)
        call(f"{name}/bin/pip", "install", "-q", package, cwd=tmp_path)
        printed = call(f"{name}/bin/hylord-dist", "demo", "-o", f"{name}_demo", cwd=tmp_path)
        assert "Root mean square error: 0." in printed

    tables = set()
    for reader, writer in (("wheel", "git"), ("git", "wheel")):
        output, tool = tmp_path / f"{writer}_demo/output", tmp_path / reader / "bin/hylord-dist"
        for store in ("cohort.zarr", "reference.zarr", "result.zarr"):
            call(tool, "inspect", "--verify", store, cwd=output)
            script = f"import xarray; xarray.open_zarr({store!r}).load()"
            call(tool.with_name("python"), "-W", "error::UserWarning", "-c", script, cwd=output)
        table = call(tool, "run", "-r", "reference.zarr", "cohort.zarr", cwd=output)
        tables.add(tuple(cell[:5] for cell in table.split()))
    assert len(tables) == 1


def test_the_first_command_of_the_readme_works_in_a_fresh_clone(tmp_path):
    call("git", "clone", "-q", ROOT, "clone", cwd=tmp_path)
    command = re.search(r"```sh\n(.*)\n```", (ROOT / "README.md").read_text())[1]
    assert "Root mean square error: 0." in call("bash", "-c", command, cwd=tmp_path / "clone")
    assert not call("git", "status", "--porcelain", cwd=tmp_path / "clone")
