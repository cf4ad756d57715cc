"""The service: read what has arrived, commit once, publish, acknowledge."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from streamnb.config import Config, load_config
from streamnb.errors import StreamnbError
from streamnb.service.broker import check_secrets
from streamnb.service.core import Core
from streamnb.service.intake import Intake, Message, subscriptions
from streamnb.service.link import Link
from streamnb.service.metrics import Metrics, Point
from streamnb.service.process import give_back_memory, no_collections, notify
from streamnb.service.terms import SHORTFALLS
from streamnb.service.web import serve
from streamnb.store import Chore, CorruptError, DiskError, advance, open_store

log = logging.getLogger(__name__)

_TICK = 0.25
_STATIONS_A_TICK = 25
_LOOK = 0.05
"""Seconds of a tick that may go on those stations, as the first look at one resumes it."""
_BACKLOG = 100
_SLICE, _LONGEST_SLICE = 0.03, 0.15
"""Seconds for a chore between two looks at the broker."""
_CHORE_SHARE = 0.25
"""While messages are on their way, chores get this much time for each second of those."""
_LULL = 0.1
"""Seconds with no message that make an idle moment, and not a mere gap between two batches."""
_RETRY = 2.0
_STALLED = 60.0


class Service:
    """Use it in a `with` block. `stop` and `reload` are safe from other threads and signals."""

    def __init__(self, config: Config) -> None:
        check_secrets(config.mqtt)
        self._stopping = self._had_backlog = False
        self._reload: Path | None = None
        self._loading: Iterator[bool] = iter(())
        self._disk_problem: str | None = None
        self._damage: str | None = None
        self._retry_at = self._tick_at = self._chores_at = self._batch_at = 0.0
        self._beat = time.monotonic()
        self._turn = 0
        self._given_up: set[Chore] = set()
        """The chores that have met damage."""
        self._round: deque[str] = deque()
        self._lock = threading.Lock()
        """Held while the stations change, so that a scrape sees them whole."""
        with ExitStack() as stack:
            self._store = stack.enter_context(open_store(config.state_dir, write=True))
            self._core = core = Core.of(self._store, config, log.info)
            self._registry, self._outbox = core.registry, core.outbox
            self._publisher, self._announcer = core.publisher, core.announcer
            self._configure(config)
            self._note_damage(None)
            self.link = self._new_link()
            self._metrics = Metrics(core, self._lock, self._vitals)
            probes = {"/-/healthy": self._unhealthy, "/-/ready": self._unready}
            server = serve(config.metrics, self._metrics.exposition, probes)
            self.metrics_port = stack.enter_context(server)
            self._close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    @property
    def ready(self) -> bool:
        return self._unready() is None

    def stop(self) -> None:
        self._stopping = True

    def reload(self, file: Path) -> None:
        self._reload = file

    def run(self) -> None:
        """Serve until `stop`. Any exception ends the loop, so that it is never dead but alive."""
        notify("READY=1")
        outbox = self._outbox
        while not self._stopping:
            link, writable = self.link, time.monotonic() >= self._retry_at
            # While the outbox is behind, readings wait and make a larger batch.
            may_take = writable and (not outbox.waiting or link.full or not link.connected)
            if may_take and link.inbox:
                self._take_inbox()
            busy = self._go_on_loading() or self._do_chore()
            if time.monotonic() >= self._tick_at:
                self._tick(writable)
            link = self.link
            link.flush()
            busy = busy or (writable and bool(link.inbox) and not outbox.waiting)
            busy = busy or (link.connected and outbox.waiting and link.idle)
            link.poll(0 if busy else _TICK)
        notify("STOPPING=1")
        self._close_link()
        self._write(self._registry.checkpoint_all)

    def _write(self, work: Callable[[], object]) -> bool:
        """Do `work` in one commit. False if the disk would not take it."""
        try:
            with self._lock, self._publisher.commit():
                work()
        except DiskError as error:
            if not self._disk_problem:
                log.error("%s. Nothing is acknowledged until it can be stored", error)
            self._disk_problem, self._retry_at = str(error), time.monotonic() + _RETRY
            self._tick_at = 0
            return False
        if self._disk_problem and not self.link.inbox:
            log.info("the store can be written again")
            self._disk_problem, self._tick_at = None, 0
        return True

    def _take_inbox(self) -> None:
        link, oldest = self.link, self.link.inbox[0].received
        self._had_backlog |= link.full or len(link.inbox) >= _BACKLOG
        with no_collections():
            stored = self._commit(link.inbox)
        self._batch_at = time.monotonic()
        if stored:
            link.stored()
            link.flush()
            self._metrics.latency.observe(max(time.time_ns() - oldest, 0) / 1e9)

    def _commit(self, messages: list[Message]) -> bool:
        """Damage, or a fault of our own, that one message brings out must not stop the others."""
        try:
            return self._write(lambda: self._intake.receive(messages, self.link.most_bytes))
        except Exception as error:
            if half := len(messages) // 2:
                return self._commit(messages[:half]) and self._commit(messages[half:])
            detail = self._note_fault(error)
            # If even this cannot be stored, the process ends and the message waits at the broker.
            return self._write(lambda: self._intake.reject(messages[0], "internal_error", detail))

    def _note_fault(self, error: Exception) -> str:
        """Gives what to tell of it."""
        if not isinstance(error, CorruptError):
            return f"please report this fault in streamnb: {error!r:.300}"
        self._note_damage(str(error))
        return str(error)

    def _tick(self, writable: bool) -> None:
        self._beat = time.monotonic()
        self._tick_at = self._beat + _TICK
        notify("WATCHDOG=1")
        link = self.link
        retried = link.connected and link.idle and self._outbox.retry_refused()
        if writable and (retried or link.connections) and self._write(self._greet_broker):
            link.connections_attended()
        if writable and self._store.vanished():
            self._write(lambda: None)  # fails, and so tells of it with no message needed
        if writable:
            self._look_round()
        if self._had_backlog and self._quiet:
            self._had_backlog = False
            give_back_memory()
        problem = self._unhealthy()
        link.set_status({"status": "online", "healthy": not problem, "problem": problem})

    def _greet_broker(self) -> None:
        link = self.link
        self._announcer.start_afresh()
        for resumed in link.connections:
            self._registry.losses.check_session(link.identity, resumed)

    def _note_damage(self, damage: str | None) -> None:
        """Also in the store, if it will take it, where a command that waits can find the cause."""
        self._damage, store = damage, self._store
        with suppress(StreamnbError), self._lock, store.transaction():
            if store.setting("damage") != damage:
                store.set_setting("damage", damage)

    @property
    def _quiet(self) -> bool:
        """Whether nothing is on its way in or out."""
        link = self.link
        return link.idle and not link.inbox and not (link.connected and self._outbox.waiting)

    def _do_chore(self) -> bool:
        """A slice of the work that no verdict waits for, each kind in turn. False if none is."""
        quiet, dispatcher = self._quiet, self._core.dispatcher
        earned = _CHORE_SHARE * (time.monotonic() - self._chores_at)
        if self._disk_problem or not (quiet or earned >= _SLICE):
            return False
        idle = quiet and time.monotonic() - self._batch_at > _LULL
        if not (chores := [x for x in self._core.chores(idle) if x not in self._given_up]):
            if quiet:
                self._store.checkpoint_wal()
            self._chores_at = time.monotonic()
            return False
        self._turn += 1
        chore = chores[self._turn % len(chores)]
        deadline = time.monotonic() + min(max(earned, _SLICE), _LONGEST_SLICE)
        try:
            self._write(lambda: chore(deadline))
        except Exception as error:
            detail = self._note_fault(error)
            if chore == dispatcher.carry_on:
                self._write(lambda: dispatcher.give_up(detail))
            elif isinstance(error, CorruptError):
                log.error("the model goes on judging, but some work on the past cannot: %s", error)
                self._given_up.add(chore)
            else:
                raise
        self._chores_at = time.monotonic()
        return True

    def _look_round(self) -> None:
        """Notice what needs no message: silence, overdue inputs and shelves that have run out."""
        registry, announcer, now = self._registry, self._announcer, time.time_ns()
        self._round = self._round or deque(registry)
        names, deadline = [], time.monotonic() + _LOOK
        with self._lock:  # a scrape may be resuming them too
            for _ in range(min(len(self._round), _STATIONS_A_TICK)):
                name = self._round.popleft()
                if name in registry and not announcer.is_current(name, now):
                    names.append(name)
                if time.monotonic() > deadline:
                    break

        def announce() -> None:
            for name in names:
                announcer.announce(name, now)
            if self._disk_problem:
                self._store.set_setting("written", now)

        if names or (self._disk_problem and not self.link.inbox):
            self._write(announce)

    def _configure(self, config: Config) -> None:
        with self._lock, self._publisher.commit():
            self._announcer.announce_removal(self._registry.configure(config))
            # A session keeps subscriptions that the config has lost, so all are remembered.
            known = self._store.setting("subscriptions") or []
            if new := [topic for topic in subscriptions(config) if topic not in known]:
                self._store.set_setting("subscriptions", known + new)
        self._intake = Intake(self._core, _SLICE)

    def _new_link(self) -> Link:
        config = self._registry.config
        wanted = subscriptions(config)
        client_id = config.mqtt.client_id or self._store.setting("client_id")
        outdated = sorted({*self._store.setting("subscriptions")} - {*wanted})
        # numpy pays by the block, so under load each station should get several readings a batch.
        patterns = len(config.stations) > len(config.named_stations)
        stations = config.max_stations if patterns else len(config.stations)
        receive_most = min(500 * stations, 16_000)
        return Link(config.mqtt, client_id, self._outbox, wanted, outdated, receive_most)

    def _close_link(self) -> None:
        if self.link.inbox:
            self._take_inbox()
        self.link.close()
        if self.link.inbox:
            self._commit(self.link.inbox)

    def _go_on_loading(self) -> bool:
        """A slice of a reload, if there is one. A newer one takes its place."""
        if file := self._reload:
            self._reload, self._loading = None, self._load(file)
        return next(self._loading, False)

    def _load(self, file: Path) -> Iterator[bool]:
        """Gives True after each slice. The old config judges until the new one is prepared."""
        old = self._registry.config
        try:
            config = load_config(file)
            check_secrets(config.mqtt)
            if (config.state_dir, config.metrics) != (old.state_dir, old.metrics):
                raise StreamnbError("a change to `state_dir` or `metrics` needs a restart")
            steps, prepared = self._registry.prepare(config), False
            while not prepared:
                with self._lock:
                    prepared = advance(steps, time.monotonic() + _SLICE)
                yield True
            reconnect = config.mqtt != old.mqtt or subscriptions(config) != self.link.subscriptions
            if reconnect:
                self._close_link()
            try:
                self._configure(config)
            finally:
                if reconnect:
                    self.link = self._new_link()
        except StreamnbError as error:
            log.error("the old config stays in force: %s", error)
            self._metrics.config_loaded = False
        else:
            log.info("reloaded %s", file)
            self._metrics.config_loaded = True

    def _unhealthy(self) -> str | None:
        stalled = time.monotonic() - self._beat > _STALLED
        return "the loop has stalled" if stalled else self._disk_problem or self._damage

    def _unready(self) -> str | None:
        return self._unhealthy() or self.link.problem

    def _vitals(self) -> Iterator[Point]:
        yield "broker_connected", {}, self.link.connected
        yield "store_writable", {}, not (self._disk_problem or self._damage)
        for kind in SHORTFALLS:
            yield "broker_shortfall", {"kind": kind}, self.link.falls_short(kind)
