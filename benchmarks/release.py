"""Earlier releases, from the repository's history, to make stores of their formats."""

import subprocess
from pathlib import Path

COMMITS = {"0.1.0": "0da40e0", "0.2.0": "9d261d2"}


def check_out(folder, version="0.1.0"):
    """`python -m streamnb`, run in the folder that this gives, is that release."""
    root = Path(__file__).parents[1]
    files = subprocess.check_output(["git", "archive", COMMITS[version], "streamnb"], cwd=root)
    (release := folder / "release").mkdir()
    subprocess.run(["tar", "-x"], input=files, cwd=release, check=True)
    return release
