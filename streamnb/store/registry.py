"""All the stations of one store: which there are, their commits, and the work between those."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamnb.config import MAX_NAME, Config
from streamnb.errors import StreamnbError
from streamnb.store.changes import audit_shared, audit_station
from streamnb.store.database import Store
from streamnb.store.losses import Losses
from streamnb.store.revisions import differs, erase_outlived, reconfigure, relearn
from streamnb.store.steps import Chore, Lane, Steps, advance
from streamnb.store.stored_station import StoredStation
from streamnb.store.upkeep import Upkeep, pack

log = logging.getLogger(__name__)

_BYTES_AN_AUDIT_ENTRY = 3000
# All in seconds.
_STORE_PROGRESS_EVERY, _TELL_PROGRESS_EVERY = 1.0, 5.0
_OFFLINE_COMMIT_EVERY = 1.0


class NoStationError(StreamnbError):
    """The config has no such station, or no room for one more."""


class StationRegistry:
    """Until a config is applied, each station is as it was stored, and no reading gives way."""

    def __init__(self, store: Store, config: Config, tell: Callable[[str], None]) -> None:
        """`tell` is given a line now and then while a station is learning again."""
        self._store, self.config, self._tell = store, config, tell
        self._stations: dict[str, StoredStation] = {}
        with store.explained():
            self.losses = Losses(store)
        self.used_bytes = store.used_bytes()
        self._upkeep: Upkeep | None = None
        self.relearning: dict[str, int] = {}
        """The stations that have to, with their revisions. The last has its turn first."""
        self._wanting: set[str] = set()
        self._needing: set[str] = set()
        """Those that want a checkpoint, and those that need one."""
        self._untidy: set[str] = set()
        """Those that may have readings to pack or to erase."""
        self._checkpointing, self._tidying = Lane(self._checkpoint), Lane(self._tidy)
        self._touched: dict[str, int] = {}
        """In the open commit, each with the number of readings that it had before."""
        self._invalid: set[str] = set()
        """Those that a failed commit has left changed in memory."""
        self._last_written = 0, 0
        self._stored_at = self._told_at = 0.0

    def __contains__(self, name: str) -> bool:
        return name in self._stations

    def __iter__(self) -> Iterator[str]:
        return iter(self._stations)

    def __getitem__(self, name: str) -> StoredStation:
        """The station, to be looked at."""
        return self._stations[name]

    def edit(self, name: str, create: bool = False) -> StoredStation:
        """The station, to be changed within the open commit."""
        if name not in self._stations:
            self._stations[name] = self._open(name, create)
            self._untidy.add(name)
        self._touched.setdefault(name, self._stations[name].seq)
        return self._stations[name]

    def _open(self, name: str, create: bool) -> StoredStation:
        served = self._store.value("SELECT served FROM stations WHERE name = ?", name)
        if served:
            return self._load(name)
        config = self.config.station(name)
        if served is not None and config:
            raise NoStationError(f"{name!r} was removed; start the service to bring it back")
        if config is None or not create:
            raise NoStationError(f"there is no station {name[:MAX_NAME]!r} here")
        if name not in self.config.stations:
            count: int = self._store.value("SELECT count(*) FROM stations WHERE served")
            if count - len(self.config.named_stations) >= self.config.max_stations:
                raise NoStationError(f"there is no room for {name!r}; raise `max_stations`")
        return StoredStation.create(self._store, name, config, self.config.store)

    def unserved(self) -> list[str]:
        """The stored stations that the config has lost."""
        return [name for name in self._store.stations() if name not in self._stations]

    def _load(self, name: str) -> StoredStation:
        return StoredStation(self._store, name, self.config.store)

    @contextmanager
    def commit(self) -> Iterator[None]:
        """Changes reach the disk together, or are undone in memory as well."""
        config = self.config
        self._undo()  # in case the last attempt to undo failed too
        try:
            with self._store.transaction():
                yield
                self.used_bytes = self._store.used_bytes()
        except BaseException:
            self.config, self._invalid = config, {*self._touched}
            self._stop_chores()
            self._undo()
            raise
        else:
            for name, before in self._touched.items():
                self._take_stock(name)
                if (station := self._stations.get(name)) and station.seq > before:
                    self._last_written = station.id, station.seq
            self.losses.leave_receipt(*self._last_written)
        finally:
            self._touched = {}

    def _undo(self) -> None:
        if not self._invalid:
            return
        with self._store.explained():
            served = set(self._store.served())
            for name in self._invalid:
                if name in served:
                    self._stations[name] = self._load(name)
                else:
                    self._stations.pop(name, None)
                self._take_stock(name)
        self._invalid = set()

    def prepare(self, config: Config) -> Steps[None]:
        """Do the slow part of a coming `configure`, with no commit. It changes nothing yet."""
        for name, station in [*self._stations.items()]:
            if (new := config.station(name)) and differs(station.config, new):
                yield from station.prepare(station.setup.with_config(new))

    def configure(self, config: Config) -> set[str]:
        """Bring every station in line with `config`. Gives those it drops, which stay stored."""
        store, now = self._store, time.time_ns()
        names = dict.fromkeys([*config.named_stations, *filter(config.station, store.stations())])
        for name in (removed := {*store.served()} - names.keys()):
            self._touched[name] = 0
            self._stations.pop(name, None)
            store.set_served(name, False)
            store.audit(now, name, "removed", "config", {})
        self.configure_only(config, *names)
        audit_shared(store, now, config)
        return removed

    def configure_only(self, config: Config, *names: str) -> None:
        """Bring these stations in line with `config`, and leave the others as they are."""
        self.config, store, now = config, self._store, time.time_ns()
        self._stop_chores()
        self._upkeep = Upkeep(store, lambda name: self._stations.get(name) or self._load(name))
        served, has_run = {*store.served()}, store.setting("config") is not None
        for name in names:
            if name not in served:
                store.set_served(name, True)
            station = self.edit(name, create=True)
            old, new = station.config, config.station(name) or station.config
            station.retention.bounds = config.store
            sensors, losing = reconfigure(station, new)
            if sensors:
                log.info("%s: %s changed; learning again from stored readings", name, sensors)
            if losing:
                log.warning("%s: %s lose what readings that are erased taught them", name, losing)
            audit_station(store, now, name, old, new, sensors, losing)
            if has_run and name not in served:
                station.audit(now, "added", "config", {"config": json.loads(new.stored)})

    def _take_stock(self, name: str) -> None:
        """Note the work that a station now calls for."""
        station = self._stations.get(name)
        revision = station.relearning.revision if station and station.relearning.owed else None
        if revision != self.relearning.get(name):
            self.relearning.pop(name, None)
            self.relearning |= {} if revision is None else {name: revision}
        self._wanting.discard(name)
        self._needing.discard(name)
        if station and station.wants_checkpoint:
            (self._needing if station.needs_checkpoint else self._wanting).add(name)
        if station and self._upkeep and station.retention.due and revision is None:
            self._untidy.add(name)

    def chores(self, idle: bool) -> list[Chore]:
        """The work that no verdict waits for. Some of it can wait for an `idle` moment."""
        checkpoints = self._needing or (idle and self._wanting)
        due: dict[Chore, object] = {
            self._checkpointing: self._checkpointing.busy or checkpoints,
            self._tidying: self._tidying.busy or self._untidy or self._grown,
            self.relearn: self.relearning,
        }
        return [chore for chore, wanted in due.items() if wanted]

    @property
    def _grown(self) -> bool:
        return bool(self._upkeep and self._upkeep.due(self.used_bytes, self.config.store.max_size))

    def _stop_chores(self) -> None:
        """They begin again from what is stored."""
        self._checkpointing.stop()
        self._tidying.stop()
        self._untidy |= self._stations.keys()

    def finish_chores(self) -> None:
        """With no service to do them between batches. Makes its own commits."""
        while chores := self.chores(idle=True):
            with self.commit():
                chores[0](time.monotonic() + _OFFLINE_COMMIT_EVERY)

    def _checkpoint(self) -> Steps[None]:
        """Of all that need one, or else of one that wants it."""
        for name in [*self._needing] or [self._wanting.pop()]:
            yield from self.edit(name).checkpoint()
            self._untidy.add(name)
        self._store.keep_newest("audit", self.config.store.max_size // _BYTES_AN_AUDIT_ENTRY)

    def _tidy(self) -> Steps[None]:
        """Only this rewrites stored readings, and it does one thing at a time."""
        while self._untidy and not self._grown:
            if (name := self._untidy.pop()) in self._stations:
                if self._upkeep and self[name].retention.due:
                    for step in erase_outlived(self.edit(name)):
                        yield step
                        self.edit(name)  # in each commit, so that a failed one is undone
                yield from pack(self[name])
                yield None
        if self._upkeep and self._grown:
            yield from self._upkeep.keep_within(self.config.store.max_size)

    def relearn(self, deadline: float, name: str | None = None) -> None:
        """Go on learning a station again: this one, or else that which was changed last."""
        station = self.edit(name or next(reversed(self.relearning)))
        relearning = station.relearning
        if relearning.steps is None:
            relearning.steps = relearn(station)
            self._stored_at = self._told_at = time.monotonic()
        if advance(relearning.steps, deadline):
            relearning.steps = None
        elif (now := time.monotonic()) - self._stored_at >= _STORE_PROGRESS_EVERY:
            self._stored_at = now
            station.save()
            self._store.set_setting("learning", [station.name, relearning.reached])
            if now - self._told_at >= _TELL_PROGRESS_EVERY:
                self._told_at = now
                self._tell(f"{station.name}: learning again, {station.relearned:.0%} done")

    def checkpoint_all(self) -> None:
        """Of every station that has moved on, so that the next start is quick."""
        self._stop_chores()
        for name in [name for name, station in self._stations.items() if station.has_tail]:
            advance(self.edit(name).checkpoint(), math.inf)
