import json
from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.config import parse_config
from streamnb.readings.times import parse_time
from streamnb.readings.units import DAY, HOUR, YEAR
from streamnb.station import Station
from tests.bench import feed
from tests.stations import DAM, NOW, at, reading, readings, with_sensors


def feed_in_time(site, rows, size):
    """Each message arrives when its last reading is taken."""
    for start in range(0, len(rows), size):
        site.now = parse_time(rows[start : start + size][-1]["time"], UTC)
        site.send(rows[start : start + size])


def causes(verdict):
    return {reason["sensor"]: reason["cause"] for reason in verdict["reasons"]}


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(1, 400), st.booleans()), min_size=1, max_size=8))
def test_power_cuts_and_message_sizes_change_nothing(bench, steps):
    site, calm, rows, got = bench(), bench(), [], []
    for size, cut in steps:
        part = [reading(h, fault=9 * (h % 200 > 190)) for h in range(len(rows), len(rows) + size)]
        rows += part
        got += site.send(part)["verdicts"][0]
        if cut:
            site.open()
    (wanted,) = calm.send(rows)["verdicts"]
    assert [(v["status"], v["alarm"]) for v in got] == [(v["status"], v["alarm"]) for v in wanted]
    assert site.model() == calm.model()


SPANS = st.tuples(
    st.integers(0, 2999), st.integers(1, 1500), st.sampled_from(["alert", "normal", "none"])
)


@settings(max_examples=8)
@given(st.lists(SPANS, min_size=1, max_size=4))
def test_any_labelling_equals_the_right_labels_from_the_start(bench, spans):
    config = DAM | {"store": {"retention": "1y"}}  # a checkpoint every few hundred readings
    site, right, rows = bench(config), bench(config), readings(0, 3000)
    feed_in_time(site, rows, 300)
    for start, length, label in spans:
        assert site.command("label", from_=at(start), to=at(start + length), label=label)["ok"]
        site.open()
        for row in rows[start : start + length]:
            row["label"] = None if label == "none" else label
    feed(right, rows)
    assert site.model() == right.model()
    labels = [row["label"] for row in rows]
    assert site.stored.confusion.sum(axis=1).tolist() == [
        labels.count(x) for x in ("normal", "alert")
    ]


def test_readings_that_arrive_while_relearning_are_learned(bench):
    site, right = bench(), bench()
    feed(site, readings(0, 4000, label=None))
    site.impatient()
    site.command("label", from_=at(0), to=at(9000), label="normal")
    for start in (4000, 4600):
        assert site.stored.relearning.owed
        assert site.send(readings(start, start + 600))["verdicts"]
        while site.stored.relearning.reached < start - 3900:
            site.step(-1)
    feed(right, readings(0, 5200))
    assert site.model() == right.model()


def test_a_repeated_label_changes_nothing_and_later_readings_stay_unlabelled(bench):
    site = bench()
    feed(site, readings(0, 50, label=None))
    span = {"from_": at(0), "to": at(100), "label": "NORMAL"}
    assert "50 changed" in site.command("label", **span)["message"]
    assert "0 changed" in site.command("label", **span)["message"]
    feed(site, readings(50, 60, label=None))
    site.command("label", from_=at(0), to=at(1), label="none")
    assert site.stored.station.detector.learned == (49, 0)


def test_adding_and_removing_sensors_and_stations_keeps_the_rest(bench):
    site = bench()
    feed(site, readings(0, 400))
    site.open({"stations": {"weir": {"sensors": {"flow": {}}}}})
    site.open(with_sensors(temperature=None, seepage={}))
    site.model()
    assert site.stored.station.detector.learned == (400, 0)
    row = reading(400, None, fault=9) | {"seepage": 1}
    del row["temperature"]
    (verdict,) = site.send(row)["verdicts"]
    assert causes(verdict) == {"pressure": "deviation", "seepage": "warming_up"}


@pytest.mark.parametrize(("others", "said"), [("reject", ["removed"]), ("ignore", [])])
def test_a_dropped_station_is_announced_unless_another_process_may_own_it(bench, others, said):
    site = bench()
    text = json.dumps(
        {"stations": {"weir": {"sensors": {"a": {}}}}, "mqtt": {"other_stations": others}}
    )
    site.configure(parse_config(text))
    assert [body["reason"] for body in site.published()["alarm"]] == said


