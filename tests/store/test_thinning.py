"""Old readings are thinned and not erased, and all that reads them knows it."""

import json

import numpy as np
import pytest

from streamnb.readings.block import ALERT, NORMAL, UNLABELLED, Block
from streamnb.readings.times import EARLIEST, LATEST, format_time, format_times
from streamnb.readings.units import DAY, HOUR, MINUTE
from streamnb.reports import report_station
from streamnb.store import train_station
from streamnb.store.records import DAILY, HOURLY
from tests.console.test_without_browser import client_of
from tests.pages import Page
from tests.stations import START
from tests.store.records import SMALL_CAP, exported, file_bytes, put, sensors_of, simulated, stored

DAYS = 40
ROWS = DAYS * 1440


def dam(sensors=None, **first):
    return {"stations": {"dam": {"sensors": sensors or sensors_of(**first)}}} | SMALL_CAP


def by_day(extreme, time, values):
    days = time // DAY
    return [extreme(values[days == day], axis=0).tolist() for day in np.unique(days)]


def test_each_hour_the_extremes_and_all_under_an_alarm_stay(bench, caplog):
    site, given = bench(dam(limits={"high": 190})), simulated(0, ROWS)
    given.values[3000:3200, 1] += 40
    given.label[3000:3200] = UNLABELLED
    given.values[4000:4100, 2] = 7999
    given.label[5000:5030] = ALERT
    put(site, given.take(slice(7000)))
    corrected = format_time(START + 6011 * MINUTE)
    value = given.values[6011, 2] = given.values[6011, 2] + 0.001
    site.command("correct", sensor="p1", time=corrected, value=value)
    put(site, given.take(slice(7000, None)))

    assert file_bytes(site) <= 1_000_000
    kept, _ = site.stored.archive.amendments.amended(stored(site))
    seq, time, values = kept.head["seq"], kept.head["time"], kept.body["value"]
    assert (kept.head["thinned"][seq < ROWS // 2] == HOURLY).all()
    assert not kept.head["thinned"][-2000:].any()
    assert len(seq) < ROWS / 2
    assert (np.isnan(values) | (values == given.values[seq])).all()
    assert (time == given.time[seq]).all() and (kept.head["label"] == given.label[seq]).all()
    whole = seq[~np.isnan(values).any(axis=1)]
    assert {*(given.time[whole] // HOUR)} == {*(given.time // HOUR)}
    assert {*range(3000, 3200), *range(5000, 5030), 6011} <= {*whole}
    values, true = (np.where(x == 7999, np.nan, x) for x in (values, given.values))
    for extreme in (np.nanmin, np.nanmax):
        assert by_day(extreme, time, values) == by_day(extreme, given.time, true)

    entry = json.loads(site.store.value("SELECT detail FROM audit WHERE event = 'thinned'"))
    assert (entry["from"], entry["level"]) == (format_time(START), "hourly")
    assert f"thinned the readings of {entry['from']} to {entry['to']} to hourly" in caplog.text
    assert site.stored.station.detector.learned == (ROWS - 230, 30)


def test_days_stay_when_hours_will_not_fit(bench):
    site, given = bench(dam()), simulated(0, 60_000, 20 * MINUTE)
    put(site, given)
    head, body, _ = stored(site)
    assert file_bytes(site) <= 1_000_000
    assert [*dict.fromkeys(head["thinned"])] == [DAILY, HOURLY, 0]
    assert {*(head["time"][~head["partial"]] // DAY)} == {*(given.time // DAY)}
    highest = by_day(np.nanmax, head["time"], body["value"])
    assert highest == by_day(np.nanmax, given.time, given.values)


def test_a_store_that_cannot_be_thinned_passes_its_cap_and_says_so_once(bench, caplog):
    site = bench(dam(limits={"high": 100}))
    put(site, simulated(0, 30_000))
    assert len(stored(site).head) == 30_000
    assert site.registry.used_bytes > 1_000_000
    assert caplog.text.count("nothing more can be thinned") == 1


def test_exports_reports_and_charts_say_where_it_is_thinned(bench):
    site = bench(dam())
    client, page = client_of(site.config), "/sensor?station=dam&sensor=p0&last=all"
    put(site, simulated(0, 10_000))
    assert "thinned" not in exported(site)[0]
    assert "10,000 values" in Page(client.get(page).text).text
    put(site, simulated(10_000, ROWS))
    rows = exported(site)
    assert [*dict.fromkeys(row["thinned"] for row in rows)] == ["hourly", ""]
    last = [row["time"] for row in rows if row["thinned"]][-1]
    said = f"{format_time(START)[:10]} 12:26 to {last[:10]} {last[11:16]} are thinned to hourly"
    values = sum(bool(row["p0"]) for row in rows)
    assert f"{values:,} values" in Page(client.get(page).text).text
    for html in (
        report_station(site.config, "dam", EARLIEST, LATEST),
        client.get(page).text,
        client.get("/review?station=dam&from=2020-01-01").text,
    ):
        assert said in " ".join(Page(html).text.split())
    assert "thinned to" not in client.get(page.replace("all", "day")).text


@pytest.mark.parametrize(("unit", "factor"), [("m", 1.0), (None, 1.0001)])
def test_a_change_of_config_keeps_what_thinned_years_taught(bench, unit, factor):
    def config(unit=None, factor=1.0):
        derived = {"formula": f"raw * {factor}", "explained_by": ["level"]}
        return dam({"level": {"unit": unit}, "raw": {}, "p": derived})

    def raw(block):
        block.values[:, 2] = np.nan
        return block

    site, years = bench(config()), 3 * 365 * 4
    put(site, raw(simulated(0, years, 6 * HOUR)))
    put(site, raw(simulated(years * 360, years * 360 + 70_000, label=UNLABELLED)))
    before = site.stored.summary(site.now)["sensors"]["p"]
    assert stored(site).head["thinned"][years + 100]
    site.open(config(unit, factor))
    site.model()
    after = site.stored.summary(site.now)["sensors"]["p"]
    assert after["sigma"] == pytest.approx(before["sigma"], rel=0.1)
    assert site.stored.station.detector.learned == (years, 0)


@pytest.mark.parametrize(("pace", "level"), [(MINUTE, HOURLY), (20 * MINUTE, DAILY)])
def test_the_extremes_that_stay_do_not_widen_the_band(bench, pace, level):
    site, taught = bench(dam()), 20_000
    put(site, simulated(0, taught, pace))
    put(site, simulated(taught, 4 * taught, pace, label=UNLABELLED))
    head = stored(site).head
    assert (head["thinned"][head["seq"] < taught] == level).all()
    site.command("label", from_=format_time(START), to=format_time(START + 1), label="none")
    site.model()
    step = site.stored.summary(site.now)["sensors"]["p0"]["smallest_step"]
    whole = bench(dam() | {"store": {}})
    put(whole, simulated(0, taught, pace))
    assert step == pytest.approx(
        whole.stored.summary(site.now)["sensors"]["p0"]["smallest_step"], 0.2
    )


def test_sums_and_formulas_of_two_loggers_come_out_the_same(bench):
    sensors = sensors_of(1) | {"rain": {}, "tips": {}, "air": {"max_age": "5m"}}
    sensors |= {
        "wet": {"formula": "sum_over(rain, '24h')"},
        "tipped": {"formula": "sum_over(0.2 * increase(tips), '24h')"},
        "net": {"formula": "p0 - air"},
    }
    rng, rows = np.random.default_rng(0), 22_000
    first = simulated(0, rows, responses=1)
    tips = rng.poisson(0.5, rows) * (np.arange(rows) % 3000 < 200)
    values = np.full((rows, 2, 8), np.nan)
    values[:, 0, 4] = rng.normal(96, 1, rows).round(2)  # the barometer's logger sends first
    values[:, 1, :4] = np.column_stack([first.values, 0.2 * tips, tips.cumsum()])
    time = np.column_stack([first.time - 40 * 10**9, first.time]).ravel()
    given = Block.of(time, values.reshape(-1, 8), NORMAL)
    site, whole = bench(dam(sensors)), bench({"stations": {"dam": {"sensors": sensors}}})
    for one in (site, whole):
        put(one, given)
    true = {row["time"]: row for row in exported(whole)}
    thinned = [row for row in exported(site) if row["thinned"]]
    assert 200 < len(thinned) < rows / 2
    for name in ("wet", "tipped", "net"):
        pairs = [(x[name], true[x["time"]][name]) for x in thinned if x[name] and x["p0"]]
        assert len(pairs) > 100
        np.testing.assert_allclose(*np.array(pairs, float).T, atol=1e-9)


def test_a_rain_gauge_keeps_its_total_with_no_formula_to_ask_for_it(bench):
    site, given = bench(dam(sensors_of() | {"p1": {}})), simulated(0, ROWS)
    given.values[:, 2] = 0.2 * (np.random.default_rng(0).random(ROWS) < 0.01)
    put(site, given)
    head, body, _ = stored(site)
    assert len(head) < ROWS * 0.7
    assert np.nansum(body["value"][:, 2]) == pytest.approx(given.values[:, 2].sum())


def test_a_thinned_span_is_not_learned_twice_but_takes_a_new_sensors_values(bench):
    config = dam(sensors_of() | {"well": {}})
    site, given = bench(config), simulated(0, ROWS)
    given = Block.of(given.time, np.column_stack([given.values, np.full(ROWS, np.nan)]), NORMAL)
    put(site, given)
    again = [
        dict(zip(("time", "level", "p0", "p1"), (time, *values), strict=False), label="normal")
        for time, values in zip(format_times(given.time[:50]), given.values.tolist(), strict=False)
    ]
    assert site.send(again)["rejected"][0]["reason"] == "too_old"
    assert site.stored.station.detector.learned == (ROWS, 0)
    site.stack.close()
    dips = Block.of(given.time[:9000:1000] + 7, [[np.nan] * 3 + [3.5]] * 9, NORMAL)
    counts, _ = train_station(site.config, "dam", [given.take(slice(9000)), dips], print)
    assert (counts["expired"] + counts["repeated"], counts["normal"]) == (9000, 9)
