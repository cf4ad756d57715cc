"""Derived values depend on the stored inputs and their times, not on how those came."""

import csv
import math
import random
import tempfile
from pathlib import Path

import numpy as np
import pytest

from streamnb.readings.block import Block
from streamnb.readings.times import EARLIEST, LATEST, format_time
from streamnb.readings.units import DAY, HOUR, MINUTE, SECOND
from streamnb.reports import export_station
from streamnb.station import Station
from tests.stations import NOW, START, station_config

LIMITS = {"p": 150, "wet": 9, "level": 411, "calm": 500}
FORMULAS = {
    "p": "raw - (air - 96)",
    "wet": "sum_over(0.2 * increase(tips), '6h')",
    "level": "first(radar, bubbler)",
    "calm": "mean_over(p, '3h') + level / 4",
}
SENSORS = {name: {} for name in ("raw", "air", "tips", "radar", "bubbler")} | {
    name: {"formula": formula, "limits": {"high": LIMITS[name]}}
    for name, formula in FORMULAS.items()
}


def config(sensors=SENSORS):
    return {"stations": {"dam": {"sensors": sensors}}}


def exported(site, names=FORMULAS):
    with tempfile.TemporaryDirectory() as folder:
        export_station(site.config, "dam", Path(folder), EARLIEST, LATEST)
        rows = list(csv.DictReader(Path(folder, "readings.csv").read_text().splitlines()))
    return {name: sorted((x["time"], float(x[name])) for x in rows if x[name]) for name in names}


def loggers(chance, scans):
    """Two or three loggers' simulated readings, as (time, values), with dropouts and events."""
    groups = chance.choice(
        [
            [["raw", "radar"], ["air", "tips", "bubbler"]],
            [["raw"], ["air", "bubbler"], ["tips", "radar"]],
            [["raw", "tips"], ["air", "radar"], ["bubbler"]],
        ]
    )
    surge, storm, flood, outage = (chance.randrange(10, scans - 10) for _ in range(4))
    tips, table = 1000, []
    for scan in range(scans):
        tips += 12 * (storm <= scan < storm + 5)
        air, level = 96 + 8 * math.sin(scan / 5), 410 + 2 * (scan == flood)
        values = {"air": air, "raw": 44 + air + 12 * (scan == surge), "bubbler": level + 0.1}
        values |= {"tips": tips * (chance.random() > 0.02), "radar": level}
        table.append(values | ({"radar": -7999} if outage <= scan < outage + 8 else {}))
    streams = []
    for names in groups:
        skew = chance.choice([0, 0, 2 * SECOND, 4 * MINUTE, -7 * MINUTE])
        rows = [(START + n * HOUR + skew, {k: x[k] for k in names}) for n, x in enumerate(table)]
        streams.append([row for row in rows if "raw" in names or chance.random() > 0.03])
    return streams


def delivered(chance, streams):
    """Each logger is live, lags, or holds spans back and sends them in any order."""
    arrivals = []
    for rows in streams:
        lag = chance.choice([0, 0, 3 * HOUR, 1000 * DAY])
        due = [time + lag + chance.random() * MINUTE for time, _ in rows]
        for _ in range(chance.randint(0, 3)):
            start, size = chance.randrange(len(rows)), chance.choice([2, 30, len(rows)])
            held = range(start, min(start + size, len(rows)))
            order = chance.choice([held, held[::-1], chance.sample(held, len(held))])
            for turn, place in enumerate(order):
                due[place] = rows[held[-1]][0] + lag + HOUR + turn * SECOND
        for arrival, (time, values) in zip(due, rows, strict=True):
            parts = [{k: x} for k, x in values.items()] if chance.random() < 0.1 else [values]
            arrivals += [(arrival, {"time": format_time(time)} | part) for part in parts]
    return [body for _, body in sorted(arrivals, key=lambda each: each[0])]


def tidy_file(streams):
    rows = {}
    for time, values in sorted((row for rows in streams for row in rows), key=lambda row: row[0]):
        rows.setdefault(time, {"time": format_time(time)}).update(values)
    return list(rows.values())


