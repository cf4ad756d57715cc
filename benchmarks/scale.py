"""What is easily left slow, at a usual size and at ten times it.

python -m benchmarks.scale [history | upgrade | sensors | stations ...] [--usual]

--usual leaves out the larger size.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import live, release, workload
from benchmarks.machine import cores_awake, timed
from streamnb.readings.times import format_time
from streamnb.store import Store
from tests.servers import Client, Mosquitto, Service, wait_for

_ANSWERS = "streamnb/dam0/answers"
_BACKLOG = 150
"""Readings of each station."""


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def relabel(service, client, total):
    """Seconds to relabel all history, and the longest that a live verdict waited meanwhile."""
    span = {"from": format_time(workload.START), "to": "2100-01-01", "label": "normal"}
    start, waits = time.perf_counter(), []
    client.send("streamnb/dam0/labels", span)
    while not client.bodies(_ANSWERS) or service.metric("streamnb_relearning"):
        moment = format_time(workload.START + (total + len(waits)) * workload.MINUTE)
        sent = time.perf_counter()
        client.send("streamnb/dam0/readings", {"time": moment, "level": 410})
        client.wait("streamnb/dam0/verdicts", len(waits) + 1)
        waits.append(time.perf_counter() - sent)
    assert client.bodies(_ANSWERS)[0]["ok"]
    return time.perf_counter() - start, max(waits)


def by_history(folder, values):
    total = values // 9
    file = workload.write_history(folder / "history.csv", total)
    with Mosquitto(folder / "broker") as broker:
        service = Service(folder, broker, workload.config())
        for name, *arguments in (
            ("replay", file, "--out", folder / "out.csv"),
            ("replay", file, "--report", folder / "report.html"),
            ("train", file),
            ("status",),
            ("export", folder / "export"),
            ("backup", folder / "backup.db"),
        ):
            taken, memory = timed("streamnb", name, service.file, *arguments)
            options = [argument for argument in arguments if isinstance(argument, str)]
            yield " ".join([name, *options]), f"{taken:.2f} s, {memory:.0f} MB"
        yield "report's size", f"{(folder / 'report.html').stat().st_size / 1e6:.2f} MB"
        size, stored = (folder / "backup.db").stat().st_size, total * len(workload.sensors())
        yield "store's size", f"{size / 1e6:.0f} MB, {size / stored:.1f} bytes a stored value"
        start = time.perf_counter()
        with service, Client(broker.port, live.VERDICTS, _ANSWERS) as client:
            yield "start to ready", f"{time.perf_counter() - start:.2f} s"
            taken, wait = relabel(service, client, total)
            yield "relabel all", f"{taken:.1f} s"
            yield "longest wait of a verdict meanwhile", f"{wait:.2f} s"


def by_upgrade(folder, values):
    """A store of release 0.1.0, with a limit broken again and again while it is learned anew."""
    total, waits = values // 9, []
    file = workload.write_history(folder / "history.csv", total)
    with Mosquitto(folder / "broker") as broker, Client(broker.port, live.VERDICTS) as client:
        service = Service(folder, broker, workload.config(formulas=0))
        train = [sys.executable, "-m", "streamnb", "train", service.file, file]
        subprocess.run(train, cwd=release.check_out(folder), capture_output=True, check=True)
        with Store(folder / "state", write=False) as store:
            assert store.format == 1
        start = time.perf_counter()
        with service:
            yield "upgrade from format 1, to ready", f"{time.perf_counter() - start:.2f} s"
            while not waits or service.metric("streamnb_relearning"):
                moment = format_time(workload.START + (total + len(waits)) * workload.MINUTE)
                sent = time.perf_counter()
                client.send("streamnb/dam0/readings", {"time": moment, "s0": 401})
                verdict = client.wait("streamnb/dam0/verdicts", len(waits) + 1)[-1]
                waits.append(time.perf_counter() - sent)
                assert verdict["alarm"] and verdict["status"] == "alert"
                assert "above_limit" in {reason["cause"] for reason in verdict["reasons"]}
            yield "to the new model", f"{time.perf_counter() - start:.1f} s"
            yield "breaches meanwhile, each in alarm", f"{len(waits)}"
            yield "longest wait of a limit's alarm meanwhile", f"{max(waits):.2f} s"


def by_sensors(folder, count):
    (folder / "config.yaml").write_text(json.dumps(workload.config(count=count)))
    file = workload.write_history(folder / "history.csv", 20_000, count)
    taken, _ = timed(
        "streamnb", "replay", folder / "config.yaml", file, "--out", folder / "out.csv"
    )
    yield "replay of 20,000 readings", f"{taken:.1f} s"
    yield "live", f"{live.throughput('streamnb', 10_000, sensors=count)[0]:,.0f} msg/s"


def first_verdict(broker, number):
    """Seconds until a new reading of this station is judged."""
    moment = format_time(workload.START + _BACKLOG * workload.MINUTE)
    with Client(broker.port, topic := f"streamnb/dam{number}/verdicts") as client:
        start = time.perf_counter()
        client.send(f"streamnb/dam{number}/readings", {"time": moment, "level": 410})
        wait_for(lambda: any(verdict["time"] == moment for verdict in client.bodies(topic)))
        return time.perf_counter() - start


def by_stations(_, count):
    batch = list(live.messages(_BACKLOG * count, count))
    with live.running("streamnb", workload.config(count)) as (broker, service):
        yield "live", f"{len(batch) / live.drain(broker, service, batch):,.0f} msg/s"
        yield "resident", f"{service.metric('process_resident_memory_bytes') / 1e6:.0f} MB"
        service.kill()
        yield "start to ready straight after that backlog", f"{seconds(service.start):.2f} s"
        yield "then the last station's first verdict", f"{first_verdict(broker, count - 1):.2f} s"
        process = psutil.Process(service.process.pid)
        caught_up = seconds(lambda: wait_for(lambda: process.cpu_percent(0.5) < 20, timeout=300))
        yield "then until it is idle", f"{caught_up:.1f} s"
        yield "status", f"{timed('streamnb', 'status', service.file)[0]:.2f} s"
        yield "metrics scrape", f"{seconds(lambda: service.get('/metrics')):.2f} s"
        service.kill()
        yield "start to ready after a power cut", f"{seconds(service.start):.2f} s"
    stored = live.paced("streamnb", 300, stations=count)[1]
    yield "written for a lone reading", f"{stored / 1e3:.0f} kB"


@cores_awake()
def main():
    parts = set(sys.argv[1:]) - {"--usual"}
    for measure, unit, size in (
        (by_history, "values", 1_000_000),
        (by_upgrade, "values", 1_000_000),
        (by_sensors, "sensors", 30),
        (by_stations, "stations", 100),
    ):
        if parts and measure.__name__.removeprefix("by_") not in parts:
            continue
        sizes, columns = [size] if "--usual" in sys.argv else [size, 10 * size], []
        for each in sizes:
            with tempfile.TemporaryDirectory(dir=".") as folder:
                columns.append(dict(measure(Path(folder).absolute(), each)))
        print("\n| |", *(f"{each:,} {unit} |" for each in sizes))
        print("|---" * (len(sizes) + 1) + "|")
        for what in columns[0]:
            print(f"| {what} |", *(f"{column[what]} |" for column in columns), flush=True)


if __name__ == "__main__":
    main()
