"""Carry out each operator's command once, and answer it.

A command that changes the past may have to read all of it. So it is stored, and carried out in its
turn, in steps between which readings are judged. It takes effect in the commit that answers it;
only an import does so bit by bit.
"""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from streamnb.config import StationConfig
from streamnb.errors import suggest
from streamnb.payloads import encode, encode_array
from streamnb.readings.block import Block
from streamnb.readings.times import format_time
from streamnb.readings.values import quote
from streamnb.service.announcer import Announcer
from streamnb.service.commands import COMMANDS
from streamnb.service.commands.base import MAX_TEXT, Command, Occasion, RefusedError, expiry_of
from streamnb.service.judge import Body, Judge
from streamnb.service.publisher import Publisher
from streamnb.service.rejections import Rejections
from streamnb.station import Change
from streamnb.store import (
    NoStationError,
    Request,
    Requests,
    StationRegistry,
    Steps,
    advance,
)


def identify(station: str, body: object, otherwise: str = "") -> tuple[str, str | int | None]:
    """A command's key and its `id`. With none, `otherwise` tells one that is redelivered."""
    fields = body if isinstance(body, dict) else {}
    id_ = fields.get("id")
    if not isinstance(id_, str | int) or len(str(id_)) > MAX_TEXT:
        return f"{station}/{otherwise}", None
    return f"{station}#{fields.get('command')!s:.20}#{id_}", id_


class _UnderWay(NamedTuple):
    occasion: Occasion
    config: StationConfig
    steps: Steps[None]


class Dispatcher:
    """All but `waiting` is called within a commit."""

    def __init__(
        self,
        requests: Requests,
        registry: StationRegistry,
        publisher: Publisher,
        announcer: Announcer,
        rejections: Rejections,
        judge: Judge,
        clock: Callable[[], int],
    ) -> None:
        self._requests, self._registry = requests, registry
        self._publisher, self._announcer = publisher, announcer
        self._rejections, self._judge, self._clock = rejections, judge, clock
        self._under_way: _UnderWay | None = None

    @property
    def waiting(self) -> bool:
        return self._requests.any()

    def receive(self, request: Request, redelivered: bool, deadline: float) -> None:
        """Accept a command or refuse it. If none is ahead of it, work on it until the deadline."""
        if redelivered or request.id is not None:
            if known := self._requests.answer(request.key):
                self._publisher.publish(request.station, "answers", [encode(known)])
            if known or self._requests.is_waiting(request.key):
                return
        try:
            kind = _kind_of(request.body)
            # By the clock and not by its arrival, as its sender may have given up meanwhile.
            if (expiry := expiry_of(request.body, self._registry.config.zone)) < self._clock():
                raise RefusedError(f"it expired at {format_time(expiry)}, before it arrived")
            if not kind.changes_the_past:
                advance(self._begin(request, {}).steps, math.inf)
                return
        except (RefusedError, NoStationError) as refusal:
            self._answer(request, False, str(refusal))
            return
        in_turn = not self.waiting and time.monotonic() < deadline
        self._requests.add(request)
        if in_turn:
            self.carry_on(deadline)

    def carry_on(self, deadline: float) -> None:
        """With the command whose turn it is."""
        self._publisher.if_undone(self._start_again)
        try:
            work = self._under_way = self._still_under_way() or self._begin(*self._requests.first())
            work.occasion.now = self._clock()
            if not advance(work.steps, deadline):
                self._requests.note_progress(work.occasion.progress)
                return
        except (RefusedError, NoStationError) as refusal:
            self.give_up(str(refusal))
            return
        self._start_again()
        self._requests.remove_first()
        if (station := work.occasion.station).relearning.owed and time.monotonic() < deadline:
            self._registry.relearn(deadline, station.name)
            self._announcer.announce(station.name, work.occasion.now)

    def give_up(self, cause: str) -> None:
        """Refuse the command whose turn it is."""
        request, progress = self._requests.first()
        self._answer(request, False, cause + "; a part of it had been carried out" * bool(progress))
        self._start_again()
        self._requests.remove_first()

    def _start_again(self) -> None:
        self._under_way = None

    def _still_under_way(self) -> _UnderWay | None:
        """None too if its station has been loaded anew, or has another config."""
        if work := self._under_way:
            station = self._registry.edit(work.occasion.station.name)
            if station is work.occasion.station and station.config is work.config:
                return work
        return None

    def _begin(self, request: Request, progress: dict[str, Any]) -> _UnderWay:
        kind, config, name = _kind_of(request.body), self._registry.config, request.station
        station = self._registry.edit(name, create=kind.creates_station)
        command = kind.of(request.body, config.zone, station.config)

        def judge(block: Block) -> list[Body]:
            topic = f"{config.mqtt.prefix}/{name}/commands"
            verdicts = list(filter(None, self._judge.verdicts(station, block, topic, occasion.now)))
            self._publisher.publish(name, "verdicts", encode_array(verdicts, request.most_bytes))
            return verdicts

        def announce(changes: list[Change]) -> None:
            self._announcer.announce(name, occasion.now, changes)

        def until_answered() -> Steps[None]:
            message = yield from command.steps(occasion)
            self._announcer.announce(name, occasion.now)
            self._answer(request, True, message)

        occasion = Occasion(station, self._clock(), judge, announce, progress)
        return _UnderWay(occasion, station.config, until_answered())

    def _answer(self, request: Request, ok: bool, message: str) -> None:
        station, topic = request.station, request.topic
        answer = {"station": station, "id": request.id, "ok": ok, "message": message}
        self._requests.keep_answer(request.key, answer)
        self._publisher.publish(station, "answers", [encode(answer)])
        if topic and not ok:
            self._rejections.report(station, topic, "refused_command", message, self._clock())


def _kind_of(body: object) -> type[Command]:
    if not isinstance(body, dict):
        raise RefusedError(f"a command is a JSON object, not {quote(body)}")
    if not isinstance(verb := body.get("command"), str):
        raise RefusedError("`command` " + ("is missing" if verb is None else "must be text"))
    if verb.lower() not in COMMANDS:
        raise RefusedError(f"{quote(verb)} is not a command; {suggest(verb, COMMANDS)}")
    return COMMANDS[verb.lower()]
