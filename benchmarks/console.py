"""The console's pages on ten million simulated values, and the live rate while it is in use.

python -m benchmarks.console [FOLDER]     # a FOLDER keeps the stores for the next run
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks import live, workload
from streamnb.config import load_config
from streamnb.demo import simulate
from streamnb.readings.block import UNLABELLED
from streamnb.readings.times import format_time
from streamnb.readings.units import MINUTE
from streamnb.store import train_station
from tests.servers import ConsoleServer, http_get

VALUES = 10_000_000
SENSOR = "seepage_pressure"


def trained(folder, sensors):
    """The last tenth has no label."""
    dam = simulate(VALUES // sensors, step=sensors * MINUTE // 3, responses=sensors - 2, faults=[])
    file, block = folder / "config.yaml", dam.block
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps({"stations": {"dam": dam.settings}}))
        block.label[-len(block.time) // 10 :] = UNLABELLED
        size = 500_000 // sensors
        blocks = (block.take(slice(row, row + size)) for row in range(0, len(block.time), size))
        train_station(load_config(file), "dam", blocks, print)
    return file, block.time


def seconds(console, path):
    start = time.perf_counter()
    status, _ = http_get(console.port, path)
    assert status == 200, path
    return time.perf_counter() - start


def pages(folder, sensors):
    file, times = trained(folder, sensors)
    chart, middle = f"/sensor?sensor={SENSOR}", len(times) // 2

    def period(share):
        ends = times[middle - int(share * middle)], times[middle + int(share * middle)]
        return "from={}&to={}".format(*map(format_time, ends))

    paths = {
        "Overview": "/",
        "A sensor, all of it": f"{chart}&last=all",
        "A sensor, zoomed to 70%": f"{chart}&{period(0.7)}",
        "A sensor, zoomed to 10%": f"{chart}&{period(0.1)}",
        "Review of a tenth": "/review",
        "Review of all": "/review?from=2000-01-01",
        "Alarms": "/alarms",
        "Hand readings": "/readings",
        "The report of all": "/report.html",
    }
    found = {}
    with ConsoleServer(file) as console:
        for name, path in paths.items():
            again = np.median([seconds(console, path) for _ in range(4)][1:])
            found[name] = f"{first_page(file, path):.2f} s | {again:.2f} s"
        resident = psutil.Process(console.process.pid).memory_info().rss / 1e6
    return found | {"Resident memory after all of them": f"| {resident:.0f} MB"}


def first_page(file, path):
    """The median of three consoles that have just started, and are asked for nothing else."""
    found = []
    for _ in range(3):
        with ConsoleServer(file) as console:
            found.append(seconds(console, path))
    return np.median(found)


def live_rates(total=20_000, rounds=3):
    """Messages a second: alone, and with a page asked for every second. They take turns."""
    stream, rates = live.messages(total * (2 * rounds + 1)), []
    with live.running("streamnb", workload.config()) as (broker, service):
        live.drain(broker, service, list(islice(stream, total)))
        with ConsoleServer(service.file) as console:
            for in_use in [False, True] * rounds:
                done = threading.Event()
                reader = threading.Thread(target=browse, args=(console, done))
                if in_use:
                    reader.start()
                rates.append(total / live.drain(broker, service, list(islice(stream, total))))
                done.set()
                if in_use:
                    reader.join()
    return np.median(rates[::2]), np.median(rates[1::2])


def browse(console, done):
    for path in cycle(["/sensor?sensor=s3&last=all", "/alarms", "/review"]):
        seconds(console, path)
        if done.wait(1):
            return


def main():
    with ExitStack() as stack:
        folder = Path(*sys.argv[1:2] or [stack.enter_context(tempfile.TemporaryDirectory(dir="."))])
        narrow, wide = (pages(folder / str(sensors), sensors) for sensors in (6, 300))
    print("| | 6 sensors, first page | Again | 300 sensors, first page | Again |")
    print("|---" * 5 + "|")
    for name in narrow:
        print(f"| {name} | {narrow[name]} | {wide[name]} |", flush=True)
    print("Live: {:,.0f} msg/s alone, {:,.0f} with the console in use.".format(*live_rates()))


if __name__ == "__main__":
    main()
