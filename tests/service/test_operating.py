"""Labels, commands and long records, through a running service and a real Mosquitto."""

import json
import os
import signal

import pytest
from click.testing import CliRunner

from streamnb.cli import main
from tests.servers import Client, Service, wait_for
from tests.service.running import IN, OUT, client_of, stored_model
from tests.stations import DAM, SENSORS, at, reading, readings


def test_an_unanswered_command_fails_and_never_applies(tmp_path, broker):
    with Service(tmp_path, broker, DAM) as service, client_of(broker) as client:
        service.process.send_signal(signal.SIGSTOP)
        result = service.cli("shelve", "--sensor", "level", "--timeout", "1s")
        service.process.send_signal(signal.SIGCONT)
        assert result.returncode == 1
        assert "no answer in 1s" in result.stderr
        assert "expired" in client.wait("streamnb/dam/answers")[0]["message"]
        assert service.status()["dam"]["shelves"] == []


def test_label_correct_withdraw(tmp_path, broker, bench):
    with Service(tmp_path, broker, DAM) as service, client_of(broker) as client:
        client.send(IN, readings(0, 600, label=None))
        span = {"from": at(0), "to": at(600), "label": "alert", "by": "duty"}
        client.send("streamnb/dam/labels", span)
        assert client.wait("streamnb/dam/answers")[0]["ok"]
        for start, stop, label in ((0, 600, "normal"), (500, 600, "none")):
            result = service.cli("label", "--from", at(start), "--to", at(stop), "--label", label)
            assert result.returncode == 0, result.stderr
        right = bench()
        right.send(readings(0, 500) + readings(500, 600, label=None))
        assert stored_model(service) == right.model()


def test_a_sites_first_year(tmp_path, broker):
    def send(rows):
        client.send(IN, rows)
        return wait_for(
            lambda: [b for b in client.bodies(OUT) if b[-1]["time"] == rows[-1]["time"]]
        )[0][-1]

    def operate(*arguments):
        result = service.cli(*arguments, "--by", "=duty")
        assert result.returncode == 0, result.stderr

    service = Service(tmp_path, broker, DAM)
    history = [",".join(map(str, row.values())) for row in readings(0, 2000)]
    (tmp_path / "history.csv").write_text("\n".join([",".join(reading(0)), *history]))
    assert "learned 2000 normal" in service.cli("train", tmp_path / "history.csv").stdout
    with service, client_of(broker) as client:
        assert send(readings(2000, 2010, None))["status"] == "normal"

        # The sun falls on the thermometer: a false alarm, which is shelved.
        sunny = [
            row | {"temperature": 25 + row["temperature"]} for row in readings(2010, 2040, None)
        ]
        assert send(sunny[:10])["alarm"]
        operate("shelve", "--for", "1d")
        assert not send(sunny[10:20])["alarm"]

        # A real alarm still sounds, is acknowledged, and outlives a power cut.
        assert send([row | {"pressure": row["pressure"] + 9} for row in sunny[20:]])["alarm"]
        operate("ack", "--sensor", "pressure")
        service.kill()
        service.start()
        alarms = {alarm["sensor"]: alarm for alarm in service.status()["dam"]["alarms"]}
        assert alarms["pressure"]["acknowledged_by"] == "=duty"
        assert alarms["temperature"]["shelved"]
        assert service.cli("ack", "--sensor", "pressure").returncode == 1
        operate("label", "--from", at(2030), "--to", at(2040), "--label", "alert")

        # The piezometer is replaced by one that reads 40 higher.
        send(readings(2040, 2300, None, fault=40))
        operate("reset", "--sensor", "pressure", "--from", at(2040))
        operate("label", "--from", at(2040), "--to", at(2300), "--label", "normal")
        assert (
            send(readings(2300, 2310, None, fault=40)).items()
            >= {"status": "normal", "alarm": False}.items()
        )

        # A weir is added.
        service.configure({"stations": {"dam": {"sensors": SENSORS | {"weir": {}}}}})
        service.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reloaded" in service.log)
        assert send([row | {"weir": 3} for row in readings(2310, 2315, None, fault=49)])["alarm"]
        assert service.status()["dam"]["learned"] == {"normal": 2260, "alert": 10}

        assert service.cli("export", tmp_path / "out").returncode == 0
        assert service.cli("backup", tmp_path / "backup.db").returncode == 0
        before = service.status()["dam"]
    assert len((tmp_path / "out/readings.csv").read_text().splitlines()) == 1 + 2315
    audit = (tmp_path / "out/audit.csv").read_text()
    for event in ("shelved", "acknowledged", "label", "reset"):
        assert f'"{event}","\'=duty"' in audit

    (tmp_path / "state").rename(tmp_path / "lost")
    (tmp_path / "state").mkdir()
    (tmp_path / "backup.db").rename(tmp_path / "state/streamnb.db")
    with service:
        after = service.status()["dam"]
    assert json.dumps([after["learned"], after["alarms"]]) == json.dumps(
        [before["learned"], before["alarms"]]
    )


def test_real_events_get_the_verdicts_of_replay(tmp_path, broker, real_data):
    pandas = pytest.importorskip("pandas")
    files = [real_data / f"gecco2018/{part}.csv.gz" for part in ("train", "test")]
    table = pandas.concat(pandas.read_csv(file, dtype=object) for file in files)
    table = table.rename(columns={"Time": "time", "EVENT": "label"})
    # The parser of pandas 2 can miss a float's last bit, which would send other values.
    table = table.astype(dict.fromkeys(table.columns[1:-1], float))
    config = {
        "stations": {"dam": {"sensors": {c: {"baseline": "1h"} for c in table.columns[1:-1]}}}
    }
    with Service(tmp_path, broker, config) as service, Client(broker.port, OUT) as client:
        for index, row in enumerate(table.to_dict("records")):
            client.send(IN, {key: value for key, value in row.items() if pandas.notna(value)})
            if index % 1000 == 0:
                wait_for(lambda index=index: len(client.messages) > index - 5000)
        live = pandas.DataFrame(client.wait(OUT, 279_132))
        assert service.cli("replay", *files, "--out", tmp_path / "out.csv").returncode == 0
    replayed = pandas.read_csv(tmp_path / "out.csv", dtype={"reasons": str})
    for column in ("time", "status", "alarm"):
        assert live[column].tolist() == replayed[column].tolist()
    assert live["p_alert"].tolist() == pytest.approx(replayed["p_alert"].tolist(), nan_ok=True)


def test_a_user_with_no_name_is_audited_by_number(bench, monkeypatch):
    site = bench()
    site.send(readings(0, 5))
    site.stack.close()
    (file := site.folder / "config.yaml").write_text(json.dumps(DAM))
    monkeypatch.setattr("getpass.getuser", lambda: {}["no entry in passwd"])
    assert CliRunner().invoke(main, ["shelve", str(file), "--sensor", "level"]).exit_code == 0
    site.open()
    assert site.store.value("SELECT who FROM audit WHERE event = 'shelved'") == f"uid {os.getuid()}"
