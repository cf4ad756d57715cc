"""Every format that was ever released opens whole."""

import gzip
import json
import re
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from streamnb.config import parse_config
from streamnb.detector import Detector
from streamnb.store import FILE, StoredStation, back_up, open_store, read_status
from streamnb.store.database import FORMAT
from streamnb.store.packing import pack, unpack
from tests.bench import feed
from tests.servers import Service, wait_for
from tests.service.running import ALARM, IN, client_of
from tests.stations import DAM, at, reading, readings, with_sensors
from tests.store.stores.make import CONFIG, rows

LIMITED = with_sensors(level={"unit": "m", "limits": {"high": 420}})
GIVEN = ("stations", "layouts", "readings", "labels", "outbox", "audit", "answers")
"""The tables of what users gave or were told."""


def unpack_store(name, folder):
    """`format1-trimmed` has 300 normal readings of `dam`, of which retention has dropped some,
    then three past the snapshot that raise an alarm; and a second station, `weir`.
    """
    stored = Path(__file__).with_name("stores") / f"{name}.db.gz"
    folder.mkdir(exist_ok=True)
    (folder / FILE).write_bytes(gzip.decompress(stored.read_bytes()))
    return {"state_dir": str(folder)}


def contents(file):
    with closing(sqlite3.connect(file)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        found = {table: db.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables}
        return found | {"format": db.execute("PRAGMA user_version").fetchone()[0]}


def upgrade(folder, first="pass", **popen):
    """In a process of its own, which does `first`."""
    code = (
        "import os, pathlib, sys; from streamnb.store import migrations\n"
        f"{first}\n"
        "with migrations.open_store(pathlib.Path(sys.argv[1]), write=True): pass"
    )
    line = [sys.executable, "-c", code, folder]
    return subprocess.run(line, capture_output=True, text=True, check=False, **popen)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_released_store_opens_and_carries_on(bench, tmp_path, version):
    site = bench(CONFIG | unpack_store(f"format{version}", tmp_path))
    site.model()

    assert site.unsent["verdicts"][0]["time"] == at(308)
    assert site.stored.station.detector.learned == (285, 15)
    view = site.stored.station.alarms.view()
    assert (view["alarm"], view["unacknowledged"]) == (True, 0)
    assert view["shelves"][0]["sensor"] == "temperature"
    records = site.stored.archive.read(0, 309)
    assert records.block.values[150, 1] == rows(150, 151, fault=9)[0]["pressure"]
    assert records.extras[150] == {"trips": {"surge": 1}, "note": "wet 裂缝"}
    assert site.store.value("SELECT who FROM audit WHERE event = 'label'") == "duty"

    assert site.store.value("PRAGMA user_version") == FORMAT
    again = rows(0, 150) + rows(150, 165, fault=9) + rows(165, 300) + rows(300, 308, fault=9)
    assert site.send(again)["verdicts"] == []
    site.open()
    backlog = [row | {"time": at(hour + 0.5)} for hour, row in enumerate(rows(0, 9, None))]
    assert site.send(backlog)["verdicts"][0][-1].items() >= {"late": True, "alarm": True}.items()
    (verdicts,) = site.send(rows(309, 319, None) + rows(319, 320, None, 9))["verdicts"]
    assert [verdict["status"] for verdict in verdicts[-2:]] == ["normal", "alert"]
    assert not verdicts[-1]["alarm"]
    assert site.command("label", from_=at(200), to=at(300), label="none")["ok"]
    site.model()
    assert site.stored.station.detector.learned == (185, 15)


@pytest.mark.parametrize("name", ["format1", "format1-trimmed", "format2"])
def test_all_that_was_given_or_told_comes_over_unchanged(tmp_path, name):
    unpack_store(name, tmp_path)
    before = contents(tmp_path / FILE)
    assert upgrade(tmp_path).returncode == 0
    after = contents(tmp_path / FILE)
    assert (after["audit"].pop()[3], after["format"]) == ("upgraded", FORMAT)
    for table in GIVEN:  # it may have gained columns
        pairs = zip(before[table], after[table], strict=True)
        assert all(new[: len(old)] == old for old, new in pairs)


def test_an_upgrade_from_format_2_keeps_the_model_and_packing_keeps_every_bit(bench, tmp_path):
    site = bench(CONFIG | unpack_store("format2", tmp_path))
    assert not site.registry.relearning
    assert site.stored.station.detector.learned == (285, 15)
    before = site.stored.archive.read(0, 309)
    site.finish()
    assert all(chunk.size for chunk in site.stored.archive.chunks("TRUE"))
    after = site.stored.archive.read(0, 309)
    assert after.head.tobytes() == before.head.tobytes()
    np.testing.assert_equal(after.body.tolist(), before.body.tolist())
    assert after.extras.tolist() == before.extras.tolist()


def test_a_stored_formula_with_a_comment_still_opens(tmp_path):
    config = parse_config(json.dumps(CONFIG | unpack_store("format2", tmp_path)))
    with closing(sqlite3.connect(tmp_path / FILE)) as db, db:
        snapshot = unpack(db.execute("SELECT state FROM snapshots").fetchone()[0])
        stored = json.loads(snapshot["config"])
        stored["sensors"]["#2"] = {}
        stored["sensors"]["head"] = {"formula": "level - `#2` # in metres + 5"}
        db.execute(
            "UPDATE snapshots SET state = ?", [pack(snapshot | {"config": json.dumps(stored)})]
        )
    with open_store(config.state_dir, write=False) as store:
        sensors = StoredStation(store, "dam", config.store).config.sensors
    assert sensors["head"].formula == "level - `#2` "


def test_the_new_model_is_the_one_that_the_stored_readings_give(bench, tmp_path):
    site, right = bench(CONFIG | unpack_store("format1", tmp_path)), bench(CONFIG)
    right.send(rows(0, 150) + rows(150, 165, "alert", 9) + rows(165, 300) + rows(300, 308, None, 9))
    right.send({"time": at(308)})
    assert site.model() == right.model()
    assert not list(tmp_path.glob("format*"))


def test_limits_alarm_and_alarms_hold_until_the_model_is_learned_again(bench, tmp_path):
    site = bench(LIMITED | unpack_store("format1-trimmed", tmp_path))
    for start in (303, 333):
        assert site.stored.alarms.active() == [("pressure", "deviation")]
        (verdicts,) = site.send(readings(start, start + 30))["verdicts"]
        assert {(v["status"], v["alarm"]) for v in verdicts} == {("unknown", True)}
        site.open()
    assert site.send(reading(363, None) | {"level": 421})["verdicts"][0]["status"] == "alert"
    site.model()
    (verdicts,) = site.send(readings(364, 400))["verdicts"]
    assert (verdicts[-1]["status"], verdicts[-1]["alarm"]) == ("normal", False)


def test_a_model_that_dropped_readings_taught_is_kept_in_a_copy(bench, tmp_path, caplog):
    config = LIMITED | unpack_store("format1-trimmed", tmp_path)
    before = contents(tmp_path / FILE)
    site, copy = bench(config), tmp_path / "format1-model1.db"
    assert contents(copy) == before
    assert f"kept as {copy}" in caplog.text
    detail = site.store.value("SELECT detail FROM audit WHERE event = 'upgraded'")
    assert json.loads(detail)["old_file"] == copy.name


def test_a_station_that_is_put_back_after_the_upgrade_is_learned_then(bench, tmp_path):
    folder = unpack_store("format1-trimmed", tmp_path)
    site = bench(LIMITED | folder)
    site.open({"stations": {"weir": {"sensors": {"flow": {}}}}} | folder)
    site.finish()
    assert site.registry["weir"].summary(site.now)["learned"] == {"normal": 30, "alert": 0}


def test_a_removed_station_with_no_model_can_still_be_thinned(bench, monkeypatch):
    weir = {"stations": {"weir": {"sensors": {"flow": {}}}}, "store": {"max_size": "1MB"}}
    site = bench(DAM | {"store": {"max_size": "3MB"}})
    feed(site, readings(0, 24_000))
    assert site.registry.used_bytes > 1_000_000
    monkeypatch.setattr(Detector, "VERSION", Detector.VERSION + 1)
    site.open(weir)
    site.finish()
    assert site.registry.used_bytes < 1_000_000
    site.open(DAM)
    site.model()
    stored = site.stored.archive.read(0, 24_000).head
    assert site.stored.summary(site.now)["learned"]["normal"] == len(stored) > 12_000


def test_a_new_model_is_learned_with_its_progress_shown(bench, monkeypatch):
    site = bench()
    feed(site, readings(0, 4000))
    before = site.model()
    monkeypatch.setattr(Detector, "VERSION", Detector.VERSION + 1)
    monkeypatch.setattr("streamnb.store.registry._STORE_PROGRESS_EVERY", 0)
    monkeypatch.setattr("streamnb.store.registry._TELL_PROGRESS_EVERY", 0)
    site.open()
    while site.step():
        pass
    shares = [int(re.fullmatch(r"dam: learning again, (\d+)% done", x)[1]) for x in site.told]
    assert shares == sorted(shares)
    assert len({*shares}) > 3
    assert site.model() == before


@pytest.mark.parametrize(
    "where", ["migrations.Store.audit", "migrations.drop_models", "pathlib.Path.replace"]
)
def test_a_kill_during_the_upgrade_leaves_the_old_store(tmp_path, where):
    unpack_store("format1-trimmed", tmp_path)
    before = contents(tmp_path / FILE)
    assert upgrade(tmp_path, f"{where} = lambda *_: os.kill(os.getpid(), 9)").returncode == -9
    assert contents(tmp_path / FILE) == before
    assert upgrade(tmp_path).returncode == 0
    assert contents(tmp_path / FILE)["format"] == FORMAT
    assert [file.name for file in tmp_path.glob("format*")] == ["format1-model1.db"]


@pytest.mark.parametrize("name", ["format1", "format1-trimmed"])
def test_a_full_disk_during_the_upgrade_leaves_the_old_store(tmp_path, name):
    unpack_store(name, tmp_path)
    before = contents(tmp_path / FILE)

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (33_000, 33_000))

    assert "check free space" in upgrade(tmp_path, preexec_fn=no_room).stderr
    assert contents(tmp_path / FILE) == before
    assert not list(tmp_path.glob("format*"))


def test_looking_at_an_old_store_or_backing_it_up_leaves_its_format(tmp_path):
    config = parse_config(json.dumps(LIMITED | unpack_store("format1-trimmed", tmp_path)))
    before = contents(tmp_path / FILE)
    dam = read_status(config)["stations"]["dam"]
    assert (dam["alarm"], dam["readings"], dam["relearning"]) == (True, 303, True)
    back_up(config, tmp_path / "backup.db")
    assert contents(tmp_path / FILE) == contents(tmp_path / "backup.db") == before


def test_the_service_upgrades_a_store_and_catches_up_by_itself(tmp_path, broker):
    unpack_store("format1", tmp_path / "state")
    with client_of(broker) as client, Service(tmp_path, broker, CONFIG) as service:
        client.send(IN, rows(309, 310, None)[0] | {"turbidity": 60})
        wait_for(lambda: "above_limit" in str(client.bodies(ALARM)))
        wait_for(lambda: service.metric("streamnb_learned_readings", label="normal") == 285)
        assert "limits alone judge" in service.log
