"""Write a small store of the current format, from simulated readings, for later releases to open.

python -m tests.store.stores.make
"""

import gzip
import tempfile
from pathlib import Path

from streamnb.service.intake import Message
from streamnb.store.database import FORMAT
from tests.bench import Bench
from tests.stations import NOW, SENSORS, at, readings

MORE = {
    "turbidity": {"baseline": "12h", "limits": {"high": 50, "rate": 20}},
    "pump": {"kind": "switch"},
    "trips": {"kind": "counts"},
    "note": {"kind": "text"},
}
CONFIG = {"stations": {"dam": {"sensors": SENSORS | MORE}}, "store": {"retention": "180d"}}


def rows(start, stop, label="normal", fault=0.0):
    more = {"pump": "off", "trips": {"surge": 1}, "note": "wet 裂缝" if fault else "dry"}
    found = readings(start, stop, label, fault)
    return [row | more | {"turbidity": row["temperature"] / 5} for row in found]


def make(folder):
    """Labels, checkpoints, an alarm, a shelf, readings past the snapshot and an unsent verdict."""
    site = Bench(folder, CONFIG)
    site.send(rows(0, 150))
    site.send(rows(150, 165, "alert", 9))
    site.send(rows(165, 300, None))
    site.command("label", from_=at(165), to=at(300), label="normal")
    site.send(rows(300, 305, None, 9))
    site.command("ack")
    site.command("shelve", sensor="temperature", for_="30d")
    site.model()
    site.impatient()
    site.send(rows(305, 308, None, 9))
    with site.commit():
        message = Message("streamnb/dam/readings", f'{{"time": "{at(308)}"}}'.encode(), NOW, 1)
        site.intake.receive([message], 10**6)
    site.stack.close()
    return site.store.file.read_bytes()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as name,
        Path(__file__).with_name(f"format{FORMAT}.db.gz").open("xb") as file,
    ):
        file.write(gzip.compress(make(Path(name)), mtime=0))
