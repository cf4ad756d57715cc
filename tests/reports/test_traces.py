import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamnb.readings.block import Block, Why
from streamnb.readings.times import EARLIEST, LATEST
from streamnb.reports.traces import Traces, step_for
from streamnb.station import Station
from tests.stations import NOW, station_config

times = st.integers(EARLIEST, LATEST) | st.integers(-50, 50)


def traces_of(time, value, step):
    block = Block.of(np.arange(len(time)), np.array(value)[:, None])
    verdicts = Station(station_config({"a": {}})).process(block, NOW)
    return Traces.of(verdicts, np.array(time), block.values, step)


@given(times, times, st.integers(2, 2000))
def test_a_period_touches_no_more_steps_than_asked(one, other, most):
    first, last = sorted((one, other))
    step = step_for(first, last, most)
    assert last // step - first // step < most


@given(
    st.lists(st.tuples(times, st.floats(-999, 999) | st.just(np.nan)), min_size=1),
    st.integers(1, 9),
)
def test_each_step_keeps_its_extremes_in_any_order_and_cut(rows, size):
    time, value = map(np.array, zip(*rows, strict=True))
    step = step_for(int(time.min()), int(time.max()), 8)
    parts = [
        traces_of(time[first : first + size], value[first : first + size], max(step // 4, 1))
        for first in range(0, len(rows), size)
    ]
    whole = Traces.join(parts, step)
    kept = whole.sensor(0)
    assert whole.span == (time.min(), time.max())
    assert {*zip(kept.time, kept.value, strict=True)} <= {*rows}
    for each in {*time[~np.isnan(value)] // step}:
        given, drawn = value[time // step == each], kept.value[kept.time // step == each]
        assert (drawn.min(), drawn.max()) == (np.nanmin(given), np.nanmax(given))


def test_an_alert_between_the_extremes_is_kept():
    traces = traces_of([0, 1, 2, 3], [0, 9, 4, 5], 1)
    traces.points.why[traces.points.time == 2] |= Why.DEVIATES
    assert traces.thinned(4).sensor(0).value.tolist() == [0, 9, 4]
