#!/usr/bin/env python3
"""Build an archive from which a gateway installs streamnb with no network and no compiler."""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
GLIBC = 28
"""The wheels need at most glibc 2.28: Debian 10, Ubuntu 20.04, RHEL 8."""


def pip(*arguments):
    if subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=False).returncode:
        sys.exit("no bundle was made: pip's message above says why")


def fetch(wheels, machine, python):
    """The project's wheel, every wheel that it needs on the gateway, and pip's. Gives its own."""
    os.environ["STREAMNB_COMPILE"] = "0"  # a compiled wheel would be for this machine
    pip("wheel", "--no-deps", "--wheel-dir", wheels, PROJECT)
    (own,) = wheels.iterdir()
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, GLIBC + 1))]
    platforms = [f"--platform={tag}_{machine}" for tag in tags]
    target = ["--only-binary=:all:", f"--python-version={python}", *platforms]
    # The usual x86 build of polars needs AVX2, which the Atoms and Celerons of gateways lack.
    older = ["polars[rtcompat]"] if machine == "x86_64" else []
    pip("download", "--dest", wheels, *target, own, "pip", *older)
    return own


def pin(wheel):
    name, version = wheel.name.split("-")[:2]
    return f"{name}=={version} --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machine", default="aarch64", choices=["aarch64", "x86_64"])
    parser.add_argument("--python", default="3.15", help="the gateway's; 3.15 by default")
    parser.add_argument("--out", type=Path, default=PROJECT / "dist", help="dist/ by default")
    options = parser.parse_args()
    python = ".".join(options.python.split(".")[:2])
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "draft")
        version = fetch(draft / "wheels", options.machine, python).name.split("-")[1]
        (draft / "requirements.txt").write_text("".join(map(pin, sorted(draft.glob("wheels/*")))))
        (draft / "platform").write_text(f"{options.machine} Python {python}\n")
        shutil.copy(PROJECT / "deploy/install.sh", draft)
        shutil.copy(PROJECT / "deploy/systemd/streamnb.service", draft)
        name = f"streamnb-{version}-{options.machine}-python{python}"
        draft.rename(draft.with_name(name))
        print(shutil.make_archive(options.out.absolute() / name, "gztar", scratch, name))


if __name__ == "__main__":
    main()
