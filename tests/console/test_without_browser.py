"""The console's rules and odd states, through Flask's own client."""

import gzip
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

from streamnb.config import MqttConfig, SensorConfig, parse_config
from streamnb.console import Address
from streamnb.console.app import create_app
from streamnb.console.doubts import doubt
from streamnb.console.holdbacks import find_holdbacks
from streamnb.errors import StreamnbError
from streamnb.readings.block import Why
from streamnb.readings.units import HOUR
from streamnb.reports import Attendance
from streamnb.reports.attendance import Streak
from streamnb.service import Login, LoginError, check_login, local_user
from streamnb.station.modelling import Modelling
from streamnb.store import FILE
from tests.pages import Page
from tests.servers import Client
from tests.stations import START, at, reading, readings, station_config, with_sensors
from tests.store.stores.make import CONFIG, rows

PATHS = "", "station", "sensor", "review", "alarms", "readings", "correct", "changes", "report"


def client_of(config):
    app = create_app(config, Address("127.0.0.1", 0))
    app.testing = True
    return app.test_client()


def post(client, path, **fields):
    token = re.search('csrf_token" value="(.*?)"', client.get("/sign-in").text)[1]
    answer = client.post(path, data=fields | {"csrf_token": token}, follow_redirects=True)
    return Page(answer.text).text


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"host": "0.0.0.0"}, "to serve other machines"),
        ({"behind_proxy": True}, "to serve other machines"),
        ({"host": "::", "url": "https://dam.example"}, "in the clear"),
        ({"url": "http://dam.example", "behind_proxy": True}, "needs https"),
        ({"url": "https://dam.example/console", "behind_proxy": True}, "no path"),
        ({"certificate": "a.pem"}, "go together"),
    ],
)
def test_an_unsafe_address_is_refused(options, refusal):
    with pytest.raises(StreamnbError, match=refusal):
        Address(**{"host": "127.0.0.1", "port": 0} | options)


def test_a_broker_that_takes_any_password_signs_nobody_in(broker):
    with Client(broker.port) as client:
        client.send("streamnb/status", {}, retain=True).wait_for_publish()
    with pytest.raises(LoginError, match="takes any password"):
        check_login(MqttConfig(port=broker.port), Login("ann", "anything"), 5)


def test_every_page_of_every_kind_of_sensor_is_drawn_from_nothing_on(bench, tmp_path):
    nothing = client_of(
        parse_config('{"stations": {"dam": {"sensors": {"a": {}}}}}', tmp_path / "c")
    )
    assert "No station yet" in nothing.get("/").text
    site = bench(CONFIG)
    client = client_of(site.config)
    lone, odd = rows(0, 1, None), [{"time": at(300), "level": -9999}, {"time": at(1e6), "pump": 1}]
    for more in ([], lone, rows(1, 200) + rows(200, 210, None, 9) + odd):
        if more:
            site.send(more)
        for path in PATHS:
            for sensor in site.stored.config.names if path in ("sensor", "correct") else ["pump"]:
                answer = client.get(f"/{path}?sensor={sensor}")
                assert answer.status_code == 200
                assert not re.search(r"\b(nan|inf|None)\b(?! of)", Page(answer.text).text), path
        assert client.get("/report.html").status_code == (200 if more else 404)


def test_a_store_of_the_first_format_is_shown_as_it_is(tmp_path):
    stored = Path(__file__).parents[1] / "store/stores/format1.db.gz"
    (tmp_path / FILE).write_bytes(gzip.decompress(stored.read_bytes()))
    client = client_of(parse_config(json.dumps(CONFIG | {"state_dir": "."}), tmp_path / "c"))
    assert all(client.get(f"/{path}?sensor=pressure").status_code == 200 for path in PATHS)
    assert "acknowledged by duty" in Page(client.get("/report.html").text).text


def test_the_alarm_of_a_sensor_that_is_removed_ends_in_the_history(bench):
    site = bench(with_sensors(level={"limits": {"high": 1}}, spare={"limits": {"high": 1}}))
    site.send(reading(0) | {"spare": 2})
    site.open(with_sensors(level={"limits": {"high": 1}}))
    assert client_of(site.config).get("/alarms").text.count("still active") == 1


