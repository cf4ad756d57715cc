"""What holds for any stream from several loggers, whatever their clocks and links do."""

import csv
import json
import random
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from streamnb.cli import main
from streamnb.readings.times import SKEW, format_time
from streamnb.readings.units import DAY, HOUR, MINUTE, SECOND, YEAR
from tests.stations import NOW

LIMIT, STEP, TRAINED, STEPS = 400, 15 * MINUTE, 60, 160
PRESSURE = {"explained_by": ["level"], "limits": {"high": LIMIT}}
SENSORS = {"level": {}, "p": PRESSURE, "q": PRESSURE, "battery": {}}
CONFIG = {"stations": {"dam": {"sensors": SENSORS}}, "store": {"retention": "30d"}}
SHIFTS = [130 * SECOND, 9 * MINUTE, HOUR, 8 * HOUR, 20 * DAY, 300 * DAY, 10 * YEAR]
SHIFTS += [-shift for shift in SHIFTS]
END = NOW // STEP * STEP


def stamps(chance, true, shifts):
    """A logger's times: right at first, then skewed, frozen, reset or leaping, by turns."""
    given = list(true)
    for _ in range(chance.randint(0, 3)):
        start = chance.randrange(TRAINED, STEPS)
        span = range(start, min(start + chance.choice([1, 1, 5, 30, STEPS]), STEPS))
        shift = chance.choice([*shifts, -true[start], 30 * YEAR - true[start]])
        frozen = chance.random() < 0.2
        for step in span:
            given[step] = true[start] if frozen else true[step] + shift
    return given


def stream(seed, shifts=SHIFTS):
    """Simulated (arrival, time, values, label), with some held back, reversed or sent again."""
    chance, true = random.Random(seed), [END - STEP * step for step in range(STEPS, 0, -1)]
    loggers = chance.choice(
        [[["level"], ["p", "q"]], [["level", "p"], ["q"]], [["level"], ["p"], ["q"]]]
    )
    shared, messages = ["battery"] * chance.randint(0, 1), []
    for sensors in loggers:
        arrivals = list(true)
        for _ in range(chance.randint(0, 2)):
            start = chance.randrange(TRAINED, STEPS - 30)
            stop, order = start + chance.randint(1, 29), chance.choice([1, -1])
            arrivals[start:stop] = [true[stop] + MINUTE + order * n for n in range(stop - start)]
        for step, (arrival, stamp) in enumerate(
            zip(arrivals, stamps(chance, true, shifts), strict=True)
        ):
            level = 410 + 2 * np.sin(step / 3)
            values = {name: 160 + 5 * (level - 410) + chance.gauss(0, 0.5) for name in "pq"}
            values |= {"level": level, "battery": chance.gauss(12.6, 0.05)}
            if step >= TRAINED and chance.random() < 0.06:
                values[chance.choice("pq")] += 300
            body = stamp, {name: round(values[name], 3) for name in sensors + shared}
            for delay in [0] + [chance.randint(0, 20) * STEP] * (chance.random() < 0.1):
                messages.append(
                    (min(arrival + delay, END), *body, "normal" if step < TRAINED else "")
                )
    return sorted(messages, key=lambda message: message[0])


def run(site, messages, chance=None):
    """Each message's verdict or None. With `chance`, the power is cut now and then."""
    verdicts = []
    for arrival, stamp, values, label in messages:
        site.now = arrival
        out = site.send({"time": format_time(stamp), "label": label} | values)
        verdicts.append(out["verdicts"][0] if out["verdicts"] else None)
        if chance and chance.random() < 0.03:
            if chance.random() < 0.5:
                with site.commit():
                    site.registry.checkpoint_all()
            site.open()
    return verdicts


def outline(verdicts):
    return [(v["time"], v["status"], v["alarm"], v.get("late", False)) for v in verdicts if v]


@pytest.mark.parametrize("seed", range(12))
def test_no_breach_passes_nothing_is_lost_and_a_restart_changes_nothing(bench, seed):
    messages, site, shaken = stream(seed), bench(CONFIG), bench(CONFIG)
    verdicts = run(site, messages)

    sent, holders = set(), {}
    for (arrival, stamp, values, _), verdict in zip(messages, verdicts, strict=True):
        new = {(stamp, name, value) for name, value in values.items()} - sent
        sent |= new
        assert (verdict is not None) == bool(new)
        for _, name, value in (cell for cell in new if cell[1] in ("p", "q")):
            if value > LIMIT:
                assert (verdict["status"], verdict["alarm"]) == ("alert", True)
                holders[name] = [stamp, 0]
            elif name in holders:
                holder = holders[name]
                holder[1] += stamp >= holder[0] or holder[0] > arrival + SKEW
        # Only three good values that are no older than the breach can have ended its alarm.
        assert not verdict or verdict["alarm"] or all(good >= 3 for _, good in holders.values())
    listed = site.stored.station.alarms.view()["alarms"]
    assert {a["sensor"] for a in listed if a["cause"] == "above_limit"} == holders.keys()

    stored = site.stored.archive.read(0, site.stored.seq).block
    rows, columns = (~np.isnan(stored.values)).nonzero()
    cells = stored.time[rows], np.array(list(SENSORS))[columns], stored.values[rows, columns]
    assert set(zip(*(column.tolist() for column in cells), strict=True)) == sent

    assert outline(run(shaken, messages, random.Random(seed))) == outline(verdicts)
    assert shaken.model() == site.model()
    assert set(shaken.stored.alarms) == set(site.stored.alarms)
    for label in ("none", "normal"):  # learning again finds each reading's time as it was
        site.now = END
        site.command("label", from_=messages[0][1], to=messages[0][1] + 1, label=label)
    assert site.model() == shaken.model()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("queued", [True, False], ids=["queued at the broker", "as measured"])
def test_replay_gives_the_verdicts_of_the_service(bench, tmp_path, monkeypatch, seed, queued):
    monkeypatch.setattr("streamnb.reports.replay.time", SimpleNamespace(time_ns=lambda: END))
    monkeypatch.setattr("streamnb.history.join._CONFLICT_SHARE", 0.5)  # a clock may stay frozen
    if queued:
        messages = [(END, *rest) for _, *rest in stream(seed)]
    else:  # a file cannot tell that a time was in the future when it arrived, unless it still is
        messages = stream(seed, [shift for shift in SHIFTS if not 0 < shift < STEPS * STEP])
    live = outline(run(bench(CONFIG), messages))
    (tmp_path / "config.yaml").write_text(json.dumps(CONFIG))
    with (tmp_path / "in.csv").open("w") as file:
        writer = csv.DictWriter(file, ["time", *SENSORS, "label"])
        writer.writeheader()
        writer.writerows({"time": format_time(t), "label": x} | v for _, t, v, x in messages)
    files = [str(tmp_path / name) for name in ("config.yaml", "in.csv", "out.csv")]
    result = CliRunner().invoke(main, ["replay", *files[:2], "--out", files[2]])
    assert result.exit_code == 0, result.output
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    replayed = [(r["time"], r["status"], r["alarm"] == "true", r["late"] == "true") for r in rows]
    assert replayed == live
