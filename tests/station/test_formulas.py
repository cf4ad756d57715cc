import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.config import load_config
from streamnb.readings.block import ALERT, NORMAL, Block
from streamnb.readings.units import DAY, HOUR, MINUTE, SECOND
from streamnb.station import Station, as_they_stand
from streamnb.store.packing import pack, unpack
from tests.stations import NOW, START, station_config

NAN = math.nan
EXAMPLES = Path(__file__).parents[2] / "config/formulas"


def block_of(config, rows, step=HOUR):
    """A row is its values, or its time from the start and its values."""
    timed = [row if isinstance(row, tuple) else (i * step, row) for i, row in enumerate(rows)]
    values = [[row.get(name, NAN) for name in config.names] for _, row in timed]
    return Block.of([START + time for time, _ in timed], values)


def run(config, rows, step=HOUR):
    """Gives each sensor's values as they stand at the end, and the verdicts."""
    config = station_config(config) if isinstance(config, dict) else config
    station, block = Station(config), block_of(config, rows, step)
    verdicts = station.process(block, NOW)
    values = as_they_stand(config, block.time, block.values, lambda _: station.derivation)
    return dict(zip(config.names, values.T.tolist(), strict=True)), verdicts


def near(values, rel=1e-9):
    return pytest.approx(values, rel=rel, nan_ok=True)


def causes(verdicts, sensor):
    return [{r["sensor"]: r["cause"] for r in row}.get(sensor) for row in verdicts.reasons()]


def example(name):
    return load_config(EXAMPLES / f"{name}.yaml").stations["north-dam"]


def test_the_vibrating_wire_example():
    """8,000 digits are 2,828.427 Hz. Each term is worked out by itself."""
    raw = {"p1_hz": 2828.427125, "p2_digits": 7999, "p1_temp": 10, "p2_temp": 10}
    found, _ = run(example("vibrating-wire"), [raw | {"air_pressure": 97.9}])
    assert found["p1"] == near([104.8168 + 0.18 - 1.5], 1e-7)
    pressure = -13.43664 - 859.8925 + 978.5 + 0.18 - 1.5
    assert found["p2"] == near([371.2 + pressure / 9.807], 1e-7)


def test_the_weir_example():
    """The notch is within 1% of the Cone equation, Q = 2.49 h^2.48 in feet and seconds. The other
    flows are those that the `fluids` package gives for Kindsvater and Carter.
    """
    rows = [{"toe_stage": a, "gallery_stage": b} for a, b in ((0.1, 0.05), (0.2, 0.15), (-1, -1))]
    found, _ = run(example("weirs"), rows)
    cone = [2.49 * (head / 0.3048) ** 2.48 * 28.3168 for head in (0.1, 0.2, 0)]
    assert found["toe_seepage"] == near(cone, 0.01)
    assert found["gallery_seepage"] == near([10.4271, 55.2829, 0], 1e-4)


def test_the_rain_example():
    tips = [100, 100, 110, 135, 5, 5, 5, 5]
    found, _ = run(example("rain"), [{"bucket_tips": count} for count in tips], DAY)
    assert found["rain"] == near([NAN, 0, 2, 5, 1, 0, 0, 0])
    assert found["rain_72h"] == near([NAN, 0, 2, 7, 8, 6, 1, 0])


def test_the_angle_example():
    found, _ = run(example("angle"), [{"bearing": angle} for angle in (354, 359, 1, 85, 265)])
    assert found["turn"] == near([-1, 4, 6, 90, -90])


def test_the_share_of_head_example():
    rows = [{"water_level": level, "tailwater": 360, "p1": 385} for level in (420, 400)]
    found, verdicts = run(example("share-of-head"), rows, 100 * DAY)
    assert found["p1_share"] == near([25 / 60, 25 / 40])
    assert causes(verdicts, "p1_share")[1] == "above_limit"


