"""Put readings through their station, count what they were, and announce what they change."""

import logging
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np

from streamnb.payloads import verdict_bodies
from streamnb.readings.block import STATUS_NAMES, Block
from streamnb.readings.times import format_time
from streamnb.readings.units import format_duration
from streamnb.service.announcer import Announcer
from streamnb.service.publisher import Publisher
from streamnb.service.rate_limit import RateLimit
from streamnb.service.rejections import Rejections
from streamnb.station import Verdicts
from streamnb.store import StoredStation

log = logging.getLogger(__name__)

_CELLS_AT_ONCE = 50_000
"""Readings times sensors to judge in one block, as each takes a few hundred bytes meanwhile."""

Body = dict[str, Any]


class Judge:
    def __init__(self, publisher: Publisher, announcer: Announcer, rejections: Rejections) -> None:
        self._publisher, self._announcer, self._rejections = publisher, announcer, rejections
        self._log_limit = RateLimit()

    def verdicts(
        self, station: StoredStation, block: Block, topic: str, now: int
    ) -> Iterator[Body | None]:
        """Each reading's verdict, or None for a repeat. Alarms go out ahead of their verdicts."""
        name, size = station.name, _CELLS_AT_ONCE // block.values.shape[1]
        for start in range(0, len(block.time), size):
            verdicts, new, too_old = station.take(block.take(slice(start, start + size)), now)
            if too_old:
                detail = (
                    f"{too_old} readings are from a time that is thinned or beyond retention: "
                    "judged, but not learned"
                )
                self._rejections.report(name, topic, "too_old", detail, now)
            self._publisher.count("duplicates", name, by=int((~new).sum()))
            self._announcer.announce(name, now, verdicts.changes if verdicts else ())
            bodies: Iterator[Body | None] = repeat(None)
            if verdicts:
                self._count(name, verdicts)
                bodies = verdict_bodies(name, verdicts)
            yield from (next(bodies) if fresh else None for fresh in new.tolist())

    def _count(self, name: str, verdicts: Verdicts) -> None:
        count, block = self._publisher.count, verdicts.block
        statuses = verdicts.status.tolist()
        count("readings", name, by=len(statuses))
        for status in set(statuses):
            count("verdicts", name, STATUS_NAMES[status], by=statuses.count(status))
        for counter, rows, text in (
            ("late_readings", verdicts.late, "came after newer ones"),
            ("wrong_times", verdicts.timing.time != block.time, "have a plainly wrong time"),
            ("conflicts", block.conflict.any(axis=1), "conflict with others of the same time"),
        ):
            if found := int(np.count_nonzero(rows)):
                count(counter, name, by=found)
                if self._log_limit.allows(name, counter):
                    example = format_time(int(block.time[rows][0]))
                    log.warning("%s: %d readings, from %s, %s", name, found, example, text)
        # A broker that drops messages says nothing; all that shows is a hole in the times.
        for gap in verdicts.gaps:
            count("gaps", name)
            if self._log_limit.allows(name):
                log.warning("%s: a gap of %s in the readings", name, format_duration(gap))
