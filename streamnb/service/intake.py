"""A batch of MQTT messages in, all its consequences into one commit."""

import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from streamnb.config import Config, is_station_name
from streamnb.payloads import (
    NO_STATION,
    Decoded,
    Decoder,
    PayloadError,
    encode,
    encode_array,
    read_json,
    to_block,
)
from streamnb.readings.block import Block
from streamnb.readings.times import SKEW
from streamnb.service.core import Core
from streamnb.service.dispatcher import identify
from streamnb.service.judge import Body
from streamnb.service.source_tally import SourceTally
from streamnb.store import NoStationError, Request

_ORDERS = ("labels", "commands")
_MICROSECOND = 1000
_CELLS_WAITING = 1_000_000
"""Readings times sensors to hold decoded, at 8 to 40 bytes each, before they are judged."""
_CELLS_A_READING = 10
"""What a decoded reading costs beside its values."""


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


type _Waiting = defaultdict[str, list[tuple[Message, Decoded]]]


class Intake:
    def __init__(self, core: Core, patience: float) -> None:
        """`patience` is the seconds of a batch that may go on commands. Later ones wait."""
        self._patience = patience
        self._deadline: float | None = None
        self._registry, self._publisher = core.registry, core.publisher
        self._rejections, self._judge = core.rejections, core.judge
        self._dispatcher = core.dispatcher
        self._config = self._registry.config
        self._decoder = Decoder(self._config)
        self._tally = SourceTally(self._publisher)
        self._ignore = self._config.mqtt.other_stations == "ignore"

    def receive(self, messages: list[Message], most_bytes: int) -> None:
        """Where the topic tells the station, only one station's readings are decoded at once."""
        groups: defaultdict[str, list[Message]] = defaultdict(list)
        self._deadline = None
        for message in messages:
            groups["" if self._config.sources else message.topic.rpartition("/")[0]].append(message)
        for group in groups.values():
            self._receive(group, most_bytes)

    def _receive(self, messages: list[Message], most_bytes: int) -> None:
        """Readings are judged a station at a time, but never out of order with a command."""
        waiting: _Waiting = defaultdict(list)
        cells = 0
        for message in messages:
            topic = message.topic
            if topic.endswith(_ORDERS) and (station := self._ordered_station(topic)):
                if station in waiting:
                    self._answer(station, waiting.pop(station), most_bytes)
                self._obey(station, message, most_bytes)
            elif message.retained:
                self._publisher.count("rejected", "retained")
            else:
                cells += self._gather(message, waiting)
            if cells > _CELLS_WAITING or message is messages[-1]:
                for station in list(waiting):
                    self._answer(station, waiting.pop(station), most_bytes)
                cells = 0

    def _gather(self, message: Message, waiting: _Waiting) -> int:
        """Add a message's readings to those of their stations. Gives their size, in cells."""
        cells = 0
        for decoded in self._decoder.decode(message.topic, message.payload, message.received):
            if decoded.sources and self._tally.add(decoded) == "empty":
                continue
            for reason, detail in decoded.problems:
                self.reject(message, reason, detail, decoded.station)
            if decoded.readings:
                waiting[decoded.station].append((message, decoded))
                _, values, _, _ = decoded.readings[0]
                cells += len(decoded.readings) * (len(values) + _CELLS_A_READING)
        return cells

    def reject(self, message: Message, reason: str, detail: str, station: str = NO_STATION) -> None:
        self._rejections.report(station, message.topic, reason, detail, message.received)

    def _ordered_station(self, topic: str) -> str | None:
        levels = topic.rsplit("/", 2)
        if len(levels) < 3 or levels[0] != self._config.mqtt.prefix or levels[2] not in _ORDERS:
            return None
        return levels[1] if is_station_name(levels[1]) else NO_STATION

    def _obey(self, station: str, message: Message, most_bytes: int) -> None:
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
            body = body | {"command": "label"}
        key, id_ = identify(station, body, f"{message.id}/{zlib.crc32(message.payload)}")
        self._deadline = self._deadline or time.monotonic() + self._patience
        request = Request(key, station, id_, body, message.topic, most_bytes)
        self._dispatcher.receive(request, message.redelivered, self._deadline)

    def _answer(
        self, name: str, deliveries: list[tuple[Message, Decoded]], most_bytes: int
    ) -> None:
        last = deliveries[-1][0]
        try:
            station = self._registry.edit(name, create=True)
        except NoStationError as error:
            for message, _ in deliveries:
                self.reject(message, "unknown_station", str(error), name)
            return
        bodies = self._judge.verdicts(
            station, _block(deliveries, station.latest), last.topic, last.received
        )
        self._publisher.publish(name, "verdicts", _payloads(deliveries, bodies, most_bytes))


def _payloads(
    deliveries: list[tuple[Message, Decoded]], bodies: Iterator[Body | None], most_bytes: int
) -> Iterator[bytes]:
    """One message out for each one in, of the same shape."""
    for _, decoded in deliveries:
        if decoded.array:
            yield from encode_array(filter(None, islice(bodies, len(decoded.readings))), most_bytes)
        elif body := next(bodies):
            yield encode(body)


def _block(deliveries: list[tuple[Message, Decoded]], latest: int) -> Block:
    """A reading with no time gets that of its receipt, moved to be neither a repeat nor late."""
    readings = [reading for _, decoded in deliveries for reading in decoded.readings]
    times: list[Any] = [moment for moment, _, _, _ in readings]
    if None in times:
        arrivals = (message.received for message, decoded in deliveries for _ in decoded.readings)
        for row, received in enumerate(arrivals):
            if times[row] is None:
                stamp = received - received % _MICROSECOND
                times[row] = latest + _MICROSECOND if stamp <= latest <= received + SKEW else stamp
            latest = max(latest, times[row]) if latest <= received + SKEW else times[row]
    return to_block(readings, times)
