"""The values of a formula's input that can stand in for it in readings that lack it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamnb.readings.block import NEVER, Floats, Mask, State, Times
from streamnb.readings.units import DAY, HOUR, MINUTE
from streamnb.station.coverage import MISSED

ONE_SCAN = MINUTE
"""Values this close together are one measurement, though they come in separate messages."""
NOTHING: State = {key: (np.empty(0, np.int64), np.empty(0)) for key in ("recent", "hourly")}
"""The memory of an input that has given no value."""
_RECENT = 300
"""All of an input's last values: a day's batch of five-minute readings from another logger."""
_HOURLY = 2400
"""And one an hour for 100 days, for a quarter's hand readings or a logger's download."""
_CELLS_AT_ONCE = 1_000_000


class _Arrivals(NamedTuple):
    """Remembered values and then a block's. A row can see the last `size` that came before it."""

    times: Times
    values: Floats
    last: Times
    """For each row of the block, the place of the last to arrive; -1 if none has."""
    size: int

    @classmethod
    def of(cls, old: Any, time: Times, values: Floats, kept: Mask, size: int) -> _Arrivals:
        joined = np.concatenate((old[0], time[kept])), np.concatenate((old[1], values[kept]))
        return cls(*joined, len(old[0]) - 1 + kept.cumsum(), size)

    @property
    def memory(self) -> tuple[Times, Floats]:
        return self.times[-self.size :], self.values[-self.size :]

    def nearest(self, rows: Times, at: Times, allowed: Any) -> Floats:
        """For each row, the value nearest to `at` if within `allowed`; of equals, the last."""
        times = np.append(np.full(self.size, NEVER), self.times)
        last = self.last[rows] + self.size
        found, step = last.copy(), _CELLS_AT_ONCE // self.size
        # The last to arrive is the nearest if it is the newest, and not from after `at`.
        (unsure,) = (np.maximum.accumulate(times)[last] > np.minimum(times[last], at)).nonzero()
        for start in range(0, len(unsure), step):
            some = unsure[start : start + step]
            seen = sliding_window_view(times, self.size)[last[some] - self.size + 1, ::-1]
            found[some] -= np.abs(seen - at[some, None]).argmin(axis=1)
        values = np.append(np.full(self.size, np.nan), self.values)
        nearest: Floats = np.where(np.abs(at - times[found]) <= allowed, values[found], np.nan)
        return nearest

    def usual_age(self, rows: Times) -> Any:
        """A few of the usual intervals, the median of the last three; at first, a day."""
        recent = np.append(np.full(4, NEVER), self.times)[self.last[rows, None] + 4 - np.arange(4)]
        intervals = np.where(recent[:, 1:] == NEVER, DAY / MISSED, np.abs(np.diff(recent)))
        return np.maximum(MISSED * np.median(intervals, axis=1), ONE_SCAN)


def stand_in(
    memory: State, values: Floats, time: Times, incomplete: Mask, max_age: int | None
) -> tuple[Floats, State]:
    """The input, filled in for the `incomplete` rows where it can be; and its new memory."""
    has = ~np.isnan(values)
    recent = _Arrivals.of(memory["recent"], time, values, has, _RECENT)
    if not incomplete.any():
        return values, memory | {"recent": recent.memory}
    # Values that come with the other inputs need only the recent memory.
    apart, before = has & incomplete, memory["hourly"][0][-1:]
    apart[apart] = (
        np.diff(time[apart] // HOUR, prepend=before // HOUR if len(before) else NEVER) != 0
    )
    hourly = _Arrivals.of(memory["hourly"], time, values, apart, _HOURLY)
    filled, (rows,) = values.copy(), (incomplete & ~has).nonzero()
    if len(rows):
        filled[rows] = recent.nearest(rows, time[rows], max_age or recent.usual_age(rows))
    if len(rows := rows[np.isnan(filled[rows])]):
        # Between two hourly values the input was measured, however quick its pace.
        spanned = time[rows] <= np.append(NEVER, hourly.times)[hourly.last[rows] + 1]
        allowed = max_age or np.maximum(recent.usual_age(rows), spanned * HOUR // 2)
        filled[rows] = hourly.nearest(rows, time[rows], allowed)
    return filled, {"recent": recent.memory, "hourly": hourly.memory}
