"""A station's audit trail: its entries, the period that each concerns, and its alarms' lives."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

from streamnb.readings.times import LATEST, parse_time
from streamnb.station import AlarmKey
from streamnb.store.database import SERVICE, Store

_ENTRIES = "SELECT id, time, station, event, who, detail FROM audit WHERE station IN (?, ?)"
_ANSWERS = ("acknowledged", "shelved", "unshelved", "shelf_expired")


@dataclass(slots=True)
class AuditEntry:
    number: int
    time: int
    """When it was written, by the gateway's clock."""
    station: str
    event: str
    who: str
    text: str
    """Its detail, as JSON."""
    undone: bool = False

    @property
    def detail(self) -> dict[str, Any]:
        detail: dict[str, Any] = json.loads(self.text)
        return detail

    @property
    def span(self) -> tuple[int, int] | None:
        """The measuring times that it names itself, the second not included."""
        detail = self.detail
        if (first := _time(detail, "from", "time")) is None:
            return None
        last_included = self.event in ("import", "trimmed", "thinned") or "to" not in detail
        return first, (_time(detail, "to") or first) + last_included


@dataclass(slots=True)
class Episode:
    """One alarm, from the value that raised it to the one that cleared it."""

    sensor: str
    cause: str
    since: int
    raised: AuditEntry
    ended: int | None = None
    answers: list[AuditEntry] = field(default_factory=list)
    """Its acknowledgement and its shelves."""
    last_breach: int | None = None
    """The time of the newest value behind it, if that was recorded at its end."""
    corrected: bool = False
    """Whether the value that raised it has since been corrected, or worked out anew."""

    @property
    def kind(self) -> str:
        """`alarm`, `warning` or `trend`."""
        if self.cause == "trend":
            return self.cause
        return "warning" if self.raised.detail.get("level") == "warning" else "alarm"

    def overlaps(self, start: int, stop: int) -> bool:
        return self.since < stop and (self.ended is None or max(self.ended, self.since) >= start)


def _time(detail: dict[str, Any], *keys: str) -> int | None:
    return next((parse_time(detail[key], UTC) for key in keys if detail.get(key)), None)


def read_entry(store: Store, station: str, number: int) -> AuditEntry | None:
    row = store.db.execute(f"{_ENTRIES} AND id = ?", (station, station, number)).fetchone()
    if row is None:
        return None
    undoing = "id > ?1 AND event = 'undo' AND json_extract(detail, '$.entry') = ?1"
    entry = AuditEntry(*row)
    entry.undone = bool(store.value(f"SELECT 1 FROM audit WHERE {undoing}", number))
    return entry


class Trail:
    """It can be kept from one moment of the store to the next, and reads only what is new."""

    def __init__(self, station: str) -> None:
        self._station = station
        self._forget()

    def _forget(self) -> None:
        self.entries: dict[int, AuditEntry] = {}
        """By number, oldest first."""
        self.episodes: list[Episode] = []
        self._spans: dict[int, tuple[int, int]] = {}
        self._about: defaultdict[int, list[Episode]] = defaultdict(list)
        self._active: dict[AlarmKey, Episode] = {}
        self._waiting: defaultdict[AlarmKey, list[Episode]] = defaultdict(list)
        """Those that nobody has acknowledged. One answer serves an alarm that came and went."""

    def catch_up(self, store: Store) -> None:
        last = next(reversed(self.entries), 0)
        if last and self._outdated(store, last):
            self._forget()
            last = 0
        query = f"{_ENTRIES} AND id > ? ORDER BY id"
        for row in store.db.execute(query, (self._station, SERVICE, last)):
            self._take(AuditEntry(*row))

    def _outdated(self, store: Store, last: int) -> bool:
        """Whether the store is another, or has dropped over half of what is held here."""
        if store.value("SELECT time FROM audit WHERE id = ?", last) != self.entries[last].time:
            return True
        oldest: int = store.value("SELECT min(id) FROM audit")
        return oldest > (next(iter(self.entries)) + last) // 2

    def concerning(self, start: int, stop: int) -> list[AuditEntry]:
        """The entries that are about a period, or were written in it."""
        return [entry for entry in self.entries.values() if self._concerns(entry, start, stop)]

    def _concerns(self, entry: AuditEntry, start: int, stop: int) -> bool:
        first, end = self._spans.get(entry.number, (LATEST, LATEST))
        return (
            start <= entry.time < stop
            or (first < stop and end > start)
            or any(each.overlaps(start, stop) for each in self._about.get(entry.number, ()))
        )

    def _take(self, entry: AuditEntry) -> None:
        self.entries[entry.number] = entry
        if entry.event in ("alarm_raised", "alarm_cleared"):
            self._follow_alarm(entry)
        elif entry.event in _ANSWERS:
            self._follow_answer(entry)
        elif span := entry.span:
            self._spans[entry.number] = span
        if entry.event == "undo" and (undone := self.entries.get(entry.detail["entry"])):
            undone.undone = True
        if entry.event in ("correct", "undo"):
            self._follow_correction(entry.detail)
        if entry.event == "reset":  # format 1 had no entry for the alarms that it ends
            sensor, since = entry.detail["sensor"], self._spans[entry.number][0]
            for key in [key for key in self._active if key[0] == sensor]:
                self._end(key, since)

    def _follow_alarm(self, entry: AuditEntry) -> None:
        detail = entry.detail
        key = detail["sensor"], detail["cause"]
        if entry.event == "alarm_cleared":
            ended = self._about[entry.number] = self._end(key, _time(detail, "ended") or entry.time)
            for episode in ended:
                episode.last_breach = _time(detail, "last_breach")
            if detail.get("corrected"):
                self._void(key)
            return
        episode = Episode(*key, _time(detail, "since") or entry.time, entry)
        if (earlier := self._active.get(key)) is not None:
            self._end(key, earlier.since if earlier.corrected else episode.since)
        self._active[key] = episode
        self.episodes.append(episode)
        self._waiting[key].append(episode)
        self._about[entry.number] = [episode]

    def _void(self, key: AlarmKey) -> None:
        """Its latest episode had no cause."""
        for episode in reversed(self.episodes):
            if (episode.sensor, episode.cause) == key:
                episode.corrected, episode.ended = True, episode.since
                return

    def _follow_correction(self, detail: dict[str, Any]) -> None:
        """An alarm that only the wrong values raised and held lasted no time."""
        runs = detail.get("unbroken", [])
        if "sensor" in detail:
            runs.append([detail["sensor"], "deviation", detail["time"], detail["time"]])
        for sensor, cause, *ends in runs:
            first, last = (parse_time(end, UTC) for end in ends)
            for each in self.episodes:
                if (each.sensor, each.cause) == (sensor, cause) and first <= each.since <= last:
                    each.corrected = True
                    if each.ended is not None and (each.last_breach or first) <= last:
                        each.ended = each.since

    def _end(self, key: AlarmKey, time: int) -> list[Episode]:
        if (episode := self._active.pop(key, None)) is None:
            return []
        episode.ended = max(time, episode.since)
        return [episode]

    def _follow_answer(self, entry: AuditEntry) -> None:
        for sensor, cause in entry.detail["alarms"]:
            if entry.event == "acknowledged":
                episodes = self._waiting.pop((sensor, cause), [])
            else:
                active = self._active.values()
                episodes = [x for x in active if x.sensor == sensor and cause in (x.cause, "any")]
            self._about[entry.number] += episodes
            for episode in episodes:
                episode.answers.append(entry)