@pytest.mark.parametrize(
    ("query", "status", "said"),
    [
        ("sensor=presure", 404, "did you mean 'pressure'"),
        ("sensor=level&station=weir", 404, "no station 'weir'"),
        ("sensor=level&from=soon", 400, "'soon' is not a time"),
        ("sensor=level&from=2021-01-01&to=2020-01-01", 400, "must be before"),
        ("sensor=level&from=1900-01-01&to=2149-12-31", 200, "1 values"),
        ("sensor=level&from=2001-01-01&to=2002-01-01", 200, "no value in this period"),
    ],
)
def test_an_odd_address_gets_a_clear_answer(bench, query, status, said):
    site = bench()
    site.send(reading(0))
    answer = client_of(site.config).get(f"/sensor?{query}")
    assert answer.status_code == status
    assert said in Page(answer.text).text


def test_with_no_accounts_a_stopped_store_is_changed_as_the_command_line_would(bench):
    site = bench(CONFIG)
    site.send(rows(0, 10))
    site.stack.close()
    client, typed = client_of(site.config), {"value:pump": "off", "value:note": "dry"}
    said = post(client, "/readings", time=at(10), back="/changes", **typed)
    assert "The service is not running" in said
    assert f"{local_user()} Entered the reading of 2020-09-13 22:26" in said
    assert "entered for that time before" in post(client, "/readings", time=at(10), **typed)
    assert "time: is in the future" in post(client, "/readings", time="2149-01-01", **typed)


def test_a_review_cannot_leap_over_readings_and_is_wary_of_what_was_not_judged(bench):
    site = bench()
    site.send(readings(0, 50, None))
    client = client_of(site.config)
    assert "Approve as normal" not in client.get(f"/review?from={at(10)}").text
    text = Page(client.get(f"/review?from={at(0)}&to={at(10)}").text).text
    assert "Approve as normal" in text
    assert "pressure mostly not judged" in text


def test_a_trend_is_drawn_reported_and_left_out_for_its_sensor(bench, monkeypatch):
    judge = Modelling.process

    def with_a_trend(self, block, timing):
        """In `pressure`: 1 kPa every 100 hours, and a warning from 2 kPa."""
        judgement = judge(self, block, timing)
        change = np.outer((block.time - START) / HOUR / 100, [np.nan, 1, np.nan])
        why = judgement.why | (change >= 2) * np.uint16(Why.TREND)
        return judgement._replace(why=why, change=change, rate=change * 0 + 87.7)

    monkeypatch.setattr(Modelling, "process", with_a_trend)
    site = bench()
    site.send(readings(0, 190))
    site.send(readings(190, 251, None))
    client = client_of(site.config)
    text = Page(client.get("/sensor?sensor=pressure").text).text
    assert "Irreversible change, kPa" in text
    assert re.search(r"changed by \+2\S* kPa, at \+87.7 a year", Page(client.get("/").text).text)
    assert "+0 to +2.5 kPa trend" in Page(client.get("/report.html").text).text
    assert '<option value="sensor" selected>' in client.get("/review").text


def test_with_no_model_a_value_is_held_against_its_past():
    sensor, past = SensorConfig(), np.array([384.1, 384.9, 385.3])
    assert doubt(sensor, 385.6, math.nan, math.nan, past) is None
    assert "far from its earlier values" in doubt(sensor, 3841.2, math.nan, math.nan, past)


def test_trends_and_alarms_are_held_back_but_not_a_passing_deviation():
    streaks = [
        Streak("pressure", "deviation", 10, 10, range(10, 11)),
        Streak("pressure", "deviation", 20, 24, range(20, 25)),
        Streak("temperature", "trend", 40, 80, range(40, 81)),
        Streak("pressure", "deviation", 99, 99, range(99, 100)),
    ]
    counts = dict.fromkeys(station_config().names, 100)
    attendance = Attendance(None, None, streaks, counts, alarm_on=[(0, 1), (22, 27)])
    found = find_holdbacks(station_config(), attendance, [], range(100))
    assert [(x.sensor, x.start, x.stop, x.default) for x in found] == [
        ("", 0, 2, "all"),
        ("pressure", 20, 28, "all"),
        ("temperature", 40, 81, "sensor"),
        ("pressure", 99, 100, "all"),
    ]
