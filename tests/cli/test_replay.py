import csv
import re
import sys

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from streamnb.cli import main
from streamnb.demo import simulate
from streamnb.readings.block import LABEL_NAMES, STATUS_NAMES
from streamnb.readings.times import format_times
from streamnb.readings.units import DAY
from streamnb.station import Station

DAM = simulate(800)


def write_history(path, labelled=True, dam=DAM):
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["time", *dam.config.names, *["label"] * labelled])
        for time, values, label in zip(
            format_times(dam.block.time), dam.block.values.tolist(), dam.block.label, strict=True
        ):
            writer.writerow([time, *values, *[LABEL_NAMES[label]] * labelled])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = {"stations": {"dam": DAM.settings}}
    (tmp_path / "dam.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    write_history(tmp_path / "dam.csv")
    return tmp_path


def replay(*arguments, history="dam.csv"):
    return CliRunner().invoke(main, ["replay", "dam.yaml", history, *arguments])


def read(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_scores_and_writes_the_stations_own_verdicts(folder):
    result = replay("--out", "out.csv", "--report", "report.html")
    assert re.search(r"Events caught +1 of 1 ", result.stdout), result.output
    rows, verdicts = read(folder / "out.csv"), Station(DAM.config).process(DAM.block, 2 * 10**18)
    assert [row["time"] for row in rows] == format_times(DAM.block.time)
    assert [row["status"] for row in rows] == [STATUS_NAMES[code] for code in verdicts.status]
    assert [row["alarm"] == "true" for row in rows] == verdicts.alarm.tolist()
    assert rows[0]["p_alert"] == ""
    assert "seepage_pressure" in rows[710]["reasons"]
    names = {path.name for path in folder.iterdir()}
    assert names == {"dam.yaml", "dam.csv", "out.csv", "report.html"}


def test_a_label_is_not_learned_before_its_delay(folder):
    replay("--label-delay", "1y", "--out", "out.csv")
    assert {row["status"] for row in read(folder / "out.csv")} == {"unknown"}


def test_without_labels_it_says_that_nothing_was_learned(folder):
    write_history(folder / "dam.csv", labelled=False)
    said = replay().stdout
    assert "nothing was learned" in said
    assert "--label normal" in said
    said = replay("--label", "normal", "--report", "report.html").stdout
    assert "800 labelled normal" in said
    assert "nothing was learned" not in said
    assert "taken to be normal" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("readings", "arguments", "delay"),
    [
        (401, [], "0 s"),
        (401, ["--label", "normal"], "10 days"),
        (1601, ["--label", "normal"], "30 days"),
        (401, ["--label", "normal", "--label-delay", "2d"], "2 days"),
    ],
)
def test_the_label_delay_is_printed_and_used(folder, readings, arguments, delay):
    dam = simulate(readings)
    write_history(folder / "dam.csv", dam=dam)
    assert re.search(rf"Label delay +{delay}\n", replay(*arguments, "--out", "out.csv").stdout)
    station = Station(dam.config, label_delay=int(delay.split()[0]) * DAY)
    statuses = [STATUS_NAMES[code] for code in station.process(dam.block, 2 * 10**18).status]
    assert [row["status"] for row in read(folder / "out.csv")] == statuses


def test_time_in_alarm_is_the_share_of_readings_with_the_alarm_on(folder):
    said = replay("--out", "out.csv").stdout
    share = sum(row["alarm"] == "true" for row in read(folder / "out.csv")) / 800
    assert share > 0.05
    assert re.search(rf"Time in alarm +{share:.1%}", said)


def test_it_tells_how_well_each_gauge_is_watched(folder):
    dam = simulate(1200, step=DAY, faults=[])
    # Its loads explain nothing of the last gauge.
    dam.block.values[:, -1] = np.random.default_rng(0).normal(size=1200)
    write_history(folder / "dam.csv", dam=dam)
    said = replay().stdout
    assert re.search("Forecast error +Smallest step +Smallest creep a year", said)
    row = re.search(r"seepage_pressure +kPa +(\S+) +(\S+) +(\S+) *\n", said)
    error, step, creep = map(float, row.groups())
    assert 0.5 < error < 1.2  # its noise is 0.6 kPa
    assert 3 * error < step < 6 * error
    assert error < creep < 10 * error
    assert re.findall(r"(\w+) .*band too wide to be of use", said) == ["crest_displacement"]


def test_a_short_history_gives_no_smallest_creep():
    assert re.search(r"drain_flow +L/min +[\d.]+ +[\d.]+ +n/a", replay().stdout)


def test_a_report_judges_each_reading_once(folder, monkeypatch):
    judged, process = [], Station.process

    def counted(self, block, *rest):
        judged.append(len(block.time))
        return process(self, block, *rest)

    monkeypatch.setattr(Station, "process", counted)
    replay("--report", "report.html")
    assert "Events with an alert" in (folder / "report.html").read_text(encoding="utf-8")
    assert sum(judged) == 800


def test_label_normal_leaves_alert_labels_alone():
    assert "740 labelled normal, 60 labelled alert" in replay("--label", "normal").stdout


@pytest.mark.parametrize("option", ["--out", "--report"])
@pytest.mark.parametrize("target", ["dam.csv", "dam.yaml", "soft.csv", "hard.csv", "state/kept"])
def test_it_never_overwrites_an_input_or_the_state(folder, option, target):
    (folder / "soft.csv").symlink_to("dam.csv")
    (folder / "hard.csv").hardlink_to("dam.csv")
    (folder / "state").mkdir()
    (folder / "state/kept").write_text("learned")
    before = contents(folder)
    result = replay(option, target)
    assert result.exit_code == 1
    assert "write to another file" in result.stderr
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "a", "--report", "./a"], "its own file"),
        (["--out", "absent/a.csv"], "no folder absent"),
        (["--station", "dan"], "did you mean 'dam'"),
        (["--label-delay", "soon"], "not a duration"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    result = replay(*arguments)
    assert result.exit_code
    assert message in result.stderr


def test_a_failure_leaves_the_earlier_output(folder):
    (folder / "empty.csv").write_text("time,water_level\n")
    (folder / "out.csv").write_text("earlier")
    before = contents(folder)
    assert replay("--out", "out.csv", "--report", "r.html", history="empty.csv").exit_code == 1
    assert contents(folder) == before


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert 'pip install ".[report]"' in replay("--report", "report.html").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named():
    assert "cannot be written: No space" in replay("--out", "/dev/full").stderr


def test_a_private_output_stays_private(folder):
    (folder / "out.csv").touch(0o600)
    replay("--out", "out.csv")
    assert len(read(folder / "out.csv")) == 800
    assert (folder / "out.csv").stat().st_mode & 0o777 == 0o600
