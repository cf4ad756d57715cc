"""Compile the modules that handle each value with mypyc, where there is a C compiler.

Without one, or with STREAMNB_COMPILE=0, the wheel holds only their source, which runs as it is.
STREAMNB_COMPILE=1 makes a failure to compile an error.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STATION = (
    *("alarm", "alarms", "clock", "condition", "coverage", "debounce", "health", "limits"),
    *("reading", "station", "table"),
)
FORMULAS = ("derivation", "expression", "formula", "joining", "operation", "over_time", "signal")
COMPILED = [
    "streamnb/readings/series.py",
    *(f"streamnb/station/{name}.py" for name in STATION),
    *(f"streamnb/station/formulas/{name}.py" for name in FORMULAS),
]
# Checking numpy's and pydantic's types would take minutes, and `make lint` does that.
MYPY = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
SETUP = f"""
from mypyc.build import mypycify
from setuptools import setup

modules = mypycify({MYPY + COMPILED}, debug_level="0", group_name="streamnb.compiled")
for module in modules:
    # On ARM, a fused multiply and add would round otherwise than Python does.
    module.extra_compile_args = [*module.extra_compile_args, "-ffp-contract=off"]
setup(ext_modules=modules, packages=[], script_args=["build_ext", "--build-lib=compiled"])
"""


def should_compile():
    if chosen := os.environ.get("STREAMNB_COMPILE"):
        return chosen != "0"
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc").split()[0]
    return shutil.which(compiler) and Path(sysconfig.get_path("include"), "Python.h").exists()


class Compile(BuildHookInterface):
    def dependencies(self):
        """mypy itself may need a compiler, so it is not asked for where there is none."""
        return ["mypy>=2.5", "setuptools"] if should_compile() else []

    def initialize(self, version, build_data):
        # In an editable install, a compiled module would hide edits to its source.
        if version == "editable" or not should_compile():
            return
        required = "STREAMNB_COMPILE" in os.environ
        self.scratch = tempfile.TemporaryDirectory()
        folder = Path(self.scratch.name)
        shutil.copytree(Path(self.root, "streamnb"), folder / "streamnb")
        if subprocess.run([sys.executable, "-c", SETUP], cwd=folder, check=required).returncode:
            self.app.display_warning("compiling failed, so streamnb will run uncompiled")
            return
        for file in (folder / "compiled").rglob("*.*"):
            build_data["force_include"][str(file)] = file.relative_to(
                folder / "compiled"
            ).as_posix()
        build_data.update(pure_python=False, infer_tag=True)
