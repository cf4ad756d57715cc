"""Long simulated records, put into a store as blocks, and what is then found in it."""

import csv
import tempfile
from pathlib import Path

import numpy as np

from streamnb.readings.block import NORMAL, Block
from streamnb.readings.times import EARLIEST, LATEST
from streamnb.readings.units import DAY, MINUTE
from streamnb.reports import export_station
from tests.stations import START

SMALL_CAP = {"store": {"max_size": "1MB"}}


def simulated(start, stop, pace=MINUTE, responses=2, label=NORMAL):
    """The level, and then sensors that follow it. The same rows always give the same values."""
    rows, rng = np.arange(start, stop), np.random.default_rng(start)
    level = 410 + 2 * np.sin(rows * (pace / DAY) / 3) + np.sin(rows / 9) / 50
    others = 160 + 5 * (level[:, None] - 410) + rng.normal(0, 0.2, (len(rows), responses))
    return Block.of(START + rows * pace, np.column_stack([level, others]).round(3), label)


def sensors_of(responses=2, **first):
    explained = {f"p{n}": {"explained_by": ["level"]} for n in range(responses)}
    return {"level": {}} | explained | {"p0": explained["p0"] | first}


def put(site, block, station="dam", size=2000):
    """As messages of `size` readings would, but for their verdicts."""
    for start in range(0, len(block.time), size):
        with site.commit():
            taken = site.registry.edit(station).take(
                block.take(slice(start, start + size)), site.now
            )
            site.announcer.announce(
                station, site.now, taken.verdicts.changes if taken.verdicts else ()
            )
        if site.patience:
            site.finish(learning=False)
    site.published()


def stored(site, station="dam"):
    return site.registry[station].archive.read(0, site.registry[station].seq)


def exported(site, station="dam"):
    with tempfile.TemporaryDirectory() as folder:
        export_station(site.config, station, Path(folder), EARLIEST, LATEST)
        with Path(folder, "readings.csv").open() as file:
            return list(csv.DictReader(file))


def file_bytes(site):
    """Once the write-ahead log is folded in. The file never shrinks."""
    return site.store.value("PRAGMA page_count") * site.store.value("PRAGMA page_size")
