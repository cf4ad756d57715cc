"""The service as a process, against a real Mosquitto."""

import os
import random
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from streamnb.config import StoreConfig
from streamnb.payloads.messages import MAX_CELLS, MAX_READINGS
from streamnb.store import Store, StoredStation
from tests.servers import Client, Mosquitto, Service, program, wait_for
from tests.service.running import ALARM, IN, OUT, STATUS, client_of, stored_model
from tests.stations import DAM, SENSORS, at, reading, readings


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_readings_in_verdicts_and_metrics_out(tmp_path, broker, protocol):
    config = DAM | {"mqtt": {"protocol": protocol}}
    with Service(tmp_path, broker, config) as service, client_of(broker) as client:
        for row in readings(0, 300) + readings(300, 305, label=None, fault=30):
            client.send(IN, row)
        verdicts = client.wait(OUT, 305)
        assert [verdicts[i]["status"] for i in (0, 299, 300)] == ["unknown", "normal", "alert"]
        assert verdicts[-1]["alarm"]
        assert verdicts[-1]["reasons"][0]["sensor"] == "pressure"
        wait_for(lambda: client.bodies(ALARM)[-1]["alarm"])

        assert service.metric("streamnb_readings_total") == 305
        assert service.metric("streamnb_learned_readings", label="normal") == 300
        assert service.metric("streamnb_sensor_alarm", sensor="pressure") == 1
        assert service.status()["dam"]["learned"] == {"normal": 300, "alert": 0}
        assert "ALARM" in service.cli("status").stdout
        assert [service.get(path)[0] for path in ("/-/healthy", "/other")] == [200, 404]

        assert service.stop() == 0
        assert [body["status"] for body in client.wait(STATUS, 2)] == ["online", "offline"]
        client.send(IN, reading(305)).wait_for_publish()
        service.start()
        assert client.wait(OUT, 306)[305]["time"] == at(305)
        service.kill()
        assert client.wait(STATUS, 4)[-1]["status"] == "offline"


def test_promtool_finds_the_metrics_clean(tmp_path, broker):
    name = 'a "quoted" \\ name'
    config = {"stations": {"dam": {"sensors": SENSORS | {name: {"limits": {"high": 1}}}}}}
    with Service(tmp_path, broker, config) as service, client_of(broker) as client:
        client.send(IN, [row | {name: 2} for row in readings(0, 100)])
        client.wait(OUT)
        text = service.get("/metrics")[1]
    command = [program("promtool"), "check", "metrics"]
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_bad_input_is_acknowledged_and_reported(tmp_path, broker):
    bad = [b"{", b"\xff\x00", b"[" * 5000, b" " * 2**21, {"time": "soon"}, 7] * 5
    config = DAM | {"mqtt": {"protocol": "3.1.1"}}  # the broker stops at 20 unacknowledged
    with Service(tmp_path, broker, config) as service, client_of(broker) as client:
        for body in bad:
            client.send(IN, body)
        client.send("streamnb/weir/readings", reading(0))
        client.send(IN, [reading(0), "junk", reading(1) | {"level": "high"}])
        assert len(client.wait(OUT)[0]) == 2
        assert service.metric("streamnb_rejected_total") == len(bad) + 3
        assert client.wait("streamnb/weir/rejected")[0]["reason"] == "unknown_station"
        assert "weir" not in service.get("/metrics")[1]
        assert "soon" in service.log


def test_kills_and_broker_restarts_lose_nothing(tmp_path, broker, bench):
    rows, chance = readings(0, 5000), random.Random(1)
    with Service(tmp_path, broker, DAM) as service, client_of(broker) as client:
        for turn in range(25):
            for row in rows[turn * 200 : turn * 200 + 200]:
                sent = client.send(IN, row)
            if turn % 5 == 4:
                sent.wait_for_publish()  # so that the logger's own resends keep their order
                broker.stop()
                broker.start()
                wait_for(client.paho.is_connected)
            else:
                time.sleep(chance.random() / 20)
                service.kill()
                service.start()
        wait_for(lambda: len({verdict["time"] for verdict in client.bodies(OUT)}) == len(rows))
        got = {verdict["time"]: verdict["status"] for verdict in client.bodies(OUT)}
        calm = bench()
        assert got == {v["time"]: v["status"] for v in calm.send(rows)["verdicts"][0]}
        assert stored_model(service) == calm.model()


