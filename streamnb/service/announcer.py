"""Keep each station's retained `alarm` topic, and the log, true to the station."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from streamnb.payloads import alarms_body, describe_alarm, encode
from streamnb.readings.times import format_moment
from streamnb.service.publisher import Publisher
from streamnb.service.rate_limit import RateLimit
from streamnb.station import Change
from streamnb.store import StationRegistry

log = logging.getLogger(__name__)

_MOST_ALARMS_PUBLISHED = 200


class Announcer:
    """All but `is_current` is called within a commit."""

    def __init__(self, registry: StationRegistry, publisher: Publisher) -> None:
        self._registry, self._publisher = registry, publisher
        self._announced: dict[str, dict[str, Any]] = {}
        self._log_limit = RateLimit()

    def is_current(self, name: str, now: int) -> bool:
        """Whether `announce` would find nothing to do."""
        station = self._registry[name]
        if station.alarms.expired(now) or station.station.has_overdue(now):
            return False
        return station.view(now) == self._announced.get(name)

    def announce(self, name: str, now: int, changes: Sequence[Change] = ()) -> None:
        """Audit each of `changes`, and publish the station's alarm whenever it differs."""
        station = self._registry.edit(name)
        changes = [*changes, *station.check_overdue(now)]
        station.audit_alarms(now, changes)
        if expired := station.alarms.expired(now):
            station.alarms.unshelve(expired)
            station.save()
            station.audit(now, "shelf_expired", "streamnb", {"alarms": expired})
        view, sensors = station.view(now), station.config.sensors
        for change in changes:
            if change.active and self._log_limit.allows(name, change.sensor, change.cause):
                alarm = describe_alarm(change.entry, sensors[change.sensor].unit)
                log.warning("%s: alarm raised on %s", name, alarm)
            elif change.entry.get("corrected"):
                log.info("%s: %s (%s) had no cause, as the values now stand", name, *change[1:3])
            if change.view and change is not changes[-1]:  # the last state is published below
                active = {a["level"] for a in change.view["alarms"] if a["ended"] is None}
                status = "alert" if "action" in active else "normal"
                self._publish(name, now, view | {"status": status, "reason": None} | change.view)
        self._publish(name, now, view)

    def start_afresh(self) -> None:
        """The broker may hold old alarms or none, so each is to be announced again."""
        self._announced.clear()
        self.announce_removal(self._registry.unserved())

    def announce_removal(self, names: Iterable[str]) -> None:
        config = self._registry.config
        for name in names:
            self._announced.pop(name, None)
            if config.mqtt.other_stations == "reject":  # else it may be another process's now
                last = {"station": name, "status": "unknown", "reason": "removed", "alarm": False}
                self._publisher.publish(name, "alarm", [encode(last)], retain=True)

    def _publish(self, name: str, now: int, view: dict[str, Any]) -> None:
        before = self._announced.get(name)
        if view != before:
            if view["alarm"] != bool(before and before["alarm"]):
                log.warning("%s: the alarm is %s", name, "ON" if view["alarm"] else "off")
            self._announced[name] = view
            self._publisher.if_undone(lambda: self._announced.pop(name, None))
            body = alarms_body(view | {"alarms": view["alarms"][:_MOST_ALARMS_PUBLISHED]})
            body = {"station": name, "time": format_moment(now)} | body
            self._publisher.publish(name, "alarm", [encode(body)], retain=True)