@pytest.mark.parametrize("seed", range(12))
def test_any_delivery_ends_as_one_tidy_file_does(bench, seed):
    chance = random.Random(seed)
    streams = loggers(chance, 90 if seed % 4 else 700)  # the longer outgrow the formulas' memory
    tidy, site = bench(config()), bench(config())
    tidy.send(tidy_file(streams))
    bodies = delivered(chance, streams)
    while bodies:
        size = chance.choice([1, 1, 7, 150])
        site.send(bodies[:size])
        del bodies[:size]
        if chance.random() < 0.1:
            site.open()
    site.now += HOUR
    with site.commit():
        site.announcer.announce("dam", site.now)

    wanted, found = exported(tidy), exported(site)
    assert found == wanted
    standing, right = (each.stored.summary(site.now) for each in (site, tidy))
    for name in FORMULAS:
        assert standing["sensors"][name]["value"] == pytest.approx(wanted[name][-1][1])
    breached = {name for name in FORMULAS if max(x for _, x in wanted[name]) > LIMITS[name]}
    assert breached >= {"p", "wet"}
    for summary in (standing, right):
        assert {x["sensor"] for x in summary["alarms"] if x["cause"] == "above_limit"} >= breached


@pytest.mark.parametrize("first", ["raw", "air"])
def test_an_input_that_comes_months_late_brings_the_values_that_waited(bench, first):
    """Only the barometer's fall makes a breach, so its last known value cannot show that."""
    site = bench(config({name: SENSORS[name] for name in ("raw", "air", "p")}))
    rows = [
        {"time": format_time(START + hour * HOUR), "raw": 140, "air": 96 - 20 * (hour == 105)}
        for hour in range(3000)
    ]
    late = "air" if first == "raw" else "raw"
    site.send(
        [
            x if not 100 <= n < 110 else {"time": x["time"], first: x[first]}
            for n, x in enumerate(rows)
        ]
    )
    site.open()
    assert not list(site.stored.alarms)
    (verdicts,) = site.send([{"time": x["time"], late: x[late]} for x in rows[100:110]])["verdicts"]
    assert verdicts[5]["reasons"][0].items() >= {"cause": "above_limit", "value": 160}.items()
    assert list(site.stored.alarms) == [("p", "above_limit")]
    assert [value for _, value in exported(site, ["p"])["p"]] == [236 - row["air"] for row in rows]


def test_a_formula_that_is_added_starts_from_the_stored_readings(bench):
    site = bench(config({"rain": {}}))
    rows = [{"time": format_time(START + hour * HOUR), "rain": 1} for hour in range(101)]
    site.send(rows[:100])
    site.impatient()
    site.open(config({"rain": {}, "wet": {"formula": "sum_over(rain, '3d')"}}))
    assert site.send(rows[100])["verdicts"][0]["reasons"][0]["value"] == 72


def test_a_window_holds_over_600_000_values():
    sensors = {"x": {}, "m": {"formula": "mean_over(x, '14d')", "limits": {"high": 50}}}
    state = Station(settings := station_config(sensors)).state()
    times = START + SECOND * np.arange(14 * 86_400)
    state["derivation"]["signals"]["x"]["series"] = [[0, [times, np.full(len(times), 49.0)]]]
    block = Block.of([times[-1] + SECOND], [[49 + 2 * len(times), np.nan]])
    verdicts = Station(settings, state).process(block, NOW)
    assert (verdicts.block.values[0, 1], verdicts.alarm[0]) == (pytest.approx(51), True)


def test_a_clock_that_was_never_set_sends_no_formula_to_the_store(bench):
    site = bench(config({name: SENSORS[name] for name in ("raw", "air", "p")}))
    site.send([{"time": format_time(START + n * HOUR), "raw": 1, "air": 1} for n in range(900)])
    for time, lacking in ((DAY, []), (START, [(START, START)])):
        assert site.stored.station.lacks(Block.of([time], [[1, 1, np.nan]])) == lacking
