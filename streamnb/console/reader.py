"""The console's way into the store, and what it keeps from one page to the next.

The store is opened anew for each page and never held, so it may be restored or upgraded meanwhile.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Any

from streamnb.config import Config
from streamnb.readings.block import NORMAL
from streamnb.reports import Digest, Journal, period_report
from streamnb.store import FILE, Store, StoredStation, Trail, is_running, open_store, reviewed_until

_PROBE_WITHIN = 1.0
"""In seconds."""
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class StoreReader:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._journals: defaultdict[str, Journal] = defaultdict(Journal)
        self._trails: dict[str, Trail] = {}
        self._trail_locks: dict[str, threading.Lock] = {}
        # malloc keeps a heap for each thread, as large as that thread ever needed. So the two jobs
        # that take much memory have one thread each, and a slow chart holds up no other page.
        self._loading = ThreadPoolExecutor(1, "loading")
        self._charting = ThreadPoolExecutor(1, "charting")
        self._reviewed: dict[str, tuple[int, int | None]] = {}

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with open_store(self._config.state_dir, write=False) as store, store.explained():
            yield store

    def names(self) -> list[str]:
        """The stations that the service last served, which may be newer than this config's."""
        if not (self._config.state_dir / FILE).exists():
            return []
        with self._store() as store:
            return store.served()

    def trouble(self) -> str | None:
        """Why the service is not watching the dam, if it is not."""
        if not is_running(self._config):
            return "The service is not running."
        metrics = self._config.metrics
        if not metrics.port:
            return None
        host = _ANY_ADDRESS.get(metrics.host, metrics.host)
        try:
            with closing(HTTPConnection(host, metrics.port, _PROBE_WITHIN)) as probe:
                probe.request("GET", "/-/ready")
                answer = probe.getresponse()
                problem = answer.read(1000).decode(errors="replace").strip()
        except OSError, HTTPException:
            return "The service does not answer."
        return None if answer.status == HTTPStatus.OK else f"The service is not ready: {problem}."

    @contextmanager
    def station(self, name: str, model: bool = False) -> Iterator[StoredStation]:
        """As of the last commit. Nothing done to it is stored."""
        with self._store() as store:
            yield self._loading.submit(self._load, store, name, model).result()

    def _load(self, store: Store, name: str, model: bool) -> StoredStation:
        station = StoredStation(store, name, self._config.store, model)
        alarms = station.alarms.view()["alarms"]  # this resumes it, here on the loading thread
        # Only the model can tell how far a trend has come.
        if not model and any(alarm["cause"] == "trend" for alarm in alarms):
            return self._load(store, name, model=True)
        return station

    def standing(self, station: StoredStation) -> dict[str, Any]:
        """Its summary, with how far its readings and their review have come."""
        now = time.time_ns()
        station.alarms.unshelve(station.alarms.expired(now))
        reached = {"latest": station.latest, "reviewed": self._reviewed_until(station)}
        return station.summary(now) | reached | {"name": station.name, "config": station.config}

    def _reviewed_until(self, station: StoredStation) -> int | None:
        """Finding it may take every reading, so it is found again only after some new label."""
        archive = station.archive
        basis = hash(repr((archive.amendments.given(), station.confusion[NORMAL].tolist())))
        known = self._reviewed.get(station.name)
        if known is None or known[0] != basis:
            known = self._reviewed[station.name] = basis, reviewed_until(archive)
        return known[1]

    def digest(
        self, station: StoredStation, start: int, stop: int, sensors: Sequence[str], steps: int
    ) -> Digest | None:
        journal = self._journals[station.name]
        return self._charting.submit(journal.read, station, start, stop, sensors, steps).result()

    @contextmanager
    def trail(self, name: str) -> Iterator[Trail]:
        with self._trail_locks.setdefault(name, threading.Lock()):
            trail = self._trails.setdefault(name, Trail(name))
            with self._store() as store:
                trail.catch_up(store)
            yield trail

    def report(self, station: StoredStation, start: int, stop: int) -> str:
        journal, zone = self._journals[station.name], self._config.zone

        def write() -> str:
            with self.trail(station.name) as trail:
                return period_report(station, journal, trail, start, stop, zone)

        return self._charting.submit(write).result()
