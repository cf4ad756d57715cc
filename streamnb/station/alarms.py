"""A station's alarms, and what operators have done about them."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, Final

from streamnb.config import StationConfig
from streamnb.readings.block import NEVER, State, Why
from streamnb.readings.units import DAY
from streamnb.station.alarm import Alarm, Entry
from streamnb.station.debounce import CLEAR
from streamnb.station.reading import ACTION, WARNING, Value
from streamnb.station.verdicts import CAUSES, Change

ANY_CAUSE: Final = "any"
ALARMING: Final = ACTION | WARNING | Why.DEVIATES | Why.TREND | Why.UNCHECKED
ALARM_CAUSES = {bit: cause for bit, cause in CAUSES.items() if bit & ALARMING}
ALARM_CAUSES[Why.UNCHECKED] = "limit_unchecked"
_BITS = {cause: bit for bit, cause in ALARM_CAUSES.items()}

type AlarmKey = tuple[str, str]
"""A sensor and a cause."""
type Describe = Callable[[str], Entry]
"""What to record with the alarm that a value raises for a cause."""


class Alarms:
    def __init__(self, config: StationConfig) -> None:
        self._config = config
        self._names: list[str] = list(config.names)
        self._alarms: dict[AlarmKey, Alarm] = {}
        self._listed: dict[AlarmKey, Entry] = {}
        self._shelves: dict[AlarmKey, Entry] = {}
        self._last_id = 0
        self._dismissed: dict[str, int] = {}
        """For a replaced instrument: no value up to this time holds an alarm any more."""
        self._attentive = [0] * len(self._names)
        """For each sensor, the bits of the alarms that a good value would move."""
        self.is_on = False
        """Whether an alarm at action level is active and not shelved."""

    def state(self) -> State:
        return {
            "alarms": list(self._listed.values()),
            "shelves": list(self._shelves.values()),
            "debounces": [[*key, self._alarms[key].state()] for key in sorted(self._alarms)],
            "last_id": self._last_id,
            "dismissed": dict(self._dismissed),
        }

    def restore(self, state: State, now: int) -> None:
        """Alarms end if the config has left no value that could clear them."""
        self._alarms, self._last_id = {}, state["last_id"]
        self._listed = {(each["sensor"], each["cause"]): each for each in state["alarms"]}
        self._shelves = {(each["sensor"], each["cause"]): each for each in state["shelves"]}
        self._dismissed = dict(state["dismissed"])
        for sensor, cause, saved in state["debounces"]:
            self._alarm((sensor, cause)).restore(saved)
        for key, entry in self._listed.items():
            self._alarm(key).set_entry(entry)
        judged = set(self._config.responses)
        for alarm in self._alarms.values():
            if alarm.sensor not in (judged if alarm.bit & Why.OF_MODEL else self._config.sensors):
                self._end(alarm, now)
        self._take_stock()

    def _alarm(self, key: AlarmKey) -> Alarm:
        if key not in self._alarms:
            delays = self._config.alarms.get(key[0], self._config.alarm)
            self._alarms[key] = Alarm(key[0], key[1], _BITS[key[1]], delays)
        return self._alarms[key]

    def _take_stock(self) -> None:
        """Call it after any change that `update` did not make."""
        busy = dict.fromkeys(self._names, 0)
        for alarm in self._alarms.values():
            if not alarm.is_idle():
                busy[alarm.sensor] |= alarm.bit
        self._attentive = list(busy.values())
        self.is_on = self.level() == "action"

    def __iter__(self) -> Iterator[AlarmKey]:
        return iter(self._listed)

    def active(self) -> list[AlarmKey]:
        return [key for key, entry in self._listed.items() if entry["ended"] is None]

    def level(self, shelved_too: bool = False) -> str | None:
        """`action` or `warning`: the gravest alarm that is active."""
        level = None
        for entry in self._listed.values():
            if entry["ended"] is None and (shelved_too or not self._is_shelved(entry)):
                level = entry["level"]
                if level == "action":
                    break
        return level

    def entry(self, key: AlarmKey) -> Entry:
        if key not in self._listed:
            return {"sensor": key[0], "cause": key[1]}
        return self._announced(self._listed[key])

    def _announced(self, entry: Entry) -> Entry:
        sensor = self._config.sensors.get(entry["sensor"])
        about = {"description": sensor.description} if sensor and sensor.description else {}
        return entry | {"shelved": self._is_shelved(entry)} | about

    def listed(self) -> list[Entry]:
        return list(self._listed.values())

    def view(self, listed: list[Entry] | None = None) -> dict[str, Any]:
        """As they stand, or as they stood when `listed` gave these."""
        alarms = [self._announced(each) for each in (self.listed() if listed is None else listed)]
        levels = [each["level"] for each in alarms if each["ended"] is None and not each["shelved"]]
        return {
            "alarm": "action" in levels,
            "level": min(levels, default=None),
            "unacknowledged": sum(not (a["acknowledged_by"] or a["shelved"]) for a in alarms),
            "alarms": alarms,
            "shelves": list(self._shelves.values()),
        }

    def concerns(self, value: Value) -> bool:
        """Most values are good ones of a sensor with no alarm, and need no `update`."""
        return value.revises or (value.why & ALARMING | self._attentive[value.column]) != 0

    def lacks(self, value: Value, bits: int) -> bool:
        """Whether a value has one of these findings that its alarm has yet to hear of."""
        sensor = self._names[value.column]
        causes = [cause for bit, cause in ALARM_CAUSES.items() if value.why & bit & bits]
        return any(not self._alarm((sensor, cause)).has_had(value) for cause in causes)

    def update(self, value: Value, slow: bool, describe: Describe, row: int = 0) -> list[Change]:
        """Move its sensor's alarms by one value. `slow` is whether that is seldom read."""
        sensor, changes = self._names[value.column], []
        bits = value.why | self._attentive[value.column]
        for bit, cause in ALARM_CAUSES.items():
            if not (bits & bit or (value.revises and (sensor, cause) in self._listed)):
                continue
            alarm = self._alarm((sensor, cause))
            entry = self._follow(alarm, value, slow, describe)
            self._attentive[value.column] &= ~bit
            self._attentive[value.column] |= 0 if alarm.is_idle() else bit
            self._list(alarm)
            if entry is not None:
                changes.append(self._change(row, alarm, entry))
        if changes:
            self.is_on = self.level() == "action"
        return changes

    def _follow(self, alarm: Alarm, value: Value, slow: bool, describe: Describe) -> Entry | None:
        """Gives its entry, if that has changed."""
        if value.revises and alarm.revise(value):
            alarm.debounce.runs.clear()
            return self._move(alarm, "withdraw", _unfounded(alarm))
        stage = alarm.weigh(value, slow)
        if stage == alarm.stage:
            return None
        if stage == CLEAR:
            alarm.last_ended = value.time
            return self._clear(alarm, value.time)
        about = {"level": alarm.level_at(stage), "since": value.time, "ended": None}
        return self._raise(alarm, about | {"acknowledged_by": None} | describe(alarm.cause))

    def _raise(self, alarm: Alarm, fields: Entry) -> Entry | None:
        self._last_id += 1
        entry = {"sensor": alarm.sensor, "cause": alarm.cause} | fields | {"id": self._last_id}
        return self._move(alarm, "raise", entry)

    def _clear(self, alarm: Alarm, time: int) -> Entry | None:
        last = alarm.debounce.holder.stamped
        return self._move(alarm, "clear", {"ended": time, "last_breach": last})

    def _move(self, alarm: Alarm, event: str, fields: Entry) -> Entry | None:
        entry = alarm.move(event, fields)
        self._list(alarm)
        return entry

    def _list(self, alarm: Alarm) -> None:
        if alarm.entry is None:
            self._listed.pop((alarm.sensor, alarm.cause), None)
        else:
            self._listed[alarm.sensor, alarm.cause] = alarm.entry

    def _change(self, row: int, alarm: Alarm, entry: Entry) -> Change:
        return Change(row, alarm.sensor, alarm.cause, alarm.stage != CLEAR, self._announced(entry))

    def _end(self, alarm: Alarm, now: int) -> None:
        alarm.debounce.runs.clear()
        self._clear(alarm, now)

    def dismiss(self, sensor: str, now: int, latest: int) -> None:
        """End the alarms of an instrument that is gone, and whose values go up to `latest`."""
        for alarm in self._alarms.values():
            if alarm.sensor == sensor:
                self._end(alarm, now)
                latest = max(latest, alarm.debounce.holder.stamped)
        self._dismissed[sensor] = latest
        self._take_stock()

    def adopt(self, twin: Alarms, sensors: Collection[str]) -> list[Change]:
        """Make these sensors' alarms active just where the twin's are. Gives the changes."""
        changes = []
        for key in sorted({*self._alarms, *twin._alarms}):
            if key[0] in sensors:
                ours = self._alarm(key)
                entry = self._take_over(ours, twin._alarm(key))
                if entry is not None:
                    changes.append(self._change(0, ours, entry))
        self._take_stock()
        return changes

    def _take_over(self, ours: Alarm, theirs: Alarm) -> Entry | None:
        dismissed = self._dismissed.get(ours.sensor, NEVER)
        if ours.stage == CLEAR and theirs.debounce.holder.stamped <= dismissed:
            ours.debounce.runs.clear()
            return None
        ours.follow_on_from(theirs)
        if theirs.entry is not None and theirs.stage > ours.stage:
            return self._raise(ours, theirs.entry | {"acknowledged_by": None})
        if ours.entry is None or ours.stage == CLEAR:
            return None
        if theirs.entry is not None and theirs.stage != CLEAR:
            changed = theirs.stage != ours.stage or theirs.entry["since"] > ours.entry["since"]
            kept = {key: ours.entry[key] for key in ("id", "acknowledged_by")}
            ours.set_entry(theirs.entry | kept)
            self._list(ours)
            return ours.entry if changed else None
        if theirs.last_ended > ours.entry["since"]:
            return self._clear(ours, theirs.last_ended)
        return self._move(ours, "clear", _unfounded(ours))

    def chosen(self, sensor: str | None, ids: Collection[int] | None) -> list[AlarmKey]:
        """The listed alarms, or those of one sensor, or those with these ids."""
        listed = self._listed.items()
        return [k for k, x in listed if sensor in (None, k[0]) and (ids is None or x["id"] in ids)]

    def acknowledge(
        self, by: str, sensor: str | None = None, ids: Collection[int] | None = None
    ) -> list[AlarmKey]:
        """Gives those of the `chosen` that were waiting for it."""
        keys = self.chosen(sensor, ids)
        return [
            k for k in keys if self._move(self._alarms[k], "acknowledge", {"acknowledged_by": by})
        ]

    def drop_ended(self, keep: Collection[AlarmKey]) -> None:
        """Alarms that began and ended in history files wait for nobody."""
        for key, entry in list(self._listed.items()):
            if entry["ended"] is not None and key not in keep:
                self._move(self._alarms[key], "acknowledge", {})

    def shelve(
        self,
        by: str,
        now: int,
        duration: int,
        sensor: str | None = None,
        ids: Collection[int] | None = None,
    ) -> list[AlarmKey]:
        """Silence the `chosen` alarms that are active; or, by a sensor alone, all of its own."""
        covers: dict[AlarmKey, Entry] = {}
        if sensor is not None and ids is None:
            covers[sensor, ANY_CAUSE] = {"alarm": None, "level": "action"}
        else:
            for key in self.chosen(sensor, ids):
                entry = self._listed[key]
                if entry["ended"] is None:
                    covers[key] = {"alarm": entry["id"], "level": entry["level"]}
        for key, cover in covers.items():
            shelf = {"sensor": key[0], "cause": key[1], "by": by, "since": now}
            self._shelves[key] = shelf | {"until": now + duration} | cover
        self._take_stock()
        return list(covers)

    def _is_shelved(self, entry: Entry) -> bool:
        """The shelf of a warning does not cover the action alarm that it may become."""
        shelves, sensor = self._shelves, entry["sensor"]
        shelf = shelves.get((sensor, ANY_CAUSE)) or shelves.get((sensor, entry["cause"]))
        return shelf is not None and shelf["level"] in ("action", entry["level"])

    def expired(self, now: int) -> list[AlarmKey]:
        """The shelves whose time is up, or that a clock set far back would prolong."""
        return [key for key, s in self._shelves.items() if not s["since"] - DAY < now < s["until"]]

    def shelves_of(self, sensor: str | None, ids: Collection[int] | None) -> list[AlarmKey]:
        """All, or one sensor's, or those that were set on the alarms with these ids."""
        shelves = self._shelves.items()
        return [
            k for k, x in shelves if sensor in (None, k[0]) and (ids is None or x["alarm"] in ids)
        ]

    def unshelve(self, keys: list[AlarmKey]) -> None:
        for key in keys:
            del self._shelves[key]
        if keys:
            self._take_stock()


def _unfounded(alarm: Alarm) -> Entry:
    """The end of an alarm for which, as the values now stand, there was no cause."""
    return {"ended": alarm.entry and alarm.entry["since"], "corrected": True}
