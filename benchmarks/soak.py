"""A long stream with kills, broker restarts, bad messages and late labels. Fails if any is lost.

Release 0.1.0 takes the first half. The second, after an upgrade, also has formulas, wrong clocks
and mistyped values that are corrected.

python -m benchmarks.soak [READINGS]
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the service: the last bits of a sum depend on it

import json
import math
import random
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC
from itertools import islice
from pathlib import Path

from benchmarks import release, workload
from streamnb.config import parse_config
from streamnb.readings.block import Block
from streamnb.readings.times import format_time, parse_time
from streamnb.readings.units import DAY, SECOND
from streamnb.station import Station
from streamnb.store import Store, StoredStation
from streamnb.store.packing import pack
from tests.servers import Client, Mosquitto, Service, wait_for

CAP = 200_000_000
ROUND = 5000
BAD = [b"{", b"\xff\xfe", b"[" * 999, b'{"time": "soon"}', b"x" * 1_100_000]
TOPIC = "streamnb/dam0"


def with_wrong_clocks(rows, chance):
    """Among them, a reading dated 1970 and one dated 20 days ahead."""
    rows = list(rows)
    for place, ahead in zip(chance.sample(range(200, 4000), 2), (False, True), strict=True):
        moment = parse_time(rows[place]["time"], UTC)
        wrong = moment + 20 * DAY + 7 * SECOND if ahead else (moment - workload.START) // 1000
        rows.insert(place, rows[place] | {"time": format_time(wrong), "label": "0"})
    return rows


def send_round(client, rows, chance):
    """Send the normal readings unlabelled. Gives the labels that put that right."""
    labels, start, rest = [], None, iter(rows)
    timely = [row for row in rows if row["label"] != "0"]
    for row, after in zip(timely, [*timely[1:], None], strict=True):
        start = start or (row["time"] if row["label"] == "normal" else None)
        if start and (after is None or after["label"] != "normal"):
            labels.append({"from": start, "to": row["time"][:-1] + ".5Z", "label": "normal"})
            start = None
    while part := list(islice(rest, chance.choice([1] * 20 + [10, 100]))):
        part = [row | {"label": None} if row["label"] == "normal" else row for row in part]
        for _ in range(1 + (chance.random() < 0.01)):
            client.send(f"{TOPIC}/readings", part if len(part) > 1 else part[0])
        if chance.random() < 0.005:
            client.send(f"{TOPIC}/readings", chance.choice(BAD))
    return labels


def upset(luck, service, broker):
    """Perhaps kill the service or restart the broker. Gives which."""
    if luck < 0.15:
        service.kill()
        service.start()
        return "kill"
    if luck < 0.2:
        broker.stop()
        broker.start()
        return "restart"
    return None


def soak(folder, total):
    chance, stream, seen, late = random.Random(0), workload.readings(total), set(), []
    upsets = Counter()
    memory, sizes = [], []
    store, sent, corrections = {"store": {"max_size": f"{CAP}B"}}, 0, []
    old, config = workload.config(formulas=0) | store, workload.config() | store
    with (
        Mosquitto(folder / "broker") as broker,
        Service(folder, broker, old, cwd=release.check_out(folder)) as service,
        Client(broker.port, f"{TOPIC}/verdicts") as client,
    ):

        def judged():
            while client.messages:
                body = json.loads(client.messages.pop().payload)
                seen.update(v["time"] for v in (body if isinstance(body, list) else [body]))
            return len(seen)

        settings = parse_config(json.dumps(config), service.file)
        calm = Station(settings.stations["dam0"])
        while rows := list(islice(stream, ROUND)):
            if service.popen and sent >= total // 2:
                service.kill()
                service.configure(config)
                service.popen, memory = {}, []
                service.start()
            for correction in corrections:
                client.send(f"{TOPIC}/commands", correction)
            typed = rows
            if not service.popen:
                typed = list(rows := with_wrong_clocks(rows, chance))
                right = rows[place := chance.randrange(4100, ROUND)]
                typed[place] = right | {"s0": 10 * right["s0"]}
                fix = {"sensor": "s0", "time": right["time"], "value": right["s0"]}
                corrections = [{"command": "correct"} | fix]
            sent += len(rows)
            labels = send_round(client, typed, chance)
            for label in [*(label | {"label": "alert"} for label in late[:1]), *late]:
                client.send(f"{TOPIC}/labels", label)
            late = labels
            client.send("soak/sync", b"").wait_for_publish()
            time.sleep(chance.random() / 10)
            upsets[upset(chance.random(), service, broker)] += 1
            times = [parse_time(row["time"], settings.zone) for row in rows]
            values = [[row.get(name, math.nan) for name in calm.config.names] for row in rows]
            calm.process(
                Block.of(times, values, [r["label"] == "alert" for r in rows]), time.time_ns()
            )
            wait_for(lambda goal=sent: judged() == goal)
            memory.append(service.metric("process_resident_memory_bytes") / 1e6)
            sizes.append(sum(file.stat().st_size for file in settings.state_dir.iterdir()))
        client.send(f"{TOPIC}/commands", corrections[0]).wait_for_publish()
        for label in late:
            result = service.cli("label", *(f"--{key}={value}" for key, value in label.items()))
            assert result.returncode == 0, result.stderr
    with Store(settings.state_dir, write=False) as store:
        stored = StoredStation(store, "dam0", settings.store)
    assert len(seen) == stored.seq == sum(stored.station.detector.learned) == sent
    assert pack(stored.station.detector.state()) == pack(calm.detector.state())
    assert max(sizes) <= CAP
    half = len(memory) // 2
    kills, restarts = upsets["kill"], upsets["restart"]
    print(
        f"{sent:,} readings, {kills} kills, {restarts} broker restarts: each judged, learned once;"
    )
    print("the model equals an undisturbed one bit for bit.")
    first, second = max(memory[:half]), max(memory[half:])
    print(f"Most resident memory in each half since the upgrade: {first:.0f}, {second:.0f} MB.")
    print(f"Largest state folder: {max(sizes) / 1e6:.1f} MB of {CAP / 1e6:.0f} MB.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as name:
        soak(Path(name).absolute(), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