def test_new_loads_are_learned_from_stored_readings(bench):
    site, right = bench(with_sensors(pressure={"unit": "kPa"})), bench()
    feed(site, readings(0, 400))
    feed(right, readings(0, 400))
    site.open(DAM)
    assert site.model() == right.model()


def test_values_in_another_unit_are_never_mixed(bench):
    site = bench()
    feed(site, readings(0, 400))
    before = site.model()
    site.open(with_sensors(pressure={"unit": "bar", "explained_by": ["level"]}))
    site.model()
    assert site.stored.station.detector.learned == (400, 0)
    site.open(DAM)
    assert site.model() == before
    site.open(with_sensors(pressure={"unit": "bar", "explained_by": ["level"]}))
    site.model()
    (verdict,) = site.send(reading(400, None) | {"pressure": 1.6})["verdicts"]
    assert causes(verdict) == {"pressure": "warming_up"}


def test_reset_learns_a_replaced_instrument_from_its_date(bench):
    site = bench()
    feed(site, readings(0, 400) + readings(400, 700, fault=50))
    assert site.command("reset", sensor="pressure", from_=at(400))["ok"]
    site.open()
    site.model()
    good, old = site.send(reading(700, None, fault=50), reading(701, None))["verdicts"]
    assert (good["status"], old["status"]) == ("normal", "alert")
    assert site.stored.station.detector.learned == (700, 0)


def test_backfill_from_a_replaced_instrument_is_not_learned_for_the_new_one(bench):
    site = bench()
    feed(site, readings(400, 700, fault=50))
    site.command("reset", sensor="pressure", from_=at(400))
    feed(site, readings(0, 400))
    site.model()
    good, old = site.send(reading(700, None, fault=50), reading(701, None))["verdicts"]
    assert (good["status"], old["status"]) == ("normal", "alert")


def test_retention_drops_old_readings_but_not_their_lesson(bench):
    site, whole = bench(DAM | {"store": {"retention": "20d"}}), bench()
    for one in (site, whole):
        feed_in_time(one, readings(0, 1500), 10)
    first, _ = site.stored.archive.span()
    assert 20 * 24 <= (site.stored.station.watermark - first) / HOUR <= 23 * 24
    assert (
        "beyond retention" in site.command("label", from_=at(0), to=at(9), label="alert")["message"]
    )
    assert site.store.value("SELECT detail FROM audit WHERE event = 'trimmed'").count("retention")
    for one in (site, whole):
        assert one.command("label", from_=at(1200), to=at(1300), label="none")["ok"]
    assert site.model() == whole.model()


def test_a_reading_from_beyond_retention_can_alarm_but_does_not_teach(bench):
    site = bench(with_sensors(level={"limits": {"high": 420}}) | {"store": {"retention": "2d"}})
    feed_in_time(site, readings(0, 100), 1)
    out = site.send(reading(5) | {"level": 421})
    assert (out["rejected"][0]["reason"], out["verdicts"][0]["alarm"]) == ("too_old", True)
    assert site.stored.station.detector.learned == (100, 0)


@pytest.mark.parametrize("error", [40 * YEAR, -NOW])
def test_a_gateway_whose_clock_keeps_leaping_expires_nothing_young(bench, error):
    site = bench(DAM | {"store": {"retention": "30d"}})
    feed_in_time(site, readings(0, 240), 1)
    for hour in range(240, 250):
        site.now = parse_time(at(hour), UTC) + error * (hour % 2)
        site.send(reading(hour))
    assert len(site.stored.archive.read(0, 250).head) == 250


def test_history_is_kept_for_the_retention_after_it_arrives(bench):
    site = bench(DAM | {"store": {"retention": "30d"}})
    feed(site, readings(0, 2000), 100)
    for day in range(1, 40):
        site.now = NOW + day * DAY
        site.send({"level": 410})
        assert bool(site.stored.retention.dropped) == (day > 30) or 30 < day < 35
    assert site.stored.retention.dropped


def test_a_failed_commit_is_undone_in_memory_too(bench, monkeypatch):
    site = bench()
    feed(site, readings(0, 100))
    before = site.model()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(site.outbox, "write", lambda: 1 / 0)
        feed(site, readings(100, 200))
    assert site.model() == before
    assert site.counts["readings", "dam"] == 100
    assert len(site.send(readings(100, 200))["verdicts"][0]) == 100


