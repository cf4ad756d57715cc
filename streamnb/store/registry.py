"""All the stations of one store: which there are, their commits, and the store's bounds."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamnb.config import MAX_NAME, Config
from streamnb.errors import StreamnbError
from streamnb.readings.times import format_time
from streamnb.store.changes import audit_shared, audit_station
from streamnb.store.database import Store
from streamnb.store.losses import Losses
from streamnb.store.stored_station import StoredStation

log = logging.getLogger(__name__)

_FILL = 0.85
"""The share of `max_size` that readings may fill; the rest is room for the log and the outbox."""
_BYTES_AN_AUDIT_ENTRY = 3000
_PROGRESS_EVERY = 5.0
"""In seconds."""


class NoStationError(StreamnbError):
    """The config has no such station, or no room for one more."""


class StationRegistry:
    def __init__(self, store: Store, config: Config, tell: Callable[[str], None]) -> None:
        """Load the stored stations that `config` serves. `configure` then brings them in line.

        `tell` is given a line now and then while a station is learning again.
        """
        self._store, self.config, self._tell = store, config, tell
        with store.explained():
            self._stations = {n: self._load(n) for n in store.stations() if config.station(n)}
            self.losses = Losses(store)
        self.used_bytes = store.used_bytes()
        self.relearning = {name for name, each in self._stations.items() if each.relearning}
        self.wants_snapshot: set[str] = set()
        self._touched: set[str] = set()
        self._invalid: set[str] = set()
        """Those that a failed commit has left changed in memory."""
        self._told: dict[str, float] = {}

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
            config = self.config.station(name)
            if config is None or not create:
                raise NoStationError(f"there is no station {name[:MAX_NAME]!r} here")
            patterned = len(self._stations) - len(self.config.named_stations)
            if name not in self.config.stations and patterned >= self.config.max_stations:
                raise NoStationError(f"there is no room for {name!r}; raise `max_stations`")
            self._stations[name] = StoredStation.create(
                self._store, name, config, self.config.store
            )
        self._touched.add(name)
        return self._stations[name]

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
                self._tidy()
        except BaseException:
            self.config, self._invalid = config, self._touched
            self._undo()
            raise
        else:
            self.losses.leave_receipt()
        finally:
            self._touched = set()

    def _undo(self) -> None:
        if not self._invalid:
            return
        with self._store.explained():
            stored = set(self._store.stations())
            for name in self._invalid:
                if name in stored and self.config.station(name):
                    self._stations[name] = self._load(name)
                else:
                    self._stations.pop(name, None)
        self.relearning = {name for name, each in self._stations.items() if each.relearning}
        self._invalid = set()

    def configure(self, config: Config) -> set[str]:
        """Bring every station in line with `config`. Gives those it drops, which stay stored."""
        self.config, store, now = config, self._store, time.time_ns()
        served = {*(store.setting("served") or ()), *self._stations}
        names = [*filter(config.station, store.stations())]
        self._stations |= {name: self._load(name) for name in names if name not in self._stations}
        names = list(dict.fromkeys(config.named_stations + names))
        for name in names:
            station = self.edit(name, create=True)
            old, new = station.config, config.station(name) or station.config
            if sensors := station.configure(new, config.store):
                log.info("%s: %s changed; learning again from stored readings", name, sensors)
            audit_station(store, now, name, old, new, sensors)
            if served and name not in served:
                station.audit(now, "added", "config", {"config": json.loads(new.stored)})
        for name in (removed := served - set(names)):
            self._touched.add(name)
            self._stations.pop(name, None)
            self.relearning.discard(name)
            store.audit(now, name, "removed", "config", {})
        if names != store.setting("served"):
            store.set_setting("served", names)
        audit_shared(store, now, config)
        return removed

    def relearn(self, name: str | None = None, seconds: float = 0) -> None:
        """Go on learning a station again, or any that waits, for one step and then this long."""
        name = name or next(iter(self.relearning))
        station, start = self.edit(name), time.monotonic()
        while station.relearning:
            station.relearn()
            if time.monotonic() > start + seconds:
                break
        if not station.relearning:
            self._told.pop(name, None)
        elif start - self._told.setdefault(name, start) >= _PROGRESS_EVERY:
            self._told[name] = start
            self._tell(f"{name}: learning again, {station.relearned:.0%} done")

    def finish_relearning(self) -> None:
        """With no service to do it between batches. Makes its own commits."""
        while self.relearning:
            with self.commit():
                self.relearn(seconds=1)

    def save(self) -> None:
        """Snapshot every station that has moved on, so that the next start is quick."""
        for name in [name for name, station in self._stations.items() if station.unsaved]:
            self.edit(name).save()

    def snapshot_one(self) -> None:
        """Snapshot one station while nothing waits, so that no verdict has to wait for it."""
        if (name := self.wants_snapshot.pop()) in self._stations:
            self._snapshot(self.edit(name))

    def _snapshot(self, station: StoredStation) -> None:
        station.save()
        self._store.keep_newest("audit", self.config.store.max_size // _BYTES_AN_AUDIT_ENTRY)

    def _tidy(self) -> None:
        for name in self._touched & self._stations.keys():
            station = self._stations[name]
            if station.snapshot_due:
                self._snapshot(station)
            while station.outlived:
                _trim(station, "store.retention")
            self.relearning.discard(name)
            self.wants_snapshot.discard(name)
            if station.relearning:
                self.relearning.add(name)
            if station.wants_snapshot:
                self.wants_snapshot.add(name)
        self.used_bytes = self._store.used_bytes()
        while self.used_bytes > _FILL * self.config.store.max_size and self._trim_largest():
            self.used_bytes = self._store.used_bytes()

    def _trim_largest(self) -> bool:
        query = (
            "SELECT name FROM readings JOIN stations ON station = stations.id "
            "GROUP BY station ORDER BY sum(count) DESC"
        )
        for (name,) in self._store.db.execute(query).fetchall():
            if name not in self.relearning:
                self._touched.add(name)
                _trim(self._stations.get(name) or self._load(name), "store.max_size")
                return True
        return False


def _trim(station: StoredStation, cause: str) -> None:
    times = station.drop_oldest()
    first, last = int(times.min()), int(times.max())
    text = "%s: dropped %d readings, of %s to %s, to keep to `%s`"
    log.warning(text, station.name, len(times), format_time(first), format_time(last), cause)
    detail = {"from": first, "to": last, "readings": len(times), "cause": cause}
    station.audit(time.time_ns(), "trimmed", "streamnb", detail)