@pytest.mark.parametrize(
    ("formula", "row", "cause"),
    [
        ("a / b", {"a": 1, "b": 0}, "undefined"),
        ("min(a / b, 5)", {"a": 1, "b": 0}, "undefined"),
        ("sum_over(a / b, '1h') + 1", {"a": 1, "b": 0}, "undefined"),
        ("sqrt(a) + b", {"a": -1, "b": 0}, "undefined"),
        ("a * 9**9**9**9 + b", {"a": 1, "b": 0}, "undefined"),
        ("a + b", {"a": 1}, "missing_input"),
        ("a + b", {"a": 1, "b": -9999}, "missing_input"),
        ("increase(b) + a", {"a": 1, "b": 7999}, "missing_input"),
    ],
)
def test_what_cannot_be_worked_out_is_missing_with_its_reason(formula, row, cause):
    config = station_config({"a": {}, "b": {"range": {"high": 100}}, "x": {"formula": formula}})
    station = Station(config)
    verdicts = station.process(block_of(config, [row]), NOW)
    assert math.isnan(verdicts.block.values[0, 2])
    assert causes(verdicts, "x") == [cause]
    assert station.view(NOW)["faults"]["x"] == cause


def test_inputs_may_come_apart_within_their_age():
    sensors = {"a": {}, "b": {"max_age": "2h"}, "x": {"formula": "a + b"}}
    rows = [(0, {"a": 1}), (SECOND, {"b": 10})] + [(n * HOUR, {"a": 1 + n}) for n in (1, 2, 3)]
    found, verdicts = run(sensors, rows)
    assert found["x"] == near([11, NAN, 12, 13, NAN])
    assert verdicts.block.values[:, 2].tolist() == near([NAN, 11, NAN, 13, NAN])
    assert causes(verdicts, "x")[4] == "missing_input"


def test_a_fast_input_makes_no_readings_of_a_slow_one():
    rows = [(0, {"dip": 5, "air": 1})] + [(hour * HOUR, {"air": 1}) for hour in range(1, 50)]
    found, verdicts = run({"dip": {}, "air": {}, "x": {"formula": "dip - air"}}, rows)
    assert found["x"] == near([4] + [NAN] * 49)
    assert "missing_input" not in causes(verdicts, "x")


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_two_loggers_batches_meet_at_their_own_times(order):
    rows = [(hour * HOUR, {name: hour}) for name in order for hour in range(24)]
    _, verdicts = run({"a": {}, "b": {}, "x": {"formula": "a + 100 * b"}}, rows)
    assert verdicts.block.values[24:, 2].tolist() == near([101 * hour for hour in range(24)])


@pytest.mark.parametrize(("step", "rows"), [(HOUR, 2000), (MINUTE, 40_000)])
def test_a_hand_reading_of_weeks_ago_meets_the_level_of_its_time(step, rows):
    levels = [(row * step, {"level": 400 + row * step / DAY}) for row in range(rows)]
    dips = [(3 * DAY + 10 * MINUTE, {"dip": 1}), (rows * step + DAY, {"dip": 1})]
    found, _ = run({"level": {}, "dip": {}, "x": {"formula": "dip * level"}}, levels + dips)
    assert found["x"][-2:] == pytest.approx([403, NAN], abs=1 / 30, nan_ok=True)  # within the hour


def test_an_input_beyond_its_range_breaks_the_limit_of_what_it_feeds():
    sensors = {
        "stage": {"range": {"low": 0, "high": 0.3}},
        "flow": {"formula": "1380 * stage**2.5"},
    }
    sensors["total"] = {"formula": "flow + 1", "limits": {"high": 40}}
    _, verdicts = run(sensors, [{"stage": stage} for stage in (0.1, 0.35, -1)])
    assert verdicts.alarm.tolist() == [False, True, True]
    assert causes(verdicts, "flow")[1:] == ["out_of_range", "missing_input"]
    assert causes(verdicts, "total")[1:] == ["above_limit", "missing_input"]


