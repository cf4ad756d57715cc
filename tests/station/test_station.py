import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.readings.block import ALERT, NORMAL, UNKNOWN, UNLABELLED, Block, Why
from streamnb.readings.units import DAY, HOUR, SECOND, YEAR
from streamnb.station import Station, dam_instruments
from streamnb.store.packing import pack, unpack
from tests.stations import NOW, SENSORS, START, block, station_config

NAN = np.nan


def one_sensor(sensor, **rest):
    return Station(station_config({"a": sensor}, **rest))


def feed(station, values, first=0):
    time = START + HOUR * np.arange(first, first + len(values))
    return station.process(Block.of(time, np.reshape(values, (len(time), -1))), NOW)


def alarms(station, values, first=0):
    return "".join("#" if on else "." for on in feed(station, values, first).alarm)


@pytest.fixture
def trained():
    station = Station(station_config())
    station.process(block(0, 400), NOW)
    return station


def test_a_limit_works_from_the_first_reading():
    verdicts = feed(one_sensor({"limits": {"low": 0, "high": 10}}), [11, 10, -1])
    assert verdicts.status.tolist() == [ALERT, UNKNOWN, ALERT]
    causes = [reasons[0]["cause"] for reasons in verdicts.reasons()]
    assert causes == ["above_limit", "warming_up", "below_limit"]


def test_the_deadband_holds_an_alarm():
    station = one_sensor({"limits": {"high": 10, "deadband": 1}}, alarm={"off_readings": 1})
    assert alarms(station, [9.5, 11, 9.5, 9.9, 9, 9.5]) == ".###.."


def test_on_and_off_delays():
    delays = {"on_delay": "2h", "off_delay": "3h", "off_readings": 1}
    station = one_sensor({"limits": {"high": 10}}, alarm=delays)
    assert alarms(station, [11, 11, 1, 11, 11, 11, 1, 1, 11, 1, 1, 1, 1]) == ".....#######."


def test_a_warning_is_listed_but_is_not_the_alarm():
    station = one_sensor({"limits": {"warn_high": 5, "high": 10}})
    assert alarms(station, [6]) == "."
    assert station.alarms.view().items() >= {"level": "warning", "unacknowledged": 1}.items()


def test_the_rate_limit_looks_over_its_period_and_not_at_noise():
    limits = {"limits": {"rate": 1, "per": "10h"}}
    assert "#" not in alarms(one_sensor(limits), [0, 0.5] * 20)
    assert alarms(one_sensor(limits), np.arange(10) * -0.15) == ".......###"
    assert "#" not in alarms(one_sensor(limits), [0, *[NAN] * 40, 3])


def test_an_alarm_that_ends_unacknowledged_stays_listed():
    station = one_sensor({"limits": {"high": 10}})
    assert alarms(station, [11, 1, 1, 1]) == "###."
    assert station.alarms.view()["alarms"][0]["ended"] == START + 3 * HOUR
    assert station.alarms.acknowledge("duty") == [("a", "above_limit")]
    assert station.alarms.view()["alarms"] == []


def test_shelving_the_listed_alarms_does_not_hide_a_graver_one():
    station = one_sensor({"limits": {"warn_high": 5, "high": 10}})
    feed(station, [6])
    station.alarms.shelve("duty", NOW, HOUR)
    assert alarms(station, [11], 1) == "#"
    assert [len(station.alarms.expired(now)) for now in (NOW, NOW + HOUR, 0)] == [0, 1, 1]


def test_one_wild_reading_is_an_alert_but_no_alarm(trained):
    verdicts = trained.process(Block.join([block(400, 401, -1, 9), block(401, 404, -1)]), NOW)
    assert verdicts.status.tolist() == [ALERT, NORMAL, NORMAL, NORMAL]
    assert not verdicts.alarm.any()


def test_an_alarm_is_held_by_the_sensor_that_raised_it(trained):
    assert trained.process(block(400, 403, UNLABELLED, 9), NOW).alarm.tolist() == [0, 0, 1]
    lost = block(403, 450, UNLABELLED)
    lost.values[:, 1] = NAN
    assert trained.process(lost, NOW).alarm.all()
    assert trained.process(block(450, 453, UNLABELLED), NOW).alarm.tolist() == [1, 1, 0]


def test_a_reading_of_loads_alone_says_what_it_lacks(trained):
    rows = block(400, 401, UNLABELLED)
    rows.values[:, 1:] = NAN
    verdicts = trained.process(rows, NOW)
    assert verdicts.status[0] == UNKNOWN
    assert next(verdicts.reasons())[0]["cause"] == "not_measured"
    assert trained.view(NOW)["status"] == "normal"


