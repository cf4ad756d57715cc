"""Corrections, recalibrations and labels: the store ends as the right data would have left it."""

import csv
import json
import math

import numpy as np
import pytest

from streamnb.readings.times import EARLIEST, LATEST
from streamnb.reports import export_station
from tests.bench import feed
from tests.stations import START, at, reading, readings, with_sensors


def raw_dam(factor=0.05, high=400, **more):
    """`pressure` comes from a wire's digits, and `wet` is a window over it."""
    pressure = {"formula": f"{factor} * (9000 - digits)", "explained_by": ["level"]}
    wet = {"formula": "mean_over(pressure, '12h')", "explained_by": ["level"]}
    pressure |= {"unit": "kPa", "limits": {"high": high}}
    return with_sensors(pressure=pressure, digits={}, wet=wet, **more) | {
        "store": {"max_size": "9MB"}
    }


def raw(hour, label="normal"):
    row = reading(hour, label)
    return row | {"digits": 9000 - row.pop("pressure") / 0.05, "pressure": None}


def raws(start, stop, label="normal"):
    return [raw(hour, label) for hour in range(start, stop)]


def exported(site, folder):
    site.model()
    export_station(site.config, "dam", folder, EARLIEST, LATEST)
    with (folder / "readings.csv").open() as file:
        return list(csv.DictReader(file))


def audited(site, event):
    rows = site.store.db.execute("SELECT who, detail FROM audit WHERE event = ?", [event])
    return [{"by": who} | json.loads(detail) for who, detail in rows]


@pytest.mark.parametrize("seed", range(6))
def test_any_amendments_with_kills_between_equal_the_right_data_from_the_start(bench, seed):
    rng, factor = np.random.default_rng(seed), 0.05
    site, rows = bench(raw_dam()), raws(0, 2400)
    feed(site, rows, 300)
    site.impatient()
    for step in rng.integers(0, 5, 8).tolist():
        hour, sensor = int(rng.integers(0, len(rows))), str(rng.choice(["digits", "level"]))
        if step == 0:
            label, stop = str(rng.choice(["normal", "alert", "none"])), hour + 300
            assert site.command("label", from_=at(hour), to=at(stop), label=label)["ok"]
            rows[hour:stop] = [row | {"label": label} for row in rows[hour:stop]]
        elif step == 1:
            rows[hour][sensor] = value = float(rng.normal(raw(hour)[sensor], 30))
            assert site.command("correct", sensor=sensor, time=at(hour), value=value)["ok"]
        elif step == 2:
            rows[hour][sensor] = None
            assert site.command("correct", sensor=sensor, time=at(hour), withdraw=True)["ok"]
        elif step == 3:
            site.open(raw_dam(factor := round(float(rng.uniform(0.04, 0.06)), 4)))
        else:
            rows += (more := raws(len(rows), len(rows) + 100))
            feed(site, more)
        for chore in rng.integers(0, 3, rng.integers(0, 40)).tolist():
            site.step(chore)
        site.open()
    right = bench(raw_dam(factor))
    feed(right, rows)
    assert site.model() == right.model()
    ours, theirs = (
        one.send(raws(len(rows), len(rows) + 9))["verdicts"][0] for one in (site, right)
    )
    assert [verdict["reasons"] for verdict in ours] == [verdict["reasons"] for verdict in theirs]


@pytest.mark.parametrize("fix", [{"value": 5800}, {"withdraw": True}])
def test_a_mistyped_value_lets_go_of_the_alarm_that_it_held(bench, fix):
    site = bench(raw_dam())
    feed(site, raws(0, 20, None))
    assert site.send(typo := raw(20, None) | {"digits": 580})["alarm"][-1]["alarm"]
    site.command("ack")
    out = site.send(
        {"command": "correct", "sensor": "digits", "time": at(20)} | fix, topic="commands"
    )
    assert (out["alarm"][-1]["alarm"], out["alarm"][-1]["alarms"]) == (False, [])
    (entry,) = audited(site, "correct")
    assert (entry["old"], entry["new"], entry["time"]) == ([580], fix.get("value"), at(20))
    assert audited(site, "alarm_cleared")[-1]["sensor"] == "pressure"
    shown = site.stored.summary(site.now)["sensors"]["pressure"]["value"]
    assert shown == pytest.approx(160 if "value" in fix else reading(19)["pressure"])
    site.open()
    assert site.send(typo, typo | {"digits": fix.get("value")})["verdicts"] == []


