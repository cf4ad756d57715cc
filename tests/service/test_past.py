"""Work on the past goes in steps, delays no alarm, and changes only what it names."""

import json
import math
import signal
import threading

import pytest
from click.testing import CliRunner

from streamnb.cli import main
from streamnb.config import parse_config
from streamnb.readings.block import UNLABELLED
from streamnb.readings.times import format_time
from streamnb.readings.units import HOUR, MINUTE
from streamnb.station import Station
from streamnb.store import advance
from streamnb.store.learning import Twin
from tests.bench import feed
from tests.console.test_without_browser import client_of as console_of
from tests.console.test_without_browser import post
from tests.servers import Service, wait_for
from tests.service.running import IN, OUT, client_of
from tests.stations import DAM, SENSORS, START, at, reading, readings, with_sensors, write_csv
from tests.store.records import put, sensors_of, simulated

WEIR = {"weir": {"sensors": {"flow": {"limits": {"high": 10}}}}}
TWO = {"stations": DAM["stations"] | WEIR}


def breach(site):
    return site.send({"time": at(0), "flow": 99}, station="weir")["alarm"][-1]["alarm"]


def test_a_limit_alarms_however_long_a_refit_of_the_twin_takes(bench, monkeypatch):
    site, began, go_on, learn = bench(TWO), threading.Event(), threading.Event(), Twin._learn
    feed(site, readings(0, 300))

    def slow(*arguments):
        began.set()
        go_on.wait(60)
        return learn(*arguments)

    monkeypatch.setattr(Twin, "_learn", slow)
    site.impatient()
    assert site.command("correct", sensor="pressure", time=at(299), value=160)["ok"]
    while not began.is_set():
        site.step(-1)
    assert breach(site)
    assert site.send(reading(300, None, fault=9))["verdicts"][0]["status"] == "alert"
    assert site.step(-1) and site.stored.relearning.owed
    go_on.set()
    site.finish()
    assert not site.stored.relearning.owed


def test_a_long_approval_lets_alarms_by_and_outlasts_a_kill(bench):
    site = bench({"stations": {"dam": {"sensors": sensors_of()}} | WEIR})
    put(site, simulated(0, 40_000, label=UNLABELLED), size=10_000)
    minute = [format_time(START + n * MINUTE) for n in range(0, 40_001, 4)]
    spans = [{"from": minute[n], "to": minute[n + 1], "sensor": "p0"} for n in range(0, 10_000, 2)]
    approval = {"command": "approve", "from": minute[0], "to": minute[-1], "except": spans, "id": 1}
    site.impatient()
    assert not site.send(approval, topic="commands")["answers"]
    site.step()
    assert breach(site)
    assert site.send({"command": "ack"}, topic="commands", station="weir")["answers"][0]["ok"]
    assert not site.stored.archive.amendments.given()
    site.open()
    assert not site.send(approval, topic="commands", redelivered=True)["answers"]
    site.finish(learning=False)
    (answer,) = site.published()["answers"]
    assert answer["message"] == "40000 readings approved as normal; spans left out: 5000"
    assert len(site.stored.archive.amendments.given()) == 5001


def test_an_import_that_is_cut_short_goes_on_and_is_answered_as_one(bench):
    site, right = bench(TWO), bench(TWO)
    site.impatient()
    site.send({"command": "import", "readings": readings(0, 300)}, topic="commands")
    site.step()
    assert 0 < site.stored.seq < 300
    assert breach(site)
    site.open()
    site.finish()
    answer = right.command("import", readings=readings(0, 300))
    assert site.published()["answers"] == [answer]
    assert site.model() == right.model()
    detail = json.loads(site.store.value("SELECT detail FROM audit WHERE event = 'import'"))
    assert detail == {"from": at(0), "to": at(299), "seq": 0, "readings": 300}


def test_a_reset_keeps_the_readings_and_alarms_that_come_while_it_is_made(bench):
    site = bench(with_sensors(level={"limits": {"high": 420}}))
    feed(site, readings(0, 300))
    site.impatient()
    site.send({"command": "reset", "sensor": "pressure", "from": at(200)}, topic="commands")
    site.step()
    site.send(reading(300, None) | {"level": 421})
    site.command("ack")
    while not site.published()["answers"]:
        site.step()
    (alarm,) = site.stored.view(site.now)["alarms"]
    assert (alarm["cause"], alarm["acknowledged_by"]) == ("above_limit", "duty")
    assert site.stored.summary(site.now)["sensors"]["level"]["value"] == 421


@pytest.mark.parametrize("meanwhile", ["readings", "a correction", "a reset"])
def test_a_config_that_was_prepared_takes_in_what_happened_meanwhile(bench, meanwhile):
    old = with_sensors(temperature={}, level={"limits": {"high": 420}})
    sensors = {"flow": {}} | SENSORS | {"level": {"unit": "m", "limits": {"high": 419}}}
    found = []
    for prepared in (False, True):
        site = bench(old)
        feed(site, readings(0, 300))
        new = parse_config(json.dumps({"stations": {"dam": {"sensors": sensors}}}))
        advance(site.registry.prepare(new) if prepared else iter(()), math.inf)
        site.send([*readings(300, 340), reading(340, None) | {"level": 421}])
        site.command("ack")
        if meanwhile == "a correction":
            site.command("correct", sensor="pressure", time=at(299), value=160)
        if meanwhile == "a reset":
            site.command("reset", sensor="pressure", from_=at(200))
        site.finish()
        site.configure(new)
        summary = site.stored.summary(site.now)
        assert summary["sensors"]["temperature"]["time"] == START + 340 * HOUR
        assert [alarm["acknowledged_by"] for alarm in summary["alarms"]] == ["duty"]
        found.append((summary["status"], summary["learned"], summary["alarms"], site.model()))
    assert found[1] == found[0]