def test_a_clean_stop_under_load_repeats_no_untimed_reading(tmp_path, broker):
    with Service(tmp_path, broker, DAM) as service, client_of(broker) as client:
        for number in range(3000):
            client.send(IN, {"level": number})
        client.wait(OUT)
        assert service.stop() == 0
        service.start()
        wait_for(lambda: service.metric("streamnb_sensor_value", sensor="level") == 2999)
        assert service.status()["dam"]["readings"] == 3000


def test_it_waits_for_a_broker_and_outlives_a_lost_session(tmp_path, broker):
    broker.stop()
    service = Service(tmp_path, broker, DAM)
    service.ready = lambda: service.get("/-/healthy")[0] == 200
    with service:
        wait_for(lambda: "check mqtt.host" in service.get("/-/ready")[1])
        for hour in range(2):
            (broker.folder / "mosquitto.db").unlink(missing_ok=True)
            broker.start()
            wait_for(lambda: service.get("/-/ready")[0] == 200)
            with client_of(broker) as client:
                assert client.wait(ALARM)
                client.send(IN, reading(hour))
                assert client.wait(OUT)[-1]["time"] == at(hour)
            broker.kill()
            wait_for(lambda: service.metric("streamnb_broker_connected") == 0)


def test_a_refused_verdict_is_kept_until_the_broker_takes_it(tmp_path):
    acl = tmp_path / "acl"
    acl.write_text("topic readwrite #\ntopic deny streamnb/dam/verdicts\n")
    with (
        Mosquitto(tmp_path / "broker", f"allow_anonymous true\nacl_file {acl}") as broker,
        Service(tmp_path, broker, DAM) as service,
        client_of(broker) as client,
    ):
        client.send(IN, reading(0))
        wait_for(lambda: service.metric("streamnb_publishes_refused_total"))
        assert "check its ACL" in service.log
        wait_for(lambda: service.metric("streamnb_outbox_messages") == 1)
        service.stop()
        acl.write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        service.start()
        assert client.wait(OUT)[0]["time"] == at(0)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_verdict_too_large_for_the_broker_blocks_nothing(tmp_path, protocol):
    with (
        Mosquitto(tmp_path / "broker", "allow_anonymous true\nmax_packet_size 5000") as broker,
        Service(tmp_path, broker, DAM | {"mqtt": {"protocol": protocol}}) as service,
        client_of(broker) as client,
    ):
        client.send(IN, [{"time": at(hour)} for hour in range(100)])
        client.send(IN, reading(100))
        wait_for(lambda: any(isinstance(body, dict) for body in client.bodies(OUT)))
        arrays = [body for body in client.bodies(OUT) if isinstance(body, list)]
        assert sum(map(len, arrays)) == 100 or service.metric("streamnb_publishes_refused_total")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_acknowledges_nothing_and_recovers(tmp_path, broker):
    def limit_files(size):
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with Service(tmp_path, broker, DAM) as service, client_of(broker) as client:
        for start, recover in ((0, service.start), (50, None)):
            wait_for(
                lambda: client.bodies(STATUS)[-1:] and client.bodies(STATUS)[-1].get("healthy")
            )
            limit_files(5000)
            client.send(IN, readings(start, start + 50))
            wait_for(lambda: client.bodies(STATUS)[-1]["healthy"] is False)
            assert "free space" in client.bodies(STATUS)[-1]["problem"]
            assert service.get("/-/healthy")[0] == 503
            assert len(client.bodies(OUT)) == start // 50
            if recover:  # only the broker can still have what a killed service did not store
                service.kill()
                recover()
            limit_files(resource.RLIM_INFINITY)
            assert len(client.wait(OUT, start // 50 + 1)[-1]) == 50
        wait_for(lambda: service.get("/-/healthy")[0] == 200)
        assert service.status()["dam"]["learned"]["normal"] == 100


def test_a_silent_station_becomes_unknown_by_itself(tmp_path, broker):
    config = {
        "stations": {"dam": {"sensors": {"a": {"silent_after": "1s", "limits": {"high": 1}}}}}
    }
    with Service(tmp_path, broker, config) as service, client_of(broker) as client:
        client.send(IN, {"a": 2})
        wait_for(lambda: client.wait(ALARM)[-1]["reason"] == "silent")
        last = client.bodies(ALARM)[-1]
        assert (last["status"], last["alarm"], last["faults"]) == ("unknown", True, {"a": "silent"})
        assert service.metric("streamnb_status", status="unknown") == 1


def test_sighup_reloads_and_a_bad_file_changes_nothing(tmp_path, broker):
    with Service(tmp_path, broker, DAM) as service, Client(broker.port, "#") as client:
        service.file.write_text("stations: {dam: {sensor: {}}}")
        service.process.send_signal(signal.SIGHUP)
        wait_for(lambda: service.metric("streamnb_config_loaded") == 0)
        assert "did you mean 'sensors'" in service.log
        client.send(IN, reading(0))
        client.wait(OUT)

        service.configure(DAM | {"mqtt": {"prefix": "site/a"}})
        service.process.send_signal(signal.SIGHUP)
        client.wait("site/a/status")
        client.send(IN, reading(1))
        client.send("site/a/dam/readings", reading(2))
        client.wait("site/a/dam/verdicts")
        assert service.status()["dam"]["readings"] == 2


def test_a_second_service_and_train_are_refused(tmp_path, broker):
    (tmp_path / "history.csv").write_text("time,level\n2020-01-01,1\n")
    with Service(tmp_path, broker, DAM) as service:
        for result in (service.cli("run"), service.cli("train", tmp_path / "history.csv")):
            assert result.returncode == 1
            assert "in use by another streamnb" in result.stderr
        assert "`streamnb import`" in result.stderr


def test_systemd_hears_of_readiness_and_of_each_turn(tmp_path, broker):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := f"/tmp/streamnb-test-{os.getpid()}")
        systemd.settimeout(30)
        with Service(tmp_path, broker, DAM, env=os.environ | {"NOTIFY_SOCKET": address}):
            os.remove(address)  # noqa: PTH107
            assert [systemd.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]


def test_an_idle_service_leaves_a_restart_few_readings_to_run_again(tmp_path, broker):
    def saved():
        with Store(tmp_path / "state", write=False) as store:
            return not StoredStation(store, "dam", StoreConfig()).has_tail

    with Service(tmp_path, broker, DAM), client_of(broker) as client:
        client.send(IN, readings(0, 100))
        client.wait(OUT)
        assert wait_for(saved)


def test_a_reload_while_it_starts_is_carried_out_once_it_is_up(tmp_path, broker):
    (tmp_path / "click.py").write_text(
        "import os, signal, sys\nos.kill(os.getpid(), signal.SIGHUP)\n"
        f"sys.path.remove({str(tmp_path)!r})\ndel sys.modules['click']\nimport click\n"
    )  # sends the signal at the first slow import
    with Service(tmp_path, broker, DAM, env=os.environ | {"PYTHONPATH": str(tmp_path)}) as service:
        assert wait_for(lambda: "reloaded" in service.log)


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's /proc")
@pytest.mark.parametrize("sensors", [100, 1000])
def test_the_largest_messages_fit_a_small_gateway(tmp_path, broker, sensors):
    loads = [f"load{number}" for number in range(8)]
    names = {f"s{number}": {} for number in range(sensors - 9)} | {load: {} for load in loads}
    config = {"stations": {"dam": {"sensors": names | {"p": {"explained_by": loads}}}}}
    count = min(MAX_READINGS, MAX_CELLS // sensors)
    with Service(tmp_path, broker, config) as service, client_of(broker) as client:
        service.stop()
        for _ in range(3):
            client.send(IN, [{"p": 1}] * count).wait_for_publish()
        service.start()
        wait_for(lambda: service.metric("streamnb_readings_total") == 3 * count)
        wait_for(lambda: service.metric("streamnb_outbox_messages") == 0)
        status = Path(f"/proc/{service.process.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0])
        print(peak)
        assert peak < 300_000  # kB