def test_a_correction_leaves_a_real_alarm_and_raises_a_hidden_one(bench):
    site = bench(raw_dam(level={"unit": "m", "limits": {"high": 420}}))
    site.send([raw(hour, None) | {"level": level} for hour, level in enumerate((410, 421, 4210))])
    site.command("ack")
    site.command("correct", sensor="level", time=at(2), value=411)
    site.command("correct", sensor="digits", time=at(2), value=500)
    alarms = {a["sensor"]: a["acknowledged_by"] for a in site.stored.view(site.now)["alarms"]}
    assert alarms == {"level": "duty", "pressure": None}


def test_a_value_with_a_mistyped_date_can_be_withdrawn(bench):
    site = bench(with_sensors(level={"limits": {"high": 420}}))
    site.send([{"time": at(hour), "level": 410} for hour in range(5)])
    site.send({"time": at(24 * 300), "level": 421})
    assert site.command("correct", sensor="level", time=at(24 * 300), withdraw=True)["ok"]
    assert site.stored.alarms.active() == []


def test_conflicting_values_of_one_time_become_the_one_right_value(bench):
    site = bench()
    site.send(*({"time": at(0), "level": level} for level in (41, 401)))
    assert (
        "was 41, 401, and is now 410"
        in site.command("correct", sensor="level", time=at(0), value="410")["message"]
    )
    stored = site.stored.archive.values_at("level", START)
    np.testing.assert_array_equal([value for _, value in stored], [410, math.nan])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"sensor": "digits", "time": at(1)}, "either `value` or `withdraw`"),
        ({"sensor": "digits", "time": at(1), "value": "4,5"}, "no comma"),
        ({"sensor": "digits", "time": at(1), "value": "nan"}, "use `withdraw`"),
        ({"sensor": "digits", "time": at(1.4), "value": 5}, f"the nearest is at {at(1)}"),
        ({"sensor": "pressure", "time": at(1), "value": 5}, "so correct digits"),
    ],
)
def test_a_bad_correction_is_refused(bench, fields, cause):
    site = bench(raw_dam())
    feed(site, raws(0, 5))
    answer = site.command("correct", **fields)
    assert (answer["ok"], cause in answer["message"]) == (False, True)


def test_an_export_has_todays_values_and_the_verdicts_as_they_were_given(bench, tmp_path):
    site = bench(raw_dam())
    feed(site, raws(0, 1500))
    before = exported(site, tmp_path / "before")
    site.command("correct", sensor="digits", time=at(1400), value=5000)
    site.open(raw_dam(0.1))
    after = exported(site, tmp_path / "after")
    assert (after[1400]["digits"], after[1400]["pressure"]) == ("5000.0", "400.0")
    assert float(after[1300]["wet"]) == pytest.approx(2 * float(before[1300]["wet"]))
    for key in ("status", "p_alert", "reasons", "pressure_expected", "pressure_sigmas"):
        assert [row[key] for row in after] == [row[key] for row in before]


def test_a_new_calibration_raises_no_false_alarm_and_ends_that_of_the_old(bench, monkeypatch):
    site = bench(raw_dam(0.5))
    feed(site, raws(0, 3000))
    assert ("pressure", "above_limit") in site.stored.alarms.active()
    site.open(raw_dam(0.05))
    (verdicts,) = site.send(raws(3000, 3005, None))["verdicts"]
    assert "alert" not in {verdict["status"] for verdict in verdicts}
    site.model()
    assert site.stored.view(site.now).items() >= {"status": "normal", "alarm": False}.items()


def test_values_stored_before_a_sensor_had_a_formula_are_still_learned(bench):
    site = bench()
    feed(site, [reading(hour) for hour in range(500)])
    site.open(raw_dam())
    site.model()
    (verdict,) = site.send(raw(500, None) | {"digits": 3000})["verdicts"]
    assert verdict["reasons"][0].items() >= {"sensor": "pressure", "cause": "deviation"}.items()


