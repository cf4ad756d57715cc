import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import Mosquitto

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def real_data():
    """The folder of real data sets, which are not ours to ship."""
    folder = os.environ.get("STREAMNB_DATA")
    if not folder:
        pytest.skip("real data: set STREAMNB_DATA to its folder (see docs/benchmarks.md)")
    return Path(folder)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "broker") as server:
        yield server