def test_values_with_no_unit_take_only_the_first_one_named(bench):
    site = bench(with_sensors(pressure={"explained_by": ["level"]}))
    feed(site, readings(0, 400))
    for hour, unit, cause in ((400, "kPa", "deviation"), (401, "psi", "warming_up")):
        site.open(with_sensors(pressure={"unit": unit, "explained_by": ["level"]}))
        site.model()
        assert causes(site.send(reading(hour, None, 9))["verdicts"][0])["pressure"] == cause


def test_a_station_whose_only_response_is_reset_is_unknown(bench):
    site = bench(with_sensors(temperature=None))
    feed(site, readings(0, 100))
    assert "future" in site.command("reset", sensor="pressure", from_="2062-01-01")["message"]
    site.command("reset", sensor="pressure")
    assert site.stored.view(NOW)["status"] == "unknown"


@pytest.mark.parametrize(("ahead", "pairs"), [(300 * DAY, 60), (8 * HOUR, 35_000)])
def test_two_loggers_that_disagree_expire_nothing(bench, ahead, pairs):
    site = bench()
    site.send([reading(day) | {"time": NOW - day * DAY} for day in range(730, 0, -1)])
    for start in range(0, pairs, size := pairs // 60 + 1):
        times = range(NOW + start * 10**9, NOW + min(start + size, pairs) * 10**9, 10**9)
        site.now = times[-1]
        site.send(
            [
                r
                for t in times
                for r in ({"time": t, "level": 410}, {"time": t + ahead, "pressure": t % 997})
            ]
        )
    assert len(site.stored.archive.read(0, 730 + 2 * pairs).head) == site.stored.seq
    assert site.stored.station.state()["timeline"]["clock"] < 731 * DAY
    assert site.stored.view(site.now)["faults"]["pressure"] == "wrong_clock"


def test_a_start_runs_only_the_tails_of_the_stations_that_are_needed(bench, monkeypatch):
    config = {"stations": dict.fromkeys(("dam", "weir"), DAM["stations"]["dam"])}
    site, calm, runs = bench(config), bench(config), []
    for each in (site, calm):
        each.impatient()
        each.send(readings(0, 300))
        each.send(readings(0, 200), station="weir")
    process = Station.process

    def counted(station, block, *rest):
        runs.append(len(block.time))
        return process(station, block, *rest)

    monkeypatch.setattr(Station, "process", counted)
    site.open()
    assert (runs, site.stored.seq) == ([], 300)
    verdicts = site.send(reading(300, fault=9))["verdicts"]
    assert runs == [300, 1]
    assert all(site.registry[name].wants_checkpoint for name in site.registry)
    assert verdicts == calm.send(reading(300, fault=9))["verdicts"]
    assert site.registry["weir"].summary(NOW) == calm.registry["weir"].summary(NOW)


def test_naming_a_unit_keeps_what_erased_readings_taught_and_a_new_formula_says_so(bench, caplog):
    def config(unit=None, factor=1.0):
        head = {"formula": f"{factor} * pressure", "explained_by": ["level"]}
        sensors = with_sensors(level={"unit": unit}, pressure={"unit": unit}, head=head)
        return sensors | {"store": {"retention": "20d"}}

    site = bench(config())
    feed_in_time(site, readings(0, 300) + readings(300, 1000, None), 20)
    before = site.stored.summary(site.now)["sensors"]["head"]["sigma"]
    assert site.stored.archive.start() > 300
    site.open(config("m"))
    site.model()
    assert site.stored.summary(site.now)["sensors"]["head"]["sigma"] == pytest.approx(before)
    assert "lose" not in caplog.text
    site.open(config("m", 1.1))
    assert "['head'] lose what readings that are erased taught them" in caplog.text
    assert "lost_learning" in site.store.value("SELECT detail FROM audit ORDER BY id DESC")


def test_a_limit_that_is_changed_while_learning_again_stays_changed(bench):
    site = bench()
    feed(site, readings(0, 400))
    site.impatient()
    site.command("label", from_=at(0), to=at(9), label="none")
    while not site.stored.relearning.reached:
        site.step(-1)
    limited = with_sensors(level={"unit": "m", "limits": {"high": 400}})
    site.configure(parse_config(json.dumps(limited), site.folder / "config.yaml"))
    site.finish()
    assert causes(site.send(reading(400))["verdicts"][0])["level"] == "above_limit"
