"""Put readings in order of time, even when a clock is wrong.

The gateway's clock is only a witness: it may be wrong too, and history arrives years after it was
measured. A time is doubted only when it fits neither that clock nor the station's own past.
"""

import numpy as np

from streamnb.config.base import DAY, MINUTE, YEAR
from streamnb.monitor.block import Mask, State, Times, Timing

NEVER = -(2**61)
"""Before any reading, yet far enough from the ends of int64 to be subtracted from a time."""
SKEW = 10 * MINUTE
_YEAR_2000 = 30 * YEAR
_TICK = 10**6


class Timeline:
    def __init__(self, sensors: int) -> None:
        self.mark = NEVER
        """The newest time that is believed."""
        self.newest = np.full(sensors, NEVER)
        """The same for each sensor."""
        self.clock = 0
        self.offset: int | None = None
        """While a logger's clock is wrong, what mends its times."""
        self.faults = 0
        """How many times were mended, or set the mark back, since the start."""

    def state(self) -> State:
        return {"mark": self.mark, "clock": self.clock, "offset": self.offset}

    def restore(self, state: State) -> None:
        self.mark, self.clock, self.offset = state["mark"], state["clock"], state["offset"]

    def restarted(self, time: Times) -> Mask:
        """Which times come from a clock that has started again from 1970."""
        return (time >= -DAY) & (time < YEAR) & (self.mark > _YEAR_2000)

    def corrected(self, time: Times, received: int) -> Mask:
        """Which times show that the mark was set by a clock that ran ahead."""
        lead = self.mark - received
        earliest = NEVER if lead > YEAR else received - SKEW // 2
        return (time > earliest) & (time < received + SKEW // 2) & (lead > SKEW)

    def place(self, time: Times, present: Mask, received: int) -> Timing:
        """Believe or mend each time, find the late rows, and move on."""
        low, high = int(time.min()), int(time.max())
        in_range = low >= YEAR and high <= max(received, self.mark) + YEAR
        in_range |= max(self.mark, high) <= _YEAR_2000
        if in_range and (max(self.mark, high) <= received + SKEW or low > received + SKEW):
            self.offset = None
            return self.advance(time, present)
        if len(time) > 1:
            halves = np.array_split(np.arange(len(time)), 2)
            parts = [self.place(time[rows], present[rows], received) for rows in halves]
            return Timing._make(map(np.concatenate, zip(*parts, strict=True)))
        leapt = self.mark > _YEAR_2000 and not in_range and low >= YEAR
        if leapt or self.restarted(time)[0]:
            # Keep the logger's own intervals, but carry on from the mark.
            if self.offset is None or not 0 <= low + self.offset - self.mark < 31 * DAY:
                self.offset = self.mark + _TICK - low
            self.faults += 1
            return self.advance(time + self.offset, present)
        self.offset = None
        if self.corrected(time, received)[0]:
            self.faults += 1
            self.mark = low
            np.minimum(self.newest, low, out=self.newest)
        return self.advance(time, present)

    def advance(self, time: Times, present: Mask) -> Timing:
        """Move on by times that are all believed."""
        marks = np.maximum.accumulate(np.concatenate(([self.mark], time)))
        steps = np.minimum(marks[1:] - marks[:-1], YEAR)
        if self.mark == NEVER:
            steps[0] = 0
        clock = self.clock + steps.cumsum()
        late = time < marks[:-1]
        times = np.where(present, time[:, None], NEVER)
        if late.any():
            # Devices keep their own order: only a sensor's own newer value makes its row late.
            before = np.maximum.accumulate(np.vstack((self.newest, times[:-1])))
            late &= (present & (time[:, None] < before)).any(axis=1) | ~present.any(axis=1)
        self.newest = np.maximum(self.newest, times.max(axis=0))
        self.mark, self.clock = int(marks[-1]), int(clock[-1])
        return Timing(time, clock, late)