def test_a_reload_that_was_given_up_leaves_the_next_nothing_to_run_again(bench, monkeypatch):
    site = bench(with_sensors(level={"limits": {"high": 420}}))
    new = parse_config(json.dumps(with_sensors(level={"limits": {"high": 419}})))
    advance(site.registry.prepare(new), math.inf)
    feed(site, readings(0, 300))
    advance(site.registry.prepare(new), math.inf)
    site.send(reading(300, None) | {"level": 419.5})
    rows, process = [], Station.process

    def counted(station, block, *rest):
        rows.append(len(block.time))
        return process(station, block, *rest)

    monkeypatch.setattr(Station, "process", counted)
    site.configure(new)
    assert rows == [1]
    assert not site.stored.alarms.active()  # the old limit judged that reading


def test_an_answer_that_the_broker_loses_is_found_in_the_store(tmp_path, broker):
    with Service(tmp_path, broker, DAM) as service, client_of(broker) as client:
        client.send(IN, readings(0, 50, None))
        client.wait(OUT)
        client.paho.subscribe("streamnb/dam/labels", 1)
        service.process.send_signal(signal.SIGSTOP)
        span, results = ("--from", at(0), "--to", at(50), "--label", "normal"), []
        asking = threading.Thread(
            target=lambda: results.append(service.cli("label", *span, "--timeout", "60s"))
        )
        asking.start()
        client.wait("streamnb/dam/labels")
        broker.stop()
        broker.start()
        service.process.send_signal(signal.SIGCONT)
        asking.join()
        assert results[0].stdout == "dam: 50 readings labelled normal, of which 50 changed\n"
        wait_for(lambda: service.status()["dam"]["learned"]["normal"] == 50)


def test_a_console_with_an_old_config_changes_only_what_it_is_asked(bench):
    site = bench(with_sensors(level={"limits": {"high": 420}}))
    console = console_of(site.config)
    site.open(TWO)
    assert breach(site)
    site.stack.close()
    assert "shelved level" in post(
        console, "/command", station="dam", command="shelve", sensor="level"
    )
    site.open()
    assert site.registry["weir"].alarms.active() == [("flow", "above_limit")]
    events = [event for (event,) in site.store.db.execute("SELECT event FROM audit")]
    assert events == ["reconfigured", "added", "alarm_raised", "shelved"]


def test_a_station_that_is_removed_leaves_a_running_console(bench):
    site = bench(TWO)
    console = console_of(site.config)
    assert breach(site)
    assert "weir" in console.get("/").text
    site.open(DAM)
    assert "weir" not in console.get("/").text


def run(file, command, *arguments):
    return CliRunner().invoke(main, [command, str(file), *map(str, arguments)])


def test_no_command_applies_a_config_and_train_only_to_its_own_station(bench, tmp_path):
    site = bench(TWO)
    assert breach(site)
    site.stack.close()
    changed = with_sensors(level={"unit": "m", "limits": {"high": 400}})
    (file := site.folder / "config.yaml").write_text(json.dumps(changed))
    result = run(file, "import", write_csv(tmp_path / "a.csv", readings(0, 1)))
    assert "in alarm" not in result.output
    assert "only `run` or `train` applies that" in result.output
    assert (
        "alarm on level" in run(file, "train", write_csv(tmp_path / "b.csv", readings(1, 2))).output
    )
    site.open()
    assert site.registry["weir"].alarms.active() == [("flow", "above_limit")]
    assert not site.store.value("SELECT count(*) FROM audit WHERE event = 'removed'")


def test_an_import_of_one_new_row_among_repeats_is_undone(bench):
    site = bench()
    feed(site, readings(0, 9))
    assert "1 reading taken" in site.command("import", readings=readings(0, 10))["message"]
    assert site.command("undo", entry=site.store.last_entry)["ok"]
    site.model()
    assert site.stored.station.detector.learned == (9, 0)


@pytest.mark.parametrize("formula", [None, "2 * raw"])
def test_readings_resent_with_fewer_decimals_teach_nothing(bench, formula):
    sensors = {"pressure": SENSORS["pressure"] | {"formula": formula}, "raw": {}} if formula else {}
    site, name = bench(with_sensors(**sensors)), "raw" if formula else "pressure"
    rows = [row | {"pressure": None, name: row["pressure"]} for row in readings(0, 200)]
    feed(site, rows)
    feed(site, [row | {name: round(row[name], 1)} for row in rows])
    assert site.stored.seq > 390
    assert site.stored.station.detector.learned == (200, 0)
    for label in ("none", "normal"):
        site.command("label", from_=at(0), to=at(200), label=label)
    site.model()
    assert site.stored.station.detector.learned == (200, 0)


def test_a_value_in_place_of_one_that_was_withdrawn_is_no_conflict_and_teaches(bench):
    site = bench()
    site.send({"time": at(0), "temperature": 100, "label": "normal"})
    site.command("correct", sensor="temperature", time=at(0), withdraw=True)
    (verdict,) = site.send({"time": at(0), "temperature": 10, "label": "normal"})["verdicts"]
    assert "conflict" not in verdict
    assert site.stored.station.detector.learned == (1, 0)
