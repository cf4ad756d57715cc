"""What gives way when the store is full: copies first, then the largest station."""

import json

import numpy as np
import pytest

from streamnb.config import ConfigError, parse_config
from streamnb.detector import Detector
from streamnb.readings.block import NORMAL, UNLABELLED, Block
from streamnb.readings.times import format_time
from streamnb.readings.units import DAY, HOUR, MINUTE
from streamnb.store.checkpoints import copies_bytes
from tests.stations import START
from tests.store.records import SMALL_CAP, file_bytes, put, sensors_of, simulated, stored

WEEK = 7 * DAY


def stations(**sensors):
    return {"stations": {name: {"sensors": each} for name, each in sensors.items()}}


@pytest.mark.parametrize("cause", ["reset", "upgrade"])
def test_the_largest_gives_way_also_while_it_learns_again(bench, monkeypatch, cause):
    site = bench(stations(dam=sensors_of(), hand=sensors_of()) | SMALL_CAP)
    put(site, simulated(0, 520, WEEK), "hand")
    put(site, simulated(0, 20_000))
    site.impatient()
    if cause == "reset":
        assert site.command("reset", sensor="p0", offset_only=True)["ok"]
    else:
        monkeypatch.setattr(Detector, "VERSION", Detector.VERSION + 1)
        site.open()
    for start in range(20_000, 40_000, 2000):
        put(site, simulated(start, start + 2000))
        site.finish(learning=False)
    assert "dam" in site.registry.relearning
    assert site.registry.used_bytes < 1_000_000
    site.finish()
    assert len(stored(site, "hand").head) == 520
    assert site.registry["hand"].station.detector.learned == (520, 0)


def many_loads(sensors, loads):
    names = [f"load{n}" for n in range(loads)]
    explained = {f"p{n}": {"explained_by": names} for n in range(sensors - loads)}
    return stations(dam={name: {} for name in names} | explained)


@pytest.mark.parametrize(("cap", "has_room"), [(12_000_000, True), (2_000_000, False)])
def test_copies_of_a_large_model_displace_no_reading(bench, caplog, cap, has_room):
    site, rows = bench(many_loads(20, 8) | {"store": {"max_size": f"{cap}B"}}), 3000
    values = np.random.default_rng(0).normal(5, 1, (rows, 20)).round(2)
    put(site, Block.of(START + MINUTE * np.arange(rows), values, NORMAL), size=500)
    assert len(stored(site).head) == rows
    assert file_bytes(site) <= cap
    assert ("no room for its model" not in caplog.text) == has_room
    before = site.model()
    site.open()
    assert site.stored.has_model == has_room
    assert site.model() == before


def test_a_long_window_does_not_fill_the_store(bench):
    sizes = {}
    for window in ("1h", "365d"):
        formula = {"formula": f"mean_over(p0, '{window}')"}
        site = bench(stations(dam=sensors_of(1) | {"mean": formula}))
        given = simulated(0, 150_000, label=UNLABELLED)
        given.values[:, 2] = np.nan
        put(site, given, size=10_000)
        sizes[window] = file_bytes(site)
    assert sizes["365d"] < 1.6 * sizes["1h"]


def test_checkpoints_are_few_and_keep_to_their_share(bench):
    site = bench(stations(dam=sensors_of()))
    put(site, simulated(0, 150_000))
    older = site.stored.checkpoints.all()[1:-1]
    assert 3 < len(older) < 40
    assert copies_bytes(site.store) < site.registry.used_bytes / 4
    site.open(stations(dam=sensors_of()) | {"store": {"max_size": "3MB"}})
    site.finish()
    assert copies_bytes(site.store) <= 300_000
    assert site.stored.checkpoints.all()[-1].model_size


def test_a_model_too_large_to_work_is_refused():
    parse_config(json.dumps(many_loads(1000, 3)))
    with pytest.raises(ConfigError, match=r"stations\.dam: .* 63,496, over 10,000; name fewer"):
        parse_config(json.dumps(many_loads(1000, 8)))


