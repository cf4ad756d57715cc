"""The service less its I/O: the parts that turn messages into one commit, put together."""

import time
from collections.abc import Callable
from typing import NamedTuple

from streamnb.config import Config
from streamnb.service.announcer import Announcer
from streamnb.service.dispatcher import Dispatcher
from streamnb.service.judge import Judge
from streamnb.service.outbox import Outbox
from streamnb.service.publisher import Publisher
from streamnb.service.rejections import Rejections
from streamnb.store import Chore, Requests, StationRegistry, Store


class Core(NamedTuple):
    registry: StationRegistry
    outbox: Outbox
    publisher: Publisher
    announcer: Announcer
    rejections: Rejections
    judge: Judge
    dispatcher: Dispatcher

    @classmethod
    def of(
        cls,
        store: Store,
        config: Config,
        tell: Callable[[str], None],
        clock: Callable[[], int] = time.time_ns,
    ) -> Core:
        registry = StationRegistry(store, config, tell)
        with store.explained():
            outbox = Outbox(store, config.store.max_size)
        publisher = Publisher(registry, outbox)
        announcer = Announcer(registry, publisher)
        rejections = Rejections(registry, publisher)
        judge = Judge(publisher, announcer, rejections)
        dispatcher = Dispatcher(
            Requests(store), registry, publisher, announcer, rejections, judge, clock
        )
        return cls(registry, outbox, publisher, announcer, rejections, judge, dispatcher)

    def chores(self, idle: bool) -> list[Chore]:
        """The work that no verdict waits for. Some of it can wait for an `idle` moment."""
        commands: list[Chore] = [self.dispatcher.carry_on] if self.dispatcher.waiting else []
        return commands + self.registry.chores(idle)
