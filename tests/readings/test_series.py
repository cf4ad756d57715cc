import doctest

import numpy as np
import pytest

from streamnb.readings import series
from streamnb.readings.series import Series


@pytest.mark.parametrize("seed", range(10))
def test_windows_follow_any_changes_and_equal_those_of_a_fresh_series(seed):
    rng, past, held = np.random.default_rng(seed), Series(compact=seed % 2 == 0), {}
    window = past.window(50)
    for step in range(300):
        time = int(step + rng.choice([0, 0, -rng.integers(120), rng.integers(60)]))
        if rng.random() < 0.1 and (place := past.nearest(time)) >= 0:
            del held[past.times[place]]
            past.delete(place, place + 1)
        else:
            held[time] = float(rng.normal())
            past.put(time, held[time])
        fresh, end = Series(), int(step + rng.integers(-100, 60))
        fresh.merge(list(held), list(held.values()))
        inside = [time for time in sorted(held) if end - 50 < time <= end]
        assert window.sum(end) == fresh.window(50).sum(end)
        assert window.sum(end) == pytest.approx(sum(held[time] for time in inside), abs=1e-12)
        if inside and inside[0] > min(held):
            weights = np.diff(inside, prepend=end - 50)
            assert window.mean(end) == fresh.window(50).mean(end)
            assert window.mean(end) == pytest.approx(
                np.average([held[time] for time in inside], weights=weights), abs=1e-12
            )


@pytest.mark.parametrize(
    ("times", "pace"), [([0, 10], 0), ([0, 10, 40], 10), ([0, 10, 500, 512], 12)]
)
def test_one_odd_interval_does_not_set_the_pace(times, pace):
    past = Series()
    for time in times:
        past.follow(time, 0.0)
    assert past.pace(past.size - 1) == pace


@pytest.mark.skipif(series.__file__.endswith(".so"), reason="compiling drops docstrings")
def test_the_example_runs():
    assert doctest.testmod(series) == (0, 3)
