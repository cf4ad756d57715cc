"""The service in process, with no broker."""

import json
import math
from contextlib import ExitStack

from streamnb.config import parse_config
from streamnb.service.core import Core
from streamnb.service.intake import Intake, Message
from streamnb.store import open_store
from streamnb.store.packing import pack
from tests.stations import NOW


class Bench:
    """The service with its real store, fed by hand in place of a broker."""

    def __init__(self, folder, config):
        self.folder, self.now, self.stack = folder, NOW, ExitStack()
        self.patience = math.inf
        self.open(config)

    def open(self, config=None):
        """Start again with no farewell, as after a power cut."""
        self.stack.close()
        if config:
            self.config = parse_config(json.dumps(config), self.folder / "config.yaml")
        self.store = self.stack.enter_context(open_store(self.config.state_dir, write=True))
        self.told = []
        self.core = core = Core.of(self.store, self.config, self.told.append, lambda: self.now)
        self.registry, self.outbox, publisher, self.announcer, *_ = core
        self.commit, self.publish, self.counts = (
            publisher.commit,
            publisher.publish,
            publisher.counts,
        )
        self.configure(self.config)
        self.intake = Intake(core, self.patience)
        self.unsent = self.published()

    def configure(self, config):
        with self.commit():
            self.announcer.announce_removal(self.registry.configure(config))

    def impatient(self):
        """From now on no work is done on the past, but by `step` and `finish`."""
        self.patience = 0
        self.intake = Intake(self.core, 0)

    def step(self, chore=0):
        """One step of one of the chores that wait. False if there is none."""
        if chores := self.core.chores(idle=True):
            with self.commit():
                chores[chore % len(chores)](0)
        return bool(chores)

    def finish(self, learning=True):
        while chores := [
            x for x in self.core.chores(True) if learning or x != self.registry.relearn
        ]:
            with self.commit():
                chores[0](math.inf)

    def published(self):
        """What the outbox holds, as bodies by the last level of their topic."""
        bodies = {topic: [] for topic in ("verdicts", "alarm", "rejected", "answers")}
        while self.outbox.waiting:
            for id_, topic, payload, _ in self.outbox.next(1000):
                self.outbox.accepted(id_)
                bodies[topic.rsplit("/", 1)[1]].append(json.loads(payload))
        return bodies

    def send(self, *bodies, topic="readings", station="dam", most_bytes=10**7, **flags):
        payloads = [b if isinstance(b, bytes) else json.dumps(b).encode() for b in bodies]
        topic = f"streamnb/{station}/{topic}"
        with self.commit():
            self.intake.receive(
                [Message(topic, p, self.now, 1, **flags) for p in payloads], most_bytes
            )
        if self.patience:
            self.finish(learning=False)
        return self.published()

    def command(self, command, **fields):
        fields = {key.rstrip("_"): value for key, value in fields.items()}
        body = {"command": command, "by": "duty", **fields}
        answers = self.send(body, topic="commands")["answers"]
        while not answers and self.step():
            answers = self.published()["answers"]
        return answers[0]

    @property
    def stored(self):
        return self.registry["dam"]

    def model(self):
        self.finish()
        return pack(self.stored.station.detector.state())


def feed(site, rows, size=500):
    for start in range(0, len(rows), size):
        site.send(rows[start : start + size])