PACES = {"minutes": MINUTE, "wide": 10 * MINUTE, "hours": HOUR, "weeks": WEEK}
WIDTHS = {"minutes": 2, "wide": 12, "hours": 1, "weeks": 3}
BATCHES = {"minutes": 6000, "wide": 1000, "hours": 150, "weeks": 20}
CAP = 1_500_000


def fleet(rng, away=None):
    """Each time with other limits, ranges and units, none of which changes a value."""
    config = stations(**{name: sensors_of(WIDTHS[name]) for name in PACES if name != away})
    for station in config["stations"].values():
        station["sensors"]["p0"] |= {"limits": {"high": int(rng.integers(190, 200))}}
        station["sensors"]["level"] |= {"range": {"low": int(rng.integers(2))}}
    return config | {"store": {"max_size": f"{CAP}B"}}


def random_command(rng, name, given):
    start, stop = map(format_time, np.sort(rng.choice(given.time, 2)) + np.array([0, 1]))
    span = {"from": start, "to": stop}
    row = int(rng.integers(len(given.time)))
    correction = {"sensor": "p0", "time": format_time(given.time[row]), "value": 161.0}
    return [
        {"command": "label", "label": str(rng.choice(["normal", "none"]))} | span,
        {"command": "approve", "except": [span | {"sensor": "p0"}]} | span,
        {"command": "correct"} | correction,
        {"command": "reset", "sensor": "p0", "from": start, "offset_only": bool(rng.integers(2))},
        {"command": "undo", "entry": int(rng.integers(1, 30))},
        {"command": "ack"},
    ][rng.integers(6)] | {"id": f"{name}-{rng.integers(2**60)}"}


@pytest.mark.parametrize("seed", range(5))
def test_whatever_happens_a_station_within_its_share_loses_nothing(bench, seed):
    rng = np.random.default_rng(seed)
    site, asked, answered = bench(fleet(rng)), set(), set()
    given = {name: simulated(0, 0, responses=WIDTHS[name]) for name in PACES}
    site.impatient()
    for _ in range(60):
        name, luck = str(rng.choice([*site.registry])), rng.random()
        if luck < 0.6 or not len(given[name].time):
            start, label = len(given[name].time), int(rng.choice([NORMAL, UNLABELLED]))
            more = simulated(start, start + BATCHES[name], PACES[name], WIDTHS[name], label)
            put(site, more, name)
            given[name] = Block.join([given[name], more])
        elif luck < 0.85:
            command = random_command(rng, name, given[name])
            asked.add(command["id"])
            site.send(command, topic="commands", station=name)
        else:  # a kill, after which the config may be another
            away = rng.choice([None, None, *PACES])
            site.open(fleet(rng, away) if rng.random() < 0.5 else None)
        for chore in rng.integers(0, 4, rng.integers(0, 60)).tolist():
            site.step(chore)
    site.open(fleet(rng))
    site.finish()

    answered = {json.loads(x)["id"] for (x,) in site.store.db.execute("SELECT answer FROM answers")}
    assert answered == asked
    assert site.registry.used_bytes <= CAP
    assert stored(site, "minutes").head["thinned"].any(), "the cap was never reached"
    for name, sent in given.items():
        head, body, _ = stored(site, name)
        values = body["value"]
        assert (np.isnan(values) | (values == sent.values[head["seq"]])).all()
        if sent.values.size * 28 < CAP / len(PACES):
            assert (values == sent.values).all()
        period = HOUR if head["thinned"].max() < 2 else DAY
        for column in values.T:
            assert {*(head["time"][~np.isnan(column)] // period)} == {*(sent.time // period)}
    before = {name: site.registry[name].summary(site.now) for name in PACES}
    site.open()
    site.finish()
    for name in PACES:
        assert site.registry[name].summary(site.now)["alarms"] == before[name]["alarms"]
