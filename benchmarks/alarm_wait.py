"""The longest that a limit's alarm waits during each command, and the learning that follows it.

python -m benchmarks.alarm_wait [SENSORS[xLOADS] ...]

Breaches go out one after the other, in turn to the station that is worked on and to another, and
each is timed from its sending to the receipt of a verdict in alarm. The histories are simulated,
and stored by release 0.2.0.
"""

import csv
import itertools
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import release
from benchmarks.machine import cores_awake
from streamnb.readings.times import format_time, format_times
from streamnb.readings.units import DAY, HOUR, MINUTE, SECOND
from streamnb.store import Store
from tests.servers import Client, Mosquitto, Service

PACES = {"minutes": MINUTE, "hours": HOUR, "weeks": 7 * DAY}
SIZES = ["10x3", "100x3", "1000x3", "150x8"]
_VALUES = 1_000_000
_REFITS = 1040
"""Twenty years of weeks. A refit comes every week, at any pace."""
_LEARNING_SECONDS = 3
"""A longer relearning is cut short by the next command."""


def config_of(sensors, loads, high=500):
    names = [f"load{n}" for n in range(loads)]
    explained = {f"p{n}": {"explained_by": names} for n in range(sensors - loads - 1)}
    gate = {"gate": {"limits": {"high": high}}}
    dam = {name: {} for name in names} | explained | gate
    return {"stations": {"dam": {"sensors": dam}, "other": {"sensors": gate}}}


def rows_of(names, loads, times):
    rng, days = np.random.default_rng(len(times)), times[:, None] / DAY
    drives = 10 * np.sin(days / (58.1 - 5 * np.arange(loads))) + rng.normal(
        size=(len(times), loads)
    )
    gains = np.random.default_rng(0).uniform(0, 1, (loads, len(names) - loads))
    responses = 100 + drives @ gains + rng.normal(0, 0.1, (len(times), len(names) - loads))
    values = np.column_stack([drives, responses]).round(3).tolist()
    for moment, row in zip(format_times(times), values, strict=True):
        yield {"time": moment, **dict(zip(names, row, strict=True))}


def imported_rows(sensors):
    """About as many as `streamnb import` sends in one part."""
    return 6000 // sensors


def commands(names, loads, times, pace):
    first, last, end = map(format_time, (times[0], times[-1], times[-1] + 1))
    starts = np.linspace(times[0], times[-1], 5000).astype(np.int64)
    sensors = itertools.cycle(names[loads:])
    left_out = [
        {"from": start, "to": stop, "sensor": next(sensors)}
        for start, stop in zip(format_times(starts), format_times(starts + pace), strict=True)
    ]
    more = times[-1] + pace * np.arange(1, imported_rows(len(names)) + 1)
    imported = [row | {"label": "normal"} for row in rows_of(names[:-1], loads, more)]
    return {
        "approve": {"from": first, "to": end, "except": left_out},
        "correct": {"sensor": "p0", "time": last, "value": 101.5},
        "label": {"from": first, "to": format_time(times[len(times) // 9]), "label": "none"},
        "undo": {},
        "import": {"readings": imported},
        "reset": {"sensor": "p1", "from": format_time(times[len(times) // 2])},
        "ack": {},
    }


class Breaches:
    def __init__(self, client, after):
        self._client, self._times = client, itertools.count(after + SECOND, SECOND)
        self._stations = itertools.cycle(("dam", "other"))

    def longest_wait(self, busy):
        waits = []
        while len(waits) < 4 or busy():
            station, moment = next(self._stations), format_time(next(self._times))
            topic, sent = f"streamnb/{station}/verdicts", time.perf_counter()
            self._client.send(f"streamnb/{station}/readings", {"time": moment, "gate": 999})
            while not (found := [m for m in self._client.messages if moment.encode() in m.payload]):
                time.sleep(0.002)
            waits.append(time.perf_counter() - sent)
            assert found[0].topic == topic and b'"alarm":true' in found[0].payload.replace(
                b" ", b""
            )
            self._client.messages[:] = [x for x in self._client.messages if "answers" in x.topic]
        return max(waits)

    def for_a_while(self):
        end = time.monotonic() + _LEARNING_SECONDS
        return self.longest_wait(lambda: time.monotonic() < end)


def measure(folder, sensors, loads, pace):
    config = config_of(sensors, loads)
    names = list(config["stations"]["dam"]["sensors"])
    # Training the largest on all of the weeks would take minutes, and make no step longer.
    rows = min(_VALUES // sensors, _REFITS * 7 * DAY // pace // max(sensors * loads**2 // 2000, 1))
    end = time.time_ns() // HOUR * HOUR - DAY - pace * imported_rows(sensors)
    times = end - pace * np.arange(rows, 0, -1)
    with (file := folder / "history.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, [*names, "time", "label"])
        writer.writeheader()
        for number, row in enumerate(rows_of(names, loads, times)):
            writer.writerow(row | {"label": "normal" if number < 0.9 * rows else ""})

    def state():
        with Store(folder / "state", write=False) as store:
            label = store.value("SELECT max(id) FROM audit WHERE event = 'label'")
            return store.station_state(store.station_id("dam"))["relearning"], label

    with Mosquitto(folder / "broker") as broker:
        service = Service(folder, broker, config)
        train = [sys.executable, "-m", "streamnb", "train", service.file, file, "--station", "dam"]
        subprocess.run(
            train, cwd=release.check_out(folder, "0.2.0"), capture_output=True, check=True
        )
        topics = "streamnb/+/verdicts", "streamnb/dam/answers"
        with service, Client(broker.port, *topics) as client:
            breaches = Breaches(client, int(times[-1]))
            yield "upgrade", breaches.for_a_while()

            def during(answers):
                end = time.monotonic() + _LEARNING_SECONDS
                return breaches.longest_wait(
                    lambda: (
                        len(client.bodies(topics[1])) < answers
                        or (time.monotonic() < end and state()[0])
                    )
                )

            for count, (verb, body) in enumerate(commands(names, loads, times, pace).items(), 1):
                entry = {"entry": state()[1]} if verb == "undo" else {}
                client.send("streamnb/dam/commands", {"command": verb} | body | entry)
                yield verb, during(count)
                assert (answer := client.bodies(topics[1])[-1])["ok"], answer
            for count, what in enumerate(("thinning", "new limit"), 1):
                config = config_of(sensors, loads, high=499 + count)
                service.configure(config | {"store": {"max_size": "4MB"}})
                service.process.send_signal(signal.SIGHUP)
                yield what, breaches.for_a_while()
                assert service.log.count("reloaded") == count


@cores_awake()
def main():
    heading = True
    for size, (word, pace) in itertools.product(sys.argv[1:] or SIZES, PACES.items()):
        sensors, loads = map(int, size.split("x")) if "x" in size else (int(size), 3)
        with tempfile.TemporaryDirectory(dir=".") as folder:
            waits = dict(measure(Path(folder).absolute(), sensors, loads, pace))
        if heading:
            print("| Sensors, loads | Pace |", *(f"{verb} |" for verb in waits))
            print("|---" * (len(waits) + 2) + "|")
            heading = False
        cells = (f"{wait:.2f} |" for wait in waits.values())
        print(f"| {sensors:,}, {loads} | {word} |", *cells, flush=True)


if __name__ == "__main__":
    main()