def test_a_backlog_counts_no_rain_twice():
    sensors = {"tips": {}, "x": {"formula": "sum_over(increase(tips), '1d')"}}
    hours = [0, 1, 2, 10, 11, *range(9, 2, -1), 12]
    found, _ = run(sensors, [(hour * HOUR, {"tips": 1000 + hour}) for hour in hours])
    assert (np.nanmax(found["x"]), found["x"][-1]) == (12, 12)


def test_one_wild_value_leaves_with_its_window():
    rows = [{"a": 1e25 if hour == 3 else 0.1} for hour in range(30)]
    found, _ = run({"a": {}, "x": {"formula": "mean_over(a, '5h')"}}, rows)
    assert found["x"][8:] == near([0.1] * 22)


@given(st.lists(st.tuples(st.integers(1, 200), st.floats(-100, 100)), min_size=1, max_size=60))
def test_a_window_holds_what_came_after_its_first_instant(steps):
    times, values = np.cumsum([step for step, _ in steps]), [value for _, value in steps]
    rows = [(int(time) * MINUTE, {"a": value}) for time, value in zip(times, values, strict=True)]
    found, _ = run({"a": {}, "x": {"formula": "sum_over(a, '3h')"}}, rows)
    inside = (times[None] <= times[:, None]) & (times[None] > times[:, None] - 180)
    assert found["x"] == pytest.approx(inside @ values, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_blocks_and_restarts_change_no_bit(seed):
    formulas = {"x": "a * b", "y": "sum_over(increase(a) + x, '5h')", "z": "mean_over(b, '1d') - y"}
    config = station_config({"a": {}, "b": {}} | {n: {"formula": f} for n, f in formulas.items()})
    rng = np.random.default_rng(seed)
    shifts = rng.choice([0, -3, -40, 30, -2000], 700, p=[0.88, 0.04, 0.04, 0.02, 0.02])
    values = np.full((700, 5), NAN)
    values[:, :2] = np.where(rng.random((700, 2)) < 0.3, NAN, rng.random((700, 2)).cumsum(axis=0))
    block = Block.of(START + HOUR * (np.arange(700) + shifts), values)
    whole, cut, parts = Station(config), Station(config), []
    wanted = whole.process(block, NOW)
    for rows in np.split(np.arange(700), np.unique(rng.integers(1, 700, 60))):
        parts.append(cut.process(block.take(rows), NOW).block.values)
        cut = Station(config, unpack(pack(cut.state())))
    np.testing.assert_array_equal(np.concatenate(parts), wanted.block.values)
    assert np.isfinite(wanted.block.values[:, 4]).sum() > 200


def test_an_old_record_in_the_derived_unit_is_taken_but_the_raw_value_wins():
    found, _ = run({"hz": {}, "x": {"formula": "2 * hz"}}, [{"x": 7}, {"hz": 4, "x": 7}])
    assert found["x"] == [7, 8]


def test_a_sensor_that_only_feeds_is_screened_and_held_to_its_limits_but_not_judged():
    config = station_config({"hz": {"limits": {"high": 50}}, "x": {"formula": "0 * hz + 1"}})
    rows = [{"hz": 1 + hour % 2} for hour in range(100)] + [{"hz": 40}, {"hz": 60}]
    block = block_of(config, rows)
    verdicts = Station(config).process(block._replace(label=block.label * 0), NOW)
    assert np.isnan(verdicts.expected[:, 0]).all()
    assert (verdicts.status[-2:] == ALERT).tolist() == [False, True]


def test_a_sensor_may_have_its_own_delays():
    limited = {"limits": {"high": 1}}
    sensors = {"a": limited, "b": limited | {"alarm": {"off_readings": 1, "on_delay": "0s"}}}
    config = station_config(sensors, alarm={"on_delay": "1h"})
    _, verdicts = run(config, [dict.fromkeys("ab", value) for value in (2, 2, 0, 0, 0)])
    assert [(c.row, c.sensor) for c in verdicts.changes] == [(0, "b"), (1, "a"), (2, "b"), (4, "a")]


@pytest.mark.parametrize(
    ("limits", "broken"),
    [({"rise": 3}, [2]), ({"fall": 1}, [3, 4]), ({"rate": 1, "fall": 3}, [1, 2, 4])],
)
def test_a_rise_and_a_fall_have_their_own_limits(limits, broken):
    _, verdicts = run({"a": {"limits": limits}}, [{"a": value} for value in (0, 2, 6, 4, 0)])
    assert (verdicts.status == ALERT).nonzero()[0].tolist() == broken


def alarms_of(verdicts):
    return [(c.row, c.sensor, c.cause, c.active) for c in verdicts.changes]


def apart(scans, skew=0):
    """Hourly scans, with each value in a message of its own."""
    return [
        (hour * HOUR + place * skew, {name: value})
        for hour, scan in enumerate(scans)
        for place, (name, value) in enumerate(scan.items())
    ]


@pytest.mark.parametrize("skew", [0, SECOND, 5 * MINUTE])
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_scan_in_separate_messages_gives_one_value(order, skew):
    sensors = {"a": {}, "b": {}, "gap": {"formula": "a - b", "limits": {"high": 1}}}
    sensors["day"] = {"formula": "sum_over(gap, '24h')", "limits": {"high": 13}}
    values = [{"a": 10 + 2 * (hour >= 20), "b": 9.5 + 2 * (hour >= 20)} for hour in range(30)]
    found, verdicts = run(sensors, apart([{name: x[name] for name in order} for x in values], skew))
    judged = verdicts.block.values[:, 2]
    assert judged[~np.isnan(judged)].tolist() == [0.5] * 30
    assert np.nanmax(found["day"]) == 12
    assert alarms_of(verdicts) == []


@pytest.mark.parametrize("separately", [False, True])
def test_a_weekly_round_waits_for_that_weeks_barometer(separately):
    rows = [(week * 7 * DAY, {"hz": 100 + week, "air": week}) for week in range(12)]
    if separately:
        rows = [(t + 5 * MINUTE * (n == "air"), {n: x[n]}) for t, x in rows for n in x]
    rows += [(84 * DAY + HOUR, {"hz": 120}), (84 * DAY + HOUR + 5 * MINUTE, {"air": 20})]
    found, verdicts = run({"hz": {}, "air": {}, "p": {"formula": "hz - air"}}, rows)
    assert verdicts.block.values[-2:, 2].tolist() == near([NAN, 100])
    assert found["p"][-2:] == near([100, NAN])


def test_a_scan_that_is_completed_later_teaches_with_its_own_label():
    config = station_config({"hz": {}, "air": {}, "p": {"formula": "hz - air"}})
    block = block_of(
        config, apart([{"hz": 100 + hour % 3, "air": 1} for hour in range(40)], MINUTE)
    )
    block.label[::2] = NORMAL
    station = Station(config)
    station.process(block, NOW)
    assert station.detector.learned == (40, 0)


PRESSURE = {"raw": {}, "air": {}, "p": {"formula": "raw - air", "limits": {"high": 50}}}


@pytest.mark.parametrize("dead", [{}, {"air": 7999}])
@pytest.mark.parametrize("since", [0, 1, 200])
def test_with_a_dead_barometer_limits_go_by_its_last_value_and_say_so(dead, since):
    rows = [{"raw": 120, "air": 96}] * 20 + [{"raw": 120} | dead] * since + [{"raw": 900} | dead]
    found, verdicts = run(PRESSURE, rows)
    assert found["p"][-1] == 804
    (change,) = verdicts.changes
    assert (change.row, change.cause, change.entry["value"]) == (20 + since, "above_limit", 804)
    assert change.entry.get("stale_inputs") == (["air"] if dead or since > 3 else None)
    assert verdicts.status[-1] == ALERT


def test_limits_wait_ten_minutes_at_most_for_another_loggers_input():
    station = Station(config := station_config(PRESSURE))
    rows = apart([{"raw": 120, "air": 96}] * 20 + [{"raw": 900}])
    assert not station.process(block_of(config, rows), NOW).alarm.any()
    assert not station.has_overdue(NOW + 9 * MINUTE)
    assert [c.entry["value"] for c in station.check_overdue(NOW + 10 * MINUTE)] == [804]
    assert not station.has_overdue(NOW + 11 * MINUTE)
    verdicts = station.process(block_of(config, [(20 * HOUR, {"air": 97})]), NOW)
    assert (verdicts.changes, verdicts.alarm[0]) == ([], True)


@pytest.mark.parametrize("real", [False, True])
def test_an_alarm_on_a_stale_input_is_withdrawn_only_if_the_input_disproves_it_all(real):
    rows = apart([{"raw": 120, "air": 96}] * 12)
    rows += [(hour * HOUR, {"raw": 150 + 20 * (real and hour == 17)}) for hour in range(12, 24)]
    rows += [(hour * HOUR, {"air": 110}) for hour in range(12, 24)]
    station = Station(config := station_config(PRESSURE))
    changes = station.process(block_of(config, rows), NOW).changes
    assert changes[0].active
    assert changes[-1].entry.get("corrected", False) != real
    found = [(x["since"], x["value"], "stale_inputs" in x) for x in station.alarms.listed()]
    assert found == [(START + 17 * HOUR, 60, False)] * real


@pytest.mark.parametrize("function", ["mean_over", "sum_over"])
def test_a_weir_past_its_range_breaks_the_limit_of_a_window(function):
    flow = {"formula": f"{function}(1400 * stage**2.5, '3h')", "limits": {"high": 20}}
    rows = [{"stage": 0.1}] * 10 + [{"stage": 0.45}] + [{"stage": 0.1}]
    found, verdicts = run({"stage": {"range": {"high": 0.3}}, "flow": flow}, rows)
    assert alarms_of(verdicts) == [(10, "flow", "above_limit", True)]
    assert found["flow"][-1] < 20


def test_two_stamps_that_are_hours_fast_do_not_empty_a_window():
    day = {"formula": "sum_over(rain, '6h')", "limits": {"high": 100}}
    rows = [(n * 10 * MINUTE + 20 * HOUR * (n in (17, 18)), {"rain": 5}) for n in range(30)]
    found, verdicts = run({"rain": {}, "day": day}, rows)
    assert (found["day"][-1], verdicts.alarm[-1]) == (140, True)


@pytest.mark.parametrize("order", [1, -1])
def test_a_quick_backlog_raises_a_breach_that_only_one_later_window_has(order):
    sensors = {"a": {}, "x": {"formula": "sum_over(a, '200m')", "limits": {"high": 205.5}}}
    minutes = [*range(300), *range(500, 800), *range(300, 500)[::order]]
    rows = [(n * MINUTE, {"a": 1 + 3 * (n in (410, 609))}) for n in minutes]
    _, verdicts = run(sensors, rows)
    assert [(c.entry["since"], c.entry["value"]) for c in verdicts.changes] == [
        (START + 609 * MINUTE, 206)
    ]


def test_a_mean_is_weighted_by_time():
    rows = [(hour * HOUR, {"a": 10}) for hour in range(7)]
    rows += [(6 * HOUR + minute * MINUTE, {"a": 12}) for minute in range(1, 11)]
    found, _ = run({"a": {}, "x": {"formula": "mean_over(a, '6h')"}}, rows)
    assert found["x"][-1] == pytest.approx(10 + 2 * 10 / 360)


def test_a_window_moves_on_when_its_input_is_quiet():
    sensors = {"tip": {}, "p": {}, "x": {"formula": "sum_over(tip, '3h')", "limits": {"high": 10}}}
    found, verdicts = run(sensors, [{"tip": 4, "p": 1}] * 3 + [{"p": 1}] * 5)
    assert found["x"] == near([4, 8, 12, NAN, 4, 0, 0, 0])
    assert verdicts.alarm.tolist() == [0, 0, 1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("counts", "rises"),
    [
        ([640.6, 641, 640.9, 641, 641.4], [0.4, 0, 0, 0.4]),
        ([641, 640.9, 640.9, 640.9, 645], [0, 0, 0, 4]),
        ([641, 0, 641.4, 642], [0, 0.4, 0.6]),
        ([641, 0, 0, 641], [0, 0, 0]),
        ([641, 7999, 0, 642], [NAN, 0, 1]),
        ([641, 0, 2, 5], [0, 2, 3]),
        ([641, 3, 4], [3, 1]),
        ([1000, 900, 950, 1000, 1001], [0, 0, 0, 1]),
        ([1005, 400, 1006], [0, 1]),
        ([5, 0, 2, 4, 6], [0, 2, 2, 2]),
        ([641, *range(400, 409)], [0] * 7 + [1, 1]),
    ],
)
def test_a_counters_dip_or_false_zero_is_no_rain_but_a_reset_loses_none(counts, rises):
    found, _ = run({"n": {}, "x": {"formula": "increase(n)"}}, [{"n": count} for count in counts])
    assert found["x"] == near([NAN, *rises])


BACKED_UP = {"radar": {"range": {"high": 500}}, "bubbler": {}}
BACKED_UP["level"] = {"formula": "first(radar, bubbler + 0.5)", "limits": {"high": 450}}


@pytest.mark.parametrize("failed", [{}, {"radar": -7999}, {"radar": 999}])
@pytest.mark.parametrize("order", [None, 1, -1], ids=["together", "main first", "backup first"])
def test_a_backup_gauge_serves_while_the_first_has_no_good_value(failed, order):
    sound = [{"radar": 400, "bubbler": 401}]
    rows = sound * 12 + [failed | {"bubbler": 401}] * 6 + sound * 3
    if order:
        rows = apart([dict([*row.items()][::order]) for row in rows])
    found, verdicts = run(BACKED_UP, rows)
    assert [x for x in found["level"] if not math.isnan(x)] == [400] * 12 + [401.5] * 6 + [400] * 3
    assert alarms_of(verdicts) == []


def test_a_quicker_backup_adds_no_values_and_with_none_good_the_limit_is_unchecked():
    rows = [
        (n * 10 * MINUTE, {"bubbler": 401} | ({} if n % 6 else {"radar": 400})) for n in range(61)
    ]
    rows += [(11 * HOUR, {"radar": 7999, "bubbler": 7999})]
    found, verdicts = run(BACKED_UP, rows)
    assert [x for x in found["level"] if not math.isnan(x)] == [400] * 11
    assert alarms_of(verdicts) == [(61, "level", "limit_unchecked", True)]


def test_a_first_input_with_an_age_follows_the_others_between_its_scans():
    sensors = {"dip": {"max_age": "3h"}, "air": {}, "x": {"formula": "dip - air"}}
    rows = [{"air": 0}] * 5 + [{"dip": 5, "air": 1}] + [{"air": hour} for hour in range(2, 7)]
    assert run(sensors, rows)[0]["x"][5:] == near([4, 3, 2, 1, NAN, NAN])


def test_a_value_that_equals_its_limit_but_for_rounding_does_not_break_it():
    sensors = {"a": {}, "b": {"formula": "a * 0.1", "limits": {"high": 0.3}}}
    sensors["c"] = {"limits": {"rise": 0.1, "per": "1h"}}
    levels = [412.2, 412.3, 412.4, 412.5, 412.6, 412.7001]
    _, verdicts = run(sensors, [{"a": 3, "c": level} for level in levels])
    assert alarms_of(verdicts) == [(5, "c", "rate_of_change", True)]
