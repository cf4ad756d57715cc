"""`train`, `status`, `export` and commands, with no service running."""

import csv
import json

import pytest
from click.testing import CliRunner

from streamnb.cli import main
from streamnb.config import load_config
from streamnb.store import train_station
from tests.stations import DAM, SENSORS, at, block, reading, readings


@pytest.fixture
def cli(tmp_path):
    def run(command, *arguments, code=0):
        result = CliRunner().invoke(main, [command, str(run.file), *map(str, arguments)])
        assert result.exit_code == code, result.output
        return result.output

    run.file = tmp_path / "config.yaml"
    run.file.write_text(json.dumps(DAM))
    return run


def history(folder, rows):
    with (folder / "history.csv").open("w") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder / "history.csv"


def summary(cli):
    return json.loads(cli("status", "--json"))["stations"]["dam"]


def test_status_before_there_is_a_store(cli, tmp_path):
    assert summary(cli)["learned"] == {"normal": 0, "alert": 0}
    assert "never" in cli("status")
    assert not (tmp_path / "state").exists()


def test_live_readings_carry_on_from_training_as_from_mqtt(cli, bench, tmp_path):
    past = readings(0, 300) + readings(300, 310, "alert", 9) + readings(310, 400)
    assert "390 normal and 10 alert" in cli("train", history(tmp_path, past))
    assert "400 readings were already stored" in cli("train", tmp_path / "history.csv")
    assert summary(cli).items() >= {"alarms": [], "reason": "silent"}.items()
    trained, live = bench(DAM | {"state_dir": str(tmp_path / "state")}), bench()
    assert trained.store.value("SELECT count(*) FROM outbox") == 0
    live.send(past)
    more = readings(400, 450) + readings(450, 460, None, 9)
    assert trained.send(more)["verdicts"] == live.send(more)["verdicts"]
    assert trained.model() == live.model()


def test_training_does_not_count_a_row_with_no_value_as_learned(cli, tmp_path):
    rows = readings(0, 30)
    rows[5:8] = [row | dict.fromkeys(SENSORS, "") for row in rows[5:8]]
    told = cli("train", history(tmp_path, rows))
    assert "learned 27 normal" in told and "3 readings had no value" in told
    assert summary(cli)["learned"]["normal"] == 27


def test_interrupted_training_leaves_a_whole_state_to_go_on_from(cli, bench, tmp_path):
    def interrupted():
        yield block(0, 100)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_station(load_config(cli.file), "dam", interrupted(), print)
    assert summary(cli)["learned"]["normal"] == 100
    cli("train", history(tmp_path, readings(0, 200)))
    right = bench()
    right.send(readings(0, 200))
    assert bench(DAM | {"state_dir": str(tmp_path / "state")}).model() == right.model()


def test_history_with_no_labels(cli, tmp_path):
    assert "streamnb label" in cli("train", history(tmp_path, readings(0, 50, None)))
    cli("label", "--from", at(0), "--to", at(40), "--label", "normal")
    cli("train", history(tmp_path, readings(50, 60, None)), "--label", "normal")
    assert summary(cli)["learned"] == {"normal": 50, "alert": 0}
    assert "no alarm is waiting" in cli("ack", code=1)


def test_export_keeps_former_sensors_and_text_stays_text(cli, tmp_path):
    cli.file.write_text(json.dumps({"stations": {"dam": {"sensors": SENSORS | {"=1+1": {}}}}}))
    cli("train", history(tmp_path, [row | {"=1+1": 2} for row in readings(0, 50)]))
    cli.file.write_text(json.dumps({"stations": {"dam": {"sensors": {"level": {"unit": "ft"}}}}}))
    cli("train", history(tmp_path, [{"time": at(50), "level": 1345}]))
    cli("label", "--from", at(9), "--to", at(11), "--label", "alert", "--by", "@duty")
    cli("export", tmp_path / "all")
    cli("export", tmp_path / "part", "--from", at(10), "--to", at(12))
    first, second = csv.DictReader((tmp_path / "part/readings.csv").read_text().splitlines())
    assert (first["label"], second["label"], first["level"]) == ("alert", "normal", "")
    assert (float(first["level (m)"]), float(first["'=1+1"])) == (reading(10)["level"], 2)
    trail = list(csv.DictReader((tmp_path / "all/audit.csv").read_text().splitlines()))
    assert [row["event"] for row in trail] == ["train", "reconfigured", "train", "label"]
    assert trail[-1]["by"] == "'@duty"
    assert "exists" in cli("export", tmp_path / "all", code=1)


def test_backup_never_overwrites(cli, tmp_path):
    assert "does not exist" in cli("backup", tmp_path / "copy.db", code=1)
    cli("train", history(tmp_path, readings(0, 5)))
    assert "exists" in cli("backup", cli.file, code=1)
    assert "No such file" in cli("backup", tmp_path / "no/copy.db", code=1)


def test_an_alarm_that_history_leaves_on_is_told_and_audited(cli, tmp_path):
    rows = readings(0, 300) + readings(300, 310, None, 9)
    assert "ends in an alarm on pressure" in cli("train", history(tmp_path, rows))
    cli.file.write_text(json.dumps({"stations": {"weir": {"sensors": {"flow": {}}}}}))
    cli("export", tmp_path / "out", "--station", "dam")
    assert "alarm_raised" in (tmp_path / "out/audit.csv").read_text()


def test_export_keeps_a_sensor_whose_name_changed_only_its_case(cli, tmp_path):
    cli("train", history(tmp_path, readings(0, 5)))
    cli.file.write_text(json.dumps({"stations": {"dam": {"sensors": {"Level": {"unit": "m"}}}}}))
    cli("train", history(tmp_path, [{"time": at(5), "Level": 410}]))
    cli("export", tmp_path / "out")
    first = next(csv.DictReader((tmp_path / "out/readings.csv").read_text().splitlines()))
    assert (first["Level"], float(first["level (m)"])) == ("", reading(0)["level"])
