"""Turn findings into steady alarms, in the manner of ISA-18.2.

There is one alarm for each sensor and cause, and only that sensor's own values move it: neither
another sensor's normal value nor the loss of this one clears it.

    state                  raised          cleared   acknowledged
    (none)                 unacknowledged
    unacknowledged                         ended     acknowledged
    acknowledged                           (none)
    ended                  unacknowledged            (none)
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from streamnb.config import StationConfig
from streamnb.config.base import DAY
from streamnb.monitor.block import Floats, Mask, State, Timing, Why
from streamnb.monitor.limits import ACTION, WARNING, Bits
from streamnb.monitor.verdicts import CAUSES, Change

MAX_SHELF = 90 * DAY
ANY_CAUSE = "any"
_BITS = {cause: bit for bit, cause in CAUSES.items() if bit & (ACTION | WARNING | Why.DEVIATES)}
_ALARMING = sum(_BITS.values())

Key = tuple[str, str]
"""A sensor and a cause."""


class Panel:
    """A station's alarms, and what operators have done about them."""

    def __init__(self, config: StationConfig) -> None:
        self._delays = config.alarm
        self._columns = {name: column for column, name in enumerate(config.names)}
        self.alarms: dict[Key, dict[str, Any]] = {}
        self.shelves: dict[Key, dict[str, Any]] = {}
        self._streaks: dict[Key, tuple[int, int]] = {}
        """For an alarm about to be raised or cleared: how many values say so, and since when."""

    def state(self) -> State:
        return {
            "alarms": [dict(alarm) for alarm in self.alarms.values()],
            "shelves": list(self.shelves.values()),
            "streaks": [[*key, *streak] for key, streak in self._streaks.items()],
        }

    def restore(self, state: State, now: int) -> None:
        self.alarms = {(a["sensor"], a["cause"]): dict(a) for a in state["alarms"]}
        self.shelves = {(s["sensor"], s["cause"]): s for s in state["shelves"]}
        self._streaks = {(s, c): (count, since) for s, c, count, since in state["streaks"]}
        for sensor, _ in [*self.alarms, *self._streaks]:
            if sensor not in self._columns:
                self.end(sensor, now)

    def active(self) -> list[Key]:
        return list(filter(self._active, self.alarms))

    def level(self, shelved_too: bool = False) -> str | None:
        """`action` or `warning`: the gravest alarm that is active."""
        keys = [key for key in self.active() if shelved_too or not self._shelved(key)]
        return min((self.alarms[key]["level"] for key in keys), default=None)

    def view(self) -> dict[str, Any]:
        level = self.level()
        alarms = [alarm | {"shelved": self._shelved(key)} for key, alarm in self.alarms.items()]
        return {
            "alarm": level == "action",
            "level": level,
            "unacknowledged": sum(not (a["acknowledged_by"] or a["shelved"]) for a in alarms),
            "alarms": alarms,
            "shelves": list(self.shelves.values()),
        }

    def update(
        self,
        why: Bits,
        near: Bits,
        values: Floats,
        timing: Timing,
        inputs: Callable[[int, int], dict[str, Any]],
    ) -> tuple[Mask, list[Change]]:
        """Move the alarms by a block's findings. Gives `alarm` for each row, and the changes.

        `near` has the limits whose deadband holds a value. `inputs(row, column)` is what to record
        with an alarm that this value raises.
        """
        alarm = np.full(len(why), bool(self.alarms) and self.level() == "action")
        found = (np.bitwise_or.reduce(why) & _ALARMING).tolist()
        keys = {*self._streaks, *self.active()}
        for sensor, bits in zip(self._columns, found, strict=True):
            if bits:
                keys.update((sensor, cause) for cause, bit in _BITS.items() if bits & bit)
        flips = sorted(
            (row, key) for key in keys for row in self._flips(key, why, near, values, timing)
        )
        changes = []
        for index, (row, key) in enumerate(flips):
            time, active = int(timing.time[row]), not self._active(key)
            if active:
                self._raise(key, time, inputs(row, self._columns[key[0]]))
            else:
                self._clear(key, time)
            last_of_row = index + 1 == len(flips) or flips[index + 1][0] != row
            view = self.view() if last_of_row else None
            changes.append(Change(row, *key, active, view))
            if view:
                alarm[row:] = view["alarm"]
        return alarm, changes

    def _flips(
        self, key: Key, why: Bits, near: Bits, values: Floats, timing: Timing
    ) -> Iterator[int]:
        """The rows at which one alarm is raised or cleared."""
        column, bit, delays = self._columns[key[0]], _BITS[key[1]], self._delays
        found = why[:, column]
        counted = found & Why.JUDGED > 0 if bit == Why.DEVIATES else ~np.isnan(values[:, column])
        (rows,) = (counted & ~timing.late).nonzero()
        beyond = found[rows] & bit > 0
        within = ~beyond & (near[rows, column] & bit == 0)
        needs = {
            False: (delays.on_readings if bit == Why.DEVIATES else 1, delays.on_delay),
            True: (delays.off_readings, delays.off_delay),
        }
        active = self._active(key)
        count, since = self._streaks.pop(key, (0, 0))
        columns = (rows, timing.time[rows], beyond, within)
        for row, time, raises, clears in zip(*(c.tolist() for c in columns), strict=True):
            if not (clears if active else raises):
                count = 0
                continue
            count, since = count + 1, min(since, time) if count else time
            if count >= needs[active][0] and time - since >= needs[active][1]:
                active, count = not active, 0
                yield row
        if count:
            self._streaks[key] = count, since

    def _active(self, key: Key) -> bool:
        return key in self.alarms and self.alarms[key]["ended"] is None

    def _shelved(self, key: Key) -> bool:
        return key in self.shelves or (key[0], ANY_CAUSE) in self.shelves

    def _raise(self, key: Key, time: int, inputs: dict[str, Any]) -> None:
        level = "warning" if _BITS[key[1]] & WARNING else "action"
        alarm = {"sensor": key[0], "cause": key[1], "level": level, "since": time, "ended": None}
        self.alarms[key] = alarm | {"acknowledged_by": None} | inputs

    def _clear(self, key: Key, time: int) -> None:
        if self.alarms[key]["acknowledged_by"]:
            del self.alarms[key]
        else:
            self.alarms[key]["ended"] = time

    def end(self, sensor: str, now: int) -> None:
        """Clear the alarms of an instrument that is gone."""
        for cause in _BITS:
            self._streaks.pop((sensor, cause), None)
            if self._active((sensor, cause)):
                self._clear((sensor, cause), now)

    def acknowledge(self, by: str, sensor: str | None = None) -> list[Key]:
        """Acknowledge every alarm, or one sensor's. Gives those that were waiting for it."""
        waiting = [key for key, alarm in self.alarms.items() if not alarm["acknowledged_by"]]
        keys = [key for key in waiting if sensor in (None, key[0])]
        for key in keys:
            self.alarms[key]["acknowledged_by"] = by
            if not self._active(key):
                del self.alarms[key]
        return keys

    def shelve(self, by: str, now: int, duration: int, sensor: str | None = None) -> list[Key]:
        """Silence all of one sensor's alarms, or else just those that are active now."""
        keys = [(sensor, ANY_CAUSE)] if sensor else self.active()
        for key in keys:
            shelf = {"by": by, "since": now, "until": now + duration}
            self.shelves[key] = {"sensor": key[0], "cause": key[1]} | shelf
        return keys

    def expired(self, now: int) -> list[Key]:
        """The shelves whose time is up, or that a clock set far back would prolong."""
        return [key for key, s in self.shelves.items() if not s["since"] - DAY < now < s["until"]]

    def drop_ended(self, keep: Collection[Key]) -> None:
        """Alarms that began and ended in history files wait for nobody."""
        self.alarms = {k: a for k, a in self.alarms.items() if k in keep or self._active(k)}

    def unshelve(self, keys: list[Key]) -> None:
        for key in keys:
            del self.shelves[key]