def test_codes_and_impossible_values_are_no_evidence():
    station = one_sensor({"range": {"high": 100}, "limits": {"low": 0, "warn_high": 10}})
    verdicts = feed(station, [7999, -9999, 101])
    assert verdicts.status.tolist() == [UNKNOWN] * 3
    assert station.view(NOW)["faults"] == {"a": "out_of_range"}
    assert alarms(one_sensor({"missing": [], "limits": {"high": 10}}), [7999]) == "#"


def test_a_lively_sensor_that_freezes_is_stuck_but_a_coarse_one_is_not():
    noise = np.random.default_rng(0).normal(size=500)
    lively, coarse, dry = one_sensor({}), one_sensor({}), one_sensor({})
    feed(lively, [*noise, *[1.5] * 40])
    feed(coarse, [*(5 + noise / 2).round(), *[5] * 300])
    feed(dry, [*noise, *[0] * 300])
    faults = [station.view(NOW)["faults"] for station in (lively, coarse, dry)]
    assert faults == [{"a": "stuck"}, {}, {}]
    stuck = feed(one_sensor({"stuck_after": "2h"}), [1, 1, 1, 2]).why[:, 0] & Why.STUCK
    assert (stuck > 0).tolist() == [False, False, True, False]


@pytest.mark.parametrize(("size", "pace"), [(1, HOUR), (24, DAY)])
def test_silence_follows_the_pace_of_sending(size, pace):
    station = Station(station_config())
    for start in range(0, 240, size):
        station.process(block(start, start + size), now := START + (start + size) * HOUR)
    assert station.view(now + 2 * pace)["status"] == "normal"
    assert station.view(now + 4 * pace)["reason"] == "silent"


def test_a_sensor_that_joins_an_old_station_warms_up_as_quickly_as_the_first():
    station, rows = Station(station_config()), block(0, 2040)
    rows.values[:2000, 1] = NAN
    station.process(rows, NOW)
    assert station.process(block(2040, 2041, UNLABELLED, 30), NOW).status[0] == ALERT


def test_a_switch_does_not_keep_a_dead_station_alive():
    station = Station(station_config({"a": {}, "gate": {"kind": "switch"}}))
    feed(station, [[1, 0]] * 50)
    assert station.view(NOW + 9 * DAY)["reason"] == "silent"


def test_stuck_after_finds_a_sensor_that_was_stuck_before_it_was_set():
    feed(station := one_sensor({}), [1, 1])
    station = Station(station_config({"a": {"stuck_after": "2h"}}), station.state())
    feed(station, [1, 1], 2)
    assert station.view(NOW)["faults"] == {"a": "stuck"}


def test_an_alarm_that_ends_on_the_shelf_still_waits_for_acknowledgement():
    station = one_sensor({"limits": {"high": 10}})
    feed(station, [11])
    keys = station.alarms.shelve("duty", NOW, HOUR)
    feed(station, [1, 1, 1], 1)
    station.alarms.unshelve(keys)
    assert station.alarms.view()["unacknowledged"] == 1
    assert station.alarms.shelve("duty", NOW, HOUR) == []


def test_a_slower_device_is_not_late():
    station = Station(station_config({"a": {}, "b": {"limits": {"high": 1}}}))
    feed(station, [[1, NAN]], 5)
    verdicts = feed(station, [[NAN, 2]], 4)
    assert (verdicts.late[0], verdicts.alarm[0]) == (False, True)


def test_one_wrong_time_in_history_does_not_blind_the_model(trained):
    rows = block(400, 410, UNLABELLED, 9)
    rows.time[0] += 20 * YEAR
    rows.time[1] = 0
    verdicts = trained.process(rows, NOW)
    assert (verdicts.status[2:] == ALERT).all()
    assert not verdicts.late.any()


@given(st.integers(0, 99), st.lists(st.tuples(st.integers(1, 299), st.booleans()), max_size=6))
def test_verdicts_do_not_depend_on_blocks_or_restores(seed, cuts):
    limits = {"warn_high": 411, "high": 411.8, "deadband": 0.2, "rate": 0.6, "per": "3h"}
    sensors = SENSORS | {"level": {"limits": limits}, "temperature": {"baseline": "12h"}}
    config, rng = station_config(sensors, alarm={"off_delay": "4h"}), np.random.default_rng(seed)
    rows = Block.join([block(0, 200), block(200, 220, ALERT, 6), block(220, 300, UNLABELLED)])
    rows.values[rng.random(rows.values.shape) < 0.1] = NAN
    rows.time[rng.integers(300, size=5)] -= 30 * HOUR
    rows.time[rng.integers(300, size=2)] = rng.choice([0, START + 20 * YEAR], 2)
    whole, station, parts, start = Station(config), Station(config), [], 0
    wanted = whole.process(rows, NOW)
    for stop, restore in [*sorted(dict(cuts).items()), (300, False)]:
        parts.append(station.process(rows.take(slice(start, stop)), NOW))
        station = Station(config, unpack(pack(station.state()))) if restore else station
        start = stop
    for field in ("status", "alarm", "why", "p_alert", "expected"):
        got = np.concatenate([getattr(part, field) for part in parts])
        np.testing.assert_allclose(got, getattr(wanted, field), rtol=1e-7, atol=1e-12)
    assert set(station.alarms) == set(whole.alarms)


