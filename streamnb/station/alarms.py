"""Turn findings into steady alarms, in the manner of ISA-18.2.

There is one alarm for each sensor and cause, and only that sensor's own values move it: neither
another sensor's normal value nor the loss of this one clears it.

    state                  raised          cleared   acknowledged
    (none)                 unacknowledged
    unacknowledged                         ended     acknowledged
    acknowledged                           (none)
    ended                  unacknowledged            (none)

A slow instrument's first deviating value raises a warning, which enough more raise again to action.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import Mask, State, Why
from streamnb.readings.units import DAY
from streamnb.station.debounce import CLEAR, CONFIRMED, UNCONFIRMED, Debounce, Findings
from streamnb.station.limits import ACTION, WARNING
from streamnb.station.verdicts import CAUSES, Change

ANY_CAUSE = "any"
_MOST_VIEWS = 100
"""States of all the alarms to keep from one block, as a flood of changes would fill the memory."""
_WARNING = WARNING | Why.TREND
_BITS = {cause: bit for bit, cause in CAUSES.items() if bit & (ACTION | _WARNING | Why.DEVIATES)}
_ALARMING = sum(_BITS.values())

AlarmKey = tuple[str, str]
"""A sensor and a cause."""


class Alarms:
    """A station's alarms, and what operators have done about them."""

    def __init__(self, config: StationConfig) -> None:
        self._config = config
        self._columns = {name: column for column, name in enumerate(config.names)}
        self._listed: dict[AlarmKey, dict[str, Any]] = {}
        self._shelves: dict[AlarmKey, dict[str, Any]] = {}
        self._debounces: dict[AlarmKey, Debounce] = {}
        """For each alarm that is active, or may be about to be raised."""

    def state(self) -> State:
        return {
            "alarms": [dict(alarm) for alarm in self._listed.values()],
            "shelves": list(self._shelves.values()),
            "debounces": [[*key, each.state()] for key, each in sorted(self._debounces.items())],
        }

    def restore(self, state: State, now: int) -> None:
        self._listed = {(a["sensor"], a["cause"]): dict(a) for a in state["alarms"]}
        self._shelves = {(s["sensor"], s["cause"]): s for s in state["shelves"]}
        self._debounces = {(s, c): Debounce(saved) for s, c, saved in state["debounces"]}
        for sensor, _ in [*self._listed, *self._debounces]:
            if sensor not in self._columns:
                self.end(sensor, now)

    def __iter__(self) -> Iterator[AlarmKey]:
        return iter(self._listed)

    def active(self) -> list[AlarmKey]:
        return list(filter(self._active, self._listed))

    def level(self, shelved_too: bool = False) -> str | None:
        """`action` or `warning`: the gravest alarm that is active."""
        keys = [key for key in self.active() if shelved_too or not self._shelved(key)]
        return min((self._listed[key]["level"] for key in keys), default=None)

    def entry(self, key: AlarmKey) -> dict[str, Any]:
        if key not in self._listed:
            return {"sensor": key[0], "cause": key[1]}
        sensor, entry = self._config.sensors.get(key[0]), self._listed[key]
        about = {"description": sensor.description} if sensor and sensor.description else {}
        return entry | {"shelved": self._shelved(key)} | about

    def view(self) -> dict[str, Any]:
        level = self.level()
        alarms = list(map(self.entry, self._listed))
        return {
            "alarm": level == "action",
            "level": level,
            "unacknowledged": sum(not (a["acknowledged_by"] or a["shelved"]) for a in alarms),
            "alarms": alarms,
            "shelves": list(self._shelves.values()),
        }

    def update(
        self, findings: Findings, inputs: Callable[[int, int, str], dict[str, Any]]
    ) -> tuple[Mask, list[Change]]:
        """Move the alarms by a block's findings. Gives `alarm` for each row, and the changes.

        `inputs(row, column, cause)` is what to record with an alarm that this value raises.
        """
        alarm = np.full(len(findings.why), bool(self._listed) and self.level() == "action")
        found = (np.bitwise_or.reduce(findings.why) & _ALARMING).tolist()
        keys = set(self._debounces)
        for sensor, bits in zip(self._columns, found, strict=True):
            if bits:
                keys.update((sensor, cause) for cause, bit in _BITS.items() if bits & bit)
        flips = sorted((row, key, to) for key in keys for row, to in self._flips(key, findings))
        changes, viewed = [], sorted({row for row, *_ in flips})[-_MOST_VIEWS:]
        for index, (row, key, stage) in enumerate(flips):
            time, active = int(findings.believed[row]), stage != CLEAR
            if active:
                self._raise(key, time, stage, inputs(row, self._columns[key[0]], key[1]))
            else:
                self._clear(key, time)
            last_of_row = index + 1 == len(flips) or flips[index + 1][0] != row
            view = self.view() if last_of_row and row >= viewed[0] else None
            changes.append(Change(row, *key, active, self._changed(key, time), view))
            if last_of_row:
                alarm[row:] = self.level() == "action"
        return alarm, changes

    def _changed(self, key: AlarmKey, time: int) -> dict[str, Any]:
        """Its entry. One that has just left the list still tells when it ended."""
        return self.entry(key) | ({} if key in self._listed else {"ended": time})

    def _flips(self, key: AlarmKey, findings: Findings) -> list[tuple[int, int]]:
        debounce, stage = self._debounces.pop(key, None) or Debounce(), self._stage(key)
        column, bit = self._columns[key[0]], _BITS[key[1]]
        flips = list(debounce.flips(findings, column, bit, stage, self._config.alarms[key[0]]))
        if debounce.runs or (flips[-1][1] if flips else stage) != CLEAR:
            self._debounces[key] = debounce
        return flips

    def _stage(self, key: AlarmKey) -> int:
        if not self._active(key):
            return CLEAR
        early = self._listed[key]["level"] == "warning" and not _BITS[key[1]] & _WARNING
        return UNCONFIRMED if early else CONFIRMED

    def _active(self, key: AlarmKey) -> bool:
        return key in self._listed and self._listed[key]["ended"] is None

    def _shelved(self, key: AlarmKey) -> bool:
        return key in self._shelves or (key[0], ANY_CAUSE) in self._shelves

    def _raise(self, key: AlarmKey, time: int, stage: int, inputs: dict[str, Any]) -> None:
        level = "warning" if stage == UNCONFIRMED or _BITS[key[1]] & _WARNING else "action"
        alarm = {"sensor": key[0], "cause": key[1], "level": level, "since": time, "ended": None}
        self._listed[key] = alarm | {"acknowledged_by": None} | inputs

    def _clear(self, key: AlarmKey, time: int) -> None:
        if self._listed[key]["acknowledged_by"]:
            del self._listed[key]
        else:
            self._listed[key]["ended"] = time

    def end(self, sensor: str, now: int) -> None:
        """Clear the alarms of an instrument that is gone."""
        for cause in _BITS:
            self._debounces.pop((sensor, cause), None)
            if self._active((sensor, cause)):
                self._clear((sensor, cause), now)

    def adopt(self, twin: Alarms, sensors: Collection[str], now: int) -> list[Change]:
        """Make these sensors' alarms active just where the twin's are. Gives the changes."""
        changes = []
        for key in [(sensor, cause) for sensor in sorted(sensors) for cause in _BITS]:
            was, active = self._stage(key), twin._stage(key)
            self._debounces.pop(key, None)
            if key in twin._debounces:
                self._debounces[key] = twin._debounces[key]
            if active:
                by = self._listed[key]["acknowledged_by"] if was >= active else None
                self._listed[key] = twin._listed[key] | {"acknowledged_by": by}
            elif was:
                self._clear(key, max(now, self._listed[key]["since"]))
            if active != was:
                changes.append(Change(0, *key, active != CLEAR, self._changed(key, now)))
        return changes

    def acknowledge(self, by: str, sensor: str | None = None) -> list[AlarmKey]:
        """Acknowledge every alarm, or one sensor's. Gives those that were waiting for it."""
        waiting = [key for key, alarm in self._listed.items() if not alarm["acknowledged_by"]]
        keys = [key for key in waiting if sensor in (None, key[0])]
        for key in keys:
            self._listed[key]["acknowledged_by"] = by
            if not self._active(key):
                del self._listed[key]
        return keys

    def shelve(self, by: str, now: int, duration: int, sensor: str | None = None) -> list[AlarmKey]:
        """Silence all of one sensor's alarms, or else just those that are active now."""
        keys = [(sensor, ANY_CAUSE)] if sensor else self.active()
        for key in keys:
            shelf = {"by": by, "since": now, "until": now + duration}
            self._shelves[key] = {"sensor": key[0], "cause": key[1]} | shelf
        return keys

    def expired(self, now: int) -> list[AlarmKey]:
        """The shelves whose time is up, or that a clock set far back would prolong."""
        return [key for key, s in self._shelves.items() if not s["since"] - DAY < now < s["until"]]

    def drop_ended(self, keep: Collection[AlarmKey]) -> None:
        """Alarms that began and ended in history files wait for nobody."""
        self._listed = {k: a for k, a in self._listed.items() if k in keep or self._active(k)}

    def shelves_of(self, sensor: str | None = None) -> list[AlarmKey]:
        return [key for key in self._shelves if sensor in (None, key[0])]

    def unshelve(self, keys: list[AlarmKey]) -> None:
        for key in keys:
            del self._shelves[key]
