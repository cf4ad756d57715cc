from types import SimpleNamespace

import numpy as np
import pytest

from streamnb.demo import simulate
from streamnb.readings.block import BACKLOG, LEAP, LIVE, UNLABELLED, Block, Timing
from streamnb.readings.units import DAY, HOUR, MINUTE, SECOND, YEAR
from streamnb.station import Station
from streamnb.station.clock import Timeline
from streamnb.station.reading import Reading, Value
from tests.stations import NOW, START, block, station_config


def place(rows, now=NOW, names="ab"):
    """Rows are (sensors, time). Gives the timing, the values' marks and the timeline."""
    timeline, readings = Timeline(names), []
    late, wrong_clock = np.zeros((2, len(rows), len(names)), bool)
    for row, (sensors, time) in enumerate(rows):
        readings.append(reading := Reading(row, time, now, UNLABELLED))
        reading.values = [Value(names.index(name), 0.0, 0, time, now) for name in sensors]
        timeline.update(reading)
        for value in reading.values:
            late[row, value.column], wrong_clock[row, value.column] = value.late, value.wrong_clock
    timing = Timing(*np.array([(x.time, x.clock, x.lane) for x in readings]).T)
    gaps = [reading.gap for reading in readings if reading.gap]
    return timing, SimpleNamespace(late=late, wrong_clock=wrong_clock, gaps=gaps), timeline


def hourly(sensors, hours, error=0):
    return [(sensors, START + hour * HOUR + error) for hour in hours]


def test_a_gap_counts_once_it_is_confirmed_and_is_reported_once():
    rows = hourly("ab", range(9)) + [row for h in (80, 81) for s in "ab" for row in hourly(s, [h])]
    timing, order, _ = place(rows)
    assert timing.lane[9:].tolist() == [LEAP, LEAP, LIVE, LIVE]
    assert (timing.clock[9:] // HOUR).tolist() == [8, 8, 81, 81]
    assert order.gaps == [72 * HOUR]


def test_a_real_gap_loses_nothing_of_the_reading_after_it():
    rows = Block.join([block(0, 400), block(900, 920, UNLABELLED)])
    station, plain = Station(station_config()), Station(station_config()).detector
    verdicts = station.process(rows, NOW)
    assert verdicts.timing.lane[400] == LEAP
    believed = verdicts.timing._replace(clock=rows.time - START, lane=np.zeros(420, np.int8))
    np.testing.assert_allclose(
        verdicts.expected[401:], plain.process(rows, believed).expected[401:]
    )


def test_many_loggers_that_report_in_a_burst_leave_no_gaps():
    names = [chr(0x100 + number) for number in range(100)]
    rows = [
        (name, START + h * HOUR + n * SECOND) for h in range(12) for n, name in enumerate(names)
    ]
    timing, _, _ = place(rows, names=names)
    assert (timing.lane[800:] == LIVE).all()


def test_a_backlog_after_the_newest_reading_is_late_but_fills_the_gap():
    timing, order, _ = place(hourly("ab", [*range(9), 80, *range(9, 80), 81, 3]))
    assert timing.lane[9:].tolist() == [LEAP, *[LIVE] * 72, BACKLOG]
    assert order.late[:, 0].tolist() == [False] * 10 + [True] * 71 + [False, True]


@pytest.mark.parametrize("error", [-START, 40 * YEAR])
def test_a_wrong_clock_keeps_its_intervals(error):
    timing, order, _ = place(hourly("ab", range(9)) + hourly("ab", range(9, 20), error))
    assert (np.diff(timing.time[9:]) == HOUR).all()
    assert order.wrong_clock[:, 0].tolist() == [False] * 9 + [True] * 11


def test_a_wrong_clocks_backlog_does_not_carry_the_station_ahead():
    rows = hourly("ab", range(9)) + hourly("a", range(9, 30)) + hourly("b", range(9, 30), 40 * YEAR)
    for hour in range(30, 60):
        rows += hourly("a", [hour]) + hourly("b", [hour], 40 * YEAR)
    timing, _, timeline = place(rows)
    assert timeline.watermark <= START + 60 * HOUR
    assert timing.clock[-1] - timing.clock[-41] == 20 * HOUR


@pytest.mark.parametrize("now", [0, START - DAY, START + 40 * YEAR])
def test_the_gateways_clock_alone_changes_no_time(now):
    rows = hourly("ab", [*range(9), *range(80, 90), 5], MINUTE)
    for got, wanted in zip(place(rows, now)[0], place(rows)[0], strict=True):
        assert got.tolist() == wanted.tolist()


def test_a_reversed_backlog_on_a_dam_with_lags_alarms_only_for_a_fault():
    raised = {0: 0, 60: 0}
    for seed in range(20):
        dam = simulate(2100, seed=seed, faults=[])
        trained, column = Station(dam.config), dam.config.names.index("seepage_pressure")
        sigma = trained.process(dam.block.take(slice(2000)), NOW).sigma[-1, column]
        for sigmas in raised:
            backlog = dam.block.take(np.arange(2099, 1999, -1))
            backlog.label[:] = UNLABELLED
            backlog.values[:9, column] += sigmas * sigma
            alarm = Station(dam.config, trained.state()).process(backlog, NOW).alarm
            raised[sigmas] += alarm[-1 if sigmas else slice(None)].any()
    assert raised[0] < 3
    assert raised[60] == 20
