"""Give a response that comes after its time the loads of that time, not those of now.

That happens when one logger sends a backlog or a batch, or a hand reading is entered later.
"""

from collections.abc import Collection, Sequence

import numpy as np

from streamnb.config import StationConfig
from streamnb.detector.loads import freshness, max_ages
from streamnb.readings.block import BACKLOG, LIVE, Block, Floats, State, Timing
from streamnb.readings.series import Series
from streamnb.readings.times import SKEW
from streamnb.readings.units import DAY, MINUTE

_SPACING, _MOST = 5 * MINUTE, 2016
"""A load's past is kept this finely, and for so many values: a week or more."""


class _Past:
    """One load's values."""

    def __init__(self, max_age: float) -> None:
        self.series, self._max_age = Series(), max_age

    def add(self, time: int, value: float) -> None:
        series = self.series
        series.delete(series.place(time + SKEW) + 1, series.size)  # its clock has stepped back
        if time // _SPACING > series.newest // _SPACING:
            series.put(time, value)
            series.delete(0, series.size - _MOST)

    def has_passed(self, time: int) -> bool:
        return time < self.series.newest - SKEW and self.series.place(time) >= 0

    def at(self, time: int) -> float:
        """The value that stood then, by the rule for a stale load; else NaN."""
        if (place := self.series.place(time + MINUTE)) < 0:
            return np.nan
        third, second, last = ([0, 0, *self.series.times[max(place - 2, 0) : place + 1]])[-3:]
        fresh = (time - last) / DAY <= freshness(
            self._max_age, (last - second) / DAY, (second - third) / DAY
        )
        return self.series.values[place] if fresh else np.nan


class Recall:
    def __init__(self, config: StationConfig, loads: Sequence[str]) -> None:
        self._pasts = dict(zip(loads, map(_Past, max_ages(config, loads)), strict=True))
        self._columns = [config.names.index(load) for load in loads]
        explains = [[load in s.explained_by for load in loads] for s in config.sensors.values()]
        self._explains = np.array(explains, float)

    def state(self) -> State:
        return {name: past.series.state() for name, past in self._pasts.items()}

    def restore(self, state: State, kept: Collection[str]) -> None:
        for name in self._pasts.keys() & state.keys() & set(kept):
            self._pasts[name].series.restore(state[name])

    def advance(self, block: Block, timing: Timing) -> tuple[Floats, Timing]:
        """Each row's loads. A row that they have left behind joins the backlog, and gets them."""
        values, absent = block.values[:, self._columns], np.isnan(block.values)
        lacks = absent[:, self._columns]
        # A load that comes with all of its responses will not be asked for again.
        kept = ~lacks & (absent @ self._explains > 0) & (timing.lane == LIVE)[:, None]
        wanted = lacks & (~absent @ self._explains > 0)
        if not (kept.any() or wanted.any()):
            return values, timing
        lanes, pasts = timing.lane.copy(), self._pasts.values()
        rows = zip(timing.time.tolist(), kept.tolist(), wanted.tolist(), strict=True)
        for row, (time, keeps, wants) in enumerate(rows):
            loads = list(zip(pasts, range(len(pasts)), keeps, wants, strict=True))
            # A row with a load of its own is needed where it is.
            if not any(keeps) and any(want and past.has_passed(time) for past, _, _, want in loads):
                lanes[row] = BACKLOG
            for past, column, keep, want in loads:
                if keep:
                    past.add(time, float(values[row, column]))
                elif want and lanes[row] == BACKLOG:
                    values[row, column] = past.at(time)
        return values, timing._replace(lane=lanes)
