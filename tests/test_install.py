"""The package as a user installs it, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from streamnb import __version__
from streamnb.cli import main
from streamnb.station import station

ROOT = Path(__file__).parents[1]


def run(*command, folder):
    """As on a machine with no C compiler."""
    env = os.environ | {"CC": "no-such-compiler", "PYTHONPATH": ""}
    result = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_version_says_which_build_is_under_test():
    compiled = bool(os.environ.get("STREAMNB_TEST_COMPILED"))
    assert station.__file__.endswith(".so") == compiled
    said = CliRunner().invoke(main, ["--version"]).output
    assert said == f"streamnb, version {__version__} ({'' if compiled else 'not '}compiled)\n"


@pytest.mark.skipif(not os.environ.get("CI"), reason="installs packages, so it runs only in CI")
def test_the_demo_and_the_report_work_from_a_wheel(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, folder=tmp_path)
    run(sys.executable, "-m", "venv", "env", folder=tmp_path)
    (wheel,) = tmp_path.glob("*-none-any.whl")
    run("env/bin/pip", "install", "--no-compile", f"{wheel}[demo,report]", folder=tmp_path)
    assert "(not compiled)" in run("env/bin/streamnb", "--version", folder=tmp_path)
    assert "alert" in run("env/bin/streamnb", "demo", "--readings", "2000", folder=tmp_path).lower()
    assert list(tmp_path.glob("env/lib/*/site-packages/streamnb/py.typed"))

    (tmp_path / "h.csv").write_text("time,level\n2026-03-14 06:00,1.5\n2026-03-14 07:00,1.6\n")
    (tmp_path / "c.yaml").write_text(run("env/bin/streamnb", "init", "h.csv", folder=tmp_path))
    run("env/bin/streamnb", "replay", "c.yaml", "h.csv", "--report", "r.html", folder=tmp_path)
    assert "level" in (tmp_path / "r.html").read_text()
    run("env/bin/streamnb", "train", "c.yaml", "h.csv", folder=tmp_path)
    run("env/bin/streamnb", "report", "c.yaml", "--out", "r.html", folder=tmp_path)
    assert "Days with readings" in (tmp_path / "r.html").read_text()
    for file in ("static/live.js", "templates/base.html"):
        assert list(tmp_path.glob(f"env/lib/*/site-packages/streamnb/console/{file}"))
