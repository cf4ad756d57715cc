import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from streamnb.errors import StreamnbError
from streamnb.store.database import FORMAT
from streamnb.store.packing import pack, unpack
from tests.servers import Client, Service, wait_for
from tests.service.running import IN, OUT, client_of
from tests.stations import DAM, at, reading, readings


def newer(file):
    with closing(sqlite3.connect(file)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")


def flipped(file):
    with closing(sqlite3.connect(file)) as db, db:
        (state,) = db.execute("SELECT state FROM stations").fetchone()
        db.execute("UPDATE stations SET state = ?", [state[:-9] + b"?" + state[-8:]])


def faded(file):
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("UPDATE checkpoint_parts SET data = zeroblob(9) WHERE of_model")


def rotten(file):
    with closing(sqlite3.connect(file)) as db, db:
        (body,) = db.execute("SELECT body FROM readings").fetchone()
        db.execute("UPDATE readings SET body = ?", [b"??" + body[2:]])


def holed(file):
    data = file.read_bytes()
    file.write_bytes(data[:8192] + b"\xff" * 40_000 + data[48_192:])


@pytest.mark.parametrize(
    ("damage", "remedy"),
    [
        (newer, "Upgrade streamnb"),
        (flipped, "put a backup there"),
        (faded, "put a backup there"),
        (rotten, "put a backup there"),
        (holed, "put a backup there"),
        (lambda file: file.write_bytes(b""), "put a backup there"),
        (lambda file: file.write_bytes(b"not a database " * 99), "put a backup there"),
        (lambda file: file.write_bytes(file.read_bytes()[:30_000]), "put a backup there"),
    ],
)
def test_a_bad_store_is_refused_with_the_remedy_and_left_alone(bench, damage, remedy):
    site = bench()
    site.send(readings(0, 500))
    site.stack.close()
    damage(file := site.store.file)
    before = file.read_bytes()
    with pytest.raises(StreamnbError, match=remedy):
        site.open()
    site.stack.close()
    assert file.read_bytes() == before


def test_each_state_has_its_own_lasting_client_id(bench):
    one, other = bench(), bench()
    client_id = one.store.setting("client_id")
    one.open()
    assert one.store.setting("client_id") == client_id != other.store.setting("client_id")


@given(
    arrays(st.sampled_from([np.float64, np.int64, bool]), st.sampled_from([(2, 3), (40, 3)])),
    st.text(),
    st.integers(),
)
def test_packing_keeps_every_bit(array, text, number):
    state = unpack(pack({"arrays": [array.T, array[:0]], "rest": {text: number}}))
    assert state["arrays"][0].tobytes() == array.T.tobytes()
    assert (state["arrays"][1].shape, state["rest"]) == ((0, 3), {text: number})


def test_damage_under_a_running_service_is_reported_and_it_goes_on(tmp_path, broker):
    with Service(tmp_path, broker, DAM) as service, Client(broker.port, "#") as client:
        client.send("streamnb/dam/readings", readings(0, 1100))
        client.wait("streamnb/dam/verdicts")
        rotten(tmp_path / "state/streamnb.db")
        assert "is corrupt" in service.cli("backup", tmp_path / "copy.db").stderr
        assert not list(tmp_path.glob("copy*"))
        client.send("streamnb/dam/readings", readings(3, 4))
        client.send("streamnb/dam/readings", readings(1100, 1101))
        client.wait("streamnb/dam/verdicts", 2)
        assert "is corrupt" in client.wait("streamnb/_/rejected")[0]["detail"]
        assert service.get("/-/healthy")[0] == 503


def test_damage_that_loses_a_station_stops_every_commit(bench):
    site = bench()
    site.send(readings(0, 50))
    rotten(site.store.file)
    for rows in (readings(3, 4), readings(50, 51)):
        with pytest.raises(StreamnbError, match="is corrupt"):
            site.send(rows)


@pytest.mark.parametrize("name", ["streamnb.db", "streamnb.db-wal", ""])
def test_a_deleted_store_is_unhealthy_at_once_and_nothing_is_lost(tmp_path, broker, name):
    state = tmp_path / "state"
    with Service(tmp_path, broker, DAM) as service, client_of(broker) as client:
        client.send(IN, readings(0, 50))
        client.wait(OUT)
        (state / name).unlink() if name else shutil.rmtree(state)
        wait_for(lambda: service.get("/-/healthy")[0] == 503)
        assert "deleted or replaced" in service.get("/-/healthy")[1]
        client.send(IN, readings(50, 60)).wait_for_publish()
        assert service.stop() == 0
        state.rename(tmp_path / "old")
        state.mkdir()
        (tmp_path / "old/rescued.db").rename(state / "streamnb.db")
        service.start()
        wait_for(lambda: service.status()["dam"]["learned"]["normal"] == 60)


@pytest.mark.parametrize("damaged", [False, True])
def test_commits_lost_from_the_write_ahead_log_are_reported(tmp_path, broker, damaged):
    log = tmp_path / "state/streamnb.db-wal"
    with Service(tmp_path, broker, DAM) as service, client_of(broker) as client:
        sizes = []
        for hour in range(20):
            client.send(IN, reading(hour))
            client.wait(OUT, hour + 1)
            sizes.append(log.stat().st_size)
        service.kill()
        data = bytearray(log.read_bytes())
        data[sizes[9] + 100] ^= damaged
        log.write_bytes(data)
        service.start()
        lost = service.metric("streamnb_readings_lost_timestamp_seconds", cause="store") > 0
        assert lost == ("lacks its last commits" in service.log) == damaged


def test_a_label_on_a_damaged_store_ends_with_the_cause(tmp_path, broker):
    with Service(tmp_path, broker, DAM) as service, client_of(broker) as client:
        for part in range(6):
            client.send(IN, readings(part * 9000, part * 9000 + 9000, None))
        client.wait(OUT, 6)
        with closing(sqlite3.connect(tmp_path / "state/streamnb.db")) as db, db:
            db.execute("UPDATE readings SET body = zeroblob(9) WHERE seq > 50000")
        for start in (0, 52_000):  # found while learning again, and by the command itself
            span = "--from", at(start), "--to", at(start + 9), "--label", "normal"
            result = service.cli("label", *span, "--timeout", "3s")
            assert result.returncode == 1
            assert "is corrupt" in result.stderr


def test_the_disk_is_told_to_write_out_its_own_cache(bench):
    assert [bench().store.value(f"PRAGMA {name}") for name in ("synchronous", "fullfsync")] == [
        2,
        1,
    ]
