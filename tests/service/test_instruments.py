"""Raw signals, hand readings and corrections, through the command line and a real broker."""

import csv
import json

import pytest
from click.testing import CliRunner

from streamnb.cli import main
from tests.servers import Service, wait_for
from tests.service.running import ALARM, IN, OUT, client_of
from tests.stations import at, reading, with_sensors, write_csv

GAUGE = {"unit": "kPa", "explained_by": ["level", "rain_24h"], "limits": {"high": 400}}
CONVERTED = with_sensors(pressure=GAUGE, rain_24h={"unit": "mm"})
RAW = with_sensors(
    # Not hz**2: some builds of numpy round a power otherwise than a product, in the last digit.
    pressure=GAUGE | {"formula": "(8946 - hz * hz / 1024) / 8"},
    rain_24h={"unit": "mm", "formula": "sum_over(0.25 * increase(tips), '24h')"},
    hz={"unit": "Hz"},
    tips={},
)


def twins(hours=900):
    """One simulated dam as its instruments send it, and converted here by plain arithmetic."""
    raw, converted, rain, tips = [], [], [], 0
    for hour in range(hours):
        row = reading(hour, "normal" if hour < 800 else None, 9 * (850 <= hour < 860))
        rain.append(3 * (hour % 97 < 6) if hour else 0)
        tips = rain[-1] + (0 if hour == 400 else tips)  # the counter is reset
        total = 0.25 * sum(rain[-24:])
        hz = round(((8946 - 8 * (row.pop("pressure") + total / 5)) * 1024) ** 0.5, 3)
        raw.append(row | {"hz": hz, "tips": tips})
        converted.append(
            row | {"pressure": (8946 - hz * hz / 1024) / 8, "rain_24h": total if hour else None}
        )
    return raw, converted


def replayed(folder, config, rows):
    folder.mkdir()
    (folder / "site.yaml").write_text(json.dumps(config))
    files = str(folder / "site.yaml"), write_csv(folder / "in.csv", rows)
    result = CliRunner().invoke(main, ["replay", *files, "--out", str(folder / "out.csv")])
    assert result.exit_code == 0, result.output
    with (folder / "out.csv").open() as file:
        keys = ("status", "p_alert", "alarm", "reasons", "pressure", "pressure_expected")
        return [{key: row[key] for key in keys} for row in csv.DictReader(file)]


def test_raw_signals_give_the_verdicts_of_their_converted_twin(tmp_path, broker):
    raw, converted = twins()
    wanted = replayed(tmp_path / "converted", CONVERTED, converted)
    assert replayed(tmp_path / "raw", RAW, raw) == wanted
    assert "true" in {row["alarm"] for row in wanted[850:860]}
    with Service(tmp_path, broker, RAW), client_of(broker) as client:
        for row in raw:
            client.send(IN, row)
        live = client.wait(OUT, len(raw))
    assert [(v["status"], v["alarm"]) for v in live] == [
        (row["status"], row["alarm"] == "true") for row in wanted
    ]
    assert [v["p_alert"] for v in live[800:]] == pytest.approx(
        [float(r["p_alert"]) for r in wanted[800:]]
    )


@pytest.mark.parametrize("running", [True, False])
def test_a_hand_reading_is_imported_alarms_and_is_corrected(tmp_path, broker, running):
    standpipe = {"description": "Standpipe at the toe", "limits": {"high": 400}}
    service = Service(tmp_path, broker, with_sensors(pressure=standpipe))
    rows = [{"time": at(720 * month), "pressure": x} for month, x in enumerate((161, 162, 1630))]
    file = write_csv(tmp_path / "hand.csv", rows)
    with service, client_of(broker) as client:
        if not running:
            service.stop()
        told = service.cli("import", file, "--by", "duty").stdout
        assert "3 readings taken" in told
        assert "in alarm: pressure (above_limit)" in told
        assert "3 were stored already" in service.cli("import", file).stdout
        if not running:
            service.start()
        assert client.wait(OUT)[0][-1]["status"] == "alert"
        wait_for(lambda: "Standpipe at the toe" in str(client.bodies(ALARM)))
        assert service.metric("streamnb_sensor_info", description="Standpipe at the toe") == 1
        if not running:
            service.stop()
        fix = "--sensor", "pressure", "--time", at(1440), "--value", "163"
        assert "was 1630, and is now 163" in service.cli("correct", *fix).stdout
        dam = service.status()["dam"]
        assert (dam["alarm"], dam["sensors"]["pressure"]["value"]) == (False, 163)


def test_a_long_download_goes_in_parts_and_keeps_every_kind_of_value(tmp_path, bench):
    config = with_sensors(note={"kind": "text"}, pump={"kind": "switch"}, trips={"kind": "counts"})
    more = {"note": "=wet, 裂缝", "pump": "on", "trips": '{"surge": 2}'}
    rows = [reading(hour) | more | ({"level": "INF"} if hour == 7 else {}) for hour in range(1500)]
    live, imported = bench(config), bench(config)
    live.send(rows)
    imported.stack.close()
    (file := imported.folder / "config.yaml").write_text(json.dumps(config))
    result = CliRunner().invoke(main, ["import", str(file), write_csv(tmp_path / "a.csv", rows)])
    assert result.stdout.count("readings taken") > 1
    imported.open()
    assert imported.model() == live.model()


@pytest.mark.parametrize(
    ("readings", "cause"),
    [
        ([], "must be an array"),
        ([{"level": 1}], "[0] needs its `time`"),
        ([{"time": at(0), "level": 1}, {"time": at(1), "levl": 1}], "[1] 'levl': is not a sensor"),
    ],
)
def test_an_import_is_taken_whole_or_not_at_all(bench, readings, cause):
    site = bench()
    assert cause in site.command("import", readings=readings)["message"]
    assert site.stored.seq == 0
