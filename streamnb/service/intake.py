"""A batch of MQTT messages in, all its consequences into one commit."""

import logging
import zlib
from collections import defaultdict
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from streamnb.config import Config
from streamnb.config.base import MINUTE, format_duration
from streamnb.config.schema import is_station_name
from streamnb.formats.messages import NO_STATION
from streamnb.formats.payloads import Decoded, Decoder, PayloadError, read_json
from streamnb.formats.times import format_time
from streamnb.formats.verdicts import encode, encode_array, verdict_bodies
from streamnb.monitor.block import STATUS_NAMES, Block
from streamnb.monitor.timeline import SKEW
from streamnb.monitor.verdicts import Verdicts
from streamnb.service.commands import carry_out
from streamnb.service.rejections import RateLimit, Rejections
from streamnb.service.site import NoStationError, Site

log = logging.getLogger(__name__)

_ORDERS = ("labels", "commands")
_MICROSECOND = 1000


class Message(NamedTuple):
    topic: str
    payload: bytes
    received: int
    id: int
    """The packet's id, or 0 at QoS 0."""
    retained: bool = False
    redelivered: bool = False


def subscriptions(config: Config) -> list[str]:
    orders = [f"{config.mqtt.prefix}/+/{topic}" for topic in _ORDERS]
    return Decoder(config).subscriptions + orders


class Intake:
    def __init__(self, site: Site) -> None:
        self._site, self._config = site, site.config
        self._decoder = Decoder(site.config)
        self._rejections, self._log_limit = Rejections(site), RateLimit()
        self._usual_step: dict[str, float] = {}
        self._ignore = site.config.mqtt.other_stations == "ignore"

    def receive(self, messages: list[Message], most_bytes: int) -> None:
        """Where the topic tells the station, only one station's readings are decoded at once."""
        groups: defaultdict[str, list[Message]] = defaultdict(list)
        for message in messages:
            groups["" if self._config.sources else message.topic.rpartition("/")[0]].append(message)
        for group in groups.values():
            self._receive(group, most_bytes)

    def _receive(self, messages: list[Message], most_bytes: int) -> None:
        """Readings are judged a station at a time, but never out of order with a command."""
        waiting: defaultdict[str, list[tuple[Message, Decoded]]] = defaultdict(list)
        decode = self._decoder.decode
        for message in messages:
            topic = message.topic
            if topic.endswith(_ORDERS) and (station := self._ordered_station(topic)):
                if station in waiting:
                    self._judge(station, waiting.pop(station), most_bytes)
                self._obey(station, message)
            elif message.retained:
                self._site.counting["rejected", "retained"] += 1
            else:
                for decoded in decode(topic, message.payload, message.received):
                    for reason, detail in decoded.problems:
                        self.reject(message, reason, detail, decoded.station)
                    if decoded.readings:
                        waiting[decoded.station].append((message, decoded))
        for station, deliveries in waiting.items():
            self._judge(station, deliveries, most_bytes)

    def reject(self, message: Message, reason: str, detail: str, station: str = NO_STATION) -> None:
        self._rejections.report(station, message.topic, reason, detail, message.received)

    def _ordered_station(self, topic: str) -> str | None:
        levels = topic.rsplit("/", 2)
        if len(levels) < 3 or levels[0] != self._config.mqtt.prefix or levels[2] not in _ORDERS:
            return None
        return levels[1] if is_station_name(levels[1]) else NO_STATION

    def _obey(self, station: str, message: Message) -> None:
        if self._ignore and not self._config.station(station):
            return
        if message.retained:
            self.reject(message, "retained", "a retained command is never obeyed", station)
            return
        try:
            body = read_json(message.payload)
        except PayloadError as error:
            self.reject(message, error.reason, str(error), station)
            return
        if isinstance(body, dict) and message.topic.endswith("labels"):
            body["command"] = "label"
        key = f"{message.id}/{zlib.crc32(message.payload)}"
        answer = carry_out(self._site, station, body, message.received, key, message.redelivered)
        if not answer["ok"]:
            self.reject(message, "refused_command", answer["message"], station)

    def _judge(self, name: str, deliveries: list[tuple[Message, Decoded]], most_bytes: int) -> None:
        site, last = self._site, deliveries[-1][0]
        try:
            ledger = site.ledger(name, create=True)
        except NoStationError as error:
            for message, _ in deliveries:
                self.reject(message, "unknown_station", str(error), name)
            return
        timeline = ledger.station.timeline
        block, clock = _block(deliveries, timeline.mark), timeline.clock
        verdicts, new, expired = ledger.take(block, last.received)
        if expired:
            detail = f"{expired} readings are from a time that is beyond retention"
            self.reject(last, "too_old", detail, name)
        judged = len(verdicts.status) if verdicts else 0
        site.counting["duplicates", name] += len(new) - judged - expired
        if verdicts is None:
            return
        self._count(name, verdicts, clock)

        bodies, kept = verdict_bodies(name, verdicts), iter(new.tolist())
        payloads = []
        for _, decoded in deliveries:
            size = len(decoded.readings)
            count = size if judged == len(new) else sum(islice(kept, size))
            if count and decoded.array:
                payloads += encode_array([*islice(bodies, count)], most_bytes)
            elif count:
                payloads.append(encode(next(bodies)))
        site.publish(name, "verdicts", *payloads)
        site.announce(name, last.received, verdicts.changes)

    def _count(self, name: str, verdicts: Verdicts, clock_before: int) -> None:
        counting, timing = self._site.counting, verdicts.timing
        statuses = verdicts.status.tolist()
        counting["readings", name] += len(statuses)
        for status in set(statuses):
            counting["verdicts", name, STATUS_NAMES[status]] += statuses.count(status)
        for counter, rows, text in (
            ("late_readings", timing.late, "came after newer ones, so do not move the alarm"),
            ("wrong_times", timing.time != verdicts.block.time, "have a plainly wrong time"),
        ):
            if count := int(np.count_nonzero(rows)):
                counting[counter, name] += count
                if self._log_limit.allows(name, counter):
                    example = format_time(int(verdicts.block.time[rows][0]))
                    log.warning("%s: %d readings, from %s, %s", name, count, example, text)

        # A broker that drops messages says nothing; all that shows is a hole in the times.
        clock = timing.clock.tolist()
        step = max(map(int.__sub__, clock, [clock_before, *clock]))
        usual = self._usual_step.get(name) or step
        if step > max(4 * usual, MINUTE):
            counting["gaps", name] += 1
            if self._log_limit.allows(name):
                log.warning("%s: a gap of %s in the readings", name, format_duration(step))
        self._usual_step[name] = max(0.95 * usual, min(step, 4 * usual))


def _block(deliveries: list[tuple[Message, Decoded]], mark: int) -> Block:
    """A reading with no time gets that of its receipt, moved to be neither a repeat nor late."""
    readings = [reading for _, decoded in deliveries for reading in decoded.readings]
    given, values, labels, extras = zip(*readings, strict=True)
    times = list(given)
    if None in times:
        arrivals = (message.received for message, decoded in deliveries for _ in decoded.readings)
        for row, received in enumerate(arrivals):
            if times[row] is None:
                stamp = received - received % _MICROSECOND
                times[row] = mark + _MICROSECOND if stamp <= mark <= received + SKEW else stamp
            mark = max(mark, times[row]) if mark <= received + SKEW else times[row]
    table = np.fromiter(chain.from_iterable(values), float).reshape(len(times), -1)
    return Block(
        np.array(times, np.int64), table, np.array(labels, np.int8), np.fromiter(extras, object)
    )
