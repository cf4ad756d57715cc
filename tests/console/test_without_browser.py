"""The console's rules and odd states, through Flask's own client."""

import gzip
import json
import math
import re
import weakref
from pathlib import Path

import numpy as np
import pytest

from streamnb.config import MqttConfig, SensorConfig, parse_config
from streamnb.console import Address
from streamnb.console.accounts import Accounts
from streamnb.console.app import create_app
from streamnb.console.doubts import doubt
from streamnb.console.holdbacks import find_holdbacks
from streamnb.demo import simulate
from streamnb.demo.dam import Fault
from streamnb.errors import StreamnbError
from streamnb.readings.times import EARLIEST, LATEST, format_times
from streamnb.readings.units import DAY
from streamnb.reports import Attendance, report_station
from streamnb.reports.attendance import Streak
from streamnb.service import Login, LoginError, check_login, local_user
from streamnb.store import FILE
from tests.pages import Page
from tests.servers import Client, wait_for
from tests.stations import at, reading, readings, station_config, with_sensors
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


def test_a_creep_that_the_detector_finds_is_shown_reported_and_left_out_for_its_sensor(bench):
    creep = Fault("seepage_pressure", 1200, 500, 15, creep=True)  # 9 kPa, at 6.6 a year
    dam = simulate(1700, step=DAY, responses=1, faults=[creep])
    site = bench({"stations": {"dam": {"sensors": dam.settings["sensors"]}}})
    sent = [
        dict(zip(dam.config.names, values, strict=True), time=time)
        for time, values in zip(
            format_times(dam.block.time), dam.block.values.tolist(), strict=True
        )
    ]
    site.send([row | {"label": "normal"} for row in sent[:1000]])
    site.stored.save()  # so the trend begins after the last snapshot
    site.send([row | {"label": "normal"} for row in sent[1000:-30]] + sent[-30:])
    now = site.stored.summary(0)["sensors"]["seepage_pressure"]
    assert 4 < now["change"] < 9
    assert 4 < now["rate"] < 9
    change, rate = (f"{now[key]:+.3g}" for key in ("change", "rate"))
    step, least = (f"{now[key]:.3g}" for key in ("smallest_step", "smallest_creep"))

    client = client_of(site.config)
    paths = "/", "/sensor?sensor=seepage_pressure", "/review", "/report.html"
    overview, sensor, review, download = (Page(client.get(path).text) for path in paths)
    assert "Warning: seepage_pressure , slow trend" in overview.text
    assert f"changed by {change} kPa, at {rate} kPa a year" in overview.text
    assert f"would catch {step} kPa Smallest steady creep" in sensor.text
    assert f"would catch {least} kPa a year" in sensor.text
    assert "seepage_pressure had a trend" in review.text
    assert '<option value="sensor" selected>' in review.html
    report = Page(report_station(site.config, "dam", EARLIEST, LATEST))
    for page in (download, report):
        assert f"to {change} kPa trend" in page.text
        assert f"{step} {least} trend of {change}, at {rate} a year" in page.text
    for page in (sensor, review, report):
        assert "Irreversible change, kPa" in page.text
        assert "its trend" in page.text


def test_a_password_is_let_go_on_time_with_no_further_request(bench, monkeypatch):
    monkeypatch.setattr("streamnb.console.accounts.check_login", lambda *_: None)
    monkeypatch.setattr("streamnb.console.accounts._SIGNED_IN_FOR", 0.01)
    accounts, login = Accounts(bench().config, public=True), Login("ann", "secret")
    token, held = accounts.sign_in(login, None), weakref.ref(login)
    del login
    wait_for(lambda: held() is None)
    assert accounts.login_of(token) is None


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
    attendance = Attendance(None, None, streaks, counts, alarm_on=[(0, 1), (22, 27)], thinned=[])
    found = find_holdbacks(station_config(), attendance, [], range(100))
    assert [(x.sensor, x.start, x.stop, x.default) for x in found] == [
        ("", 0, 2, "all"),
        ("pressure", 20, 28, "all"),
        ("temperature", 40, 81, "sensor"),
        ("pressure", 99, 100, "all"),
    ]
