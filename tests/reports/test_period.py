"""The report of a stored period, and the journal that it is read through."""

import csv
import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from streamnb.cli import main
from streamnb.errors import StreamnbError
from streamnb.readings.times import EARLIEST, LATEST
from streamnb.readings.units import HOUR
from streamnb.reports import Journal, export_station, journal, report_station
from tests.bench import feed
from tests.pages import Page
from tests.stations import START, at, reading, readings, with_sensors

LIMITED = with_sensors(pressure={"unit": "kPa", "explained_by": "level", "limits": {"high": 200}})


def hours(start, stop):
    return START + start * HOUR, START + stop * HOUR


@pytest.fixture
def backfilled(bench):
    """All of it is written years after the readings' own times."""
    site = bench(LIMITED)
    feed(site, readings(0, 300) + readings(300, 310, None, 90) + readings(310, 400, None))
    site.command("ack", by="<b>ann</b>", note="a gauge test")
    site.command("label", from_=at(300), to=at(310), label="alert")
    site.command("correct", sensor="level", time=at(320), value=410)
    feed(site, readings(640, 700, None))
    site.command("label", from_=at(640), to=at(700), label="normal")
    return site


def test_it_tells_what_was_issued_and_who_answered(backfilled):
    page = Page(report_station(backfilled.config, "dam", *hours(0, 400)))
    issued = backfilled.stored.archive.read(0, 400).head["status"]
    assert f"Called alert {(issued == 1).sum()} " in page.text
    assert re.search(
        r"2020-09-26 00:26 2020-09-26 12:26 pressure : above its action limit read [\d.]+ kPa.*? "
        r"acknowledged by <b>ann</b> at 2026-09-21 14:13 a gauge test",
        page.text,
    )
    assert "Labelled 2020-09-26 00:26 to 2020-09-26 10:26 alert" in page.text
    assert "Corrected level at 2020-09-26 20:26" in page.text
    assert page.text.count("Labelled 20") == 1
    assert page.links <= page.ids
    assert "script" not in page.tags
    assert not re.search(r"\bnan\b|\binf\b", page.html)


def test_the_command_writes_the_report_and_spares_the_store(backfilled):
    config, out = backfilled.folder / "config.yaml", backfilled.folder / "report.html"
    config.write_text(json.dumps(LIMITED))

    def report(file):
        return CliRunner().invoke(main, ["report", str(config), "--to", at(9), "--out", str(file)])

    assert report(out).exit_code == 0
    assert "Readings 9 " in Page(out.read_text()).text
    assert "is in the state folder" in report(backfilled.store.file).output


def test_availability_counts_calendar_days_with_values(backfilled):
    text = Page(report_station(backfilled.config, "dam", EARLIEST, LATEST)).text
    assert "Days with readings 70.0% 21 of 30" in text
    assert "pressure 70.0% 9 460" in text
    with pytest.raises(StreamnbError, match="no stored reading is in that period; the store has"):
        report_station(backfilled.config, "dam", *hours(400, 640))


@pytest.mark.parametrize(
    ("period", "events"),
    [
        ((0, 300), set()),
        ((305, 306), {"alarm_raised", "alarm_cleared", "acknowledged", "label"}),
        ((320, 321), {"correct"}),
    ],
)
def test_the_audit_trail_is_exported_by_the_period_it_concerns(
    backfilled, tmp_path, period, events
):
    export_station(backfilled.config, "dam", tmp_path / "out", *hours(*period))
    with (tmp_path / "out/audit.csv").open() as file:
        assert {row["event"] for row in csv.DictReader(file)} == events


def test_a_band_of_an_old_calibration_is_not_drawn_round_new_values(bench):
    def calibrated(formula):
        head = {"formula": formula, "explained_by": "level"}
        return with_sensors(pressure={}, head=head)

    site, kept = bench(calibrated("pressure / 10")), Journal()
    feed(site, readings(0, 300))
    assert np.isfinite(
        kept.read(site.stored, EARLIEST, LATEST, ["head"], 999).traces.sensor(0).expected[-1]
    )
    site.open(calibrated("pressure / 10 + 5"))
    site.model()
    feed(site, readings(300, 310))
    head = kept.read(site.stored, EARLIEST, LATEST, ["head"], 999).traces.sensor(0)
    np.testing.assert_allclose(head.value, [r["pressure"] / 10 + 5 for r in readings(0, 310)])
    assert np.isfinite(head.expected).tolist() == [False] * 300 + [True] * 10
    assert "300 of these values were derived again" in report_station(
        site.config, "dam", *hours(0, 310)
    )


def test_a_chart_reads_only_its_own_sensors_and_only_once(bench, monkeypatch):
    site, kept, read = bench(with_sensors(head={"formula": "pressure / 10"})), Journal(), []
    feed(site, readings(0, 50))
    digest_of = journal.Digest.of

    def noted(config, *rest):
        read.append(config.names)
        return digest_of(config, *rest)

    monkeypatch.setattr(journal.Digest, "of", noted)
    for sensors in (["head", "level"], ["head", "level"], ["head"], ["temperature"]):
        assert kept.read(site.stored, EARLIEST, LATEST, sensors, 20).sensors == sensors
    assert read == [("level", "pressure", "head"), ("temperature",)]


def test_the_journal_agrees_with_the_readings_in_any_period_and_after_any_change(
    bench, monkeypatch
):
    monkeypatch.setattr(journal, "_STRETCH_VALUES", 2000)
    site, kept = bench(with_sensors(sum={"formula": "sum_over(pressure, '3h')"})), Journal()
    rows = readings(0, 1500, None)
    rows[777] = reading(777, None, 500)
    for start in (0, 100, 200, 400, 300, *range(500, 1500, 100)):  # with a backlog
        site.send(rows[start : start + 100])
        site.stored.save()

    def check():
        for start, stop in ((0, 1500), (5, 1490), (750, 778), (777, 1200), (250, 450)):
            traces, _ = kept.read(site.stored, *hours(start, stop), ["pressure", "sum"], 20)
            given, drawn = [row["pressure"] for row in rows[start:stop]], traces.sensor(0).value
            assert traces.tally.measured[0] == stop - start
            assert (drawn.min(), drawn.max()) == (min(given), max(given))
            assert len(drawn) <= 60
        return kept.read(site.stored, EARLIEST, LATEST, ["sum"], 20).traces

    assert check().sensor(0).value.max() > 900
    site.command("correct", sensor="pressure", time=at(777), value=160)
    site.command("label", from_=at(10), to=at(1000), label="normal")
    rows[777]["pressure"] = 160
    assert check().sensor(0).value.max() < 600
    assert check().confusion.sum(axis=1).tolist() == [990, 0, 510]


def test_the_journal_shows_nothing_of_a_store_that_was_replaced(bench):
    site, kept = bench(LIMITED), Journal()
    for number, pressure in enumerate((1600, 160)):
        site.now += HOUR
        site.open(LIMITED | {"state_dir": f"state{number}"})
        site.send([reading(hour, None) | {"pressure": pressure} for hour in range(5)])
        traces, _ = kept.read(site.stored, EARLIEST, LATEST, ["pressure"], 20)
        assert set(traces.sensor(0).value) == {pressure}


def test_a_value_with_no_unit_has_no_space_before_its_comma(bench):
    site = bench(with_sensors(pressure={"explained_by": "level", "limits": {"high": 200}}))
    feed(site, readings(0, 300) + readings(300, 301, None, 90))
    assert re.search(r"read [\d.]+, expected", report_station(site.config, "dam", *hours(0, 301)))
