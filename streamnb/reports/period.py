"""One printable page about a period of a stored station, from the verdicts that were issued."""

import time
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

import numpy as np

from streamnb.config import Config
from streamnb.errors import StreamnbError
from streamnb.readings.block import Times
from streamnb.readings.times import EARLIEST, LATEST, format_time
from streamnb.readings.units import DAY, SECOND
from streamnb.reports.charts import Frame, sensor_charts
from streamnb.reports.journal import Digest, Journal
from streamnb.reports.pages import fitted, report_template, steps_for
from streamnb.reports.stored import station_and_trail
from streamnb.reports.summary import performance_of, sensor_rows
from streamnb.reports.traces import Points
from streamnb.store import StoredStation, Trail

MAX_LISTED = 2000
"""Of each table. Past that a page is of no use, and `export` has them all."""
_SECTIONS = {
    "Labels": ("label", "approve"),
    "Hand readings and corrections": ("import", "correct", "reset"),
    "Changes of config": ("reconfigured", "added", "removed"),
    "Other events": (
        "shelved",
        "unshelved",
        "undo",
        "train",
        "trimmed",
        "thinned",
        "readings_lost",
        "upgraded",
    ),
}


class Availability(NamedTuple):
    """In days."""

    present: int
    total: int
    longest_gap: int

    @classmethod
    def of(cls, days: Times, total: int) -> Availability:
        return cls(len(days), total, int(np.diff(days, prepend=-1, append=total).max()) - 1)


class Drift(NamedTuple):
    """A sensor's irreversible change, as it was issued."""

    first: float
    last: float
    warned: bool

    @classmethod
    def of(cls, points: Points, warned: bool) -> Drift | None:
        known = points.change[~np.isnan(points.change)].tolist()
        return cls(known[0], known[-1], warned) if known else None


def report_station(config: Config, name: str, start: int, stop: int) -> str:
    """`period_report`, from one moment of the store."""
    with station_and_trail(config, name) as (station, trail):
        return period_report(station, Journal(), trail, start, stop, config.zone)


def period_report(
    station: StoredStation, journal: Journal, trail: Trail, start: int, stop: int, zone: tzinfo
) -> str:
    """EARLIEST and LATEST stand for the first and the last reading. `station` has its model."""
    config, now = station.config, time.time_ns()
    digest = journal.read(station, start, stop, config.names, steps_for(len(config.names)))
    if digest is None:
        span = station.archive.span()
        stored = " to ".join(map(format_time, span)) if span else "nothing"
        raise StreamnbError(f"no stored reading is in that period; the store has {stored}")
    entries, (first, last) = trail.concerning(start, stop), digest.traces.span
    start, stop = first if start == EARLIEST else start, last + 1 if stop == LATEST else stop
    frame = Frame.of(digest.traces, start, stop, zone)
    episodes = [each for each in trail.episodes if each.overlaps(start, stop)]
    facts = _per_sensor(digest, _midnights(start, min(stop, max(now, last + 1)), zone)) | {
        "station": station.name,
        "config": config,
        "start": start,
        "stop": stop,
        "now": now,
        "frame": frame,
        "episodes": episodes,
        "sections": {
            title: [entry for entry in entries if entry.event in events]
            for title, events in _SECTIONS.items()
        },
        "dropped": [
            span for span in station.retention.dropped if span[0] < stop and span[1] >= start
        ],
        "thinned": digest.attendance.thinned,
        "trained": any(entry.event == "train" for entry in trail.entries.values()),
        "sensor_rows": _watched(station, now),
        "most": MAX_LISTED,
    }
    template = report_template("period.html", zone, seconds=stop - start < DAY)
    lanes = frame.sensor_lanes((x.sensor, x.kind, x.since, x.ended) for x in episodes)

    def render(coarser: int) -> str:
        traces = digest.traces.thinned(digest.traces.step * coarser)
        charts = sensor_charts(config, traces, frame, first=lanes)
        return template.render(facts, traces=traces, charts=charts, lanes=lanes)

    return fitted(render)


def _watched(station: StoredStation, now: int) -> list[tuple[str, ...]]:
    config, standing = station.config, station.summary(now)
    names = (name for name in config.responses if config.sensors[name].kind == "gauge")
    gauges = {name: performance_of(standing["sensors"][name]) for name in names}
    return sensor_rows(config, gauges, station.alarms.active())


def _midnights(start: int, stop: int, zone: tzinfo) -> Times:
    """The start of each day that a period touches."""
    first, last = (datetime.fromtimestamp(end // SECOND, zone) for end in (start, stop - 1))
    days = map(datetime.fromordinal, range(first.toordinal(), last.toordinal() + 1))
    return np.array([int(day.replace(tzinfo=zone).timestamp()) * SECOND for day in days])


def _per_sensor(digest: Digest, midnights: Times) -> dict[str, Any]:
    traces, attendance = digest
    total, places = len(midnights), range(len(attendance.counts))
    trending = {streak.sensor for streak in attendance.streaks if streak.kind == "trend"}
    return {
        "availability": Availability.of(attendance.days(None, midnights), total),
        "available": [
            Availability.of(attendance.days(place, midnights), total) for place in places
        ],
        "drifts": [
            Drift.of(traces.sensor(place), name in trending)
            for place, name in enumerate(digest.sensors)
        ],
    }
