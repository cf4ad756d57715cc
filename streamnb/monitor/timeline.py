"""Put readings in order of time, even when a clock is wrong.

The gateway's clock is only a witness: it may be wrong too, and history arrives years after it was
measured. So a time that could be right is believed, and the doubt about it is remembered. If later
readings bear the doubt out, the station steps back to them instead of calling them late.
"""

import numpy as np

from streamnb.config.base import DAY, MINUTE, YEAR
from streamnb.monitor.block import Mask, State, Times, Timing

NEVER = -(2**61)
"""Before any reading, yet far enough from the ends of int64 to be subtracted from a time."""
SKEW = 10 * MINUTE
_YEAR_2000 = 30 * YEAR
_LEAP = 25 * DAY
_LEAP_STEPS = 20
_SHORTEST_MEND, _LONGEST_MEND = 10**6, 8 * DAY
_KEPT = ("mark", "clock", "_heard", "_step", "_past", "_leapt_from", "_backfill")


class Timeline:
    def __init__(self, sensors: int) -> None:
        self.mark = NEVER
        """The newest time that is believed."""
        self.newest = np.full(sensors, NEVER)
        """The same for each sensor."""
        self.clock = 0
        self.faults = 0
        """How many times were mended, or set the mark back, since the start."""
        self._heard = self._step = 0
        """The gateway's clock when the mark last moved, and how far it moved."""
        self._past = NEVER
        """The newest time that was not ahead of the gateway when it came."""
        self._leapt_from: int | None = None
        """The mark before its last move, if that was a leap which nothing has confirmed."""
        self._backfill = NEVER
        """The last late time."""

    def state(self) -> State:
        return {key.lstrip("_"): getattr(self, key) for key in _KEPT}

    def restore(self, state: State) -> None:
        for key in _KEPT:
            setattr(self, key, state[key.lstrip("_")])

    def restarted(self, time: Times) -> Mask:
        """Which times come from a clock that started again in 1970, not from that year itself."""
        history = (time >= self._backfill) & (time < self._backfill + YEAR)
        return (time >= -DAY) & (time < YEAR) & (self.mark > _YEAR_2000) & ~history

    def corrected(self, time: Times, received: int) -> Mask:
        """Which times show that the mark was set by a clock that ran ahead."""
        found = np.zeros(len(time), bool)
        if self._leapt_from is not None:
            found = (time > self._leapt_from) & (time - self._leapt_from < self.mark - time)
        if self.mark > received + SKEW:
            # If the gateway ran ahead too, `_past` is no guide.
            earliest = self._past if self._past <= received + SKEW else received - DAY
            found |= (time > earliest) & (time <= received + SKEW) & (time < self.mark)
        return found

    def place(self, time: Times, present: Mask, received: Times) -> Timing:
        """Believe or mend each time, find the late rows, and move on. The rows came together."""
        low, high, now = int(time.min()), int(time.max()), int(received[0])
        possible = low >= YEAR and high <= max(now, self.mark) + YEAR
        possible |= max(self.mark, high) <= _YEAR_2000
        if possible and self._no_step_back(time, max(self.mark, high), now):
            return self.advance(time, present, received)
        if half := len(time) // 2:
            halves = slice(half), slice(half, None)
            parts = [self.place(time[rows], present[rows], received[rows]) for rows in halves]
            return Timing._make(map(np.concatenate, zip(*parts, strict=True)))
        if self.restarted(time)[0] or (self.mark > _YEAR_2000 and low >= YEAR and not possible):
            self.faults += 1
            waited = min(now - self._heard, _LONGEST_MEND)
            waited = min(waited, now - self.mark) if now > _YEAR_2000 else waited
            time = np.array([self.mark + max(waited, _SHORTEST_MEND)])
        elif self.corrected(time, now)[0]:
            self.faults += 1
            self.mark = self._past = low
            self._leapt_from, self._heard = None, now
            np.minimum(self.newest, low, out=self.newest)
        return self.advance(time, present, received)

    def _no_step_back(self, time: Times, newest: int, now: int) -> bool:
        """Whether it is plain, for all rows at once, that none of them corrects the mark."""
        if time[0] >= self.mark and (len(time) == 1 or (time[1:] >= time[:-1]).all()):
            return True
        trusted = newest <= now + SKEW and self._leapt_from is None
        return trusted and newest - self.mark <= _LEAP

    def advance(self, time: Times, present: Mask, received: Times) -> Timing:
        """Move on by times that are all believed."""
        marks = np.maximum.accumulate(np.concatenate(([self.mark], time)))
        steps = np.minimum(marks[1:] - marks[:-1], YEAR)
        for row in steps.nonzero()[0][-2:].tolist():
            before, self._heard = int(marks[row]), int(received[row])
            step = int(steps[row]) if before != NEVER else 0
            leap = step > max(_LEAP, _LEAP_STEPS * self._step) and self._step > 0
            confirmed = abs(int(time[row]) - self._heard) <= DAY
            self._leapt_from, self._step = before if leap and not confirmed else None, step
        if self.mark == NEVER:
            steps[0] = 0
        clock = self.clock + steps.cumsum()
        late = time < marks[:-1]
        times = np.where(present, time[:, None], NEVER)
        if np.count_nonzero(late):
            # Devices keep their own order: only a sensor's own newer value makes its row late.
            newest = np.maximum.accumulate(np.vstack((self.newest, times[:-1])))
            late &= (present & (time[:, None] < newest)).any(axis=1) | ~present.any(axis=1)
            self._backfill = int(time[late][-1]) if late.any() else self._backfill
        self.newest = np.maximum(self.newest, times.max(axis=0))
        self._past = int(time.max(initial=self._past, where=time <= received + SKEW))
        self.mark, self.clock = int(marks[-1]), int(clock[-1])
        return Timing(time, clock, late)
