"""What corrections, resets and changes of config do to alarms, and what the record then says."""

import pytest

from streamnb.readings.times import EARLIEST, LATEST, format_time
from streamnb.readings.units import DAY
from streamnb.reports import report_station
from streamnb.store import Trail
from tests.pages import Page
from tests.stations import START, readings, with_sensors

DIRECT = {"p": {"limits": {"high": 390}}}
DERIVED = {"p": {}, "head": {"formula": "p + 0", "limits": {"high": 390}}}


def week(number):
    return format_time(START + round(number * 7 * DAY))


def weekly(bench, sensors=DIRECT, **others):
    site = bench({"stations": {"dam": {"sensors": sensors}}})
    site.send([{"time": week(n), "p": others.get(f"week{n}", 384 + n / 10)} for n in range(10)])
    return site


def correct(site, number, value):
    assert site.command("correct", sensor="p", time=week(number), value=value)["ok"]
    site.finish()


def episodes(site):
    (trail := Trail("dam")).catch_up(site.store)
    return [
        (format_time(x.since), x.ended and format_time(x.ended), x.corrected)
        for x in trail.episodes
    ]


@pytest.mark.parametrize("sensors", [DIRECT, DERIVED])
def test_an_older_value_corrected_past_a_limit_leaves_one_alarm_to_acknowledge(bench, sensors):
    site = weekly(bench, sensors)
    correct(site, 5, 394.5)
    site.open()
    (alarm,) = site.stored.alarms.view()["alarms"]
    assert (alarm["value"], alarm["acknowledged_by"]) == (394.5, None)
    assert episodes(site) == [(week(5), week(8), False)]
    assert site.command("ack", alarms=[alarm["id"]])["ok"]
    correct(site, 4, 384)
    correct(site, 5, 395)
    assert not list(site.stored.alarms)


def test_a_correction_is_held_to_a_rate_limit(bench):
    site = weekly(bench, {"p": {"limits": {"rise": 2, "per": "7d"}}})
    correct(site, 3, 388)
    assert list(site.stored.alarms) == [("p", "rate_of_change")]


def test_no_correction_brings_back_the_alarm_of_a_replaced_instrument(bench):
    site = weekly(bench, week9=999)
    site.command("ack")
    site.command("reset", sensor="p")
    site.open()
    correct(site, 0, 384.05)
    assert not list(site.stored.alarms)


@pytest.mark.parametrize("sensors", [DIRECT, DERIVED])
@pytest.mark.parametrize("later", [0, 3], ids=["still active", "ended since"])
def test_a_back_dated_typo_that_is_corrected_leaves_an_alarm_of_no_duration(bench, sensors, later):
    site = weekly(bench, sensors)
    site.send({"time": week(1.5), "p": 3841})
    for number in range(10, 10 + later):
        site.send({"time": week(number), "p": 385})
    correct(site, 1.5, 384.1)
    assert episodes(site) == [(week(1.5), week(1.5), True)]
    assert not site.stored.alarms.active()
    text = Page(report_station(site.config, "dam", EARLIEST, LATEST)).text
    assert "Raised by a value since corrected" in text


@pytest.mark.parametrize("later", [0, 3], ids=["still active", "ended since"])
def test_a_real_breach_under_the_alarm_of_a_typo_stays_on_record(bench, later):
    site = weekly(bench)
    site.send({"time": week(1.5), "p": 3841}, {"time": week(10), "p": 391})
    for number in range(11, 11 + later):
        site.send({"time": week(number), "p": 385})
    correct(site, 1.5, 384.1)
    typo, real = (week(1.5), week(1.5), True), (week(10), None, False)
    assert episodes(site) == ([(week(1.5), week(13), True)] if later else [typo, real])


def test_the_alarm_of_a_sensor_that_comes_to_feed_a_formula_ends_and_is_audited(bench):
    site = bench()
    site.send(readings(0, 300) + [x | {"temperature": 30} for x in readings(300, 305, None)])
    assert site.stored.alarms.active() == [("temperature", "deviation")]
    site.open(with_sensors(kelvin={"formula": "temperature + 273"}))
    assert not site.stored.alarms.active()
    events = [event for (event,) in site.store.db.execute("SELECT event FROM audit")]
    assert events == ["alarm_raised", "alarm_cleared", "reconfigured"]


def test_a_removed_sensors_alarm_is_acknowledged_by_its_id_alone(bench):
    site = weekly(bench, DIRECT | {"q": DIRECT["p"]}, week9=999)
    site.send({"time": week(10), "q": 999})
    site.open({"stations": {"dam": {"sensors": {"q": DIRECT["p"]}}}})
    assert site.command("ack", alarms=[1])["message"] == "acknowledged p (above_limit)"
    assert site.stored.alarms.view()["unacknowledged"] == 1
    for ids in ([1], [], ["2"], 2):
        assert not site.command("ack", alarms=ids)["ok"]