def feed_at(station, hours, values):
    time = START + (HOUR * np.array(hours)).astype(int)
    return station.process(Block.of(time, np.reshape(values, (len(time), -1))), NOW)


def test_only_values_that_came_later_and_are_no_older_clear_an_alarm():
    station = one_sensor({"limits": {"high": 10}})
    hours, values = [9, 1, 2, 3, 10, 11, 4, 12, 13, 14], [11, 1, 1, 1, 1, 1, 11, 1, 1, 1]
    assert feed_at(station, hours, values).alarm.tolist() == [True] * 9 + [False]


def test_a_frozen_clock_cannot_hold_up_an_on_delay():
    station = one_sensor({"limits": {"high": 10}}, alarm={"on_delay": "1h"})
    assert feed_at(station, [0, 0], [11, 12]).alarm.tolist() == [False, True]


@pytest.mark.parametrize("ahead", [0.15, 480, 100_000])
def test_a_time_ahead_does_not_blind_the_rate_limit(ahead):
    station = one_sensor({"limits": {"rate": 1}})
    verdicts = feed_at(station, [0, 0.01, ahead, 0.02, 0.03, 0.04], [0, 0, 0, 0, 0, 5])
    assert verdicts.alarm.tolist() == [False] * 5 + [True]


def test_a_backlog_is_held_to_the_rate_limit_but_its_order_is_no_rate():
    hours = [50, *range(20), *range(49, 19, -1)]
    ramp, limits = 0.9 * np.array(hours), {"limits": {"rate": 1}}
    assert not feed_at(one_sensor(limits), hours, ramp).alarm.any()
    assert feed_at(one_sensor(limits), hours, ramp + 3 * (np.array(hours) == 9)).alarm[10]


def test_a_first_reading_dated_2000_does_not_put_off_silence():
    station = one_sensor({})
    station.process(Block.of([30 * YEAR], [[0]]), NOW)
    for second in range(1, 41):
        station.process(Block.of([NOW + second * SECOND], [[second]]), NOW + second * SECOND)
    assert station.view(NOW + 60 * SECOND)["faults"] == {}
    assert station.view(NOW + 180 * SECOND)["reason"] == "silent"


def test_a_clock_set_back_by_days_is_a_fault_once_nothing_newer_comes():
    station = one_sensor({})
    for hour in range(14):
        now = NOW + hour * HOUR
        station.process(Block.of([now - 20 * DAY * (hour >= 9)], [[hour]]), now)
        assert station.view(now)["faults"] == ({"a": "wrong_clock"} if hour > 11 else {})


def test_one_dead_gauge_among_many_is_only_its_own_fault():
    station = Station(station_config({f"p{number}": {} for number in range(100)}))
    values = np.random.default_rng(0).normal(size=(200, 100))
    values[150:, 7] = 7999
    station.process(Block.of(START + HOUR * np.arange(200), values, NORMAL), NOW)
    station.process(Block.of([START + 200 * HOUR], [[NAN] * 7 + [7999] + [NAN] * 92]), NOW)
    wanted = {"status": "normal", "reason": None, "unjudged": {}, "faults": {"p7": "no_value"}}
    assert station.view(NOW).items() >= wanted.items()


def test_a_thermometer_alone_is_normal_only_between_the_dams_readings():
    station, rows = Station(station_config()), block(0, 800)
    rows.values[(np.arange(800) % 7 > 0) | (np.arange(800) > 700), 1] = NAN
    status = station.process(rows, NOW).status
    assert (status[600:721] == NORMAL).mean() > 0.95
    assert (status[722:] == UNKNOWN).all()
    wanted = {"reason": "not_measured", "unjudged": {"pressure": "not_measured"}}
    assert station.view(NOW).items() >= wanted.items()


@pytest.mark.parametrize(
    ("sensors", "wanted"),
    [
        (
            {
                "air": {},
                "skin": {"explained_by": ["air"]},
                "h": {},
                "p": {"explained_by": ["h", "air"]},
                "q": {"explained_by": ["h"]},
            },
            "pq",
        ),
        ({"air": {}, "skin": {"explained_by": ["air"], "unit": "°C"}, "p": {}}, "p"),
        ({"battery": {"limits": {"low": 11}}, "p": {"limits": {"high": 9}}}, "p"),
        ({"t": {"unit": "degC"}, "gate": {"kind": "switch"}}, "t"),
        ({"g": {"kind": "switch"}}, "g"),
    ],
)
def test_which_sensors_are_dam_instruments(sensors, wanted):
    assert dam_instruments(station_config(sensors)) == list(wanted)


