"""Prometheus metrics, read from the stations at scrape time. Label values come from the config."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

import streamnb
from streamnb.config import StationConfig
from streamnb.readings.block import STATUS_NAMES
from streamnb.service.core import Core
from streamnb.service.rejections import REASONS
from streamnb.service.source_tally import OUTCOMES, source_name
from streamnb.station import BAND
from streamnb.store import LOSS_CAUSES

COUNTERS = {
    "readings": "Readings judged and stored.",
    "verdicts": "Verdicts, by status.",
    "duplicates": "Readings that were already stored.",
    "late_readings": "Readings that came after newer ones.",
    "wrong_times": "Readings whose time was plainly wrong and was mended.",
    "conflicts": "Readings with a value that differs from an earlier one of the same time.",
    "gaps": "Holes in a station's readings of over four times the usual interval.",
    "rejected": "Messages, readings or values refused, by reason.",
    "source_messages": "Messages of each source: read, empty, or no_sensors if none was yet read.",
    "publishes_refused": "Publishes that the broker refused.",
    "outbox_dropped": "Refused messages given up for want of room.",
}
GAUGES = {
    "build_info": "1, with the version as a label.",
    "broker_connected": "1 while the broker is connected.",
    "broker_shortfall": "1 while the broker grants only QoS 0, a short session or no retain.",
    "readings_lost_timestamp_seconds": "When a loss at the broker or on the disk was last found.",
    "config_loaded": "0 if the last reload failed and the old config is in force.",
    "outbox_messages": "Stored messages that the broker has not accepted yet.",
    "store_writable": "0 while the disk is full or failing, or once damage is found.",
    "store_bytes": "Space in use in the store.",
    "store_max_bytes": "The store's cap. The oldest readings are thinned at 80% of it.",
    "disk_free_bytes": "Free space on the store's disk.",
    "status": "1 for the station's steady status, 0 for the other two.",
    "station_info": "1, with the station's description as a label, if it has one.",
    "sensor_info": "1, with the sensor's description as a label, if it has one.",
    "silent": "1 while the station's readings are overdue.",
    "alarm": "1 while an alarm at action level is active and not shelved.",
    "alarms_unacknowledged": "Alarms, active or ended, that nobody has acknowledged or shelved.",
    "shelves": "Shelves in force.",
    "p_alert": "Probability of alert in the latest verdict.",
    "learned_readings": "Labelled readings in the model.",
    "confusion_readings": "Labelled readings, by label and by the status they were given.",
    "relearning": "1 while the model is being learned again from stored readings.",
    "sensor_alarm": "1 for each alarm that is active and not shelved.",
    "sensor_alarm_value": "The value that raised each alarm that is active or unacknowledged.",
    "sensor_alarm_expected": "What that value was expected to be.",
    "sensor_fault": "1 for each sensor whose instrument or clock is at fault, by fault.",
    "sensor_unjudged": "1 for each sensor that keeps its station from being normal, by cause.",
    "sensor_value": "The latest value, in the sensor's unit.",
    "sensor_expected": "What the latest value was expected to be.",
    "sensor_band_low": f"Expected less {BAND} sigmas.",
    "sensor_band_high": f"Expected plus {BAND} sigmas.",
    "sensor_sigmas": "Measured less expected, in sigmas.",
    "sensor_trend_change": "The irreversible change, in the sensor's unit.",
    "sensor_trend_per_year": "How much that grows in a year.",
    "sensor_age_seconds": "Time since the latest value arrived.",
    "sensor_limit": "The sensor's fixed limits.",
}
_STATION_COUNTERS = ("readings", "duplicates", "late_readings", "wrong_times", "conflicts", "gaps")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

Point = tuple[str, dict[str, str], Any]


class Metrics(Collector):
    def __init__(
        self, core: Core, lock: threading.Lock, vitals: Callable[[], Iterator[Point]]
    ) -> None:
        self._stations, self._outbox = core.registry, core.outbox
        self._counts, self._lock, self._vitals = core.publisher.counts, lock, vitals
        self.config_loaded = True
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self.latency = Histogram(
            "streamnb_latency_seconds",
            "From the arrival of a batch's first message until the batch is stored and sent on.",
            buckets=_BUCKETS,
            registry=self._registry,
        )

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        families = {n: Metric(f"streamnb_{n}", text, "gauge") for n, text in GAUGES.items()}
        families |= {n: Metric(f"streamnb_{n}", text, "counter") for n, text in COUNTERS.items()}
        names = {n: f.name + "_total" * (n in COUNTERS) for n, f in families.items()}
        for name, labels, value in self._points():
            if value is not None:
                families[name].samples.append(Sample(names[name], labels, value))
        yield from families.values()

    def _points(self) -> Iterator[Point]:
        stations, outbox, counts = self._stations, self._outbox, self._counts
        config, losses = stations.config, stations.losses
        yield from self._vitals()
        for cause in LOSS_CAUSES:
            when = losses.latest.get(cause, 0) / 1e9
            yield "readings_lost_timestamp_seconds", {"cause": cause}, when
        overall = {
            "config_loaded": self.config_loaded,
            "outbox_messages": outbox.depth,
            "publishes_refused": outbox.refusals,
            "outbox_dropped": outbox.dropped,
            "store_bytes": stations.used_bytes,
            "store_max_bytes": config.store.max_size,
            "disk_free_bytes": shutil.disk_usage(config.state_dir).free,
        }
        yield from ((name, {}, value) for name, value in overall.items())
        yield "build_info", {"version": streamnb.__version__}, 1
        yield from (("rejected", {"reason": r}, counts["rejected", r]) for r in REASONS)
        for source in map(source_name, range(len(config.sources))):
            for outcome in OUTCOMES:
                labels = {"source": source, "outcome": outcome}
                yield "source_messages", labels, counts["source_messages", source, outcome]
        with self._lock:
            names = list(stations)
        # The lock is taken for a few stations at a time, so that a scrape holds up no verdict.
        for start in range(0, len(names), 20):
            with self._lock:
                now = time.time_ns()
                some = [stations[name] for name in names[start : start + 20] if name in stations]
                found = [(each.name, each.config, each.summary(now)) for each in some]
            for name, settings, summary in found:
                of = {"station": name}
                yield from ((counter, of, counts[counter, name]) for counter in _STATION_COUNTERS)
                for status in STATUS_NAMES:
                    yield "verdicts", of | {"status": status}, counts["verdicts", name, status]
                yield from _station_points(of, summary)
                yield from _sensor_points(of, summary, settings)


def _station_points(of: dict[str, str], summary: dict[str, Any]) -> Iterator[Point]:
    for name in ("alarm", "p_alert", "relearning"):
        yield name, of, summary[name]
    if description := summary.get("description"):
        yield "station_info", of | {"description": description}, 1
    yield "silent", of, summary["reason"] == "silent"
    yield "alarms_unacknowledged", of, summary["unacknowledged"]
    yield "shelves", of, len(summary["shelves"])
    for status in STATUS_NAMES:
        yield "status", of | {"status": status}, summary["status"] == status
    for label, learned in summary["learned"].items():
        yield "learned_readings", of | {"label": label}, learned
        for status, count in summary["confusion"][label].items():
            yield "confusion_readings", of | {"label": label, "status": status}, count
    for alarm in summary["alarms"]:
        labels = of | {key: alarm[key] for key in ("sensor", "cause", "level")}
        if alarm["ended"] is None and not alarm["shelved"]:
            yield "sensor_alarm", labels, 1
        yield "sensor_alarm_value", labels, alarm["value"]
        yield "sensor_alarm_expected", labels, alarm["expected"]
    for sensor, cause in summary["unjudged"].items():
        yield "sensor_unjudged", of | {"sensor": sensor, "cause": cause}, 1


def _sensor_points(
    station: dict[str, str], summary: dict[str, Any], config: StationConfig
) -> Iterator[Point]:
    for name, sensor in summary["sensors"].items():
        of = station | {"sensor": name}
        in_unit = of | {"unit": sensor["unit"]} if sensor["unit"] else of
        if sensor["description"]:
            yield "sensor_info", of | {"description": sensor["description"]}, 1
        yield "sensor_value", in_unit, sensor["value"]
        yield "sensor_age_seconds", of, sensor["age_seconds"]
        if sensor["sigmas"] is not None:
            yield "sensor_sigmas", of, sensor["sigmas"]
            yield "sensor_expected", in_unit, sensor["expected"]
            yield "sensor_band_low", in_unit, sensor["expected"] - BAND * sensor["sigma"]
            yield "sensor_band_high", in_unit, sensor["expected"] + BAND * sensor["sigma"]
        yield "sensor_trend_change", in_unit, sensor["change"]
        yield "sensor_trend_per_year", in_unit, sensor["rate"]
        if sensor["fault"]:
            yield "sensor_fault", of | {"fault": sensor["fault"]}, 1
        for side, level in config.sensors[name].limits.levels.items():
            yield "sensor_limit", in_unit | {"limit": side}, level