def test_a_reset_sensor_still_shows_its_latest_value(bench):
    site = bench()
    feed(site, [reading(hour) for hour in range(100)])
    site.command("reset", sensor="pressure")
    pressure = site.stored.summary(site.now)["sensors"]["pressure"]
    assert (pressure["value"], pressure["age_seconds"]) == (reading(99)["pressure"], 0)


def statuses(site, rows):
    site.model()
    return [verdict["status"] for verdict in site.send(rows)["verdicts"][0]]


@pytest.mark.parametrize("told", ["at once", "later"])
def test_a_new_instrument_keeps_the_response_and_learns_its_offset(bench, told):
    site, new = bench(), readings(600, 620, None, fault=40)
    feed(site, readings(0, 600))
    if told == "later":
        assert "alert" in statuses(site, new)
    assert site.command("reset", sensor="pressure", from_=at(600), offset_only=True)["ok"]
    if told == "at once":
        assert statuses(site, new) == ["unknown"] * 3 + ["normal"] * 17
    site.open()
    assert set(statuses(site, readings(620, 680, None, fault=40))) == {"normal"}
    assert site.stored.alarms.active() == []
    (verdict,) = site.send(reading(680, None, fault=45))["verdicts"]
    assert verdict["status"] == "alert"
    assert verdict["reasons"][0]["expected"] == pytest.approx(reading(680)["pressure"] + 40, abs=1)


def test_an_offset_is_the_same_whenever_it_is_told(bench):
    early, late = bench(), bench()
    for site in (early, late):
        feed(site, readings(0, 300))
    early.command("reset", sensor="pressure", offset_only=True, from_=at(300))
    early.model()
    feed(early, readings(300, 500, fault=40), 7)
    feed(late, readings(300, 500, fault=40))
    late.command("reset", sensor="pressure", offset_only=True, from_=at(300))
    assert early.model() == late.model()
    assert "a load" in late.command("reset", sensor="level", offset_only=True)["message"]


@pytest.mark.parametrize("order", [1, -1])
def test_one_bad_cable_teaches_nothing_while_the_others_learn(bench, order):
    site, right = bench(), bench()
    garbage = [
        row | {"pressure": 999.0 * (n % 3)} for n, row in enumerate(readings(300, 400, None))
    ]
    for one, rows in ((site, garbage), (right, [row | {"pressure": None} for row in garbage])):
        feed(one, readings(0, 300, None) + rows + readings(400, 700, None))
    labels = [
        {"from_": at(0), "to": at(700), "label": "normal"},
        {"from_": at(300), "to": at(400), "label": "none", "sensor": "pressure"},
    ]
    assert all(site.command("label", **label)["ok"] for label in labels[::order])
    right.command("label", **labels[0])
    site.model(), right.model()
    ours, theirs = (
        one.send(reading(700, None)) and one.stored.summary(one.now) for one in (site, right)
    )
    assert ours["learned"] == theirs["learned"] == {"normal": 700, "alert": 0}
    for name in ("pressure", "temperature"):
        for key in ("expected", "sigma"):
            assert ours["sensors"][name][key] == pytest.approx(theirs["sensors"][name][key], 0.02)


def test_one_sensor_can_be_labelled_normal_by_itself(bench):
    site = bench()
    feed(site, readings(0, 300, None))
    site.command("label", from_=at(0), to=at(300), label="normal", sensor="pressure")
    site.model()
    site.send(reading(300, None))
    assert site.stored.view(site.now)["unjudged"] == {"temperature": "warming_up"}
    site.command("label", from_=at(0), to=at(300), label="none")
    site.model()
    assert site.stored.summary(site.now)["learned"]["normal"] == 0


def test_a_label_on_a_raw_input_or_a_load_passes_to_what_rests_on_it(bench):
    for sensor in ("digits", "level"):
        site = bench(raw_dam())
        feed(site, raws(0, 200))
        site.command("label", from_=at(0), to=at(200), label="none", sensor=sensor)
        site.model()
        site.send(raw(200, None))
        assert site.stored.view(site.now)["unjudged"].keys() == {"pressure", "wet"}
