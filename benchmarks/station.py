"""The time that `Station.process` takes, with and without its detector.

python -m benchmarks.station
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time

import numpy as np

from benchmarks import workload
from streamnb.config import StationConfig
from streamnb.readings.block import Block
from streamnb.station import Station

BLOCK, BLOCKS, LONE, RUNS = 4000, 10, 2000, 5


def measure(config, readings):
    """Microseconds a reading: in blocks and alone, each as a whole and less the detector."""
    station, now, in_detector = Station(config), time.time_ns(), []
    detect = station.detector.process

    def timed(*arguments):
        start = time.perf_counter()
        judgement = detect(*arguments)
        in_detector.append(time.perf_counter() - start)
        return judgement

    station.detector.process, found = timed, []
    for first, count, size in ((0, BLOCK * BLOCKS, BLOCK), (BLOCK * BLOCKS, LONE, 1)):
        parts = [readings.take(slice(at, at + size)) for at in range(first, first + count, size)]
        in_detector.clear()
        start = time.perf_counter()
        for part in parts:
            station.process(part, now)
        whole = time.perf_counter() - start
        found += [whole / count * 1e6, (whole - sum(in_detector)) / count * 1e6]
    assert sum(station.detector.learned) == len(readings.time)
    return found


def main():
    config = StationConfig.of({"sensors": workload.sensors()})
    rows = list(workload.readings(BLOCK * BLOCKS + LONE))
    readings = Block.of(
        workload.START + workload.MINUTE * np.arange(len(rows)),
        [[row.get(name, np.nan) for name in config.names] for row in rows],
        [row["label"] == "alert" for row in rows],
    )
    block, own, lone, lone_own = np.median([measure(config, readings) for _ in range(RUNS)], axis=0)
    print(f"A reading in a block: {block:.0f} µs, of which the station's own {own:.1f}")
    print(f"A lone reading: {lone:.0f} µs, of which the station's own {lone_own:.0f}")


if __name__ == "__main__":
    main()