def test_a_stuck_instrument_does_not_vouch_for_the_dam():
    station, values = one_sensor({}), [*np.random.default_rng(0).normal(size=200), *[0.1] * 40]
    station.process(Block.of(START + HOUR * np.arange(240), np.c_[values], NORMAL), NOW)
    assert station.view(NOW).items() >= {"status": "unknown", "faults": {"a": "stuck"}}.items()


def test_a_slow_instruments_lone_deviation_is_a_warning_that_its_next_value_ends():
    values = np.random.default_rng(0).normal(size=(64, 1))
    values[60] += 40
    label = np.where(np.arange(64) < 60, NORMAL, UNLABELLED)
    found = {}
    for step in (DAY, 7 * DAY):
        verdicts = one_sensor({}).process(
            Block.of(START + step * np.arange(64), values, label), NOW
        )
        assert not verdicts.alarm.any()
        found[step] = [(c.row, c.active, c.entry["level"]) for c in verdicts.changes]
    assert found == {DAY: [], 7 * DAY: [(60, True, "warning"), (61, False, "warning")]}


def test_a_confirmed_deviation_must_be_acknowledged_again_even_across_a_restart():
    values = np.random.default_rng(0).normal(size=(63, 1)) + 40 * (np.arange(63) >= 60)[:, None]
    label = np.where(np.arange(63) < 60, NORMAL, UNLABELLED)
    readings, station = Block.of(START + 7 * DAY * np.arange(63), values, label), one_sensor({})
    station.process(readings.take(slice(61)), NOW)
    assert station.alarms.acknowledge("ann") == [("a", "deviation")]
    station = Station(station.config, unpack(pack(station.state())))
    assert station.process(readings.take(slice(61, 63)), NOW).alarm.tolist() == [False, True]
    assert station.alarms.view().items() >= {"level": "action", "unacknowledged": 1}.items()


@pytest.mark.parametrize("value", [7999, np.inf, -5])
def test_an_action_limit_that_cannot_be_checked_is_a_warning(value):
    station = one_sensor({"range": {"low": 0}, "limits": {"high": 5000}})
    verdicts = feed(station, [4000, value, value, 4000, 4000, 4000])
    found = [(c.row, c.cause, c.entry["level"], c.active) for c in verdicts.changes]
    assert found == [(row, "limit_unchecked", "warning", row == 1) for row in (1, 5)]
    assert not feed(one_sensor({"limits": {"warn_high": 5000}}), [value]).changes


@pytest.mark.parametrize(
    ("after", "raised"),
    [([10] * 12, [8]), ([10] * 4 + [9] * 8, [8, 14]), ([10.5] * 9 + [10] * 3, [8, 19])],
    ids=["at rest", "a fall during the echo", "a fall later"],
)
def test_a_spike_raises_one_rate_alarm_and_hides_no_other(after, raised):
    values = [10] * 8 + [10.5] * 2 + after
    verdicts = feed_at(one_sensor({"limits": {"rate": 0.2}}), np.arange(22) / 6 + 1e-9, values)
    assert [change.row for change in verdicts.changes if change.active] == raised


def test_an_id_names_one_raising_of_one_alarm():
    station = one_sensor({"limits": {"warn_high": 5, "high": 10}})
    feed(station, [11, 6, 6, 6, 11])
    ids = {alarm["cause"]: alarm["id"] for alarm in station.alarms.view()["alarms"]}
    assert ids == {"above_limit": 3, "above_warning": 2}
    assert station.alarms.acknowledge("ann", ids=[1]) == []
    assert station.alarms.acknowledge("ann", ids=[2]) == [("a", "above_warning")]
    assert station.alarms.shelve("ann", NOW, HOUR, ids=[2]) == [("a", "above_warning")]
    assert station.alarms.view().items() >= {"alarm": True, "unacknowledged": 1}.items()


def test_the_shelf_of_a_warning_does_not_cover_the_alarm_that_it_becomes():
    values = np.random.default_rng(0).normal(size=(63, 1)) + 40 * (np.arange(63) >= 60)[:, None]
    label = np.where(np.arange(63) < 60, NORMAL, UNLABELLED)
    readings, station = Block.of(START + 7 * DAY * np.arange(63), values, label), one_sensor({})
    station.process(readings.take(slice(61)), NOW)
    assert station.alarms.shelve("ann", NOW, 30 * DAY, ids=[1]) == [("a", "deviation")]
    assert station.process(readings.take(slice(61, 63)), NOW).alarm.tolist() == [False, True]
